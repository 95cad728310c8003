//! Field and method descriptors. Malformed ones give meaningless answers, never a panic.

use crate::{BasicType, Kind};

/// `None` for `V`.
#[inline]
pub fn basic_type(field_descriptor: &str) -> Option<BasicType> {
    Some(match field_descriptor.as_bytes().first()? {
        b'Z' => BasicType::Boolean,
        b'B' => BasicType::Byte,
        b'C' => BasicType::Char,
        b'S' => BasicType::Short,
        b'I' => BasicType::Int,
        b'J' => BasicType::Long,
        b'F' => BasicType::Float,
        b'D' => BasicType::Double,
        b'L' | b'[' => BasicType::Ref,
        _ => return None,
    })
}

/// Removes one field descriptor from the front of `text`.
#[inline]
pub(crate) fn take_field<'a>(text: &mut &'a str) -> Option<&'a str> {
    let bytes = text.as_bytes();
    let element = bytes.iter().position(|&byte| byte != b'[')?;
    let last = match bytes[element] {
        b'L' => element + bytes[element..].iter().position(|&byte| byte == b';')?,
        b'Z' | b'B' | b'C' | b'S' | b'I' | b'J' | b'F' | b'D' => element,
        _ => return None,
    };
    let (field, rest) = text.split_at(last + 1);
    *text = rest;
    Some(field)
}

pub fn parameters(method_descriptor: &str) -> impl Iterator<Item = &str> + Clone {
    let mut rest = method_descriptor.strip_prefix('(').unwrap_or_default();
    std::iter::from_fn(move || take_field(&mut rest))
}

pub fn parameter_kinds(method_descriptor: &str) -> impl Iterator<Item = Kind> {
    parameters(method_descriptor).filter_map(basic_type).map(BasicType::kind)
}

/// How many local slots the parameters take, without a receiver.
pub(crate) fn parameter_slots(method_descriptor: &str) -> usize {
    parameter_kinds(method_descriptor).map(Kind::slots).sum()
}

/// The parameter types as source code spells them.
pub fn external_parameters(method_descriptor: &str) -> Vec<String> {
    parameters(method_descriptor).map(external_name).collect()
}

pub fn result(method_descriptor: &str) -> &str {
    // A class name may contain a parenthesis.
    let length: usize = parameters(method_descriptor).map(str::len).sum();
    method_descriptor.get(length + 2..).unwrap_or_default()
}

/// `Lp/C;` gives `p/C`, an array is its own name, and a primitive has none.
pub fn class_name(field_descriptor: &str) -> Option<&str> {
    if field_descriptor.starts_with('[') {
        return Some(field_descriptor);
    }
    field_descriptor.strip_circumfix('L', ';')
}

/// The type as source code spells it: `[I` gives `int[]`.
pub fn external_name(field_descriptor: &str) -> String {
    let element = field_descriptor.trim_start_matches('[');
    let name = match basic_type(element) {
        None => "void",
        Some(BasicType::Boolean) => "boolean",
        Some(BasicType::Byte) => "byte",
        Some(BasicType::Char) => "char",
        Some(BasicType::Short) => "short",
        Some(BasicType::Int) => "int",
        Some(BasicType::Long) => "long",
        Some(BasicType::Float) => "float",
        Some(BasicType::Double) => "double",
        Some(BasicType::Ref) => class_name(element).unwrap_or(element),
    };
    name.replace('/', ".") + &"[]".repeat(field_descriptor.len() - element.len())
}
