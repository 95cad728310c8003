//! Which loads a store can affect.
//!
//! Each region is given one of 64 alias classes, so that a set of them is a word. Regions that share a class
//! are only treated more cautiously than they need be.

use hashbrown::HashMap;

use crate::ir::{Block, Graph, Op, Region};

/// The classes of final fields, which calls and fences leave alone.
const FINAL_CLASSES: u32 = 8;

#[derive(Default)]
pub struct Aliases {
    classes: HashMap<Region, u32>,
}

impl Aliases {
    pub const CLASSES: usize = 64;

    pub fn class(&mut self, region: Region) -> u32 {
        if let Region::Final(offset) = region {
            return offset / 4 % FINAL_CLASSES;
        }
        let next = FINAL_CLASSES + self.classes.len() as u32 % (Self::CLASSES as u32 - FINAL_CLASSES);
        *self.classes.entry(region).or_insert(next)
    }

    /// The set of classes whose earlier loads are no longer good after `op`.
    pub fn overwritten(&mut self, op: Op) -> u64 {
        match op.overwrites() {
            None => 0,
            // `Unsafe` can also fill in final fields, as deserialization does.
            Some(Region::Any) if matches!(op, Op::Store(_)) => u64::MAX,
            Some(Region::Any) => u64::MAX << FINAL_CLASSES,
            Some(region) => 1 << self.class(region),
        }
    }

    pub fn overwritten_in(&mut self, graph: &Graph, blocks: &[Block]) -> u64 {
        let nodes = blocks.iter().flat_map(|&block| &graph[block].nodes);
        nodes.fold(0, |set, &node| set | self.overwritten(graph[node].op))
    }
}
