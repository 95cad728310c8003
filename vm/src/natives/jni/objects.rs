//! JNI's references, exceptions, arrays and buffers.

use std::ops::Range;

use classfile::BasicType;
use jit::abi::ARRAY_BASE;

use super::text::Text;
use crate::class::Class;
use crate::heap::{Address, Handle, Obj, Root, Scalar};
use crate::natives::bind::{Env, Unused};
use crate::{Result, Value, arrays, boot_class, offset};

// The modes of `Release<Type>ArrayElements`.
const COMMIT: i32 = 1;
const ABORT: i32 = 2;

/// The result of a function that reports failure as a negative number.
pub fn status(result: Result<()>) -> i32 {
    if result.is_ok() { 0 } else { -1 }
}

pub fn global(object: Option<Obj>) -> Option<usize> {
    object.map(|_| Root::new(object).address().0)
}

pub fn weak_global(thread: Env, object: Option<Obj>) -> Result<Option<usize>> {
    crate::natives::value_support::require_identity(thread, object)?;
    Ok(object.map(|_| Root::weak(object).address().0))
}

pub fn delete_global(cell: Address) {
    Root::containing(cell).inspect(|root| root.free());
}

pub fn delete_local(thread: Env, cell: Address) {
    if let Some(handle) = Handle::from_cell(cell).filter(|_| Root::containing(cell).is_none()) {
        thread.locals.borrow_mut().delete(handle, thread.jni.local_frames.borrow().last().copied().unwrap_or(0));
    }
}

pub fn reference_type(cell: Address) -> i32 {
    match Root::containing(cell) {
        Some(root) => 2 + i32::from(root.is_weak()),
        None => (cell.0 != 0).into(),
    }
}

pub fn push_frame(thread: Env, capacity: i32) -> i32 {
    if capacity >= 0 {
        thread.jni.local_frames.borrow_mut().push(thread.locals.borrow().count());
    }
    capacity.min(0).signum()
}

pub fn pop_frame(thread: Env, kept: Option<Obj>) -> Option<Obj> {
    thread.jni.local_frames.borrow_mut().pop().inspect(|&count| thread.locals.borrow_mut().truncate(count));
    kept
}

pub fn throw_new(thread: Env, class: &'static Class, message: Text) -> i32 {
    thread.set_exception(None);
    let build = || match thread.nullable_string(message.0.as_deref())? {
        Some(text) => thread.construct_with(thread.method(class, "<init>", "(Ljava/lang/String;)V")?, &[text.into()]),
        None => thread.construct_with(thread.method(class, "<init>", "()V")?, &[]),
    };
    status(build().map(|exception| thread.set_exception(Some(exception.obj()))))
}

pub fn describe_exception(thread: Env) {
    if let Some(exception) = thread.take_exception() {
        eprint!("Exception in thread \"{}\" ", thread.name());
        _ = thread.call_method(exception, "printStackTrace", "()V", &[]);
        thread.set_exception(None);
    }
}

pub fn fatal_error(message: Text) {
    eprintln!("FATAL ERROR in native method: {}", message.as_str());
    std::process::abort()
}

pub fn new_object_array(thread: Env, length: i32, element: &'static Class, initial: Option<Handle>) -> Result<Handle> {
    let array = thread.handle(thread.allocate_array(element.array_class(thread)?, length)?);
    if let Some(initial) = initial {
        (0..length as usize).try_for_each(|index| arrays::store(thread, array.obj(), index, Some(initial.obj())))?;
    }
    Ok(array)
}

pub fn new_array(thread: Env, element: BasicType, length: i32) -> Result<Obj> {
    thread.allocate_array(Class::primitive_array(element), length)
}

pub fn checked_range(size: usize, start: i32, length: i32) -> Option<Range<usize>> {
    let (start, length) = (usize::try_from(start).ok()?, usize::try_from(length).ok()?);
    (start + length <= size).then_some(start..start + length)
}

pub fn checked_index(thread: Env, array: Obj, index: i32) -> Result<usize> {
    let range = checked_range(array.length(), index, 1);
    range.map(|range| range.start).ok_or_else(|| thread.throw_out_of_bounds(index, array.length()))
}

pub fn copy_region<const TO_ARRAY: bool>(
    thread: Env,
    array: Obj,
    start: i32,
    length: i32,
    buffer: Address,
) -> Result<()> {
    let Some(range) = checked_range(array.length(), start, length) else {
        let (end, size) = (i64::from(start) + i64::from(length), array.length());
        let message = match length {
            ..0 => format!("Length {length} is negative"),
            _ => format!("Array region {start}..{end} out of bounds for length {size}"),
        };
        return Err(thread.throw("java/lang/ArrayIndexOutOfBoundsException", message));
    };
    let (inside, bytes) = (array.element(range.start), range.len() * array.record().size as usize);
    match TO_ARRAY {
        _ if bytes == 0 => {}
        true => inside.copy_from(buffer, bytes),
        false => buffer.copy_from(inside, bytes),
    }
    Ok(())
}

fn report_copy(is_copy: Address, answer: bool) {
    if is_copy.0 != 0 {
        is_copy.store(u8::from(answer));
    }
}

/// A copy that [`free`] releases, or zero if there is no memory for it.
pub fn copy_out<T: Scalar>(items: &[T], is_copy: Address) -> usize {
    // SAFETY: `malloc` touches nothing of ours.
    let copy = Address(unsafe { libc::malloc(size_of_val(items).max(1)) } as usize);
    if copy.0 != 0 {
        copy.slice(items.len()).copy_from_slice(items);
    }
    report_copy(is_copy, true);
    copy.0
}

pub fn free(_: Unused, copy: Address) {
    // SAFETY: C code passes what `copy_out` gave it.
    unsafe { libc::free(copy.pointer()) }
}

pub fn release_elements(array: Obj, copy: Address, mode: i32) {
    if mode != ABORT {
        array.at(ARRAY_BASE).copy_from(copy, array.elements::<u8>().len());
    }
    if mode != COMMIT {
        free(Unused, copy);
    }
}

pub fn enter_critical(thread: Env, array: Obj, is_copy: Address) -> usize {
    thread.jni.critical_regions.update(|depth| depth + 1);
    report_copy(is_copy, false);
    array.at(ARRAY_BASE).0
}

pub fn leave_critical(thread: Env) {
    thread.jni.critical_regions.update(|depth| depth.saturating_sub(1));
}

pub fn new_direct_buffer(thread: Env, address: Address, capacity: i64) -> Result<Handle> {
    thread.construct("java/nio/DirectByteBuffer", "(JJ)V", &[Value::Long(address.0 as i64), capacity.into()])
}

/// The address and the capacity, if the object is a direct buffer.
pub fn direct_buffer(thread: Env, buffer: Option<Handle>) -> Option<(usize, i64)> {
    let direct = boot_class!(thread, "sun/nio/ch/DirectBuffer").ok()?;
    let buffer = buffer.filter(|buffer| buffer.obj().is_instance_of(direct.id))?;
    let capacity: i32 = buffer.get(offset!("java/nio/Buffer", "capacity"));
    Some((buffer.get(offset!("java/nio/Buffer", "address")), capacity.into()))
}
