//! Objects as the heap holds them.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::AtomicU32;

use jit::abi::{
    ARRAY_BASE, ARRAY_LENGTH_OFFSET, CLASS_OFFSET, ClassFlags, ClassId, ClassRecord, MARK_OFFSET, OBJECT_ALIGNMENT,
    REFERENCE_SHIFT,
};

use super::{Address, Scalar};
use crate::class::{Class, record};

/// The address of an object, good until the thread's next safepoint: any allocation, call into Java,
/// class loading or blocking. Keep a [`Handle`](super::Handle) across those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Obj(NonZeroUsize);

impl Obj {
    #[inline(always)]
    pub fn from_bits(bits: u64) -> Option<Obj> {
        NonZeroUsize::new(bits as usize).map(Obj)
    }

    #[inline(always)]
    pub fn to_bits(object: Option<Obj>) -> u64 {
        object.map_or(0, Obj::bits)
    }

    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0.get() as u64
    }

    #[inline(always)]
    pub fn expand(compressed: u32) -> Option<Obj> {
        Self::from_bits(u64::from(compressed) << REFERENCE_SHIFT)
    }

    #[inline(always)]
    pub fn compress(object: Option<Obj>) -> u32 {
        (Self::to_bits(object) >> REFERENCE_SHIFT) as u32
    }

    #[inline(always)]
    pub(super) fn starting_at(address: usize) -> Obj {
        Obj(NonZeroUsize::new(address).expect("the heap does not start at zero"))
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.get()
    }

    #[inline(always)]
    pub fn at(self, offset: u32) -> Address {
        Address(self.address() + offset as usize)
    }

    #[inline(always)]
    pub fn mark(self) -> &'static AtomicU32 {
        self.at(MARK_OFFSET).atomic_u32()
    }

    #[inline(always)]
    pub fn class_id(self) -> ClassId {
        ClassId(self.at(CLASS_OFFSET).load())
    }

    #[inline(always)]
    pub fn record(self) -> &'static ClassRecord {
        record::of(self.class_id())
    }

    /// For an array of values this is one layout of its class: see [`Class::canonical`].
    #[inline(always)]
    pub fn class(self) -> &'static Class {
        Class::from_id(self.class_id())
    }

    #[inline(always)]
    pub fn has(self, flags: ClassFlags) -> bool {
        self.record().flags.intersects(flags)
    }

    #[inline(always)]
    pub fn is_instance_of(self, class: ClassId) -> bool {
        record::find_supertype(self.class_id(), class).is_some()
    }

    #[inline(always)]
    pub fn length(self) -> usize {
        self.at(ARRAY_LENGTH_OFFSET).load::<u32>() as usize
    }

    /// The address of an array's element, which the caller has checked to exist.
    #[inline(always)]
    pub fn element(self, index: usize) -> Address {
        self.at(ARRAY_BASE) + index * self.record().size as usize
    }

    /// The contents of a primitive array, until the next safepoint.
    pub fn elements<'a, T: Scalar>(self) -> &'a mut [T] {
        self.at(ARRAY_BASE).slice(self.length() * self.record().size as usize / size_of::<T>())
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        let record = self.record();
        if record.flags.contains(ClassFlags::ARRAY) { array_size(record, self.length()) } else { record.size as usize }
    }

    /// Visits each slot that holds a strong reference. Of an array, only the elements that overlap `window`.
    #[inline(always)]
    pub(super) fn for_each_slot_near(self, window: Range<usize>, mut visit: impl FnMut(Address)) {
        let record = self.record();
        if !record.flags.contains(ClassFlags::ARRAY) {
            self.class().reference_offsets.iter().for_each(|&offset| visit(self.at(offset)));
        } else if record.flags.contains(ClassFlags::OBJECT_ARRAY) {
            let (base, stride) = (self.at(ARRAY_BASE), record.size as usize);
            let first = window.start.saturating_sub(base.0);
            let end = window.end.saturating_sub(base.0).min(self.length() * stride);
            if !record.flags.contains(ClassFlags::FLAT_ARRAY) {
                (first..end).step_by(size_of::<u32>()).for_each(|offset| visit(base + offset));
            } else if let offsets @ [_, ..] = &*self.class().reference_offsets {
                for element in (first / stride * stride..end).step_by(stride) {
                    offsets.iter().for_each(|&offset| visit(base + element + offset as usize));
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn for_each_slot(self, visit: impl FnMut(Address)) {
        self.for_each_slot_near(0..usize::MAX, visit);
    }
}

#[inline(always)]
pub fn array_size(class: &ClassRecord, length: usize) -> usize {
    (ARRAY_BASE as usize + length * class.size as usize + (OBJECT_ALIGNMENT - 1)) & !(OBJECT_ALIGNMENT - 1)
}
