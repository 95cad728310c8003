//! Makes block frequencies add up again after edges have been redirected.

use super::Cfg;
use crate::ir::Graph;

/// Keeps how each branch divides its runs, and how many passes each loop makes for each entry.
pub fn rebalance(graph: &mut Graph) {
    let cfg = Cfg::of(graph);
    let old: Vec<f32> = cfg.order.iter().map(|&block| graph[block].frequency.max(f32::MIN_POSITIVE)).collect();
    let before = |block| old[cfg.position(block)];
    for &block in &cfg.order[1..] {
        let earlier =
            || graph[block].predecessors.iter().copied().filter(|&from| cfg.position(from) < cfg.position(block));
        let arriving: f32 = earlier().map(|from| graph[from].frequency).sum();
        let siblings = &graph[graph[block].predecessors[0]].successors;
        let total: f32 =
            if cfg.is_header(block) { earlier().map(before).sum() } else { siblings.iter().copied().map(before).sum() };
        graph[block].frequency = arriving * (before(block) / total);
    }
}
