//! Folds constants, and removes arithmetic, checks and loads that a dominating one makes redundant.
//!
//! A load is numbered together with a version of its alias class, which changes at every store to that class, at
//! every call, lock and volatile access, and at merges and loops where it may have. So two loads with one number
//! see the same memory. A guard or branch goes when an earlier test of the same operands decides it. Nothing is
//! moved, and nothing is concluded from two different tests together.

use classfile::{BasicType, Kind};
use cranelift_entity::SecondaryMap;
use report::{Action, DeoptReason};

use super::clean::only_input;
use crate::analysis::{Aliases, Cfg, Conditions, Expression, Range, Scoped};
use crate::host::Host;
use crate::ir::{Access, Block, Comparison, Graph, Op, Test, Value};
use crate::simplify::{decide, set_comparison, simplify};

type Versions = [u32; Aliases::CLASSES];

pub fn run(graph: &mut Graph, host: &dyn Host) -> bool {
    walk(graph, host, Goal::Share)
}

/// Only simplifies each node by itself.
pub fn fold(graph: &mut Graph, host: &dyn Host) -> bool {
    walk(graph, host, Goal::Fold)
}

/// Also removes stores of what is known to be there, if there are any that set a null marker.
pub fn drop_marker_stores(graph: &mut Graph, host: &dyn Host) -> bool {
    let sets_flag = |&node: &Value| {
        matches!(graph[node].op, Op::Store(access) if access.ty == BasicType::Boolean)
            && graph[node].args.last().and_then(|&stored| graph.bits(stored)) == Some(1)
    };
    let loads_marker = |&node: &Value| matches!(graph[node].op, Op::Guard(_, DeoptReason::NullValue));
    let nodes = || graph.blocks.values().flat_map(|block| &block.nodes);
    nodes().any(loads_marker) && nodes().any(sets_flag) && walk(graph, host, Goal::DropStores)
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Fold,
    Share,
    DropStores,
}

pub fn note_removal(graph: &mut Graph, node: Value) {
    let action = match graph[node].op {
        Op::Guard(..) => Action::RemovedCheck,
        Op::Load(_) | Op::Length | Op::ClassOf => Action::RemovedLoad,
        _ => Action::RemovedArithmetic,
    };
    graph.remark(action, graph[node].site);
}

fn walk(graph: &mut Graph, host: &dyn Host, goal: Goal) -> bool {
    let cfg = Cfg::of(graph);
    let mut pass = Cse {
        graph,
        host,
        cfg: &cfg,
        goal,
        numbering: Scoped::default(),
        conditions: Conditions::default(),
        aliases: Aliases::default(),
        versions: [0; Aliases::CLASSES],
        at_exit: SecondaryMap::new(),
        newest_version: 0,
        changed: false,
    };
    cfg.order.iter().for_each(|&block| pass.block(block));
    pass.changed
}

struct Cse<'a> {
    graph: &'a mut Graph,
    host: &'a dyn Host,
    cfg: &'a Cfg,
    goal: Goal,
    numbering: Scoped<Expression, Value>,
    conditions: Conditions,
    aliases: Aliases,
    versions: Versions,
    at_exit: SecondaryMap<Block, Option<Box<Versions>>>,
    newest_version: u32,
    changed: bool,
}

enum Outcome {
    Keep,
    Remove,
    /// It never continues.
    End,
}

