//! Floating-point arithmetic, with Java's rules for NaN, signed zero and conversion to integers.

use classfile::{BinaryOp, Kind};

use super::assembler::{Alu, Cc, FLOAT_SCRATCH, Prefix, Rm, SCRATCH, Size, Unary, Vex};
use super::emit::Emitter;
use super::lower::{Lowering, size_of_kind};
use crate::ir::{Math, Test, Value, is_float};

pub const SQRT: u8 = 0x51;
const ADD: u8 = 0x58;
const MUL: u8 = 0x59;
const CONVERT: u8 = 0x5a;
const SUB: u8 = 0x5c;
pub const MIN: u8 = 0x5d;
const DIV: u8 = 0x5e;
pub const MAX: u8 = 0x5f;
pub const COMPARE_MASK: u8 = 0xc2;
const BLEND_FLOAT: u8 = 0x4a;
const BLEND_DOUBLE: u8 = 0x4b;
const FROM_INTEGER: u8 = 0x2a;
const TRUNCATE: u8 = 0x2c;
pub const AND: Vex = Vex::new(Prefix::None, 1, 0x54);
const OR: Vex = Vex::new(Prefix::None, 1, 0x56);
pub const XOR: Vex = Vex::new(Prefix::None, 1, 0x57);
const FROM_BITS: Vex = Vex::new(Prefix::P66, 1, 0x6e);
const TO_BITS: Vex = Vex::new(Prefix::P66, 1, 0x7e);
/// `first += second * third`
const FMA: Vex = Vex::new(Prefix::P66, 2, 0xb9);

/// That of the scalar instruction, and of the packed one.
pub fn opcode_of(op: BinaryOp) -> Option<u8> {
    match op {
        BinaryOp::Add => Some(ADD),
        BinaryOp::Sub => Some(SUB),
        BinaryOp::Mul => Some(MUL),
        BinaryOp::Div => Some(DIV),
        _ => None,
    }
}

fn scalar(size: Size, opcode: u8) -> Vex {
    Vex::new(if size == Size::Qword { Prefix::F2 } else { Prefix::F3 }, 1, opcode)
}

/// The immediate that makes a comparison give the mask of `test`.
pub fn predicate(test: Test) -> u8 {
    match test {
        Test::Eq => 0,
        Test::Lt => 1,
        Test::Le => 2,
        Test::Ne => 4,
        Test::AboveEq => 5,
        Test::Above => 6,
        Test::Below => 9,
        Test::BelowEq => 10,
        Test::Ge => 13,
        Test::Gt => 14,
    }
}

impl Emitter {
    /// Sets the flags as an unsigned comparison would; NaN is below and equal, with parity.
    pub fn compare_floats(&mut self, size: Size, left: Rm, right: Rm) {
        self.vex(
            Vex::new(if size == Size::Qword { Prefix::P66 } else { Prefix::None }, 1, 0x2e),
            left,
            None,
            right,
            &[],
        );
    }

    /// Clears the zero flag exactly if the two are equal.
    pub fn test_floats_equal(&mut self, size: Size, left: Rm, right: Rm) {
        self.vex(scalar(size, COMPARE_MASK), FLOAT_SCRATCH, Some(left), right, &[0]);
        self.vex(TO_BITS, FLOAT_SCRATCH, None, SCRATCH, &[]);
        self.test(Size::Dword, SCRATCH, SCRATCH);
    }
}

