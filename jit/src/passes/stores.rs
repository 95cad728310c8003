//! Removes the store check from a loop that copies references between two arrays.
//!
//! Every element of an array is an instance of its element class. So one test before the loop, that the target accepts
//! that class, does for all of them. It is a bet: the elements of an `Object[]` may well fit a `String[]`, and where
//! it has failed each one is checked.
//!
//! The store checks that can be settled outside any loop are never built: see `build/arrays.rs`.

use classfile::{BasicType, Kind};
use report::{Action, DeoptReason};

use super::guards::{FEWEST_TRIPS, predicate};
use super::induction::Prologue;
use super::licm::may_anticipate;
use crate::analysis::Cfg;
use crate::host::Host;
use crate::ir::{Comparison, Graph, Op, Record, Region, Test, Value};

pub fn run(graph: &mut Graph, host: &dyn Host) -> bool {
    let is_store_check = |graph: &Graph, node: Value| graph[node].op == Op::Guard(Test::Eq, DeoptReason::ArrayStore);
    if !graph.blocks.values().flat_map(|block| &block.nodes).any(|&node| is_store_check(graph, node)) {
        return false;
    }
    let cfg = Cfg::of(graph);
    let mut changed = false;
    for (index, body) in cfg.loops.iter().enumerate() {
        let Some((preheader, state)) = body.entry(graph).filter(|_| body.trips(graph) >= FEWEST_TRIPS) else {
            continue;
        };
        for guard in body.nodes(graph).filter(|&node| is_store_check(graph, node)).collect::<Vec<_>>() {
            let (site, target) = (graph[guard].site, graph[guard].args[1]);
            let Some((block, source)) = graph[guard].block.zip(source_array(graph, guard)) else { continue };
            let is_ready = |value| cfg.is_invariant(graph, value, index);
            if !is_ready(source)
                || !is_ready(target)
                || host.failures(site, DeoptReason::LoopPredicate) > 0
                || !may_anticipate(graph, host, &cfg, index, site, block)
            {
                continue;
            }
            graph.work_at(guard);
            let null = graph.null();
            graph.insert_last(preheader, predicate(graph, Comparison::new(source, Test::Ne, null), state));
            let mut before = Prologue { graph, host, block: preheader };
            let class = before.compute(Op::ClassOf, Kind::Int, &[source]);
            let element = before.compute(Op::Record(Record::Element), Kind::Int, &[class]);
            // The cast that makes `source` an array of objects may still be in the loop.
            let none = before.graph.int(0);
            graph.insert_last(preheader, predicate(graph, Comparison::new(element, Test::Ne, none), state));
            let found =
                Prologue { graph, host, block: preheader }.compute(Op::Supertype, Kind::Int, &[element, target]);
            graph.insert_last(preheader, predicate(graph, Comparison::new(found, Test::Eq, target), state));
            graph[block].nodes.retain(|&node| node != guard);
            graph.remark(Action::HoistedCheck, site);
            changed = true;
        }
    }
    changed
}

/// The array that the object whose class `guard` tests was loaded from.
fn source_array(graph: &Graph, guard: Value) -> Option<Value> {
    let operand = |value: Value, op: Op| (graph[value].op == op).then(|| graph[value].args[0]);
    let class = operand(graph[guard].args[0], Op::Supertype)?;
    let load = &graph[operand(class, Op::ClassOf)?];
    matches!(load.op, Op::Load(access) if access.region == Region::Element(BasicType::Ref)).then(|| load.args[0])
}
