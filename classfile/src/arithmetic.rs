//! Java's arithmetic on the bits of registers, for the interpreter and the constant folder.
//!
//! An `Int` or `Float` is the low 32 bits: the upper ones are ignored in operands and zero in results.
//! Everything is inlined, so that a constant operation or kind selects its arm at compile time.

use crate::{BasicType, BinaryOp, Condition, Kind};
use std::cmp::Ordering;

#[inline(always)]
fn int(value: i32) -> u64 {
    u64::from(value as u32)
}

#[inline(always)]
fn float(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

macro_rules! integer_binary {
    ($op:expr, $left:expr, $right:expr, $signed:ty, $unsigned:ty) => {{
        let (left, right) = ($left as $signed, $right as $signed);
        let bits = |value: $signed| Some(value as $unsigned as u64);
        match $op {
            BinaryOp::Add => bits(left.wrapping_add(right)),
            BinaryOp::Sub => bits(left.wrapping_sub(right)),
            BinaryOp::Mul => bits(left.wrapping_mul(right)),
            BinaryOp::Div | BinaryOp::Rem if right == 0 => None,
            BinaryOp::Div => bits(left.wrapping_div(right)),
            BinaryOp::Rem => bits(left.wrapping_rem(right)),
            BinaryOp::And => bits(left & right),
            BinaryOp::Or => bits(left | right),
            BinaryOp::Xor => bits(left ^ right),
            BinaryOp::Shl => bits(left.wrapping_shl(right as u32)),
            BinaryOp::Shr => bits(left.wrapping_shr(right as u32)),
            BinaryOp::Ushr => bits((left as $unsigned).wrapping_shr(right as u32) as $signed),
            BinaryOp::Compare | BinaryOp::CompareNanGreater => Some(int(left.cmp(&right) as i32)),
        }
    }};
}

macro_rules! float_binary {
    ($op:expr, $left:expr, $right:expr) => {{
        let (left, right) = ($left, $right);
        Some(match $op {
            BinaryOp::Add => (left + right).to_bits().into(),
            BinaryOp::Sub => (left - right).to_bits().into(),
            BinaryOp::Mul => (left * right).to_bits().into(),
            BinaryOp::Div => (left / right).to_bits().into(),
            BinaryOp::Rem => (left % right).to_bits().into(),
            BinaryOp::Compare => int(left.partial_cmp(&right).unwrap_or(Ordering::Less) as i32),
            BinaryOp::CompareNanGreater => int(left.partial_cmp(&right).unwrap_or(Ordering::Greater) as i32),
            op => unreachable!("{op:?} of floating-point numbers"),
        })
    }};
}

/// `None` for an integer division by zero.
#[inline(always)]
pub fn binary(op: BinaryOp, kind: Kind, left: u64, right: u64) -> Option<u64> {
    match kind {
        Kind::Int => integer_binary!(op, left, right, i32, u32),
        Kind::Long | Kind::Ref => integer_binary!(op, left, right, i64, u64),
        Kind::Float => float_binary!(op, float(left), float(right)),
        Kind::Double => float_binary!(op, f64::from_bits(left), f64::from_bits(right)),
    }
}

#[inline(always)]
pub fn negate(kind: Kind, value: u64) -> u64 {
    match kind {
        Kind::Int => int((value as i32).wrapping_neg()),
        Kind::Long | Kind::Ref => value.wrapping_neg(),
        Kind::Float => (-float(value)).to_bits().into(),
        Kind::Double => (-f64::from_bits(value)).to_bits(),
    }
}

/// Rust's `as` rounds and saturates as Java does.
macro_rules! cast {
    ($value:expr, $to:expr) => {
        match $to {
            BasicType::Boolean => int($value as i32 & 1),
            BasicType::Byte => int(($value as i32 as i8).into()),
            BasicType::Char => int(($value as i32 as u16).into()),
            BasicType::Short => int(($value as i32 as i16).into()),
            BasicType::Int => int($value as i32),
            BasicType::Long | BasicType::Ref => $value as i64 as u64,
            BasicType::Float => ($value as f32).to_bits().into(),
            BasicType::Double => ($value as f64).to_bits(),
        }
    };
}

#[inline(always)]
pub fn convert(from: Kind, to: BasicType, value: u64) -> u64 {
    match from {
        Kind::Int => cast!(value as i32, to),
        Kind::Long | Kind::Ref => cast!(value as i64, to),
        Kind::Float => cast!(float(value), to),
        Kind::Double => cast!(f64::from_bits(value), to),
    }
}

/// References are compared by all their bits. Only `Ne` holds of a NaN.
#[inline(always)]
pub fn holds(condition: Condition, kind: Kind, left: u64, right: u64) -> bool {
    #[inline(always)]
    fn test<T: PartialOrd>(condition: Condition, left: T, right: T) -> bool {
        match condition {
            Condition::Eq => left == right,
            Condition::Ne => left != right,
            Condition::Lt => left < right,
            Condition::Ge => left >= right,
            Condition::Gt => left > right,
            Condition::Le => left <= right,
        }
    }
    match kind {
        Kind::Int => test(condition, left as i32, right as i32),
        Kind::Long | Kind::Ref => test(condition, left as i64, right as i64),
        Kind::Float => test(condition, float(left), float(right)),
        Kind::Double => test(condition, f64::from_bits(left), f64::from_bits(right)),
    }
}
