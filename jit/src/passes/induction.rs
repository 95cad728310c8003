//! Induction variables, and what changes in step with them.

use classfile::{BinaryOp, Kind};

use super::compute_last;
use crate::analysis::{Cfg, Linear, Range};
use crate::host::Host;
use crate::ir::{Block, Comparison, Graph, Math, Op, Test, Value};

const LARGEST_STRIDE: i128 = 1 << 28;

/// An integer phi that every pass of its loop changes by `stride`.
#[derive(Clone, Copy, PartialEq)]
pub struct Induction {
    pub phi: Value,
    pub stride: i64,
}

/// `start + step * passes completed`, where `start` is invariant.
#[derive(Clone)]
pub struct Progression {
    pub start: Linear,
    pub step: i128,
    /// One of the variables that it depends on.
    pub induction: Option<Induction>,
}

pub struct Inductions<'a> {
    cfg: &'a Cfg,
    index: usize,
    pub variables: Vec<Induction>,
}

impl<'a> Inductions<'a> {
    pub fn of(graph: &Graph, cfg: &'a Cfg, index: usize) -> Self {
        let induction = |&phi: &Value| {
            let step = |&next: &Value| {
                let sum = Linear::of(graph, next, &|_| false);
                (sum.terms[..] == [(phi, 1)]).then_some(sum.constant)
            };
            let mut steps = graph[phi].args[1..].iter().map(step);
            let stride = steps.next()?.filter(|&stride| stride != 0 && stride.abs() <= LARGEST_STRIDE)?;
            steps.all(|other| other == Some(stride)).then_some(Induction { phi, stride: stride as i64 })
        };
        let phis = graph[cfg.loops[index].header].phis.iter();
        let integers = phis.filter(|&&phi| matches!(graph.kind(phi), Kind::Int | Kind::Long));
        Self { cfg, index, variables: integers.filter_map(induction).collect() }
    }

    pub fn find(&self, phi: Value) -> Option<Induction> {
        self.variables.iter().copied().find(|variable| variable.phi == phi)
    }

    /// A progression that has the same low bits as `value`, and equals it as long as it is in the range of its kind.
    pub fn progression(&self, graph: &Graph, value: Value) -> Option<Progression> {
        let is_invariant = |value| self.cfg.is_invariant(graph, value, self.index);
        let sum = Linear::of(graph, value, &is_invariant);
        let mut result = Progression { start: Linear::number(sum.constant), step: 0, induction: None };
        for (mut term, factor) in sum.terms {
            if !is_invariant(term) {
                let induction = self.find(term)?;
                result.step += factor * i128::from(induction.stride);
                result.induction = Some(induction);
                term = graph[term].args[0];
            }
            result.start = result.start.plus(factor, &exactly(graph, term));
        }
        Some(result)
    }
}

/// A sum that equals `value`. It sees through `length - 1`, which cannot overflow, but not through `n - 1`.
pub fn exactly(graph: &Graph, value: Value) -> Linear {
    let whole = Range::of_type(graph.kind(value).basic_type());
    let is_safe_sum = |part: Value| {
        part == value
            && graph[value].op == Op::Binary(BinaryOp::Add)
            && graph.bits(graph[value].args[1]).is_some()
            && Range::of(graph, value) != whole
    };
    Linear::of(graph, value, &|part| !is_safe_sum(part))
}

/// The branch at the top of a loop, with nothing visible before it.
#[derive(Clone, Copy)]
pub struct Exit {
    pub stays: Comparison,
    pub inside: Block,
    pub outside: Block,
}

impl Exit {
    pub fn of(graph: &Graph, cfg: &Cfg, index: usize) -> Option<Self> {
        Self::at(graph, cfg, index, cfg.loops[index].header)
    }

    /// The same for the branch that ends another block.
    pub fn at(graph: &Graph, cfg: &Cfg, index: usize, block: Block) -> Option<Self> {
        let taken = graph.comparison(graph.terminator(block))?;
        let (stays, inside, outside) = match graph[block].successors[..] {
            [a, b] if cfg.is_in_loop(a, index) && !cfg.is_in_loop(b, index) => (taken, a, b),
            [a, b] if cfg.is_in_loop(b, index) && !cfg.is_in_loop(a, index) => (taken.negated(graph), b, a),
            _ => return None,
        };
        let stays = if cfg.is_invariant(graph, stays.left, index) { stays.swapped() } else { stays };
        let is_invisible = graph[block].nodes.iter().all(|&node| !graph[node].op.has_side_effect());
        is_invisible.then_some(Self { stays, inside, outside })
    }
}

