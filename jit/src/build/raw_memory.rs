//! The accessors and atomic operations of `Unsafe`.

use classfile::BasicType;

use super::Builder;
use super::intrinsics::Attempt;
use crate::host::{Field, MethodInfo, Mutability};
use crate::ir::{Access, Atomic, Comparison, Op, RefType, Region, Test, Value};

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Get { is_ordered: bool },
    Put { is_ordered: bool, is_volatile: bool },
    CompareAndSet,
    Atomic(Atomic),
}

#[derive(Clone, Copy, PartialEq)]
pub struct RawAccess {
    action: Action,
    ty: BasicType,
}

impl RawAccess {
    /// Reads a name such as `getIntAcquire` as a verb, a type and an ordering.
    pub fn of(method: &MethodInfo) -> Option<Self> {
        const VERBS: [&str; 7] =
            ["compareAndSet", "weakCompareAndSet", "compareAndExchange", "getAndSet", "getAndAdd", "get", "put"];
        const TYPES: [(&str, BasicType); 8] = [
            ("Byte", BasicType::Byte),
            ("Char", BasicType::Char),
            ("Short", BasicType::Short),
            ("Int", BasicType::Int),
            ("Long", BasicType::Long),
            ("Float", BasicType::Float),
            ("Double", BasicType::Double),
            ("Reference", BasicType::Ref),
        ];
        let (verb, rest) = VERBS.iter().find_map(|&verb| Some((verb, method.name.strip_prefix(verb)?)))?;
        let (ty, ordering) = TYPES.iter().find_map(|&(name, ty)| Some((ty, rest.strip_prefix(name)?)))?;
        let is_ordered = !matches!(ordering, "" | "Unaligned");
        let (action, operands) = match verb {
            "get" => (Action::Get { is_ordered }, 0),
            "put" => (Action::Put { is_ordered, is_volatile: ordering == "Volatile" }, 1),
            _ if !matches!(ty, BasicType::Int | BasicType::Long | BasicType::Ref) => return None,
            "compareAndExchange" => (Action::Atomic(Atomic::CompareExchange), 2),
            "getAndSet" => (Action::Atomic(Atomic::Exchange), 1),
            "getAndAdd" => (Action::Atomic(Atomic::Add), 1),
            _ => (Action::CompareAndSet, 2),
        };
        let fits = method.descriptor.starts_with("(Ljava/lang/Object;J") && method.parameters.len() == 3 + operands;
        fits.then_some(Self { action, ty })
    }
}

impl Builder<'_> {
    /// `args` are the base, the offset and the operands.
    pub(super) fn raw_access(&mut self, RawAccess { action, ty }: RawAccess, args: &[Value]) -> Attempt {
        let base = args[0];
        let field = self.field_at_offset(base, args[1]).filter(|field| field.declared.ty == ty);
        if let Some(field) = field.filter(|_| self.type_of(base).non_null) {
            match action {
                Action::Get { is_ordered: false } => return Ok(Some(Some(self.load_field(base, &field)?))),
                Action::Put { is_ordered: false, .. } if field.mutability == Mutability::Mutable => {
                    return self.store_field(base, &field, args[2]).map(|()| Some(None));
                }
                _ => {}
            }
        }
        if ty == BasicType::Ref {
            let is_array = self.class_type(base).class.is_some_and(|class| self.host.class(class).element.is_some());
            let holds_pointer = field.is_some_and(|field| field.flat.is_none() && !field.null_restricted)
                || (is_array && self.holds_references(base))
                || self.host.assume_no_values();
            // Two copies of a value are equal, so only the runtime can compare them.
            let expects_value = args.len() == 4
                && self.may_be_value(args[2])
                && !field.is_some_and(|field| RefType::within(self.host, field.declared.class).has_identity(self.host));
            if !holds_pointer || expects_value {
                return Ok(None);
            }
        }
        self.checkpoint();
        let access = Access { ty, offset: 0, scale: 1, region: Region::Any };
        Ok(Some(match action {
            Action::Get { .. } => Some(self.load(access, &args[..2], RefType::ANY)),
            Action::Put { is_volatile, .. } => {
                self.store(access, &args[..2], args[2]);
                if is_volatile {
                    self.effect(Op::Fence(true), &[]);
                }
                None
            }
            Action::Atomic(atomic) => Some(self.emit(Op::Atomic(atomic, ty), ty.kind(), args)),
            Action::CompareAndSet => {
                let witness = self.emit(Op::Atomic(Atomic::CompareExchange, ty), ty.kind(), args);
                Some(self.truth(Comparison::new(witness, Test::Eq, args[2])))
            }
        }))
    }

    fn field_at_offset(&self, base: Value, offset: Value) -> Option<Field> {
        self.host.field_by_offset(self.class_type(base).class?, self.graph.integer(offset)?.try_into().ok()?)
    }
}
