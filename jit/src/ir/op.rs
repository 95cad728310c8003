//! The operations of the IR, and what each may do.

use classfile::{BasicType, BinaryOp, Condition, Kind};
use report::DeoptReason;

use super::{CallId, KernelId, ShapeId, TableId, UnionId};
use crate::abi::{ClassId, HEADER_SIZE, Leaf};
use crate::convention::Helper;
use crate::host::{Effect, LeafFunction, ObjectId};

/// A comparison of two operands of one kind.
///
/// On integers the last four are unsigned. On floats they, and `Ne`, also hold when an operand is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
    Below,
    AboveEq,
    Above,
    BelowEq,
}

impl Test {
    pub fn negated(self, kind: Kind) -> Self {
        let opposite = match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Ge => Self::Lt,
            Self::Gt => Self::Le,
            Self::Le => Self::Gt,
            Self::Below => Self::AboveEq,
            Self::AboveEq => Self::Below,
            Self::Above => Self::BelowEq,
            Self::BelowEq => Self::Above,
        };
        if is_float(kind) { opposite.other_family() } else { opposite }
    }

    /// The same test with its operands exchanged.
    pub fn swapped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Lt => Self::Gt,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
            Self::Le => Self::Ge,
            Self::Below => Self::Above,
            Self::Above => Self::Below,
            Self::AboveEq => Self::BelowEq,
            Self::BelowEq => Self::AboveEq,
        }
    }

    /// Signed for unsigned and the reverse.
    pub fn other_family(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Lt => Self::Below,
            Self::Ge => Self::AboveEq,
            Self::Gt => Self::Above,
            Self::Le => Self::BelowEq,
            Self::Below => Self::Lt,
            Self::AboveEq => Self::Ge,
            Self::Above => Self::Gt,
            Self::BelowEq => Self::Le,
        }
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::Below | Self::AboveEq | Self::Above | Self::BelowEq)
    }

    /// Whether it holds of two operands as registers hold them.
    pub fn holds(self, kind: Kind, a: u64, b: u64) -> bool {
        self.accepts(match kind {
            Kind::Float => f32::from_bits(a as u32).partial_cmp(&f32::from_bits(b as u32)),
            Kind::Double => f64::from_bits(a).partial_cmp(&f64::from_bits(b)),
            Kind::Int if self.is_unsigned() => Some((a as u32).cmp(&(b as u32))),
            Kind::Int => Some((a as i32).cmp(&(b as i32))),
            Kind::Long if !self.is_unsigned() => Some((a as i64).cmp(&(b as i64))),
            Kind::Long | Kind::Ref => Some(a.cmp(&b)),
        })
    }

    /// Whether it holds of operands that are ordered so; `None` is for NaN.
    pub fn accepts(self, order: Option<std::cmp::Ordering>) -> bool {
        let Some(order) = order else { return self == Self::Ne || self.is_unsigned() };
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Lt | Self::Below => order.is_lt(),
            Self::Ge | Self::AboveEq => order.is_ge(),
            Self::Gt | Self::Above => order.is_gt(),
            Self::Le | Self::BelowEq => order.is_le(),
        }
    }
}

impl From<Condition> for Test {
    fn from(condition: Condition) -> Self {
        match condition {
            Condition::Eq => Self::Eq,
            Condition::Ne => Self::Ne,
            Condition::Lt => Self::Lt,
            Condition::Ge => Self::Ge,
            Condition::Gt => Self::Gt,
            Condition::Le => Self::Le,
        }
    }
}

pub fn is_float(kind: Kind) -> bool {
    matches!(kind, Kind::Float | Kind::Double)
}

/// Arithmetic beyond the binary bytecodes, with the meaning of the library method of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Math {
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Rint,
    Min,
    Max,
    Fma,
    MultiplyHigh,
    UnsignedMultiplyHigh,
    RotateLeft,
    LeadingZeros,
    TrailingZeros,
    BitCount,
    ReverseBytes,
    CompareUnsigned,
    /// 1 if the first is below the second, unsigned, and otherwise 0; in their own kind.
    Carry,
    /// The same bits as another kind of the same width.
    Reinterpret,
    /// `Int` to `Long` without the sign.
    ZeroExtend,
}

/// A set of memory locations. Accesses to different regions never overlap, `Any` aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    /// Never changes once it can be reached.
    Constant,
    /// A field at this offset that only constructors write.
    Final(u32),
    /// Like `Field`, but constant once it is not zero.
    Stable {
        offset: u32,
        dimensions: u8,
    },
    Field {
        holder: ClassId,
        offset: u32,
    },
    /// A leaf of a flat field that is not final.
    FlatField {
        holder: ClassId,
        offset: u32,
    },
    Static(u32),
    Element(BasicType),
    /// A leaf of the elements of flat arrays.
    FlatElement {
        class: ClassId,
        offset: u32,
    },
    /// Part of a box that nothing can have read yet.
    Fresh,
    /// A sequence lock, or what is read under one. In order with others of its kind, but no obstacle to the rest.
    Guarded,
    /// Anywhere, and in order with every other access.
    Any,
}

