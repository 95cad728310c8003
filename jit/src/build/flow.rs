//! The blocks and loops of a decoded method, in the order to translate them.
//!
//! Entering in the middle of a loop nest would fuse its loops into one. So for on-stack replacement the code is
//! unfolded: going round an enclosing loop leads to a fresh copy, in which the inner loops are entered from the top.

use classfile::{Instruction, Pc, Reg};
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::abi::MethodId;
use crate::analysis::reverse_postorder;
use crate::host::{Body, Host, Site};

/// More enclosing loops than this are fused after all, to bound the copying.
const MOST_UNFOLDED: usize = 3;
const MOST_TRIPS: f32 = 1e4;
/// Added to every count, so that no edge is thought impossible.
pub const UNSEEN_WEIGHT: f32 = 0.1;

#[derive(Clone, Default)]
pub struct FlowBlock {
    pub start: u32,
    pub end: u32,
    /// Handlers included.
    pub successors: SmallVec<(Pc, usize), 2>,
    pub header: Option<Header>,
}

/// A block that can be reached again after it has been translated.
#[derive(Clone)]
pub struct Header {
    /// `None` if any register may differ.
    assigned: Option<Vec<bool>>,
    /// Passes for each entry.
    pub trips: f32,
    /// The last block of the loop.
    last: usize,
}

impl Header {
    pub fn assigns(&self, reg: Reg) -> bool {
        self.assigned.as_ref().is_none_or(|assigned| assigned[usize::from(reg.0)])
    }
}

pub struct Flow {
    /// In reverse postorder.
    pub blocks: Vec<FlowBlock>,
    pub is_reducible: bool,
}

impl Flow {
    pub fn of(host: &dyn Host, method: MethodId, body: Body, entry: Pc) -> Self {
        let found = discover(body, entry);
        let order = reverse_postorder(found.len(), 0, |block, n| Some(found[block].successors.get(n)?.1));
        let mut positions = vec![0; found.len()];
        order.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
        let mut blocks: Vec<_> = order.iter().map(|&block| found[block].clone()).collect();
        blocks.iter_mut().flat_map(|block| &mut block.successors).for_each(|edge| edge.1 = positions[edge.1]);
        let mut flow = Self { blocks, is_reducible: true };
        let goes_back = |(index, block): (usize, &FlowBlock)| block.successors.iter().any(|edge| edge.1 <= index);
        if flow.blocks.iter().enumerate().any(goes_back) {
            flow.find_loops(body);
            if flow.is_reducible {
                flow.estimate_trips(host, method, body);
            }
        }
        flow
    }

    fn find_loops(&mut self, body: Body) {
        let mut predecessors = vec![SmallVec::<usize, 2>::new(); self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            block.successors.iter().for_each(|edge| predecessors[edge.1].push(index));
        }
        let mut visited_for = vec![usize::MAX; self.blocks.len()];
        for header in 0..self.blocks.len() {
            let mut work: Vec<usize> = predecessors[header].iter().copied().filter(|&from| from >= header).collect();
            let Some(&last) = work.iter().max() else { continue };
            let mut assigned = vec![false; body.decoded.register_count.into()];
            work.push(header);
            while let Some(index) = work.pop() {
                self.is_reducible &= index >= header;
                if index < header || std::mem::replace(&mut visited_for[index], header) == header {
                    continue;
                }
                let block = &self.blocks[index];
                let instructions = &body.decoded.instructions[block.start as usize..block.end as usize];
                instructions
                    .iter()
                    .filter_map(Instruction::def)
                    .for_each(|(reg, _)| assigned[usize::from(reg.0)] = true);
                if index != header {
                    work.extend(&predecessors[index]);
                }
            }
            self.blocks[header].header = Some(Header { assigned: Some(assigned), trips: 1.0, last });
        }
        if !self.is_reducible {
            // A block with one predecessor can still be reached by several edges, from a switch or by exceptions.
            for block in &mut self.blocks {
                block.header = Some(Header { assigned: None, trips: 1.0, last: 0 });
            }
        }
    }

