//! `BigInteger`'s multiplications, on 64-bit limbs. The library keeps 32-bit digits, the highest first.

use smallvec::{SmallVec, smallvec};

use super::{Routine, part, routines};
use crate::heap::Obj;

/// The lowest first.
type Limbs = SmallVec<[u64; 128]>;

pub(super) fn of(class: &str) -> Option<&'static [Routine]> {
    (class == "java/math/BigInteger").then_some(routines! {
        Writes "implMultiplyToLen" "([II[II[I)[I" |x: Obj, x_length: usize, y: Obj, y_length: usize, result: Obj| {
            store(&multiply(&load(x, x_length)?, &load(y, y_length)?), result, x_length + y_length)
        };
        Writes "implSquareToLen" "([II[II)[I" |x: Obj, length: usize, result: Obj, result_length: usize| {
            let x = load(x, length)?;
            store(&multiply(&x, &x), result, result_length)
        };
        Writes "implMontgomeryMultiply" "([I[I[IIJ[I)[I"
        |x: Obj, y: Obj, modulus: Obj, length: usize, inverse: u64, result: Obj| {
            montgomery([x, y, modulus], length, inverse, result)
        };
        Writes "implMontgomerySquare" "([I[IIJ[I)[I" |x: Obj, modulus: Obj, length: usize, inverse: u64, result: Obj| {
            montgomery([x, x, modulus], length, inverse, result)
        };
    })
}

#[inline(always)]
fn load(digits: Obj, length: usize) -> Option<Limbs> {
    let (odd, pairs) = part::<u32>(digits, 0, length)?.as_rchunks::<2>();
    let mut limbs: Limbs = smallvec![odd.first().map_or(0, |&digit| digit.into()); length.div_ceil(2)];
    limbs
        .iter_mut()
        .zip(pairs.iter().rev())
        .for_each(|(limb, &[high, low])| *limb = u64::from(high) << 32 | u64::from(low));
    Some(limbs)
}

#[inline(always)]
fn store(limbs: &[u64], digits: Obj, length: usize) -> Option<Obj> {
    let limbs = limbs.get(..length.div_ceil(2))?;
    let (odd, pairs) = part::<u32>(digits, 0, length)?.as_rchunks_mut::<2>();
    odd.fill(*limbs.last()? as u32);
    pairs.iter_mut().rev().zip(limbs).for_each(|(pair, &limb)| *pair = [(limb >> 32) as u32, limb as u32]);
    Some(digits)
}

/// `sum += x * factor` over the length of `x`. Gives the carry.
#[inline(always)]
fn multiply_add(sum: &mut [u64], x: &[u64], factor: u64) -> u64 {
    let mut carry = 0;
    for (sum, &limb) in sum.iter_mut().zip(x) {
        (*sum, carry) = limb.carrying_mul_add(factor, *sum, carry);
    }
    carry
}

#[inline(always)]
fn multiply(x: &[u64], y: &[u64]) -> Limbs {
    let mut product: Limbs = smallvec![0; x.len() + y.len()];
    let limbs = &mut product[..];
    for (place, &factor) in y.iter().enumerate() {
        limbs[place + x.len()] = multiply_add(&mut limbs[place..], x, factor);
    }
    product
}

/// `x * y / 2^(32 * length)` modulo `modulus`. `inverse` is `-1 / modulus` modulo 2^64.
#[inline(always)]
fn montgomery(operands: [Obj; 3], length: usize, inverse: u64, result: Obj) -> Option<Obj> {
    let [x, y, modulus] = operands;
    let modulus = &load(modulus, length).filter(|_| length > 0 && length.is_multiple_of(2))?[..];
    let product = &mut multiply(&load(x, length)?, &load(y, length)?)[..];
    let mut overflows = false;
    for place in 0..modulus.len() {
        let factor = product[place].wrapping_mul(inverse);
        let carry = multiply_add(&mut product[place..], modulus, factor);
        (product[place + modulus.len()], overflows) = product[place + modulus.len()].carrying_add(carry, overflows);
    }
    let high = &mut product[modulus.len()..];
    while overflows || high.iter().rev().ge(modulus.iter().rev()) {
        let mut borrows = false;
        for (limb, &other) in high.iter_mut().zip(modulus) {
            (*limb, borrows) = limb.borrowing_sub(other, borrows);
        }
        overflows &= !borrows;
    }
    store(high, result, length)
}
