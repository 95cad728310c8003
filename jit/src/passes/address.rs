//! Lets accesses whose indices differ by a constant share one index, with the difference in the address.
//!
//! An index that an earlier access has used is not negative, and neither is this one. Two such numbers whose low bits
//! differ by a small constant differ by exactly that, whatever overflowed on the way. It hides equal loads from `cse`,
//! so it runs last.

use classfile::{BinaryOp, Kind};

use crate::analysis::{Cfg, Linear};
use crate::host::Host;
use crate::ir::{Access, Block, Graph, Math, Op, Region, Value};

const LARGEST_DISTANCE: i128 = 1 << 12;
const MOST_SEARCHED: usize = 16;

/// The index of an access: `factor` times an `int` that is not negative.
struct Index {
    value: Value,
    block: Block,
    natural: Linear,
    factor: i64,
}

/// The element that an access is to, and the bytes from one element to the next.
pub fn element_of(graph: &Graph, node: Value) -> Option<(Value, i64)> {
    let (Op::Load(access) | Op::Store(access)) = graph[node].op else { return None };
    let (index, scale) = (*graph[node].args.get(1).filter(|_| access.scale != 0)?, i64::from(access.scale));
    if graph.kind(index) == Kind::Int {
        return Some((index, scale));
    }
    let factor = graph.integer(*graph[index].args.get(1)?)?;
    let factor = match (access.region, graph[index].op) {
        (Region::FlatElement { .. }, Op::Binary(BinaryOp::Mul)) => factor,
        (Region::FlatElement { .. }, Op::Binary(BinaryOp::Shl)) => 1 << factor,
        _ => return None,
    };
    let widened = &graph[graph[index].args[0]];
    (widened.op == Op::Math(Math::ZeroExtend)).then(|| (widened.args[0], scale * factor))
}

pub fn run(graph: &mut Graph, _: &dyn Host) -> bool {
    let indexed = graph.blocks.values().flat_map(|block| &block.nodes).filter_map(|&node| element_of(graph, node));
    if indexed.take(2).count() < 2 {
        return false;
    }
    let cfg = Cfg::of(graph);
    let mut earlier: Vec<Index> = Vec::new();
    let mut changed = false;
    for &block in &cfg.order {
        for position in 0..graph[block].nodes.len() {
            let node = graph[block].nodes[position];
            let (Op::Load(access) | Op::Store(access)) = graph[node].op else { continue };
            let Some((element, size)) = element_of(graph, node) else { continue };
            let (value, factor) = (graph[node].args[1], size / i64::from(access.scale));
            let natural = Linear::of(graph, element, &|_| false);
            let is_near = |other: &&Index| {
                (other.factor, &other.natural.terms) == (factor, &natural.terms)
                    && (natural.constant - other.natural.constant).abs() <= LARGEST_DISTANCE
                    // Reaching into or out of a loop would only keep another register busy.
                    && cfg.loop_of(other.block) == cfg.loop_of(block)
                    && cfg.dominates(other.block, block)
            };
            let Some(other) = earlier.iter().rev().take(MOST_SEARCHED).find(is_near) else {
                earlier.push(Index { value, block, natural, factor });
                continue;
            };
            let distance = (natural.constant - other.natural.constant) as i64 * size;
            if let Some(offset) = access.offset.checked_add(distance as i32).filter(|_| other.value != value) {
                let (node, moved) = (&mut graph[node], Access { offset, ..access });
                node.op = if matches!(node.op, Op::Load(_)) { Op::Load(moved) } else { Op::Store(moved) };
                node.args[1] = other.value;
                changed = true;
            }
        }
    }
    changed
}
