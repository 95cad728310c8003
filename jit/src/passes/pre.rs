//! Removes computations that some of the paths into a merge have already made, by duplicating the code after it.
//!
//! The paths that have the values go to a copy that reuses them, the others to one that computes them, and the two
//! rejoin after the last such computation. No path computes or checks anything that it did not before, so this is safe
//! for loads, divisions and guards. Where the computations are in a later block than the merge, a flag carried through
//! the merge chooses the copy.
//!
//! The place where the copies rejoin is a merge too, so it repeats until nothing pays or the budget is spent, taking
//! first what saves the most by the profile, which puts loops first.

use classfile::{BinaryOp, Kind};
use report::Action;

use super::clean::clean;
use super::duplicate::{Copier, phi_like, split_block};
use crate::analysis::{Aliases, Cfg};
use crate::host::Host;
use crate::ir::{Block, Graph, Math, Op, Test, Value};

/// How many nodes are searched before a merge, and after it.
const WINDOW: usize = 48;
const MOST_LATER_BLOCKS: usize = 6;
const MOST_PREDECESSORS: usize = 4;
const LEAST_FREQUENCY: f32 = 0.3;
/// In cycles, roughly: for each run of the merge, what a duplication must save, and what a flag costs.
const LEAST_SAVING: f32 = 1.5;
const FLAG_COST: f32 = 2.5;
/// Nodes that one duplication may add, and that all together may.
const MOST_NODES: usize = 24;
const GROWTH: usize = 120;

pub fn run(graph: &mut Graph, _: &dyn Host) -> bool {
    let mut budget = GROWTH;
    loop {
        let is_busy_merge = |data: &crate::ir::BlockData| {
            (2..=MOST_PREDECESSORS).contains(&data.predecessors.len()) && data.frequency >= LEAST_FREQUENCY
        };
        if !graph.blocks.values().any(is_busy_merge) {
            return budget < GROWTH;
        }
        let cfg = Cfg::of(graph);
        let merges = cfg.order.iter().filter(|&&block| is_busy_merge(&graph[block]) && !cfg.is_header(block));
        let mut search = Search { graph, cfg: &cfg, aliases: Aliases::default() };
        let mut plans: Vec<Plan> =
            merges.filter(|_| cfg.is_reducible).filter_map(|&merge| search.plan(merge)).collect();
        plans.sort_by(|a, b| b.saving.total_cmp(&a.saving));
        let mut touched = Vec::new();
        for plan in plans {
            if plan.growth <= budget && !touched.contains(&plan.merge) && !touched.contains(&plan.block) {
                touched.extend([plan.merge, plan.block]);
                budget -= plan.growth;
                plan.apply(graph);
            }
        }
        if touched.is_empty() {
            return budget < GROWTH;
        }
        clean(graph);
    }
}

fn cost(op: Op) -> f32 {
    match op {
        Op::Binary(BinaryOp::Div | BinaryOp::Rem) | Op::Math(Math::Sqrt) | Op::Leaf(_) => 10.0,
        Op::Binary(BinaryOp::Mul) | Op::Supertype | Op::SupertypeEntry => 1.5,
        Op::Load(_) | Op::Guard(..) => 0.75,
        _ => 0.4,
    }
}

/// Nodes after a merge, each with the node that has done its work on the way from one predecessor.
type Reuses = Vec<(Value, Value)>;

struct Plan {
    merge: Block,
    block: Block,
    /// The nodes of `block` that are duplicated.
    range: std::ops::Range<usize>,
    /// For each predecessor of `merge`, what it reuses in `block`, if it goes to the copy that reuses.
    reuses: Vec<Option<Reuses>>,
    saving: f32,
    growth: usize,
}

struct Search<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    aliases: Aliases,
}

