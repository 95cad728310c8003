//! The events. Users' tools read their JSON form, so fields are added and never renamed.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The version of the log's format, given by its first line.
pub const FORMAT: u32 = 1;

/// One line of the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub event: Event,
    /// Time since the VM started.
    pub micros: u64,
}

/// Methods are named `pkg.Class.name` throughout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Written by [`Sink::open`](crate::Sink::open).
    Start { format: u32 },
    /// Machine code was installed.
    Compile {
        id: u32,
        method: String,
        descriptor: String,
        /// The loop header at which an on-stack replacement enters.
        osr_bci: Option<u32>,
        compile_micros: u64,
        /// Bytes of bytecode compiled, inlined ones included.
        bytecodes: u32,
        loops: Vec<LoopChecks>,
    },
    /// Compiled code handed a frame back to the interpreter.
    Deopt {
        compile_id: u32,
        /// The innermost method, which `bci`, `file` and `line` describe too.
        method: String,
        bci: u32,
        file: Option<String>,
        line: Option<u32>,
        reason: DeoptReason,
        /// The calls through which `method` was inlined, innermost first.
        #[serde(default)]
        inlined_into: Vec<Position>,
    },
    /// Compiled code will not be entered again.
    Invalidate { compile_id: u32, method: String, reason: DeoptReason },
    /// The compiler gave up on a method, which stays interpreted.
    Bailout { method: String, descriptor: String, reason: String },
    /// The collector ran.
    Collection {
        full: bool,
        cause: String,
        before_bytes: u64,
        after_bytes: u64,
        capacity_bytes: u64,
        pause_micros: u64,
    },
    /// The VM is about to end.
    Exit { allocated_bytes: u64 },
    /// An event of a later version. [`read`](crate::read) leaves these out.
    #[serde(other)]
    Unknown,
}

/// The guards and exit tests in one pass of a loop's body, safepoint polls aside.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoopChecks {
    pub line: Option<u32>,
    /// As built.
    pub checks_before: u32,
    /// As emitted.
    pub checks: u32,
}

/// An instruction and the source that it came from, as far as the class file tells.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub method: String,
    pub bci: u32,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// The bet that compiled code lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeoptReason {
    /// A value-class reference was null where the profile saw none.
    NullValue,
    /// Any other reference was null.
    NullCheck,
    /// An array index or length was out of range.
    RangeCheck,
    /// A divisor was zero.
    DivisionByZero,
    /// A cast failed, or an object was not of the profiled class.
    ClassCheck,
    /// An array refused an element.
    ArrayStore,
    /// A branch or handler ran for the first time.
    Unreached,
    /// A class or call site was not yet resolved or initialized.
    Unresolved,
    /// A check that was hoisted out of a loop, or merged with others, failed.
    LoopPredicate,
    /// A second thread touched the flat values of a class.
    ValueOwner,
    /// Something assumed of the whole program changed, such as the class hierarchy.
    Assumption,
    /// A guard was failed on purpose.
    Stress,
    /// A reason of a later version.
    #[serde(other)]
    Other,
}

impl fmt::Display for DeoptReason {
    /// The same word as in the log.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
