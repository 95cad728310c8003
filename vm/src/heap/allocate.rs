//! Makes objects, from the thread's own buffer if that has room.

use jit::abi::{ARRAY_LENGTH_OFFSET, CLASS_OFFSET, ClassId};

use super::{Address, Obj, object};
use crate::class::{Class, record};
use crate::thread::Thread;
use crate::{Result, vm};

impl Thread {
    /// Never collects: `None` if the thread's buffer has no room.
    #[inline(always)]
    pub fn allocate_from_buffer(&self, class: ClassId, size: usize) -> Option<Obj> {
        let start = self.context.buffer_top.get();
        (self.context.buffer_end.get() - start >= size).then(|| {
            self.context.buffer_top.set(start + size);
            Address(start + CLASS_OFFSET as usize).store(class.0);
            Obj::starting_at(start)
        })
    }

    #[inline(always)]
    pub fn allocate_array_from_buffer(&self, class: ClassId, length: i32) -> Option<Obj> {
        let size = object::array_size(record::of(class), usize::try_from(length).ok()?);
        self.allocate_from_buffer(class, size).inspect(|array| array.at(ARRAY_LENGTH_OFFSET).store(length))
    }

    #[inline(always)]
    fn allocate(&self, class: &Class, size: usize) -> Result<Obj> {
        if let Some(object) = self.allocate_from_buffer(class.id, size) {
            return Ok(object);
        }
        let start = self
            .keeping_loaded(class, || vm().heap.allocate(self, size))
            .ok_or_else(|| self.throw_out_of_memory("Java heap space"))?;
        Address(start + CLASS_OFFSET as usize).store(class.id.0);
        crate::profiler::allocated(self, class);
        Ok(Obj::starting_at(start))
    }

    /// A zeroed instance of a concrete class, which the caller has initialized if that matters.
    #[inline]
    pub fn allocate_instance(&self, class: &Class) -> Result<Obj> {
        self.allocate(class, class.record().size as usize)
    }

    #[inline]
    pub fn allocate_array(&self, class: &Class, length: i32) -> Result<Obj> {
        if length < 0 {
            return Err(self.throw("java/lang/NegativeArraySizeException", length.to_string()));
        }
        if length > i32::MAX - 2 {
            return Err(self.throw_out_of_memory("Requested array size exceeds VM limit"));
        }
        let array = self.allocate(class, object::array_size(class.record(), length as usize))?;
        array.at(ARRAY_LENGTH_OFFSET).store(length);
        Ok(array)
    }
}
