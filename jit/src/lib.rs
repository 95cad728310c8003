//! Tier 2: a decoded method and its profile in, x86-64 and frame metadata out.

pub mod abi;
