//! Runs the start of a loop once before it, so that `cse` can remove the invariant checks that `licm` may not hoist.
//!
//! The copy does just what the first pass would, the loop's test included, so a loop that runs zero times checks
//! nothing, and a check that fails does so in its own place. Only checks that every pass makes count, and only the
//! blocks from the header through the last of them that fits the budget are copied. The copy then goes on
//!
//! - at the top of the loop, which starts afresh, if it has done nothing visible;
//! - to the end of the pass, if that fits too, which keeps the loop's test at its top for `guards`;
//! - or else in the middle of the loop, which becomes its header.

use report::Action;

use super::clean::clean;
use super::duplicate::{PassCopier, Start, move_entry, size, split_block, take_entry};
use super::licm::Steady;
use crate::analysis::{Cfg, Definitions};
use crate::host::Host;
use crate::ir::{Block, Graph, Op, Value};

const MOST_BLOCKS: usize = 12;
const MOST_NODES: usize = 120;
/// For the whole method.
const GROWTH: usize = 400;
const FEWEST_TRIPS: f32 = 3.0;
/// The first pass of a cold loop is not worth its code.
const LEAST_FREQUENCY: f32 = 0.5;
/// Peeling a loop can put an invariant check in the one around it.
const ROUNDS: usize = 3;

pub fn run(graph: &mut Graph, _: &dyn Host) -> bool {
    let (mut budget, mut done) = (GROWTH, Vec::new());
    for round in 0..ROUNDS {
        let cfg = Cfg::of(graph);
        let mut definitions = Definitions::default();
        let mut changed = Vec::new();
        for (index, body) in cfg.loops.iter().enumerate() {
            let is_current = !changed.iter().any(|&inner| cfg.is_in_loop(inner, index));
            let marker = body.marker(graph).filter(|marker| is_current && !done.contains(marker));
            if let Some(marker) = marker
                && let Some(peel) = Peel::choose(graph, &cfg, index, budget)
            {
                graph.remark(Action::Peeled, graph[marker].site);
                budget -= peel.apply(graph, &cfg, index, budget, &mut definitions);
                changed.push(body.header);
                done.push(marker);
            }
        }
        if changed.is_empty() {
            return round > 0;
        }
        definitions.repair(graph);
        clean(graph);
    }
    true
}

struct Peel {
    check: Value,
    /// From the header through the block of `check`.
    blocks: Vec<Block>,
}

fn fits(graph: &Graph, cfg: &Cfg, index: usize, blocks: &[Block], budget: usize) -> bool {
    blocks.len() <= MOST_BLOCKS
        && blocks.iter().all(|&block| cfg.loop_of(block) == Some(index))
        && size(graph, blocks).is_some_and(|size| size <= budget.min(MOST_NODES))
}

impl Peel {
    fn choose(graph: &Graph, cfg: &Cfg, index: usize, budget: usize) -> Option<Self> {
        let body = &cfg.loops[index];
        body.top_state(graph)?;
        if body.trips(graph) < FEWEST_TRIPS || graph[body.header].frequency < LEAST_FREQUENCY {
            return None;
        }
        let steady = Steady::of(graph, cfg, index);
        let is_check = |&node: &Value| {
            let block = graph[node].block.expect("it is in the loop");
            let can_leave = || graph[block].successors.iter().any(|&next| !cfg.is_in_loop(next, index));
            (matches!(graph[node].op, Op::Guard(..)) || (matches!(graph[node].op, Op::Branch(_)) && can_leave()))
                && steady.contains(node)
                && cfg.runs_every_pass(graph, block, index)
        };
        let peels = body.nodes(graph).filter(is_check).filter_map(|check| {
            let last = graph[check].block?;
            // Whatever does not follow a block that every pass runs leads to it.
            let blocks = body.blocks.iter().copied().filter(|&block| block == last || !cfg.dominates(last, block));
            Some(Self { check, blocks: blocks.collect() })
        });
        peels.take_while(|peel| fits(graph, cfg, index, &peel.blocks, budget)).last()
    }

    /// Gives the number of nodes added.
    fn apply(
        mut self,
        graph: &mut Graph,
        cfg: &Cfg,
        index: usize,
        budget: usize,
        stand_ins: &mut Definitions,
    ) -> usize {
        let (body, check) = (&cfg.loops[index], self.check);
        let (header, preheader) = (body.header, graph[body.header].predecessors[0]);
        let last = self.blocks[self.blocks.len() - 1];
        let is_invisible = (self.blocks.iter().flat_map(|&block| &graph[block].nodes))
            .take_while(|&&node| node != check)
            .all(|&node| !graph[node].op.has_side_effect() && !matches!(graph[node].op, Op::New(_) | Op::NewArray(_)));
        let share = 1.0 / body.trips(graph);
        if !is_invisible && fits(graph, cfg, index, &body.blocks, budget) {
            let start = Start::before(graph, header);
            let mut copier = PassCopier { blocks: &body.blocks, share, known: None, definitions: stand_ins };
            copier.pass(graph, start).enter(graph, header);
            move_entry(graph, body, preheader);
            return size(graph, &body.blocks).unwrap_or(0);
        }
        let added = size(graph, &self.blocks).unwrap_or(0);
        let rest = if check == graph.terminator(last) {
            let inside = graph[last].successors.iter().copied().find(|&next| cfg.is_in_loop(next, index));
            self.blocks.push(inside.expect("a block of a loop leads on in it"));
            split_block(graph, self.blocks[self.blocks.len() - 1], 0)
        } else {
            let position = graph[last].nodes.iter().position(|&node| node == check);
            split_block(graph, last, position.expect("it is in its block") + 1)
        };
        let start = Start::before(graph, header);
        let inputs = start.inputs.clone();
        let (copier, ends) =
            PassCopier { blocks: &self.blocks, share, known: None, definitions: stand_ins }.copy(graph, start);
        let block = ends[0].1;
        if is_invisible {
            Start { block, inputs }.enter(graph, header);
            move_entry(graph, body, preheader);
            return added;
        }
        graph.remove_predecessor(header, preheader);
        graph.jump(block, rest);
        graph[rest].predecessors.reverse();
        copier.define(graph, stand_ins, block);
        // A guard's state runs its instruction again, which has done nothing yet. A branch has none to offer.
        let marker = take_entry(graph, preheader);
        let copy = copier.get(graph, check);
        graph[marker].state = graph[copy].state;
        if graph[marker].state.is_some() {
            graph.place_last(block, marker);
        }
        added
    }
}
