//! Replaces the guards on a loop's induction variables with one test.
//!
//! Such a guard passes if a few sums are not negative, each of which changes by a constant in every pass. They say
//! both that the comparison holds and that nothing in it overflowed. A sum that does not shrink is checked once,
//! before the loop. One that shrinks gives a limit for the counter, and the limits are merged into the nearest, which
//! also keeps the counter from overflowing. The loop's own exit test takes the merged limit, and on leaving, the
//! original test tells a normal exit from a failed check. A failed check deoptimizes to the top of that iteration,
//! where the interpreter does whatever the program would have. With no such exit test, the first guard takes the
//! merged limit.
//!
//! Exit tests that follow one another, as in `i < n && i < m`, first become one in the same way, with no bet.
//! Range checks of a variable that moves irregularly can still merge into an exit test of that very variable.
//!
//! The sums are computed in 64 bits, so those with `long` terms first check that these are far from overflowing.
//!
//! Null checks of new objects and checks that repeat a dominating one never get this far: see `simplify` and `cse`.

use classfile::{BinaryOp, Kind};
use report::{Action, DeoptReason};
use smallvec::SmallVec;

use super::induction::{Counted, Exit, Induction, Inductions, Prologue, exactly};
use super::licm::may_anticipate;
use super::polls;
use crate::analysis::{Cfg, Linear, Range};
use crate::host::Host;
use crate::ir::{Block, Comparison, Graph, Math, Node, Op, StateId, Test, Value, is_float};
use crate::simplify::{decide, set_comparison};

/// In a loop with fewer passes, computing the limit costs more than the checks.
pub const FEWEST_TRIPS: f32 = 3.0;
/// The magnitude that a `long` term is checked to be within.
const LARGEST_TERM: i64 = 1 << 50;
/// The magnitude that a `long` comparison's operands must stay within.
const LARGEST_OPERAND: i128 = 1 << 54;
const LARGEST_SUM: i128 = 1 << 62;

pub fn run(graph: &mut Graph, host: &dyn Host) -> bool {
    let cfg = Cfg::of(graph);
    let mut changed = false;
    for (index, body) in cfg.loops.iter().enumerate() {
        let (Some((block, entry_state)), Some(top_state)) = (body.entry(graph), body.top_state(graph)) else {
            continue;
        };
        graph.work_at(graph[body.header].nodes[0]);
        if body.trips(graph) >= FEWEST_TRIPS && may_anticipate(graph, host, &cfg, index, graph.site, body.header) {
            let before = Prologue { graph, host, block };
            let mut merger = Merger { before, cfg: &cfg, index, entry_state, top_state };
            while merger.join_exits().is_some() {
                changed = true;
            }
            changed |= merger.merge().or_else(|| merger.merge_irregular()).is_some();
        }
    }
    changed
}

/// `room + step * passes completed >= 0`
struct Constraint {
    room: Linear,
    step: i128,
}

/// A comparison, as constraints that together imply it.
pub struct Check {
    constraints: SmallVec<Constraint, 3>,
    induction: Induction,
}

impl Check {
    pub fn of(graph: &Graph, inductions: &Inductions, comparison: Comparison) -> Option<Self> {
        let (least, most) = match graph.kind(comparison.left) {
            Kind::Int => (i32::MIN.into(), i32::MAX.into()),
            Kind::Long => (-LARGEST_OPERAND, LARGEST_OPERAND),
            _ => return None,
        };
        let mut low = inductions.progression(graph, comparison.left)?;
        let mut high = inductions.progression(graph, comparison.right)?;
        let induction = low.induction.or(high.induction)?;
        let (is_reversed, is_strict) = match comparison.test {
            Test::Lt | Test::Below => (false, true),
            Test::Le | Test::BelowEq => (false, false),
            Test::Gt | Test::Above => (true, true),
            Test::Ge | Test::AboveEq => (true, false),
            // The two have not yet met.
            Test::Ne => (low.step < high.step, true),
            Test::Eq => return None,
        };
        if is_reversed {
            std::mem::swap(&mut low, &mut high);
        }
        let least = if comparison.test.is_unsigned() { 0 } else { least };
        let constraints = [
            Constraint {
                room: high.start.clone().plus(-1, &low.start).offset(-i128::from(is_strict)),
                step: high.step - low.step,
            },
            Constraint { room: low.start.offset(-least), step: low.step },
            Constraint { room: Linear::number(most).plus(-1, &high.start), step: -high.step },
        ];
        Some(Self { constraints: constraints.into(), induction })
    }

