//! Each constant refers to constants of the right kinds, whose text is well formed.

use super::{Checked, class_at, names, require, utf8_at};
use crate::pool::Entry;
use crate::{ClassFile, PoolIndex};

pub(super) fn check(class: &ClassFile) -> Checked {
    for &entry in &class.pool.entries {
        let (tag, since) = match entry {
            Entry::MethodHandle { .. } => (15, 51),
            Entry::MethodType(_) => (16, 51),
            Entry::Dynamic { .. } => (17, 55),
            Entry::InvokeDynamic { .. } => (18, 51),
            _ => (0, 0),
        };
        require!(class.major >= since, "Class file version does not support constant tag {tag}");
        check_entry(class, entry)?;
    }
    Ok(())
}

/// The text is checked once, with the entry that holds it.
fn signature_at(class: &ClassFile, index: PoolIndex, of_method: bool) -> Checked<&str> {
    require!(
        matches!(class.entry(index), Entry::NameAndType { .. }),
        "Invalid constant pool index {} for a name and type",
        index.0
    );
    let (name, descriptor) = class.name_and_type(index);
    let what = if of_method { "Method" } else { "Field" };
    require!(descriptor.starts_with('(') == of_method, "{what} \"{name}\" has illegal signature \"{descriptor}\"");
    Ok(name)
}

fn check_entry(class: &ClassFile, entry: Entry) -> Checked {
    match entry {
        Entry::Unusable(_) | Entry::Utf8 { .. } => {}
        Entry::Integer(_) | Entry::Float(_) | Entry::Long(_) | Entry::Double(_) => {}
        Entry::Class(name) => names::check_class(utf8_at(class, name)?)?,
        Entry::String(text) => _ = utf8_at(class, text)?,
        Entry::Field { class: owner, signature } => {
            class_at(class, owner)?;
            signature_at(class, signature, false)?;
        }
        Entry::Method { class: owner, signature, .. } => {
            class_at(class, owner)?;
            require!(signature_at(class, signature, true)? != "<clinit>", "Bad method name <clinit> in constant pool");
        }
        Entry::NameAndType { name, descriptor } => match (utf8_at(class, name)?, utf8_at(class, descriptor)?) {
            (name, descriptor) if descriptor.starts_with('(') => names::check_method(name, descriptor)?,
            (name, descriptor) => names::check_field(name, descriptor)?,
        },
        Entry::MethodHandle { kind, member } => {
            let is_legal = match (kind, class.entry(member)) {
                (1..=4, Entry::Field { .. }) => true,
                (5..=9, Entry::Method { is_interface, .. }) => {
                    let suits_owner = if matches!(kind, 6 | 7) {
                        !is_interface || class.major >= 52
                    } else {
                        is_interface == (kind == 9)
                    };
                    suits_owner && (class.member_ref(member).name == "<init>") == (kind == 8)
                }
                _ => false,
            };
            require!(is_legal, "Bad method handle of kind {kind} for constant pool index {}", member.0);
        }
        Entry::MethodType(descriptor) => {
            let descriptor = utf8_at(class, descriptor)?;
            require!(names::is_method_descriptor(descriptor), "Method type has illegal signature \"{descriptor}\"");
        }
        Entry::Dynamic { bootstrap, signature } | Entry::InvokeDynamic { bootstrap, signature } => {
            signature_at(class, signature, matches!(entry, Entry::InvokeDynamic { .. }))?;
            require!(usize::from(bootstrap) < class.bootstrap_offsets.len(), "Missing bootstrap method {bootstrap}");
        }
        Entry::Module(_) | Entry::Package(_) => return Err("Module or package constant outside a module".into()),
    }
    Ok(())
}
