//! The nodes that pairing starts from, best first.

use classfile::BinaryOp;

use super::plan::{Two, are_neighbours, is_costly};
use crate::ir::{Block, Graph, Op, Value, is_float};

const LEAST_FREQUENCY: f32 = 0.1;
/// Each start is weighed against the whole plan so far.
const MOST_SEEDS: usize = 96;

pub fn find(graph: &Graph) -> Vec<Two> {
    let is_real = |value: Value| graph[value].kind.is_some_and(is_float);
    let computes = |block: &Block| {
        graph[*block].frequency >= LEAST_FREQUENCY
            && graph[*block].nodes.iter().filter(|&&node| is_real(node)).nth(1).is_some()
    };
    let mut blocks: Vec<Block> = graph.blocks.keys().filter(computes).collect();
    blocks.sort_by(|&a, &b| graph[b].frequency.total_cmp(&graph[a].frequency));
    let mut seeds = Vec::new();
    for block in blocks {
        let nodes = || graph[block].nodes.iter().copied();
        let stores: Vec<Value> = nodes().filter(|&node| matches!(graph[node].op, Op::Store(_))).collect();
        seeds.extend(stores.array_windows::<2>().copied().filter(|&two| are_neighbours(graph, two)));
        let sums = nodes()
            .filter(|&node| is_real(node) && matches!(graph[node].op, Op::Binary(BinaryOp::Add | BinaryOp::Sub)));
        let costly: Vec<Value> = nodes().filter(|&node| is_real(node) && is_costly(graph[node].op)).collect();
        seeds.extend(costly.array_windows::<2>().copied());
        seeds.extend(sums.map(|sum| [graph[sum].args[0], graph[sum].args[1]]));
    }
    seeds.retain(|&[a, b]| a != b && std::mem::discriminant(&graph[a].op) == std::mem::discriminant(&graph[b].op));
    seeds.truncate(MOST_SEEDS);
    seeds
}
