//! Decides comparisons, and gives them a canonical form.

use classfile::{BinaryOp, Kind};

use crate::analysis::Range;
use crate::convention::UNBOXED;
use crate::ir::{Comparison, Graph, Math, Node, Op, Test, Value, is_float};

pub fn set_comparison(node: &mut Node, comparison: Comparison) {
    node.op = node.op.with_test(comparison.test);
    node.args[0] = comparison.left;
    node.args[1] = comparison.right;
}

/// Gives the outcome of a comparison if it is certain, and leaves it in its canonical form.
pub fn decide(graph: &mut Graph, comparison: &mut Comparison) -> Option<bool> {
    if graph.bits(comparison.left).is_some() && graph.bits(comparison.right).is_none() {
        *comparison = comparison.swapped();
    }
    if let Some(simpler) = look_through(graph, *comparison) {
        *comparison = simpler;
        return decide(graph, comparison);
    }
    let Comparison { test, left, right } = *comparison;
    let kind = graph.kind(left);
    if let Some((a, b)) = graph.bits(left).zip(graph.bits(right)) {
        return Some(test.holds(kind, a, b));
    }
    match kind {
        Kind::Float | Kind::Double => None,
        _ if left == right => Some(test.accepts(Some(std::cmp::Ordering::Equal))),
        Kind::Ref => are_distinct(graph, left, right).then_some(test == Test::Ne),
        _ => Range::of(graph, left).decide(test, Range::of(graph, right)),
    }
}

fn are_distinct(graph: &Graph, left: Value, right: Value) -> bool {
    let is_new = |value: Value| matches!(graph[value].op, Op::New(_) | Op::NewArray(_));
    let is_old = |value: Value| matches!(graph[value].op, Op::Object(_) | Op::Parameter(_));
    match (graph[left].op, graph[right].op) {
        (_, Op::Const(0)) => graph[left].ty.non_null,
        (Op::Object(_), Op::Object(_) | Op::Const(UNBOXED)) => true,
        _ => (is_new(left) && (is_new(right) || is_old(right))) || (is_old(left) && is_new(right)),
    }
}

/// A comparison with a constant, restated in terms of what its left operand was computed from.
fn look_through(graph: &mut Graph, Comparison { test, left, right }: Comparison) -> Option<Comparison> {
    let bits = graph.bits(right)?;
    let op = graph[left].op;
    let first = *graph[left].args.first()?;
    let is_equality = matches!(test, Test::Eq | Test::Ne);
    match op {
        Op::Value(_) | Op::OneOf(_) | Op::Handle if bits == 0 => Some(Comparison::new(first, test, right)),
        Op::MarkerHandle => Some(Comparison::new(first, test, graph.constant(Kind::Int, bits))),
        Op::Test(_) if is_equality && bits <= 1 => {
            let inner = graph.comparison(left)?;
            Some(if (test == Test::Eq) == (bits == 1) { inner } else { inner.negated(graph) })
        }
        Op::Binary(BinaryOp::Xor) if is_equality => {
            let flipped = graph.bits(graph[left].args[1])? ^ bits;
            Some(Comparison::new(first, test, graph.constant(graph.kind(first), flipped)))
        }
        Op::Binary(BinaryOp::Compare | BinaryOp::CompareNanGreater) | Op::Math(Math::CompareUnsigned)
            if bits == 0 && !test.is_unsigned() =>
        {
            let on_nan = if op == Op::Binary(BinaryOp::Compare) { -1 } else { 1 };
            let accepts_nan = is_float(graph.kind(first)) && test.accepts(Some(on_nan.cmp(&0)));
            let test = if accepts_nan || op == Op::Math(Math::CompareUnsigned) { test.other_family() } else { test };
            Some(Comparison::new(first, test, graph[left].args[1]))
        }
        _ => None,
    }
}
