//! Turns a small diamond into conditional moves, where the profile shows that both arms are common.
//!
//! Both arms then always run, so they may hold only cheap arithmetic that cannot fail. A lopsided branch is
//! predicted well and stays.

use classfile::{BinaryOp, Kind};
use report::Action;

use super::duplicate::{Copier, inputs_at};
use crate::analysis::Cfg;
use crate::host::Host;
use crate::ir::{Block, Comparison, Graph, Math, Node, Op, Value, is_float};

const LEAST_SHARE: f32 = 0.15;
const MOST_NODES: usize = 4;
const MOST_MOVES: usize = 3;

pub fn run(graph: &mut Graph, _: &dyn Host) -> bool {
    let mut changed = false;
    for block in Cfg::of(graph).order.into_iter().rev() {
        changed |= separate_arms(graph, block);
        changed |= convert(graph, block).is_some();
    }
    changed
}

fn is_cheap(graph: &Graph, value: Value) -> bool {
    let is_integer = graph[value].args.iter().all(|&arg| !graph[arg].kind.is_some_and(is_float));
    match graph[value].op {
        Op::Binary(BinaryOp::Div | BinaryOp::Rem) => false,
        Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) | Op::Math(Math::Negate) => true,
        Op::Binary(_) | Op::Convert(_) | Op::Test(_) | Op::Math(Math::ZeroExtend) => is_integer,
        op => op == Op::Jump,
    }
}

fn is_balanced(graph: &Graph, block: Block) -> bool {
    graph[block].successors.iter().all(|&arm| graph[arm].frequency >= LEAST_SHARE * graph[block].frequency)
}

/// A comparison of several fields ends in arms that its rare paths jump to as well. This gives the common branch
/// copies of its own, which makes it a diamond.
fn separate_arms(graph: &mut Graph, block: Block) -> bool {
    let Ok(arms) = <[Block; 2]>::try_from(&graph[block].successors[..]) else { return false };
    let next = |block: Block| {
        let is_small =
            graph[block].nodes.len() <= MOST_NODES && graph[block].nodes.iter().all(|&node| is_cheap(graph, node));
        graph[block].successors.first().copied().filter(|_| is_small)
    };
    let [Some(first), Some(second)] = arms.map(next) else { return false };
    let beyond = |shared: Block| {
        let is_merge = |&merge: &Block| graph[merge].predecessors.len() > 1;
        next(shared).filter(|merge| is_merge(merge) && is_merge(&shared) && graph[shared].phis.is_empty())
    };
    let candidates = [Some(first), beyond(first)].into_iter().flatten();
    let Some(merge) = candidates.into_iter().find(|&merge| merge == second || beyond(second) == Some(merge)) else {
        return false;
    };
    if first == second || !is_balanced(graph, block) {
        return false;
    }
    for (arm, shared) in arms.into_iter().zip([first, second]).filter(|entry| entry.1 != merge) {
        let (mut copier, inputs) = (Copier::default(), inputs_at(graph, merge, shared));
        graph[arm].nodes.pop();
        graph[arm].successors.clear();
        graph.remove_predecessor(shared, arm);
        graph[shared].frequency = (graph[shared].frequency - graph[arm].frequency).max(graph[shared].frequency * 0.01);
        graph[shared].nodes.clone().into_iter().for_each(|node| copier.node(graph, arm, node));
        graph.connect(arm, merge);
        for (phi, input) in graph[merge].phis.clone().into_iter().zip(inputs) {
            let input = copier.get(graph, input);
            graph[phi].args.push(input);
        }
    }
    true
}

fn convert(graph: &mut Graph, block: Block) -> Option<()> {
    let arms: [Block; 2] = graph[block].successors[..].try_into().ok()?;
    let comparison = graph.comparison(graph.terminator(block))?;
    let merge = *graph[arms[0]].successors.first()?;
    let nodes = || arms.iter().flat_map(|&arm| &graph[arm].nodes);
    if !nodes().all(|&node| is_cheap(graph, node))
        || nodes().count() > MOST_NODES + 2
        || graph[arms[1]].successors[0] != merge
    {
        return None;
    }
    let [so, not] = arms.map(|arm| graph.predecessor_index(merge, arm));
    let differing: Vec<Value> =
        graph[merge].phis.iter().copied().filter(|&phi| graph[phi].args[so] != graph[phi].args[not]).collect();
    let is_flag = |&phi: &Value| {
        graph.kind(phi) == Kind::Int
            && matches!([so, not].map(|i| graph.bits(graph[phi].args[i])), [Some(0), Some(1)] | [Some(1), Some(0)])
    };
    // A floating-point register is chosen by a mask of its own width.
    let is_movable = |&phi: &Value| !is_float(graph.kind(phi)) || graph.kind(phi) == graph.kind(comparison.left);
    let can_move = differing.len() <= MOST_MOVES && differing.iter().all(is_movable);
    if !can_move || !(is_balanced(graph, block) || (nodes().count() == 2 && differing.iter().all(is_flag))) {
        return None;
    }
    for arm in arms {
        let moved: Vec<Value> = {
            let count = graph[arm].nodes.len() - 1;
            graph[arm].nodes.drain(..count).collect()
        };
        moved.into_iter().for_each(|node| graph.place_last(block, node));
    }
    for phi in differing {
        let node = choice(graph, comparison, graph[phi].args[so], graph[phi].args[not]);
        graph[phi].args[so] = graph.insert_last(block, node);
    }
    graph.remark(Action::MadeSelect, graph[graph.terminator(block)].site);
    graph.keep_successor(block, arms[0]);
    Some(())
}

fn choice(graph: &Graph, comparison: Comparison, if_so: Value, if_not: Value) -> Node {
    let Comparison { test, left, right } = comparison;
    let kind = Some(graph.kind(if_so));
    match (kind, graph.bits(if_so), graph.bits(if_not)) {
        (Some(Kind::Int), Some(1), Some(0)) => graph.node(Op::Test(test), kind, &[left, right]),
        (Some(Kind::Int), Some(0), Some(1)) => {
            graph.node(Op::Test(comparison.negated(graph).test), kind, &[left, right])
        }
        _ => graph.node(Op::Select(test), kind, &[left, right, if_so, if_not]),
    }
}
