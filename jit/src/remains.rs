//! What optimization has left in the graph, and why, for reports.

use classfile::Instruction;
use cranelift_entity::SecondaryMap;
use report::DeoptReason;

use crate::abi::ClassId;
use crate::analysis::Cfg;
use crate::host::Host;
use crate::ir::{Graph, Op, Value};
use crate::metadata::Origin;

pub struct Remnant {
    pub origin: Origin,
    pub in_loop: bool,
    pub kind: RemnantKind,
}

pub enum RemnantKind {
    Guard(DeoptReason),
    Allocation(ClassId, &'static str),
    /// A call whose target is looked up.
    Dispatch,
}

pub fn find(graph: &Graph, host: &dyn Host) -> Vec<Remnant> {
    let cfg = Cfg::of(graph);
    let placed = || cfg.order.iter().flat_map(|&block| graph[block].phis.iter().chain(&graph[block].nodes)).copied();
    let mut escapes: SecondaryMap<Value, Option<&'static str>> = SecondaryMap::new();
    for user in placed() {
        for (index, &arg) in graph[user].args.iter().enumerate() {
            if matches!(graph[arg].op, Op::New(_) | Op::NewArray(_)) {
                escapes[arg] = escapes[arg].or(escape_through(graph[user].op, index));
            }
        }
    }
    let remnant = |value: Value| {
        let node = &graph[value];
        let is_call = || {
            let body = host.body(node.site.method);
            body.is_some_and(|body| {
                matches!(body.decoded.instructions[node.site.pc.0 as usize], Instruction::Invoke(_))
            })
        };
        let kind = match node.op {
            Op::Guard(_, reason) => RemnantKind::Guard(reason),
            Op::NewArray(class) if graph.integer(node.args[0]).is_none() => {
                RemnantKind::Allocation(class, "its length is not a constant")
            }
            Op::New(class) | Op::NewArray(class) => RemnantKind::Allocation(
                class,
                escapes[value].unwrap_or("escape analysis is off, or gave up on its size"),
            ),
            Op::Call(_) if graph.bits(node.args[0]).is_none() && is_call() => RemnantKind::Dispatch,
            _ => return None,
        };
        Some(Remnant {
            origin: node.origin(),
            in_loop: node.block.and_then(|block| cfg.loop_of(block)).is_some(),
            kind,
        })
    };
    placed().filter_map(remnant).collect()
}

/// Why an object that is operand `index` of `op` must be on the heap, if it must.
fn escape_through(op: Op, index: usize) -> Option<&'static str> {
    Some(match op {
        Op::Load(access) | Op::Store(access) if index == 0 && access.scale == 0 => return None,
        Op::Load(_) | Op::Store(_) if index == 0 => "its elements are reached by a variable index",
        Op::Store(_) | Op::Atomic(..) => "it is stored in a field or an array that holds references",
        Op::Call(_) => "it is passed to a call that was not inlined",
        Op::Return => "it is returned",
        Op::Throw => "it is thrown",
        Op::Phi | Op::Select(_) => "it meets another object where paths join",
        Op::Helper(_) | Op::Leaf(_) | Op::Interior => "it is passed to the runtime",
        Op::Test(_) | Op::Branch(_) | Op::Guard(..) => "its address is compared",
        _ => return None,
    })
}
