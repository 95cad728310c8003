//! The memory layout that the runtime builds and compiled code relies on. Both read it from here.
//!
//! Everything sits at a fixed address. A reference in the heap is then its address divided by 8, with
//! no base to add, and cards, roots, class records and code are all reached by 32-bit displacements.
//! In registers and frames, a reference is the full address.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use classfile::BasicType;

/// One byte for each card of the whole address range, so a store to any address can mark its card.
pub const CARD_TABLE: Range<usize> = 0x1000_0000..0x1400_0000;
/// Compressed references that the collector updates: statics, constants and global handles.
pub const ROOTS: Range<usize> = 0x1400_0000..0x1800_0000;
/// Class records, method records, dispatch tables and primitive statics.
pub const METADATA: Range<usize> = 0x1800_0000..0x2400_0000;
/// The executable view of the code cache.
pub const CODE: Range<usize> = 0x2400_0000..0x3000_0000;
/// Inflated locks. Each starts with a word that is zero when it is free, and its owner's `thin_lock` when it is
/// held, with a flag among the age bits if somebody may sleep on it.
pub const MONITORS: Range<usize> = 0x3000_0000..0x4000_0000;
/// Where a monitor counts its owner's extra entries.
pub const MONITOR_REENTRIES_OFFSET: usize = 4;
pub const HEAP: Range<usize> = 0x4000_0000..0x8_0000_0000;

pub const REFERENCE_SHIFT: u32 = 3;
pub const OBJECT_ALIGNMENT: usize = 1 << REFERENCE_SHIFT;

/// Storing a reference at `address` sets `CARD_TABLE.start + (address >> CARD_SHIFT)` to `DIRTY_CARD`.
/// For an instance, the address of the object will do. Stores that initialize an object allocated
/// from the thread's buffer, with no safepoint since, need no mark.
pub const CARD_SHIFT: u32 = 9;
pub const DIRTY_CARD: u8 = 1;

/// The first half of the header: see [`mark`]. Zero in a new object.
pub const MARK_OFFSET: u32 = 0;
/// The second half of the header: the address of the [`ClassRecord`].
pub const CLASS_OFFSET: u32 = 4;
pub const HEADER_SIZE: u32 = 8;
pub const ARRAY_LENGTH_OFFSET: u32 = 8;
pub const ARRAY_BASE: u32 = 16;
/// Set in the offset that `Unsafe` reports for a field that is flat or null-restricted. A reference at any
/// other offset of an instance is a plain cell.
pub const SPECIAL_FIELD: u32 = 1 << 30;

/// The mark word: a 2-bit tag, the age, and a payload whose meaning depends on the tag.
///
/// Locking atomically swaps a mark that is zero apart from its age for `age | ThreadContext::thin_lock`. Nobody else
/// changes a thin lock while its owner runs, so the owner re-enters and unlocks with plain stores.
pub mod mark {
    pub const TAG: u32 = 0b11;
    /// The payload is the identity hash, or zero if there is none yet.
    pub const UNLOCKED: u32 = 0;
    /// The payload is the owner's number, above a count of extra entries.
    pub const THIN: u32 = 1;
    /// The payload, left in place, is the address of a monitor, which also keeps the hash.
    pub const INFLATED: u32 = 2;
    /// Only during a scavenge: the class word is the reference to the copy.
    pub const FORWARDED: u32 = 3;
    pub const AGE_SHIFT: u32 = 2;
    pub const AGE: u32 = 0b111 << AGE_SHIFT;
    pub const PAYLOAD_SHIFT: u32 = 5;
    pub const REENTRY: u32 = 1 << PAYLOAD_SHIFT;
    pub const REENTRIES: u32 = 0x3f << PAYLOAD_SHIFT;
    pub const OWNER_SHIFT: u32 = 11;
    /// The part of a thin lock that is its owner's `thin_lock`.
    pub const THIN_OWNER: u32 = !(AGE | REENTRIES);
}

#[inline]
pub const fn size_of_type(ty: BasicType) -> u32 {
    match ty {
        BasicType::Boolean | BasicType::Byte => 1,
        BasicType::Char | BasicType::Short => 2,
        BasicType::Int | BasicType::Float | BasicType::Ref => 4,
        BasicType::Long | BasicType::Double => 8,
    }
}

/// The address of a [`ClassRecord`], as object headers hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct ClassId(pub u32);

/// The address of a [`MethodRecord`], as dispatch tables hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct MethodId(pub u32);

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct ClassFlags: u32 {
        /// Instances have no identity: `==` compares their fields, and they cannot be locked.
        const VALUE = 1;
        const ARRAY = 1 << 1;
        /// An array of references, flat ones included.
        const OBJECT_ARRAY = 1 << 2;
        const FLAT_ARRAY = 1 << 3;
        const NULL_RESTRICTED_ARRAY = 1 << 4;
        /// Either of the ways in which an array of objects is not one of plain, nullable references.
        const SPECIAL_LAYOUT = Self::FLAT_ARRAY.bits() | Self::NULL_RESTRICTED_ARRAY.bits();
        /// A subclass of `java.lang.ref.Reference`.
        const WEAK = 1 << 5;
        /// Instances are registered for finalization, so only the runtime allocates them.
        const FINALIZABLE = 1 << 6;
        /// An instance can keep classes from being unloaded.
        const KEEPS_CLASSES = 1 << 7;
    }
}

/// Superclasses nearer than this to `Object` are in [`ClassRecord::display`].
pub const DISPLAY_DEPTH: usize = 8;

