//! Moves what does not change in a loop to before it, guards included.
//!
//! A hoisted guard never throws: it deoptimizes to the start of the loop, the interpreter throws at the right
//! iteration if at all, and the guard stays put next time. A load or a division is safe only after the checks that
//! protect it. Its operands are invariant, so those checks are too; it therefore moves unless an invariant test that
//! could concern it was left behind earlier in the loop.

use classfile::{BinaryOp, Kind};
use hashbrown::HashSet;
use report::{Action, DeoptReason};

use crate::analysis::{Aliases, Cfg};
use crate::host::{Host, Site};
use crate::ir::{Block, Graph, Op, Region, StateId, Value, is_float};

/// A guard that not every pass reaches is hoisted if at least this share do.
pub const COMMON_SHARE: f32 = 0.3;

pub fn run(graph: &mut Graph, host: &dyn Host) -> bool {
    let cfg = Cfg::of(graph);
    let mut changed = false;
    for index in 0..cfg.loops.len() {
        let Some((preheader, state)) = cfg.loops[index].entry(graph) else { continue };
        let mut aliases = Aliases::default();
        let overwritten = aliases.overwritten_in(graph, &cfg.loops[index].blocks);
        let (stuck, tested) = Default::default();
        let mut hoister = Hoister {
            graph,
            host,
            cfg: &cfg,
            index,
            preheader,
            state,
            aliases,
            overwritten,
            stuck,
            tested,
            is_conditional: false,
        };
        for &block in &cfg.loops[index].blocks {
            let mut nodes = std::mem::take(&mut hoister.graph[block].nodes);
            let count = nodes.len();
            nodes.retain(|&node| !hoister.hoist(block, node));
            changed |= nodes.len() != count;
            hoister.graph[block].nodes = nodes;
        }
    }
    changed
}

/// Whether a guard in `block` may be made to run before, or more often than, it did. Each failure of such a bet
/// in a loop makes it more cautious.
pub fn may_anticipate(graph: &Graph, host: &dyn Host, cfg: &Cfg, index: usize, site: Site, block: Block) -> bool {
    match host.failures(site, DeoptReason::LoopPredicate) {
        0 if graph[block].frequency >= COMMON_SHARE * graph[cfg.loops[index].header].frequency => true,
        0 | 1 => cfg.runs_every_pass(graph, block, index),
        _ => false,
    }
}

/// The nodes of a loop that would give the same in every pass, wherever they are.
pub struct Steady(HashSet<Value>);

impl Steady {
    pub fn of(graph: &Graph, cfg: &Cfg, index: usize) -> Self {
        Self::if_overwritten(graph, cfg, index, true)
    }

    /// Unless `minds_stores`, it takes the loop to write no memory.
    pub fn if_overwritten(graph: &Graph, cfg: &Cfg, index: usize, minds_stores: bool) -> Self {
        let mut aliases = Aliases::default();
        let overwritten = if minds_stores { aliases.overwritten_in(graph, &cfg.loops[index].blocks) } else { 0 };
        let mut steady = HashSet::new();
        for node in cfg.loops[index].nodes(graph) {
            let is_steady = |arg: &Value| cfg.is_invariant(graph, *arg, index) || steady.contains(arg);
            if depends_only_on_operands(graph[node].op, &mut aliases, overwritten)
                && graph[node].args.iter().all(is_steady)
            {
                steady.insert(node);
            }
        }
        Self(steady)
    }

    pub fn contains(&self, node: Value) -> bool {
        self.0.contains(&node)
    }
}

fn is_test(op: Op) -> bool {
    matches!(op, Op::Guard(..) | Op::Branch(_) | Op::Switch(_))
}

fn depends_only_on_operands(op: Op, aliases: &mut Aliases, overwritten: u64) -> bool {
    match op {
        Op::Load(access) if !op.is_pure() => {
            !access.region.is_ordered() && overwritten >> aliases.class(access.region) & 1 == 0
        }
        op => op.is_pure() || is_test(op),
    }
}

