//! The passes, and the one table that runs them.

mod address;
mod boxing;
mod clean;
mod cse;
mod divide;
mod duplicate;
mod escape;
mod fences;
mod guards;
mod induction;
mod licm;
mod locks;
mod merges;
mod obstacles;
mod pairs;
mod peel;
mod polls;
mod pre;
mod scalarize;
mod select;
mod sink;
mod stores;
mod strength;
mod thread;
mod unions;
mod unroll;
mod unswitch;
mod vectorize;

pub use clean::clean;
pub use obstacles::obstacles;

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
    /// Whether it is skipped in a method without loops.
    pub needs_loops: bool,
    /// Whether it is skipped unless the last pass that is not a follow-up changed something.
    pub is_follow_up: bool,
}

impl Pass {
    const fn optional(name: &'static str, run: fn(&mut Graph, &dyn Host) -> bool) -> Self {
        Self { name, is_optional: true, run, is_idempotent: false, needs_loops: false, is_follow_up: false }
    }

    const fn on_loops(name: &'static str, run: fn(&mut Graph, &dyn Host) -> bool) -> Self {
        Self { needs_loops: true, ..Self::optional(name, run) }
    }

    const fn follow_up(self) -> Self {
        Self { is_follow_up: true, ..self }
    }

    const fn required(name: &'static str, run: fn(&mut Graph, &dyn Host) -> bool) -> Self {
        Self { is_optional: false, ..Self::optional(name, run) }
    }
}

const CSE: Pass = Pass { is_idempotent: true, ..Pass::optional("cse", cse::run) };
const LICM: Pass = Pass::on_loops("licm", licm::run);

pub const PIPELINE: &[Pass] = &[
    CSE, // forwards stores to loads, which unties objects from each other for `escape`
    Pass::optional("merges", merges::run),
    Pass::optional("escape", escape::run),
    Pass::optional("scalarize", scalarize::run),
    Pass::optional("scalarize", unions::run),
    CSE,
    Pass::required("box", boxing::run), // the last user of checkpoints
    Pass::optional("thread", thread::run),
    CSE,
    Pass::on_loops("unroll", unroll::run_fully),
    CSE.follow_up(),
    Pass::on_loops("unroll", unroll::run_fully).follow_up(), // for the loops around those
    CSE.follow_up(),
    LICM,                              // makes array lengths invariant for `guards`
    CSE.follow_up(),                   // unites what was hoisted from different arms
    Pass::on_loops("peel", peel::run), // takes the checks that `licm` may not
    CSE.follow_up(),
    LICM.follow_up(),
    Pass::on_loops("unswitch", unswitch::run),
    CSE.follow_up(),
    LICM.follow_up(),
    Pass::on_loops("stores", stores::run),
    Pass::on_loops("guards", guards::run), // from here on, no load may leave a loop
    Pass::optional("pre", pre::run),
    Pass::on_loops("strength", strength::run),
    Pass::optional("divide", divide::run),
    CSE,
    Pass::optional("select", select::run),
    Pass::optional("polls", polls::run),
    Pass::on_loops("vectorize", vectorize::run),
    Pass::on_loops("unroll", unroll::run),
    CSE.follow_up(),
    Pass::optional("markers", cse::drop_marker_stores), // `vectorize` wants whole records stored
    Pass::optional("fences", fences::run),
    Pass::optional("address", address::run),
    Pass::optional("sink", sink::run),
    Pass::optional("pair", pairs::run),
    Pass::optional("locks", locks::run), // last: it ties each state to its place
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