impl Search<'_> {
    /// Whether `node` would give the same after the alias classes in `overwritten` have been stored to.
    fn survives(&mut self, node: Value, overwritten: u64) -> bool {
        match self.graph[node].op {
            op if op.is_pure() => true,
            Op::Load(access) => {
                !access.region.is_ordered()
                    && (overwritten == 0 || overwritten >> self.aliases.class(access.region) & 1 == 0)
            }
            op => matches!(op, Op::Guard(..)),
        }
    }

    /// What has been computed on the way to the end of `block`, from `top` on, and still holds.
    fn available(&mut self, mut block: Block, top: Block) -> Vec<Value> {
        let (graph, mut found, mut overwritten, mut seen) = (self.graph, Vec::new(), 0, 0);
        loop {
            for &node in graph[block].nodes.iter().rev().take(WINDOW - seen) {
                found.extend(self.survives(node, overwritten).then_some(node));
                overwritten |= self.aliases.overwritten(graph[node].op);
                seen += 1;
            }
            if block == top || seen == WINDOW {
                return found;
            }
            if graph[block].predecessors.len() > 1 {
                overwritten = u64::MAX;
            }
            block = self.dominator(block);
        }
    }

    fn dominator(&self, block: Block) -> Block {
        let predecessors = self.graph[block].predecessors.iter().copied();
        predecessors.reduce(|a, b| self.cfg.dominators.common(a, b)).expect("only the entry has no predecessor")
    }

    /// The nodes soon after `merge` that would give the same at its start, were their operands ready.
    fn wanted(&mut self, merge: Block) -> Vec<Value> {
        let (graph, cfg) = (self.graph, self.cfg);
        let (mut found, mut overwritten) = (Vec::new(), 0);
        let blocks = cfg.order[cfg.position(merge)..].iter().take(1 + MOST_LATER_BLOCKS);
        for &block in blocks.take_while(|&&block| !cfg.is_header(block)) {
            let mut is_open = cfg.dominates(merge, block) && cfg.loop_of(block) == cfg.loop_of(merge);
            for &node in &graph[block].nodes {
                let op = graph[node].op;
                is_open &= !op.is_safepoint() && op != Op::Exception && found.len() < WINDOW;
                found.extend((is_open && self.survives(node, overwritten)).then_some(node));
                overwritten |= self.aliases.overwritten(op);
            }
        }
        found
    }

    fn reuses(&self, merge: Block, predecessor: usize, wanted: &[Value], available: &[Value]) -> Reuses {
        let graph = self.graph;
        let mut reuses = Reuses::new();
        for &node in wanted {
            let earlier = |arg: Value| match graph[arg].op {
                Op::Phi if graph[arg].block == Some(merge) => graph[arg].args[predecessor],
                _ => reuses.iter().find(|reuse| reuse.0 == arg).map_or(arg, |reuse| reuse.1),
            };
            let (op, args) = (graph[node].op, &graph[node].args);
            let is_same = |other: &&Value| {
                let other = &graph[**other];
                let commutes = matches!(op, Op::Binary(op) if op.is_commutative());
                other.op == op
                    && (other.args.iter().copied().eq(args.iter().map(|&arg| earlier(arg)))
                        || (commutes && other.args.iter().rev().copied().eq(args.iter().map(|&arg| earlier(arg)))))
            };
            let same = available.iter().find(is_same);
            reuses.extend(same.map(|&same| (node, same)));
        }
        reuses
    }

    fn plan(&mut self, merge: Block) -> Option<Plan> {
        let (graph, wanted) = (self.graph, self.wanted(merge));
        if wanted.iter().map(|&node| cost(graph[node].op)).sum::<f32>() < LEAST_SAVING {
            return None;
        }
        let top = self.dominator(merge);
        let mut all = Vec::new();
        for (index, &from) in graph[merge].predecessors.iter().enumerate() {
            let available = self.available(from, top);
            all.push(self.reuses(merge, index, &wanted, &available));
        }
        let mut plans = Vec::new();
        for leader in &all {
            let mut blocks: Vec<Block> = leader.iter().filter_map(|reuse| graph[reuse.0].block).collect();
            blocks.dedup();
            plans.extend(blocks.into_iter().filter_map(|block| Plan::of(graph, merge, block, leader, &all)));
        }
        plans.into_iter().max_by(|a, b| a.saving.total_cmp(&b.saving))
    }
}