/// A loop that goes on while its counter is short of an invariant limit, and whose counter cannot overflow.
#[derive(Clone, Copy)]
pub struct Counted {
    pub preheader: Block,
    pub header: Block,
    pub counter: Induction,
    pub limit: Value,
    pub exit: Exit,
}

impl Counted {
    pub fn of(graph: &Graph, cfg: &Cfg, index: usize) -> Option<Self> {
        let (header, (preheader, _)) = (cfg.loops[index].header, cfg.loops[index].entry(graph)?);
        let exit = Exit::of(graph, cfg, index)?;
        let counter = Inductions::of(graph, cfg, index).find(exit.stays.left)?;
        let counted = Self { preheader, header, counter, limit: exit.stays.right, exit };
        let is_safe = counter.stride.abs() == 1 || graph.bounded_counters.contains(&counter.phi);
        (is_safe && exit.stays.test == counter.test() && cfg.is_invariant(graph, counted.limit, index))
            .then_some(counted)
    }

    /// The loop, if `polls` has left it without a poll and no later pass has replaced it.
    pub fn tight(graph: &Graph, cfg: &Cfg, index: usize) -> Option<Self> {
        graph.tight_loops.contains(&cfg.loops[index].header).then(|| Self::of(graph, cfg, index))?
    }

    pub fn start(&self, graph: &Graph) -> Value {
        graph[self.counter.phi].args[0]
    }
}

impl Induction {
    /// The test that it has not reached a limit.
    pub fn test(self) -> Test {
        if self.stride > 0 { Test::Lt } else { Test::Gt }
    }

    /// Of two limits, picks the one that it reaches first.
    pub fn nearer(self) -> Math {
        if self.stride > 0 { Math::Min } else { Math::Max }
    }
}

/// Adds arithmetic to the end of a block, folding what it can.
pub struct Prologue<'a> {
    pub graph: &'a mut Graph,
    pub host: &'a dyn Host,
    pub block: Block,
}

impl Prologue<'_> {
    pub fn compute(&mut self, op: Op, kind: Kind, args: &[Value]) -> Value {
        compute_last(self.graph, self.host, self.block, op, kind, args)
    }

    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.compute(Op::Binary(op), self.graph.kind(left), &[left, right])
    }

    pub fn with(&mut self, op: BinaryOp, left: Value, right: i64) -> Value {
        let right = self.graph.constant(op.right_kind(self.graph.kind(left)), right as u64);
        self.binary(op, left, right)
    }

    pub fn extremum(&mut self, op: Math, left: Value, right: Value) -> Value {
        self.compute(Op::Math(op), self.graph.kind(left), &[left, right])
    }

    pub fn convert(&mut self, value: Value, kind: Kind) -> Value {
        if self.graph.kind(value) == kind {
            value
        } else {
            self.compute(Op::Convert(kind.basic_type()), kind, &[value])
        }
    }

    /// The low bits of `sum`.
    pub fn evaluate(&mut self, sum: &Linear, kind: Kind) -> Value {
        let mut terms = sum.terms.clone();
        terms.sort_by_key(|term| term.1 < 0);
        let starts_negative = terms.first().is_none_or(|term| term.1 < 0);
        let (first, last) = if starts_negative { (sum.constant, 0) } else { (0, sum.constant) };
        let mut total = self.graph.constant(kind, first as u64);
        for (value, factor) in terms {
            let value = self.convert(value, kind);
            let multiple = self.with(BinaryOp::Mul, value, factor.abs() as i64);
            total = self.binary(if factor > 0 { BinaryOp::Add } else { BinaryOp::Sub }, total, multiple);
        }
        self.with(BinaryOp::Add, total, last as i64)
    }

    /// `value + distance`, or the end of its kind's range if that overflows.
    pub fn saturating_add(&mut self, value: Value, distance: i64) -> Value {
        let kind = self.graph.kind(value);
        let whole = Range::of_type(kind.basic_type());
        let (clamp, extreme) = if distance > 0 { (Math::Min, whole.high) } else { (Math::Max, whole.low) };
        let last_safe = self.graph.constant(kind, (extreme - distance) as u64);
        let clamped = self.extremum(clamp, value, last_safe);
        self.with(BinaryOp::Add, clamped, distance)
    }
}
