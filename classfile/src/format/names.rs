//! The grammar of names and descriptors (JVMS 4.2 and 4.3).

use super::{Checked, require};
use crate::descriptor;

fn is_unqualified(name: &str) -> bool {
    !name.is_empty() && !name.bytes().any(|byte| matches!(byte, b'.' | b';' | b'[' | b'/'))
}

fn is_field_descriptor(text: &str) -> bool {
    let element = text.trim_start_matches('[');
    text.len() - element.len() <= 255
        && match descriptor::class_name(element) {
            Some(name) => name.split('/').all(is_unqualified),
            None => matches!(element, "Z" | "B" | "C" | "S" | "I" | "J" | "F" | "D"),
        }
}

pub(super) fn is_method_descriptor(text: &str) -> bool {
    let result = descriptor::result(text);
    text.starts_with('(')
        && descriptor::parameters(text).all(is_field_descriptor)
        && text[..text.len() - result.len()].ends_with(')')
        && (result == "V" || is_field_descriptor(result))
}

pub(super) fn check_class(name: &str) -> Checked {
    let is_legal = if name.starts_with('[') { is_field_descriptor(name) } else { name.split('/').all(is_unqualified) };
    require!(is_legal, "Illegal class name \"{name}\"");
    Ok(())
}

pub(super) fn check_field(name: &str, descriptor: &str) -> Checked {
    require!(is_unqualified(name), "Illegal field name \"{name}\"");
    require!(is_field_descriptor(descriptor), "Field \"{name}\" has illegal signature \"{descriptor}\"");
    Ok(())
}

pub(super) fn check_method(name: &str, descriptor: &str) -> Checked {
    let is_initializer = matches!(name, "<init>" | "<clinit>");
    require!(is_initializer || (is_unqualified(name) && !name.contains(['<', '>'])), "Illegal method name \"{name}\"");
    require!(
        is_method_descriptor(descriptor) && (!is_initializer || descriptor::result(descriptor) == "V"),
        "Method \"{name}\" has illegal signature \"{descriptor}\""
    );
    Ok(())
}
