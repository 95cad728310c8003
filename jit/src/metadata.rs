//! What the runtime needs to know about the frames of compiled code.

use classfile::{BasicType, BinaryOp, Kind, Reg, arithmetic};
use report::{DeoptReason, LoopChecks};

use crate::convention::Passing;
use crate::host::{ObjectId, Site};
use crate::ir::{Math, Op};

/// Machine code, which runs at any address in the code cache once [`Compiled::link`] has been told which.
pub struct Compiled {
    pub code: Vec<u8>,
    /// Constants and jump tables follow this many bytes of instructions.
    pub instruction_bytes: u32,
    /// The offsets of 32-bit fields that hold an absolute address and must become relative.
    pub relocations: Vec<u32>,
    pub frames: FrameTable,
    pub bytecodes: u32,
    pub loops: Vec<LoopChecks>,
    pub optimizations: Vec<report::Optimization>,
    pub inlining: Vec<InlineDecision>,
    pub remains: Vec<crate::remains::Remnant>,
    pub pass_times: Vec<(&'static str, std::time::Duration)>,
    /// The IR after each pass, if it was asked for.
    pub dumps: Vec<(&'static str, String)>,
}

impl Compiled {
    pub fn link(&mut self, address: u32) {
        for offset in self.relocations.drain(..) {
            let field = self.code[offset as usize..].first_chunk_mut::<4>().expect("a relocation is inside the code");
            *field = u32::from_le_bytes(*field).wrapping_sub(address + offset + 4).to_le_bytes();
        }
    }
}

/// An instruction, and which copy of its method it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub site: Site,
    /// 0 for the compiled method, and `n` for the callee of the `n`th inlining decision.
    pub inlined: u32,
}

impl Origin {
    /// A pass that makes a node may give it just a site. It then counts as part of the first copy of that method.
    pub fn checked(self, inlining: &[InlineDecision]) -> Self {
        let is_copy = |decision: &InlineDecision| decision.callee == self.site.method && decision.verdict.inlines();
        let is_right = match self.inlined.checked_sub(1) {
            Some(index) => inlining.get(index as usize).is_some_and(is_copy),
            None => inlining.first().is_none_or(|first| first.site.method == self.site.method),
        };
        let first_copy = || inlining.iter().position(is_copy).map_or(0, |index| index as u32 + 1);
        if is_right { self } else { Self { inlined: first_copy(), ..self } }
    }

    /// This instruction and the calls that it was inlined through, innermost first.
    pub fn chain(self, inlining: &[InlineDecision]) -> impl Iterator<Item = Site> {
        let caller = |inner: &Self| {
            let decision = inlining.get(inner.inlined.checked_sub(1)? as usize)?;
            Some(Self { site: decision.site, inlined: decision.caller })
        };
        std::iter::successors(Some(self.checked(inlining)), caller).map(|origin| origin.site)
    }
}

/// Where the instructions from an offset on came from.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub offset: u32,
    pub origin: Origin,
    /// False before the frame is pushed and after it is popped.
    pub has_frame: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct InlineDecision {
    pub site: Site,
    /// The [`Origin::inlined`] of the call.
    pub caller: u32,
    pub callee: crate::abi::MethodId,
    pub depth: u32,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Intrinsic,
    Trivial,
    Forced,
    Hot,
    HandlesValues,
    NoBody,
    Forbidden,
    TooDeep,
    Recursive,
    TooCold,
    TooBig,
    AlreadyCompiledBig,
    BudgetSpent,
}

impl Verdict {
    pub fn inlines(self) -> bool {
        matches!(self, Self::Intrinsic | Self::Trivial | Self::Forced | Self::Hot | Self::HandlesValues)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Intrinsic => "intrinsic",
            Self::Trivial => "accessor",
            Self::Forced => "force inline by annotation",
            Self::Hot => "inline (hot)",
            Self::HandlesValues => "inline (takes or returns values)",
            Self::NoBody => "native or never executed",
            Self::Forbidden => "inlining is disabled",
            Self::TooDeep => "inlining too deep",
            Self::Recursive => "recursive inlining is too deep",
            Self::TooCold => "low call site frequency",
            Self::TooBig => "too big",
            Self::AlreadyCompiledBig => "already compiled into a big method",
            Self::BudgetSpent => "the compilation is too big",
        }
    }
}

#[derive(Default)]
pub struct FrameTable {
    /// The distance from the stack pointer to the return address.
    pub frame_size: u32,
    /// Sorted by offset.
    pub stops: Vec<Stop>,
    pub frames: Vec<FrameLayout>,
    pub objects: Vec<VirtualObject>,
    pub formulas: Vec<Formula>,
    /// The storage of [`Stop::variables`].
    pub variables: Vec<(Variable, Location)>,
    /// The storage of [`Stop::references`].
    pub references: Vec<Location>,
    /// The storage of [`Cause::Call`].
    pub results: Vec<Passing>,
    /// The constants that the code or its frames refer to.
    pub constants: Vec<ObjectId>,
    /// Sorted by offset. Empty unless origins were asked for.
    pub stretches: Vec<Stretch>,
}

