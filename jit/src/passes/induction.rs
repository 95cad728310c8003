//! Induction variables, and tests that are linear in them.

use classfile::{BinaryOp, Kind};

use crate::analysis::Cfg;
use crate::ir::{Comparison, Graph, Op, Test, Value};

/// Longer chains of additions are not worth following.
const DEPTH: u32 = 6;

/// An `Int` phi that every pass of its loop changes by `stride`.
#[derive(Clone, Copy, PartialEq)]
pub struct Induction {
    pub phi: Value,
    pub stride: i64,
}

/// `sign * phi + terms + constant`, modulo 2^32. The terms are invariant, and each has its sign.
#[derive(Clone, Default)]
pub struct Linear {
    pub phi: Option<Value>,
    pub sign: i64,
    pub terms: Vec<(Value, i64)>,
    pub constant: i64,
}

/// An invariant `Int`, if any, plus a constant, as an exact number.
pub type Limit = (Option<Value>, i64);

/// A test that passes if the exact value of `linear` is at least `low` and below `high`.
pub struct Interval {
    pub induction: Induction,
    pub linear: Linear,
    pub low: Limit,
    pub high: Limit,
}

pub struct Inductions<'a> {
    cfg: &'a Cfg,
    index: usize,
    pub variables: Vec<Induction>,
}

impl<'a> Inductions<'a> {
    pub fn of(graph: &Graph, cfg: &'a Cfg, index: usize) -> Self {
        let mut found = Self { cfg, index, variables: Vec::new() };
        for &phi in graph[cfg.loops[index].header].phis.iter().filter(|&&phi| graph.kind(phi) == Kind::Int) {
            let step = |&next: &Value| {
                let linear = found.linear(graph, next)?;
                (linear.phi == Some(phi) && linear.sign == 1 && linear.terms.is_empty()).then_some(linear.constant)
            };
            let mut steps = graph[phi].args[1..].iter().map(step);
            if let Some(stride) = steps.next().flatten().filter(|&stride| stride != 0 && stride.abs() < 1 << 30)
                && steps.all(|other| other == Some(stride))
            {
                found.variables.push(Induction { phi, stride });
            }
        }
        found
    }

    fn linear(&self, graph: &Graph, value: Value) -> Option<Linear> {
        let mut linear = Linear::default();
        self.add(graph, &mut linear, value, 1, DEPTH)?;
        Some(Linear { constant: i64::from(linear.constant as i32), ..linear })
    }

    fn add(&self, graph: &Graph, sum: &mut Linear, value: Value, sign: i64, depth: u32) -> Option<()> {
        let node = &graph[value];
        match node.op {
            Op::Const(_) => sum.constant += sign * graph.integer(value)?,
            _ if self.cfg.is_invariant(graph, value, self.index) => sum.terms.push((value, sign)),
            Op::Phi if node.block == Some(self.cfg.loops[self.index].header) && sum.phi.is_none() => {
                (sum.phi, sum.sign) = (Some(value), sign);
            }
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)) if depth > 0 => {
                self.add(graph, sum, node.args[0], sign, depth - 1)?;
                self.add(graph, sum, node.args[1], if op == BinaryOp::Add { sign } else { -sign }, depth - 1)?;
            }
            _ => return None,
        }
        Some(())
    }

    /// An interval within which `comparison` is sure to hold. Being inside it also means that nothing overflowed.
    pub fn interval(&self, graph: &Graph, mut comparison: Comparison) -> Option<Interval> {
        if self.cfg.is_invariant(graph, comparison.left, self.index) {
            comparison = comparison.swapped();
        }
        if graph.kind(comparison.left) != Kind::Int || !self.cfg.is_invariant(graph, comparison.right, self.index) {
            return None;
        }
        let linear = self.linear(graph, comparison.left)?;
        let induction = *self.variables.iter().find(|variable| Some(variable.phi) == linear.phi)?;
        let limit =
            |extra: i64| graph.integer(comparison.right).map_or((Some(comparison.right), extra), |n| (None, n + extra));
        let (least, beyond_most) = ((None, i64::from(i32::MIN)), (None, i64::from(i32::MAX) + 1));
        let (low, high) = match (comparison.test, linear.sign * induction.stride) {
            (Test::Below, _) => ((None, 0), limit(0)),
            (Test::BelowEq, _) => ((None, 0), limit(1)),
            (Test::Lt, _) | (Test::Ne, 1) => (least, limit(0)),
            (Test::Le, _) => (least, limit(1)),
            (Test::Gt, _) | (Test::Ne, -1) => (limit(1), beyond_most),
            (Test::Ge, _) => (limit(0), beyond_most),
            _ => return None,
        };
        Some(Interval { induction, linear, low, high })
    }
}
