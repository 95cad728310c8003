//! Does the same floating-point arithmetic on two fields of a value with one instruction.
//!
//! It starts from two nodes that are alike, such as stores to neighbouring fields, and pairs their operands in turn
//! for as long as those are alike too. Each lane computes just what its node did, so every bit of the result is kept.
//! A pair takes the place of the later of its nodes, which must come before every use of either, with no store in the
//! way of a load. A start is kept only if it saves more instructions than joining and splitting pairs costs.
//!
//! Ordinary fields and elements are left alone: loading two that were just stored one by one would stall.

mod plan;
mod seeds;

use hashbrown::HashMap;
use report::Action;

use self::plan::{Layout, Plan, Two};
use crate::analysis::Cfg;
use crate::host::Host;
use crate::ir::{Block, Graph, Node, Op, Paired, Value};

pub fn run(graph: &mut Graph, _: &dyn Host) -> bool {
    let seeds = seeds::find(graph);
    if seeds.is_empty() {
        return false;
    }
    let cfg = Cfg::of(graph);
    let (layout, mut plan) = (Layout::of(graph, &cfg), Plan::default());
    seeds.into_iter().for_each(|seed| plan.try_seed(&layout, seed));
    if plan.packs.is_empty() {
        return false;
    }
    let homes: HashMap<Two, Block> = plan
        .packs
        .iter()
        .flat_map(|pack| &pack.operands)
        .filter_map(|&two| Some((two, layout.preheader_for(two)?)))
        .collect();
    let mut rewrite = Rewrite { graph, plan: &plan, homes, made: HashMap::new(), hoisted: Vec::new() };
    cfg.order.iter().for_each(|&block| rewrite.block(block));
    rewrite.hoisted.into_iter().for_each(|(block, join)| graph.place_last(block, join));
    true
}

struct Rewrite<'a> {
    graph: &'a mut Graph,
    plan: &'a Plan,
    /// Where the scalars that a loop does not change are joined.
    homes: HashMap<Two, Block>,
    made: HashMap<(Two, Option<Block>), Value>,
    hoisted: Vec<(Block, Value)>,
}

impl Rewrite<'_> {
    fn block(&mut self, block: Block) {
        for node in std::mem::take(&mut self.graph[block].nodes) {
            let Some(pack) = self.plan.pack_of(node) else {
                self.graph[block].nodes.push(node);
                continue;
            };
            if node != pack.last {
                continue;
            }
            self.graph.work_at(node);
            self.graph.remark(Action::Paired, self.graph.site);
            let model = self.graph[pack.lanes[0]].clone();
            let address = match pack.op {
                Paired::Load(_) | Paired::Store(_) => &model.args[..model.args.len() - pack.operands.len()],
                _ => &[],
            };
            let operands: Vec<Value> = pack.operands.iter().map(|&two| self.operand(block, two)).collect();
            let paired = self.graph.node(Op::Paired(pack.op), model.kind, &[address, &operands].concat());
            let pair = self.graph.append(block, paired);
            self.made.insert((pack.lanes, None), pair);
            for (scalar, is_upper) in pack.lanes.into_iter().zip([false, true]).filter(|_| model.kind.is_some()) {
                let lane = self.graph.append(block, self.graph.node(Op::Lane { is_upper }, model.kind, &[pair]));
                self.graph.replace(scalar, lane);
            }
        }
    }

    fn operand(&mut self, block: Block, two: Two) -> Value {
        let home = self.homes.get(&two).copied().filter(|_| self.plan.source_of(two).is_none());
        let key = (two, Some(home.unwrap_or(block)));
        if let Some(&pair) = self.made.get(&(two, None)).or(self.made.get(&key)) {
            return pair;
        }
        let kind = Some(self.graph.kind(two[0]));
        let node: Node = match self.plan.source_of(two) {
            Some(lanes) => {
                let shuffle = Paired::Shuffle(two.map(|scalar| scalar == lanes[1]));
                self.graph.node(Op::Paired(shuffle), kind, &[self.made[&(lanes, None)]])
            }
            None => self.graph.node(Op::Paired(Paired::Join), kind, &two),
        };
        let pair = self.graph.adopt(block, node);
        match home {
            Some(preheader) => self.hoisted.push((preheader, pair)),
            None => self.graph[block].nodes.push(pair),
        }
        self.made.insert(key, pair);
        pair
    }
}