    /// Whether the sums that it needs fit in 64 bits.
    fn suits(&self, graph: &Graph, counter: Induction) -> bool {
        self.constraints.iter().all(|constraint| {
            let (low, high) = extent(graph, &constraint.room);
            let factor = if constraint.step < 0 { ratio(counter, constraint.step).0 } else { 1 };
            constraint.step.abs() < 1 << 32 && low.abs().max(high.abs()).saturating_mul(factor) < LARGEST_SUM
        })
    }
}

/// How far the counter moves for each unit of `step`, in lowest terms.
fn ratio(counter: Induction, step: i128) -> (i128, i128) {
    let (stride, step) = (i128::from(counter.stride.abs()), step.abs());
    let (mut common, mut rest) = (stride, step);
    while rest != 0 {
        (common, rest) = (rest, common % rest);
    }
    (stride / common, step / common)
}

fn is_modest(graph: &Graph, term: Value) -> bool {
    Range { low: -LARGEST_TERM, high: LARGEST_TERM }.contains(Range::of(graph, term))
}

/// The least and the most that `sum` can be, once its terms have been checked to be modest.
fn extent(graph: &Graph, sum: &Linear) -> (i128, i128) {
    sum.terms.iter().fold((sum.constant, sum.constant), |(low, high), &(term, factor)| {
        let range = Range::of(graph, term);
        let [a, b] = [range.low, range.high].map(|end| i128::from(end.clamp(-LARGEST_TERM, LARGEST_TERM)) * factor);
        (low + a.min(b), high + a.max(b))
    })
}

fn fits_int(graph: &Graph, sum: &Linear) -> bool {
    let (low, high) = extent(graph, sum);
    i32::try_from(low).is_ok() && i32::try_from(high).is_ok()
}

/// Adds `sum` to a set of which only the least matters.
fn keep_least(graph: &Graph, sums: &mut Vec<Linear>, sum: Linear) {
    let is_at_least = |a: &Linear, b: &Linear| extent(graph, &a.clone().plus(-1, b)).0 >= 0;
    if !sums.iter().any(|known| is_at_least(&sum, known)) {
        sums.retain(|known| !is_at_least(known, &sum));
        sums.push(sum);
    }
}

struct Merger<'a> {
    before: Prologue<'a>,
    cfg: &'a Cfg,
    index: usize,
    entry_state: StateId,
    top_state: StateId,
}

