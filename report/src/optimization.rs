//! What the compiler's passes did, and what they could not.

use serde::{Deserialize, Serialize};

use crate::DeoptReason;

/// Something that a pass did `count` times on one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Optimization {
    pub pass: String,
    pub action: Action,
    /// The innermost method, which may have been inlined.
    pub method: String,
    pub line: Option<u32>,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    RemovedCheck,
    RemovedLoad,
    RemovedArithmetic,
    RemovedPoll,
    HoistedCheck,
    HoistedLoad,
    HoistedArithmetic,
    MergedCheck,
    Peeled,
    Unswitched,
    Duplicated,
    MadeSelect,
    MadeStrips,
    ReducedStrength,
    Unrolled,
    Vectorized,
    Paired,
    /// Not vectorized: it has an operation with no vector form.
    ScalarOperation,
    /// Not vectorized: it does not go through memory in even steps.
    ScalarAccess,
    /// Not vectorized: a pass needs the result of the one before.
    ScalarDependence,
    /// Not vectorized: that would be no faster, or need too many registers.
    ScalarCost,
    /// An action of a later version.
    #[serde(other)]
    Other,
}

/// A guard or exit test that is still in a loop.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptCheck {
    /// What a guard bets on; `None` for an exit test.
    pub check: Option<DeoptReason>,
    pub method: String,
    pub line: Option<u32>,
    pub why: Obstacle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// It is a way out of the loop.
    Exit,
    /// It does the work of several checks.
    Merged,
    /// It tests something that is neither invariant nor changed by a constant in each pass.
    Irregular,
    /// It tests something loaded from memory that the loop may write.
    Overwritten,
    /// Moving or merging checks has failed here.
    BetFailed,
    /// Not every pass makes it.
    Conditional,
    /// The loop is too short for merging to pay.
    FewPasses,
    /// The loop has no counted exit test, nor a check that covers this one.
    NothingToMerge,
    /// It is invariant, but follows a test that could not move, or `licm` is off.
    NotHoisted,
    /// An obstacle of a later version.
    #[serde(other)]
    Other,
}
