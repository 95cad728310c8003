//! Restores SSA after code has been duplicated or bypassed, so that a value has stand-ins on some paths.

use hashbrown::{HashMap, HashSet};

use super::Cfg;
use crate::ir::{Block, Graph, Substitution, Value};

#[derive(Default)]
pub struct Definitions {
    originals: HashSet<Value>,
    stand_ins: HashMap<(Value, Block), Value>,
    at_entry: HashMap<(Value, Block), Value>,
}

impl Definitions {
    /// From the end of `block` on, `stand_in` plays the part of `original`.
    pub fn add(&mut self, original: Value, block: Block, stand_in: Value) {
        self.originals.insert(original);
        self.stand_ins.insert((original, block), stand_in);
    }

    /// Rewrites every use, adding phis where definitions meet. Some may be trivial. Every block that is a
    /// predecessor must be reachable.
    pub fn repair(mut self, graph: &mut Graph) {
        if self.originals.is_empty() {
            return;
        }
        let order = Cfg::of(graph).order;
        let phis: Vec<Vec<Value>> = order.iter().map(|&block| graph[block].phis.clone()).collect();
        let mut substitution = Substitution::default();
        for (&block, phis) in order.iter().zip(phis) {
            for phi in phis {
                for index in 0..graph[phi].args.len() {
                    let from = graph[block].predecessors[index];
                    graph[phi].args[index] = self.rewrite_at_end(graph, graph[phi].args[index], from);
                }
            }
            substitution.reset();
            for index in 0..graph[block].nodes.len() {
                let node = graph[block].nodes[index];
                substitution.node(graph, node, &mut |graph, value| self.inside(graph, value, block));
            }
        }
    }

    fn rewrite_at_end(&mut self, graph: &mut Graph, value: Value, block: Block) -> Value {
        Substitution::value(graph, value, &mut |graph, part| self.at_end(graph, part, block))
    }

    fn at_end(&mut self, graph: &mut Graph, value: Value, block: Block) -> Value {
        match self.stand_ins.get(&(value, block)) {
            Some(&stand_in) => Substitution::value(graph, stand_in, &mut |graph, part| self.inside(graph, part, block)),
            None => self.inside(graph, value, block),
        }
    }

    fn inside(&mut self, graph: &mut Graph, value: Value, block: Block) -> Value {
        if !self.originals.contains(&value) || graph[value].block == Some(block) {
            return value;
        }
        if let Some(&found) = self.at_entry.get(&(value, block)) {
            return found;
        }
        let predecessors = graph[block].predecessors.clone();
        if let [only] = predecessors[..] {
            let found = self.at_end(graph, value, only);
            self.at_entry.insert((value, block), found);
            return found;
        }
        assert!(!predecessors.is_empty(), "{value} has no definition on some path");
        let phi = graph.add_phi(block, graph.kind(value), &[]);
        graph[phi].ty = graph[value].ty;
        self.at_entry.insert((value, block), phi);
        graph[phi].args = predecessors.into_iter().map(|from| self.at_end(graph, value, from)).collect();
        phi
    }
}
