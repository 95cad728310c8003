//! Removes the safepoint poll at the start of a method that calls nothing.
//!
//! That poll is there for recursion, which can run for long without a loop. Every loop has a poll of its own.

use crate::host::Host;
use crate::ir::{Graph, Op};

pub fn run(graph: &mut Graph, _: &dyn Host) -> bool {
    if graph.blocks.values().flat_map(|block| &block.nodes).any(|&node| matches!(graph[node].op, Op::Call(_))) {
        return false;
    }
    let entry = graph.entry;
    let poll = graph[entry].nodes.iter().position(|&node| graph[node].op == Op::Poll);
    poll.map(|poll| graph[entry].nodes.remove(poll)).is_some()
}
