//! `Object.clone`, and other copies that make their own destination.

use jit::abi::{ClassFlags, HEADER_SIZE};

use super::copy::{copy, move_elements, try_copy};
use crate::Result;
use crate::class::Class;
use crate::heap::{Handle, Obj};
use crate::thread::Thread;
use crate::values::{self, Access};

#[inline(always)]
fn is_cloneable(class: &Class) -> bool {
    class.supertypes.iter().any(|supertype| supertype.name == "java/lang/Cloneable") && !class.has(ClassFlags::WEAK)
}

#[inline(always)]
fn copy_fields(original: Obj, twin: Obj, marks_cards: bool) {
    move_elements(original.at(HEADER_SIZE), twin.at(HEADER_SIZE), original.size() - HEADER_SIZE as usize, marks_cards);
}

/// A new array of `class` with `length` elements from `start`, and zeroes for those that `array` lacks; unless making
/// it would throw or reach a safepoint.
#[inline(always)]
pub fn try_copy_of(thread: &Thread, array: Obj, start: i32, length: i32, class: &Class) -> Option<Obj> {
    let available = (array.length() as i32).checked_sub(start)?;
    let copy = thread.allocate_array_from_buffer(class.element().and(Some(class.id))?, length)?;
    try_copy(array, start, copy, 0, length.min(available)).then_some(copy)
}

/// `Object.clone`, unless it would throw or reach a safepoint.
#[inline(always)]
pub fn try_clone(thread: &Thread, original: Obj) -> Option<Obj> {
    let class = original.class();
    if class.has(ClassFlags::ARRAY) {
        return try_copy_of(thread, original, 0, original.length() as i32, class);
    }
    let is_plain = is_cloneable(class) && !class.has(ClassFlags::FINALIZABLE) && class.flat_fields.is_empty();
    let twin = is_plain.then(|| thread.allocate_from_buffer(class.id, original.size()))??;
    copy_fields(original, twin, false);
    Some(twin)
}

/// `Object.clone`.
pub fn clone(thread: &Thread, original: Handle) -> Result<Obj> {
    let class = original.obj().class();
    if !is_cloneable(class) {
        return Err(thread.throw("java/lang/CloneNotSupportedException", class.to_string()));
    }
    thread.scope(|| {
        if class.has(ClassFlags::ARRAY) {
            let length = original.obj().length() as i32;
            let twin = thread.handle(thread.allocate_array(class, length)?);
            return copy(thread, Some(original.obj()), 0, Some(twin.obj()), 0, length).map(|()| twin.obj());
        }
        let twin = thread.handle(thread.allocate_instance(class)?);
        copy_fields(original.obj(), twin.obj(), true);
        // A racing store may have torn these on the way.
        for &slot in &class.flat_fields {
            let access = values::claim(thread, slot);
            values::copy_slot((original.obj(), 0, slot, access), (twin.obj(), 0, slot, Access::Plain));
        }
        thread.register_finalizer(twin.obj())
    })
}
