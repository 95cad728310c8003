//! Block order, dominators and natural loops.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::Dominators;
use crate::ir::{Block, Graph, Op, StateId, Value};

const UNREACHED: u32 = u32::MAX;

/// The nodes that `root` reaches, each before its successors except along cycles. `successor(node, n)` gives
/// the `n`th successor; earlier ones come later in the result.
pub fn reverse_postorder(count: usize, root: usize, successor: impl Fn(usize, usize) -> Option<usize>) -> Vec<usize> {
    let mut seen = vec![false; count];
    let mut order = Vec::with_capacity(count);
    let mut stack = vec![(root, 0)];
    seen[root] = true;
    while let Some((node, next)) = stack.last_mut() {
        if let Some(successor) = successor(*node, *next) {
            *next += 1;
            if !std::mem::replace(&mut seen[successor], true) {
                stack.push((successor, 0));
            }
        } else {
            order.push(*node);
            stack.pop();
        }
    }
    order.reverse();
    order
}

pub struct Loop {
    pub header: Block,
    pub parent: Option<usize>,
    /// In order, those of inner loops included.
    pub blocks: Vec<Block>,
    pub is_innermost: bool,
}

impl Loop {
    /// The block that leads in, with the state in which the loop starts. Irreducible methods have none.
    pub fn entry(&self, graph: &Graph) -> Option<(Block, StateId)> {
        Some((graph[self.header].predecessors[0], graph[self.marker(graph)?].state?))
    }

    /// The `LoopEntry`, which also names the loop in reports.
    pub fn marker(&self, graph: &Graph) -> Option<Value> {
        graph[graph[self.header].predecessors[0]].nodes.iter().copied().rfind(|&node| graph[node].op == Op::LoopEntry)
    }

    /// The state at the start of each pass, as long as the loop polls there.
    pub fn top_state(&self, graph: &Graph) -> Option<StateId> {
        let first = &graph[graph[self.header].nodes[0]];
        first.state.filter(|_| first.op == Op::Poll)
    }

    /// Expected passes for each time that it is entered.
    pub fn trips(&self, graph: &Graph) -> f32 {
        let entries = graph[graph[self.header].predecessors[0]].frequency;
        (graph[self.header].frequency / entries).max(1.0)
    }

    pub fn nodes<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = Value> + 'a {
        self.blocks.iter().flat_map(|&block| &graph[block].nodes).copied()
    }

    /// The blocks that jump back to the header, given that [`Self::entry`] exists.
    pub fn latches<'a>(&self, graph: &'a Graph) -> &'a [Block] {
        &graph[self.header].predecessors[1..]
    }
}

pub struct Cfg {
    /// The reachable blocks in reverse postorder.
    pub order: Vec<Block>,
    pub dominators: Dominators,
    /// Inner loops before outer ones.
    pub loops: Vec<Loop>,
    /// Whether every cycle is a natural loop.
    pub is_reducible: bool,
    positions: SecondaryMap<Block, u32>,
    innermost: SecondaryMap<Block, Option<u32>>,
}

impl Cfg {
    pub fn of(graph: &Graph) -> Self {
        let successor = |block: usize, n: usize| Some(graph[Block::new(block)].successors.iter().rev().nth(n)?.index());
        let order = reverse_postorder(graph.blocks.len(), graph.entry.index(), successor);
        let order: Vec<Block> = order.into_iter().map(Block::new).collect();
        let mut positions = SecondaryMap::with_default(UNREACHED);
        positions.resize(graph.blocks.len());
        for (position, &block) in order.iter().enumerate() {
            positions[block] = position as u32;
        }
        let mut cfg = Self {
            order,
            dominators: Dominators::new(graph.entry),
            loops: Vec::new(),
            is_reducible: true,
            positions,
            innermost: SecondaryMap::new(),
        };
        cfg.find_dominators(graph);
        cfg.find_loops(graph);
        cfg
    }

    /// Cooper, Harvey and Kennedy's algorithm, on positions.
    fn find_dominators(&mut self, graph: &Graph) {
        let mut parents = vec![UNREACHED; self.order.len()];
        parents[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (position, &block) in self.order.iter().enumerate().skip(1) {
                let known = graph[block].predecessors.iter().map(|&p| self.positions[p]);
                let known = known.filter(|&p| p != UNREACHED && parents[p as usize] != UNREACHED);
                let parent = known.reduce(|mut a, mut b| {
                    while a != b {
                        let later = if a > b { &mut a } else { &mut b };
                        *later = parents[*later as usize];
                    }
                    a
                });
                let parent = parent.expect("a reachable block follows one of its predecessors");
                changed |= std::mem::replace(&mut parents[position], parent) != parent;
            }
        }
        for (&block, &parent) in self.order.iter().zip(&parents).skip(1) {
            self.dominators.add(block, self.order[parent as usize]);
        }
    }

    fn find_loops(&mut self, graph: &Graph) {
        let mut work = Vec::new();
        for &header in self.order.iter().rev() {
            for &latch in &graph[header].predecessors {
                if self.is_reachable(latch) && self.positions[latch] >= self.positions[header] {
                    if self.dominators.dominates(header, latch) {
                        work.push(latch);
                    } else {
                        self.is_reducible = false;
                    }
                }
            }
            if work.is_empty() {
                continue;
            }
            let index = self.loops.len();
            self.loops.push(Loop { header, parent: None, blocks: Vec::new(), is_innermost: true });
            self.innermost[header] = Some(index as u32);
            while let Some(block) = work.pop() {
                let outermost = self.loops_around(block).last();
                let first = match outermost {
                    Some(inner) if inner == index => continue,
                    Some(inner) => {
                        self.loops[inner].parent = Some(index);
                        self.loops[index].is_innermost = false;
                        self.loops[inner].header
                    }
                    None => {
                        self.innermost[block] = Some(index as u32);
                        block
                    }
                };
                work.extend(graph[first].predecessors.iter().filter(|&&p| self.is_reachable(p)));
            }
        }
        for &block in &self.order {
            let mut around = self.loop_of(block);
            while let Some(index) = around {
                self.loops[index].blocks.push(block);
                around = self.loops[index].parent;
            }
        }
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.positions[block] != UNREACHED
    }

    pub fn position(&self, block: Block) -> usize {
        self.positions[block] as usize
    }

    pub fn dominates(&self, above: Block, below: Block) -> bool {
        self.dominators.dominates(above, below)
    }

    pub fn loop_of(&self, block: Block) -> Option<usize> {
        self.innermost[block].map(|index| index as usize)
    }

    /// Innermost first.
    pub fn loops_around(&self, block: Block) -> impl Iterator<Item = usize> {
        std::iter::successors(self.loop_of(block), |&index| self.loops[index].parent)
    }

    pub fn is_in_loop(&self, block: Block, index: usize) -> bool {
        self.loops_around(block).any(|around| around == index)
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.loop_of(block).is_some_and(|index| self.loops[index].header == block)
    }

    /// Whether `value` is computed before the loop starts.
    pub fn is_invariant(&self, graph: &Graph, value: Value, index: usize) -> bool {
        match graph[value].block {
            Some(block) => !self.is_in_loop(block, index),
            None => graph[value].args.iter().all(|&part| self.is_invariant(graph, part, index)),
        }
    }

    /// Whether `block` runs in every pass of the loop that is completed.
    pub fn runs_every_pass(&self, graph: &Graph, block: Block, index: usize) -> bool {
        self.loops[index].latches(graph).iter().all(|&latch| self.dominates(block, latch))
    }
}
