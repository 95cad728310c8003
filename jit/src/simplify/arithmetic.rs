//! Algebra on numbers.

use classfile::arithmetic::{binary, convert, negate};
use classfile::{BasicType, BinaryOp, Kind};

use super::carries::top_bit_as_comparison;
use crate::analysis::Range;
use crate::ir::{Graph, Math, Node, Op, Value, is_float};

pub(super) fn arithmetic(graph: &mut Graph, node: &mut Node, op: BinaryOp) -> Option<Value> {
    use BinaryOp::*;
    let (mut left, mut right) = (node.args[0], node.args[1]);
    let kind = graph.kind(left);
    if let Some((a, b)) = graph.bits(left).zip(graph.bits(right)) {
        return binary(op, kind, a, b).map(|bits| graph.constant(node.kind.unwrap_or(kind), bits));
    }
    if is_float(kind) {
        let reciprocal = graph.bits(right).filter(|_| op == Div).and_then(|bits| exact_reciprocal(kind, bits))?;
        node.op = Op::Binary(Mul);
        node.args[1] = graph.constant(kind, reciprocal);
        return None;
    }
    let goes_right = |value| (graph.bits(value).is_some(), value);
    if matches!(op, Add | Mul | And | Or | Xor) && goes_right(left) > goes_right(right) {
        (left, right) = (right, left);
        node.args.swap(0, 1);
    }
    let Some(number) = graph.integer(right) else {
        let (left_node, right_node) = (&graph[left], &graph[right]);
        return match op {
            Sub | Xor if left == right => Some(graph.constant(kind, 0)),
            And | Or if left == right => Some(left),
            And if complement_of(graph, left) == Some(right) || complement_of(graph, right) == Some(left) => {
                Some(graph.constant(kind, 0))
            }
            Sub if left_node.op == Op::Binary(Add) && left_node.args.contains(&right) => {
                Some(left_node.args[usize::from(left_node.args[0] == right)])
            }
            Add if right_node.op == Op::Binary(Sub) && right_node.args[1] == left => Some(right_node.args[0]),
            _ => None,
        };
    };
    let width: i64 = if kind == Kind::Int { 32 } else { 64 };
    let mut rewrite = |graph: &mut Graph, op: BinaryOp, left: Value, number: i64| {
        let right_kind = if matches!(op, Shl | Shr | Ushr) { Kind::Int } else { kind };
        node.op = Op::Binary(op);
        node.args[0] = left;
        node.args[1] = graph.constant(right_kind, number as u64);
        arithmetic(graph, node, op)
    };
    let inner = (graph[left].op == Op::Binary(op)).then(|| graph.integer(graph[left].args[1])).flatten();
    let is_power_of_two = number > 0 && number.count_ones() == 1;
    match (op, number) {
        (Shl | Shr | Ushr, _) if number & (width - 1) != number => rewrite(graph, op, left, number & (width - 1)),
        (Add | Sub | Or | Xor | Shl | Shr | Ushr, 0) | (Mul | Div, 1) | (And, -1) => Some(left),
        (Mul | And, 0) | (Or, -1) => Some(right),
        (Rem, 1 | -1) => Some(graph.constant(kind, 0)),
        (Sub, _) => rewrite(graph, Add, left, number.wrapping_neg()),
        (Ushr, _) if number == width - 1 => {
            node.args = top_bit_as_comparison(graph, left)?[..].into();
            node.op = Op::Math(Math::Carry);
            None
        }
        (Div, -1) => rewrite(graph, Mul, left, -1),
        (Add | Mul | And | Or | Xor, _) if inner.is_some() => {
            let combined = binary(op, kind, inner? as u64, number as u64)?;
            rewrite(graph, op, graph[left].args[0], combined as i64)
        }
        (Mul, _) if is_power_of_two => rewrite(graph, Shl, left, number.trailing_zeros().into()),
        (Div, _) if is_power_of_two && Range::of(graph, left).low >= 0 => {
            rewrite(graph, Shr, left, number.trailing_zeros().into())
        }
        (Rem, _) if is_power_of_two && Range::of(graph, left).low >= 0 => rewrite(graph, And, left, number - 1),
        (And, 1..) if number & number.wrapping_add(1) == 0 => {
            Range { low: 0, high: number }.contains(Range::of(graph, left)).then_some(left)
        }
        _ => None,
    }
}

/// What `value` has every bit of flipped.
pub fn complement_of(graph: &Graph, value: Value) -> Option<Value> {
    let node = &graph[value];
    (node.op == Op::Binary(BinaryOp::Xor) && graph.integer(node.args[1]) == Some(-1)).then(|| node.args[0])
}

/// The reciprocal of a power of two, by which multiplying gives what dividing would.
fn exact_reciprocal(kind: Kind, bits: u64) -> Option<u64> {
    if kind == Kind::Float {
        let divisor = f32::from_bits(bits as u32);
        (bits << 41 == 0 && divisor.is_normal() && divisor.recip().is_normal())
            .then(|| divisor.recip().to_bits().into())
    } else {
        let divisor = f64::from_bits(bits);
        (bits << 12 == 0 && divisor.is_normal() && divisor.recip().is_normal()).then(|| divisor.recip().to_bits())
    }
}

pub(super) fn math(graph: &mut Graph, node: &mut Node, op: Math) -> Option<Value> {
    let (first, kind) = (node.args[0], node.kind?);
    match op {
        Math::Negate => graph.bits(first).map(|bits| graph.constant(kind, negate(kind, bits))),
        Math::Reinterpret if graph[first].op == node.op => Some(graph[first].args[0]),
        Math::Reinterpret | Math::ZeroExtend => graph.bits(first).map(|bits| graph.constant(kind, bits)),
        Math::MultiplyHigh | Math::UnsignedMultiplyHigh => {
            node.args.iter().copied().find(|&factor| graph.bits(factor) == Some(0))
        }
        Math::Min | Math::Max if !is_float(kind) => {
            let second = node.args[1];
            let (a, b) = (Range::of(graph, first), Range::of(graph, second));
            let first_is_less =
                if first == second || a.high <= b.low { true } else { (b.high <= a.low).then_some(false)? };
            Some(if first_is_less == (op == Math::Min) { first } else { second })
        }
        Math::LeadingZeros | Math::TrailingZeros | Math::BitCount => {
            let bits = graph.bits(first)?;
            let unused = if graph.kind(first) == Kind::Int { 32 } else { 0 };
            let count = match op {
                Math::LeadingZeros => bits.leading_zeros() - unused,
                Math::TrailingZeros => bits.trailing_zeros().min(64 - unused),
                _ => bits.count_ones(),
            };
            Some(graph.int(count as i32))
        }
        _ => None,
    }
}

pub(super) fn conversion(graph: &mut Graph, node: &mut Node, to: BasicType) -> Option<Value> {
    let source = node.args[0];
    let from = graph.kind(source);
    if let Some(bits) = graph.bits(source) {
        return Some(graph.constant(to.kind(), convert(from, to, bits)));
    }
    match (from, to.kind()) {
        (Kind::Int, Kind::Int) => Range::of_type(to).contains(Range::of(graph, source)).then_some(source),
        (Kind::Int, Kind::Long) if Range::of(graph, source).low >= 0 => {
            node.op = Op::Math(Math::ZeroExtend);
            None
        }
        (Kind::Long, Kind::Int) => {
            let widens = matches!(graph[source].op, Op::Convert(_) | Op::Math(Math::ZeroExtend));
            graph[source].args.first().copied().filter(|&original| widens && graph.kind(original) == Kind::Int)
        }
        _ => None,
    }
}
