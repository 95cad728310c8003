//! The passes, and the one table that runs them.

mod boxing;
mod clean;
mod cse;
mod divide;
mod escape;
mod guards;
mod induction;
mod licm;
mod polls;
mod scalarize;
mod select;
mod sink;
mod thread;

pub use clean::clean;

use crate::host::Host;
use crate::ir::{Block, Graph, Node, Op, Value};
use crate::simplify::simplify;

pub struct Pass {
    pub name: &'static str,
    /// Whether `-XX:DisablePasses` can turn it off.
    pub is_optional: bool,
    /// Tells whether it changed anything, in which case the graph is cleaned.
    pub run: fn(&mut Graph, &dyn Host) -> bool,
    /// Whether it is skipped when no pass has changed anything since it last ran.
    pub is_idempotent: bool,
}

impl Pass {
    const fn optional(name: &'static str, run: fn(&mut Graph, &dyn Host) -> bool) -> Self {
        Self { name, is_optional: true, run, is_idempotent: false }
    }

    const fn required(name: &'static str, run: fn(&mut Graph, &dyn Host) -> bool) -> Self {
        Self { is_optional: false, ..Self::optional(name, run) }
    }
}

const CSE: Pass = Pass { is_idempotent: true, ..Pass::optional("cse", cse::run) };

pub const PIPELINE: &[Pass] = &[
    CSE, // forwards stores to loads, which unties objects from each other for `escape`
    Pass::optional("escape", escape::run),
    Pass::optional("scalarize", scalarize::run),
    CSE,
    Pass::required("box", boxing::run), // the last user of checkpoints
    Pass::optional("thread", thread::run),
    CSE,
    Pass::optional("licm", licm::run), // makes array lengths invariant for `guards`
    Pass::optional("guards", guards::run),
    Pass::optional("divide", divide::run),
    CSE,
    Pass::optional("select", select::run),
    Pass::optional("polls", polls::run),
    Pass::optional("sink", sink::run),
];

/// Computes `op` at the end of `block`, unless it folds.
fn compute_last(
    graph: &mut Graph,
    host: &dyn Host,
    block: Block,
    op: Op,
    kind: classfile::Kind,
    args: &[Value],
) -> Value {
    let mut node: Node = graph.node(op, Some(kind), args);
    simplify(graph, host, &mut node).unwrap_or_else(|| graph.insert_last(block, node))
}
