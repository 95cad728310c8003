//! Puts a kernel before a tight loop, which makes most of its passes several at a time. The loop makes the rest.
//!
//! Each lane does exactly what one pass would, so floating-point results keep every bit. Only integer reductions are
//! reordered. The kernel makes no passes if the arrays turn out to overlap in a way that matters, and stops before the
//! passes among which one would fail a guard or leave the loop, so it never deoptimizes or throws.

mod lanes;
mod streams;

use classfile::{BinaryOp, Kind};
use report::Action;

use self::lanes::Translation;
use self::streams::Streams;
use super::induction::{Counted, Inductions, Prologue};
use crate::analysis::Cfg;
use crate::host::Host;
use crate::ir::{Block, Graph, Math, Op, Value, VectorOp};
use crate::x64::vectors;

const FEWEST_TRIPS: f32 = 12.0;
const LEAST_FREQUENCY: f32 = 4.0;
const MOST_NODES: usize = 200;
/// A kernel may have this many instructions for each that the passes it replaces would run.
const MOST_COST: f32 = 0.55;

/// On failure, why the loop stays scalar.
type Attempt<T> = Result<T, Action>;

pub fn run(graph: &mut Graph, host: &dyn Host) -> bool {
    if graph.tight_loops.is_empty() {
        return false;
    }
    let cfg = Cfg::of(graph);
    let mut changed = false;
    for (index, body) in cfg.loops.iter().enumerate() {
        if let Some(counted) = Counted::tight(graph, &cfg, index)
            && body.trips(graph) >= FEWEST_TRIPS
            && graph[body.header].frequency >= LEAST_FREQUENCY
        {
            graph.work_at(graph.terminator(body.header));
            let outcome = vectorize(graph, host, &cfg, index, counted);
            graph.remark(outcome.err().unwrap_or(Action::Vectorized), graph.site);
            changed |= outcome.is_ok();
        }
    }
    changed
}

fn vectorize(graph: &mut Graph, host: &dyn Host, cfg: &Cfg, index: usize, counted: Counted) -> Attempt<()> {
    let (body, inductions) = (&cfg.loops[index], Inductions::of(graph, cfg, index));
    if body.nodes(graph).count() > MOST_NODES {
        return Err(Action::ScalarCost);
    }
    let streams = Streams::of(graph, cfg, index, &inductions)?;
    let Translation { kernel, inputs, reduced } = lanes::translate(graph, cfg, index, counted, &inductions, &streams)?;
    let can_leave = kernel.steps.iter().any(|step| step.op == VectorOp::Leave);
    if streams.overreads && can_leave {
        return Err(Action::ScalarAccess);
    }
    let hazards = streams.hazards(kernel.width)?;
    let work = |&block: &Block| (graph[block].nodes.len() - 1) as f32 * graph[block].frequency;
    let scalar_cost = body.blocks.iter().map(work).sum::<f32>() / graph[body.header].frequency;
    let cost = vectors::cost(&kernel).ok_or(Action::ScalarCost)?;
    if cost as f32 > MOST_COST * scalar_cost * kernel.width as f32 {
        return Err(Action::ScalarCost);
    }

    let mut before = Prologue { graph, host, block: counted.preheader };
    let mut passes = count_passes(&mut before, counted);
    if streams.overreads {
        // The gap after the last element read is then before an element that exists.
        passes = before.with(BinaryOp::Add, passes, -1);
    }
    let pointers = streams.pointers(&mut before);
    let passes = streams.unless_overlapping(&mut before, &pointers, &hazards, passes);
    let operands: Vec<Value> = [passes].into_iter().chain(pointers).chain(inputs).collect();
    let width = kernel.width;
    let op = Op::Vector(before.graph.kernels.push(kernel));
    let left = before.graph.insert_last(before.block, before.graph.node(op, Some(Kind::Int), &operands));
    for (position, &phi) in reduced.iter().enumerate() {
        before.graph[phi].args[0] = before.compute(Op::Result(position as u16), before.graph.kind(phi), &[left]);
    }
    let done = before.binary(BinaryOp::Sub, passes, left);
    for variable in &inductions.variables {
        let start = before.graph[variable.phi].args[0];
        let done = before.convert(done, before.graph.kind(start));
        let distance = before.with(BinaryOp::Mul, done, variable.stride);
        before.graph[variable.phi].args[0] = before.binary(BinaryOp::Add, start, distance);
    }
    graph.tight_loops.retain(|&header| header != body.header);
    let leftovers = (width as f32 / 2.0 / body.trips(graph)).min(1.0);
    body.blocks.iter().for_each(|&block| graph[block].frequency *= leftovers);
    Ok(())
}

/// How many passes are left, as an `int`. A tight loop is never far from its limit.
fn count_passes(before: &mut Prologue, counted: Counted) -> Value {
    let (start, stride) = (counted.start(before.graph), counted.counter.stride);
    let (low, high) = if stride > 0 { (start, counted.limit) } else { (counted.limit, start) };
    let high = before.extremum(Math::Max, low, high);
    let distance = before.binary(BinaryOp::Sub, high, low);
    let distance = before.convert(distance, Kind::Int);
    let rounded = before.with(BinaryOp::Add, distance, stride.abs() - 1);
    match stride.unsigned_abs() {
        size if size.is_power_of_two() => before.with(BinaryOp::Shr, rounded, size.ilog2().into()),
        size => before.with(BinaryOp::Div, rounded, size as i64),
    }
}
