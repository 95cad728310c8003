//! Gives the operands of one instruction their places.

use regalloc2::{Function as _, Inst, Operand, OperandConstraint, OperandKind, OperandPos, ProgPoint, SpillSlot, VReg};

use super::{NOWHERE, Walk, bit};
use crate::x64::allocate::liveness::{DEAD, PARKED};
use crate::x64::allocate::moves::{self, Copy, Spare};
use crate::x64::allocate::{Moment, Register, RegisterSet, in_memory, in_register, members, number_of};

impl<'a> Walk<'a> {
    pub(super) fn instruction(&mut self, index: usize) {
        use OperandConstraint::*;
        use OperandKind::*;
        use OperandPos::*;
        let (operands, start) = (self.function.inst_operands(Inst::new(index)), self.offsets[index] as usize);
        let slots = || (start..).zip(operands.iter().copied());
        self.moment = Moment(ProgPoint::before(Inst::new(index)), 0);
        self.locked = 0;
        let mut written: RegisterSet =
            self.function.instructions[index].clobbers.into_iter().map(number_of).map(bit).sum();
        let mut filled = 0;
        for operand in operands {
            if let FixedReg(register) = operand.constraint() {
                *if operand.kind() == Def { &mut written } else { &mut filled } |= bit(number_of(register));
            }
        }
        if written | filled != 0 {
            self.satisfy_fixed(operands, start, filled, written);
        }
        let reused = operands
            .iter()
            .find_map(|operand| if let Reuse(input) = operand.constraint() { Some(start + input) } else { None });
        let needs_register = |&(_, operand): &(usize, Operand)| (operand.kind(), operand.constraint()) == (Use, Reg);
        for (_, operand) in slots().filter(needs_register) {
            self.locked |=
                Some(self.registers[operand.vreg().vreg()]).filter(|&register| register != NOWHERE).map_or(0, bit);
        }
        for (slot, operand) in slots().filter(needs_register).filter(|entry| Some(entry.0) != reused) {
            let value = operand.vreg();
            if self.registers[value.vreg()] == NOWHERE {
                let register = self.take_register(value, written);
                self.copy(in_memory(value), register);
                self.occupy(register, value, 0);
                self.now.saved |= bit(register);
            }
            self.allocations[slot] = self.place_of(value);
        }
        for (slot, operand) in slots().filter(|entry| entry.1.kind() == Def) {
            match (operand.constraint(), operand.pos()) {
                (Reuse(input), _) => {
                    let register = self.register_to_overwrite(
                        operands[input].vreg(),
                        self.uses_after[start + input],
                        operand.vreg(),
                        written,
                    );
                    self.allocations[start + input] = in_register(register);
                    self.allocations[slot] = in_register(register);
                }
                (Reg, Early) => self.allocations[slot] = in_register(self.take_register(operand.vreg(), written)),
                _ => {}
            }
        }
        let is_anywhere = |operand: Operand, position| (operand.constraint(), operand.pos()) == (Any, position);
        for (slot, operand) in slots().filter(|entry| is_anywhere(entry.1, Early)) {
            self.allocations[slot] = self.place_of(operand.vreg());
        }
        self.pass_uses(operands, start, Early);
        for (slot, operand) in
            slots().filter(|entry| (entry.1.kind(), entry.1.constraint(), entry.1.pos()) == (Def, Reg, Late))
        {
            self.allocations[slot] = in_register(self.take_register(operand.vreg(), written));
        }
        for (slot, operand) in slots().filter(|entry| is_anywhere(entry.1, Late)) {
            self.allocations[slot] = self.place_of(operand.vreg());
        }
        self.pass_uses(operands, start, Late);
        for (slot, operand) in slots()
            .filter(|entry| entry.1.kind() == Def && self.uses_after[entry.0] != DEAD)
            .collect::<smallvec::SmallVec<_, 2>>()
        {
            let register = number_of(self.allocations[slot].as_reg().expect("a result is in a register"));
            self.occupy(register, operand.vreg(), self.uses_after[slot]);
            self.first_registers[operand.vreg().vreg()] = register;
        }
    }

    /// Moves on to the next uses of what is read at `position`, freeing the registers of values that have none.
    fn pass_uses(&mut self, operands: &[Operand], start: usize, position: OperandPos) {
        let is_read = |operand: &Operand, position| (operand.kind(), operand.pos()) == (OperandKind::Use, position);
        let has_late_uses =
            position == OperandPos::Early && operands.iter().any(|operand| is_read(operand, OperandPos::Late));
        for (slot, operand) in (start..).zip(operands).filter(|entry| is_read(entry.1, position)) {
            let register = self.registers[operand.vreg().vreg()];
            let is_read_late = |other: &Operand| is_read(other, OperandPos::Late) && other.vreg() == operand.vreg();
            if register == NOWHERE || (has_late_uses && operands.iter().any(is_read_late)) {
                continue;
            }
            self.next_uses[usize::from(register)] = self.uses_after[slot];
            self.locked &= !bit(register);
            if self.uses_after[slot] == DEAD {
                self.release(register);
            }
        }
    }

    /// A register that holds `value` and that `result` may then take.
    fn register_to_overwrite(&mut self, value: VReg, next_use: u32, result: VReg, avoid: RegisterSet) -> Register {
        let (register, from) = (self.registers[value.vreg()], self.place_of(value));
        if register != NOWHERE && next_use == DEAD {
            return register;
        }
        let copy = self.take_register(result, avoid);
        self.copy(from, copy);
        copy
    }

    /// Fills the registers that operands name, after getting whatever is still needed out of the way.
    fn satisfy_fixed(&mut self, operands: &[Operand], start: usize, filled: RegisterSet, written: RegisterSet) {
        let mut copies = std::mem::take(&mut self.copies);
        let fixed = || {
            (start..).zip(operands).filter_map(|(slot, operand)| match operand.constraint() {
                OperandConstraint::FixedReg(register) => Some((slot, *operand, number_of(register))),
                _ => None,
            })
        };
        for (slot, operand, register) in fixed() {
            self.allocations[slot] = in_register(register);
            if operand.kind() == OperandKind::Use {
                copies.push(Copy {
                    from: self.place_of(operand.vreg()),
                    to: in_register(register),
                    class: operand.class(),
                });
            }
        }
        self.locked = filled | written;
        for register in members(self.now.occupied & self.locked) {
            let value = self.now.values[usize::from(register)];
            let own = || (start..).zip(operands).filter(|entry| entry.1.vreg() == value);
            let is_in_place = fixed().any(|entry| (entry.1.vreg(), entry.2) == (value, register));
            if is_in_place && written & bit(register) == 0 {
                continue;
            }
            let next_use = own().next().map_or(self.next_uses[usize::from(register)], |entry| self.uses_after[entry.0]);
            let is_read_otherwise = own().any(|entry| !matches!(entry.1.constraint(), OperandConstraint::FixedReg(_)));
            if next_use == DEAD && !is_read_otherwise {
                self.release(register);
            } else if let Some(to) = self
                .free_register(value, self.choices(value.class()))
                .filter(|_| next_use < PARKED || is_read_otherwise)
            {
                copies.push(Copy { from: in_register(register), to: in_register(to), class: value.class() });
                self.relocate(register, to);
            } else {
                self.evict(register);
            }
        }
        // No destination is in memory, so no spare slot is needed.
        moves::order(&mut copies, &mut Spare { slot: SpillSlot::invalid(), is_used: false }, |from, to| {
            let moment = self.tick();
            self.edits.push((moment, from, to));
        });
        self.copies = copies;
    }
}
