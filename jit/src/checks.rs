//! For reports: the checks in each loop and why they stay, and what each pass did.

use cranelift_entity::SecondaryMap;
use report::{Action, DeoptReason, KeptCheck, LoopChecks, Obstacle, Optimization};

use crate::analysis::Cfg;
use crate::host::{Host, Site};
use crate::ir::{Block, Graph, Op, Value};
use crate::passes::obstacles;

/// The guards of a loop, and the branches that can leave it.
fn checks_of<'a>(graph: &'a Graph, cfg: &'a Cfg, index: usize) -> impl Iterator<Item = Value> + 'a {
    cfg.loops[index].nodes(graph).filter(move |&node| match (graph[node].op, graph[node].block) {
        (Op::Guard(..), _) => true,
        (Op::Branch(_) | Op::Switch(_), Some(block)) => {
            graph[block].successors.iter().any(|&next| !cfg.is_in_loop(next, index))
        }
        _ => false,
    })
}

/// The guards and exit tests of each loop, which is named by its `LoopEntry`. `folded` has, for each block, the
/// checks that the bytecode implies beyond those in the graph.
pub fn count(graph: &Graph, folded: &SecondaryMap<Block, u32>) -> Vec<(Value, u32)> {
    let cfg = Cfg::of(graph);
    let loops = cfg.loops.iter().enumerate().filter_map(|(index, body)| {
        let folded: u32 = body.blocks.iter().map(|&block| folded[block]).sum();
        Some((body.marker(graph)?, checks_of(graph, &cfg, index).count() as u32 + folded))
    });
    loops.collect()
}

/// What has become of the loops whose checks were counted `before`.
pub fn compare(graph: &Graph, host: &dyn Host, before: &[(Value, u32)]) -> Vec<LoopChecks> {
    if before.is_empty() {
        return Vec::new();
    }
    let cfg = Cfg::of(graph);
    let marked = cfg.loops.iter().enumerate().filter_map(|(index, body)| Some((body.marker(graph)?, index)));
    let indexes: hashbrown::HashMap<Value, usize> = marked.collect();
    let compared = before.iter().filter_map(|&(marker, checks_before)| {
        let index = *indexes.get(&marker)?;
        let (checks, kept) = (checks_of(graph, &cfg, index).count() as u32, explain(graph, host, &cfg, index));
        Some(LoopChecks { line: host.line(graph[marker].site), checks_before, checks, kept })
    });
    compared.collect()
}

/// Why each check stays in a loop. Those of inner loops are left to them.
fn explain(graph: &Graph, host: &dyn Host, cfg: &Cfg, index: usize) -> Vec<KeptCheck> {
    let obstacle = obstacles(graph, host, cfg, index);
    let own =
        checks_of(graph, cfg, index).filter(|&node| graph[node].block.and_then(|b| cfg.loop_of(b)) == Some(index));
    let kept = own.map(|node| {
        let (check, why) = match graph[node].op {
            Op::Guard(_, reason @ DeoptReason::LoopPredicate) => {
                (Some(reason), obstacle(node).unwrap_or(Obstacle::Merged))
            }
            Op::Guard(_, reason) => (Some(reason), obstacle(node).unwrap_or(Obstacle::NothingToMerge)),
            _ => (None, Obstacle::Exit),
        };
        KeptCheck { check, method: method_name(host, graph[node].site), line: host.line(graph[node].site), why }
    });
    kept.collect()
}

fn method_name(host: &dyn Host, site: Site) -> String {
    let method = host.method(site.method);
    format!("{}.{}", host.class(method.holder).name, method.name)
}

/// Counts what each pass did on each line.
pub fn summarize(host: &dyn Host, remarks: &[(&'static str, Action, Site)]) -> Vec<Optimization> {
    let mut positions = hashbrown::HashMap::new();
    let mut summary = Vec::new();
    for &(pass, action, site) in remarks {
        let line = host.line(site);
        let position = *positions.entry((pass, action, site.method, line)).or_insert_with(|| {
            summary.push(Optimization { pass: pass.into(), action, method: method_name(host, site), line, count: 0 });
            summary.len() - 1
        });
        summary[position].count += 1;
    }
    summary
}
