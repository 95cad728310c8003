//! Operations on arrays of any layout.

mod clone;
mod copy;

use classfile::BasicType;
use jit::abi::ClassFlags;

pub use self::clone::{clone, try_clone, try_copy_of};
pub use self::copy::{copy, try_copy};
use crate::class::Class;
use crate::heap::{Handle, Obj, Scalar};
use crate::thread::Thread;
use crate::{Result, Thrown, boot_class, values};

/// The offset of an element from the start of its array.
pub fn element_offset(array: Obj, index: usize) -> usize {
    array.element(index).0 - array.address()
}

/// An element of an array of references, whose index is in bounds.
#[inline]
pub fn load(thread: &Thread, array: Obj, index: usize) -> Result<Option<Obj>> {
    match array.class().flat_element() {
        Some(slot) => values::load(thread, array, element_offset(array, index), slot),
        None => Ok(array.element(index).load_ref()),
    }
}

/// `aastore`, once the index is known to be in bounds.
#[inline]
pub fn store(thread: &Thread, array: Obj, index: usize, value: Option<Obj>) -> Result<()> {
    match value {
        Some(value) if !value.is_instance_of(array.record().element) => {
            return Err(thread.throw("java/lang/ArrayStoreException", value.class().to_string()));
        }
        None if array.has(ClassFlags::NULL_RESTRICTED_ARRAY) => return Err(throw_null_element(thread)),
        _ => {}
    }
    match array.class().flat_element() {
        Some(slot) => values::store(thread, array, element_offset(array, index), slot, value),
        None => array.element(index).store_ref(value),
    }
    Ok(())
}

fn throw_null_element(thread: &Thread) -> Thrown {
    thread.throw("java/lang/NullPointerException", "Cannot store null in a null-restricted array")
}

/// `multianewarray`.
pub fn new_multi(thread: &Thread, class: &'static Class, lengths: &[i32]) -> Result<Obj> {
    let negative = lengths.iter().copied().find(|&length| length < 0);
    let array = thread.allocate_array(class, negative.unwrap_or(lengths[0]))?;
    let Some(element) = class.element().filter(|_| lengths.len() > 1) else { return Ok(array) };
    thread.scope(|| {
        let array = thread.handle(array);
        for index in 0..lengths[0] as usize {
            let row = new_multi(thread, element, &lengths[1..])?;
            array.obj().element(index).store_ref(Some(row));
        }
        Ok(array.obj())
    })
}

/// `Values.newNullRestrictedArray`, for a value class.
pub fn new_null_restricted(thread: &Thread, element: &'static Class, length: i32, initial: Handle) -> Result<Handle> {
    let array = thread.handle(thread.allocate_array(element.null_restricted_array_class(thread)?, length)?);
    if length > 0 {
        store(thread, array.obj(), 0, Some(initial.obj()))?;
    }
    let mut filled = 1;
    while filled < length {
        let count = filled.min(length - filled);
        copy(thread, Some(array.obj()), 0, Some(array.obj()), filled, count)?;
        filled += count;
    }
    Ok(array)
}

impl Thread {
    /// `T` has the size of `ty`.
    pub fn new_primitive_array<T: Scalar>(&self, ty: BasicType, items: &[T]) -> Result<Handle> {
        let array = self.allocate_array(Class::primitive_array(ty), items.len().try_into().unwrap_or(i32::MAX))?;
        array.elements().copy_from_slice(items);
        Ok(self.handle(array))
    }

    /// A new array of `element`, filled with `items`.
    pub fn new_array(&self, element: &'static Class, items: &[Option<Handle>]) -> Result<Handle> {
        let array = self.handle(self.allocate_array(element.array_class(self)?, items.len() as i32)?);
        for (index, item) in items.iter().enumerate() {
            store(self, array.obj(), index, item.map(Handle::obj))?;
        }
        Ok(array)
    }

    pub fn new_class_array(&self, classes: impl IntoIterator<Item = &'static Class>) -> Result<Handle> {
        let mirrors: Vec<_> = classes.into_iter().map(|class| Some(class.mirror())).collect();
        self.new_array(boot_class!(self, "java/lang/Class")?, &mirrors)
    }
}
