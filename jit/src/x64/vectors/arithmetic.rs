//! Java's arithmetic on one AVX2 vector.

use classfile::{BasicType, BinaryOp};

use super::program::{Instruction, Operand, Program, Vector};
use crate::abi::size_of_type;
use crate::ir::{Math, Test, VectorOp, is_float};
use crate::x64::assembler::{Prefix, Vex};
use crate::x64::floats;

/// A 256-bit instruction with the usual prefix.
pub const fn packed(map: u8, opcode: u8) -> Vex {
    Vex::new(Prefix::P66, map, opcode).on_ymm()
}

fn floating(ty: BasicType, opcode: u8) -> Vex {
    Vex::new(if ty == BasicType::Double { Prefix::P66 } else { Prefix::None }, 1, opcode).on_ymm()
}

/// One of four opcodes, for lanes of 1, 2, 4 and 8 bytes.
pub fn by_size(ty: BasicType, opcodes: [u8; 4]) -> u8 {
    opcodes[size_of_type(ty).ilog2() as usize]
}

const BROADCAST_QWORD: Vex = packed(2, 0x59);
const MULTIPLY_UNSIGNED_HALVES: Vex = packed(1, 0xf4);
const MULTIPLY_SIGNED_HALVES: Vex = packed(2, 0x28);
const AND_NOT: Vex = packed(1, 0xdf);

const UNORDERED: u8 = 3;

impl Program {
    pub fn unary(&mut self, vex: Vex, second: Operand) -> Vector {
        self.add(Instruction::Compute { vex, first: None, second, immediate: None })
    }

    pub fn pair(&mut self, vex: Vex, first: Vector, second: Vector) -> Vector {
        self.add(Instruction::Compute { vex, first: Some(first), second: Operand::Vector(second), immediate: None })
    }

    pub fn with_immediate(&mut self, vex: Vex, first: Option<Vector>, second: Operand, immediate: u8) -> Vector {
        self.add(Instruction::Compute { vex, first, second, immediate: Some(immediate) })
    }

    pub fn constant(&mut self, ty: BasicType, bits: u64) -> Vector {
        let lane = u64::MAX >> (64 - 8 * size_of_type(ty));
        self.unary(BROADCAST_QWORD, Operand::Constant((bits & lane) * (u64::MAX / lane)))
    }

    fn sign_bits(&mut self, ty: BasicType) -> Vector {
        self.constant(ty, 1 << (8 * size_of_type(ty) - 1))
    }

    pub fn with_constant(&mut self, op: BinaryOp, ty: BasicType, left: Vector, bits: u64) -> Vector {
        let right = self.constant(ty, bits);
        self.binary(op, ty, left, right)
    }

    /// The distances of a shift are as wide as its lanes, and in range.
    pub fn binary(&mut self, op: BinaryOp, ty: BasicType, a: Vector, b: Vector) -> Vector {
        use BinaryOp::*;
        let (is_float, is_long) = (is_float(ty.kind()), ty == BasicType::Long);
        let vex = match op {
            And => packed(1, 0xdb),
            Or => packed(1, 0xeb),
            Xor => packed(1, 0xef),
            _ if is_float => floating(ty, floats::opcode_of(op).expect("it is arithmetic")),
            Add => packed(1, by_size(ty, [0xfc, 0xfd, 0xfe, 0xd4])),
            Sub => packed(1, by_size(ty, [0xf8, 0xf9, 0xfa, 0xfb])),
            Mul if is_long => return self.multiply_longs(a, b),
            Mul if ty == BasicType::Short => packed(1, 0xd5),
            Mul => packed(2, 0x40),
            Shr if is_long => {
                let sign = self.sign_bits(ty);
                let [shifted, sign] = [a, sign].map(|vector| self.binary(Ushr, ty, vector, b));
                return self.extend_sign(shifted, sign);
            }
            Shl => Vex { wide: is_long, ..packed(2, 0x47) },
            Shr => packed(2, 0x46),
            Ushr => Vex { wide: is_long, ..packed(2, 0x45) },
            Div | Rem | Compare | CompareNanGreater => unreachable!("{op:?} is not vectorized"),
        };
        self.pair(vex, a, b)
    }