impl Merger<'_> {
    /// Gives the exit test the nearer limit of its own and the next one's, and tells the two apart on leaving.
    fn join_exits(&mut self) -> Option<()> {
        let (graph, header) = (&*self.before.graph, self.cfg.loops[self.index].header);
        let first = Exit::of(graph, self.cfg, self.index)?;
        let is_empty = |block: &Block| graph[*block].nodes.len() == 1 && graph[*block].predecessors.len() == 1;
        let blocks = std::iter::successors(Some(first.inside), |&block| graph[block].successors.first().copied());
        let block = blocks.take_while(is_empty).find(|&block| graph[block].successors.len() != 1)?;
        let second = Exit::at(graph, self.cfg, self.index, block)?;
        let Comparison { test, left, right } = first.stays;
        let nearer = match test {
            Test::Lt | Test::Le => Math::Min,
            Test::Gt | Test::Ge => Math::Max,
            _ => return None,
        };
        let is_alike = (second.stays.test, second.stays.left) == (test, left) && !is_float(graph.kind(left));
        let are_ready =
            [right, second.stays.right].iter().all(|&limit| self.cfg.is_invariant(graph, limit, self.index));
        (is_alike && are_ready).then_some(())?;

        let limit = self.before.extremum(nearer, right, second.stays.right);
        let graph = &mut *self.before.graph;
        graph.remark(Action::MergedCheck, graph[graph.terminator(block)].site);
        graph.keep_successor(block, second.inside);
        let leaving =
            graph.split_edge(header, first.outside, graph[first.outside].frequency + graph[second.outside].frequency);
        graph[leaving].nodes.clear();
        graph.append(leaving, graph.node(Op::Branch(test.negated(Kind::Int)), None, &[left, right]));
        graph.connect(leaving, second.outside);
        graph[header].successors = [first.inside, leaving].into();
        let branch = graph.terminator(header);
        set_comparison(&mut graph[branch], Comparison::new(left, test, limit));
        Some(())
    }

    fn merge(&mut self) -> Option<()> {
        let (graph, body) = (&*self.before.graph, &self.cfg.loops[self.index]);
        let inductions = Inductions::of(graph, self.cfg, self.index);
        inductions.variables.first()?;
        let exit = Exit::of(graph, self.cfg, self.index).and_then(|exit| {
            let check = Check::of(graph, &inductions, exit.stays)?;
            (check.constraints[0].step < 0 && check.suits(graph, check.induction)).then_some((exit, check))
        });
        let mut guards = self.guards(&inductions);
        let counter = exit.as_ref().map(|exit| &exit.1).or(guards.first().map(|guard| &guard.1))?.induction;
        // The header also runs in the pass that leaves.
        guards.retain(|guard| {
            guard.1.suits(graph, counter) && (exit.is_none() || graph[guard.0].block != Some(body.header))
        });
        let is_worthwhile = match exit {
            Some(_) if guards.is_empty() => {
                polls::would_gain(graph, body) && Counted::of(graph, self.cfg, self.index).is_none()
            }
            Some(_) => true,
            None => guards.len() > 1 && self.first_covers_all(&guards),
        };
        let start = exactly(graph, graph[counter.phi].args[0]);
        (is_worthwhile && start.constant.abs() <= LARGEST_OPERAND).then_some(())?;

        let checks = guards.iter().map(|guard| &guard.1).chain(exit.as_ref().map(|exit| &exit.1));
        let constraints: Vec<&Constraint> = checks.flat_map(|check| &check.constraints).collect();
        self.check_terms(constraints.iter().map(|constraint| &constraint.room).chain([&start]));
        self.check_once(constraints.iter().filter(|constraint| constraint.step >= 0).copied());
        let limit = self.limit(counter, &start, constraints.into_iter().filter(|constraint| constraint.step < 0));
        let is_within = Comparison::new(counter.phi, counter.test(), limit);

        self.remove(guards[usize::from(exit.is_none())..].iter().map(|guard| guard.0).collect());
        if let Some((exit, _)) = exit {
            self.replace_exit(exit, is_within);
            self.before.graph.bounded_counters.push(counter.phi);
        } else {
            let graph = &mut *self.before.graph;
            let Node { block, state, .. } = graph[guards[0].0];
            graph[guards[0].0] = Node { block, state, ..predicate(graph, is_within, self.top_state) };
        }
        Some(())
    }

    fn merge_irregular(&mut self) -> Option<()> {
        let (graph, header) = (&*self.before.graph, self.cfg.loops[self.index].header);
        let exit = Exit::of(graph, self.cfg, self.index)?;
        let Comparison { test, left: variable, right: limit } = exit.stays;
        let is_invariant = |value| self.cfg.is_invariant(graph, value, self.index);
        (matches!(test, Test::Lt | Test::Le) && graph.kind(variable) == Kind::Int && is_invariant(limit))
            .then_some(())?;
        let is_range_check = |&guard: &Value| {
            let node = &graph[guard];
            node.op.test() == Some(Test::Below)
                && node.args[0] == variable
                && is_invariant(node.args[1])
                && node.block != Some(header)
        };
        let guards: Vec<Value> = self.movable_guards().filter(is_range_check).collect();
        guards.first()?;
        let mut limit = if test == Test::Le { self.before.saturating_add(limit, 1) } else { limit };
        for &guard in &guards {
            limit = self.before.extremum(Math::Min, limit, self.before.graph[guard].args[1]);
        }
        let zero = self.before.graph.int(0);
        let limit = self.before.extremum(Math::Max, limit, zero);
        self.remove(guards);
        self.replace_exit(exit, Comparison::new(variable, Test::Below, limit));
        Some(())
    }

    fn remove(&mut self, guards: Vec<Value>) {
        let graph = &mut *self.before.graph;
        guards.iter().for_each(|&guard| graph.remark(Action::MergedCheck, graph[guard].site));
        for &block in &self.cfg.loops[self.index].blocks {
            graph[block].nodes.retain(|node| !guards.contains(node));
        }
    }

    fn replace_exit(&mut self, exit: Exit, stays: Comparison) {
        let (graph, header) = (&mut *self.before.graph, self.cfg.loops[self.index].header);
        let leaving = graph.split_edge(header, exit.outside, graph[exit.outside].frequency);
        graph.insert_last(leaving, predicate(graph, exit.stays.negated(graph), self.top_state));
        graph[header].successors = [exit.inside, leaving].into();
        let branch = graph.terminator(header);
        set_comparison(&mut graph[branch], stays);
    }

    fn first_covers_all(&self, guards: &[(Value, Check)]) -> bool {
        let graph = &*self.before.graph;
        let mut blocks = guards.iter().filter_map(|guard| graph[guard.0].block);
        blocks.next().is_some_and(|first| {
            self.cfg.runs_every_pass(graph, first, self.index) && blocks.all(|other| self.cfg.dominates(first, other))
        })
    }

    /// The guards that may be made to fail early.
    fn movable_guards(&self) -> impl Iterator<Item = Value> {
        let (graph, host) = (&*self.before.graph, self.before.host);
        let blocks = self.cfg.loops[self.index].blocks.iter();
        let blocks = blocks.filter(move |&&block| may_anticipate(graph, host, self.cfg, self.index, graph.site, block));
        blocks.flat_map(|&block| &graph[block].nodes).copied().filter(|&node| matches!(graph[node].op, Op::Guard(..)))
    }

    fn guards(&self, inductions: &Inductions) -> Vec<(Value, Check)> {
        let graph = &*self.before.graph;
        let checks = self.movable_guards().filter_map(|guard| {
            // That two numbers have never been equal does not say which is the greater.
            let comparison = graph.comparison(guard).filter(|comparison| comparison.test != Test::Ne)?;
            Some((guard, Check::of(graph, inductions, comparison)?))
        });
        checks.collect()
    }

    fn require(&mut self, mut comparison: Comparison) {
        let graph = &mut *self.before.graph;
        if decide(graph, &mut comparison) != Some(true) {
            graph.insert_last(self.before.block, predicate(graph, comparison, self.entry_state));
        }
    }

    fn check_terms<'s>(&mut self, sums: impl Iterator<Item = &'s Linear>) {
        let mut terms: Vec<Value> = sums.flat_map(|sum| &sum.terms).map(|term| term.0).collect();
        terms.sort_unstable();
        terms.dedup();
        terms.retain(|&term| !is_modest(self.before.graph, term));
        for term in terms {
            let shifted = self.before.with(BinaryOp::Add, term, LARGEST_TERM);
            let span = self.before.graph.long(2 * LARGEST_TERM);
            self.require(Comparison::new(shifted, Test::BelowEq, span));
        }
    }

    /// Each becomes a comparison of `int`s if it can, which an enclosing loop may merge in its turn.
    fn check_once<'c>(&mut self, constraints: impl Iterator<Item = &'c Constraint>) {
        let mut rooms = vec![Linear::number(0)];
        constraints.for_each(|constraint| keep_least(self.before.graph, &mut rooms, constraint.room.clone()));
        for room in rooms {
            let gains = Linear { terms: room.terms.iter().copied().filter(|term| term.1 > 0).collect(), constant: 0 };
            let sides = [0, room.constant].map(|constant| {
                let left = gains.clone().offset(constant);
                [left.clone(), left.plus(-1, &room)]
            });
            let narrow = sides.iter().find(|sides| sides.iter().all(|side| fits_int(self.before.graph, side)));
            let wide = [room, Linear::number(0)];
            let (sides, kind) = narrow.map_or((&wide, Kind::Long), |sides| (sides, Kind::Int));
            let [left, right] = sides.each_ref().map(|side| self.before.evaluate(side, kind));
            self.require(Comparison::new(left, Test::Ge, right));
        }
    }

    /// The value of the counter at or beyond which a constraint fails, or the next step would overflow.
    fn limit<'c>(
        &mut self,
        counter: Induction,
        start: &Linear,
        constraints: impl Iterator<Item = &'c Constraint>,
    ) -> Value {
        let (kind, sign) = (self.before.graph.kind(counter.phi), i128::from(counter.stride.signum()));
        // These are limits times the sign of the stride, so that the least is the nearest.
        let mut ceilings = Vec::new();
        let mut limits = Vec::new();
        for constraint in constraints {
            let (factor, divisor) = ratio(counter, constraint.step);
            let distance = constraint.room.times(factor).offset(divisor);
            if divisor == 1 {
                keep_least(self.before.graph, &mut ceilings, distance.plus(sign, start));
                continue;
            }
            let distance = self.before.evaluate(&distance, Kind::Long);
            let distance = match divisor.count_ones() {
                1 => self.before.with(BinaryOp::Shr, distance, divisor.ilog2().into()),
                _ => self.before.with(BinaryOp::Div, distance, divisor as i64),
            };
            let start = self.before.evaluate(start, Kind::Long);
            limits.push(self.before.binary(if sign > 0 { BinaryOp::Add } else { BinaryOp::Sub }, start, distance));
        }
        if kind == Kind::Int {
            let last_safe = i128::from(i32::MAX) + i128::from(sign < 0) - i128::from(counter.stride.abs());
            keep_least(self.before.graph, &mut ceilings, Linear::number(last_safe + 1));
        }
        let sums: Vec<Linear> = ceilings.iter().map(|ceiling| ceiling.times(sign)).collect();
        let is_narrow = limits.is_empty() && sums.iter().all(|sum| fits_int(self.before.graph, sum));
        let width = if is_narrow { kind } else { Kind::Long };
        limits.extend(sums.iter().map(|sum| self.before.evaluate(sum, width)));
        let limit = limits.into_iter().reduce(|a, b| self.before.extremum(counter.nearer(), a, b));
        let limit = limit.expect("whatever changes is heading for one of its bounds");
        if width == kind {
            return limit;
        }
        let (clamp, extreme) = if sign > 0 { (Math::Max, i32::MIN) } else { (Math::Min, i32::MAX) };
        let extreme = self.before.graph.long(extreme.into());
        let limit = self.before.extremum(clamp, limit, extreme);
        self.before.convert(limit, kind)
    }
}

/// A guard whose failure counts against the loop at the graph's current site.
pub fn predicate(graph: &Graph, comparison: Comparison, state: StateId) -> Node {
    let op = Op::Guard(comparison.test, DeoptReason::LoopPredicate);
    Node { state: Some(state), ..graph.node(op, None, &[comparison.left, comparison.right]) }
}
