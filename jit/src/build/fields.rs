//! Instance and static fields.

use classfile::{BasicType, Kind};
use report::DeoptReason;

use super::flat::FlatPlace;
use super::{Builder, Step};
use crate::convention::Helper;
use crate::host::{Field, Mutability};
use crate::ir::{Access, Node, Op, RefType, Region, Value};
use crate::simplify::stable_constant;

impl Field {
    /// The region of the part of this instance field that is at `offset` in the object.
    pub(super) fn region(&self, offset: u32) -> Region {
        match self.mutability {
            Mutability::Mutable if self.flat.is_some() => Region::FlatField { holder: self.holder, offset },
            Mutability::Mutable | Mutability::Watched => Region::Field { holder: self.holder, offset },
            Mutability::Volatile => Region::Any,
            Mutability::Final => Region::Final(offset),
            Mutability::Stable { dimensions } => Region::Stable { offset, dimensions },
        }
    }

    fn static_access(&self) -> Access {
        let region = if self.mutability == Mutability::Volatile { Region::Any } else { Region::Static(self.offset) };
        Access::at(self.declared.ty, self.offset, region)
    }
}

impl Builder<'_> {
    /// `address` is the base, and the index if there is one.
    pub(super) fn load(&mut self, access: Access, address: &[Value], ty: RefType) -> Value {
        let is_final = matches!(access.region, Region::Final(_) | Region::Stable { .. });
        let stored = is_final.then(|| self.finals.get(&self.dominators, self.block, &(address[0], access.offset)));
        stored.flatten().filter(|&value| self.graph.kind(value) == access.ty.kind()).unwrap_or_else(|| {
            self.add(Node { ty, ..self.graph.node(Op::Load(access), Some(access.ty.kind()), address) })
        })
    }

    pub(super) fn store(&mut self, access: Access, address: &[Value], value: Value) {
        if matches!(access.region, Region::Final(_)) && matches!(self.graph[address[0]].op, Op::New(_)) {
            let (key, kept) = ((address[0], access.offset), self.narrow(value, access.ty));
            self.finals.forget(&key);
            self.finals.insert(self.block, key, kept);
        }
        self.effect(Op::Store(access), &[address, &[value]].concat());
    }

    /// A store that is the whole effect of its instruction.
    pub(super) fn publish(&mut self, access: Access, address: &[Value], value: Value) {
        let value = if access.ty == BasicType::Boolean { self.narrow(value, access.ty) } else { value };
        if access.ty == BasicType::Ref && self.graph.bits(value).is_none() {
            self.checkpoint();
        }
        self.store(access, address, value);
    }

    pub(super) fn load_field(&mut self, object: Value, field: &Field) -> Step<Value> {
        if let Some(slot) = field.flat {
            return self.load_flat(&FlatPlace::field(object, field, slot));
        }
        if let (Mutability::Watched, Op::Object(site)) = (field.mutability, self.graph[object].op)
            && let Some(target) = self.host.assume_target(site)
        {
            return Ok(self.graph.object(self.host, target));
        }
        let ty = RefType::within(self.host, field.declared.class);
        Ok(self.load(Access::at(field.declared.ty, field.offset, field.region(field.offset)), &[object], ty))
    }

    pub(super) fn store_field(&mut self, object: Value, field: &Field, value: Value) -> Step {
        if field.null_restricted {
            self.refuse_null(field, value)?;
        }
        if let Some(slot) = field.flat {
            return self.store_flat(&FlatPlace::field(object, field, slot), value);
        }
        self.publish(Access::at(field.declared.ty, field.offset, field.region(field.offset)), &[object], value);
        self.order_after_store(field);
        Ok(())
    }

    fn refuse_null(&mut self, field: &Field, value: Value) -> Step {
        let is_not_null = self.is_not_null(value);
        let which = [self.graph.class(field.holder), self.graph.int(field.offset as i32)];
        self.check(is_not_null, DeoptReason::NullValue, Helper::ThrowNullField, &which)
    }

    fn order_after_store(&mut self, field: &Field) {
        if field.mutability == Mutability::Volatile {
            self.effect(Op::Fence(true), &[]);
        }
    }

    fn static_field(&mut self) -> Step<Field> {
        let field = self.resolved(self.host.field_at(self.site()))?;
        self.initialize(field.holder);
        Ok(field)
    }

    pub(super) fn load_static(&mut self) -> Step<Value> {
        let field = self.static_field()?;
        let dimensions = match field.mutability {
            Mutability::Final => Some(None),
            Mutability::Stable { dimensions } => Some(Some(dimensions)),
            Mutability::Mutable | Mutability::Volatile | Mutability::Watched => None,
        };
        let constant = dimensions.filter(|_| self.host.is_initialized(field.holder)).and_then(|dimensions| {
            let constant = self.host.read(None, field.offset, field.declared.ty)?;
            stable_constant(&mut self.graph, self.host, field.declared.ty.kind(), constant, dimensions)
        });
        Ok(constant.unwrap_or_else(|| {
            let origin = self.graph.constant(Kind::Long, 0);
            self.load(field.static_access(), &[origin], RefType::within(self.host, field.declared.class))
        }))
    }

    pub(super) fn store_static(&mut self, value: Value) -> Step {
        let field = self.static_field()?;
        if field.null_restricted {
            self.refuse_null(&field, value)?;
        }
        let origin = self.graph.constant(Kind::Long, 0);
        self.publish(field.static_access(), &[origin], value);
        self.order_after_store(&field);
        Ok(())
    }
}
