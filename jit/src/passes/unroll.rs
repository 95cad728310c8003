//! Puts several passes of a loop one after another.
//!
//! A tight loop gets a copy before it that makes several passes for each test, while that many are left. The loop
//! itself makes the rest. A loop with a small constant number of passes is replaced by them.

use report::Action;

use super::duplicate::{PassCopier, Start, move_entry, size, take_entry};
use super::induction::{Counted, Exit, Inductions, Prologue};
use crate::analysis::{Cfg, Definitions, Loop};
use crate::host::Host;
use crate::ir::{Graph, Op, Value};

/// The size that an unrolled body may reach.
const MOST_NODES: usize = 64;
const MOST_COPIES: usize = 4;
/// The unrolled loop should go round at least this often.
const FEWEST_ROUNDS: f32 = 6.0;
const LEAST_FREQUENCY: f32 = 8.0;
const MOST_CONSTANT_PASSES: usize = 8;
const MOST_CONSTANT_NODES: usize = 160;
/// For the whole method.
const GROWTH: usize = 600;

pub fn run(graph: &mut Graph, host: &dyn Host) -> bool {
    if graph.tight_loops.is_empty() {
        return false;
    }
    let cfg = Cfg::of(graph);
    let mut definitions = Definitions::default();
    let mut budget = GROWTH;
    for (index, body) in cfg.loops.iter().enumerate() {
        let Some(counted) = Counted::tight(graph, &cfg, index) else { continue };
        let Some(size) = plain_size(graph, body).filter(|_| graph[body.header].frequency >= LEAST_FREQUENCY) else {
            continue;
        };
        let copies = (MOST_NODES.min(budget) / size).min(MOST_COPIES).min((body.trips(graph) / FEWEST_ROUNDS) as usize);
        if copies > 1 {
            let copies = 1 << copies.ilog2();
            unroll(graph, host, body, counted, copies, &mut definitions);
            budget -= copies * size;
        }
    }
    definitions.repair(graph);
    budget < GROWTH
}

/// The size of a loop that allocates and calls nothing, beside which its test and jump would not matter.
fn plain_size(graph: &Graph, body: &Loop) -> Option<usize> {
    // The copies of a loop that always locks one object can share the lock.
    let is_invariant = |value: Value| graph[value].block.is_none_or(|block| !body.blocks.contains(&block));
    let is_slow = |node: Value| match graph[node].op {
        Op::MonitorEnter | Op::MonitorExit => !is_invariant(graph[node].args[0]),
        op => op.is_safepoint() && op != Op::Poll,
    };
    size(graph, &body.blocks).filter(|_| body.is_innermost && !body.nodes(graph).any(is_slow))
}

fn unroll(
    graph: &mut Graph,
    host: &dyn Host,
    body: &Loop,
    Counted { preheader, header, counter, limit, exit }: Counted,
    copies: usize,
    definitions: &mut Definitions,
) {
    graph.work_at(graph.terminator(header));
    graph.remark(Action::Unrolled, graph.site);
    let (entries, share) = (graph[preheader].frequency, 1.0 / copies as f32);
    let leftovers = copies as f32 / 2.0 / body.trips(graph);
    let ahead = (copies as i64 - 1) * counter.stride;
    let limit = Prologue { graph, host, block: preheader }.saturating_add(limit, -ahead);
    let position = graph[header].phis.iter().position(|&phi| phi == counter.phi).expect("the counter is a phi");

    let top = Start::before(graph, header).open_loop(graph, header, graph[header].frequency * share);
    graph.append(top.block, graph.node(Op::Branch(counter.test()), None, &[top.inputs[position], limit]));
    let [after, first] = [entries, graph[exit.inside].frequency * share].map(|frequency| graph.add_block(frequency));
    graph.connect(top.block, first);
    graph.connect(top.block, after);
    let mut copier = PassCopier { blocks: &body.blocks, share, known: Some(exit.inside), definitions };
    let first = Start { block: first, inputs: top.inputs.clone() };
    (0..copies).fold(first, |start, _| copier.pass(graph, start)).close_loop(graph, top.block);

    Start { block: after, inputs: top.inputs }.enter(graph, header);
    move_entry(graph, body, preheader);
    body.blocks.iter().for_each(|&block| graph[block].frequency *= leftovers);
    graph[header].frequency += entries;
}

/// Replaces the loops that make few passes, from a constant to a constant.
pub fn run_fully(graph: &mut Graph, _: &dyn Host) -> bool {
    let cfg = Cfg::of(graph);
    let mut definitions = Definitions::default();
    let mut budget = GROWTH;
    for (index, body) in cfg.loops.iter().enumerate().filter(|(_, body)| body.is_innermost) {
        if let Some((preheader, _)) = body.entry(graph).filter(|_| graph[body.header].frequency >= 1.0)
            && let Some(exit) = Exit::of(graph, &cfg, index)
            && let Some(passes) = constant_passes(graph, &cfg, index, exit)
            && let Some(size) = plain_size(graph, body).filter(|size| size * passes <= MOST_CONSTANT_NODES.min(budget))
            && body.top_state(graph).is_some()
        {
            let marker = take_entry(graph, preheader);
            graph.remark(Action::Unrolled, graph[marker].site);
            graph[body.header].nodes.remove(0);
            let (share, known) = (1.0 / body.trips(graph), Some(exit.inside));
            let mut copier = PassCopier { blocks: &body.blocks, share, known, definitions: &mut definitions };
            let first = Start::before(graph, body.header);
            (0..passes).fold(first, |start, _| copier.pass(graph, start)).enter(graph, body.header);
            graph[body.header].frequency = graph[exit.outside].frequency;
            graph.keep_successor(body.header, exit.outside);
            budget -= size * passes;
        }
    }
    if budget < GROWTH {
        super::clean::remove_unreachable(graph);
        definitions.repair(graph);
    }
    budget < GROWTH
}

fn constant_passes(graph: &Graph, cfg: &Cfg, index: usize, Exit { stays, .. }: Exit) -> Option<usize> {
    let small = |value| graph.integer(value).filter(|number| number.unsigned_abs() < 1 << 20);
    let limit = small(stays.right).filter(|_| !stays.test.is_unsigned())?;
    let counter = Inductions::of(graph, cfg, index).find(stays.left).filter(|found| found.stride.abs() < 1 << 20)?;
    let start = small(graph[counter.phi].args[0])?;
    let passes = (0..=MOST_CONSTANT_PASSES)
        .find(|&passes| !stays.test.accepts(Some((start + passes as i64 * counter.stride).cmp(&limit))));
    passes.filter(|&passes| passes > 0)
}
