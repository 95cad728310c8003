//! Removes safepoint polls that are not needed to stop the thread soon.
//!
//! The poll at the start of a method is there for recursion, which can run for long without a loop, so a method that
//! calls nothing loses it. A counted innermost loop that calls nothing loses its own: it runs in strips, inside
//! another loop that polls between them. That leaves it tight, as `vectorize` and `unroll` need.

use classfile::{BinaryOp, Kind};
use report::Action;

use super::duplicate::{inputs_at, move_entry};
use super::induction::{Counted, Prologue};
use crate::analysis::{Cfg, Loop, Range};
use crate::host::Host;
use crate::ir::{Comparison, Graph, Op, Value};
use crate::simplify::set_comparison;

/// In a loop with fewer passes, starting a strip costs more than the polls.
const FEWEST_TRIPS: f32 = 6.0;
/// The most passes between polls.
const STRIP: i64 = 1 << 14;
/// So that the length of a strip fits in an `int`.
const LONGEST_STRIP: i64 = 1 << 30;

pub fn run(graph: &mut Graph, host: &dyn Host) -> bool {
    let mut changed = remove_at_entry(graph);
    if !graph.has_loops {
        return changed;
    }
    let cfg = Cfg::of(graph);
    changed |= remove_strays(graph, &cfg);
    for (index, body) in cfg.loops.iter().enumerate() {
        let Some(counted) = is_brief(graph, body).then(|| Counted::of(graph, &cfg, index)).flatten() else { continue };
        let strip = (STRIP << counted.counter.stride.abs().ilog2()).min(LONGEST_STRIP);
        let (start, limit) = (Range::of(graph, counted.start(graph)), Range::of(graph, counted.limit));
        let (near, far) = if counted.counter.stride > 0 { (start, limit) } else { (limit, start) };
        let is_short = far.high.saturating_sub(near.low) <= strip;
        if body.top_state(graph).is_none() || !(is_short || would_gain(graph, body)) {
            continue;
        }
        let poll = graph[body.header].nodes[0];
        graph.work_at(poll);
        graph.remark(if is_short { Action::RemovedPoll } else { Action::MadeStrips }, graph.site);
        if !is_short {
            run_in_strips(graph, host, body, counted, poll, strip);
        }
        graph[body.header].nodes.remove(0);
        graph.tight_loops.push(body.header);
        changed = true;
    }
    changed
}

fn remove_at_entry(graph: &mut Graph) -> bool {
    if graph.blocks.values().flat_map(|block| &block.nodes).any(|&node| matches!(graph[node].op, Op::Call(_))) {
        return false;
    }
    let entry = graph.entry;
    let poll = graph[entry].nodes.iter().position(|&node| graph[node].op == Op::Poll);
    poll.map(|poll| graph[entry].nodes.remove(poll)).is_some()
}

/// Removes the polls of loops that turned out never to go round, and of passes that were peeled.
fn remove_strays(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut changed = false;
    for &block in cfg.order[1..].iter().filter(|_| cfg.is_reducible) {
        let polls_anyway = cfg.loop_of(block).is_none_or(|index| cfg.loops[index].top_state(graph).is_some());
        let kept = graph[block].nodes.first().copied().filter(|_| cfg.is_header(block));
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        changed |=
            nodes.extract_if(.., |&mut node| graph[node].op == Op::Poll && polls_anyway && Some(node) != kept).count()
                > 0;
        graph[block].nodes = nodes;
    }
    changed
}

/// Whether one pass takes a short and bounded time.
fn is_brief(graph: &Graph, body: &Loop) -> bool {
    let can_take_long =
        |node: Value| matches!(graph[node].op, Op::Call(_) | Op::Helper(_) | Op::Leaf(_) | Op::NewArray(_));
    body.is_innermost && !body.nodes(graph).any(can_take_long)
}

/// Whether the loop would run in strips if it were counted.
pub fn would_gain(graph: &Graph, body: &Loop) -> bool {
    body.trips(graph) >= FEWEST_TRIPS && is_brief(graph, body)
}

fn run_in_strips(graph: &mut Graph, host: &dyn Host, body: &Loop, counted: Counted, poll: Value, strip: i64) {
    let Counted { preheader, header, counter, limit, exit } = counted;
    let pauses = graph[header].frequency / STRIP as f32 * 0.1;
    let outer = graph.split_edge(preheader, header, graph[preheader].frequency);
    let between = graph.split_edge(header, exit.outside, graph[exit.outside].frequency);
    let pause = graph.add_block(pauses);
    graph.append(pause, graph[poll].clone());
    graph.jump(pause, outer);
    graph[between].nodes.clear();
    graph.append(between, graph.node(Op::Branch(counter.test().negated(Kind::Int)), None, &[counter.phi, limit]));
    graph.connect(between, pause);

    for (phi, input) in graph[header].phis.clone().into_iter().zip(inputs_at(graph, header, outer)) {
        let carried = graph.add_phi(outer, graph.kind(phi), &[input, phi]);
        graph[carried].ty = graph[phi].ty;
        graph[phi].args[0] = carried;
    }
    move_entry(graph, body, preheader);
    let start = counted.start(graph);
    let mut before = Prologue { graph, host, block: outer };
    // The next multiple of the strip, or just short of it. This overflows only if the loop is already at its limit.
    let next = before.with(BinaryOp::Add, start, counter.stride.signum());
    let end = if counter.stride > 0 {
        before.with(BinaryOp::Or, next, strip - 1)
    } else {
        before.with(BinaryOp::And, next, -strip)
    };
    let end = before.extremum(counter.nearer(), end, limit);
    graph[header].successors = [exit.inside, between].into();
    let branch = graph.terminator(header);
    set_comparison(&mut graph[branch], Comparison::new(counter.phi, counter.test(), end));
}
