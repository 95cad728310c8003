//! Why the loop passes left a guard in a loop, worked out afterwards from the conditions that they ask for.

use report::{DeoptReason, Obstacle};

use super::guards::{Check, FEWEST_TRIPS};
use super::induction::Inductions;
use super::licm::{Steady, may_anticipate};
use crate::analysis::Cfg;
use crate::host::Host;
use crate::ir::{Graph, Op, Value};

/// Gives, for a guard, what is in the way of moving or merging it, if anything is.
pub fn obstacles<'a>(
    graph: &'a Graph,
    host: &'a dyn Host,
    cfg: &'a Cfg,
    index: usize,
) -> impl Fn(Value) -> Option<Obstacle> + 'a {
    let (body, inductions) = (&cfg.loops[index], Inductions::of(graph, cfg, index));
    let (steady, but_for_stores) = (Steady::of(graph, cfg, index), Steady::if_overwritten(graph, cfg, index, false));
    move |guard| {
        let (block, site) = (graph[guard].block?, graph[body.marker(graph)?].site);
        let Op::Guard(_, reason) = graph[guard].op else { return None };
        let comparison = graph.comparison(guard)?;
        let is_invariant = steady.contains(guard);
        if !is_invariant && Check::of(graph, &inductions, comparison).is_none() {
            let is_regular = |value| but_for_stores.contains(value) || inductions.progression(graph, value).is_some();
            let is_reloaded = is_regular(comparison.left) && is_regular(comparison.right);
            let is_reloaded =
                is_reloaded && [comparison.left, comparison.right].iter().any(|&v| but_for_stores.contains(v));
            return Some(if is_reloaded { Obstacle::Overwritten } else { Obstacle::Irregular });
        }
        let failures = [(site, DeoptReason::LoopPredicate), (graph[guard].site, DeoptReason::LoopPredicate)];
        let has_failed = failures.into_iter().chain([(site, reason)]).any(|(site, bet)| host.failures(site, bet) > 0);
        match () {
            () if has_failed => Some(Obstacle::BetFailed),
            () if !may_anticipate(graph, host, cfg, index, site, block) => Some(Obstacle::Conditional),
            () if is_invariant && !cfg.runs_every_pass(graph, block, index) => Some(Obstacle::Conditional),
            () if !is_invariant && body.trips(graph) < FEWEST_TRIPS => Some(Obstacle::FewPasses),
            () if is_invariant => Some(Obstacle::NotHoisted),
            () => None,
        }
    }
}
