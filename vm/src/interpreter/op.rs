//! The interpreter's 16-byte encoding of an instruction, and the profile that it keeps.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32};

use classfile::{BasicType, BinaryOp, Condition, Kind};
use hashbrown::HashMap;
use jit::abi::ClassId;

use crate::class::Loadable;
use crate::heap::Root;

/// Each variant says how it uses the fields of its [`Op`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Opcode {
    /// Has no fast path, or none until it is resolved.
    General,
    /// `a = y:x`
    Constant,
    /// `a = b`
    Move,
    /// `a = b op c`, or `b op x`
    Binary {
        kind: Kind,
        op: BinaryOp,
        is_immediate: bool,
    },
    /// `a = b + x` in `int`, then the jump that follows: the end of a counted loop.
    IncrementAndJump,
    /// `a = -b`
    Negate(Kind),
    /// `a = b`
    Convert(Kind, BasicType),
    /// Goes `x` bytes on. `y` counts.
    Jump,
    /// Compares `a` with `b`, or with `c:b`, and is otherwise as `Jump`.
    Branch {
        kind: Kind,
        condition: Condition,
        is_immediate: bool,
    },
    /// On `a`, by the table at `x`.
    Switch,
    /// Returns `a`.
    Return {
        is_reference: bool,
    },
    /// `a =` the pending exception.
    Catch,
    /// Calls through the site at `x` into `a`. The callee's frame is `c:b` registers on. `y` counts.
    Call(CallPath),
    /// `a = b.field`, at offset `x`.
    GetField(BasicType),
    PutField(BasicType),
    /// `a =` what is at address `x`.
    GetStatic(BasicType),
    PutStatic(BasicType),
    /// `a = b[c]`. Of an array of references, `y` has the class seen.
    ArrayLoad(BasicType),
    ArrayStore(BasicType),
    /// `a = b.length`
    ArrayLength,
    /// `a = new`, of class `x` and `y` bytes.
    New,
    /// `a = new [b]`, of class `x`.
    NewArray,
    /// Tests `b` against class `x`, into `a`. `y` has the class seen.
    CheckCast,
    InstanceOf,
    /// On `a`.
    MonitorEnter,
    MonitorExit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum CallPath {
    /// Unresolved, waiting for a class to initialize, or with an appendix.
    General,
    Static,
    Direct,
    Virtual,
    Interface,
}

/// What each opcode byte means. The interpreter has a function for each, specialized by it.
pub(super) const OPCODES: [Opcode; 256] = {
    use BasicType::{Boolean, Byte, Char, Double, Float, Int, Long, Ref, Short};
    use BinaryOp::{Add, And, Compare, CompareNanGreater, Div, Mul, Or, Rem, Shl, Shr, Sub, Ushr, Xor};
    use Condition::{Eq, Ge, Gt, Le, Lt, Ne};
    use Opcode::*;

    let (mut table, mut count) = ([General; 256], 0);
    macro_rules! each {
        ($opcode:expr) => {{
            count += 1;
            table[count] = $opcode;
        }};
        ($opcode:expr, $name:ident in $items:expr $(, $other:ident in $others:expr)*) => {{
            let (items, mut index) = ($items, 0);
            while index < items.len() {
                let $name = items[index];
                each!($opcode $(, $other in $others)*);
                index += 1;
            }
        }};
    }
    let (integers, floats, both) = ([Kind::Int, Kind::Long], [Kind::Float, Kind::Double], [false, true]);
    let numbers = [Kind::Int, Kind::Long, Kind::Float, Kind::Double];
    each!(it, it in [Constant, Move, IncrementAndJump, Jump, Switch, Catch, ArrayLength, New, NewArray]);
    each!(it, it in [CheckCast, InstanceOf, MonitorEnter, MonitorExit]);
    each!(Return { is_reference }, is_reference in both);
    each!(Call(it), it in [CallPath::General, CallPath::Static, CallPath::Direct, CallPath::Virtual, CallPath::Interface]);
    each!(Binary { kind, op, is_immediate }, kind in integers, is_immediate in both,
          op in [Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Ushr, Compare]);
    each!(Binary { kind, op, is_immediate: false }, kind in floats, op in [Add, Sub, Mul, Div, Rem, Compare, CompareNanGreater]);
    each!(Negate(kind), kind in numbers);
    each!(Convert(from, to), from in numbers, to in [Int, Long, Float, Double]);
    each!(Convert(Kind::Int, to), to in [Boolean, Byte, Char, Short]);
    each!(Branch { kind, condition, is_immediate }, kind in integers, is_immediate in both, condition in [Eq, Ne, Lt, Ge, Gt, Le]);
    each!(Branch { kind: Kind::Ref, condition, is_immediate }, is_immediate in both, condition in [Eq, Ne]);
    each!(it, ty in [Boolean, Byte, Char, Short, Int, Long, Float, Double, Ref],
          it in [GetField(ty), PutField(ty), GetStatic(ty), PutStatic(ty), ArrayLoad(ty), ArrayStore(ty)]);
    table
};

impl Opcode {
    fn byte(self) -> u8 {
        static BYTES: LazyLock<HashMap<Opcode, u8>> =
            LazyLock::new(|| OPCODES.into_iter().zip(0..=u8::MAX).rev().collect());
        BYTES[&self]
    }
}

const RESOLVED: u8 = 1;
const SAW_NULL: u8 = 1 << 1;
const THREW: u8 = 1 << 2;
const SAW_SEVERAL_CLASSES: u8 = 1 << 3;

/// A branch leaves the fast path each time one of its counts reaches a multiple of this.
pub(super) const BRANCH_PERIOD: u16 = 256;

