//! Class files: bytes in, checked classes and decoded methods out.

#![forbid(unsafe_code)]

pub mod decoded;

pub use decoded::*;
