//! The two hundred opcodes, read as a few dozen operations. Nothing else in the crate knows their numbers.

use crate::reader::Reader;
use crate::{BasicType, BinaryOp, Condition, InvokeKind, Kind, PoolIndex};

/// Why code is refused. The caller adds where.
pub(crate) type Fault = &'static str;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FieldAccess {
    GetStatic,
    PutStatic,
    GetField,
    PutField,
}

/// Jump targets are offsets from the start of the code.
#[derive(Clone, Copy, Debug, PartialEq)]
#[rustfmt::skip]
pub(crate) enum Op<'a> {
    Nop,
    Constant(Kind, u64),
    LoadConstant { index: PoolIndex, slots: usize },
    Load(Kind, u16),
    Store(Kind, u16),
    Increment(u16, i16),
    ArrayLoad(BasicType),
    ArrayStore(BasicType),
    Pop { slots: usize },
    /// Copies the top `slots` slots to below the `under` slots that follow them.
    Dup { slots: usize, under: usize },
    Swap,
    Binary(BinaryOp, Kind),
    Negate(Kind),
    Convert(Kind, BasicType),
    If { kind: Kind, condition: Condition, against_zero: bool, target: usize },
    Goto(usize),
    Jsr(usize),
    Ret(u16),
    Switch(SwitchTable<'a>),
    Return(Option<Kind>),
    Field(FieldAccess, PoolIndex),
    /// `extra` is the two bytes after the index of an interface or dynamic call.
    Invoke { kind: InvokeKind, index: PoolIndex, extra: u16 },
    New(PoolIndex),
    NewPrimitiveArray(BasicType),
    NewReferenceArray(PoolIndex),
    NewMultiArray(PoolIndex, u8),
    ArrayLength,
    Throw,
    CheckCast(PoolIndex),
    InstanceOf(PoolIndex),
    MonitorEnter,
    MonitorExit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SwitchTable<'a> {
    pub default: usize,
    bci: u32,
    /// The first key of a `tableswitch`.
    low: Option<i32>,
    rows: &'a [u8],
}

impl<'a> SwitchTable<'a> {
    fn read(reader: &mut Reader<'a>, bci: usize, is_dense: bool) -> Option<Self> {
        reader.take(3 - bci % 4)?;
        let default = relative(bci, reader.i32()?);
        let (low, size) = if is_dense {
            let (low, high) = (reader.i32()?, reader.i32()?);
            (Some(low), (usize::try_from(i64::from(high) - i64::from(low)).ok()? + 1) * 4)
        } else {
            (None, usize::try_from(reader.i32()?).ok()? * 8)
        };
        Some(Self { default, bci: bci as u32, low, rows: reader.take(size)? })
    }

    pub fn cases(self) -> impl Iterator<Item = (i32, usize)> {
        let mut reader = Reader::new(self.rows);
        (0..).map_while(move |row| {
            let key = self.low.map_or_else(|| reader.i32(), |low| Some(low.wrapping_add(row)))?;
            Some((key, relative(self.bci as usize, reader.i32()?)))
        })
    }
}

/// A target before the start wraps round to far past the end.
fn relative(bci: usize, offset: i32) -> usize {
    bci.wrapping_add_signed(offset as isize)
}

impl Op<'_> {
    /// Visits the places that it names. A `ret` names none.
    pub fn targets(&self, mut visit: impl FnMut(usize)) {
        match *self {
            Self::If { target, .. } | Self::Goto(target) | Self::Jsr(target) => visit(target),
            Self::Switch(table) => {
                table.cases().for_each(|(_, target)| visit(target));
                visit(table.default);
            }
            _ => {}
        }
    }

    /// Stops visiting at the first error.
    pub fn try_targets<E>(&self, mut visit: impl FnMut(usize) -> Result<(), E>) -> Result<(), E> {
        let mut result = Ok(());
        self.targets(|target| {
            if result.is_ok() {
                result = visit(target);
            }
        });
        result
    }

    pub fn falls_through(&self) -> bool {
        !matches!(self, Self::Goto(_) | Self::Jsr(_) | Self::Ret(_) | Self::Switch(_) | Self::Return(_) | Self::Throw)
    }

    /// The local slots that it overwrites with a new value.
    pub fn stored_slots(&self) -> std::ops::Range<usize> {
        match *self {
            Self::Store(kind, slot) => slot.into()..usize::from(slot) + kind.slots(),
            _ => 0..0,
        }
    }
}

