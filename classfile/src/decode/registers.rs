//! The operand stack while decoding: each entry says where its value already is, so that loads, constants and
//! shuffles need no instruction.
//!
//! An entry may alias a local or another entry. Counting each register's holders tells when a register is
//! free, and when it must be saved before it is overwritten. Between blocks, entry `n` is in temporary `n`.

use crate::bytecode::Fault;
use crate::outline::Budget;
use crate::{BasicType, Bci, Instruction, Kind, Operand, Reg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Temporary(Reg),
    Local(Reg),
    Constant(u64),
    /// Never in a register: the subroutine is copied for each one.
    ReturnAddress(u16),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Value {
    /// Narrower than `Int` if the value is known to be.
    pub ty: BasicType,
    pub place: Place,
}

impl Value {
    pub fn new(kind: Kind, place: Place) -> Self {
        Self { ty: kind.basic_type(), place }
    }

    pub fn kind(self) -> Kind {
        self.ty.kind()
    }

    fn reg(self) -> Option<Reg> {
        match self.place {
            Place::Temporary(reg) | Place::Local(reg) => Some(reg),
            Place::Constant(_) | Place::ReturnAddress(_) => None,
        }
    }

    pub fn immediate(self) -> Option<i32> {
        match (self.place, self.kind()) {
            (Place::Constant(bits), Kind::Int | Kind::Ref) => Some(bits as i32),
            (Place::Constant(bits), Kind::Long) => i32::try_from(bits as i64).ok(),
            _ => None,
        }
    }
}

const UNDERFLOW: Fault = "Operand stack underflow";

pub(super) struct Registers {
    pub instructions: Vec<Instruction>,
    pub bcis: Vec<Bci>,
    /// The bytecode being decoded.
    pub bci: usize,
    pub budget: Budget,
    stack: Vec<Value>,
    locals: Vec<Option<Reg>>,
    temporaries: Vec<Option<Reg>>,
    /// How many stack entries are in each register.
    holders: Vec<u32>,
}

impl Registers {
    pub fn new(max_locals: u16, code_length: usize, budget: Budget) -> Self {
        Self {
            instructions: Vec::with_capacity(code_length / 2 + 2),
            bcis: Vec::with_capacity(code_length / 2 + 2),
            bci: 0,
            budget,
            stack: Vec::with_capacity(8),
            locals: vec![None; max_locals.into()],
            temporaries: Vec::with_capacity(8),
            holders: Vec::with_capacity(usize::from(max_locals) + 8),
        }
    }

    pub fn emit(&mut self, instruction: Instruction) {
        self.instructions.push(instruction);
        self.bcis.push(Bci(self.bci as u16));
    }

    pub fn count(&self) -> u16 {
        self.holders.len() as u16
    }

    pub fn allocate(&mut self) -> Result<Reg, Fault> {
        if self.count() == u16::MAX {
            return Err("Method needs too many registers");
        }
        self.holders.push(0);
        Ok(Reg(self.count() - 1))
    }

    /// A slot gets its register when it is first mentioned.
    pub fn local(&mut self, slot: u16) -> Result<Reg, Fault> {
        let known = *self.locals.get(usize::from(slot)).ok_or("Illegal local variable number")?;
        let reg = known.map_or_else(|| self.allocate(), Ok)?;
        Ok(*self.locals[usize::from(slot)].insert(reg))
    }

    pub fn temporary(&mut self, depth: usize) -> Result<Reg, Fault> {
        if self.temporaries.len() <= depth {
            self.temporaries.resize(depth + 1, None);
        }
        let reg = self.temporaries[depth].map_or_else(|| self.allocate(), Ok)?;
        Ok(*self.temporaries[depth].insert(reg))
    }

    fn is_held(&self, reg: Reg) -> bool {
        self.holders[usize::from(reg.0)] > 0
    }

    fn free_temporary(&mut self, mut depth: usize) -> Result<Reg, Fault> {
        loop {
            let reg = self.temporary(depth)?;
            if !self.is_held(reg) {
                return Ok(reg);
            }
            self.budget.spend(1)?;
            depth += 1;
        }
    }

    pub fn stack(&self) -> &[Value] {
        &self.stack
    }

    /// The entry with `above` entries on top of it.
    pub fn peek(&self, above: usize) -> Result<Value, Fault> {
        self.stack.iter().rev().nth(above).copied().ok_or(UNDERFLOW)
    }

    pub fn push(&mut self, value: Value) {
        if let Some(reg) = value.reg() {
            self.holders[usize::from(reg.0)] += 1;
        }
        self.stack.push(value);
    }

    pub fn pop(&mut self) -> Result<Value, Fault> {
        let value = self.stack.pop().ok_or(UNDERFLOW)?;
        if let Some(reg) = value.reg() {
            self.holders[usize::from(reg.0)] -= 1;
        }
        Ok(value)
    }

    pub fn clear(&mut self) {
        while self.pop().is_ok() {}
    }

    /// Pushes the result of the instruction that is about to be emitted.
    pub fn push_result(&mut self, ty: BasicType) -> Result<Reg, Fault> {
        let reg = self.free_temporary(self.stack.len())?;
        self.push(Value { ty, place: Place::Temporary(reg) });
        Ok(reg)
    }

    fn set_place(&mut self, depth: usize, place: Place) {
        let value = &mut self.stack[depth];
        if let Some(old) = value.reg() {
            self.holders[usize::from(old.0)] -= 1;
        }
        value.place = place;
        if let Some(new) = value.reg() {
            self.holders[usize::from(new.0)] += 1;
        }
    }

    fn relocate_holders(&mut self, reg: Reg, place: Place) -> Result<(), Fault> {
        let mut depth = self.stack.len();
        while self.is_held(reg) {
            depth -= 1;
            if self.stack[depth].reg() == Some(reg) {
                self.set_place(depth, place);
            }
        }
        self.budget.spend(2 * (self.stack.len() - depth))
    }

    fn copy(&mut self, dst: Reg, value: Value) -> Result<(), Fault> {
        let kind = value.kind();
        self.emit(match value.place {
            Place::Temporary(src) | Place::Local(src) => Instruction::Move { dst, kind, src },
            Place::Constant(bits) => Instruction::Constant { dst, kind, bits },
            Place::ReturnAddress(_) => return Err("Return address used as a value"),
        });
        Ok(())
    }

    /// Moves what the stack holds in `reg` elsewhere, but to no temporary below `lowest`.
    pub fn vacate(&mut self, reg: Reg, lowest: usize) -> Result<(), Fault> {
        if self.is_held(reg)
            && let Some(depth) = self.stack.iter().position(|value| value.reg() == Some(reg))
        {
            self.budget.spend(depth)?;
            let spare = self.free_temporary(depth.max(lowest))?;
            self.copy(spare, self.stack[depth])?;
            self.relocate_holders(reg, Place::Temporary(spare))?;
        }
        Ok(())
    }

    /// Puts an entry in a register. Operands must get theirs before any is popped, or two could share one.
    pub fn materialize(&mut self, above: usize) -> Result<Reg, Fault> {
        let value = self.peek(above)?;
        if let Some(reg) = value.reg() {
            return Ok(reg);
        }
        let depth = self.stack.len() - 1 - above;
        let reg = self.free_temporary(depth)?;
        self.copy(reg, value)?;
        self.set_place(depth, Place::Temporary(reg));
        Ok(reg)
    }

    /// Pops as many operands as `into` has room for, the deepest first.
    pub fn pop_into<T>(&mut self, into: &mut [T], reg_of: impl Fn(&mut T) -> &mut Reg) -> Result<(), Fault> {
        for (above, operand) in into.iter_mut().rev().enumerate().rev() {
            *reg_of(operand) = self.materialize(above)?;
        }
        into.iter().try_for_each(|_| self.pop().map(drop))
    }

    pub fn pop_registers<const N: usize>(&mut self) -> Result<[Reg; N], Fault> {
        let mut regs = [Reg(0); N];
        self.pop_into(&mut regs, |reg| reg)?;
        Ok(regs)
    }

    /// Pops the two operands of an arithmetic operation or a comparison.
    pub fn pop_pair(&mut self) -> Result<(Reg, Operand), Fault> {
        if let Some(immediate) = self.peek(0)?.immediate() {
            self.pop()?;
            self.pop_registers().map(|[left]| (left, Operand::Immediate(immediate)))
        } else {
            self.pop_registers().map(|[left, right]| (left, Operand::Reg(right)))
        }
    }

    /// Exchanges the top two entries if that makes an immediate of the right operand, and says whether it did.
    pub fn put_immediate_on_top(&mut self) -> Result<bool, Fault> {
        let should = self.peek(1)?.immediate().is_some() && self.peek(0)?.immediate().is_none();
        if should {
            self.swap()?;
        }
        Ok(should)
    }

    pub fn swap(&mut self) -> Result<(), Fault> {
        self.stack.last_chunk_mut::<2>().ok_or(UNDERFLOW)?.reverse();
        Ok(())
    }

    /// The depth at which the top `slots` slots begin.
    pub fn depth_below(&self, mut slots: usize) -> Result<usize, Fault> {
        let mut depth = self.stack.len();
        while slots > 0 {
            depth = depth.checked_sub(1).ok_or(UNDERFLOW)?;
            slots = slots.checked_sub(self.stack[depth].kind().slots()).ok_or("Attempt to split long or double")?;
        }
        Ok(depth)
    }

    pub fn duplicate(&mut self, slots: usize, under: usize) -> Result<(), Fault> {
        let (copied, destination) = (self.depth_below(slots)?..self.stack.len(), self.depth_below(slots + under)?);
        let count = copied.len();
        copied.for_each(|depth| self.push(self.stack[depth]));
        self.stack[destination..].rotate_right(count);
        Ok(())
    }

    /// Pops into a local. Instructions from `block_start` on may be made to write there themselves.
    pub fn store(&mut self, local: Reg, block_start: usize, is_in_try: bool) -> Result<(), Fault> {
        let value = self.peek(0)?;
        if value.place == Place::Local(local) {
            return self.pop().map(drop);
        }
        if let Place::Temporary(temporary) = value.place
            && !self.is_held(local)
            && retarget(&mut self.instructions[block_start..], temporary, local, is_in_try)
        {
            self.pop()?;
            return self.relocate_holders(temporary, Place::Local(local));
        }
        self.vacate(local, 0)?;
        self.pop()?;
        self.copy(local, value)
    }

    /// Puts each entry but the top `operands` in the temporary of its depth.
    pub fn settle(&mut self, operands: usize) -> Result<(), Fault> {
        let settled = self.stack.len().checked_sub(operands).ok_or(UNDERFLOW)?;
        for depth in 0..settled {
            if let Place::ReturnAddress(_) = self.stack[depth].place {
                continue;
            }
            let home = self.temporary(depth)?;
            if self.stack[depth].place != Place::Temporary(home) {
                self.vacate(home, depth + 1)?;
                self.copy(home, self.stack[depth])?;
                self.set_place(depth, Place::Temporary(home));
            }
        }
        Ok(())
    }
}

/// Makes the last of `instructions` write `local`, if it is what wrote `temporary`.
///
/// A cast may come between them, unless a handler could see the local changed when the cast fails.
fn retarget(instructions: &mut [Instruction], temporary: Reg, local: Reg, is_in_try: bool) -> bool {
    let (producer, cast) = match instructions {
        [.., producer, Instruction::CheckCast { object, .. }] if !is_in_try && *object == temporary => {
            (producer, Some(object))
        }
        [.., producer] => (producer, None),
        [] => return false,
    };
    let Some(dst) = producer.dst_mut().filter(|dst| **dst == temporary) else { return false };
    *dst = local;
    if let Some(object) = cast {
        *object = local;
    }
    true
}
