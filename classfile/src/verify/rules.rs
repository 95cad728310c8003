//! What each instruction needs of the frame, and does to it. Control flow is left to the drivers.

use super::types::{Declared, Element, Type};
use super::{MethodVerifier, Refusal, Verdict};
use crate::bytecode::Op;
use crate::{BasicType, Constant, InvokeKind, Kind, PoolIndex};

const UNDERFLOW: &str = "Operand stack underflow";

impl MethodVerifier<'_, '_> {
    /// Applies `op`, and shows `reach` each frame that its handlers can get.
    ///
    /// `handlers_are_stale` is whether they have yet to see the present locals. It is true again after any change.
    pub(super) fn step(
        &mut self,
        op: Op,
        handlers_are_stale: &mut bool,
        mut reach: impl FnMut(&mut Self, usize) -> Verdict,
    ) -> Verdict {
        if *handlers_are_stale {
            self.reach_handlers(&mut reach)?;
        }
        let was_uninitialized = self.frame.this_is_uninitialized;
        self.apply(op)?;
        let constructs = matches!(op, Op::Invoke { kind: InvokeKind::Special, index, .. }
            if !self.caught.is_empty() && self.types.class.member_ref(index).name == "<init>");
        if constructs {
            // A constructor that throws leaves an object that may be neither used nor constructed again.
            let after = std::mem::replace(&mut self.frame.this_is_uninitialized, was_uninitialized);
            self.reach_handlers(&mut reach)?;
            self.frame.this_is_uninitialized = after;
        }
        *handlers_are_stale = constructs || matches!(op, Op::Store(..) | Op::New(_));
        Ok(())
    }

    fn apply(&mut self, op: Op) -> Verdict {
        let object = Type::Object(Declared::OBJECT);
        match op {
            Op::Nop | Op::Goto(_) => {}
            Op::Constant(Kind::Ref, _) => self.push(Type::Null),
            Op::Constant(kind, _) => self.push(Type::of_kind(kind)),
            Op::LoadConstant { index, slots } => self.load_constant(index, slots)?,
            Op::Load(kind, slot) => {
                let ty = self.read_local(kind, slot)?;
                self.push(ty);
            }
            Op::Store(kind, slot) => self.store(kind, slot)?,
            Op::Increment(slot, _) => _ = self.read_local(Kind::Int, slot)?,
            Op::ArrayLoad(ty) => {
                self.pop(Type::Int)?;
                let component = self.pop_array(Some(ty))?;
                self.push(if ty == BasicType::Ref { component } else { Type::of_kind(ty.kind()) });
            }
            Op::ArrayStore(ty) => {
                self.pop(Type::of_kind(ty.kind()))?;
                self.pop(Type::Int)?;
                self.pop_array(Some(ty))?;
            }
            Op::ArrayLength => {
                self.pop_array(None)?;
                self.push(Type::Int);
            }
            Op::Pop { slots } => {
                let depth = self.depth_below(slots)?;
                self.frame.stack.truncate(depth);
            }
            Op::Dup { slots, under } => {
                let (copied, destination) = (self.depth_below(slots)?, self.depth_below(slots + under)?);
                self.frame.stack.extend_from_within(copied..);
                self.frame.stack[destination..].rotate_right(slots);
            }
            Op::Swap => {
                let (top, next) = (self.depth_below(1)?, self.depth_below(2)?);
                self.frame.stack.swap(top, next);
            }
            Op::Binary(op, kind) => {
                self.pop(Type::of_kind(op.right_kind(kind)))?;
                self.replace(Type::of_kind(kind), Type::of_kind(op.result_kind(kind)))?;
            }
            Op::Negate(kind) => self.replace(Type::of_kind(kind), Type::of_kind(kind))?,
            Op::Convert(from, to) => self.replace(Type::of_kind(from), Type::of_kind(to.kind()))?,
            Op::If { kind, against_zero, .. } => {
                let may_be_uninitialized = kind == Kind::Ref && self.may_compare_uninitialized(against_zero);
                for _ in usize::from(against_zero)..2 {
                    _ = if may_be_uninitialized { self.pop_reference()? } else { self.pop(Type::of_kind(kind))? };
                }
            }
            // The driver knows the address.
            Op::Jsr(_) => self.push(Type::Top),
            Op::Ret(_) => {}
            Op::Switch(table) => {
                if !table.cases().is_sorted_by(|a, b| a.0 < b.0) {
                    return Err("Bad lookupswitch instruction".into());
                }
                self.pop(Type::Int)?;
            }
            Op::Return(kind) => self.exit(kind)?,
            Op::Throw => _ = self.pop(Type::Object(Declared::THROWABLE))?,
            Op::Field(access, index) => self.access_field(access, index)?,
            Op::Invoke { kind, index, extra } => self.invoke(kind, index, extra)?,
            Op::New(class) => {
                let new = Type::Uninitialized(self.bci as u16);
                if self.types.class_at(class)?.dimensions > 0 {
                    return Err("Illegal new instruction".into());
                } else if self.frame.stack.contains(&new) {
                    return Err("Uninitialized object exists on backwards branch".into());
                }
                self.substitute(new, Type::Top)?;
                self.push(new);
            }
            Op::NewPrimitiveArray(ty) => {
                self.replace(Type::Int, Type::Object(Declared { dimensions: 1, element: Element::Primitive(ty) }))?;
            }
            Op::NewReferenceArray(class) => {
                let Declared { dimensions, element } = self.types.class_at(class)?;
                let dimensions = dimensions.checked_add(1).ok_or("Array with too many dimensions")?;
                self.replace(Type::Int, Type::Object(Declared { dimensions, element }))?;
            }
            Op::NewMultiArray(class, dimensions) => {
                let array = self.types.class_at(class)?;
                if !(1..=array.dimensions).contains(&dimensions) {
                    return Err("Illegal dimension in multianewarray instruction".into());
                }
                (0..dimensions).try_for_each(|_| self.pop(Type::Int).map(drop))?;
                self.push(Type::Object(array));
            }
            Op::CheckCast(class) => {
                let class = self.types.class_at(class)?;
                self.replace(object, Type::Object(class))?;
            }
            Op::InstanceOf(class) => {
                self.types.class_at(class)?;
                self.replace(object, Type::Int)?;
            }
            Op::MonitorEnter if self.types.class.major < 50 => _ = self.pop(object)?,
            Op::MonitorEnter | Op::MonitorExit => _ = self.pop_reference()?,
        }
        if self.frame.stack.len() > self.code.max_stack.into() {
            return Err("Operand stack overflow".into());
        }
        Ok(())
    }

