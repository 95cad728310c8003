//! `Math`'s elementary functions, from the C library, whose error is within the one ulp that `Math` allows; and the
//! operations on bits that are too rare for the compiler to know.

use std::arch::x86_64::{_pdep_u32, _pdep_u64, _pext_u32, _pext_u64};

use super::{Routine, routines};

pub(super) fn of(class: &str) -> Option<&'static [Routine]> {
    Some(match class {
        "java/lang/Math" => routines! {
            Pure "sin" "(D)D" |x: f64| Some(x.sin());
            Pure "cos" "(D)D" |x: f64| Some(x.cos());
            Pure "tan" "(D)D" |x: f64| Some(x.tan());
            Pure "exp" "(D)D" |x: f64| Some(x.exp());
            Pure "log" "(D)D" |x: f64| Some(x.ln());
            Pure "pow" "(DD)D" |x: f64, y: f64| Some(power(x, y));
            // For the interpreter: in Java, `sqrt` finds one bit at a time and `fma` uses `BigDecimal`.
            Pure "sqrt" "(D)D" |x: f64| Some(x.sqrt());
            Pure "fma" "(DDD)D" |x: f64, y: f64, z: f64| Some(x.mul_add(y, z));
            Pure "fma" "(FFF)F" |x: f32, y: f32, z: f32| Some(x.mul_add(y, z));
        },
        "java/lang/StrictMath" => routines! {
            Pure "sqrt" "(D)D" |x: f64| Some(x.sqrt());
        },
        "java/lang/Integer" => routines! {
            Pure "compress" "(II)I" |x: i32, mask: i32| Some(_pext_u32(x as u32, mask as u32) as i32);
            Pure "expand" "(II)I" |x: i32, mask: i32| Some(_pdep_u32(x as u32, mask as u32) as i32);
        },
        "java/lang/Long" => routines! {
            Pure "compress" "(JJ)J" |x: u64, mask: u64| Some(_pext_u64(x, mask) as i64);
            Pure "expand" "(JJ)J" |x: u64, mask: u64| Some(_pdep_u64(x, mask) as i64);
        },
        _ => return None,
    })
}

#[inline(always)]
fn power(x: f64, y: f64) -> f64 {
    match y {
        // As the compiler computes it when the exponent is a constant.
        2.0 => x * x,
        0.5 if x > 0.0 => x.sqrt(),
        // C says that one to any power is one.
        _ if x.abs() == 1.0 && !y.is_finite() => f64::NAN,
        _ => x.powf(y),
    }
}
