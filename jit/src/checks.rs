//! Counts the checks in each loop, for reports.

use cranelift_entity::SecondaryMap;

use crate::analysis::Cfg;
use crate::ir::{Block, Graph, Op, Value};

/// The guards and exit tests of each loop, which is named by its `LoopEntry`. `folded` has, for each block, the
/// checks that the bytecode implies beyond those in the graph.
pub fn count(graph: &Graph, folded: &SecondaryMap<Block, u32>) -> Vec<(Value, u32)> {
    let cfg = Cfg::of(graph);
    let loops = cfg.loops.iter().enumerate().filter_map(|(index, body)| {
        let marker = graph[body.entry(graph)?.0].nodes.iter().rfind(|&&node| graph[node].op == Op::LoopEntry)?;
        let in_block = |&block: &Block| {
            let guards = graph[block].nodes.iter().filter(|&&node| matches!(graph[node].op, Op::Guard(..))).count();
            let can_leave = graph[block].successors.iter().any(|&next| !cfg.is_in_loop(next, index));
            guards as u32 + u32::from(can_leave && graph[graph.terminator(block)].op != Op::Catch) + folded[block]
        };
        Some((*marker, body.blocks.iter().map(in_block).sum()))
    });
    loops.collect()
}
