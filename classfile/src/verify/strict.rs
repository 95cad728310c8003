//! Strict instance fields (JEP 539): a constructor sets them all before it calls its superclass's.

use super::{Frame, MethodVerifier, Refusal, Verdict};
use crate::reader::Table;
use crate::{AccessFlags, ClassFile, Member};
use std::collections::BTreeSet;

/// The pool indexes of the name and the descriptor, as the field's declaration has them.
pub(super) type FieldName = (u16, u16);

pub(super) fn name_of(field: &Member) -> FieldName {
    (field.name.0, field.descriptor.0)
}

pub(super) fn instance_fields(class: &ClassFile) -> impl Iterator<Item = &Member> {
    let relevant = AccessFlags::STRICT_INIT | AccessFlags::STATIC;
    class.fields.iter().filter(move |field| field.flags & relevant == AccessFlags::STRICT_INIT)
}

impl MethodVerifier<'_, '_> {
    /// The fields that an `early_larval` frame lists.
    pub(super) fn unset_fields(&mut self, listed: Table<1>) -> Verdict<BTreeSet<FieldName>> {
        let class = self.types.class;
        self.types.budget.spend(listed.indices().len() * class.fields.len())?;
        let find = |index| {
            let wanted = class.name_and_type(index);
            let field = instance_fields(class).find(|it| (class.utf8(it.name), class.utf8(it.descriptor)) == wanted);
            field.map(name_of).ok_or("StackMapTable error: an unset field is not a strict field of this class".into())
        };
        listed.indices().map(find).collect()
    }

    /// Refuses with `fault` if a field is unset here that is not so in `allowed`.
    pub(super) fn require_set(&mut self, allowed: &Frame, fault: impl FnOnce(&str) -> String) -> Verdict {
        self.types.budget.spend(self.frame.unset.len() + allowed.unset.len())?;
        match self.frame.unset.difference(&allowed.unset).next() {
            Some(&(name, _)) => Err(Refusal::Code(fault(self.types.class.utf8(crate::PoolIndex(name))))),
            None => Ok(()),
        }
    }
}
