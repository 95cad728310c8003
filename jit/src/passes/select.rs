//! Turns a small diamond into conditional moves, where the profile shows that both arms are common.
//!
//! Both arms then always run, so they may hold only cheap arithmetic that cannot fail. A lopsided branch is
//! predicted well and stays.

use classfile::{BinaryOp, Kind};
use report::Action;

use crate::analysis::Cfg;
use crate::host::Host;
use crate::ir::{Block, Comparison, Graph, Math, Node, Op, Value, is_float};

const LEAST_SHARE: f32 = 0.15;
const MOST_NODES: usize = 4;
const MOST_MOVES: usize = 2;

pub fn run(graph: &mut Graph, _: &dyn Host) -> bool {
    let mut changed = false;
    for block in Cfg::of(graph).order.into_iter().rev() {
        changed |= convert(graph, block).is_some();
    }
    changed
}

fn is_cheap(graph: &Graph, value: Value) -> bool {
    let is_integer = graph[value].args.iter().all(|&arg| !is_float(graph.kind(arg)));
    match graph[value].op {
        Op::Binary(BinaryOp::Div | BinaryOp::Rem) => false,
        Op::Binary(_) | Op::Convert(_) | Op::Test(_) | Op::Math(Math::Negate | Math::ZeroExtend) => is_integer,
        op => op == Op::Jump,
    }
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
    let is_balanced = arms.iter().all(|&arm| graph[arm].frequency >= LEAST_SHARE * graph[block].frequency);
    let can_move = differing.len() <= MOST_MOVES && differing.iter().all(|&phi| !is_float(graph.kind(phi)));
    if !can_move || !(is_balanced || (nodes().count() == 2 && differing.iter().all(is_flag))) {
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
