//! Constant folding and algebra on one node at a time, shared by the builder and the passes.
//!
//! A rule either names an existing value or rewrites the node in place, so it never has to place anything.
//! Floating-point rules keep every bit of the result.

mod arithmetic;
mod carries;
mod comparisons;

use classfile::{BasicType, Kind};

pub use self::arithmetic::complement_of;
use self::arithmetic::{arithmetic, conversion, math};
pub use self::comparisons::{decide, set_comparison};
use crate::abi::{self, ClassId};
use crate::analysis::Range;
use crate::host::{Constant, Host};
use crate::ir::{Access, Comparison, Graph, Node, Op, Record, Region, Test, Value};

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