    /// Copies the one bit of `sign` into the zeroes above it.
    fn extend_sign(&mut self, vector: Vector, sign: Vector) -> Vector {
        let flipped = self.binary(BinaryOp::Xor, BasicType::Long, vector, sign);
        self.binary(BinaryOp::Sub, BasicType::Long, flipped, sign)
    }

    pub fn shift(&mut self, op: BinaryOp, ty: BasicType, source: Vector, distance: u32) -> Vector {
        let extension = match op {
            _ if distance == 0 => return source,
            BinaryOp::Shl => 6,
            BinaryOp::Ushr => 2,
            _ if ty == BasicType::Long => {
                let (shifted, sign) =
                    (self.shift(BinaryOp::Ushr, ty, source, distance), self.constant(ty, 1 << (63 - distance)));
                return self.extend_sign(shifted, sign);
            }
            _ => 4,
        };
        let vex = packed(1, if ty == BasicType::Long { 0x73 } else { 0x72 });
        self.add(Instruction::Shift { vex, extension, source, distance: distance as u8 })
    }

    fn multiply_longs(&mut self, a: Vector, b: Vector) -> Vector {
        let ty = BasicType::Long;
        let [one, other] = [(a, b), (b, a)].map(|(high, low)| {
            let high = self.shift(BinaryOp::Ushr, ty, high, 32);
            self.pair(MULTIPLY_UNSIGNED_HALVES, high, low)
        });
        let cross = self.binary(BinaryOp::Add, ty, one, other);
        let (high, low) = (self.shift(BinaryOp::Shl, ty, cross, 32), self.pair(MULTIPLY_UNSIGNED_HALVES, a, b));
        self.binary(BinaryOp::Add, ty, high, low)
    }

    fn compare_floats(&mut self, ty: BasicType, a: Vector, b: Vector, predicate: u8) -> Vector {
        self.with_immediate(floating(ty, floats::COMPARE_MASK), Some(a), Operand::Vector(b), predicate)
    }

    fn compare(&mut self, test: Test, ty: BasicType, a: Vector, b: Vector) -> Vector {
        use Test::*;
        if is_float(ty.kind()) {
            return self.compare_floats(ty, a, b, floats::predicate(test));
        }
        let is_long = ty == BasicType::Long;
        match test {
            Eq => self.pair(if is_long { packed(2, 0x29) } else { packed(1, 0x76) }, a, b),
            Gt => self.pair(if is_long { packed(2, 0x37) } else { packed(1, 0x66) }, a, b),
            Lt => self.compare(Gt, ty, b, a),
            Ne | Ge | Le => {
                let opposite = self.compare(test.negated(ty.kind()), ty, a, b);
                self.with_constant(BinaryOp::Xor, ty, opposite, u64::MAX)
            }
            Below | AboveEq | Above | BelowEq => {
                let sign = self.sign_bits(ty);
                let [a, b] = [a, b].map(|vector| self.binary(BinaryOp::Xor, ty, vector, sign));
                self.compare(test.other_family(), ty, a, b)
            }
        }
    }

    fn blend(&mut self, mask: Vector, if_so: Vector, if_not: Vector) -> Vector {
        self.add(Instruction::Blend { mask, if_so, if_not })
    }

    fn extremum(&mut self, is_min: bool, ty: BasicType, a: Vector, b: Vector) -> Vector {
        match ty {
            BasicType::Int => self.pair(packed(2, if is_min { 0x39 } else { 0x3d }), a, b),
            BasicType::Long => {
                let is_first = self.compare(if is_min { Test::Lt } else { Test::Gt }, ty, a, b);
                self.blend(is_first, a, b)
            }
            _ => {
                // Of two zeroes the processor gives the second, so both orders together have both signs.
                let vex = floating(ty, if is_min { floats::MIN } else { floats::MAX });
                let (one, other) = (self.pair(vex, a, b), self.pair(vex, b, a));
                let ordered = self.binary(if is_min { BinaryOp::Or } else { BinaryOp::And }, ty, one, other);
                let (is_nan, nan) = (self.compare_floats(ty, a, b, UNORDERED), self.binary(BinaryOp::Add, ty, a, b));
                self.blend(is_nan, nan, ordered)
            }
        }
    }