impl FrameTable {
    pub fn stop_at(&self, offset: u32) -> Option<&Stop> {
        self.stops.binary_search_by_key(&offset, |stop| stop.offset).ok().map(|index| &self.stops[index])
    }

    pub fn references(&self, stop: &Stop) -> &[Location] {
        &self.references[stop.references.start as usize..stop.references.end as usize]
    }

    pub fn locate(&self, stop: &Stop, variable: Variable) -> Location {
        let variables = &self.variables[stop.variables.start as usize..stop.variables.end as usize];
        let index = variables.binary_search_by_key(&variable, |entry| entry.0).expect("a stop holds its variables");
        variables[index].1
    }

    /// The Java frames at `stop`, innermost first.
    pub fn frames_at(&self, stop: &Stop) -> impl Iterator<Item = &FrameLayout> {
        let frame = |index: u32| &self.frames[index as usize];
        std::iter::successors(Some(frame(stop.frame)), move |inner| inner.caller.map(frame))
    }
}

/// A return address at which the runtime may see a frame.
#[derive(Clone, Debug)]
pub struct Stop {
    pub offset: u32,
    /// The innermost frame.
    pub frame: u32,
    pub variables: std::ops::Range<u32>,
    /// Each holds a reference, or a number below the heap that the collector must leave alone.
    pub references: std::ops::Range<u32>,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Guard(Bet),
    /// A call to Java, with the index of how its result comes back, or to a helper.
    Call {
        result: Option<u32>,
    },
    /// An exception is pending, and the code has no path to its handler.
    Exception,
}

/// What a guard counts on. The site is where it is remembered to have failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bet {
    pub site: Site,
    pub reason: DeoptReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variable(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    General(u8),
    Float(u8),
    /// In words from the stack pointer.
    Stack(u16),
}

/// How far the instruction of a frame has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It has had no effect, and can be run again.
    Before,
    /// It is waiting for a call, which either completes it or throws.
    During,
}

/// No frame has this register. Entries for it come in pairs: an object, and how many times it must be locked, or
/// if negative unlocked, to be held as often as the interpreter expects.
pub const LOCK_CORRECTION: Reg = Reg(u16::MAX);

pub struct FrameLayout {
    pub caller: Option<u32>,
    pub site: Site,
    pub progress: Progress,
    pub registers: Box<[(Reg, Source)]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Bits(u64),
    Object(ObjectId),
    Variable(Variable, Kind),
    /// The upper lane of a variable that holds a pair of this kind.
    UpperLane(Variable, Kind),
    /// An index into [`FrameTable::objects`].
    Virtual(u32),
    /// An index into [`FrameTable::formulas`].
    Computed(u32),
}

/// A number that only frame states need, and that is therefore not computed until a deoptimization.
pub struct Formula {
    pub(crate) op: Op,
    /// Of the first operand.
    pub(crate) kind: Kind,
    pub operands: Box<[Source]>,
}

impl Formula {
    /// Whether `op` can be one. None of them can fail.
    pub(crate) fn allows(op: Op) -> bool {
        match op {
            Op::Binary(op) => !matches!(op, BinaryOp::Div | BinaryOp::Rem),
            op => matches!(op, Op::Test(_) | Op::Convert(_) | Op::MarkerHandle | Op::Math(Math::ZeroExtend)),
        }
    }

    pub fn evaluate(&self, operands: &[u64]) -> u64 {
        match self.op {
            Op::Binary(op) => arithmetic::binary(op, self.kind, operands[0], operands[1]).expect("it does not divide"),
            Op::Test(test) => test.holds(self.kind, operands[0], operands[1]).into(),
            Op::Convert(to) => arithmetic::convert(self.kind, to, operands[0]),
            _ => (operands[0] as u32).into(),
        }
    }
}

/// An object whose allocation was optimized away.
pub struct VirtualObject {
    /// A `ClassId`.
    pub class: Source,
    pub length: Option<u32>,
    /// Those of a value may include leaves of other classes.
    pub fields: Box<[(u32, BasicType, Source)]>,
    /// Unless this is `UNBOXED`, it is the object itself, or null, and nothing needs allocating.
    pub handle: Source,
    /// `None` for a value.
    pub identity: Option<Identity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Descriptions with the same number are of one object.
    pub number: u32,
    /// How many times it must be locked.
    pub locks: Source,
}
