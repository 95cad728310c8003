//! Integer arithmetic.

use classfile::{BasicType, BinaryOp, Kind};
use dynasm::dynasm;
use regalloc2::OperandPos;

use super::assembler::{Alu, Cc, Prefix, RAX, RDX, Rm, SCRATCH, Shift, Size, Unary, Vex};
use super::lower::Lowering;
use super::machine::general;
use crate::abi;
use crate::analysis::Range;
use crate::ir::{Math, Op, Value};
use crate::simplify::complement_of;

const POPCNT: u8 = 0xb8;
const TZCNT: u8 = 0xbc;
const LZCNT: u8 = 0xbd;
const ANDN: Vex = Vex::new(Prefix::None, 2, 0xf2);
const MULX: Vex = Vex::new(Prefix::F2, 2, 0xf6);

impl Lowering<'_> {
    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) {
        let is_carry = |value: Value| self.graph[value].op == Op::Math(Math::Carry) && self.can_absorb(value);
        match op {
            BinaryOp::Add if is_carry(left) => self.with_carry(Alu::Adc, BinaryOp::Add, right, left),
            BinaryOp::Add if is_carry(right) => self.with_carry(Alu::Adc, op, left, right),
            BinaryOp::Sub if is_carry(right) => self.with_carry(Alu::Sbb, op, left, right),
            BinaryOp::Add => self.add(left, right),
            BinaryOp::Sub => self.alu(Alu::Sub, left, right),
            BinaryOp::And => self.and(left, right),
            BinaryOp::Or => self.alu(Alu::Or, left, right),
            BinaryOp::Xor => self.alu(Alu::Xor, left, right),
            BinaryOp::Mul => self.multiply(left, right),
            BinaryOp::Div | BinaryOp::Rem => self.divide(op == BinaryOp::Rem, left, right),
            BinaryOp::Shl => self.shift(Shift::Shl, Prefix::P66, left, right),
            BinaryOp::Shr => self.shift(Shift::Sar, Prefix::F3, left, right),
            BinaryOp::Ushr => self.shift(Shift::Shr, Prefix::F2, left, right),
            BinaryOp::Compare | BinaryOp::CompareNanGreater => self.three_way(Cc::GT, Cc::LT, left, right),
        }
    }

    /// The operands of a commutative instruction that overwrites its first and can read memory for its second.
    pub fn commute(&self, left: Value, right: Value) -> (Value, Value) {
        let preference = |value: Value| match self.graph[value].op {
            _ if self.graph.bits(value).is_some() || self.is_absorbable_load(value) => 0,
            _ if self.dies_here(value) => 3,
            Op::Phi => 2,
            _ => 1,
        };
        if preference(right) > preference(left) { (right, left) } else { (left, right) }
    }

    /// The upper half of an `Int` is zero already, so it can stand for its own extension.
    pub fn without_widening(&self, value: Value) -> Value {
        if self.graph[value].op == Op::Math(Math::ZeroExtend) { self.graph[value].args[0] } else { value }
    }

    fn dies_here(&self, value: Value) -> bool {
        self.has_one_use(self.without_widening(value)) && self.graph[value].block == self.graph[self.node].block
    }

    fn alu(&mut self, op: Alu, left: Value, right: Value) {
        let (left, right) = if op == Alu::Sub { (left, right) } else { self.commute(left, right) };
        let (size, d) = (self.size_of(left), self.def_from(left));
        match self.immediate(right) {
            Some(-1) if op == Alu::Xor => self.emit(move |e, r| e.unary(Unary::Not, size, r[d])),
            Some(immediate) => self.emit(move |e, r| e.alu_immediate(op, size, r[d], immediate)),
            None => {
                let right = self.source(right);
                self.emit(move |e, r| {
                    let right = r.get(e, right);
                    e.alu(op, size, r[d], right);
                });
            }
        }
    }

    /// `(a op b) op carry` in one instruction, after the comparison that gives the carry.
    fn with_carry(&mut self, instruction: Alu, op: BinaryOp, rest: Value, carry: Value) {
        let (graph, size) = (self.graph, self.size_of(rest));
        let (below, above) = (self.reg(graph[carry].args[0]), self.reg(graph[carry].args[1]));
        let (d, other) = match graph[rest].args[..] {
            [a, b] if graph[rest].op == Op::Binary(op) && self.can_absorb(rest) => {
                let (a, b) = if op == BinaryOp::Add { self.commute(a, b) } else { (a, b) };
                (self.def_from(a), Some(self.source(b)))
            }
            _ => (self.def_from(rest), None),
        };
        self.emit(move |e, r| {
            e.alu(Alu::Cmp, size, r[below], r[above]);
            match other.map(|other| r.get(e, other)) {
                Some(other) => e.alu(instruction, size, r[d], other),
                None => e.alu_immediate(instruction, size, r[d], 0),
            }
        });
    }

    fn and(&mut self, left: Value, right: Value) {
        let complemented = |value| complement_of(self.graph, value);
        let size = self.size_of(left);
        if let Some((inverted, other)) = complemented(left).zip(Some(right)).or(complemented(right).zip(Some(left))) {
            let (inverted, other, d) = (self.reg(inverted), self.source(other), self.def());
            return self.emit(move |e, r| {
                let other = r.get(e, other);
                e.vex(ANDN.sized(size), r[d], Some(r[inverted]), other, &[]);
            });
        }
        match self.graph.bits(right) {
            Some(0xff) => self.widen(left, Size::Byte, false),
            Some(0xffff) => self.widen(left, Size::Word, false),
            Some(0xffff_ffff) => self.copy_low_half(left),
            _ => self.alu(Alu::And, left, right),
        }
    }

    fn add(&mut self, left: Value, right: Value) {
        let size = self.size_of(left);
        if let Some(offset) = self.immediate(right) {
            let (a, d) = (self.reg(left), self.def());
            return self.emit(move |e, r| {
                if r[d] == r[a] {
                    e.alu_immediate(Alu::Add, size, r[d], offset)
                } else {
                    e.lea(size, r[d], r[a].at(offset as usize))
                }
            });
        }
        let scaled = |value: Value| match self.graph[value].args[..] {
            [index, by] if self.graph[value].op == Op::Binary(BinaryOp::Shl) && self.can_absorb(value) => {
                self.graph.bits(by).filter(|&by| by <= 3).map(|by| (index, 1 << by))
            }
            _ => None,
        };
        let (first, second) = self.commute(left, right);
        let keeps_both =
            !self.has_one_use(first) && !self.is_absorbable_load(second) && self.graph.bits(second).is_none();
        let sum = scaled(left).zip(Some(right)).or(scaled(right).zip(Some(left)));
        let Some(((index, scale), base)) = sum.or(keeps_both.then_some(((second, 1), first))) else {
            return self.alu(Alu::Add, left, right);
        };
        let (base, index, d) = (self.reg(base), self.reg(index), self.def());
        self.emit(move |e, r| match scale {
            1 if r[d] == r[base] => e.alu(Alu::Add, size, r[d], r[index]),
            1 if r[d] == r[index] => e.alu(Alu::Add, size, r[d], r[base]),
            _ => e.lea(size, r[d], r[base].indexed(r[index], scale)),
        });
    }

    fn multiply(&mut self, left: Value, right: Value) {
        let size = self.size_of(left);
        match self.immediate(right) {
            Some(factor @ (3 | 5 | 9)) => {
                let (a, d) = (self.reg(self.without_widening(left)), self.def());
                self.emit(move |e, r| e.lea(size, r[d], r[a].indexed(r[a], factor as u8 - 1)));
            }
            Some(factor) => {
                let (a, d) = (self.source(left), self.def());
                self.emit(move |e, r| {
                    let a = r.get(e, a);
                    e.multiply_immediate(size, r[d], a, factor);
                });
            }
            None => {
                let (left, right) = self.commute(left, right);
                let (d, b) = (self.def_from(left), self.source(right));
                self.emit(move |e, r| {
                    let b = r.get(e, b);
                    e.multiply(size, r[d], b);
                });
            }
        }
    }

    fn divide(&mut self, wants_remainder: bool, left: Value, right: Value) {
        let size = self.size_of(left);
        // The processor traps on the least number divided by -1.
        let may_be_minus_one = Range::of(self.graph, right).low < 0;
        self.fixed(left, general(0));
        let divisor = self.reg_throughout(right);
        let (result, other) = if wants_remainder { (2, 0) } else { (0, 2) };
        self.def_fixed(general(result), OperandPos::Late);
        self.clobbers.add(general(other));
        self.emit(move |e, r| {
            let done = e.label();
            if may_be_minus_one {
                e.alu_immediate(Alu::Cmp, size, r[divisor], -1);
                let negate = e.out_of_line(move |e| {
                    e.unary(Unary::Neg, size, RAX);
                    e.zero(RDX);
                    e.jump(done);
                });
                e.jump_if(Cc::EQ, negate);
            }
            if size == Size::Qword {
                dynasm!(e; .arch x64; cqo);
            } else {
                dynasm!(e; .arch x64; cdq);
            }
            e.unary(Unary::Idiv, size, r[divisor]);
            e.bind(done);
        });
    }

    fn shift(&mut self, op: Shift, prefix: Prefix, left: Value, right: Value) {
        let size = self.size_of(left);
        if let (Shift::Shl, Some(distance @ 1..=3), false) = (op, self.immediate(right), self.dies_here(left)) {
            let (a, d) = (self.reg(self.without_widening(left)), self.def());
            return self.emit(move |e, r| {
                let scaled = Rm::Memory { base: None, index: Some((r[a].number(), 1 << distance)), offset: 0 };
                e.lea(size, r[d], if distance == 1 { r[a].indexed(r[a], 1) } else { scaled });
            });
        }
        if let Some(distance) = self.immediate(right) {
            let d = self.def_from(left);
            return self.emit(move |e, r| e.shift(op, size, r[d], distance as u32));
        }
        let (a, by, d) = (self.source(left), self.reg(right), self.def());
        self.emit(move |e, r| {
            let a = r.get(e, a);
            e.vex(Vex::new(prefix, 2, 0xf7).sized(size), r[d], Some(r[by]), a, &[]);
        });
    }

    fn three_way(&mut self, greater: Cc, less: Cc, left: Value, right: Value) {
        let (size, a, b, d) = (self.size_of(left), self.reg(left), self.reg(right), self.def_early());
        self.emit(move |e, r| e.sign_of_comparison(r[d], greater, less, |e| e.alu(Alu::Cmp, size, r[a], r[b])));
    }

    pub fn math(&mut self, op: Math, args: &[Value]) {
        let (first, size) = (args[0], self.size_of(args[0]));
        match op {
            Math::Negate => {
                let d = self.def_from(first);
                self.emit(move |e, r| e.unary(Unary::Neg, size, r[d]));
            }
            Math::Abs => {
                let (a, d) = (self.reg(first), self.def_early());
                self.emit(move |e, r| {
                    e.zero(r[d]);
                    e.alu(Alu::Sub, size, r[d], r[a]);
                    e.move_if(Cc::LT, size, r[d], r[a]);
                });
            }
            Math::Min | Math::Max => {
                let (first, second) = self.commute(first, args[1]);
                let (d, b) = (self.def_from(first), self.reg(second));
                self.emit(move |e, r| {
                    e.alu(Alu::Cmp, size, r[d], r[b]);
                    e.move_if(if op == Math::Min { Cc::GT } else { Cc::LT }, size, r[d], r[b]);
                });
            }
            Math::MultiplyHigh => {
                self.fixed(first, general(0));
                let b = self.source(args[1]);
                self.def_fixed(general(2), OperandPos::Late);
                self.clobbers.add(general(0));
                self.emit(move |e, r| {
                    let b = r.get(e, b);
                    e.unary(Unary::Imul, size, b);
                });
            }
            Math::UnsignedMultiplyHigh => {
                // An invariant factor can stay in rdx.
                let (b, a) = self.commute(first, args[1]);
                self.fixed(a, general(2));
                let (b, d) = (self.source(b), self.def());
                self.emit(move |e, r| {
                    let b = r.get(e, b);
                    e.vex(MULX.sized(size), r[d], Some(r[d]), b, &[]);
                });
            }
            Math::RotateLeft => self.rotate_left(first, args[1]),
            Math::LeadingZeros | Math::TrailingZeros | Math::BitCount => {
                let opcode = match op {
                    Math::LeadingZeros => LZCNT,
                    Math::TrailingZeros => TZCNT,
                    _ => POPCNT,
                };
                let (a, d) = (self.reg(first), self.def());
                self.emit(move |e, r| e.count_bits(opcode, size, r[d], r[a]));
            }
            Math::ReverseBytes => {
                let d = self.def_from(first);
                self.emit(move |e, r| e.swap_bytes(size, r[d]));
            }
            Math::Carry => {
                let (a, b, d) = (self.reg(first), self.reg(args[1]), self.def_early());
                self.emit(move |e, r| {
                    e.zero(r[d]);
                    e.alu(Alu::Cmp, size, r[a], r[b]);
                    e.set_if(Cc::BELOW, r[d]);
                });
            }
            Math::CompareUnsigned => self.three_way(Cc::ABOVE, Cc::BELOW, first, args[1]),
            Math::ZeroExtend => {
                self.def_from(first);
                self.emit(|_, _| {});
            }
            _ => unreachable!("{op:?} is not on integers"),
        }
    }

    fn rotate_left(&mut self, value: Value, distance: Value) {
        let size = self.size_of(value);
        if let Some(distance) = self.immediate(distance) {
            let (a, d) = (self.reg(value), self.def());
            return self.emit(move |e, r| e.rotate_right(size, r[d], r[a], distance.wrapping_neg() as u32 & 63));
        }
        self.fixed(distance, general(1));
        let (a, d) = (self.reg(value), self.def());
        self.emit(move |e, r| {
            e.mov(size, SCRATCH, r[a]);
            e.shift_by_cl(Shift::Rol, size, SCRATCH);
            e.mov(size, r[d], SCRATCH);
        });
    }

    pub fn convert(&mut self, value: Value, to: BasicType) {
        match to {
            BasicType::Boolean => {
                let d = self.def_from(value);
                self.emit(move |e, r| e.alu_immediate(Alu::And, Size::Dword, r[d], 1));
            }
            BasicType::Byte => self.widen(value, Size::Byte, true),
            BasicType::Short => self.widen(value, Size::Word, true),
            BasicType::Char => self.widen(value, Size::Word, false),
            BasicType::Long if self.graph.kind(value) == Kind::Int => self.widen(value, Size::Dword, true),
            _ if (Range { low: 0, high: u32::MAX.into() }).contains(Range::of(self.graph, value))
                && self.dies_here(value) =>
            {
                self.def_from(value);
                self.emit(|_, _| {});
            }
            _ => self.copy_low_half(value),
        }
    }

    /// Extends the low part of `value`.
    fn widen(&mut self, value: Value, from: Size, is_signed: bool) {
        let source = self.absorbed_low_part(value, from).unwrap_or_else(|| self.source(value));
        let d = self.def();
        self.emit(move |e, r| {
            let source = r.get(e, source);
            e.extend_from(from, is_signed, r[d], source);
        });
    }

    pub fn copy_low_half(&mut self, value: Value) {
        let (a, d) = (self.source(value), self.def());
        self.emit(move |e, r| {
            let a = r.get(e, a);
            e.mov(Size::Dword, r[d], a);
        });
    }

    pub fn or_zeroes(&mut self, reference: Value) {
        let d = self.def_from(reference);
        self.emit(move |e, r| {
            // The first cards are those of addresses that nothing is stored at.
            e.mov_immediate(SCRATCH, abi::CARD_TABLE.start as u64);
            e.test(Size::Qword, r[d], r[d]);
            e.move_if(Cc::EQ, Size::Qword, r[d], SCRATCH);
        });
    }
}

impl super::emit::Emitter {
    /// Sets `to` to 1, -1 or 0 by the flags that `compare` sets. It must not be one of the operands.
    pub fn sign_of_comparison(&mut self, to: Rm, greater: Cc, less: Cc, compare: impl FnOnce(&mut Self)) {
        self.zero(to);
        self.zero(SCRATCH);
        compare(self);
        self.set_if(greater, to);
        self.set_if(less, SCRATCH);
        self.alu(Alu::Sub, Size::Dword, to, SCRATCH);
    }
}