/// The operation at `bci`, and the offset of the next.
#[inline]
pub(crate) fn read(code: &[u8], bci: usize) -> Result<(Op<'_>, usize), Fault> {
    let rest = code.get(bci..).filter(|rest| !rest.is_empty()).ok_or("Control flow falls through code end")?;
    let mut reader = Reader::new(rest);
    let op = read_op(&mut reader, bci).ok_or("Bad instruction")?;
    Ok((op, code.len() - reader.rest.len()))
}

/// Each operation with its offset and the next one's, up to the first that is malformed.
pub(crate) fn operations(code: &[u8]) -> impl Iterator<Item = (usize, Op<'_>, usize)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (op, end) = read(code, next).ok()?;
        Some((std::mem::replace(&mut next, end), op, end))
    })
}

#[inline]
fn read_op<'a>(reader: &mut Reader<'a>, bci: usize) -> Option<Op<'a>> {
    use BasicType as T;
    use BinaryOp as B;
    use Condition::{Eq, Ge, Gt, Le, Lt, Ne};
    const KINDS: [Kind; 5] = [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Ref];
    const ELEMENTS: [T; 8] = [T::Int, T::Long, T::Float, T::Double, T::Ref, T::Byte, T::Char, T::Short];
    const NEW_ELEMENTS: [T; 8] = [T::Boolean, T::Char, T::Float, T::Double, T::Byte, T::Short, T::Int, T::Long];
    const CONVERSIONS: [T; 12] = [
        T::Long,
        T::Float,
        T::Double,
        T::Int,
        T::Float,
        T::Double,
        T::Int,
        T::Long,
        T::Double,
        T::Int,
        T::Long,
        T::Float,
    ];
    const CONDITIONS: [Condition; 6] = [Eq, Ne, Lt, Ge, Gt, Le];
    const ACCESSES: [FieldAccess; 4] =
        [FieldAccess::GetStatic, FieldAccess::PutStatic, FieldAccess::GetField, FieldAccess::PutField];
    const INVOKES: [InvokeKind; 5] =
        [InvokeKind::Virtual, InvokeKind::Special, InvokeKind::Static, InvokeKind::Interface, InvokeKind::Dynamic];

    let int = |value: i32| Op::Constant(Kind::Int, (value as u32).into());
    let near = |reader: &mut Reader| Some(relative(bci, (reader.u16()? as i16).into()));
    let branch = |reader: &mut Reader, kind, condition: usize, against_zero| {
        Some(Op::If { kind, condition: CONDITIONS[condition], against_zero, target: near(reader)? })
    };
    let opcode = usize::from(reader.u8()?);
    Some(match opcode {
        0 => Op::Nop,
        1 => Op::Constant(Kind::Ref, 0),
        2..=8 => int(opcode as i32 - 3),
        9..=10 => Op::Constant(Kind::Long, opcode as u64 - 9),
        11..=13 => Op::Constant(Kind::Float, ((opcode - 11) as f32).to_bits().into()),
        14..=15 => Op::Constant(Kind::Double, ((opcode - 14) as f64).to_bits()),
        16 => int((reader.u8()? as i8).into()),
        17 => int((reader.u16()? as i16).into()),
        18 => Op::LoadConstant { index: PoolIndex(reader.u8()?.into()), slots: 1 },
        19..=20 => Op::LoadConstant { index: reader.index()?, slots: opcode - 18 },
        21..=25 => Op::Load(KINDS[opcode - 21], reader.u8()?.into()),
        26..=45 => Op::Load(KINDS[(opcode - 26) / 4], (opcode as u16 - 26) % 4),
        46..=53 => Op::ArrayLoad(ELEMENTS[opcode - 46]),
        54..=58 => Op::Store(KINDS[opcode - 54], reader.u8()?.into()),
        59..=78 => Op::Store(KINDS[(opcode - 59) / 4], (opcode as u16 - 59) % 4),
        79..=86 => Op::ArrayStore(ELEMENTS[opcode - 79]),
        87..=88 => Op::Pop { slots: opcode - 86 },
        89..=94 => Op::Dup { slots: (opcode - 89) / 3 + 1, under: (opcode - 89) % 3 },
        95 => Op::Swap,
        96..=115 => Op::Binary([B::Add, B::Sub, B::Mul, B::Div, B::Rem][(opcode - 96) / 4], KINDS[opcode % 4]),
        116..=119 => Op::Negate(KINDS[opcode % 4]),
        120..=131 => {
            Op::Binary([B::Shl, B::Shr, B::Ushr, B::And, B::Or, B::Xor][(opcode - 120) / 2], KINDS[opcode % 2])
        }
        132 => Op::Increment(reader.u8()?.into(), (reader.u8()? as i8).into()),
        133..=144 => Op::Convert(KINDS[(opcode - 133) / 3], CONVERSIONS[opcode - 133]),
        145..=147 => Op::Convert(Kind::Int, [T::Byte, T::Char, T::Short][opcode - 145]),
        148 => Op::Binary(B::Compare, Kind::Long),
        149..=152 => Op::Binary([B::CompareNanGreater, B::Compare][opcode % 2], KINDS[2 + (opcode - 149) / 2]),
        153..=158 => branch(reader, Kind::Int, opcode - 153, true)?,
        159..=164 => branch(reader, Kind::Int, opcode - 159, false)?,
        165..=166 => branch(reader, Kind::Ref, opcode - 165, false)?,
        167 => Op::Goto(near(reader)?),
        168 => Op::Jsr(near(reader)?),
        169 => Op::Ret(reader.u8()?.into()),
        170..=171 => Op::Switch(SwitchTable::read(reader, bci, opcode == 170)?),
        172..=176 => Op::Return(Some(KINDS[opcode - 172])),
        177 => Op::Return(None),
        178..=181 => Op::Field(ACCESSES[opcode - 178], reader.index()?),
        182..=184 => Op::Invoke { kind: INVOKES[opcode - 182], index: reader.index()?, extra: 0 },
        185..=186 => Op::Invoke { kind: INVOKES[opcode - 182], index: reader.index()?, extra: reader.u16()? },
        187 => Op::New(reader.index()?),
        188 => Op::NewPrimitiveArray(*NEW_ELEMENTS.get(usize::from(reader.u8()?.checked_sub(4)?))?),
        189 => Op::NewReferenceArray(reader.index()?),
        190 => Op::ArrayLength,
        191 => Op::Throw,
        192 => Op::CheckCast(reader.index()?),
        193 => Op::InstanceOf(reader.index()?),
        194 => Op::MonitorEnter,
        195 => Op::MonitorExit,
        196 => match usize::from(reader.u8()?) {
            load @ 21..=25 => Op::Load(KINDS[load - 21], reader.u16()?),
            store @ 54..=58 => Op::Store(KINDS[store - 54], reader.u16()?),
            132 => Op::Increment(reader.u16()?, reader.u16()? as i16),
            169 => Op::Ret(reader.u16()?),
            _ => return None,
        },
        197 => Op::NewMultiArray(reader.index()?, reader.u8()?),
        198..=199 => branch(reader, Kind::Ref, opcode - 198, true)?,
        200 => Op::Goto(relative(bci, reader.i32()?)),
        201 => Op::Jsr(relative(bci, reader.i32()?)),
        _ => return None,
    })
}
