//! `BigInteger`'s multiplications, on 64-bit limbs. The library keeps 32-bit digits, the highest first.

use super::{Routine, part, routines};
use crate::heap::Obj;

pub(super) fn of(class: &str) -> Option<&'static [Routine]> {
    (class == "java/math/BigInteger").then_some(routines! {
        Writes "implMultiplyToLen" "([II[II[I)[I" |x: Obj, x_length: usize, y: Obj, y_length: usize, result: Obj| {
            product([x, y], [x_length, y_length], result, x_length + y_length)
        };
        Writes "implSquareToLen" "([II[II)[I" |x: Obj, length: usize, result: Obj, result_length: usize| {
            product([x, x], [length, length], result, result_length)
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

/// Runs `work` with zeroed limbs, which are on the stack if they are few.
#[inline(always)]
fn with_limbs<T>(count: usize, work: impl FnOnce(&mut [u64]) -> T) -> T {
    match count {
        ..=16 => work(&mut [0; 16][..count]),
        17..=160 => work(&mut [0; 160][..count]),
        _ => work(&mut vec![0; count]),
    }
}

/// Takes limbs from the start of `room` and fills them with the number, the lowest first.
#[inline(always)]
fn load<'a>(room: &mut &'a mut [u64], digits: Obj, length: usize) -> Option<&'a [u64]> {
    let limbs = room.split_off_mut(..length.div_ceil(2))?;
    let (odd, pairs) = part::<u32>(digits, 0, length)?.as_rchunks::<2>();
    *limbs.last_mut()? = odd.first().map_or(0, |&digit| digit.into());
    let join = |(limb, &[high, low]): (&mut u64, &[u32; 2])| *limb = u64::from(high) << 32 | u64::from(low);
    limbs.iter_mut().zip(pairs.iter().rev()).for_each(join);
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

/// `product` starts as zero.
#[inline(always)]
fn multiply(product: &mut [u64], x: &[u64], y: &[u64]) {
    for (place, &factor) in y.iter().enumerate() {
        product[place + x.len()] = multiply_add(&mut product[place..], x, factor);
    }
}

#[inline(always)]
fn product(operands: [Obj; 2], lengths: [usize; 2], result: Obj, result_length: usize) -> Option<Obj> {
    with_limbs(2 * (lengths[0].div_ceil(2) + lengths[1].div_ceil(2)), |mut room| {
        let (x, y) = (load(&mut room, operands[0], lengths[0])?, load(&mut room, operands[1], lengths[1])?);
        if x.len() < y.len() {
            multiply(room, y, x)
        } else {
            multiply(room, x, y)
        }
        store(room, result, result_length)
    })
}

/// `x * y / 2^(32 * length)` modulo `modulus`. `inverse` is `-1 / modulus` modulo 2^64.
#[inline(always)]
fn montgomery(operands: [Obj; 3], length: usize, inverse: u64, result: Obj) -> Option<Obj> {
    with_limbs(length.is_multiple_of(2).then_some(2 * length + 1)?, |mut room| {
        let [x, y, modulus] = operands.map(|digits| load(&mut room, digits, length));
        multiply_reducing(room, x?, y?, modulus?, inverse);
        store(room, result, length)
    })
}

/// For each limb of `y`, adds its product with `x` and the multiple of `modulus` that makes the lowest limb zero, and
/// drops that limb. The two chains of carries run side by side. `sum` starts as zero, and has one limb to spare.
#[inline(always)]
fn multiply_reducing(sum: &mut [u64], x: &[u64], y: &[u64], modulus: &[u64], inverse: u64) {
    let top = modulus.len();
    let (sum, x) = (&mut sum[..top + 1], &x[..top]);
    for &factor in y {
        let (lowest, mut carry) = x[0].carrying_mul_add(factor, sum[0], 0);
        let multiple = lowest.wrapping_mul(inverse);
        let mut other_carry = modulus[0].carrying_mul_add(multiple, lowest, 0).1;
        for place in 1..top {
            let limb;
            (limb, carry) = x[place].carrying_mul_add(factor, sum[place], carry);
            (sum[place - 1], other_carry) = modulus[place].carrying_mul_add(multiple, limb, other_carry);
        }
        let highest = u128::from(sum[top]) + u128::from(carry) + u128::from(other_carry);
        (sum[top - 1], sum[top]) = (highest as u64, (highest >> 64) as u64);
    }
    while sum[top] != 0 || sum[..top].iter().rev().ge(modulus.iter().rev()) {
        let mut borrows = false;
        for (limb, &other) in sum.iter_mut().zip(modulus) {
            (*limb, borrows) = limb.borrowing_sub(other, borrows);
        }
        sum[top] -= u64::from(borrows);
    }
}
