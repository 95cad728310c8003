//! Facts about a graph, as side tables.

mod cfg;
mod dominators;
mod frequency;
mod known;
mod linear;
mod memory;
mod objects;
mod range;
mod ssa;

pub use cfg::{Cfg, Loop, reverse_postorder};
pub use dominators::Dominators;
pub use frequency::rebalance;
pub use known::{Conditions, Expression, Scoped};
pub use linear::Linear;
pub use memory::Aliases;
pub use objects::{add_field, blocks_that_use, resumable_after};
pub use range::Range;
pub use ssa::Definitions;
