//! The accessors and atomic operations of `Unsafe`.

use classfile::{BasicType, BinaryOp};

use super::arms::ALMOST_ALWAYS;
use super::intrinsics::Attempt;
use super::{Arm, Builder, Dead, Step};
use crate::abi::{self, ClassFlags};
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
    /// `args` are the base, the offset and the operands. What only the runtime can do is left to the real method.
    pub(super) fn raw_access(&mut self, access: RawAccess, args: &[Value], arms: &mut Vec<Arm>) -> Attempt {
        let base = args[0];
        let field = self.field_at_offset(base, args[1]).filter(|field| field.declared.ty == access.ty);
        if let Some(field) = field.filter(|_| self.type_of(base).non_null) {
            match access.action {
                Action::Get { is_ordered: false } => return Ok(Some(Some(self.load_field(base, &field)?))),
                Action::Put { is_ordered: false, .. } if field.mutability == Mutability::Mutable => {
                    return self.store_field(base, &field, args[2]).map(|()| Some(None));
                }
                _ => {}
            }
        }
        if access.ty != BasicType::Ref {
            return Ok(Some(self.access_cell(access, args)));
        }
        let is_special = self.is_special_slot(base, args[1])?;
        let (special, plain) = self.fork(is_special, 1.0 - ALMOST_ALWAYS);
        let mut left_over: Vec<Arm> = special.map(|block| (block, None)).into_iter().collect();
        self.arm(&mut left_over, plain, |builder| {
            // Two copies of a value are equal, so a comparison of pointers that fails proves nothing.
            let expected = args.get(2).copied().filter(|_| args.len() == 4);
            let holds_identities = field
                .is_some_and(|field| RefType::within(builder.host, field.declared.class).has_identity(builder.host));
            let doubtful = expected.filter(|&expected| !holds_identities && builder.may_be_value(expected));
            let result = builder.access_cell(access, args);
            let Some((expected, outcome)) = doubtful.zip(result) else {
                arms.push((builder.block, result));
                return Err(Dead);
            };
            let succeeded = match access.action {
                Action::CompareAndSet => builder.compare_with(outcome, Test::Ne, 0),
                _ => Comparison::new(outcome, Test::Eq, expected),
            };
            builder.when(arms, succeeded, 0.95, |_| Ok(result)).map(|()| None)
        });
        self.join(&left_over).map(|_| None)
    }

    /// The test that a reference's place is flat or null-restricted.
    fn is_special_slot(&mut self, base: Value, offset: Value) -> Step<Comparison> {
        let class = self.class_type(base).class.map(|class| self.host.class(class));
        let is_array = class.as_ref().map(|class| class.element.is_some());
        let special = if (is_array == Some(true) && self.holds_references(base)) || self.host.assume_no_values() {
            Some(self.graph.int(0))
        } else {
            self.choose(|builder, arms| {
                let bit = builder.binary_with(BinaryOp::And, offset, abi::SPECIAL_FIELD.into());
                let (is_marked, [no, yes]) =
                    (builder.compare_with(bit, Test::Ne, 0), [0, 1].map(|n| builder.graph.int(n)));
                builder.when(arms, is_marked, 1.0 - ALMOST_ALWAYS, |_| Ok(Some(yes)))?;
                if is_array == Some(false) && class.is_some_and(|class| class.display_depth != Some(0)) {
                    return Ok(Some(no));
                }
                builder.unless_null(arms, base, None, Some(no))?;
                let is_plain = builder.lacks_flags(base, ClassFlags::SPECIAL_LAYOUT);
                Ok(Some(builder.truth(is_plain.negated(&builder.graph))))
            })?
        };
        Ok(self.compare_with(special.ok_or(Dead)?, Test::Ne, 0))
    }

    fn access_cell(&mut self, RawAccess { action, ty }: RawAccess, args: &[Value]) -> Option<Value> {
        self.checkpoint();

        // A plain access to a primitive array can touch only its elements.
        let is_plain = matches!(action, Action::Get { is_ordered: false } | Action::Put { is_ordered: false, .. });
        let element = self.class_type(args[0]).class.and_then(|class| self.host.class(class).element);
        let element = element.filter(|element| is_plain && element.ty != BasicType::Ref && ty != BasicType::Ref);
        let anywhere = Access { ty, offset: 0, scale: 1, region: Region::Any };
        let access = element.map_or(anywhere, |element| Access::raw_element(ty, element.ty));
        match action {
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
        }
    }

    fn field_at_offset(&self, base: Value, offset: Value) -> Option<Field> {
        let offset = u32::try_from(self.graph.integer(offset)?).ok()? & !abi::SPECIAL_FIELD;
        self.host.field_by_offset(self.class_type(base).class?, offset)
    }
}
