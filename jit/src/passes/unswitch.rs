//! Makes a version of a small, busy loop for each outcome of an invariant branch, and chooses before the loop.
//!
//! The test has no effect and its operands are ready, so making it early is harmless. `cse` then removes it from both
//! versions, and `licm` hoists the checks that it protected.

use report::Action;

use super::duplicate::{PassCopier, Start, size, take_entry};
use crate::analysis::{Cfg, Definitions, Loop};
use crate::host::Host;
use crate::ir::{Block, Comparison, Graph, Op};

const FEWEST_TRIPS: f32 = 12.0;
const LEAST_FREQUENCY: f32 = 4.0;
const MOST_NODES: usize = 60;
/// For the whole method.
const GROWTH: usize = 240;

pub fn run(graph: &mut Graph, _: &dyn Host) -> bool {
    let cfg = Cfg::of(graph);
    let mut definitions = Definitions::default();
    let mut budget = GROWTH;
    for (index, body) in cfg.loops.iter().enumerate() {
        if !body.is_innermost || body.marker(graph).is_none() || body.trips(graph) < FEWEST_TRIPS {
            continue;
        }
        let is_switch = |&&block: &&Block| {
            let branch = &graph[graph.terminator(block)];
            matches!(branch.op, Op::Branch(_))
                && graph[block].frequency >= LEAST_FREQUENCY.max(graph[body.header].frequency / 2.0)
                && branch.args.iter().all(|&arg| cfg.is_invariant(graph, arg, index))
                && graph[block].successors.iter().all(|&next| cfg.is_in_loop(next, index))
        };
        if let Some(&block) = body.blocks.iter().find(is_switch)
            && let Some(size) = size(graph, &body.blocks).filter(|&size| size <= budget.min(MOST_NODES))
            && !body.nodes(graph).any(|node| matches!(graph[node].op, Op::Call(_)))
            && let Some(test) = graph.comparison(graph.terminator(block))
        {
            let [so, not] = [0, 1].map(|arm| graph[graph[block].successors[arm]].frequency);
            let usual = if so >= not { test } else { test.negated(graph) };
            graph.remark(Action::Unswitched, graph[graph.terminator(block)].site);
            make_versions(graph, body, usual, so.min(not) / (so + not), &mut definitions);
            budget -= size;
        }
    }
    definitions.repair(graph);
    budget < GROWTH
}

/// The loop itself is left for when `usual` holds. Its copy gets `share` of the runs.
fn make_versions(graph: &mut Graph, body: &Loop, usual: Comparison, share: f32, definitions: &mut Definitions) {
    let Start { block: preheader, inputs } = Start::before(graph, body.header);
    let marker = take_entry(graph, preheader);
    graph.append(preheader, graph.node(Op::Branch(usual.test), None, &[usual.left, usual.right]));
    let [common, rare] = [1.0 - share, share].map(|share| graph.add_block(graph[preheader].frequency * share));
    graph.connect(preheader, common);
    graph.connect(preheader, rare);
    Start { block: common, inputs: inputs.clone() }.enter(graph, body.header);
    graph.place_last(common, marker);
    graph.append(rare, graph[marker].clone());
    let start = Start { block: rare, inputs }.open_loop(graph, body.header, graph[body.header].frequency * share);
    let header = start.block;
    PassCopier { blocks: &body.blocks, share, known: None, definitions }.pass(graph, start).close_loop(graph, header);
    body.blocks.iter().for_each(|&block| graph[block].frequency *= 1.0 - share);
}
