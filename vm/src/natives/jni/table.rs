//! The JNI function table. A member or an array knows its own type, so one function serves each typed family.

use std::mem::offset_of;
use std::sync::LazyLock;

use classfile::BasicType;
use jni_sys::JNINativeInterface__24 as Interface;

use super::objects::{self, status};
use super::{VERSION, entry, invocation, members, text};
use crate::class::{Class, Field, Method};
use crate::heap::{Address, Handle, Obj};
use crate::natives::bind::{Env, Unused};
use crate::natives::reflection;
use crate::{arrays, strings, values};

const SLOTS: usize = size_of::<Interface>() / size_of::<usize>();

/// The address of the table.
pub fn functions() -> usize {
    static TABLE: LazyLock<[usize; SLOTS]> = LazyLock::new(build);
    TABLE.as_ptr() as usize
}

fn build() -> [usize; SLOTS] {
    type Mirror = &'static Class;
    let mut table = [0; SLOTS];
    macro_rules! slot {
        ($name:ident) => {
            offset_of!(Interface, $name) / size_of::<usize>()
        };
    }
    macro_rules! define {
        ($($first:ident $(..= $last:ident)? => $function:expr,)*) => {$(
            let slots = [slot!($first) $(, slot!($last))?];
            table[slots[0]..=slots[slots.len() - 1]].fill(entry($function));
        )*};
    }
    define! {
        GetVersion => || VERSION,
        GetJavaVM => |place: Address| place.store(invocation::java_vm()),

        DefineClass => members::define_class,
        FindClass => members::find_class,
        GetSuperclass => |class: Mirror| class.reflected_superclass(),
        IsAssignableFrom => |from: Mirror, to: Mirror| from.is_subtype_of(to),
        GetModule => |class: Mirror| class.module().object.get(),
        GetObjectClass => |object: Obj| object.class(),
        IsInstanceOf => |object: Option<Obj>, class: Mirror| object.is_none_or(|it| it.is_instance_of(class.id)),
        IsVirtualThread => |object: Option<Obj>| {
            object.is_some_and(|it| it.class().ancestry().any(|class| class.name == "java/lang/BaseVirtualThread"))
        },
        AllocObject => reflection::allocate,
        RegisterNatives => |thread, class, entries, count| status(members::register_natives(thread, class, entries, count)),
        UnregisterNatives => members::unregister_natives,

        GetMethodID => members::method_id::<false>,
        GetStaticMethodID => members::method_id::<true>,
        GetFieldID => members::field_id::<false>,
        GetStaticFieldID => members::field_id::<true>,
        FromReflectedMethod => members::from_reflected_method,
        FromReflectedField => members::from_reflected_field,
        ToReflectedMethod => |thread, _: Unused, method: &'static Method| reflection::reflect_method(thread, method),
        ToReflectedField => |thread, _: Unused, field: &'static Field| reflection::reflect_field(thread, field),
        GetObjectField..=GetDoubleField => members::get_field,
        GetStaticObjectField..=GetStaticDoubleField => members::get_field,

        Throw => |thread: Env, exception: Obj| thread.set_exception(Some(exception)),
        ThrowNew => objects::throw_new,
        ExceptionOccurred => |thread: Env| thread.exception(),
        ExceptionCheck => |thread: Env| thread.exception().is_some(),
        ExceptionClear => |thread: Env| thread.set_exception(None),
        ExceptionDescribe => objects::describe_exception,
        FatalError => objects::fatal_error,

        PushLocalFrame => objects::push_frame,
        PopLocalFrame => objects::pop_frame,
        EnsureLocalCapacity => |capacity: i32| capacity.min(0).signum(),
        NewLocalRef => |object: Option<Obj>| object,
        DeleteLocalRef => objects::delete_local,
        NewGlobalRef => objects::global,
        DeleteGlobalRef => objects::delete_global,
        NewWeakGlobalRef => objects::weak_global,
        DeleteWeakGlobalRef => objects::delete_global,
        GetObjectRefType => objects::reference_type,
        IsSameObject => |left: Option<Obj>, right: Option<Obj>| values::same(Obj::to_bits(left), Obj::to_bits(right)),
        MonitorEnter => |thread: Env, object: Option<Obj>| {
            status(thread.jni.monitors.enter(thread, object))
        },
        MonitorExit => |thread: Env, object: Option<Obj>| {
            status(thread.jni.monitors.exit(thread, object))
        },

        NewString => text::new_string,
        NewStringUTF => text::new_string_utf,
        GetStringLength => strings::length,
        GetStringUTFLength => |string: Obj| text::utf_length(string).min(i32::MAX as usize),
        GetStringUTFLengthAsLong => text::utf_length,
        GetStringChars => text::chars,
        GetStringCritical => text::chars,
        GetStringUTFChars => text::utf_chars,
        ReleaseStringChars => objects::free,
        ReleaseStringCritical => objects::free,
        ReleaseStringUTFChars => objects::free,
        GetStringRegion => text::region,
        GetStringUTFRegion => text::utf_region,

        GetArrayLength => Obj::length,
        NewObjectArray => objects::new_object_array,
        GetObjectArrayElement => |thread: Env, array: Obj, index: i32| {
            arrays::load(thread, array, objects::checked_index(thread, array, index)?)
        },
        SetObjectArrayElement => |thread: Env, array: Obj, index: i32, value: Option<Obj>| {
            arrays::store(thread, array, objects::checked_index(thread, array, index)?, value)
        },
        NewBooleanArray => |thread, length| objects::new_array(thread, BasicType::Boolean, length),
        NewByteArray => |thread, length| objects::new_array(thread, BasicType::Byte, length),
        NewCharArray => |thread, length| objects::new_array(thread, BasicType::Char, length),
        NewShortArray => |thread, length| objects::new_array(thread, BasicType::Short, length),
        NewIntArray => |thread, length| objects::new_array(thread, BasicType::Int, length),
        NewLongArray => |thread, length| objects::new_array(thread, BasicType::Long, length),
        NewFloatArray => |thread, length| objects::new_array(thread, BasicType::Float, length),
        NewDoubleArray => |thread, length| objects::new_array(thread, BasicType::Double, length),
        GetBooleanArrayElements..=GetDoubleArrayElements => |array: Obj, is_copy| {
            objects::copy_out(array.elements::<u8>(), is_copy)
        },
        ReleaseBooleanArrayElements..=ReleaseDoubleArrayElements => objects::release_elements,
        GetBooleanArrayRegion..=GetDoubleArrayRegion => objects::copy_region::<false>,
        SetBooleanArrayRegion..=SetDoubleArrayRegion => objects::copy_region::<true>,
        GetPrimitiveArrayCritical => objects::enter_critical,
        ReleasePrimitiveArrayCritical => objects::leave_critical,

        NewDirectByteBuffer => objects::new_direct_buffer,
        GetDirectBufferAddress => |thread, buffer: Option<Handle>| objects::direct_buffer(thread, buffer).map(|it| it.0),
        GetDirectBufferCapacity => |thread, buffer: Option<Handle>| {
            objects::direct_buffer(thread, buffer).map_or(-1, |it| it.1)
        },
    }

    for setters in
        [slot!(SetObjectField)..=slot!(SetDoubleField), slot!(SetStaticObjectField)..=slot!(SetStaticDoubleField)]
    {
        table[setters].fill(members::set_field as *const () as usize);
    }
    let [call, call_exactly, construct] = members::call_forms();
    for (slots, forms) in [
        (slot!(CallObjectMethod)..=slot!(CallVoidMethodA), call),
        (slot!(CallStaticObjectMethod)..=slot!(CallStaticVoidMethodA), call),
        (slot!(CallNonvirtualObjectMethod)..=slot!(CallNonvirtualVoidMethodA), call_exactly),
        (slot!(NewObject)..=slot!(NewObjectA), construct),
    ] {
        table[slots].as_chunks_mut().0.fill(forms);
    }
    debug_assert!(!table[slot!(GetVersion)..].contains(&0));
    table
}
