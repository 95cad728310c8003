//! Replaces integer division by a constant with multiplication by its reciprocal, after Granlund and Montgomery.

use classfile::{BasicType, BinaryOp, Kind};

use crate::analysis::Range;
use crate::host::Host;
use crate::ir::{Block, Graph, Math, Op, Value};

pub fn run(graph: &mut Graph, _: &dyn Host) -> bool {
    let divisor = |graph: &Graph, node: Value| match graph[node].op {
        Op::Binary(BinaryOp::Div | BinaryOp::Rem) => {
            graph.integer(graph[node].args[1]).filter(|d| d.unsigned_abs() > 1)
        }
        _ => None,
    };
    let mut changed = false;
    for block in graph.blocks.keys() {
        if graph[block].nodes.iter().all(|&node| divisor(graph, node).is_none()) {
            continue;
        }
        changed = true;
        for node in std::mem::take(&mut graph[block].nodes) {
            match divisor(graph, node) {
                Some(divisor) => {
                    let result = Expansion { graph, block }.of(node, divisor);
                    graph.replace(node, result);
                }
                None => graph[block].nodes.push(node),
            }
        }
    }
    changed
}

/// Appends to a block whose nodes are being put back one by one.
pub struct Expansion<'a> {
    pub graph: &'a mut Graph,
    pub block: Block,
}

impl Expansion<'_> {
    fn emit(&mut self, op: Op, kind: Kind, args: &[Value]) -> Value {
        self.graph.append(self.block, self.graph.node(op, Some(kind), args))
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.emit(Op::Binary(op), self.graph.kind(left), &[left, right])
    }

    fn with(&mut self, op: BinaryOp, left: Value, right: u64) -> Value {
        let right = self.graph.constant(op.right_kind(self.graph.kind(left)), right);
        self.binary(op, left, right)
    }

    fn of(&mut self, node: Value, divisor: i64) -> Value {
        let (dividend, kind) = (self.graph[node].args[0], self.graph.kind(node));
        let magnitude = divisor.unsigned_abs();
        let log = u64::from(magnitude.next_power_of_two().trailing_zeros());
        let sign_bit = if kind == Kind::Int { 31 } else { 63 };
        let reciprocal = ((1u128 << (sign_bit + log)) / u128::from(magnitude) + 1) as u64;
        let quotient = if magnitude.is_power_of_two() {
            // A negative dividend is first raised by one less than the divisor, so that the shift rounds it up.
            let sign = self.with(BinaryOp::Shr, dividend, sign_bit);
            let bias = self.with(BinaryOp::Ushr, sign, sign_bit + 1 - log);
            let raised = self.binary(BinaryOp::Add, dividend, bias);
            self.with(BinaryOp::Shr, raised, log)
        } else if kind == Kind::Int {
            let (reciprocal, shift) = (self.graph.long(reciprocal as i64), self.graph.int((sign_bit + log) as i32));
            self.int_quotient(dividend, reciprocal, shift)
        } else {
            // The reciprocal needs 64 bits, so as a signed factor it is short by 2^64.
            let factor = self.graph.constant(kind, reciprocal);
            let high = self.emit(Op::Math(Math::MultiplyHigh), kind, &[dividend, factor]);
            let corrected = self.binary(BinaryOp::Add, high, dividend);
            let floor = self.with(BinaryOp::Shr, corrected, log - 1);
            self.round_to_zero(dividend, floor)
        };
        if self.graph[node].op == Op::Binary(BinaryOp::Rem) {
            let magnitude = self.graph.constant(kind, magnitude);
            return self.remainder(dividend, magnitude, quotient);
        }
        if divisor < 0 { self.emit(Op::Math(Math::Negate), kind, &[quotient]) } else { quotient }
    }

    /// Divides by the positive number whose reciprocal, scaled by `shift` bits and rounded up, is given.
    pub fn int_quotient(&mut self, dividend: Value, reciprocal: Value, shift: Value) -> Value {
        let wide = self.emit(Op::Convert(BasicType::Long), Kind::Long, &[dividend]);
        let product = self.binary(BinaryOp::Mul, wide, reciprocal);
        let floor = self.binary(BinaryOp::Shr, product, shift);
        let floor = self.emit(Op::Convert(BasicType::Int), Kind::Int, &[floor]);
        self.round_to_zero(dividend, floor)
    }

    fn round_to_zero(&mut self, dividend: Value, floor: Value) -> Value {
        if Range::of(self.graph, dividend).low >= 0 {
            return floor;
        }
        let sign = self.with(BinaryOp::Shr, dividend, if self.graph.kind(dividend) == Kind::Int { 31 } else { 63 });
        self.binary(BinaryOp::Sub, floor, sign)
    }

    pub fn remainder(&mut self, dividend: Value, divisor: Value, quotient: Value) -> Value {
        let multiple = self.binary(BinaryOp::Mul, quotient, divisor);
        self.binary(BinaryOp::Sub, dividend, multiple)
    }
}
