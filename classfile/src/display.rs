//! The decoded form as text.

use crate::{Decoded, Instruction, Kind, Operand, Pc, PoolIndex, Reg};
use std::fmt::{Debug, Display, Formatter, Result};

impl Display for Reg {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "r{}", self.0)
    }
}

impl Display for Pc {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "@{}", self.0)
    }
}

impl Display for PoolIndex {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "#{}", self.0)
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Reg(reg) => write!(f, "{reg}"),
            Self::Immediate(value) => write!(f, "{value}"),
        }
    }
}

fn word(variant: impl Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn list(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if let Some((dst, _)) = self.def() {
            write!(f, "{dst} = ")?;
        }
        match self {
            Self::Constant { kind: Kind::Int, bits, .. } => write!(f, "int {}", *bits as i32),
            Self::Constant { kind: Kind::Long, bits, .. } => write!(f, "long {}", *bits as i64),
            Self::Constant { kind: Kind::Float, bits, .. } => write!(f, "float {:?}", f32::from_bits(*bits as u32)),
            Self::Constant { kind: Kind::Double, bits, .. } => write!(f, "double {:?}", f64::from_bits(*bits)),
            Self::Constant { kind: Kind::Ref, .. } => write!(f, "null"),
            Self::LoadConstant { kind, index, .. } => write!(f, "constant.{} {index}", word(kind)),
            Self::Move { kind, src, .. } => write!(f, "move.{} {src}", word(kind)),
            Self::Binary { kind, op, left, right, .. } => write!(f, "{}.{} {left}, {right}", word(op), word(kind)),
            Self::Negate { kind, src, .. } => write!(f, "negate.{} {src}", word(kind)),
            Self::Convert { from, to, src, .. } => write!(f, "convert.{}.{} {src}", word(from), word(to)),
            Self::Jump { target } => write!(f, "jump {target}"),
            Self::Branch { kind, condition, left, right, target } => {
                write!(f, "if {}.{} {left}, {right} jump {target}", word(condition), word(kind))
            }
            Self::Switch { key, table } => {
                let cases = list(table.cases.iter().map(|(key, target)| format!("{key}: {target}")));
                write!(f, "switch {key} [{cases}] else {}", table.default)
            }
            Self::Return { value: None } => write!(f, "return"),
            Self::Return { value: Some((src, kind)) } => write!(f, "return.{} {src}", word(kind)),
            Self::Throw { exception } => write!(f, "throw {exception}"),
            Self::Catch { .. } => write!(f, "catch"),
            Self::Invoke(call) => {
                let arguments = list(call.arguments.iter().map(|(reg, _)| reg));
                write!(f, "invoke.{} {}({arguments})", word(call.kind), call.method)
            }
            Self::GetField { ty, object, field, .. } => write!(f, "get.{} {object}.{field}", word(ty)),
            Self::PutField { src, ty, object, field } => write!(f, "put.{} {object}.{field}, {src}", word(ty)),
            Self::GetStatic { ty, field, .. } => write!(f, "get.{} {field}", word(ty)),
            Self::PutStatic { src, ty, field } => write!(f, "put.{} {field}, {src}", word(ty)),
            Self::ArrayLoad { ty, array, index, .. } => write!(f, "load.{} {array}[{index}]", word(ty)),
            Self::ArrayStore { src, ty, array, index } => write!(f, "store.{} {array}[{index}], {src}", word(ty)),
            Self::ArrayLength { array, .. } => write!(f, "length {array}"),
            Self::New { class, .. } => write!(f, "new {class}"),
            Self::NewPrimitiveArray { element, length, .. } => write!(f, "new {}[{length}]", word(element)),
            Self::NewReferenceArray { element, length, .. } => write!(f, "new {element}[{length}]"),
            Self::NewMultiArray { class, lengths, .. } => write!(f, "new.multi {class}[{}]", list(lengths.iter())),
            Self::CheckCast { object, class } => write!(f, "cast {object}, {class}"),
            Self::InstanceOf { object, class, .. } => write!(f, "instanceof {object}, {class}"),
            Self::MonitorEnter { object } => write!(f, "lock {object}"),
            Self::MonitorExit { object } => write!(f, "unlock {object}"),
        }
    }
}

impl Display for Decoded {
    fn fmt(&self, f: &mut Formatter) -> Result {
        for (pc, instruction) in self.instructions.iter().enumerate() {
            writeln!(f, "{pc}: {instruction}")?;
        }
        for handler in &self.handlers {
            let class = handler.class.map_or("any".to_owned(), |class| class.to_string());
            writeln!(f, "try {}..{} catch {class} {}", handler.start, handler.end, handler.target)?;
        }
        Ok(())
    }
}
