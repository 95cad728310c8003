//! `Math`'s elementary functions, from the C library, whose error is within the one ulp that `Math` allows.

use super::{Routine, routines};

pub(super) fn of(class: &str) -> Option<&'static [Routine]> {
    (class == "java/lang/Math").then_some(routines! {
        Pure "sin" "(D)D" |x: f64| Some(x.sin());
        Pure "cos" "(D)D" |x: f64| Some(x.cos());
        Pure "tan" "(D)D" |x: f64| Some(x.tan());
        Pure "exp" "(D)D" |x: f64| Some(x.exp());
        Pure "log" "(D)D" |x: f64| Some(x.ln());
        // C says that one to any power is one.
        Pure "pow" "(DD)D" |x: f64, y: f64| Some(if x.abs() == 1.0 && !y.is_finite() { f64::NAN } else { x.powf(y) });
    })
}
