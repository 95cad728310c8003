//! Replaces the guards on a loop's induction variable with one test.
//!
//! Each such guard passes while the variable is in an interval with invariant ends. The end that the variable moves
//! away from is checked once, before the loop. The ends that it moves towards are merged into their minimum, which
//! also keeps the next step from overflowing, so the variable really is monotonic. All of that is computed in 64
//! bits. The loop's own exit test takes the merged limit, and on leaving, the original test tells a normal exit from
//! a failed check. A failed check deoptimizes to the top of that iteration, where the interpreter does whatever the
//! program would have. With no such exit test, the first guard takes the merged limit.
//!
//! A counted innermost loop also loses its safepoint poll: it runs in strips, with a poll between them.
//!
//! Null checks of new objects and checks that repeat a dominating one never get this far: see `simplify` and `cse`.

use classfile::{BasicType, BinaryOp, Kind};
use report::DeoptReason;

use super::compute_last;
use super::induction::{Induction, Inductions, Interval};
use super::licm::may_anticipate;
use crate::analysis::{Cfg, Range};
use crate::host::Host;
use crate::ir::{Access, Block, Comparison, Graph, Math, Node, Op, StateId, Substitution, Test, Value};
use crate::simplify::{decide, set_comparison};

/// In a loop with fewer passes, computing the limit costs more than the checks.
const FEWEST_TRIPS_TO_MERGE: f32 = 3.0;
const FEWEST_TRIPS_TO_STRIP: f32 = 24.0;
/// Passes between polls.
const STRIP: i64 = 1 << 14;

pub fn run(graph: &mut Graph, host: &dyn Host) -> bool {
    let cfg = Cfg::of(graph);
    let mut changed = false;
    for index in 0..cfg.loops.len() {
        let header = cfg.loops[index].header;
        let Some((preheader, entry_state)) = cfg.loops[index].entry(graph) else { continue };
        let poll = graph[header].nodes[0];
        let (Op::Poll, Some(top_state)) = (graph[poll].op, graph[poll].state) else { continue };
        graph.site = graph[entry_state].site;
        let trips = graph[header].frequency / graph[preheader].frequency;
        if trips < FEWEST_TRIPS_TO_MERGE || !may_anticipate(graph, host, &cfg, index, graph.site, header) {
            continue;
        }
        let inductions = Inductions::of(graph, &cfg, index);
        let mut merger = Merger { graph, host, cfg: &cfg, index, header, preheader, entry_state, top_state, trips };
        for &induction in &inductions.variables {
            changed |= merger.merge(&inductions, induction);
        }
    }
    changed
}

/// `plus - minus + constant`, exactly.
#[derive(Clone, Copy)]
struct Bound {
    plus: Option<Value>,
    minus: Option<Value>,
    constant: i64,
}

/// The branch at the top of a loop, with nothing visible before it.
struct Exit {
    stays: Comparison,
    inside: Block,
    outside: Block,
    interval: Interval,
}

struct Merger<'a> {
    graph: &'a mut Graph,
    host: &'a dyn Host,
    cfg: &'a Cfg,
    index: usize,
    header: Block,
    preheader: Block,
    entry_state: StateId,
    top_state: StateId,
    trips: f32,
}

