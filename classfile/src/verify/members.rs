//! The rules for instructions that name a field or a method.

use super::types::{Declared, Type};
use super::{Frame, MethodVerifier, Refusal, Verdict, strict};
use crate::bytecode::{self, FieldAccess, Op};
use crate::pool::Entry;
use crate::{AccessFlags, InvokeKind, MemberRef, PoolIndex, descriptor};
use smallvec::SmallVec;

fn illegal_constant(index: PoolIndex) -> Refusal {
    Refusal::Code(format!("Illegal type at constant pool entry {}", index.0))
}

impl MethodVerifier<'_, '_> {
    pub(super) fn access_field(&mut self, access: FieldAccess, index: PoolIndex) -> Verdict {
        let class = self.types.class;
        let Entry::Field { .. } = class.entry(index) else { return Err(illegal_constant(index)) };
        let field = class.member_ref(index);
        let owner = self.types.class_at(field.class)?;
        if owner.dimensions > 0 {
            return Err(illegal_constant(field.class));
        }
        let ty = Type::of(self.types.described(field.descriptor)?);
        let is_store = matches!(access, FieldAccess::PutStatic | FieldAccess::PutField);
        if is_store {
            self.pop(ty)?;
        }
        let is_early = self.frame.stack.last() == Some(&Type::UninitializedThis);
        if access == FieldAccess::PutField && owner == self.types.own() && (is_early || class.has_value_features()) {
            self.types.budget.spend(class.fields.len())?;
            match class.declared_field(field) {
                // A constructor may set its own class's fields before it calls another.
                Some(declared) if is_early => {
                    self.frame.unset.remove(&strict::name_of(declared));
                    return self.pop_reference().map(drop);
                }
                Some(declared) if declared.flags.contains(AccessFlags::STRICT_INIT | AccessFlags::FINAL) => {
                    return Err(Refusal::Code(format!("Strict final field {} is set after super()", field.name)));
                }
                _ => {}
            }
        }
        if matches!(access, FieldAccess::GetField | FieldAccess::PutField) {
            let receiver = self.pop(Type::Object(owner))?;
            self.check_protected(field, receiver)?;
        }
        if !is_store {
            self.push(ty);
        }
        Ok(())
    }

    pub(super) fn invoke(&mut self, kind: InvokeKind, index: PoolIndex, extra: u16) -> Verdict {
        let class = self.types.class;
        let suits_kind = match (kind, class.entry(index)) {
            (InvokeKind::Dynamic, entry) => matches!(entry, Entry::InvokeDynamic { .. }),
            (InvokeKind::Interface, Entry::Method { is_interface, .. }) => is_interface,
            (InvokeKind::Virtual, Entry::Method { is_interface, .. }) => !is_interface,
            (_, Entry::Method { is_interface, .. }) => !is_interface || class.major >= 52,
            _ => false,
        };
        if !suits_kind {
            return Err(illegal_constant(index));
        }
        let method = class.member_ref(index);
        let is_constructor = kind == InvokeKind::Special && method.name == "<init>" && !method.is_interface;
        if method.name.starts_with('<') && !is_constructor {
            return Err("Illegal call to internal method".into());
        }
        let slots = descriptor::parameter_slots(method.descriptor) + usize::from(kind.has_receiver());
        if slots > 255 {
            return Err("Too many arguments in method call".into());
        } else if usize::from(extra) != if kind == InvokeKind::Interface { slots << 8 } else { 0 } {
            return Err("Inconsistent args count or nonzero padding in call".into());
        }
        for parameter in descriptor::parameters(method.descriptor).collect::<SmallVec<_, 8>>().into_iter().rev() {
            let ty = Type::of(self.types.described(parameter)?);
            self.pop(ty)?;
        }
        match kind {
            InvokeKind::Static | InvokeKind::Dynamic => {}
            InvokeKind::Special if is_constructor => self.construct(method)?,
            InvokeKind::Special => self.pop_special_receiver(method)?,
            InvokeKind::Virtual | InvokeKind::Interface => {
                let owner = self.types.class_at(method.class)?;
                let receiver = self.pop(Type::Object(owner))?;
                if kind == InvokeKind::Virtual {
                    self.check_protected(method, receiver)?;
                }
            }
        }
        if let Some(result) = self.types.result_of(method.descriptor)? {
            self.push(result);
        }
        Ok(())
    }

    fn pop_special_receiver(&mut self, method: MemberRef) -> Verdict {
        let (class, own) = (self.types.class, self.types.own());
        let (owner, owner_name) = (self.types.class_at(method.class)?, class.class_name(method.class));
        self.types.budget.spend(class.interfaces().len())?;
        if owner != own && !class.interface_names().chain(class.super_name()).any(|name| name == owner_name) {
            if !self.types.is_subtype(own, owner)? {
                return Err("Bad invokespecial instruction: current class isn't assignable to reference class".into());
            } else if method.is_interface {
                return Err(
                    "Bad invokespecial instruction: interface method reference is in an indirect superinterface".into(),
                );
            }
        }
        self.pop(Type::Object(own)).map(drop)
    }

    fn construct(&mut self, constructor: MemberRef) -> Verdict {
        let (class, owner) = (self.types.class, self.types.class_at(constructor.class)?);
        let receiver = self.pop_reference()?;
        let constructed = match receiver {
            Type::UninitializedThis => {
                if owner != self.types.own() && Some(class.class_name(constructor.class)) != class.super_name() {
                    return Err("Bad <init> method call".into());
                } else if owner != self.types.own() {
                    self.require_set(&Frame::default(), |field| format!("Strict field {field} is unset at super()"))?;
                }
                self.frame.unset.clear();
                self.frame.this_is_uninitialized = false;
                self.types.own()
            }
            Type::Uninitialized(at) => {
                let (Op::New(made), _) = bytecode::read(self.code.bytecode, at.into())? else {
                    return Err("Expecting new instruction".into());
                };
                if self.types.class_at(made)? != owner {
                    return Err("Call to wrong <init> method".into());
                }
                self.check_protected(constructor, Type::Object(owner))?;
                owner
            }
            _ => {
                return Err(self.mismatch(
                    "Bad operand type when invoking <init>",
                    receiver,
                    "an uninitialized object",
                ));
            }
        };
        self.substitute(receiver, Type::Object(constructed))
    }

    /// A protected member of another package is reached only through this class or its subclasses.
    fn check_protected(&mut self, member: MemberRef, receiver: Type) -> Verdict {
        let (class, own) = (self.types.class, self.types.own());
        let owner = class.class_name(member.class);
        if receiver == Type::Object(own)
            || member.class == class.this_class
            || !self.types.hierarchy.is_protected_elsewhere(owner, member.name, member.descriptor)?
        {
            return Ok(());
        }
        let is_clone = (owner, member.name) == ("java/lang/Object", "clone");
        let is_allowed = self.types.all(receiver, |types, receiver| match receiver {
            // An array's `clone` is public.
            Declared { dimensions: 1.., .. } => Ok(is_clone),
            Declared::OBJECT if class.flags.contains(AccessFlags::INTERFACE) => Ok(false),
            _ => types.is_subtype(receiver, own),
        })?;
        if !is_allowed {
            let own = self.types.describe(Type::Object(own));
            return Err(self.mismatch("Bad access to protected data", receiver, &own));
        }
        Ok(())
    }
}
