//! Carries values of several classes through merges and loops, as the cases of a sealed interface are.
//!
//! This is `scalarize` with one more phi, for the class. The payloads are laid over one another: a load names only a
//! place and a type, and whichever class it is meant for, that is the leaf which it gets. It gives up if an input could
//! be anything but a value of a known class, or if the result would usually be boxed anyway.

use classfile::Kind;
use hashbrown::{HashMap, HashSet};

use super::scalarize::take_apart;
use super::{clean, compute_last, cse};
use crate::abi::{ClassId, Leaf};
use crate::host::Host;
use crate::ir::{Block, Graph, Op, Region, Test, Union, Value};

const MOST_CLASSES: usize = 6;
const MOST_LEAVES: usize = 12;

pub fn run(graph: &mut Graph, host: &dyn Host) -> bool {
    let phis = || graph.blocks.values().flat_map(|block| &block.phis).copied();
    let is_seed = |&phi: &Value| graph[phi].args.iter().any(|&input| matches!(graph[input].op, Op::Value(_)));
    let seeds: Vec<Value> = phis().filter(is_seed).collect();
    if seeds.is_empty() {
        return false;
    }
    let mut users: HashMap<Value, Vec<Value>> = HashMap::new();
    for &user in graph.blocks.values().flat_map(|block| block.phis.iter().chain(&block.nodes)) {
        for &arg in graph[user].args.iter().filter(|&&arg| graph[arg].op == Op::Phi) {
            users.entry(arg).or_default().push(user);
        }
    }
    let mut seen = HashSet::new();
    let webs = seeds.into_iter().filter_map(|seed| Web::around(graph, host, &users, seed, &mut seen));
    let webs: Vec<Web> = webs.filter(|web| web.pays(graph, &users)).collect();
    webs.iter().for_each(|web| web.split(graph, host));
    if !webs.is_empty() {
        clean(graph);
        cse::fold(graph, host);
    }
    !webs.is_empty()
}

/// Phis that feed one another.
struct Web {
    phis: Vec<Value>,
    union: Union,
}

fn frequency(graph: &Graph, node: Value) -> f32 {
    graph[node].block.map_or(0.0, |block| graph[block].frequency)
}

impl Web {
    fn around(
        graph: &Graph,
        host: &dyn Host,
        users: &HashMap<Value, Vec<Value>>,
        seed: Value,
        seen: &mut HashSet<Value>,
    ) -> Option<Self> {
        let is_open = |value: &Value| graph[*value].op == Op::Phi && graph[*value].ty.value_class(host).is_none();
        let (mut phis, mut work) = (Vec::new(), vec![seed]);
        while let Some(phi) = work.pop() {
            if is_open(&phi) && seen.insert(phi) {
                phis.push(phi);
                work.extend(graph[phi].args.iter().chain(users.get(&phi).into_iter().flatten()));
            }
        }
        let inputs = phis.iter().flat_map(|&phi| &graph[phi].args).filter(|input| !is_open(input));
        let classes =
            inputs.filter(|&&input| graph.bits(input).is_none()).map(|&input| graph[input].ty.value_class(host));
        let mut classes: Vec<ClassId> = classes.collect::<Option<_>>()?;
        classes.sort_unstable();
        classes.dedup();
        let mut leaves: Vec<Leaf> = Vec::new();
        for leaf in classes.iter().flat_map(|&class| host.class(class).leaves.clone()).flatten() {
            if !leaves.contains(&leaf) {
                leaves.push(leaf);
            }
        }
        let fits = (1..=MOST_CLASSES).contains(&classes.len()) && leaves.len() <= MOST_LEAVES;
        fits.then_some(Self { phis, union: Union { classes, leaves } })
    }

    /// Whether pointers are needed much less often than values arrive.
    fn pays(&self, graph: &Graph, users: &HashMap<Value, Vec<Value>>) -> bool {
        let needs_pointer = |user: &&Value| match graph[**user].op {
            Op::Load(access) => !matches!(access.region, Region::Final(_)),
            Op::ClassOf | Op::Handle | Op::OrZeroes => false,
            Op::Phi => !self.phis.contains(user),
            op => op.test().is_none() || graph.bits(graph[**user].args[1]) != Some(0),
        };
        let uses = self.phis.iter().filter_map(|phi| users.get(phi)).flatten().filter(needs_pointer);
        let edges = self.phis.iter().flat_map(|&phi| {
            graph[phi].args.iter().zip(graph[phi].block.into_iter().flat_map(|block| &graph[block].predecessors))
        });
        let arrivals =
            edges.filter(|edge| matches!(graph[*edge.0].op, Op::Value(_))).map(|edge| graph[*edge.1].frequency);
        uses.map(|&user| frequency(graph, user)).sum::<f32>() < 0.6 * arrivals.sum::<f32>()
    }

    fn split(&self, graph: &mut Graph, host: &dyn Host) {
        let union = graph.unions.push(self.union.clone());
        let block_of = |graph: &Graph, phi: Value| graph[phi].block.expect("a phi is in a block");
        let kinds = || [Kind::Ref, Kind::Int].into_iter().chain(self.union.leaves.iter().map(|leaf| leaf.ty.kind()));
        let mut parts: HashMap<Value, Vec<Value>> = HashMap::new();
        for &phi in &self.phis {
            parts.insert(phi, kinds().map(|kind| graph.add_phi(block_of(graph, phi), kind, &[])).collect());
        }
        for &phi in &self.phis {
            let (block, words) = (block_of(graph, phi), &parts[&phi]);
            for index in 0..graph[phi].args.len() {
                let (input, from) = (graph[phi].args[index], graph[block].predecessors[index]);
                let inputs = parts.get(&input).cloned().unwrap_or_else(|| self.words_of(graph, host, from, input));
                words.iter().zip(inputs).for_each(|(&word, input)| graph[word].args.push(input));
            }
            graph[words[0]].ty.non_null = graph[phi].ty.non_null;
            let value = graph.nodes.push(graph.node(Op::OneOf(union), Some(Kind::Ref), words));
            graph[value].ty = graph[phi].ty;
            graph.replace(phi, value);
            graph[block].phis.retain(|&other| other != phi);
        }
    }

    /// The handle, the class and the leaves of `value`, at the end of `block`. Those of a null are all zero.
    fn words_of(&self, graph: &mut Graph, host: &dyn Host, block: Block, value: Value) -> Vec<Value> {
        let (null, none) = (graph.null(), graph.int(0));
        let mut words = vec![null, none];
        words.extend(self.union.leaves.iter().map(|leaf| graph.constant(leaf.ty.kind(), 0)));
        let Some(class) = graph[value].ty.value_class(host) else { return words };
        let (own, record) = (take_apart(graph, host, block, value, class, false), graph.class(class));
        words[0] = own[0];
        words[1] = compute_last(graph, host, block, Op::Select(Test::Eq), Kind::Int, &[own[0], null, none, record]);
        for (leaf, &word) in host.class(class).leaves.iter().flatten().zip(&own[1..]) {
            words[2 + self.union.leaves.iter().position(|other| other == leaf).expect("the union has every leaf")] =
                word;
        }
        words
    }
}