/// What machine code knows of a class. The virtual table follows it: one [`MethodId`] per slot.
///
/// Each layout of an array class has a record of its own, with the same mirror and supertypes.
#[repr(C)]
pub struct ClassRecord {
    /// The runtime's own description.
    pub class: AtomicUsize,
    pub flags: ClassFlags,
    /// The size of an instance in bytes, or the distance between the elements of an array.
    pub size: u32,
    /// The address of the root that holds the `java.lang.Class`.
    pub mirror: u32,
    /// The element class of an object array.
    pub element: ClassId,
    /// The superclass at each depth, from `Object` at 0 down to this class; 0 below that.
    pub display: [ClassId; DISPLAY_DEPTH],
    /// With the next two, a collision-free hash table of every supertype, this class included.
    pub supertype_multiplier: u32,
    pub supertype_mask: u32,
    pub supertype_table: u32,
    /// The `thin_lock` of the only thread that has used this value class's [`Atomicity::Owned`]
    /// slots, or [`UNOWNED`], or [`SHARED`].
    pub owner: AtomicU32,
}

pub const UNOWNED: u32 = 0;
pub const SHARED: u32 = u32::MAX;

impl ClassRecord {
    /// The address of the only [`SupertypeEntry`] that can be `supertype`'s.
    #[inline]
    pub const fn supertype_entry(&self, supertype: ClassId) -> u32 {
        self.supertype_table + supertype_slot(supertype, self.supertype_multiplier, self.supertype_mask)
    }
}

#[inline]
pub const fn supertype_slot(supertype: ClassId, multiplier: u32, mask: u32) -> u32 {
    ((supertype.0 as u64 * multiplier as u64) >> 32) as u32 & mask
}

#[repr(C)]
pub struct SupertypeEntry {
    pub supertype: ClassId,
    /// For an interface, the address of one [`MethodId`] for each of its slots.
    pub methods: u32,
}

/// What machine code knows of a method.
#[repr(C)]
pub struct MethodRecord {
    /// Where compiled callers go: compiled code, or an adapter into the runtime.
    pub entry: AtomicUsize,
    /// The runtime's own description.
    pub method: AtomicUsize,
    /// The next record in a ring, which links the method's own with those of the versions that dispatching callers
    /// have wanted.
    pub dispatched: AtomicU32,
    /// The number of this record's convention, or 0 in a method's own record.
    pub convention: AtomicU32,
}

/// The part of a thread that machine code uses.
#[derive(Default)]
#[repr(C)]
pub struct ThreadContext {
    /// The thread's allocation buffer, which is already zeroed.
    pub buffer_top: std::cell::Cell<usize>,
    pub buffer_end: std::cell::Cell<usize>,
    /// Not zero when the thread must stop at its next safepoint.
    pub poll: AtomicU32,
    /// The mark of an object that this thread has locked once. Unique among live threads.
    pub thin_lock: u32,
    /// A frame that would reach below this address throws `StackOverflowError`.
    pub stack_limit: std::cell::Cell<usize>,
    /// The exception being thrown, or zero.
    pub exception: std::cell::Cell<usize>,
    /// The address of the root that holds the `java.lang.Thread`.
    pub object_root: u32,
    /// In the stress modes, guards and polls count this down, and fail once it is negative.
    pub stress_countdown: std::cell::Cell<i32>,
    pub transfer: Transfer,
}

/// Arguments and results that are not in registers. The collector does not see them, so they are written just
/// before a call or return and read just after it.
#[repr(transparent)]
pub struct Transfer(pub [std::cell::Cell<u64>; Self::WORDS]);

impl Transfer {
    /// Room for the longest parameter list, and for the deepest `multianewarray`.
    pub const WORDS: usize = 260;
}

impl Default for Transfer {
    fn default() -> Self {
        Self([const { std::cell::Cell::new(0) }; Self::WORDS])
    }
}

/// One scalar of a value class's payload, nested flat values included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    /// From the start of the payload, which in a heap object is at `HEADER_SIZE`.
    pub offset: u32,
    /// The null marker of a nested value is a `Boolean`.
    pub ty: BasicType,
}

/// How racing threads are kept from seeing half of a flat value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomicity {
    /// Plain moves: the slot is written only by a constructor, or is a single scalar.
    Plain,
    /// One aligned move of this many bytes covers payload and marker. The payload holds no reference.
    Word(u8),
    /// Plain moves by the [`ClassRecord::owner`]; once that is [`SHARED`], under a sequence lock.
    Owned,
}

/// Where a flat value lies in its holder, or in one element of an array.
///
/// A null is all zeroes: the marker and every leaf. The marker of any other value is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FlatSlot {
    pub class: ClassId,
    pub payload: u32,
    /// `None` if the slot is null-restricted.
    pub marker: Option<u32>,
    pub atomicity: Atomicity,
}

/// A [`Zone`] for each piece of the whole address range.
pub const ZONES: Range<usize> = 0x0c00_0000..CARD_TABLE.start;
pub const ZONE_SHIFT: u32 = 12;

/// The sequence lock of the flat values of shared classes whose payload starts in one piece of the heap.
#[repr(C)]
pub struct Zone {
    /// Odd while a writer is at work.
    pub sequence: AtomicU32,
    /// The `thin_lock` of the only thread that writes here, which needs no atomic instruction to do so; or
    /// [`UNOWNED`], or [`SHARED`].
    pub writer: AtomicU32,
}

/// The address of the [`Zone`] that guards the payload at `address`.
pub const fn zone_of(address: usize) -> usize {
    ZONES.start + (address >> ZONE_SHIFT) * size_of::<Zone>()
}