    /// Follows one pass of each loop, inner ones first, to find how likely it is to be followed by another.
    fn estimate_trips(&mut self, host: &dyn Host, method: MethodId, body: Body) {
        let shares: Vec<_> = self.blocks.iter().map(|block| block.shares(host, method, body)).collect();
        let mut reach = vec![0.0f32; self.blocks.len()];
        for header in (0..self.blocks.len()).rev() {
            let Some(last) = self.blocks[header].header.as_ref().map(|header| header.last) else { continue };
            reach[header..=last].fill(0.0);
            reach[header] = 1.0;
            let mut again = 0.0;
            for index in header..=last {
                let runs = reach[index] * self.blocks[index].header.as_ref().map_or(1.0, |inner| inner.trips);
                for &(successor, share) in &shares[index] {
                    if successor == header {
                        again += runs * share;
                    } else if successor > index {
                        reach[successor] += runs * share;
                    }
                }
            }
            if let Some(header) = &mut self.blocks[header].header {
                header.trips = 1.0 / (1.0 - again).max(1.0 / MOST_TRIPS);
            }
        }
    }
}

impl FlowBlock {
    /// How its runs divide among its successors, exceptions aside.
    fn shares(&self, host: &dyn Host, method: MethodId, body: Body) -> SmallVec<(usize, f32), 2> {
        let last = Pc(self.end - 1);
        let instruction = &body.decoded.instructions[last.0 as usize];
        let mut targets = SmallVec::<Pc, 2>::new();
        instruction.targets(|target| targets.push(target));
        targets.extend(instruction.falls_through().then_some(Pc(self.end)));
        let counts = if targets.len() > 1 { host.branch_counts(Site { method, pc: last }) } else { SmallVec::new() };
        let weight = |index: usize| counts.get(index).map_or(0.0, |&count| count as f32) + UNSEEN_WEIGHT;
        let total: f32 = (0..targets.len()).map(weight).sum();
        targets.iter().enumerate().map(|(index, &target)| (self.successor(target), weight(index) / total)).collect()
    }

    pub fn successor(&self, target: Pc) -> usize {
        self.successors.iter().find(|edge| edge.0 == target).expect("every jump is in the flow graph").1
    }
}

/// The blocks that `entry` reaches, itself first.
fn discover(body: Body, entry: Pc) -> Vec<FlowBlock> {
    let decoded = body.decoded;
    let mut starts = vec![false; decoded.instructions.len() + 1];
    let mut enclosing = Vec::new();
    for (pc, instruction) in decoded.instructions.iter().enumerate() {
        let mut jumps = !instruction.falls_through();
        instruction.targets(|target| {
            starts[target.0 as usize] = true;
            jumps = true;
            if target < entry && entry.0 as usize <= pc {
                enclosing.push(target);
            }
        });
        starts[pc + 1] |= jumps;
    }
    decoded.handlers.iter().for_each(|handler| starts[handler.target.0 as usize] = true);
    starts[entry.0 as usize] = true;
    enclosing.sort_by(|a, b| b.cmp(a));
    enclosing.dedup();
    enclosing.truncate(MOST_UNFOLDED);

    let mut keys = vec![(entry, 0)];
    let mut indices: HashMap<(Pc, usize), usize> = keys.iter().map(|&key| (key, 0)).collect();
    let mut blocks = Vec::new();
    while let Some(&(start, copy)) = keys.get(blocks.len()) {
        let end = (start.0 + 1..).find(|&pc| starts[pc as usize]).expect("the last instruction ends a block");
        let last = &decoded.instructions[end as usize - 1];
        let mut targets = SmallVec::<Pc, 2>::new();
        for pc in (start.0..end).filter(|&pc| decoded.instructions[pc as usize].can_throw()) {
            targets.extend(decoded.handlers_at(Pc(pc)).map(|handler| handler.target));
        }
        last.targets(|target| targets.push(target));
        targets.extend(last.falls_through().then_some(Pc(end)));
        let mut block = FlowBlock { start: start.0, end, ..FlowBlock::default() };
        for target in targets {
            if block.successors.iter().all(|edge| edge.0 != target) {
                let copy =
                    enclosing.iter().position(|&header| header == target).map_or(copy, |rank| copy.max(rank + 1));
                let index = *indices.entry((target, copy)).or_insert_with(|| {
                    keys.push((target, copy));
                    keys.len() - 1
                });
                block.successors.push((target, index));
            }
        }
        blocks.push(block);
    }
    blocks
}
