//! Integers as sums of multiples of other integers.

use classfile::{BasicType, BinaryOp, Kind};
use smallvec::SmallVec;

use crate::ir::{Graph, Math, Op, Value};

/// Longer chains of arithmetic are not worth following.
const DEPTH: u32 = 6;
const LARGEST_FACTOR: i128 = 1 << 20;

/// `constant + factor * value + ...`, in arithmetic that does not overflow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    /// Sorted, with no factor of zero.
    pub terms: SmallVec<(Value, i128), 2>,
    pub constant: i128,
}

impl Linear {
    pub fn number(constant: i128) -> Self {
        Self { constant, ..Self::default() }
    }

    /// A sum that equals `value` unless computing that overflowed, and so has the same low bits in any case. It does
    /// not look inside what `is_term` accepts.
    pub fn of(graph: &Graph, value: Value, is_term: &dyn Fn(Value) -> bool) -> Self {
        let mut sum = Self::default();
        sum.expand(graph, value, 1, DEPTH, is_term);
        if graph.kind(value) == Kind::Int {
            sum.constant = (sum.constant as i32).into();
        }
        sum
    }

    fn expand(&mut self, graph: &Graph, value: Value, factor: i128, depth: u32, is_term: &dyn Fn(Value) -> bool) {
        if let Some(number) = graph.integer(value) {
            self.constant += factor * i128::from(number);
            return;
        }
        let node = &graph[value];
        let right = node.args.get(1).and_then(|&right| graph.integer(right)).map(i128::from);
        let factors: &[i128] = match (node.op, right) {
            (Op::Binary(BinaryOp::Add), _) => &[1, 1],
            (Op::Binary(BinaryOp::Sub), _) => &[1, -1],
            (Op::Binary(BinaryOp::Mul), Some(by)) => &[by],
            (Op::Binary(BinaryOp::Shl), Some(by @ 0..31)) => &[1 << by],
            (Op::Math(Math::Negate), _) => &[-1],
            (Op::Convert(BasicType::Int), _) if graph.kind(node.args[0]) == Kind::Long => &[1],
            _ => &[],
        };
        let is_modest = factors.iter().all(|by| (factor * by).abs() <= LARGEST_FACTOR);
        if factors.is_empty() || depth == 0 || !is_modest || is_term(value) {
            return self.add_term(value, factor);
        }
        for (&arg, by) in node.args.iter().zip(factors) {
            self.expand(graph, arg, factor * by, depth - 1, is_term);
        }
    }

    fn add_term(&mut self, value: Value, factor: i128) {
        match self.terms.binary_search_by_key(&value, |term| term.0) {
            Ok(index) => self.terms[index].1 += factor,
            Err(index) => self.terms.insert(index, (value, factor)),
        }
        self.terms.retain(|term| term.1 != 0);
    }

    /// `self + factor * other`
    pub fn plus(mut self, factor: i128, other: &Self) -> Self {
        other.terms.iter().for_each(|&(value, by)| self.add_term(value, factor * by));
        self.offset(factor * other.constant)
    }

    pub fn times(&self, factor: i128) -> Self {
        Self::default().plus(factor, self)
    }

    pub fn offset(self, by: i128) -> Self {
        Self { constant: self.constant + by, ..self }
    }
}
