//! Constant folding and algebra on one node at a time, shared by the builder and the passes.
//!
//! A rule either names an existing value or rewrites the node in place, so it never has to place anything.
//! Floating-point rules keep every bit of the result.

use classfile::arithmetic::{binary, convert, negate};
use classfile::{BasicType, BinaryOp, Kind};

use crate::abi::{self, ClassId};
use crate::analysis::Range;
use crate::carries::top_bit_as_comparison;
use crate::convention::UNBOXED;
use crate::host::{Constant, Host};
use crate::ir::{Access, Comparison, Graph, Math, Node, Op, Record, Region, Test, Value, is_float};

/// Gives the value that `node` is equal to, or else leaves it in its canonical form.
pub fn simplify(graph: &mut Graph, host: &dyn Host, node: &mut Node) -> Option<Value> {
    let first = *node.args.first()?;
    match node.op {
        Op::Binary(op) => arithmetic(graph, node, op),
        Op::Math(op) => math(graph, node, op),
        Op::Convert(to) => conversion(graph, node, to),
        Op::Test(test) | Op::Select(test) => {
            let mut comparison = Comparison::new(first, test, node.args[1]);
            let outcome = decide(graph, &mut comparison);
            set_comparison(node, comparison);
            if matches!(node.op, Op::Select(_)) {
                let outcome = outcome.or((node.args[2] == node.args[3]).then_some(true))?;
                return Some(node.args[if outcome { 2 } else { 3 }]);
            }
            let is_its_own_test = comparison.test == Test::Ne
                && graph.kind(comparison.left) == Kind::Int
                && graph.bits(comparison.right) == Some(0)
                && Range::of_type(BasicType::Boolean).contains(Range::of(graph, comparison.left));
            outcome.map(|holds| graph.int(holds.into())).or(is_its_own_test.then_some(comparison.left))
        }
        Op::MarkerHandle => graph.bits(first).map(|marker| graph.constant(Kind::Ref, marker)),
        Op::Handle => match graph[first].op {
            op if op.is_scalarized() => Some(graph[first].args[0]),
            Op::Const(_) | Op::Object(_) => Some(first),
            _ => None,
        },
        Op::OrZeroes => (graph[first].ty.non_null || graph[first].op.is_scalarized()).then_some(first),
        Op::ClassOf if matches!(graph[first].op, Op::OneOf(_)) => Some(graph[first].args[1]),
        Op::ClassOf => graph[first].ty.exact_class().map(|class| graph.class(class)),
        Op::Length => match graph[first].op {
            Op::NewArray(_) => Some(graph[first].args[0]),
            Op::Object(array) if host.class(host.class_of(array)).element.is_some() => {
                let length = host.read(Some(array), abi::ARRAY_LENGTH_OFFSET, BasicType::Int)?;
                Some(graph.literal(host, Kind::Int, length))
            }
            _ => None,
        },
        Op::Record(part) => {
            let class = class_constant(graph, first)?;
            match part {
                Record::Flags => Some(graph.int(host.class(class).flags.bits() as i32)),
                Record::Element => host.class(class).element?.class.map(|element| graph.class(element)),
                Record::Mirror => Some(graph.object(host, host.mirror(class))),
            }
        }
        Op::Supertype => {
            let target = class_constant(graph, node.args[1])?;
            let holds = match graph[first].op {
                Op::ClassOf => graph[graph[first].args[0]].ty.is_instance(host, target)?,
                _ => host.is_subtype(class_constant(graph, first)?, target),
            };
            Some(if holds { node.args[1] } else { graph.int(0) })
        }
        Op::Load(access) => {
            let access = fold_index(graph, node, access);
            node.op = Op::Load(access);
            if access.scale == 0 { load(graph, host, first, access) } else { None }
        }
        Op::Store(access) => {
            node.op = Op::Store(fold_index(graph, node, access));
            None
        }
        _ => None,
    }
}

pub fn set_comparison(node: &mut Node, comparison: Comparison) {
    node.op = node.op.with_test(comparison.test);
    node.args[0] = comparison.left;
    node.args[1] = comparison.right;
}

pub fn class_constant(graph: &Graph, value: Value) -> Option<ClassId> {
    graph.bits(value).filter(|&bits| bits != 0).map(|bits| ClassId(bits as u32))
}

fn fold_index(graph: &Graph, node: &mut Node, access: Access) -> Access {
    let offset = || {
        let index = graph.integer(*node.args.get(1).filter(|_| access.scale != 0)?)?;
        i32::try_from(index.checked_mul(access.scale.into())?).ok()?.checked_add(access.offset)
    };
    offset().map_or(access, |offset| {
        node.args.remove(1);
        Access { offset, scale: 0, ..access }
    })
}

fn load(graph: &mut Graph, host: &dyn Host, base: Value, access: Access) -> Option<Value> {
    let kind = access.ty.kind();
    let offset = u32::try_from(access.offset).ok()?;
    match (graph[base].op, access.region) {
        (Op::Value(_) | Op::OneOf(_), Region::Final(_)) => {
            let mut leaves = graph.leaves_of(host, base).into_iter();
            let found = leaves.find(|(leaf, _)| leaf.offset + abi::HEADER_SIZE == offset && leaf.ty == access.ty);
            // A load that fits no leaf is behind a type check that is about to be found to fail.
            Some(found.map_or_else(|| graph.constant(kind, 0), |(_, word)| word))
        }
        (Op::OrZeroes, _) if graph.bits(graph[base].args[0]) == Some(0) => Some(graph.constant(kind, 0)),
        (Op::Object(object), Region::Final(_) | Region::Stable { .. } | Region::Element(_)) => {
            let dimensions = match access.region {
                Region::Stable { dimensions, .. } => Some(dimensions),
                Region::Element(_) => Some(graph.stable_arrays.get(&object)? - 1),
                _ => None,
            };
            stable_constant(graph, host, kind, host.read(Some(object), offset, access.ty)?, dimensions)
        }
        _ => None,
    }
}

/// The node for what a final location holds or, given its `stable_dimensions`, for what a stable one is set to.
pub fn stable_constant(
    graph: &mut Graph,
    host: &dyn Host,
    kind: Kind,
    constant: Constant,
    stable_dimensions: Option<u8>,
) -> Option<Value> {
    match (constant, stable_dimensions) {
        (Constant::Bits(0), Some(_)) => return None,
        (Constant::Object(array), Some(dimensions @ 1..)) => drop(graph.stable_arrays.insert(array, dimensions)),
        _ => {}
    }
    Some(graph.literal(host, kind, constant))
}

fn arithmetic(graph: &mut Graph, node: &mut Node, op: BinaryOp) -> Option<Value> {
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

fn math(graph: &mut Graph, node: &mut Node, op: Math) -> Option<Value> {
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

fn conversion(graph: &mut Graph, node: &mut Node, to: BasicType) -> Option<Value> {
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
