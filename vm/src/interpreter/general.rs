//! Executes any instruction that can throw, but for calls, from its decoded form: resolves it, does it
//! the long way, and gives its op a fast path if it can have one.
//!
//! Resolving may move objects, so operands are read only afterwards.

use classfile::{AccessFlags, BasicType, Instruction, Kind, PoolIndex, Reg};
use jit::abi::ClassFlags;

use super::op::{Op, Opcode};
use crate::class::access::{ILLEGAL_ACCESS, throw_incompatible};
use crate::class::{Class, Field, Loadable, Method};
use crate::heap::Obj;
use crate::thread::Thread;
use crate::thread::stack::Frame;
use crate::{Result, arrays};

struct Site<'a> {
    thread: &'a Thread,
    frame: Frame,
    method: &'static Method,
    op: &'static Op,
}

/// `frame` is on top, and `op` is its current one.
#[inline(never)]
pub(super) fn execute(thread: &Thread, frame: Frame, op: &'static Op) -> Result<()> {
    let method = frame.method().expect("the frame is interpreted");
    let code = method.running_code();
    let instruction = code.instruction(code.pc_of(op));
    let result = Site { thread, frame, method, op }.execute(instruction)?;
    if let Some((dst, kind)) = instruction.def() {
        if kind == Kind::Ref {
            let is_absent = |value: Obj, marker: &u32| value.at(*marker).load::<u8>() == 0;
            let holds_null = |value: &Obj| {
                value.has(ClassFlags::VALUE) && value.class().null_markers().iter().any(|it| is_absent(*value, it))
            };
            op.note_if_null(Obj::to_bits(Obj::from_bits(result).filter(|value| !holds_null(value))));
        }
        frame.set(dst.0, result);
    }
    Ok(())
}