impl Cse<'_> {
    fn block(&mut self, block: Block) {
        let comes_first = |&from: &Block| self.cfg.position(from) < self.cfg.position(block);
        let predecessors = &self.graph[block].predecessors;
        let is_dead = predecessors.is_empty() || (self.cfg.is_reducible && !predecessors.iter().any(comes_first));
        if is_dead && block != self.graph.entry {
            return self.cut_successors(block);
        }
        self.merge_versions(block);
        if let [from] = self.graph[block].predecessors[..]
            && let Op::Branch(_) = self.graph[self.graph.terminator(from)].op
            && let Some(test) = self.graph.comparison(self.graph.terminator(from))
        {
            self.assume(block, if self.graph[from].successors[0] == block { test } else { test.negated(self.graph) });
        }
        let mut phis = std::mem::take(&mut self.graph[block].phis);
        phis.retain(|&phi| self.phi(block, phi));
        self.graph[block].phis = phis;

        let nodes = self.graph[block].nodes.clone();
        let mut kept = Vec::with_capacity(nodes.len());
        for value in nodes {
            match self.node(block, value) {
                Outcome::Keep => kept.push(value),
                Outcome::Remove => {
                    note_removal(self.graph, value);
                    self.changed = true;
                }
                Outcome::End => {
                    kept.push(value);
                    self.cut_successors(block);
                    break;
                }
            }
        }
        self.graph[block].nodes = kept;
        self.at_exit[block] = Some(Box::new(self.versions));
    }

    fn cut_successors(&mut self, block: Block) {
        self.changed = true;
        for successor in std::mem::take(&mut self.graph[block].successors) {
            self.graph.remove_predecessor(successor, block);
        }
    }

    fn merge_versions(&mut self, block: Block) {
        let mut differing = 0;
        let mut first: Option<&Versions> = None;
        for &from in &self.graph[block].predecessors {
            match (&self.at_exit[from], first) {
                (Some(versions), None) => first = Some(versions),
                (Some(versions), Some(first)) => {
                    differing |= (0..Aliases::CLASSES).fold(0, |set, c| set | u64::from(versions[c] != first[c]) << c);
                }
                (None, _) if self.cfg.dominates(block, from) => {}
                (None, _) => differing = u64::MAX,
            }
        }
        self.versions = first.copied().unwrap_or(self.versions);
        if let Some(index) = self.cfg.loop_of(block).filter(|_| self.cfg.is_header(block)) {
            differing |= self.aliases.overwritten_in(self.graph, &self.cfg.loops[index].blocks);
        }
        self.overwrite(differing);
    }

    fn overwrite(&mut self, mut classes: u64) {
        self.newest_version += 1;
        while classes != 0 {
            self.versions[classes.trailing_zeros() as usize] = self.newest_version;
            classes &= classes - 1;
        }
    }

    fn assume(&mut self, block: Block, comparison: Comparison) {
        if self.goal == Goal::Fold {
            return;
        }
        self.conditions.assume(block, comparison);
        let tested = &self.graph[comparison.left];
        if tested.op == Op::ClassOf && comparison.test == Test::Eq && self.graph.bits(comparison.right).is_some() {
            self.numbering.insert(block, Expression::of(tested), comparison.right);
        }
        if let (Op::Load(access), Goal::DropStores) = (tested.op, self.goal)
            && (access.ty, comparison.test, self.graph.bits(comparison.right))
                == (BasicType::Boolean, Test::Ne, Some(0))
            && let Some(load) = self.load_now(access, &tested.args.clone())
            && self.numbering.get(&self.cfg.dominators, block, &load) == Some(comparison.left)
        {
            self.numbering.insert(block, load, self.graph.int(1));
        }
    }

    fn decide(&mut self, block: Block, comparison: &mut Comparison) -> Option<bool> {
        decide(self.graph, comparison)
            .or_else(|| self.conditions.decide(self.graph, &self.cfg.dominators, block, *comparison))
    }

    /// Whether the phi stays.
    fn phi(&mut self, block: Block, phi: Value) -> bool {
        self.graph.resolve_args(phi);
        let twin = |cse: &mut Self| {
            let expression = Expression { version: block.as_u32(), ..Expression::of(&cse.graph[phi]) };
            cse.number(block, expression, phi)
        };
        let equal = only_input(self.graph, phi).or_else(|| twin(self));
        equal.inspect(|&equal| self.graph.replace(phi, equal));
        self.changed |= equal.is_some();
        equal.is_none()
    }

    /// An earlier value of the expression; if there is none, `value` becomes it.
    fn number(&mut self, block: Block, expression: Expression, value: Value) -> Option<Value> {
        if self.goal == Goal::Fold {
            return None;
        }
        let earlier = self.numbering.get(&self.cfg.dominators, block, &expression);
        if earlier.is_none() {
            self.numbering.insert(block, expression, value);
        }
        earlier
    }

    fn node(&mut self, block: Block, value: Value) -> Outcome {
        self.graph.resolve_args(value);
        let op = self.graph[value].op;
        if matches!(op, Op::Guard(..) | Op::Branch(_)) {
            return self.check(block, value);
        }
        let equal = self.simplify(block, value).or_else(|| self.find_equal(block, value));
        if let Some(equal) = equal {
            self.graph.replace(value, equal);
            return Outcome::Remove;
        }
        let written = if self.goal == Goal::DropStores { self.written_by(value) } else { None };
        let is_there = |(load, stored): &(Expression, Value)| {
            self.numbering.get(&self.cfg.dominators, block, load) == Some(*stored)
        };
        if written.as_ref().is_some_and(is_there) {
            return Outcome::Remove;
        }
        let overwritten = self.aliases.overwritten(op);
        if overwritten != 0 {
            self.overwrite(overwritten);
            if let Some((load, stored)) = self.written_by(value) {
                self.numbering.insert(block, load, stored);
            }
        }
        Outcome::Keep
    }

    fn simplify(&mut self, block: Block, value: Value) -> Option<Value> {
        let op = self.graph[value].op;
        if self.graph[value].args.is_empty() || op.is_safepoint() {
            return None;
        }
        let first = self.graph[value].args[0];
        if op == Op::OrZeroes {
            let mut is_not_null = Comparison::new(first, Test::Ne, self.graph.null());
            if self.decide(block, &mut is_not_null) == Some(true) {
                return Some(first);
            }
        }
        if let Op::Test(_) = op
            && let Some(holds) = self.graph.comparison(value).and_then(|mut test| self.decide(block, &mut test))
        {
            return Some(self.graph.int(holds.into()));
        }
        let mut node = self.graph[value].clone();
        let simpler = simplify(self.graph, self.host, &mut node);
        self.changed |= node.op != op || node.args != self.graph[value].args;
        self.graph[value] = node;
        simpler
    }

    fn find_equal(&mut self, block: Block, value: Value) -> Option<Value> {
        let node = &self.graph[value];
        let version = match node.op {
            op if op.is_pure() => 0,
            Op::Load(access) if !access.region.is_ordered() => {
                self.versions[self.aliases.class(access.region) as usize]
            }
            _ => return None,
        };
        self.number(block, Expression { version, ..Expression::of(node) }, value)
    }

    /// A load that is made at this point, unless it may never be shared.
    fn load_now(&mut self, access: Access, address: &[Value]) -> Option<Expression> {
        let version = self.versions[self.aliases.class(access.region) as usize];
        (!access.region.is_ordered()).then(|| Expression { op: Op::Load(access), args: address.into(), version })
    }

    /// If `node` is a store: the load of the same place, and what that gives afterwards.
    fn written_by(&mut self, node: Value) -> Option<(Expression, Value)> {
        let Op::Store(access) = self.graph[node].op else { return None };
        let mut address = self.graph[node].args.clone();
        let stored = address.pop()?;
        let survives =
            access.ty.kind() != Kind::Int || Range::of_type(access.ty).contains(Range::of(self.graph, stored));
        self.load_now(access, &address).filter(|_| survives).zip(Some(stored))
    }

    fn check(&mut self, block: Block, value: Value) -> Outcome {
        let Some(mut comparison) = self.graph.comparison(value) else { return Outcome::Keep };
        let outcome = self.decide(block, &mut comparison);
        self.changed |= outcome.is_some() || Some(comparison) != self.graph.comparison(value);
        set_comparison(&mut self.graph[value], comparison);
        match (self.graph[value].op, outcome) {
            (Op::Guard(..), None) => self.assume(block, comparison),
            (Op::Guard(..), Some(true)) => return Outcome::Remove,
            (Op::Guard(_, reason), Some(false)) => {
                self.graph[value].op = Op::Deopt(reason);
                self.graph[value].args.clear();
                return Outcome::End;
            }
            (_, Some(holds)) => self.graph.keep_successor(block, self.graph[block].successors[usize::from(!holds)]),
            (_, None) => {}
        }
        Outcome::Keep
    }
}
