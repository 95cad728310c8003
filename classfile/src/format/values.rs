//! What JEP 401 asks of a class file that may declare a value class.

use super::{Checked, require};
use crate::{AccessFlags as F, ClassFile};

const LOOSELY_CONSISTENT: &str = "Ljdk/internal/vm/annotation/LooselyConsistentValue;";

pub(super) fn check(class: &ClassFile) -> Checked {
    if !class.has_value_features() {
        return Ok(());
    }
    for field in class.fields.iter().filter(|field| class.declares_null_restricted(field)) {
        let (name, descriptor) = (class.utf8(field.name), class.utf8(field.descriptor));
        require!(descriptor.starts_with('L'), "Field {name} of type {descriptor} cannot be null-restricted");
    }
    if !class.declares_value_class() {
        let may_tear = class.is_annotated(&class.attributes, LOOSELY_CONSISTENT);
        require!(!may_tear, "Only a value class can be loosely consistent");
        return Ok(());
    }
    require!(class.flags.intersects(F::FINAL | F::ABSTRACT), "Value class is neither final nor abstract");
    for field in class.fields.iter().filter(|field| !field.flags.contains(F::STATIC)) {
        let name = class.utf8(field.name);
        require!(field.flags.contains(F::FINAL | F::STRICT_INIT), "Field {name} of a value is not final and strict");
    }
    for method in class.methods.iter().filter(|method| !method.flags.contains(F::STATIC)) {
        let name = class.utf8(method.name);
        require!(!method.flags.contains(F::SYNCHRONIZED), "Method {name} of a value is synchronized");
    }
    Ok(())
}