    /// JEP 401 forbids it, since `==` may read a value's fields. HotSpot 25 does in files that have no stack maps.
    fn may_compare_uninitialized(&self, with_null: bool) -> bool {
        let class = self.types.class;
        !class.has_value_features() && !self.types.hierarchy.is_preview_enabled() && (with_null || class.major >= 50)
    }

    #[cold]
    pub(super) fn mismatch(&self, place: &str, found: Type, expected: &str) -> Refusal {
        Refusal::Code(format!("{place}: {} is not assignable to {expected}", self.types.describe(found)))
    }

    pub(super) fn push(&mut self, ty: Type) {
        ty.append_to(&mut self.frame.stack);
    }

    /// Gives what was there.
    pub(super) fn pop(&mut self, expected: Type) -> Verdict<Type> {
        let mut found = self.frame.stack.pop().ok_or(UNDERFLOW)?;
        let mut is_whole = !expected.is_wide();
        if found == Type::Half {
            found = self.frame.stack.pop().ok_or(UNDERFLOW)?;
            is_whole = !is_whole;
        }
        if !is_whole || !self.types.is_assignable(found, expected)? {
            return Err(self.mismatch("Bad type on operand stack", found, &self.types.describe(expected)));
        }
        Ok(found)
    }

    fn replace(&mut self, operand: Type, result: Type) -> Verdict {
        self.pop(operand).map(|_| self.push(result))
    }

    /// Initialized or not.
    pub(super) fn pop_reference(&mut self) -> Verdict<Type> {
        match self.frame.stack.pop().ok_or(UNDERFLOW)? {
            found if found.is_reference() => Ok(found),
            found => Err(self.mismatch("Bad type on operand stack", found, "a reference")),
        }
    }

    /// Pops an array of `wanted`, or of anything. Gives the type of its components, if they are wanted references.
    fn pop_array(&mut self, wanted: Option<BasicType>) -> Verdict<Type> {
        let array = self.frame.stack.pop().ok_or(UNDERFLOW)?;
        let mut components = Type::Null;
        let suits = self.types.all(array, |types, member| {
            let Some(component) = member.component() else { return Ok(false) };
            let ty = component.basic_type();
            if ty == BasicType::Ref {
                components = types.merge(components, Type::Object(component))?;
            }
            Ok(wanted.is_none_or(|wanted| wanted == ty || (wanted, ty) == (BasicType::Byte, BasicType::Boolean)))
        })?;
        if !suits {
            let expected = wanted.map_or("an array".to_owned(), |ty| format!("an array of {ty:?}").to_lowercase());
            return Err(self.mismatch("Bad type on operand stack", array, &expected));
        }
        Ok(components)
    }