impl Region {
    /// Whether an access must happen exactly where it is, and as often.
    pub fn is_ordered(self) -> bool {
        matches!(self, Self::Guarded | Self::Any)
    }
}

/// The address `base + index * scale + offset`, and what is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub ty: BasicType,
    pub offset: i32,
    /// 0 if there is no index. An `Int` index is never negative.
    pub scale: u8,
    pub region: Region,
}

impl Access {
    pub fn at(ty: BasicType, offset: u32, region: Region) -> Self {
        Self { ty, offset: offset as i32, scale: 0, region }
    }

    /// A `ty` at any byte offset in an array of the primitive type `element`.
    pub fn raw_element(ty: BasicType, element: BasicType) -> Self {
        // One instruction accesses both `byte[]` and `boolean[]`.
        let element = if element == BasicType::Boolean { BasicType::Byte } else { element };
        Self { ty, offset: 0, scale: 1, region: Region::Element(element) }
    }

    /// A leaf of a value on the heap.
    pub fn leaf(leaf: Leaf) -> Self {
        let offset = HEADER_SIZE + leaf.offset;
        Self::at(leaf.ty, offset, Region::Final(offset))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// `(base, offset, expected, new)`, giving what was there.
    CompareExchange,
    /// `(base, offset, new)`
    Exchange,
    /// `(base, offset, addend)`
    Add,
}

/// An operation on two floats or two doubles in one register. The node's kind is that of each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Paired {
    /// The lower lane is at the access's address, and the upper one follows it.
    Load(Access),
    Store(Access),
    Binary(BinaryOp),
    /// Subtracts in the lower lane and adds in the upper.
    SubAdd,
    Math(Math),
    /// `(lower, upper)`, two scalars.
    Join,
    /// `(pair)`: for each lane of the result, whether it is the operand's upper one.
    Shuffle([bool; 2]),
}

/// Parts of a class record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Record {
    Flags,
    Element,
    Mirror,
}

/// Classes and methods are `Int`s that hold the address of their record. Operands are in parentheses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    // These float: they are in no block, and mean the same wherever their operands are available.
    Const(u64),
    Object(ObjectId),
    /// The address of the `ThreadContext`.
    Thread,
    /// `(handle, leaves...)`: a scalarized value, or null. After `box`, only frame states hold these.
    Value(ClassId),
    /// `(handle, class, leaves...)`: the same for a value of one of several classes.
    OneOf(UnionId),
    /// `(locks, fields...)`: an object that was never allocated, in a frame state.
    Virtual(ShapeId),

    Parameter(u16),
    /// One operand for each predecessor.
    Phi,
    /// `(call)`: one word of its result.
    Result(u16),
    /// Takes the pending exception.
    Exception,

    /// A divisor is never zero.
    Binary(BinaryOp),
    Math(Math),
    Convert(BasicType),
    /// `(left, right)`: 1 or 0.
    Test(Test),
    /// `(left, right, if_so, if_not)`
    Select(Test),
    /// `(null marker)`: the handle of a flat value.
    MarkerHandle,
    /// `(value)`: its handle. A reference to the heap is its own.
    Handle,
    /// `(reference)`: itself, or for null something whose fields all read as zero.
    OrZeroes,
    /// `(reference)`: itself, but certainly on the heap.
    Boxed,

    ClassOf,
    Length,
    Record(Record),
    /// `(class, target)`: equal to `target` exactly if `class` is a subtype of it.
    Supertype,
    /// `(class, interface)`: the address of the `SupertypeEntry`.
    SupertypeEntry,
    /// `(base, [index])`
    Load(Access),
    /// `(base, [index], value)`
    Store(Access),
    Atomic(Atomic, BasicType),
    /// Keeps accesses from moving across it; if `true`, in the processor too.
    Fence(bool),
    /// `(base, offset)`: the address of the sequence lock of a flat value.
    SequenceLock,
    /// `(base, offset)`: the same, once no other thread can write there. That may have made it odd.
    SequenceAcquire,
    /// `(object)`: keeps it reachable until here.
    KeepAlive,

    New(ClassId),
    /// `(length)`
    NewArray(ClassId),
    MonitorEnter,
    MonitorExit,
    /// `(method, arguments...)`
    Call(CallId),
    Helper(Helper),
    /// Its `Long` arguments may point into objects.
    Leaf(LeafFunction),
    /// `(base, offset)`: an address that must not be kept across a safepoint.
    Interior,
    /// `(passes, pointers..., inputs...)`: makes some of the passes, and gives how many are left. Each reduction is a
    /// `Result`.
    Vector(KernelId),
    Paired(Paired),
    /// `(pair)`: one of its scalars.
    Lane {
        is_upper: bool,
    },
    Poll,

    /// `(left, right)`: deoptimizes unless the test holds.
    Guard(Test, DeoptReason),
    /// No code: offers its state to allocations that are placed after it.
    Checkpoint,
    /// No code: the state on entering the loop that this block precedes, for hoisted guards.
    LoopEntry,

    Jump,
    /// `(left, right)`: to the first successor if the test holds.
    Branch(Test),
    /// `(index)`, which is within the table.
    Switch(TableId),
    /// To the second successor if the node before threw.
    Catch,
    Return,
    /// `(exception)`: throws to the caller or, if there is a state, in the interpreter.
    Throw,
    Deopt(DeoptReason),
    Unreachable,
}