/// Racing threads may resolve an op twice, to the same thing: `x` and `y` first, then the opcode.
#[derive(Default)]
#[repr(C, align(16))]
pub struct Op {
    opcode: AtomicU8,
    flags: AtomicU8,
    pub(super) a: u16,
    pub(super) b: u16,
    pub(super) c: u16,
    x: AtomicU32,
    y: AtomicU32,
}

impl Op {
    pub(super) fn new(opcode: Opcode, [a, b, c]: [u16; 3], x: u32, y: u32) -> Op {
        Op { opcode: opcode.byte().into(), flags: 0.into(), a, b, c, x: x.into(), y: y.into() }
    }

    #[inline(always)]
    pub(super) fn opcode_byte(&self) -> u8 {
        self.opcode.load(Acquire)
    }

    pub(super) fn opcode(&self) -> Opcode {
        OPCODES[usize::from(self.opcode_byte())]
    }

    #[inline(always)]
    pub(super) fn x(&self) -> u32 {
        self.x.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn y(&self) -> u32 {
        self.y.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn set_y(&self, y: u32) {
        self.y.store(y, Relaxed);
    }

    /// `c:b`
    #[inline(always)]
    pub(super) fn wide(&self) -> u32 {
        u32::from(self.c) << 16 | u32::from(self.b)
    }

    pub(super) fn resolve(&self, opcode: Opcode, x: u32) {
        self.x.store(x, Release);
        self.flags.fetch_or(RESOLVED, Release);
        self.opcode.store(opcode.byte(), Release);
    }

    #[inline(always)]
    pub(super) fn offset(&'static self, bytes: i32) -> &'static Op {
        // SAFETY: offsets come from the decoder's targets, and the last instruction never falls through.
        unsafe { &*std::ptr::from_ref(self).wrapping_byte_offset(bytes as isize) }
    }

    #[inline(always)]
    pub(super) fn next(&'static self) -> &'static Op {
        self.offset(size_of::<Op>() as i32)
    }

    #[inline(always)]
    fn has(&self, flag: u8) -> bool {
        self.flags.load(Acquire) & flag != 0
    }

    #[inline(always)]
    fn note(&self, flag: u8) {
        if !self.has(flag) {
            self.flags.fetch_or(flag, Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn note_if_null(&self, bits: u64) {
        if !self.has(SAW_NULL) && bits == 0 {
            self.note(SAW_NULL);
        }
    }

    pub(super) fn note_thrown(&self) {
        self.note(THREW);
    }

    #[inline(always)]
    pub(super) fn note_class(&self, class: ClassId) {
        match self.y() {
            seen if seen == class.0 => {}
            0 => self.set_y(class.0),
            _ => self.note(SAW_SEVERAL_CLASSES),
        }
    }

    #[inline(always)]
    fn counter(&self, is_taken: bool) -> &AtomicU16 {
        // SAFETY: a jump or a branch uses `y` only as these two counters.
        unsafe { AtomicU16::from_ptr(self.y.as_ptr().cast::<u16>().add(is_taken.into())) }
    }

    /// True when the count reaches a multiple of [`BRANCH_PERIOD`].
    #[inline(always)]
    pub(super) fn count_branch(&self, is_taken: bool) -> bool {
        let count = self.counter(is_taken).load(Relaxed).wrapping_add(1);
        self.counter(is_taken).store(count, Relaxed);
        count.is_multiple_of(BRANCH_PERIOD)
    }

    /// Halves the counts before they can overflow, keeping their ratio and whether each is zero.
    pub(super) fn scale_branch_counts(&self) {
        let counters = [self.counter(false), self.counter(true)];
        if counters.iter().any(|counter| counter.load(Relaxed) > u16::MAX - 2 * BRANCH_PERIOD) {
            counters.iter().for_each(|counter| counter.store(counter.load(Relaxed).div_ceil(2), Relaxed));
        }
    }

    /// Whether an instruction that names a constant-pool entry has got as far as resolving it.
    pub fn is_resolved(&self) -> bool {
        self.has(RESOLVED)
    }

    /// The class that a cast, a type test or an allocation has resolved to.
    pub fn resolved_class(&self) -> Option<ClassId> {
        self.is_resolved().then(|| ClassId(self.x()))
    }

    pub fn resolved_constant(&self) -> Option<Loadable> {
        match self.opcode() {
            Opcode::Constant => Some(Loadable::Number(u64::from(self.y()) << 32 | u64::from(self.x()))),
            Opcode::GetStatic(_) => Some(Loadable::Reference(Root::at(self.x()))),
            _ => None,
        }
    }

    /// Whether a load or a call has given null, or a cast or a type test has been given it.
    pub fn saw_null(&self) -> bool {
        self.has(SAW_NULL)
    }

    /// Whether the instruction has thrown, or let through an exception from a callee.
    pub fn has_thrown(&self) -> bool {
        self.has(THREW)
    }

    /// At a cast or a type test, the object's class. At an access to an array of references, the array's.
    pub fn seen_class(&self) -> Option<ClassId> {
        Some(ClassId(self.y())).filter(|class| class.0 != 0)
    }

    /// Whether there were others after the [`Self::seen_class`].
    pub fn saw_several_classes(&self) -> bool {
        self.has(SAW_SEVERAL_CLASSES)
    }

    /// How often a jump or a branch was taken, and how often not. Both are halved as they near 2^16.
    pub fn branch_counts(&self) -> (u32, u32) {
        (self.counter(true).load(Relaxed).into(), self.counter(false).load(Relaxed).into())
    }

    /// How often a call was made.
    pub fn call_count(&self) -> u32 {
        self.y()
    }
}