struct Hoister<'a> {
    graph: &'a mut Graph,
    host: &'a dyn Host,
    cfg: &'a Cfg,
    index: usize,
    preheader: Block,
    state: StateId,
    aliases: Aliases,
    overwritten: u64,
    /// Invariant, but still in the loop.
    stuck: HashSet<Value>,
    /// The references that invariant tests still in the loop are about.
    tested: HashSet<Value>,
    /// Whether there has been any such test.
    is_conditional: bool,
}

impl Hoister<'_> {
    fn hoist(&mut self, block: Block, value: Value) -> bool {
        let node = &self.graph[value];
        let is_outside = |&arg: &Value| self.cfg.is_invariant(self.graph, arg, self.index);
        let (is_test, site) = (is_test(node.op), node.site);
        let is_steady = depends_only_on_operands(node.op, &mut self.aliases, self.overwritten);
        if !is_steady || !node.args.iter().all(|arg| is_outside(arg) || self.stuck.contains(arg)) {
            return false;
        }
        let can_move = node.args.iter().all(is_outside);
        let moves = can_move
            && match node.op {
                Op::Guard(_, reason) => self.adopt_guard(block, value, reason),
                _ if is_test => false,
                _ => self.graph[block].frequency >= self.graph[self.preheader].frequency * 0.9 && self.is_safe(value),
            };
        if moves {
            self.graph.place_last(self.preheader, value);
            let action = match self.graph[value].op {
                Op::Guard(..) => Action::HoistedCheck,
                Op::Load(_) | Op::Length | Op::ClassOf => Action::HoistedLoad,
                _ => Action::HoistedArithmetic,
            };
            self.graph.remark(action, site);
        } else if is_test {
            self.is_conditional = true;
            self.note_tested(value, 6);
        } else {
            self.stuck.insert(value);
        }
        moves
    }

    fn note_tested(&mut self, value: Value, depth: u32) {
        for arg in self.graph[value].args.clone() {
            if self.graph[arg].kind == Some(Kind::Ref) {
                self.tested.insert(arg);
            } else if depth > 0 && self.graph[arg].op != Op::Length {
                self.note_tested(arg, depth - 1);
            }
        }
    }

    fn is_safe(&self, value: Value) -> bool {
        let node = &self.graph[value];
        let is_unprotected = |object: Value| {
            let is_substitute = self.graph[object].op == Op::OrZeroes;
            !self.tested.contains(&if is_substitute { self.graph[object].args[0] } else { object })
        };
        match node.op {
            Op::ClassOf | Op::Length => is_unprotected(node.args[0]),
            Op::Load(access) => match access.region {
                Region::Static(_) => true,
                Region::Field { .. } | Region::FlatField { .. } | Region::Final(_) | Region::Stable { .. } => {
                    is_unprotected(node.args[0])
                }
                _ => self.graph[node.args[0]].op == Op::Thread || !self.is_conditional,
            },
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) => is_float(self.graph.kind(value)) || !self.is_conditional,
            Op::Record(_) | Op::Supertype | Op::SupertypeEntry | Op::Leaf(_) => !self.is_conditional,
            _ => true,
        }
    }

    fn adopt_guard(&mut self, block: Block, guard: Value, reason: DeoptReason) -> bool {
        let (own_site, loop_site) = (self.graph[guard].site, self.graph[self.state].site);
        let keeps_reason = matches!(reason, DeoptReason::ValueOwner | DeoptReason::NullValue);
        // What goes wrong in one caller of an inlined method says nothing of its other callers.
        let site = if keeps_reason || own_site.method == loop_site.method { own_site } else { loop_site };
        let is_allowed = match () {
            () if reason == DeoptReason::ValueOwner => self.host.failures(site, reason) == 0,
            () if self.is_conditional && !self.cfg.runs_every_pass(self.graph, block, self.index) => false,
            () if site == own_site && self.host.failures(site, DeoptReason::LoopPredicate) > 0 => false,
            () => may_anticipate(self.graph, self.host, self.cfg, self.index, site, block),
        };
        if is_allowed {
            let node = &mut self.graph[guard];
            (node.site, node.state) = (site, Some(self.state));
            if let (Op::Guard(_, reason), false) = (&mut node.op, keeps_reason) {
                *reason = DeoptReason::LoopPredicate;
            }
        }
        is_allowed
    }
}