impl Op {
    pub fn floats(self) -> bool {
        matches!(self, Self::Const(_) | Self::Object(_) | Self::Thread | Self::Virtual(_)) || self.is_scalarized()
    }

    /// Whether it is a value whose handle is its first operand.
    pub fn is_scalarized(self) -> bool {
        matches!(self, Self::Value(_) | Self::OneOf(_))
    }

    pub fn is_terminator(self) -> bool {
        use Op::*;
        matches!(self, Jump | Branch(_) | Switch(_) | Catch | Return | Throw | Deopt(_) | Unreachable)
    }

    /// Whether equal operands give an equal result, with no effect. It may still rely on an earlier check.
    pub fn is_pure(self) -> bool {
        use Op::*;
        match self {
            Binary(_) | Math(_) | Convert(_) | Test(_) | Select(_) | MarkerHandle | Handle | OrZeroes => true,
            ClassOf | Length | Record(_) | Supertype | SupertypeEntry | Lane { .. } => true,
            Paired(op) => !matches!(op, self::Paired::Load(_) | self::Paired::Store(_)),
            Load(access) => access.region == Region::Constant,
            Leaf(LeafFunction::Routine(routine)) => routine.effect == Effect::Pure,
            Leaf(function) => matches!(function, LeafFunction::FloatRemainder | LeafFunction::DoubleRemainder),
            _ => false,
        }
    }

    /// Whether it can go when nothing uses it.
    pub fn is_removable(self) -> bool {
        use Op::*;
        match self {
            Load(access) | Paired(self::Paired::Load(access)) => !access.region.is_ordered(),
            Helper(helper) => helper.exception_class().is_some(),
            Phi | Parameter(_) | Result(_) | New(_) | NewArray(_) | Boxed | SequenceLock | Interior => true,
            _ => self.is_pure() || self.floats(),
        }
    }

    /// Whether the program could tell if it ran twice, so that no earlier state can be resumed after it.
    pub fn has_side_effect(self) -> bool {
        use Op::*;
        match self {
            Store(access) | Paired(self::Paired::Store(access)) => access.region != Region::Fresh,
            Atomic(..) | SequenceAcquire | MonitorEnter | MonitorExit | Call(_) | Helper(_) | Exception => true,
            Vector(_) => true,
            Leaf(LeafFunction::Routine(routine)) => routine.effect == Effect::Writes,
            Leaf(function) => matches!(function, LeafFunction::TryArrayCopy | LeafFunction::MoveBytes),
            _ => false,
        }
    }

    /// The region whose earlier loads are no longer good after it.
    pub fn overwrites(self) -> Option<Region> {
        use Op::*;
        match self {
            Store(access) | Paired(self::Paired::Store(access)) => {
                Some(access.region).filter(|&region| region != Region::Fresh)
            }
            Load(access) => Some(access.region).filter(|&region| region == Region::Any),
            Fence(_) => Some(Region::Any),
            Exception | SequenceAcquire => None,
            _ => self.has_side_effect().then_some(Region::Any),
        }
    }

    /// Whether the collector can run during it.
    pub fn is_safepoint(self) -> bool {
        use Op::*;
        matches!(self, New(_) | NewArray(_) | MonitorEnter | MonitorExit | Call(_) | Helper(_) | Poll | SequenceAcquire)
    }

    /// The comparison that it makes of its first two operands.
    pub fn test(self) -> Option<Test> {
        match self {
            Self::Test(test) | Self::Select(test) | Self::Guard(test, _) | Self::Branch(test) => Some(test),
            _ => None,
        }
    }

    pub fn with_test(self, test: Test) -> Self {
        match self {
            Self::Test(_) => Self::Test(test),
            Self::Select(_) => Self::Select(test),
            Self::Guard(_, reason) => Self::Guard(test, reason),
            Self::Branch(_) => Self::Branch(test),
            other => other,
        }
    }
}
