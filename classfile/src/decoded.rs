//! The register form that the interpreter, the compiler, the collector and deoptimization all read.
//!
//! Locals and stack slots are registers of 64 bits, whatever they hold. Parameter `n` arrives in
//! register `n`, the receiver first. Loads, stores and stack shuffles are folded into their
//! neighbours or become moves, subroutines are inlined, and a `synchronized` method locks and unlocks
//! with explicit instructions. Every instruction reads all its operands before it writes `dst`, and
//! one that throws leaves `dst` alone.

/// A register of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(pub u16);

/// An index into [`Decoded::instructions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pc(pub u32);

/// An offset into a method's bytecode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Bci(pub u16);

/// An index into the constant pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PoolIndex(pub u16);

/// What a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Int,
    Long,
    Float,
    Double,
    Ref,
}

/// What a field, an array element or a parameter holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BasicType {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Ref,
}

impl BasicType {
    pub const fn kind(self) -> Kind {
        match self {
            Self::Boolean | Self::Byte | Self::Char | Self::Short | Self::Int => Kind::Int,
            Self::Long => Kind::Long,
            Self::Float => Kind::Float,
            Self::Double => Kind::Double,
            Self::Ref => Kind::Ref,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Reg(Reg),
    /// Only for `Int` and `Long` operations, which sign-extend it, and as 0 for the null reference.
    Immediate(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    /// The right operand of a shift is always an `Int`.
    Shl,
    Shr,
    Ushr,
    /// Gives the `Int` -1, 0 or 1; -1 if an operand is NaN.
    Compare,
    /// As `Compare`, but 1 if an operand is NaN.
    CompareNanGreater,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    Static,
    Special,
    Virtual,
    Interface,
    Dynamic,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub kind: InvokeKind,
    pub method: PoolIndex,
    /// One per parameter, the receiver first.
    pub arguments: Box<[(Reg, Kind)]>,
    pub result: Option<(Reg, Kind)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Switch {
    /// Sorted by key.
    pub cases: Box<[(i32, Pc)]>,
    pub default: Pc,
}

#[derive(Clone, Debug, PartialEq)]
#[rustfmt::skip]
pub enum Instruction {
    /// A number by its bits (`Int` and `Float` zero-extended), or null.
    Constant { dst: Reg, kind: Kind, bits: u64 },
    /// A string, class, method type, method handle or dynamic constant.
    LoadConstant { dst: Reg, kind: Kind, index: PoolIndex },
    Move { dst: Reg, kind: Kind, src: Reg },
    Binary { dst: Reg, kind: Kind, op: BinaryOp, left: Reg, right: Operand },
    Negate { dst: Reg, kind: Kind, src: Reg },
    /// `to` is narrower than `Int` only when `from` is `Int`. `Boolean` keeps the lowest bit.
    Convert { dst: Reg, from: Kind, to: BasicType, src: Reg },

    Jump { target: Pc },
    /// `kind` is `Int`, `Long` (an `lcmp` and its test) or `Ref`.
    Branch { kind: Kind, condition: Condition, left: Reg, right: Operand, target: Pc },
    Switch { key: Reg, table: Box<Switch> },
    Return { value: Option<(Reg, Kind)> },
    Throw { exception: Reg },
    /// The first instruction of every handler, and reached in no other way: receives the exception.
    Catch { dst: Reg },
    Invoke(Box<Call>),

    GetField { dst: Reg, ty: BasicType, object: Reg, field: PoolIndex },
    PutField { src: Reg, ty: BasicType, object: Reg, field: PoolIndex },
    GetStatic { dst: Reg, ty: BasicType, field: PoolIndex },
    PutStatic { src: Reg, ty: BasicType, field: PoolIndex },
    /// `Byte` also stands for `Boolean`, here and in `ArrayStore`.
    ArrayLoad { dst: Reg, ty: BasicType, array: Reg, index: Reg },
    ArrayStore { src: Reg, ty: BasicType, array: Reg, index: Reg },
    ArrayLength { dst: Reg, array: Reg },

    New { dst: Reg, class: PoolIndex },
    NewPrimitiveArray { dst: Reg, element: BasicType, length: Reg },
    NewReferenceArray { dst: Reg, element: PoolIndex, length: Reg },
    NewMultiArray { dst: Reg, class: PoolIndex, lengths: Box<[Reg]> },
    CheckCast { object: Reg, class: PoolIndex },
    InstanceOf { dst: Reg, object: Reg, class: PoolIndex },
    MonitorEnter { object: Reg },
    MonitorExit { object: Reg },
}

/// An exception handler for the instructions in `start..end`. The first one that matches wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub start: Pc,
    pub end: Pc,
    pub target: Pc,
    /// `None` catches everything.
    pub class: Option<PoolIndex>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decoded {
    pub instructions: Box<[Instruction]>,
    /// The bytecode that each instruction came from.
    pub bcis: Box<[Bci]>,
    pub handlers: Box<[Handler]>,
    pub register_count: u16,
}
