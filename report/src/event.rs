//! The events. Users' tools read their JSON form, so fields are added and never renamed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Bytecode, Decisions, Evidence, KeptCheck, Launch, Layout, MethodName, Place, SampleBatch};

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
    Start {
        format: u32,
    },
    Launch(Launch),
    /// A source file has been compiled, and the program itself starts.
    Main,
    /// A method or a loop is hot, and waits for the compiler.
    Queue {
        method: String,
        descriptor: String,
        osr_bci: Option<u32>,
        /// Interpreted so far.
        calls: u32,
        iterations: u32,
    },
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
        #[serde(flatten)]
        decisions: Box<Decisions>,
    },
    /// A running loop moved from the interpreter to compiled code.
    Osr {
        compile_id: u32,
    },
    /// Compiled code handed a frame back to the interpreter.
    Deopt {
        compile_id: u32,
        /// The innermost method, which `bci`, `file` and `line` describe too.
        method: String,
        #[serde(default)]
        descriptor: String,
        bci: u32,
        file: Option<String>,
        line: Option<u32>,
        reason: DeoptReason,
        /// The calls through which `method` was inlined, innermost first.
        #[serde(default)]
        inlined_into: Vec<Position>,
        #[serde(flatten)]
        evidence: Box<Evidence>,
    },
    /// Something that compiled code assumed of the whole program is no longer so.
    BrokenAssumption {
        compile_id: u32,
        expected: String,
        actual: String,
    },
    /// Compiled code will not be entered again.
    Invalidate {
        compile_id: u32,
        method: String,
        reason: DeoptReason,
    },
    /// The compiler gave up on a method, which stays interpreted.
    Bailout {
        method: String,
        descriptor: String,
        reason: String,
    },
    /// The collector ran.
    Collection {
        full: bool,
        cause: String,
        before_bytes: u64,
        after_bytes: u64,
        capacity_bytes: u64,
        pause_micros: u64,
    },
    /// A value class was laid out, or a class with fields of one. A later event replaces an earlier one.
    Layout(Layout),
    Samples(SampleBatch),
    /// A method's bytecode and its profile. A later event replaces an earlier one.
    Method {
        #[serde(flatten)]
        name: MethodName,
        calls: u32,
        iterations: u32,
        /// The parameters that have been null, from 0 and with the receiver.
        null_parameters: Vec<u32>,
        bytecode: Vec<Bytecode>,
    },
    /// The IR after each pass that changed it.
    Ir {
        compile_id: u32,
        passes: Vec<(String, String)>,
    },
    /// Machine code.
    Code {
        compile_id: u32,
        address: u32,
        /// In Base64.
        bytes: String,
        /// The offsets at which the instructions of each line start.
        places: Vec<(u32, Place)>,
        /// Comments on the instructions that end at these offsets.
        notes: Vec<(u32, String)>,
    },
    /// The VM is about to end.
    Exit {
        allocated_bytes: u64,
    },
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
    #[serde(default)]
    pub kept: Vec<KeptCheck>,
}

/// An instruction and the source that it came from, as far as the class file tells.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub method: String,
    #[serde(default)]
    pub descriptor: String,
    pub bci: u32,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// The bet that compiled code lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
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
    /// An array of references or values was not of a layout seen so far.
    ArrayLayout,
    /// A reference that met values where paths join was not of their class.
    ValueClass,
    /// A receiver did not implement the interface of its call.
    InterfaceCheck,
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
    /// `-XX:DeoptimizeAt` or `flatjvm.Jit` asked for it.
    Forced,
    /// A reason of a later version.
    #[default]
    #[serde(other)]
    Other,
}

impl fmt::Display for DeoptReason {
    /// The same word as in the log.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