impl Plan {
    /// Reuses in `block` what `leader` can, for all the predecessors that can too.
    fn of(graph: &Graph, merge: Block, block: Block, leader: &Reuses, all: &[Reuses]) -> Option<Self> {
        let nodes: Vec<Value> = leader.iter().map(|reuse| reuse.0).filter(|&n| graph[n].block == Some(block)).collect();
        let follows = |reuses: &Reuses| -> Option<Reuses> {
            nodes.iter().map(|&node| reuses.iter().copied().find(|reuse| reuse.0 == node)).collect()
        };
        let reuses: Vec<_> = all.iter().map(follows).collect();
        let position = |node: &Value| graph[block].nodes.iter().position(|other| other == node);
        let range = if block == merge { 0 } else { position(nodes.first()?)? }..position(nodes.last()?)? + 1;
        let frequency = |(&from, reuses): (&Block, &Option<Reuses>)| reuses.as_ref().map(|_| graph[from].frequency);
        let share =
            graph[merge].predecessors.iter().zip(&reuses).filter_map(frequency).sum::<f32>() / graph[merge].frequency;
        let saved = share * nodes.iter().map(|&node| cost(graph[node].op)).sum::<f32>();
        let saving = (saved - if block == merge { 0.0 } else { FLAG_COST }) * graph[block].frequency;
        let growth = range.len() - nodes.len() + 1;
        (saving >= LEAST_SAVING * graph[merge].frequency && growth <= MOST_NODES).then_some(Self {
            merge,
            block,
            range,
            reuses,
            saving,
            growth,
        })
    }

    fn apply(self, graph: &mut Graph) {
        let (merge, block) = (self.merge, self.block);
        let mut nodes = graph[block].nodes[self.range.clone()].to_vec();
        let rest = split_block(graph, block, self.range.end);
        nodes.retain(|&node| graph[node].block == Some(block));
        graph[block].nodes.pop();
        graph[block].successors.clear();
        graph[rest].predecessors.clear();
        graph[block].nodes.retain(|node| !nodes.contains(node));
        let phis = if block == merge { graph[merge].phis.clone() } else { Vec::new() };
        let predecessors = graph[merge].predecessors.clone();
        let reused: Vec<Value> = self.reuses.iter().flatten().take(1).flatten().map(|reuse| reuse.0).collect();
        if block != merge {
            let flags: Vec<Value> = self.reuses.iter().map(|reuses| graph.int(reuses.is_some().into())).collect();
            let test = [graph.add_phi(merge, Kind::Int, &flags), graph.int(0)];
            graph.append(block, graph.node(Op::Branch(Test::Ne), None, &test));
        }
        let copiers = [true, false].map(|is_reusing| {
            let paths: Vec<usize> =
                (0..predecessors.len()).filter(|&i| self.reuses[i].is_some() == is_reusing).collect();
            let share = paths.iter().map(|&i| graph[predecessors[i]].frequency).sum::<f32>() / graph[merge].frequency;
            let copy = graph.add_block(graph[block].frequency * share);
            let mut copier = Copier::default();
            if block == merge {
                for &path in &paths {
                    graph[predecessors[path]].successors.clear();
                    graph.connect(predecessors[path], copy);
                }
                for &phi in &phis {
                    copier.phi(graph, copy, phi, &paths.iter().map(|&i| graph[phi].args[i]).collect::<Vec<_>>());
                }
            } else {
                graph.connect(block, copy);
            }
            for &node in &nodes {
                match reused.iter().position(|&other| other == node).filter(|_| is_reusing) {
                    None => copier.node(graph, copy, node),
                    Some(_) if graph[node].kind.is_none() => {}
                    Some(index) => copier.set(node, self.carry(graph, copy, node, index)),
                }
            }
            graph.jump(copy, rest);
            copier
        });
        reused.iter().for_each(|&node| super::cse::note_removal(graph, node));
        graph.remark(Action::Duplicated, graph[reused[0]].site);
        let results: Vec<Value> = phis.into_iter().chain(nodes).filter(|&node| graph[node].kind.is_some()).collect();
        for original in results {
            let inputs = copiers.each_ref().map(|copier| copier.get(graph, original));
            let phi = phi_like(graph, rest, original, &inputs);
            graph.replace(original, phi);
        }
    }

    /// The earlier value of `node`, the reuse at `index`, as the copy that reuses it sees it.
    fn carry(&self, graph: &mut Graph, copy: Block, node: Value, index: usize) -> Value {
        let earlier = self.reuses.iter().map(|reuses| reuses.as_ref().map(|reuses| reuses[index].1));
        if self.block == self.merge {
            return phi_like(graph, copy, node, &earlier.flatten().collect::<Vec<_>>());
        }
        let (kind, unused) = (graph.kind(node), graph.constant(graph.kind(node), 0));
        graph.add_phi(self.merge, kind, &earlier.map(|value| value.unwrap_or(unused)).collect::<Vec<_>>())
    }
}
