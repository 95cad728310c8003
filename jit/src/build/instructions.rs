//! What each instruction becomes.

use classfile::{BasicType, BinaryOp, Instruction, Kind, Operand, Reg};
use report::DeoptReason;

use super::arrays::element_access;
use super::{Builder, Scope, Step};
use crate::abi::{ClassFlags, ClassId};
use crate::convention::Helper;
use crate::host::{KnownClass, LeafFunction, MethodFlags};
use crate::ir::{Comparison, Math, Op, RefType, Test, Value, is_float};
use crate::metadata::Progress;

const MOST_ROWS_INLINE: i64 = 5;

impl Builder<'_> {
    pub(super) fn translate(&mut self, instruction: &Instruction) -> Step {
        if self.options.forces_deoptimizations && self.host.forces_deoptimization(self.site()) {
            return self.deoptimize(DeoptReason::Forced);
        }
        let result = self.result_of(instruction)?;
        if let Some(((dst, _), value)) = instruction.def().zip(result) {
            self.set(dst, value);
        }
        Ok(())
    }

    fn result_of(&mut self, instruction: &Instruction) -> Step<Option<Value>> {
        use Instruction as I;
        let site = self.site();
        let done = |()| None;
        Ok(Some(match *instruction {
            I::Constant { kind, bits, .. } => self.graph.constant(kind, bits),
            I::LoadConstant { kind, .. } => {
                let constant = self.resolved(self.host.constant_at(site))?;
                self.graph.literal(self.host, kind, constant)
            }
            I::Move { src, .. } => self.get(src),
            I::Binary { kind, op, left, right, .. } => {
                let right = self.operand(right, op.right_kind(kind));
                self.arithmetic(op, kind, self.get(left), right)?
            }
            I::Negate { kind, src, .. } => self.emit(Op::Math(Math::Negate), kind, &[self.get(src)]),
            I::Convert { to, src, .. } => self.convert(self.get(src), to),

            I::Jump { target } => return self.go_to(target).map(done),
            I::Branch { kind, condition, left, right, target } => {
                let right = self.operand(right, kind);
                let comparison = Comparison::new(self.get(left), condition.into(), right);
                let comparison = if kind == Kind::Ref { self.compare_references(comparison)? } else { comparison };
                return self.branch(comparison, target).map(done);
            }
            I::Switch { key, ref table } => return self.switch(self.get(key), table).map(done),
            I::Return { value } => return self.return_from_method(value.map(|value| self.get(value.0))).map(done),
            I::Throw { exception } => {
                self.null_check(self.get(exception))?;
                return self.throw(self.get(exception)).map(done);
            }
            I::Catch { .. } => unreachable!("a handler is entered after its first instruction"),
            I::Invoke(ref call) => return self.invoke(call),

            I::GetField { object, .. } => {
                let field = self.resolved(self.host.field_at(site))?;
                self.null_check_as(self.get(object), field.holder)?;
                self.load_field(self.get(object), &field)?
            }
            I::PutField { src, object, .. } => {
                let field = self.resolved(self.host.field_at(site))?;
                self.null_check(self.get(object))?;
                return self.store_field(self.get(object), &field, self.get(src)).map(done);
            }
            I::GetStatic { .. } => self.load_static()?,
            I::PutStatic { src, .. } => return self.store_static(self.get(src)).map(done),
            I::ArrayLoad { ty, array, index, .. } => self.load_element(ty, self.get(array), self.get(index))?,
            I::ArrayStore { src, ty, array, index } => {
                return self.store_element(ty, self.get(array), self.get(index), self.get(src)).map(done);
            }
            I::ArrayLength { array, .. } => {
                self.null_check(self.get(array))?;
                self.emit(Op::Length, Kind::Int, &[self.get(array)])
            }

            I::New { .. } => {
                let class = self.resolved(self.host.class_at(site))?;
                self.allocate(class)
            }
            I::NewPrimitiveArray { element, length, .. } => {
                self.allocate_array(self.host.known_class(KnownClass::PrimitiveArray(element)), self.get(length))?
            }
            I::NewReferenceArray { length, .. } => {
                let class = self.resolved(self.host.class_at(site))?;
                self.allocate_array(class, self.get(length))?
            }
            I::NewMultiArray { ref lengths, .. } => self.allocate_arrays(lengths)?,
            I::CheckCast { object, .. } => return self.check_cast(self.get(object)).map(done),
            I::InstanceOf { dst, object, .. } => self.instance_of(dst, self.get(object))?,
            I::MonitorEnter { object } => return self.monitor_enter(self.get(object)).map(done),
            I::MonitorExit { object } => {
                self.null_check(self.get(object))?;
                self.checkpoint_for(self.get(object));
                self.stateful(Op::MonitorExit, None, &[self.get(object)], Progress::During);
                return Ok(None);
            }
        }))
    }

    fn operand(&mut self, operand: Operand, kind: Kind) -> Value {
        match operand {
            Operand::Reg(reg) => self.get(reg),
            Operand::Immediate(number) => self.graph.constant(kind, i64::from(number) as u64),
        }
    }

    pub(super) fn convert(&mut self, value: Value, to: BasicType) -> Value {
        self.emit(Op::Convert(to), to.kind(), &[value])
    }

    /// What a location of type `ty` gives back after `value` is stored in it.
    pub(super) fn narrow(&mut self, value: Value, ty: BasicType) -> Value {
        if ty.kind() == Kind::Int { self.convert(value, ty) } else { value }
    }

    fn arithmetic(&mut self, op: BinaryOp, kind: Kind, left: Value, right: Value) -> Step<Value> {
        if op == BinaryOp::Rem && is_float(kind) {
            let function =
                if kind == Kind::Float { LeafFunction::FloatRemainder } else { LeafFunction::DoubleRemainder };
            return Ok(self.emit(Op::Leaf(function), kind, &[left, right]));
        }
        if matches!(op, BinaryOp::Div | BinaryOp::Rem) && !is_float(kind) {
            let is_not_zero = self.compare_with(right, Test::Ne, 0);
            self.check(is_not_zero, DeoptReason::DivisionByZero, Helper::DivisionByZero, &[])?;
        }
        Ok(self.binary(op, left, right))
    }

    /// A class is only ever uninitialized here while its initializer runs, or after that has failed.
    pub(super) fn initialize(&mut self, class: ClassId) {
        // A static method or a constructor runs only on a thread that has got past this check for its class.
        let has_passed = |scope: &Scope| {
            scope.method.holder == class
                && scope.method.flags.intersects(MethodFlags::STATIC | MethodFlags::CONSTRUCTOR)
        };
        if !self.host.is_initialized(class) && !self.scopes.iter().any(has_passed) {
            let class = self.graph.class(class);
            self.call_helper(Helper::Initialize, None, &[class], Progress::Before);
        }
    }

    pub(super) fn allocate(&mut self, class: ClassId) -> Value {
        self.initialize(class);
        let object = if self.host.class(class).flags.contains(ClassFlags::FINALIZABLE) {
            let class = self.graph.class(class);
            self.call_helper(Helper::New, Some(Kind::Ref), &[class], Progress::Before)
        } else {
            self.stateful(Op::New(class), Some(Kind::Ref), &[], Progress::Before)
        };
        self.graph[object].ty = RefType::exactly(class);
        // A weak reference holds weakly only if it is on the heap.
        if self.host.class(class).flags.contains(ClassFlags::WEAK) {
            self.effect(Op::KeepAlive, &[object]);
        }
        object
    }

    pub(super) fn allocate_array(&mut self, class: ClassId, length: Value) -> Step<Value> {
        let (is_natural, record) = (self.compare_with(length, Test::Ge, 0), self.graph.class(class));
        self.check(is_natural, DeoptReason::RangeCheck, Helper::NewArray, &[record, length])?;
        let array = self.stateful(Op::NewArray(class), Some(Kind::Ref), &[length], Progress::Before);
        self.graph[array].ty = RefType::exactly(class);
        Ok(array)
    }

    fn allocate_arrays(&mut self, lengths: &[Reg]) -> Step<Value> {
        let class = self.resolved(self.host.class_at(self.site()))?;
        if let [rows, columns] = *lengths
            && let Some(count @ 1..=MOST_ROWS_INLINE) = self.graph.integer(self.get(rows))
            && let Some(row_class) = self.host.class(class).element.and_then(|element| element.class)
        {
            let table = self.allocate_array(class, self.get(rows))?;
            for index in 0..count {
                let (row, index) = (self.allocate_array(row_class, self.get(columns))?, self.graph.int(index as i32));
                self.publish(element_access(BasicType::Ref), &[table, index], row);
            }
            return Ok(table);
        }
        let mut args = vec![self.graph.class(class), self.graph.int(lengths.len() as i32)];
        args.extend(lengths.iter().map(|&length| self.get(length)));
        let array = self.call_helper(Helper::NewMultiArray, Some(Kind::Ref), &args, Progress::Before);
        self.graph[array].ty = RefType::exactly(class);
        Ok(array)
    }

    fn monitor_enter(&mut self, object: Value) -> Step {
        self.null_check(object)?;
        if self.may_be_value(object) {
            self.checkpoint();
            let has_identity = self.lacks_flags(object, ClassFlags::VALUE);
            self.check(has_identity, DeoptReason::ClassCheck, Helper::MonitorEnter, &[object])?;
        }
        self.stateful(Op::MonitorEnter, None, &[object], Progress::During);
        Ok(())
    }

    fn checkpoint_for(&mut self, object: Value) {
        if self.may_be_value(object) {
            self.checkpoint();
        }
    }
}
