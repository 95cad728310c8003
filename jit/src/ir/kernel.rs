//! The body of a vectorized loop: straight-line steps, each of which does the work of several passes at once.
//!
//! A kernel is one node of the graph, so vectors never meet the register allocator, frame states or the collector.

use classfile::{BasicType, BinaryOp};
use smallvec::SmallVec;

use super::{Math, Test};

/// The width of an AVX2 register.
pub const VECTOR_BYTES: u32 = 32;

/// The position of a step, which stands for its result.
pub type Lanes = usize;

/// Memory that each pass finds at the same place from a moving pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub stream: usize,
    /// From the pointer to the record, which is as long as the pointer moves in one pass.
    pub record: i32,
    /// Within the record.
    pub offset: u32,
    pub ty: BasicType,
}

/// Operands are in parentheses. A mask has all bits set in the lanes where it holds, and none in the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    Constant(u64),
    /// This operand of the node, in every lane.
    Input(usize),
    /// `(first value)`: an induction variable with this stride.
    Counter(i64),
    /// `(first value)`: the partial results of the reduction with this index.
    Partial(usize),
    /// `(partial results)`: multiplies them by this in each pass, as a polynomial hash does.
    Scale(u32),
    /// `([mask])`
    Load(Place),
    /// `(value, [mask])`. If a record has several, they take effect together, at the last.
    Store(Place),
    Binary(BinaryOp),
    /// Multiplies `long`s that are in the range of `int`.
    WideningMul,
    Math(Math),
    Convert(BasicType),
    /// `(left, right)`: a mask.
    Compare(Test),
    /// `(mask, if_so, if_not)`
    Blend,
    /// `(mask)`: if it holds anywhere, leaves these passes and all later ones undone.
    Leave,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub op: VectorOp,
    /// Of each lane of the result.
    pub ty: BasicType,
    pub args: SmallVec<Lanes, 3>,
}

#[derive(Clone, Copy, Debug)]
pub struct Reduction {
    /// What combines partial results. It is associative and commutative.
    pub op: VectorOp,
    pub ty: BasicType,
    pub identity: u64,
    /// That of its `Scale`, or 1.
    pub factor: u32,
    /// The partial results after these passes.
    pub next: Lanes,
}

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// Passes at a time.
    pub width: u32,
    /// How many bytes each pointer moves in one pass.
    pub streams: Vec<i32>,
    pub steps: Vec<Step>,
    pub reductions: Vec<Reduction>,
}

impl Kernel {
    /// The node's operands are the number of passes, then the pointers, then the other inputs.
    pub const FIRST_POINTER: usize = 1;
}
