//! What each operation becomes.

use super::Decoder;
use super::registers::{Place, Value};
use crate::bytecode::{self, Fault, FieldAccess, Op, SwitchTable};
use crate::outline::Marks;
use crate::{
    BasicType, BinaryOp, Call, Condition, Constant, Instruction, InvokeKind, Kind, Operand, Pc, PoolIndex, Reg, Switch,
    arithmetic, descriptor,
};

impl Decoder<'_> {
    /// Translates to the end of the block, and gives the block that it runs on into.
    pub(super) fn translate_from(&mut self, mut bci: usize) -> Result<Option<Pc>, Fault> {
        loop {
            self.registers.bci = bci;
            self.registers.budget.spend(16)?;
            let (op, next) = bytecode::read(self.code.bytecode, bci)?;
            match op {
                Op::If { kind, condition, against_zero, target } => {
                    if against_zero {
                        self.registers.push(Value::new(kind, Place::Constant(0)));
                    }
                    return self.branch(kind, condition, target, next);
                }
                Op::Binary(BinaryOp::Compare, Kind::Long) if !self.outline.is(next, Marks::LEADER) => {
                    let (test, after) = bytecode::read(self.code.bytecode, next)?;
                    if let Op::If { kind: Kind::Int, condition, against_zero: true, target } = test {
                        self.registers.bci = next;
                        return self.branch(Kind::Long, condition, target, after);
                    }
                    self.binary(BinaryOp::Compare, Kind::Long)?;
                }
                Op::Goto(target) => return self.jump(target),
                Op::Jsr(target) => {
                    self.registers.push(Value::new(Kind::Ref, Place::ReturnAddress(next as u16)));
                    return self.continue_at(target);
                }
                Op::Ret(slot) => {
                    let found = self.return_addresses.iter().find(|&&(at, _)| at == slot);
                    return self.continue_at(found.ok_or("Register does not contain return address")?.1.into());
                }
                Op::Switch(table) => return self.switch(table).map(|()| None),
                Op::Return(kind) => return self.exit(kind).map(|()| None),
                Op::Throw => {
                    let [exception] = self.registers.pop_registers()?;
                    self.registers.emit(Instruction::Throw { exception });
                    return Ok(None);
                }
                _ => self.translate(op)?,
            }
            if self.outline.is(next, Marks::LEADER) {
                return self.continue_at(next);
            }
            bci = next;
        }
    }

    /// A return is repeated rather than jumped to, which also keeps what is known of the value's range.
    fn continue_at(&mut self, bci: usize) -> Result<Option<Pc>, Fault> {
        if let (Op::Return(kind), _) = bytecode::read(self.code.bytecode, bci)? {
            self.registers.bci = bci;
            return self.exit(kind).map(|()| None);
        }
        self.registers.settle(0)?;
        self.edge(bci).map(Some)
    }

    fn jump(&mut self, bci: usize) -> Result<Option<Pc>, Fault> {
        if let Some(target) = self.continue_at(bci)? {
            self.registers.emit(Instruction::Jump { target });
        }
        Ok(None)
    }

    fn branch(&mut self, kind: Kind, condition: Condition, taken: usize, next: usize) -> Result<Option<Pc>, Fault> {
        self.registers.settle(2)?;
        let condition = if self.registers.put_immediate_on_top()? { condition.swapped() } else { condition };
        let (left, right) = self.registers.pop_pair()?;
        let target = self.edge(taken)?;
        self.registers.emit(Instruction::Branch { kind, condition, left, right, target });
        self.edge(next).map(Some)
    }

    fn switch(&mut self, table: SwitchTable) -> Result<(), Fault> {
        self.registers.settle(1)?;
        let [key] = self.registers.pop_registers()?;
        let cases = table.cases().filter(|&(_, target)| target != table.default);
        let cases: Box<[_]> = cases.map(|(key, target)| Ok((key, self.edge(target)?))).collect::<Result<_, Fault>>()?;
        self.registers.budget.spend(16 * cases.len())?;
        if !cases.is_sorted_by(|a, b| a.0 < b.0) {
            return Err("Bad lookupswitch instruction");
        }
        let table = Box::new(Switch { cases, default: self.edge(table.default)? });
        self.registers.emit(Instruction::Switch { key, table });
        Ok(())
    }

    fn exit(&mut self, kind: Option<Kind>) -> Result<(), Fault> {
        self.exit_start = Some(self.registers.instructions.len());
        if kind != self.result.map(BasicType::kind) {
            return Err("Wrong return type in function");
        }
        let mut value = None;
        if let Some(result) = self.result {
            if result.kind() == Kind::Int && result != BasicType::Int {
                self.convert(Kind::Int, result)?;
            }
            value = Some((self.registers.materialize(0)?, result.kind()));
        }
        if let Some(object) = self.lock {
            self.registers.emit(Instruction::MonitorExit { object });
        }
        self.registers.emit(Instruction::Return { value });
        Ok(())
    }

    /// Pops `N` operands, and emits an instruction that has a result.
    fn produce<const N: usize>(
        &mut self,
        ty: BasicType,
        make: impl FnOnce(Reg, [Reg; N]) -> Instruction,
    ) -> Result<(), Fault> {
        let operands = self.registers.pop_registers()?;
        let dst = self.registers.push_result(ty)?;
        self.registers.emit(make(dst, operands));
        Ok(())
    }

    /// Pops `N` operands, and emits an instruction that has no result.
    fn consume<const N: usize>(&mut self, make: impl FnOnce([Reg; N]) -> Instruction) -> Result<(), Fault> {
        let operands = self.registers.pop_registers()?;
        self.registers.emit(make(operands));
        Ok(())
    }

    /// Any operation that does not end a block.
    fn translate(&mut self, op: Op) -> Result<(), Fault> {
        use Instruction as I;
        let registers = &mut self.registers;
        match op {
            Op::Constant(kind, bits) => registers.push(Value::new(kind, Place::Constant(bits))),
            Op::LoadConstant { index, .. } => self.load_constant(index)?,
            Op::Load(kind, slot) => {
                let local = registers.local(slot)?;
                registers.push(Value::new(kind, Place::Local(local)));
            }
            Op::Store(_, slot) => {
                self.return_addresses.retain(|&(at, _)| !op.stored_slots().contains(&at.into()));
                if let Place::ReturnAddress(address) = registers.peek(0)?.place {
                    registers.pop()?;
                    self.return_addresses.push((slot, address));
                    self.return_addresses.sort_unstable();
                } else {
                    let local = registers.local(slot)?;
                    registers.store(local, self.block_start, self.is_in_try)?;
                }
            }
            Op::Increment(slot, amount) => {
                let (dst, right) = (registers.local(slot)?, Operand::Immediate(amount.into()));
                registers.vacate(dst, 0)?;
                registers.emit(I::Binary { dst, kind: Kind::Int, op: BinaryOp::Add, left: dst, right });
            }
            Op::ArrayLoad(ty) => self.produce(ty, |dst, [array, index]| I::ArrayLoad { dst, ty, array, index })?,
            Op::ArrayStore(ty) => self.consume(|[array, index, src]| I::ArrayStore { src, ty, array, index })?,
            Op::Pop { slots } => {
                for _ in registers.depth_below(slots)?..registers.stack().len() {
                    registers.pop()?;
                }
            }
            Op::Dup { slots, under } => registers.duplicate(slots, under)?,
            Op::Swap => registers.swap()?,
            Op::Binary(op, kind) => self.binary(op, kind)?,
            Op::Negate(kind) => self.produce(kind.basic_type(), |dst, [src]| I::Negate { dst, kind, src })?,
            Op::Convert(from, to) => self.convert(from, to)?,
            Op::Field(access, field) => self.field(access, field)?,
            Op::Invoke { kind, index, .. } => self.invoke(kind, index)?,
            Op::New(class) => self.produce(BasicType::Ref, |dst, []| I::New { dst, class })?,
            Op::NewPrimitiveArray(element) => {
                self.produce(BasicType::Ref, |dst, [length]| I::NewPrimitiveArray { dst, element, length })?;
            }
            Op::NewReferenceArray(element) => {
                self.produce(BasicType::Ref, |dst, [length]| I::NewReferenceArray { dst, element, length })?;
            }
            Op::NewMultiArray(class, dimensions) => {
                let mut lengths: Box<[_]> = vec![Reg(0); dimensions.into()].into();
                registers.pop_into(&mut lengths, |reg| reg)?;
                self.produce(BasicType::Ref, |dst, []| I::NewMultiArray { dst, class, lengths })?;
            }
            Op::ArrayLength => self.produce(BasicType::Int, |dst, [array]| I::ArrayLength { dst, array })?,
            Op::CheckCast(class) => {
                let object = registers.materialize(0)?;
                registers.emit(I::CheckCast { object, class });
            }
            Op::InstanceOf(class) => {
                self.produce(BasicType::Boolean, |dst, [object]| I::InstanceOf { dst, object, class })?
            }
            Op::MonitorEnter => self.consume(|[object]| I::MonitorEnter { object })?,
            Op::MonitorExit => self.consume(|[object]| I::MonitorExit { object })?,
            Op::Nop
            | Op::If { .. }
            | Op::Goto(_)
            | Op::Jsr(_)
            | Op::Ret(_)
            | Op::Switch(_)
            | Op::Return(_)
            | Op::Throw => {}
        }
        Ok(())
    }

    fn load_constant(&mut self, index: PoolIndex) -> Result<(), Fault> {
        let (kind, bits) = match self.class.constant(index) {
            Some(Constant::Integer(value)) => (Kind::Int, (value as u32).into()),
            Some(Constant::Float(value)) => (Kind::Float, value.to_bits().into()),
            Some(Constant::Long(value)) => (Kind::Long, value as u64),
            Some(Constant::Double(value)) => (Kind::Double, value.to_bits()),
            _ => {
                let kind = self.class.loadable_kind(index).ok_or("Invalid type in ldc")?;
                return self.produce(kind.basic_type(), |dst, []| Instruction::LoadConstant { dst, kind, index });
            }
        };
        self.registers.push(Value::new(kind, Place::Constant(bits)));
        Ok(())
    }

    fn binary(&mut self, op: BinaryOp, kind: Kind) -> Result<(), Fault> {
        if op.is_commutative() {
            self.registers.put_immediate_on_top()?;
        }
        let (left, right) = self.registers.pop_pair()?;
        self.produce(op.result_kind(kind).basic_type(), |dst, []| Instruction::Binary { dst, kind, op, left, right })
    }

    fn convert(&mut self, from: Kind, to: BasicType) -> Result<(), Fault> {
        let value = self.registers.peek(0)?;
        let is_in_range = match (value.ty, to) {
            (BasicType::Boolean, BasicType::Byte | BasicType::Char | BasicType::Short) => true,
            (BasicType::Byte, BasicType::Short) => true,
            (known, _) => known == to,
        };
        if let Place::Constant(bits) = value.place {
            self.registers.pop()?;
            self.registers.push(Value { ty: to, place: Place::Constant(arithmetic::convert(from, to, bits)) });
        } else if !is_in_range {
            self.produce(to, |dst, [src]| Instruction::Convert { dst, from, to, src })?;
        }
        Ok(())
    }

    fn field(&mut self, access: FieldAccess, field: PoolIndex) -> Result<(), Fault> {
        let ty = descriptor::basic_type(self.class.member_ref(field).descriptor).ok_or("Bad field reference")?;
        match access {
            FieldAccess::GetStatic => self.produce(ty, |dst, []| Instruction::GetStatic { dst, ty, field }),
            FieldAccess::PutStatic => self.consume(|[src]| Instruction::PutStatic { src, ty, field }),
            FieldAccess::GetField => self.produce(ty, |dst, [object]| Instruction::GetField { dst, ty, object, field }),
            FieldAccess::PutField => self.consume(|[object, src]| Instruction::PutField { src, ty, object, field }),
        }
    }

    fn invoke(&mut self, kind: InvokeKind, method: PoolIndex) -> Result<(), Fault> {
        let signature = self.class.member_ref(method).descriptor;
        self.registers.budget.spend(signature.len())?;
        let receiver = kind.has_receiver().then_some(Kind::Ref);
        let kinds = receiver.into_iter().chain(descriptor::parameter_kinds(signature));
        let kinds: smallvec::SmallVec<_, 8> = kinds.map(|kind| (Reg(0), kind)).collect();
        let mut arguments = Box::<[_]>::from(&kinds[..]);
        self.registers.pop_into(&mut arguments, |(reg, _)| reg)?;
        let result = match descriptor::basic_type(descriptor::result(signature)) {
            Some(ty) => Some((self.registers.push_result(ty)?, ty.kind())),
            None => None,
        };
        self.registers.emit(Instruction::Invoke(Box::new(Call { kind, method, arguments, result })));
        Ok(())
    }
}
