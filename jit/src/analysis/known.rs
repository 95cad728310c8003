//! Tables of what has been computed or tested in the blocks that dominate a point.

use std::cmp::Ordering;
use std::hash::Hash;

use hashbrown::HashMap;

use super::Dominators;
use crate::ir::{Args, Block, Comparison, Graph, Node, Op, Test, Value, is_float};

/// Looking further back than this finds little and could take quadratic time.
const MOST_ENTRIES_SEARCHED: usize = 16;

/// A map whose entries are visible in the blocks dominated by the one that made them.
pub struct Scoped<K, V> {
    newest: HashMap<K, u32>,
    entries: Vec<(Block, V, Option<u32>)>,
}

impl<K, V> Default for Scoped<K, V> {
    fn default() -> Self {
        Self { newest: HashMap::new(), entries: Vec::new() }
    }
}

impl<K: Hash + Eq, V: Copy> Scoped<K, V> {
    pub fn insert(&mut self, block: Block, key: K, value: V) {
        let older = self.newest.insert(key, self.entries.len() as u32);
        self.entries.push((block, value, older));
    }

    pub fn forget(&mut self, key: &K) {
        self.newest.remove(key);
    }

    /// Newest first.
    pub fn visible<'a>(
        &'a self,
        dominators: &'a Dominators,
        block: Block,
        key: &K,
    ) -> impl Iterator<Item = V> + use<'a, K, V> {
        let entry = |index: u32| &self.entries[index as usize];
        std::iter::successors(self.newest.get(key).copied().map(entry), move |newer| newer.2.map(entry))
            .take(MOST_ENTRIES_SEARCHED)
            .filter(move |entry| dominators.dominates(entry.0, block))
            .map(|entry| entry.1)
    }

    pub fn get(&self, dominators: &Dominators, block: Block, key: &K) -> Option<V> {
        self.visible(dominators, block, key).next()
    }
}

/// What makes two computations the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Expression {
    pub op: Op,
    pub args: Args,
    /// For a load, which contents of memory it sees.
    pub version: u32,
}

impl Expression {
    pub fn of(node: &Node) -> Self {
        Self { op: node.op, args: node.args.clone(), version: 0 }
    }
}

/// Comparisons that are known to hold.
#[derive(Default)]
pub struct Conditions(Scoped<(Value, Value), Test>);

impl Conditions {
    pub fn assume(&mut self, block: Block, comparison: Comparison) {
        let comparison = Self::ordered(comparison);
        self.0.insert(block, (comparison.left, comparison.right), comparison.test);
    }

    fn ordered(comparison: Comparison) -> Comparison {
        if comparison.left <= comparison.right { comparison } else { comparison.swapped() }
    }

    /// The outcome, if earlier tests of the same operands settle it.
    pub fn decide(&self, graph: &Graph, dominators: &Dominators, block: Block, comparison: Comparison) -> Option<bool> {
        let Comparison { test, left, right } = Self::ordered(comparison);
        let is_float = is_float(graph.kind(left));
        let is_equality = |test| matches!(test, Test::Eq | Test::Ne);
        let orders = [Some(Ordering::Less), Some(Ordering::Equal), Some(Ordering::Greater), None];
        let orders = &orders[..if is_float { 4 } else { 3 }];
        let accepted = |test: Test| orders.iter().fold(0u8, |set, &order| set << 1 | u8::from(test.accepts(order)));
        self.0.visible(dominators, block, &(left, right)).find_map(|known| {
            let comparable =
                is_float || is_equality(known) || is_equality(test) || known.is_unsigned() == test.is_unsigned();
            let (possible, wanted) = (accepted(known), accepted(test));
            (comparable && (possible & wanted == 0 || possible & !wanted == 0)).then_some(possible & wanted != 0)
        })
    }
}