    fn math(&mut self, op: Math, ty: BasicType, args: &[Vector]) -> Vector {
        let (a, is_float) = (args[0], is_float(ty.kind()));
        match op {
            Math::Reinterpret => a,
            Math::Negate | Math::Abs if is_float => {
                let sign = self.sign_bits(ty);
                if op == Math::Abs { self.pair(AND_NOT, sign, a) } else { self.binary(BinaryOp::Xor, ty, a, sign) }
            }
            Math::Negate => {
                let zero = self.constant(ty, 0);
                self.binary(BinaryOp::Sub, ty, zero, a)
            }
            Math::Abs if ty == BasicType::Int => self.unary(packed(2, 0x1e), Operand::Vector(a)),
            Math::Abs => {
                let negated = self.math(Math::Negate, ty, args);
                self.extremum(false, ty, a, negated)
            }
            Math::Min | Math::Max => self.extremum(op == Math::Min, ty, a, args[1]),
            Math::Sqrt => self.unary(floating(ty, floats::SQRT), Operand::Vector(a)),
            Math::Rint | Math::Floor | Math::Ceil => {
                let mode = u8::from(op == Math::Floor) | u8::from(op == Math::Ceil) << 1;
                self.with_immediate(packed(3, 0x09), None, Operand::Vector(a), 8 | mode)
            }
            Math::RotateLeft => {
                // A shift by the whole width gives zero.
                let width = self.constant(ty, (8 * size_of_type(ty)).into());
                let rest = self.binary(BinaryOp::Sub, ty, width, args[1]);
                let (high, low) =
                    (self.binary(BinaryOp::Shl, ty, a, args[1]), self.binary(BinaryOp::Ushr, ty, a, rest));
                self.binary(BinaryOp::Or, ty, high, low)
            }
            _ => unreachable!("{op:?} is not vectorized"),
        }
    }

    /// An operation whose operands are as wide as its result. `ty` is that of the first.
    pub fn lanewise(&mut self, op: VectorOp, ty: BasicType, args: &[Vector]) -> Vector {
        match op {
            VectorOp::Binary(op) => self.binary(op, ty, args[0], args[1]),
            VectorOp::WideningMul => self.pair(MULTIPLY_SIGNED_HALVES, args[0], args[1]),
            VectorOp::Math(op) => self.math(op, ty, args),
            VectorOp::Compare(test) => self.compare(test, ty, args[0], args[1]),
            VectorOp::Blend => self.blend(args[0], args[1], args[2]),
            _ => unreachable!("{op:?} is not arithmetic"),
        }
    }

    /// The `ty` that starts at byte `offset` of each `int`, as an `int`.
    pub fn part(&mut self, vector: Vector, offset: u32, ty: BasicType) -> Vector {
        let bits = 8 * size_of_type(ty);
        let top = self.shift(BinaryOp::Shl, BasicType::Int, vector, 32 - bits - 8 * offset);
        let is_signed = matches!(ty, BasicType::Byte | BasicType::Short);
        self.shift(if is_signed { BinaryOp::Shr } else { BinaryOp::Ushr }, BasicType::Int, top, 32 - bits)
    }

    /// Java's conversion to `int`. Four `double`s give the lower half of a vector.
    pub fn truncate(&mut self, ty: BasicType, vector: Vector) -> Vector {
        let is_nan = self.compare_floats(ty, vector, vector, UNORDERED);
        let number = self.pair(AND_NOT, is_nan, vector);
        // The processor gives the least integer for everything out of range.
        if ty == BasicType::Double {
            let most = self.constant(ty, f64::from(i32::MAX).to_bits());
            let clamped = self.pair(floating(ty, floats::MIN), number, most);
            return self.unary(packed(1, 0xe6), Operand::Vector(clamped));
        }
        let beyond = self.constant(ty, (i32::MAX as f32).to_bits().into());
        let is_too_big = self.compare(Test::Ge, ty, number, beyond);
        let truncated = self.unary(Vex::new(Prefix::F3, 1, 0x5b).on_ymm(), Operand::Vector(number));
        self.binary(BinaryOp::Xor, ty, truncated, is_too_big)
    }
}