    /// The depth at which the top `slots` slots begin. They must be whole, usable values.
    fn depth_below(&self, slots: usize) -> Verdict<usize> {
        let depth = self.frame.stack.len().checked_sub(slots).ok_or(UNDERFLOW)?;
        if self.frame.stack[depth] == Type::Half {
            return Err("Attempt to split long or double on the stack".into());
        } else if self.frame.stack[depth..].contains(&Type::Top) {
            return Err(self.mismatch("Bad type on operand stack", Type::Top, "a value"));
        }
        Ok(depth)
    }

    fn check_slot(&self, kind: Kind, slot: u16) -> Verdict<usize> {
        if usize::from(slot) + kind.slots() > self.code.max_locals.into() {
            return Err("Illegal local variable number".into());
        }
        Ok(slot.into())
    }

    /// A store over either slot of a `Long` or `Double` breaks the pair, which is noticed here.
    fn read_local(&self, kind: Kind, slot: u16) -> Verdict<Type> {
        let slot = self.check_slot(kind, slot)?;
        let found = self.frame.local(slot);
        let found = if found.is_wide() && self.frame.local(slot + 1) != Type::Half { Type::Top } else { found };
        match kind {
            Kind::Ref if found.is_reference() => Ok(found),
            Kind::Ref => Err(self.mismatch("Bad local variable type", found, "a reference")),
            _ if found == Type::of_kind(kind) => Ok(found),
            _ => Err(self.mismatch("Bad local variable type", found, &self.types.describe(Type::of_kind(kind)))),
        }
    }

    fn store(&mut self, kind: Kind, slot: u16) -> Verdict {
        let slot = self.check_slot(kind, slot)?;
        let ty = match kind {
            Kind::Ref => match self.frame.stack.pop_if(|top| matches!(top, Type::ReturnAddress(_))) {
                Some(address) => address,
                None => self.pop_reference()?,
            },
            _ => self.pop(Type::of_kind(kind))?,
        };
        let (locals, end) = (&mut self.frame.locals, slot + kind.slots());
        if locals.len() < end {
            self.types.budget.spend(end - locals.len())?;
            locals.resize(end, Type::Top);
        }
        locals[end - 1] = Type::Half;
        locals[slot] = ty;
        Ok(())
    }

    /// Everywhere in the frame.
    pub(super) fn substitute(&mut self, old: Type, new: Type) -> Verdict {
        let frame = &mut self.frame;
        frame.locals.iter_mut().chain(&mut frame.stack).filter(|ty| **ty == old).for_each(|ty| *ty = new);
        Ok(self.types.budget.spend(frame.locals.len() + frame.stack.len())?)
    }

    fn load_constant(&mut self, index: PoolIndex, slots: usize) -> Verdict {
        let class = self.types.class;
        let kind = class.loadable_kind(index).filter(|kind| kind.slots() == slots).ok_or("Invalid type in ldc")?;
        let ty = match class.constant(index) {
            Some(Constant::String(_)) => Type::Object(self.types.named("java/lang/String")),
            Some(Constant::Class(_)) if class.major < 49 => return Err("Invalid type in ldc".into()),
            Some(Constant::Class(_)) => Type::Object(self.types.named("java/lang/Class")),
            Some(Constant::MethodType(_)) => Type::Object(self.types.named("java/lang/invoke/MethodType")),
            Some(Constant::MethodHandle { .. }) => Type::Object(self.types.named("java/lang/invoke/MethodHandle")),
            Some(Constant::Dynamic { descriptor, .. }) => Type::of(self.types.described(descriptor)?),
            _ => Type::of_kind(kind),
        };
        self.push(ty);
        Ok(())
    }

    fn exit(&mut self, kind: Option<Kind>) -> Verdict {
        match (kind, self.result) {
            _ if self.frame.this_is_uninitialized => {
                Err("Constructor must call super() or this() before return".into())
            }
            (None, None) => Ok(()),
            (Some(Kind::Ref), Some(result @ Type::Object(_))) => self.pop(result).map(drop),
            (Some(kind), Some(result)) if result == Type::of_kind(kind) => self.pop(result).map(drop),
            _ => Err("Bad return type".into()),
        }
    }
}
