//! Checks the invariants of a graph, so that a pass that breaks one is caught at once.

use cranelift_entity::SecondaryMap;

use super::{Block, Graph, Op, Value};
use crate::analysis::Cfg;

pub fn verify(graph: &Graph) -> Result<(), String> {
    let cfg = Cfg::of(graph);
    let mut places: SecondaryMap<Value, Option<(Block, usize)>> = SecondaryMap::new();
    for &block in &cfg.order {
        for (index, &value) in graph[block].phis.iter().chain(&graph[block].nodes).enumerate() {
            if places[value].replace((block, index)).is_some() || graph[value].block != Some(block) {
                return Err(format!("{value} {:?} is misplaced", graph[value].op));
            }
        }
    }
    let available = |used: Value, user: Value, block: Block, index: usize| {
        let mut result = Ok(());
        graph.each_placed(used, &mut |part| {
            let reaches =
                |(home, at): (Block, usize)| if home == block { at < index } else { cfg.dominates(home, block) };
            if !places[part].is_some_and(reaches) {
                let position = cfg.position(block);
                result = Err(format!("{part} {:?} does not reach {:?} in b{position}", graph[part].op, graph[user].op));
            }
        });
        result
    };
    for &block in &cfg.order {
        check_edges(graph, &cfg, block).map_err(|problem| format!("b{} {problem}", cfg.position(block)))?;
        let data = &graph[block];
        for &phi in &data.phis {
            for (&input, &predecessor) in graph[phi].args.iter().zip(&data.predecessors) {
                available(input, phi, predecessor, usize::MAX)?;
                if graph[input].kind != graph[phi].kind {
                    return Err(format!("a phi in b{} mixes kinds", cfg.position(block)));
                }
            }
        }
        for (index, &value) in data.nodes.iter().enumerate() {
            let node = &graph[value];
            let mut used = node.args.to_vec();
            graph.each_in_state(node.state, |value| used.push(value));
            used.into_iter().try_for_each(|used| available(used, value, block, data.phis.len() + index))?;
            let needs_state = node.op.is_safepoint() || matches!(node.op, Op::Guard(..) | Op::Deopt(_));
            if needs_state && node.state.is_none() {
                return Err(format!("{:?} has no state", node.op));
            }
            if node.op.test().is_some() && graph[node.args[0]].kind != graph[node.args[1]].kind {
                return Err(format!("{:?} in b{} compares different kinds", node.op, cfg.position(block)));
            }
        }
    }
    Ok(())
}

fn check_edges(graph: &Graph, cfg: &Cfg, block: Block) -> Result<(), &'static str> {
    let data = &graph[block];
    let terminators = data.nodes.iter().filter(|&&node| graph[node].op.is_terminator()).count();
    let checks = [
        (terminators == 1 && graph[graph.terminator(block)].op.is_terminator(), "does not end in its one terminator"),
        (data.phis.iter().all(|&phi| graph[phi].args.len() == data.predecessors.len()), "has a phi of the wrong size"),
        (data.successors.iter().all(|&s| graph[s].predecessors.contains(&block)), "is unknown to a successor"),
        (
            data.predecessors.iter().all(|&p| cfg.is_reachable(p) && graph[p].successors.contains(&block)),
            "has a false predecessor",
        ),
        (
            data.successors.len() < 2 || data.successors.iter().all(|&s| graph[s].predecessors.len() == 1),
            "has a critical edge",
        ),
    ];
    checks.into_iter().find(|check| !check.0).map_or(Ok(()), |check| Err(check.1))
}
