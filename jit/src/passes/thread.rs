//! Jump threading: where a block only tests a phi, predecessors that know the answer go straight to it.
//!
//! This is what is left of an inlined method that returns a boolean, a comparison or "null or a value". The
//! bypassed block does nothing but merge, so only its phis need stand-ins. Loop headers are left alone, which keeps
//! the graph reducible.

use classfile::BinaryOp;

use super::clean::{clean, remove_unreachable};
use crate::analysis::{Cfg, Definitions, rebalance};
use crate::host::Host;
use crate::ir::{Block, Comparison, Graph, Math, Op, Value};
use crate::simplify::decide;

const ROUNDS: usize = 3;

pub fn run(graph: &mut Graph, _: &dyn Host) -> bool {
    for round in 0..ROUNDS {
        let cfg = Cfg::of(graph);
        let is_bare_test = |&block: &Block| {
            matches!(graph[block].nodes[..], [only] if matches!(graph[only].op, Op::Branch(_)))
                && !graph[block].phis.is_empty()
                && !cfg.is_header(block)
        };
        let blocks: Vec<Block> = cfg.order.iter().copied().filter(is_bare_test).filter(|_| cfg.is_reducible).collect();
        let mut definitions = Definitions::default();
        let mut changed = false;
        for block in blocks {
            changed |= bypass(graph, block, &mut definitions);
        }
        if !changed {
            if round > 0 {
                rebalance(graph);
            }
            return round > 0;
        }
        remove_unreachable(graph);
        definitions.repair(graph);
        clean(graph);
    }
    rebalance(graph);
    true
}

/// Whether testing `value` where it is computed is simpler than testing it after a merge.
fn is_telling(graph: &Graph, value: Value, from: Block) -> bool {
    match graph[value].op {
        Op::Test(_) | Op::Binary(BinaryOp::Compare | BinaryOp::CompareNanGreater) | Op::Math(Math::CompareUnsigned) => {
            true
        }
        Op::Phi => graph[from].nodes.len() == 1 && graph[value].block == Some(from),
        _ => false,
    }
}

fn bypass(graph: &mut Graph, block: Block, definitions: &mut Definitions) -> bool {
    let Some(comparison) = graph.comparison(graph.terminator(block)) else { return false };
    let targets = graph[block].successors.clone();
    let total: f32 = targets.iter().map(|&target| graph[target].frequency).sum::<f32>().max(f32::MIN_POSITIVE);
    let mut changed = false;
    for from in graph[block].predecessors.clone() {
        let index = graph.predecessor_index(block, from);
        let is_mine = |value: Value| graph[value].op == Op::Phi && graph[value].block == Some(block);
        if !is_mine(comparison.left) || graph.bits(comparison.right).is_none() {
            break;
        }
        let mut own = Comparison { left: graph[comparison.left].args[index], ..comparison };
        let is_telling = is_telling(graph, own.left, from);
        let outcome = decide(graph, &mut own);
        if outcome.is_none() && !is_telling {
            continue;
        }
        if !std::mem::replace(&mut changed, true) {
            targets.iter().for_each(|&target| _ = graph.split_edge(block, target, graph[target].frequency));
        }
        for &phi in &graph[block].phis {
            definitions.add(phi, from, graph[phi].args[index]);
        }
        graph.remove_predecessor(block, from);
        graph[from].successors.clear();
        graph[from].nodes.pop();
        let frequency = graph[from].frequency;
        graph[block].frequency = (graph[block].frequency - frequency).max(total * 0.001);
        if let Some(holds) = outcome {
            let edge = graph[block].successors[usize::from(!holds)];
            graph[edge].frequency = (graph[edge].frequency - frequency).max(total * 0.02);
            graph.jump(from, targets[usize::from(!holds)]);
            continue;
        }
        graph.append(from, graph.node(Op::Branch(own.test), None, &[own.left, own.right]));
        for &target in &targets {
            let edge = graph.add_block(frequency * graph[target].frequency / total);
            graph.connect(from, edge);
            graph.jump(edge, target);
        }
    }
    changed
}
