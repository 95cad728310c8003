//! What each instruction reads and writes, and where control goes after it.

use crate::{BasicType, BinaryOp, Condition, Decoded, Handler, Instruction, InvokeKind, Kind, Operand, Pc, Reg};

impl Kind {
    /// The widest type of this kind.
    pub fn basic_type(self) -> BasicType {
        match self {
            Self::Int => BasicType::Int,
            Self::Long => BasicType::Long,
            Self::Float => BasicType::Float,
            Self::Double => BasicType::Double,
            Self::Ref => BasicType::Ref,
        }
    }

    /// How many of the bytecode's local or stack slots it takes.
    pub(crate) fn slots(self) -> usize {
        if matches!(self, Self::Long | Self::Double) { 2 } else { 1 }
    }
}

impl InvokeKind {
    pub fn has_receiver(self) -> bool {
        !matches!(self, Self::Static | Self::Dynamic)
    }
}

impl BinaryOp {
    pub fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor)
    }

    /// The kind of the right operand, given that of the left one.
    pub fn right_kind(self, left: Kind) -> Kind {
        if matches!(self, Self::Shl | Self::Shr | Self::Ushr) { Kind::Int } else { left }
    }

    pub fn result_kind(self, left: Kind) -> Kind {
        if matches!(self, Self::Compare | Self::CompareNanGreater) { Kind::Int } else { left }
    }
}

impl Condition {
    /// The same test with its operands exchanged.
    pub fn swapped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Lt => Self::Gt,
            Self::Ge => Self::Le,
            Self::Gt => Self::Lt,
            Self::Le => Self::Ge,
        }
    }
}

impl Instruction {
    /// Visits the registers that it reads.
    pub fn uses(&self, mut visit: impl FnMut(Reg, Kind)) {
        match *self {
            Self::Constant { .. }
            | Self::LoadConstant { .. }
            | Self::Jump { .. }
            | Self::Return { value: None }
            | Self::Catch { .. }
            | Self::GetStatic { .. }
            | Self::New { .. } => {}
            Self::Move { kind, src, .. }
            | Self::Negate { kind, src, .. }
            | Self::Convert { from: kind, src, .. }
            | Self::Return { value: Some((src, kind)) } => visit(src, kind),
            Self::Binary { kind, left, right: Operand::Immediate(_), .. }
            | Self::Branch { kind, left, right: Operand::Immediate(_), .. } => visit(left, kind),
            Self::Binary { kind, op, left, right: Operand::Reg(right), .. } => {
                visit(left, kind);
                visit(right, op.right_kind(kind));
            }
            Self::Branch { kind, left, right: Operand::Reg(right), .. } => {
                visit(left, kind);
                visit(right, kind);
            }
            Self::Switch { key: int, .. }
            | Self::NewPrimitiveArray { length: int, .. }
            | Self::NewReferenceArray { length: int, .. } => visit(int, Kind::Int),
            Self::Throw { exception: object }
            | Self::GetField { object, .. }
            | Self::ArrayLength { array: object, .. }
            | Self::CheckCast { object, .. }
            | Self::InstanceOf { object, .. }
            | Self::MonitorEnter { object }
            | Self::MonitorExit { object } => visit(object, Kind::Ref),
            Self::Invoke(ref call) => call.arguments.iter().for_each(|&(reg, kind)| visit(reg, kind)),
            Self::PutField { src, ty, object, .. } => {
                visit(object, Kind::Ref);
                visit(src, ty.kind());
            }
            Self::PutStatic { src, ty, .. } => visit(src, ty.kind()),
            Self::ArrayLoad { array, index, .. } => {
                visit(array, Kind::Ref);
                visit(index, Kind::Int);
            }
            Self::ArrayStore { src, ty, array, index } => {
                visit(array, Kind::Ref);
                visit(index, Kind::Int);
                visit(src, ty.kind());
            }
            Self::NewMultiArray { ref lengths, .. } => lengths.iter().for_each(|&length| visit(length, Kind::Int)),
        }
    }
}

/// One table for the shared and the mutable view of an instruction's result.
macro_rules! result_of {
    ($instruction:expr, $borrow:ident) => {
        match $instruction {
            Instruction::Constant { dst, kind, .. }
            | Instruction::LoadConstant { dst, kind, .. }
            | Instruction::Move { dst, kind, .. }
            | Instruction::Negate { dst, kind, .. } => Some((dst, *kind)),
            Instruction::Binary { dst, kind, op, .. } => Some((dst, op.result_kind(*kind))),
            Instruction::Convert { dst, to: ty, .. }
            | Instruction::GetField { dst, ty, .. }
            | Instruction::GetStatic { dst, ty, .. }
            | Instruction::ArrayLoad { dst, ty, .. } => Some((dst, ty.kind())),
            Instruction::ArrayLength { dst, .. } | Instruction::InstanceOf { dst, .. } => Some((dst, Kind::Int)),
            Instruction::Catch { dst }
            | Instruction::New { dst, .. }
            | Instruction::NewPrimitiveArray { dst, .. }
            | Instruction::NewReferenceArray { dst, .. }
            | Instruction::NewMultiArray { dst, .. } => Some((dst, Kind::Ref)),
            Instruction::Invoke(call) => call.result.$borrow().map(|(dst, kind)| (dst, *kind)),
            _ => None,
        }
    };
}

impl Instruction {
    /// The register that it writes.
    pub fn def(&self) -> Option<(Reg, Kind)> {
        result_of!(self, as_ref).map(|(dst, kind)| (*dst, kind))
    }

    pub(crate) fn dst_mut(&mut self) -> Option<&mut Reg> {
        result_of!(self, as_mut).map(|(dst, _)| dst)
    }

    /// Visits the places that it jumps to, a switch's default last. They may repeat.
    pub fn targets(&self, mut visit: impl FnMut(Pc)) {
        match self {
            Self::Jump { target } | Self::Branch { target, .. } => visit(*target),
            Self::Switch { table, .. } => {
                table.cases.iter().for_each(|&(_, target)| visit(target));
                visit(table.default);
            }
            _ => {}
        }
    }

    pub fn falls_through(&self) -> bool {
        !matches!(self, Self::Jump { .. } | Self::Switch { .. } | Self::Return { .. } | Self::Throw { .. })
    }

    pub fn can_throw(&self) -> bool {
        match self {
            Self::Binary { kind: Kind::Int | Kind::Long, op: BinaryOp::Div | BinaryOp::Rem, right, .. } => {
                matches!(right, Operand::Reg(_) | Operand::Immediate(0))
            }
            Self::Constant { .. }
            | Self::Move { .. }
            | Self::Binary { .. }
            | Self::Negate { .. }
            | Self::Convert { .. }
            | Self::Jump { .. }
            | Self::Branch { .. }
            | Self::Switch { .. }
            | Self::Return { .. }
            | Self::Catch { .. } => false,
            _ => true,
        }
    }
}

impl Decoded {
    /// The handlers that cover an instruction, in the order to try them.
    pub fn handlers_at(&self, pc: Pc) -> impl Iterator<Item = &Handler> {
        self.handlers.iter().filter(move |handler| (handler.start..handler.end).contains(&pc))
    }
}
