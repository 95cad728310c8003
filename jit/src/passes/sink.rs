//! Moves a computation down to a rarer block, when everything that uses it is at or below that block.
//!
//! Loading a flat value reads all its leaves, of which the common path may need few. A node only follows a line of
//! blocks that nothing else leads into, so it never enters a loop, and a load stops before a write to what it reads.

use cranelift_entity::SecondaryMap;

use crate::analysis::{Aliases, Cfg};
use crate::host::Host;
use crate::ir::{Block, Graph, Op, StateId, Value};

/// The new block must run at most this often, for each run of the old one.
const LARGEST_SHARE: f32 = 0.8;
const FARTHEST: usize = 12;

pub fn run(graph: &mut Graph, _: &dyn Host) -> bool {
    if graph[graph.entry].successors.is_empty() {
        return false;
    }
    let cfg = Cfg::of(graph);
    let (lowest, noted_in, aliases) = Default::default();
    let mut sinker = Sinker { graph, cfg: &cfg, lowest, noted_in, aliases };
    for &block in &cfg.order {
        for phi in sinker.graph[block].phis.clone() {
            for index in 0..sinker.graph[phi].args.len() {
                sinker.note(sinker.graph[phi].args[index], sinker.graph[block].predecessors[index]);
            }
        }
    }
    cfg.order.iter().rev().fold(false, |changed, &block| sinker.block(block) | changed)
}

struct Sinker<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    /// The lowest block that dominates all the uses seen so far.
    lowest: SecondaryMap<Value, Option<Block>>,
    noted_in: SecondaryMap<StateId, Option<Block>>,
    aliases: Aliases,
}

impl Sinker<'_> {
    fn note(&mut self, used: Value, block: Block) {
        self.graph.each_placed(used, &mut |value| {
            let is_settled = self.lowest[value] == self.graph[value].block || self.lowest[value] == Some(block);
            if !is_settled {
                self.lowest[value] =
                    Some(self.lowest[value].map_or(block, |other| self.cfg.dominators.common(other, block)));
            }
        });
    }

    fn block(&mut self, block: Block) -> bool {
        let count = self.graph[block].nodes.len();
        let mut overwritten = 0;
        for index in (0..self.graph[block].nodes.len()).rev() {
            let node = self.graph[block].nodes[index];
            let home = self.destination(block, node, overwritten).unwrap_or(block);
            if home != block {
                self.graph[block].nodes.remove(index);
                let arrives = |&first: &Value| matches!(self.graph[first].op, Op::Result(_) | Op::Exception);
                let position = self.graph[home].nodes.iter().take_while(|first| arrives(first)).count();
                self.graph[home].nodes.insert(position, node);
                self.graph[node].block = Some(home);
            }
            overwritten |= self.aliases.overwritten(self.graph[node].op);
            (0..self.graph[node].args.len()).for_each(|index| self.note(self.graph[node].args[index], home));
            let mut next = self.graph[node].state;
            while let Some(state) = next.filter(|&state| self.noted_in[state].replace(home) != Some(home)) {
                (0..self.graph[state].registers.len())
                    .for_each(|index| self.note(self.graph[state].registers[index].1, home));
                next = self.graph[state].caller;
            }
        }
        self.graph[block].nodes.len() != count
    }

    /// `overwritten` is what the rest of `block` writes.
    fn destination(&mut self, block: Block, node: Value, mut overwritten: u64) -> Option<Block> {
        let lowest = self.lowest[node].filter(|&lowest| lowest != block)?;
        let read = match self.graph[node].op {
            op if op.is_pure() => 0,
            Op::Load(access) if !access.region.is_ordered() => 1 << self.aliases.class(access.region),
            _ => return None,
        };
        let (mut best, mut limit, mut current) = (None, self.graph[block].frequency * LARGEST_SHARE, block);
        for _ in 0..FARTHEST {
            let leads_there =
                |&next: &Block| self.graph[next].predecessors.len() == 1 && self.cfg.dominates(next, lowest);
            let Some(next) =
                self.graph[current].successors.iter().copied().find(leads_there).filter(|_| overwritten & read == 0)
            else {
                break;
            };
            if self.graph[next].frequency <= limit {
                (best, limit) = (Some(next), self.graph[next].frequency * LARGEST_SHARE);
            }
            overwritten |= if read == 0 { 0 } else { self.aliases.overwritten_in(self.graph, &[next]) };
            current = next;
        }
        best
    }
}