impl Site<'_> {
    fn execute(&self, instruction: &Instruction) -> Result<u64> {
        let Site { thread, frame, op, .. } = *self;
        let int = |register: Reg| frame.get(register.0) as i32;
        match *instruction {
            Instruction::Binary { .. } => Err(thread.throw_division_by_zero()),
            Instruction::Throw { exception } => Err(thread.throw_object(self.non_null(exception)?)),
            Instruction::LoadConstant { index, .. } => self.load_constant(index),
            Instruction::GetField { field, object, .. } => {
                self.field(field, false, false, Opcode::GetField)?.load(thread, Some(self.non_null(object)?))
            }
            Instruction::GetStatic { field, .. } => {
                self.field(field, true, false, Opcode::GetStatic)?.load(thread, None)
            }
            Instruction::PutField { field, object, src, .. } => {
                let field = self.field(field, false, true, Opcode::PutField)?;
                field.store(thread, Some(self.non_null(object)?), frame.get(src.0)).map(|()| 0)
            }
            Instruction::PutStatic { field, src, .. } => {
                self.field(field, true, true, Opcode::PutStatic)?.store(thread, None, frame.get(src.0)).map(|()| 0)
            }
            // Only an array of references gets past these checks here.
            Instruction::ArrayLoad { array, index, .. } => {
                let (array, index) = self.element(array, int(index))?;
                arrays::load(thread, array, index).map(Obj::to_bits)
            }
            Instruction::ArrayStore { array, index, src, .. } => {
                let (array, index) = self.element(array, int(index))?;
                arrays::store(thread, array, index, frame.object(src.0)).map(|()| 0)
            }
            Instruction::ArrayLength { array, .. } => Ok(self.non_null(array)?.length() as u64),
            Instruction::New { class, .. } => self.new_instance(self.class(class)?),
            Instruction::NewPrimitiveArray { element, length, .. } => {
                thread.allocate_array(Class::primitive_array(element), int(length)).map(Obj::bits)
            }
            Instruction::NewReferenceArray { element, length, .. } => {
                let class = self.class(element)?.array_class(thread)?;
                op.resolve(Opcode::NewArray, class.id.0);
                thread.allocate_array(class, int(length)).map(Obj::bits)
            }
            Instruction::NewMultiArray { class, ref lengths, .. } => {
                let class = self.class(class)?;
                op.resolve(Opcode::General, class.id.0);
                arrays::new_multi(thread, class, &lengths.iter().copied().map(int).collect::<Vec<_>>()).map(Obj::bits)
            }
            Instruction::CheckCast { object, class } => match self.test_type(object, class, Opcode::CheckCast)? {
                Some((object, class)) if !object.is_instance_of(class.id) => {
                    Err(thread.throw_class_cast(object, class))
                }
                _ => Ok(0),
            },
            Instruction::InstanceOf { object, class, .. } => {
                let operands = self.test_type(object, class, Opcode::InstanceOf)?;
                Ok(operands.is_some_and(|(object, class)| object.is_instance_of(class.id)).into())
            }
            Instruction::MonitorEnter { object } => thread.lock(self.non_null(object)?).map(|()| 0),
            Instruction::MonitorExit { object } => thread.unlock(self.non_null(object)?).map(|()| 0),
            _ => unreachable!("{instruction} cannot leave its fast path"),
        }
    }

    fn non_null(&self, register: Reg) -> Result<Obj> {
        self.frame.object(register.0).ok_or_else(|| self.thread.throw_null_pointer())
    }

    fn class(&self, index: PoolIndex) -> Result<&'static Class> {
        self.method.holder().resolve_class(self.thread, index)
    }

    fn element(&self, array: Reg, index: i32) -> Result<(Obj, usize)> {
        let array = self.non_null(array)?;
        let is_special = array.has(ClassFlags::SPECIAL_LAYOUT);
        if is_special && self.op.saw_several_classes() && array.class().outlasts(Some(self.method.holder())) {
            self.method.tier2.tiering().note_layout(self.method.running_code().pc_of(self.op), array.class_id());
        }
        let in_bounds = usize::try_from(index).ok().filter(|&index| index < array.length());
        in_bounds.map(|index| (array, index)).ok_or_else(|| self.thread.throw_out_of_bounds(index, array.length()))
    }

    fn load_constant(&self, index: PoolIndex) -> Result<u64> {
        let constant = self.method.holder().resolve_constant(self.thread, index)?;
        match constant {
            Loadable::Reference(root) => self.op.resolve(Opcode::GetStatic(BasicType::Ref), root.address().0 as u32),
            Loadable::Number(bits) => {
                self.op.set_y((bits >> 32) as u32);
                self.op.resolve(Opcode::Constant, bits as u32);
            }
        }
        Ok(constant.bits())
    }

    fn field(
        &self,
        index: PoolIndex,
        is_static: bool,
        is_store: bool,
        fast: fn(BasicType) -> Opcode,
    ) -> Result<&'static Field> {
        let field = self.method.holder().resolve_field(self.thread, index)?;
        let (holder, was_resolved) = (field.holder(), self.op.is_resolved());
        if !was_resolved {
            if field.is_static() != is_static {
                let expected = if is_static { "static" } else { "non-static" };
                return Err(throw_incompatible(
                    self.thread,
                    format!("Expected {expected} field {holder}.{}", field.name),
                ));
            }
            if is_store && field.flags.contains(AccessFlags::FINAL) {
                self.check_final_store(field, index)?;
            }
        }
        if is_static {
            holder.initialize(self.thread)?;
        }
        let is_special = field.flat.is_some() || is_store && (field.is_volatile() || field.is_null_restricted);
        if !is_special && (!is_static || holder.is_initialized()) {
            self.op.resolve(fast(field.ty), field.offset);
        } else if !was_resolved {
            self.op.resolve(Opcode::General, field.offset);
        }
        Ok(field)
    }

    fn check_final_store(&self, field: &Field, index: PoolIndex) -> Result<()> {
        let (class, holder) = (self.method.holder(), field.holder());
        let (kind, initializer) = if field.is_static() { ("static", "<clinit>") } else { ("non-static", "<init>") };
        let culprit = match self.method.name {
            _ if class != holder => format!("class ({class}) than the field's declaring class"),
            // The checks on constructors know a field only under its own class's name.
            _ if !field.is_static()
                && (holder.is_value || field.flags.contains(AccessFlags::STRICT_INIT))
                && self.class(class.pool().member_ref(index).class)? != holder =>
            {
                "class reference than the field's declaring class".to_owned()
            }
            name if name != initializer && class.pool().major >= 53 => {
                format!("method ({name}) than the initializer method {initializer} ")
            }
            _ => return Ok(()),
        };
        let message =
            format!("Update to {kind} final field {holder}.{} attempted from a different {culprit}", field.name);
        Err(self.thread.throw(ILLEGAL_ACCESS, message))
    }

    fn new_instance(&self, class: &'static Class) -> Result<u64> {
        let object = self.thread.instantiate(class)?;
        if class.is_initialized() && !class.has(ClassFlags::FINALIZABLE) {
            self.op.set_y(class.record().size);
            self.op.resolve(Opcode::New, class.id.0);
        } else if !self.op.is_resolved() {
            self.op.resolve(Opcode::General, class.id.0);
        }
        Ok(object.bits())
    }

    /// `None` for null, which passes without the class being resolved.
    fn test_type(&self, object: Reg, class: PoolIndex, fast: Opcode) -> Result<Option<(Obj, &'static Class)>> {
        self.op.note_if_null(self.frame.get(object.0));
        if self.frame.object(object.0).is_none() {
            self.method.holder().resolved_class(class).inspect(|class| self.op.resolve(fast, class.id.0));
            return Ok(None);
        }
        let (class, object) = (self.class(class)?, self.non_null(object)?);
        self.op.note_class(object.class_id());
        self.op.resolve(fast, class.id.0);
        Ok(Some((object, class)))
    }
}
