//! Bounds on an integer that follow from how it is computed, and so hold wherever it is available.

use classfile::{BasicType, BinaryOp, Kind};

use crate::ir::{Graph, Math, Op, Test, Value};

const DEPTH: u32 = 4;

/// Inclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i64,
    pub high: i64,
}

impl Range {
    const fn new(low: i64, high: i64) -> Self {
        Self { low, high }
    }

    pub fn of_type(ty: BasicType) -> Self {
        match ty {
            BasicType::Boolean => Self::new(0, 1),
            BasicType::Byte => Self::new(i8::MIN.into(), i8::MAX.into()),
            BasicType::Char => Self::new(0, u16::MAX.into()),
            BasicType::Short => Self::new(i16::MIN.into(), i16::MAX.into()),
            BasicType::Int => Self::new(i32::MIN.into(), i32::MAX.into()),
            _ => Self::new(i64::MIN, i64::MAX),
        }
    }

    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn of(graph: &Graph, value: Value) -> Self {
        Self::search(graph, value, DEPTH)
    }

    fn search(graph: &Graph, value: Value, depth: u32) -> Self {
        if let Some(number) = graph.integer(value) {
            return Self::new(number, number);
        }
        let node = &graph[value];
        let whole = Self::of_type(if node.kind == Some(Kind::Int) { BasicType::Int } else { BasicType::Long });
        if depth == 0 {
            return whole;
        }
        let arg = |index: usize| Self::search(graph, node.args[index], depth - 1);
        let found = match node.op {
            Op::Length => Some(Self::new(0, i32::MAX.into())),
            Op::Test(_) | Op::Math(Math::Carry) => Some(Self::new(0, 1)),
            Op::Load(access) => Some(Self::of_type(access.ty)),
            Op::Convert(to) if matches!(graph.kind(node.args[0]), Kind::Int | Kind::Long) => {
                Some(Some(arg(0)).filter(|&from| Self::of_type(to).contains(from)).unwrap_or(Self::of_type(to)))
            }
            Op::Binary(BinaryOp::Compare | BinaryOp::CompareNanGreater) | Op::Math(Math::CompareUnsigned) => {
                Some(Self::new(-1, 1))
            }
            Op::Binary(op) => Self::binary(op, arg(0), arg(1), whole),
            Op::Math(Math::LeadingZeros | Math::TrailingZeros | Math::BitCount) => Some(Self::new(0, 64)),
            Op::Math(Math::ZeroExtend) => {
                Some(Some(arg(0)).filter(|r| r.low >= 0).unwrap_or(Self::new(0, u32::MAX.into())))
            }
            Op::Math(op @ (Math::Min | Math::Max)) => {
                let (a, b) = (arg(0), arg(1));
                let pick = if op == Math::Min { i64::min } else { i64::max };
                Some(Self::new(pick(a.low, b.low), pick(a.high, b.high)))
            }
            Op::Math(Math::Negate) => Self::binary(BinaryOp::Sub, Self::new(0, 0), arg(0), whole),
            Op::Select(_) => Some(arg(2).union(arg(3))),
            // While the graph is being built, a loop's phi has no inputs.
            Op::Phi if node.args.iter().all(|&input| graph.bits(input).is_some()) => {
                (0..node.args.len()).map(arg).reduce(Self::union)
            }
            _ => None,
        };
        found.filter(|&range| whole.contains(range)).unwrap_or(whole)
    }

    fn union(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    fn binary(op: BinaryOp, a: Self, b: Self, whole: Self) -> Option<Self> {
        let width = if whole.high == i64::MAX { 64 } else { 32 };
        let constant = (b.low == b.high).then_some(b.low);
        let distance = constant.map(|bits| (bits & (width - 1)) as u32);
        let both_natural = a.low >= 0 && b.low >= 0;
        match op {
            BinaryOp::Add => Some(Self::new(a.low.checked_add(b.low)?, a.high.checked_add(b.high)?)),
            BinaryOp::Sub => Some(Self::new(a.low.checked_sub(b.high)?, a.high.checked_sub(b.low)?)),
            BinaryOp::Mul if both_natural => Some(Self::new(a.low.checked_mul(b.low)?, a.high.checked_mul(b.high)?)),
            BinaryOp::And => [a, b].into_iter().filter(|r| r.low >= 0).map(|r| r.high).min().map(|h| Self::new(0, h)),
            BinaryOp::Or | BinaryOp::Xor if both_natural => {
                Some(Self::new(0, u64::MAX.checked_shr((a.high | b.high).leading_zeros()).unwrap_or(0) as i64))
            }
            BinaryOp::Shr => distance.map(|by| Self::new(a.low >> by, a.high >> by)),
            BinaryOp::Ushr if a.low >= 0 => Some(Self::new(0, a.high >> distance.unwrap_or(0))),
            BinaryOp::Ushr => distance.filter(|&by| by > 0).map(|by| Self::new(0, whole.high >> (by - 1))),
            BinaryOp::Div => constant.filter(|&by| by > 0).map(|by| Self::new(a.low / by, a.high / by)),
            BinaryOp::Rem if b.low > 0 => Some(Self::new(if a.low >= 0 { 0 } else { 1 - b.high }, b.high - 1)),
            _ => None,
        }
    }

    /// The outcome of comparing any number in this range with any in the other, if there is only one.
    pub fn decide(self, test: Test, other: Self) -> Option<bool> {
        use std::cmp::Ordering::*;
        if test.is_unsigned() && (self.low < 0 || other.low < 0) {
            return None;
        }
        let overlap = self.low <= other.high && other.low <= self.high;
        let possible = [(Less, self.low < other.high), (Equal, overlap), (Greater, self.high > other.low)];
        let mut outcomes = possible.into_iter().filter(|order| order.1).map(|order| test.accepts(Some(order.0)));
        let first = outcomes.next()?;
        outcomes.all(|outcome| outcome == first).then_some(first)
    }
}