impl Merger<'_> {
    fn merge(&mut self, inductions: &Inductions, induction: Induction) -> bool {
        let mut checks = self.checks(inductions, induction);
        let exit = self.exit(inductions).filter(|exit| exit.interval.induction == induction);
        if exit.is_some() {
            checks.retain(|check| self.graph[check.0].block != Some(self.header));
        }
        let is_worthwhile = match exit {
            Some(_) => !checks.is_empty() || self.can_drop_poll(),
            None => checks.len() > 1 && self.first_covers_all(&checks),
        };
        if !is_worthwhile {
            return false;
        }
        // Bounds are on the variable times the sign of its stride, which only ever grows.
        let (mut floors, mut ceilings) = (Vec::new(), Vec::new());
        let mut bases = Vec::new();
        for interval in checks.iter().map(|check| &check.1).chain(exit.as_ref().map(|exit| &exit.interval)) {
            let (floor, ceiling) = self.bounds(interval, &mut bases);
            keep_tightest(&mut floors, floor, i64::max);
            keep_tightest(&mut ceilings, ceiling, i64::min);
        }
        let last_safe = i64::from(i32::MAX) + i64::from(induction.stride < 0) - induction.stride.abs();
        keep_tightest(&mut ceilings, Bound { plus: None, minus: None, constant: last_safe + 1 }, i64::min);

        let start = self.progress(self.preheader, induction, self.graph[induction.phi].args[0]);
        for floor in floors {
            let mut is_above = Comparison::new(start, Test::Ge, self.evaluate(floor));
            if decide(self.graph, &mut is_above) != Some(true) {
                self.graph.insert_last(self.preheader, self.guard(is_above, self.entry_state));
            }
        }
        let ceilings: Vec<Value> = ceilings.into_iter().map(|bound| self.evaluate(bound)).collect();
        let ceiling = ceilings.into_iter().reduce(|a, b| self.long(self.preheader, Op::Math(Math::Min), &[a, b]));
        let ceiling = ceiling.expect("there is always the bound against overflow");
        let is_within = self.is_below(self.preheader, induction, ceiling);
        let removed = &checks[usize::from(exit.is_none())..];
        for &block in &self.cfg.loops[self.index].blocks {
            self.graph[block].nodes.retain(|node| removed.iter().all(|check| check.0 != *node));
        }
        if let Some(exit) = exit {
            self.fold_offsets(induction, &checks);
            self.replace_exit(&exit, is_within, start, ceiling);
        } else {
            let Node { block, state, .. } = self.graph[checks[0].0];
            self.graph[checks[0].0] = Node { block, state, ..self.guard(is_within, self.top_state) };
        }
        true
    }

    fn first_covers_all(&self, checks: &[(Value, Interval)]) -> bool {
        let mut blocks = checks.iter().filter_map(|check| self.graph[check.0].block);
        blocks.next().is_some_and(|first| {
            self.cfg.runs_every_pass(self.graph, first, self.index)
                && blocks.all(|other| self.cfg.dominates(first, other))
        })
    }

    fn checks(&self, inductions: &Inductions, induction: Induction) -> Vec<(Value, Interval)> {
        let graph = &*self.graph;
        let blocks = self.cfg.loops[self.index].blocks.iter();
        let blocks = blocks.filter(|&&block| may_anticipate(graph, self.host, self.cfg, self.index, graph.site, block));
        let guards =
            blocks.flat_map(|&block| &graph[block].nodes).filter(|&&node| matches!(graph[node].op, Op::Guard(..)));
        let checks = guards.filter_map(|&guard| {
            let comparison = graph.comparison(guard).filter(|comparison| comparison.test != Test::Ne)?;
            Some((guard, inductions.interval(graph, comparison)?))
        });
        checks.filter(|check| check.1.induction == induction).collect()
    }

    fn exit(&self, inductions: &Inductions) -> Option<Exit> {
        let (graph, header) = (&*self.graph, &self.graph[self.header]);
        let taken = graph.comparison(graph.terminator(self.header))?;
        let is_inside = |block| self.cfg.is_in_loop(block, self.index);
        let (stays, inside, outside) = match header.successors[..] {
            [a, b] if is_inside(a) && !is_inside(b) => (taken, a, b),
            [a, b] if is_inside(b) && !is_inside(a) => (taken.negated(graph), b, a),
            _ => return None,
        };
        let is_invisible = header.nodes.iter().all(|&node| !graph[node].op.has_side_effect());
        Some(Exit { stays, inside, outside, interval: inductions.interval(graph, stays).filter(|_| is_invisible)? })
    }

    fn can_drop_poll(&self) -> bool {
        let body = &self.cfg.loops[self.index];
        let mut ops = body.blocks.iter().flat_map(|&block| &self.graph[block].nodes).map(|&node| self.graph[node].op);
        body.is_innermost
            && self.trips >= FEWEST_TRIPS_TO_STRIP
            && !ops.any(|op| matches!(op, Op::Call(_) | Op::Leaf(_) | Op::NewArray(_) | Op::MonitorEnter))
    }

    /// The inclusive floor and the exclusive ceiling. `bases` remembers the sums of terms made so far.
    fn bounds(&mut self, interval: &Interval, bases: &mut Vec<(Vec<(Value, i64)>, Value)>) -> (Bound, Bound) {
        let Interval { induction, linear, low, high } = interval;
        let base = (!linear.terms.is_empty()).then(|| {
            bases.iter().find(|base| base.0 == linear.terms).map(|base| base.1).unwrap_or_else(|| {
                let zero = self.graph.int(0);
                let sum = linear.terms.iter().fold(zero, |sum, &(term, sign)| {
                    let op = Op::Binary(if sign > 0 { BinaryOp::Add } else { BinaryOp::Sub });
                    compute_last(self.graph, self.host, self.preheader, op, Kind::Int, &[sum, term])
                });
                bases.push((linear.terms.clone(), sum));
                sum
            })
        });
        if linear.sign * induction.stride > 0 {
            let less_offset = |limit: &(Option<Value>, i64)| Bound {
                plus: limit.0,
                minus: base,
                constant: limit.1 - linear.constant,
            };
            (less_offset(low), less_offset(high))
        } else {
            let from_offset = |limit: &(Option<Value>, i64)| Bound {
                plus: base,
                minus: limit.0,
                constant: linear.constant - limit.1 + 1,
            };
            (from_offset(high), from_offset(low))
        }
    }

    fn long(&mut self, block: Block, op: Op, args: &[Value]) -> Value {
        compute_last(self.graph, self.host, block, op, Kind::Long, args)
    }

    fn evaluate(&mut self, bound: Bound) -> Value {
        let zero = self.graph.int(0);
        let [plus, minus] = [bound.plus, bound.minus]
            .map(|part| self.long(self.preheader, Op::Convert(BasicType::Long), &[part.unwrap_or(zero)]));
        let difference = self.long(self.preheader, Op::Binary(BinaryOp::Sub), &[plus, minus]);
        let constant = self.graph.long(bound.constant);
        self.long(self.preheader, Op::Binary(BinaryOp::Add), &[difference, constant])
    }

    /// A value of the variable times the sign of its stride.
    fn progress(&mut self, block: Block, induction: Induction, value: Value) -> Value {
        let wide = self.long(block, Op::Convert(BasicType::Long), &[value]);
        if induction.stride > 0 { wide } else { self.long(block, Op::Math(Math::Negate), &[wide]) }
    }

    /// The 32-bit test that the variable has not reached `ceiling`.
    fn is_below(&mut self, block: Block, induction: Induction, ceiling: Value) -> Comparison {
        let (limit, clamp, extreme, test) = if induction.stride > 0 {
            (ceiling, Math::Max, i32::MIN, Test::Lt)
        } else {
            (self.long(block, Op::Math(Math::Negate), &[ceiling]), Math::Min, i32::MAX, Test::Gt)
        };
        let extreme = self.graph.long(extreme.into());
        let limit = self.long(block, Op::Math(clamp), &[limit, extreme]);
        let limit = compute_last(self.graph, self.host, block, Op::Convert(BasicType::Int), Kind::Int, &[limit]);
        Comparison::new(induction.phi, test, limit)
    }

    fn guard(&self, comparison: Comparison, state: StateId) -> Node {
        let op = Op::Guard(comparison.test, DeoptReason::LoopPredicate);
        Node { state: Some(state), ..self.graph.node(op, None, &[comparison.left, comparison.right]) }
    }

    /// Moves the constant of `a[i + 1]` into the address, where `i` is now known not to be negative.
    fn fold_offsets(&mut self, induction: Induction, checks: &[(Value, Interval)]) {
        let from_zero = checks.iter().filter(|check| check.1.low == (None, 0));
        let mut naturals: Vec<Value> = from_zero.map(|check| self.graph[check.0].args[0]).collect();
        naturals.retain(|&index| !self.cfg.is_invariant(self.graph, index, self.index));
        if induction.stride > 0 && Range::of(self.graph, self.graph[induction.phi].args[0]).low >= 0 {
            naturals.push(induction.phi);
        }
        for &block in &self.cfg.loops[self.index].blocks {
            for node in self.graph[block].nodes.clone().into_iter().filter(|_| block != self.header) {
                let (Op::Load(access) | Op::Store(access)) = self.graph[node].op else { continue };
                let Some(&index) = self.graph[node].args.get(1).filter(|_| access.scale != 0) else { continue };
                if let (Op::Binary(BinaryOp::Add), &[natural, step]) =
                    (self.graph[index].op, &self.graph[index].args[..])
                    && naturals.contains(&natural)
                    && let Some(step @ 0..=0xffff) = self.graph.integer(step)
                {
                    let moved = Access { offset: access.offset + step as i32 * i32::from(access.scale), ..access };
                    let node = &mut self.graph[node];
                    node.op = if matches!(node.op, Op::Load(_)) { Op::Load(moved) } else { Op::Store(moved) };
                    node.args[1] = natural;
                }
            }
        }
    }

    fn replace_exit(&mut self, exit: &Exit, is_within: Comparison, start: Value, ceiling: Value) {
        let frequency = self.graph[exit.outside].frequency;
        let leaving = self.graph.split_edge(self.header, exit.outside, frequency);
        self.graph.insert_last(leaving, self.guard(exit.stays.negated(self.graph), self.top_state));
        self.graph[self.header].successors = [exit.inside, leaving].into();
        let mut test = is_within;
        if self.can_drop_poll() {
            let poll = self.graph[self.header].nodes.iter().position(|&node| self.graph[node].op == Op::Poll);
            let poll = self.graph[self.header].nodes.remove(poll.expect("only one variable has the exit test"));
            let longest = Range::of(self.graph, ceiling).high.saturating_sub(Range::of(self.graph, start).low);
            if longest > STRIP * exit.interval.induction.stride.abs() {
                test = self.run_in_strips(exit.interval.induction, poll, leaving, is_within, ceiling);
            }
        }
        let branch = self.graph.terminator(self.header);
        set_comparison(&mut self.graph[branch], test);
    }

    /// Wraps the loop in another that polls, and gives the test for staying in the strip.
    fn run_in_strips(
        &mut self,
        induction: Induction,
        poll: Value,
        leaving: Block,
        is_within: Comparison,
        ceiling: Value,
    ) -> Comparison {
        let graph = &mut *self.graph;
        let outer = graph.split_edge(self.preheader, self.header, graph[self.preheader].frequency);
        let between = graph.split_edge(self.header, leaving, graph[leaving].frequency);
        let pause = graph.add_block(graph[outer].frequency * self.trips / STRIP as f32 * 0.1);
        graph.append(pause, graph[poll].clone());
        graph.jump(pause, outer);
        graph[between].nodes.clear();
        graph.append(
            between,
            graph.node(Op::Branch(is_within.negated(graph).test), None, &[is_within.left, is_within.right]),
        );
        graph.connect(between, pause);

        let phis = graph[self.header].phis.clone();
        for &phi in &phis {
            let carried = graph.add_phi(outer, graph.kind(phi), &[graph[phi].args[0], phi]);
            graph[carried].ty = graph[phi].ty;
            graph[phi].args[0] = carried;
        }
        // The marker names the loop in reports, so it stays with the inner one.
        let position = graph[self.preheader].nodes.iter().rposition(|&node| graph[node].op == Op::LoopEntry);
        let position = position.expect("the loop has an entry");
        let marker = graph[self.preheader].nodes[position];
        graph[self.preheader].nodes[position] = graph.adopt(self.preheader, graph[marker].clone());
        let mut on_entry = |graph: &mut Graph, value| if phis.contains(&value) { graph[value].args[0] } else { value };
        self.entry_state = Substitution::default().state(graph, self.top_state, &mut on_entry);
        graph[marker].state = Some(self.entry_state);
        graph.place_last(outer, marker);
        self.preheader = outer;

        let start = self.progress(outer, induction, self.graph[induction.phi].args[0]);
        let length = self.graph.long(STRIP * induction.stride.abs());
        let end = self.long(outer, Op::Binary(BinaryOp::Add), &[start, length]);
        let end = self.long(outer, Op::Math(Math::Min), &[end, ceiling]);
        self.is_below(outer, induction, end)
    }
}

fn keep_tightest(bounds: &mut Vec<Bound>, new: Bound, tighter: fn(i64, i64) -> i64) {
    match bounds.iter_mut().find(|bound| (bound.plus, bound.minus) == (new.plus, new.minus)) {
        Some(bound) => bound.constant = tighter(bound.constant, new.constant),
        None => bounds.push(new),
    }
}
