//! Replaces costly arithmetic in an innermost loop with cheaper arithmetic and some preparation.
//!
//! The product of an induction variable and an invariant becomes a variable of its own, which is exact because both
//! wrap around alike. An `int` division by an invariant becomes a multiplication by its reciprocal, as in `divide`,
//! on the bet that the divisor is positive.

use classfile::{BinaryOp, Kind};
use report::{Action, DeoptReason};

use super::divide::Expansion;
use super::guards::predicate;
use super::induction::{Inductions, Prologue};
use super::licm::{COMMON_SHARE, may_anticipate};
use crate::analysis::Cfg;
use crate::host::Host;
use crate::ir::{Comparison, Graph, Math, Op, StateId, Test, Value};

/// Finding a reciprocal takes as long as a few divisions.
const FEWEST_TRIPS: f32 = 12.0;
/// Each new variable needs a register.
const MOST_VARIABLES: usize = 4;

pub fn run(graph: &mut Graph, host: &dyn Host) -> bool {
    let is_costly = |node: &Value| {
        matches!(graph[*node].op, Op::Binary(BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem))
            && matches!(graph.kind(*node), Kind::Int | Kind::Long)
            && graph[*node].args.iter().all(|&arg| graph.bits(arg).is_none())
    };
    let costly: Vec<Value> = graph.blocks.values().flat_map(|block| &block.nodes).copied().filter(is_costly).collect();
    if costly.is_empty() {
        return false;
    }
    let cfg = Cfg::of(graph);
    let mut changed = false;
    for node in costly {
        let Some((block, index)) = graph[node].block.and_then(|block| Some((block, cfg.loop_of(block)?))) else {
            continue;
        };
        let body = &cfg.loops[index];
        let Some((preheader, state)) = body.entry(graph) else { continue };
        if !body.is_innermost
            || body.trips(graph) < FEWEST_TRIPS
            || graph[block].frequency < COMMON_SHARE * graph[body.header].frequency
        {
            continue;
        }
        graph.resolve_args(node);
        graph.work_at(node);
        let before = Prologue { graph, host, block: preheader };
        let result = match before.graph[node].op {
            Op::Binary(BinaryOp::Mul) => add_instead(before, &cfg, index, node),
            _ => multiply_instead(before, &cfg, index, node, state),
        };
        if let Some(result) = result {
            graph.replace(node, result);
            graph.remark(Action::ReducedStrength, graph.site);
            changed = true;
        }
    }
    changed
}

fn add_instead(mut before: Prologue, cfg: &Cfg, index: usize, product: Value) -> Option<Value> {
    let (graph, header) = (&*before.graph, cfg.loops[index].header);
    let (kind, args) = (graph.kind(product), &graph[product].args);
    let invariant = args.iter().position(|&arg| cfg.is_invariant(graph, arg, index))?;
    let (factor, variable) = (args[invariant], args[1 - invariant]);
    let progression = Inductions::of(graph, cfg, index).progression(graph, variable)?;
    // A loop that only computes is better left with one variable, for `vectorize`.
    let is_index = |node: Value| matches!(graph[node].op, Op::Guard(Test::Below, _));
    if graph[header].phis.len() >= MOST_VARIABLES || !cfg.loops[index].nodes(graph).any(is_index) {
        return None;
    }
    let start = before.evaluate(&progression.start, kind);
    let start = before.binary(BinaryOp::Mul, start, factor);
    let step = before.with(BinaryOp::Mul, factor, progression.step as i64);
    let graph = before.graph;
    let phi = graph.add_phi(header, kind, &[start]);
    for latch in cfg.loops[index].latches(graph).to_vec() {
        let next = graph.insert_last(latch, graph.node(Op::Binary(BinaryOp::Add), Some(kind), &[phi, step]));
        graph[phi].args.push(next);
    }
    Some(phi)
}

fn multiply_instead(mut before: Prologue, cfg: &Cfg, index: usize, node: Value, state: StateId) -> Option<Value> {
    let (graph, host) = (&mut *before.graph, before.host);
    let (block, site, [dividend, divisor]) = (graph[node].block?, graph.site, [0, 1].map(|arg| graph[node].args[arg]));
    if graph.kind(node) != Kind::Int
        || !cfg.is_invariant(graph, divisor, index)
        || host.failures(site, DeoptReason::LoopPredicate) > 0
        || !may_anticipate(graph, host, cfg, index, site, block)
    {
        return None;
    }
    let is_positive = Comparison::new(divisor, Test::Gt, graph.int(0));
    graph.insert_last(before.block, predicate(graph, is_positive, state));
    // The shift is 31 more than the logarithm of the divisor, rounded up.
    let (sixty_three, one) = (graph.int(63), graph.long(1));
    let less_one = before.with(BinaryOp::Add, divisor, -1);
    let zeros = before.compute(Op::Math(Math::LeadingZeros), Kind::Int, &[less_one]);
    let shift = before.binary(BinaryOp::Sub, sixty_three, zeros);
    let power = before.binary(BinaryOp::Shl, one, shift);
    let wide = before.compute(Op::Math(Math::ZeroExtend), Kind::Long, &[divisor]);
    let reciprocal = before.binary(BinaryOp::Div, power, wide);
    let reciprocal = before.with(BinaryOp::Add, reciprocal, 1);

    let graph = before.graph;
    let position = graph[block].nodes.iter().position(|&other| other == node)?;
    let rest = graph[block].nodes.split_off(position);
    let wants_remainder = graph[node].op == Op::Binary(BinaryOp::Rem);
    let mut expansion = Expansion { graph, block };
    let quotient = expansion.int_quotient(dividend, reciprocal, shift);
    let result = if wants_remainder { expansion.remainder(dividend, divisor, quotient) } else { quotient };
    graph[block].nodes.extend(&rest[1..]);
    Some(result)
}
