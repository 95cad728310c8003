//! The natives of flatjvm's own Java classes.

use classfile::{AccessFlags, BasicType};
use jit::abi::{ClassFlags, MARK_OFFSET, mark};

use super::bind::{Env, Raw, bind};
use super::{invoke, reflection};
use crate::class::built_in::{self, IDENTITY_EXCEPTION, VALUE_ARRAYS, VALUE_LOOKUP, VALUE_SUPPORT};
use crate::class::{Class, Field, preload};
use crate::heap::{Address, Handle, Obj};
use crate::tier2::control;
use crate::{Result, arrays};

/// The mark of a value that deserialization is filling. A value keeps no lock or hash there.
const UNFINISHED: u32 = 1 << mark::PAYLOAD_SHIFT;

pub fn find(class: &str, name: &str) -> Option<Raw> {
    type Mirror = &'static Class;
    match (class, name) {
        (IDENTITY_EXCEPTION, "requireIdentity") => bind(require_identity),
        ("flatjvm/Values", "newFlatArray") | (VALUE_ARRAYS, "newNullRestrictedArray") => {
            bind(|thread: Env, element: Mirror, length: i32, initial: Handle| {
                element.value.as_ref().map(|_| arrays::new_null_restricted(thread, element, length, initial))
            })
        }
        (VALUE_ARRAYS, "newUnflattenedArray") => bind(|thread: Env, element: Mirror, length: i32| {
            thread.allocate_array(element.unflattened_array_class(thread)?, length)
        }),
        (VALUE_ARRAYS, "isFlatArray") => bind(|array: Obj| array.has(ClassFlags::FLAT_ARRAY)),
        (VALUE_ARRAYS, "isNullRestrictedArray") => bind(|array: Obj| array.has(ClassFlags::NULL_RESTRICTED_ARRAY)),
        ("flatjvm/Jit", "tier") => {
            bind(|method: Obj| 1 + i32::from(control::is_compiled(reflection::method_of(method))))
        }
        ("flatjvm/Jit", "compile") => {
            bind(|thread: Env, method: Obj| control::compile(thread, reflection::method_of(method)))
        }
        ("flatjvm/Jit", "deoptimize") => {
            bind(|thread: Env, method: Obj| control::deoptimize(thread, reflection::method_of(method)))
        }
        (VALUE_SUPPORT, "isValue") => bind(|class: Mirror| class.is_value),
        (VALUE_SUPPORT, "isStrictInit") => bind(|field: Obj| reflection::field_of(field).is_strict_init()),
        (VALUE_SUPPORT, "needsConstructor") => bind(|class: Mirror| {
            class.file().is_some_and(|file| file.declares_value_class())
                || class.ancestry().flat_map(|it| &it.fields).any(is_declared_strict)
        }),
        (VALUE_SUPPORT, "setUnfinished") => bind(|object: Option<Obj>, is_unfinished: bool| {
            if let Some(mark) = mark_of_value(object) {
                mark.store(mark.load::<u32>() & !UNFINISHED | if is_unfinished { UNFINISHED } else { 0 });
            }
        }),
        (VALUE_SUPPORT, "isUnfinished") => {
            bind(|object: Option<Obj>| mark_of_value(object).is_some_and(|mark| mark.load::<u32>() & UNFINISHED != 0))
        }
        (VALUE_LOOKUP, "hasValueFeatures") => bind(|bytes: Obj| classfile::may_declare_values(bytes.elements())),
        (VALUE_LOOKUP, "noteAccess") => bind(|thread: Env, member: Obj, is_store: bool| {
            let Some(field) = invoke::static_field(member) else { return Ok(true) };
            field.holder().initialize(thread)?;
            field.note_strict_access(thread, is_store).map(|()| field.holder().is_initialized())
        }),
        (VALUE_SUPPORT, "builtInClass") => {
            bind(|thread: Env, name: String| built_in::boot_class(&name).map(|bytes| byte_array(thread, bytes)))
        }
        (VALUE_SUPPORT, "amend") => bind(|thread: Env, name: String, bytes: Obj| {
            byte_array(thread, &built_in::amend(&name, (*bytes.elements::<u8>()).into()))
        }),
        (VALUE_SUPPORT, "expectValueClass") => bind(preload::expect_value_class),
        _ => None,
    }
}

pub fn require_identity(thread: Env, object: Option<Obj>) -> Result<()> {
    match object.filter(|object| object.has(ClassFlags::VALUE)) {
        Some(value) => Err(thread.throw(IDENTITY_EXCEPTION, format!("{} is not an identity class", value.class()))),
        None => Ok(()),
    }
}

fn is_declared_strict(field: &Field) -> bool {
    field.flags.contains(AccessFlags::STRICT_INIT) && !field.is_static()
}

fn mark_of_value(object: Option<Obj>) -> Option<Address> {
    object.filter(|object| object.has(ClassFlags::VALUE)).map(|value| value.at(MARK_OFFSET))
}

fn byte_array(thread: Env, bytes: &[u8]) -> Result<Obj> {
    let array = thread.allocate_array(Class::primitive_array(BasicType::Byte), bytes.len() as i32)?;
    array.elements().copy_from_slice(bytes);
    Ok(array)
}
