//! Differential testing: generated Java programs must print the same on HotSpot and in every mode of flatjvm.
//!
//! `docs/testing.md` says how to run it.

#![forbid(unsafe_code)]

mod code;
mod generate;
mod oracle;
mod shrink;
mod tester;

pub use self::code::Program;
pub use self::generate::generate;
pub use self::tester::{Failure, MODES, Setup, Tester};
