//! The corners of Java's arithmetic.

use flatjvm_classfile::arithmetic::{binary, convert, holds, negate};
use flatjvm_classfile::{BasicType as T, BinaryOp::*, Condition, Kind::*};

const MINUS_ONE: u64 = 0xffff_ffff;
const INT_MIN: u64 = 0x8000_0000;
const NOISE: u64 = 0xabcd << 32;

#[test]
fn integers_wrap_and_ignore_upper_bits() {
    assert_eq!(binary(Div, Int, INT_MIN, MINUS_ONE), Some(INT_MIN));
    assert_eq!(binary(Rem, Long, 1 << 63, u64::MAX), Some(0));
    assert_eq!(binary(Rem, Int, -7i64 as u64, 2), Some(MINUS_ONE));
    assert_eq!(binary(Div, Int, 1, NOISE), None);
    assert_eq!(binary(Shl, Int, 1, 33), Some(2));
    assert_eq!(binary(Shr, Int, INT_MIN, 31), Some(MINUS_ONE));
    assert_eq!(binary(Ushr, Int, NOISE | INT_MIN, 31), Some(1));
    assert_eq!(binary(Ushr, Long, u64::MAX, MINUS_ONE), Some(1));
    assert_eq!(binary(Compare, Long, u64::MAX, 0), Some(MINUS_ONE));
    assert_eq!(negate(Int, NOISE | 1), MINUS_ONE);
    assert!(holds(Condition::Lt, Int, MINUS_ONE, NOISE) && !holds(Condition::Lt, Long, MINUS_ONE, 0));
}

#[test]
fn floating_point_follows_java() {
    let double = f64::to_bits;
    assert_eq!(binary(Rem, Double, double(-5.5), double(2.0)), Some(double(-1.5)));
    assert_eq!(binary(Div, Double, double(1.0), double(-0.0)), Some(double(f64::NEG_INFINITY)));
    assert_eq!(binary(Compare, Double, double(f64::NAN), 0), Some(MINUS_ONE));
    assert_eq!(binary(CompareNanGreater, Float, f32::NAN.to_bits().into(), 0), Some(1));
    assert_eq!(binary(Compare, Double, double(-0.0), 0), Some(0));
    assert_eq!(negate(Float, NOISE), INT_MIN);
}

#[test]
fn conversions_saturate_or_truncate() {
    assert_eq!(convert(Double, T::Int, f64::NAN.to_bits()), 0);
    assert_eq!(convert(Double, T::Int, (-1e30f64).to_bits()), INT_MIN);
    assert_eq!(convert(Float, T::Long, f32::INFINITY.to_bits().into()), i64::MAX as u64);
    assert_eq!(convert(Int, T::Long, MINUS_ONE), u64::MAX);
    assert_eq!(
        [T::Boolean, T::Byte, T::Char, T::Short].map(|to| convert(Int, to, 0x1_ffff)),
        [1, MINUS_ONE, 0xffff, MINUS_ONE]
    );
}
