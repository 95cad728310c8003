//! The operands of the instruction that is being put together.

use classfile::Kind;
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, PReg, VReg};

use super::assembler::Size;
use super::lower::Lowering;
use super::machine::{Slot, Source};
use crate::ir::Value;

impl Lowering<'_> {
    fn operand(&mut self, vreg: VReg, constraint: OperandConstraint, kind: OperandKind, position: OperandPos) -> Slot {
        self.operands.push(Operand::new(vreg, constraint, kind, position));
        Slot(self.operands.len() as u16 - 1)
    }

    pub fn input(&mut self, value: Value, constraint: OperandConstraint, position: OperandPos) -> Slot {
        let vreg = self.vreg_of(value);
        self.operand(vreg, constraint, OperandKind::Use, position)
    }

    pub fn reg(&mut self, value: Value) -> Slot {
        self.input(value, OperandConstraint::Reg, OperandPos::Early)
    }

    /// In a register that no output or clobber shares.
    pub fn reg_throughout(&mut self, value: Value) -> Slot {
        self.input(value, OperandConstraint::Reg, OperandPos::Late)
    }

    pub fn fixed(&mut self, value: Value, register: PReg) -> Slot {
        self.input(value, OperandConstraint::FixedReg(register), OperandPos::Early)
    }

    /// A register, a spill slot, a constant in memory or a load that only this node needs.
    pub fn source(&mut self, value: Value) -> Source {
        if let Some(bits) = self.graph.bits(value) {
            return Source::Constant(bits);
        }
        self.absorbed_load(value)
            .unwrap_or_else(|| Source::Slot(self.input(value, OperandConstraint::Any, OperandPos::Early)))
    }

    pub fn immediate(&self, value: Value) -> Option<i32> {
        let bits = self.graph.bits(value)?;
        if self.size_of(value) == Size::Dword { Some(bits as i32) } else { i32::try_from(bits as i64).ok() }
    }

    pub fn output(&mut self, value: Value, constraint: OperandConstraint, position: OperandPos) -> Slot {
        let vreg = self.vreg_of(value);
        self.operand(vreg, constraint, OperandKind::Def, position)
    }

    /// The result, in a register that may be an input's.
    pub fn def(&mut self) -> Slot {
        self.output(self.node, OperandConstraint::Reg, OperandPos::Late)
    }

    /// The result, in a register that can be written before the inputs are read.
    pub fn def_early(&mut self) -> Slot {
        self.output(self.node, OperandConstraint::Reg, OperandPos::Early)
    }

    /// The result, in a register that starts as a copy of `value`.
    pub fn def_from(&mut self, value: Value) -> Slot {
        let input = self.reg(value);
        self.output(self.node, OperandConstraint::Reuse(input.0.into()), OperandPos::Late)
    }

    pub fn def_fixed(&mut self, register: PReg, position: OperandPos) -> Slot {
        self.output(self.node, OperandConstraint::FixedReg(register), position)
    }

    pub fn temporary(&mut self, register: Option<PReg>) -> Slot {
        let vreg = self.new_vreg(Kind::Long);
        self.operand(
            vreg,
            register.map_or(OperandConstraint::Reg, OperandConstraint::FixedReg),
            OperandKind::Def,
            OperandPos::Early,
        )
    }
}