impl Lowering<'_> {
    pub fn float_binary(&mut self, op: BinaryOp, left: Value, right: Value) {
        let size = self.size_of(left);
        let Some(opcode) = opcode_of(op) else {
            let (a, b, d) = (self.reg(left), self.reg(right), self.def());
            return self.emit(move |e, r| {
                if op == BinaryOp::Compare {
                    e.sign_of_comparison(r[d], Cc::ABOVE, Cc::BELOW, |e| e.compare_floats(size, r[a], r[b]));
                } else {
                    e.sign_of_comparison(r[d], Cc::BELOW, Cc::ABOVE, |e| e.compare_floats(size, r[b], r[a]));
                }
            });
        };
        let is_in_memory = |value| self.graph.bits(value).is_some() || self.is_absorbable_load(value);
        let swaps = op.is_commutative() && is_in_memory(left) && !is_in_memory(right);
        let (left, right) = if swaps { (right, left) } else { (left, right) };
        let (a, b, d) = (self.reg(left), self.source(right), self.def());
        self.emit(move |e, r| {
            let b = r.get(e, b);
            e.vex(scalar(size, opcode), r[d], Some(r[a]), b, &[]);
        });
    }

    pub fn float_math(&mut self, op: Math, args: &[Value]) {
        let size = self.size_of(args[0]);
        if op == Math::Fma {
            let (d, a, b) = (self.def_from(args[2]), self.reg(args[0]), self.source(args[1]));
            return self.emit(move |e, r| {
                let b = r.get(e, b);
                e.vex(FMA.sized(size), r[d], Some(r[a]), b, &[]);
            });
        }
        let (a, b, d) = (self.reg(args[0]), args.get(1).map(|&second| self.reg(second)), self.def());
        let sign = 1u64 << if size == Size::Qword { 63 } else { 31 };
        let gives_float = is_float(self.kind());
        self.emit(move |e, r| match (op, b) {
            (Math::Negate | Math::Abs, _) => {
                let (vex, mask) =
                    if op == Math::Negate { (XOR, e.constant(sign)) } else { (AND, e.constant(sign - 1)) };
                e.vex(vex, r[d], Some(r[a]), mask, &[]);
            }
            (Math::Sqrt, _) => e.vex(scalar(size, SQRT), r[d], Some(r[a]), r[a], &[]),
            (Math::Rint | Math::Floor | Math::Ceil, _) => {
                let mode = u8::from(op == Math::Floor) | u8::from(op == Math::Ceil) << 1;
                e.vex(Vex::new(Prefix::P66, 3, 0x0b), r[d], Some(r[a]), r[a], &[8 | mode]);
            }
            (Math::Reinterpret, _) if gives_float => e.vex(FROM_BITS.sized(size), r[d], None, r[a], &[]),
            (Math::Reinterpret, _) => e.vex(TO_BITS.sized(size), r[a], None, r[d], &[]),
            (Math::Min | Math::Max, Some(b)) => extremum(e, op == Math::Min, size, r[d], r[a], r[b]),
            _ => unreachable!("{op:?} is not on floats"),
        });
    }

    /// The operands of the test are of the same kind as the result.
    pub fn float_select(&mut self, test: Test, args: &[Value]) {
        let size = self.size_of(args[0]);
        let (left, right) = (self.reg(args[0]), self.source(args[1]));
        let (if_so, if_not, d) = (self.reg(args[2]), self.reg(args[3]), self.def());
        self.emit(move |e, r| {
            let right = r.get(e, right);
            e.vex(scalar(size, COMPARE_MASK), FLOAT_SCRATCH, Some(r[left]), right, &[predicate(test)]);
            let blend = Vex::new(Prefix::P66, 3, if size == Size::Qword { BLEND_DOUBLE } else { BLEND_FLOAT });
            e.vex(blend, r[d], Some(r[if_not]), r[if_so], &[FLOAT_SCRATCH.number() << 4]);
        });
    }

    pub fn float_convert(&mut self, value: Value, to: Kind) {
        let (from, a, d) = (self.graph.kind(value), self.reg(value), self.def());
        let (from_size, to_size) = (size_of_kind(from), size_of_kind(to));
        self.emit(move |e, r| match (is_float(from), is_float(to)) {
            (true, true) => e.vex(scalar(from_size, CONVERT), r[d], Some(r[a]), r[a], &[]),
            (true, false) => truncate(e, from_size, to_size, r[d], r[a]),
            (false, _) => {
                // The instruction keeps the rest of the register, so it would wait for its last writer.
                e.zero_float(r[d]);
                e.vex(scalar(to_size, FROM_INTEGER).sized(from_size), r[d], Some(r[d]), r[a], &[]);
            }
        });
    }
}

/// The processor's minimum and maximum are right unless the operands are equal, as two zeroes are, or unordered.
fn extremum(e: &mut Emitter, is_min: bool, size: Size, to: Rm, a: Rm, b: Rm) {
    let done = e.label();
    let special = e.out_of_line(move |e| {
        let unordered = e.label();
        e.jump_if(Cc::PARITY, unordered);
        e.vex(if is_min { OR } else { AND }, to, Some(a), b, &[]);
        e.jump(done);
        e.bind(unordered);
        e.vex(scalar(size, ADD), to, Some(a), b, &[]);
        e.jump(done);
    });
    e.compare_floats(size, a, b);
    e.jump_if(Cc::EQ, special);
    e.vex(scalar(size, if is_min { MIN } else { MAX }), to, Some(a), b, &[]);
    e.bind(done);
}

/// The processor gives the least integer for everything out of range, which is right only for negative numbers.
fn truncate(e: &mut Emitter, from_size: Size, size: Size, to: Rm, from: Rm) {
    let done = e.label();
    let special = e.out_of_line(move |e| {
        let unordered = e.label();
        let zero = e.constant(0);
        e.compare_floats(from_size, from, zero);
        e.jump_if(Cc::PARITY, unordered);
        e.jump_if(Cc::BELOW, done);
        e.unary(Unary::Not, size, to);
        e.jump(done);
        e.bind(unordered);
        e.zero(to);
        e.jump(done);
    });
    e.vex(scalar(from_size, TRUNCATE).sized(size), to, None, from, &[]);
    e.alu_immediate(Alu::Cmp, size, to, 1);
    e.jump_if(Cc::OVERFLOW, special);
    e.bind(done);
}
