//! Raw memory: addresses, and the fixed regions that `jit::abi` lays out.
//!
//! This is the one place that dereferences Java's memory. An [`Address`] is only ever made from a
//! live object and an offset from its class's layout, from one of the regions, or by `Unsafe`, whose
//! caller answers for it. All accesses are volatile or atomic, because Java programs may race.

use std::ops::Add;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use classfile::BasicType;
use jit::abi::{CARD_SHIFT, CARD_TABLE, DIRTY_CARD};

use super::Obj;

/// A number that any bit pattern is valid for.
pub trait Scalar: Copy {}
macro_rules! scalars {
    ($($ty:ty)*) => { $(impl Scalar for $ty {})* };
}
scalars!(u8 i8 u16 i16 u32 i32 u64 i64 usize f32 f64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Address(pub usize);

impl Add<usize> for Address {
    type Output = Self;

    #[inline(always)]
    fn add(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

impl Address {
    #[inline(always)]
    pub fn pointer<T>(self) -> *mut T {
        self.0 as *mut T
    }

    #[inline(always)]
    pub fn load<T: Scalar>(self) -> T {
        // SAFETY: the address is mapped and aligned (see the module's contract).
        unsafe { self.pointer::<T>().read_volatile() }
    }

    #[inline(always)]
    pub fn store<T: Scalar>(self, value: T) {
        // SAFETY: as in `load`.
        unsafe { self.pointer::<T>().write_volatile(value) }
    }

    #[inline(always)]
    pub fn prefetch(self) {
        // SAFETY: a prefetch never faults.
        unsafe { std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(self.pointer()) }
    }

    #[inline(always)]
    pub fn atomic_u32(self) -> &'static AtomicU32 {
        // SAFETY: as in `load`; the regions are never unmapped.
        unsafe { AtomicU32::from_ptr(self.pointer()) }
    }

    #[inline(always)]
    pub fn atomic_u64(self) -> &'static AtomicU64 {
        // SAFETY: as in `atomic_u32`.
        unsafe { AtomicU64::from_ptr(self.pointer()) }
    }

    #[inline(always)]
    pub fn load_ref(self) -> Option<Obj> {
        Obj::expand(self.load())
    }

    /// Stores a reference and marks its card.
    #[inline(always)]
    pub fn store_ref(self, value: Option<Obj>) {
        self.store(Obj::compress(value));
        self.mark_card();
    }

    #[inline(always)]
    pub fn card(self) -> Address {
        Address(CARD_TABLE.start + (self.0 >> CARD_SHIFT))
    }

    #[inline(always)]
    pub fn mark_card(self) {
        self.card().store(DIRTY_CARD);
    }

    pub fn mark_cards(self, bytes: usize) {
        if bytes > 0 {
            self.card().fill(DIRTY_CARD, (self + (bytes - 1)).card().0 - self.card().0 + 1);
        }
    }

    /// Loads a value as a register holds it.
    #[inline(always)]
    pub fn load_bits(self, ty: BasicType) -> u64 {
        match ty {
            BasicType::Boolean | BasicType::Byte => self.load::<i8>() as u32 as u64,
            BasicType::Char => self.load::<u16>() as u64,
            BasicType::Short => self.load::<i16>() as u32 as u64,
            BasicType::Int | BasicType::Float => self.load::<u32>() as u64,
            BasicType::Long | BasicType::Double => self.load(),
            BasicType::Ref => Obj::to_bits(self.load_ref()),
        }
    }

    /// Stores a value that a register holds.
    #[inline(always)]
    pub fn store_bits(self, ty: BasicType, bits: u64) {
        match ty {
            BasicType::Boolean => self.store(bits as u8 & 1),
            BasicType::Byte => self.store(bits as u8),
            BasicType::Char | BasicType::Short => self.store(bits as u16),
            BasicType::Int | BasicType::Float => self.store(bits as u32),
            BasicType::Long | BasicType::Double => self.store(bits),
            BasicType::Ref => self.store_ref(Obj::from_bits(bits)),
        }
    }

    /// Loads 1, 2, 4 or 8 bytes, zero-extended.
    #[inline(always)]
    pub fn load_sized(self, bytes: u32) -> u64 {
        match bytes {
            1 => self.load::<u8>().into(),
            2 => self.load::<u16>().into(),
            4 => self.load::<u32>().into(),
            _ => self.load(),
        }
    }

    #[inline(always)]
    pub fn store_sized(self, bytes: u32, bits: u64) {
        match bytes {
            1 => self.store(bits as u8),
            2 => self.store(bits as u16),
            4 => self.store(bits as u32),
            _ => self.store(bits),
        }
    }

    /// Compare-and-swap. Gives what was there, zero-extended.
    #[inline(always)]
    pub fn exchange_sized(self, bytes: u32, expected: u64, new: u64) -> u64 {
        macro_rules! exchange {
            ($atomic:ty) => {{
                // SAFETY: as in `atomic_u32`.
                let cell = unsafe { <$atomic>::from_ptr(self.pointer()) };
                cell.compare_exchange(expected as _, new as _, SeqCst, SeqCst).unwrap_or_else(|found| found) as u64
            }};
        }
        match bytes {
            1 => exchange!(AtomicU8),
            2 => exchange!(AtomicU16),
            4 => exchange!(AtomicU32),
            _ => exchange!(AtomicU64),
        }
    }

    #[inline(always)]
    pub fn fill(self, byte: u8, bytes: usize) {
        // SAFETY: the range is mapped (see the module's contract).
        unsafe { self.pointer::<u8>().write_bytes(byte, bytes) }
    }

    /// The ranges may overlap. Most copies are short, and those are two moves that meet or overlap in the middle.
    #[inline(always)]
    pub fn copy_from(self, source: Address, bytes: usize) {
        macro_rules! ends {
            ($word:ty) => {{
                let last = bytes - size_of::<$word>();
                let words = [0, last].map(|offset| (source + offset).pointer::<$word>().read_unaligned());
                self.pointer::<$word>().write_unaligned(words[0]);
                (self + last).pointer::<$word>().write_unaligned(words[1]);
            }};
        }
        // SAFETY: both ranges are mapped (see the module's contract).
        unsafe {
            match bytes {
                33.. => self.pointer::<u8>().copy_from(source.pointer(), bytes),
                16.. => ends!(std::arch::x86_64::__m128i),
                8.. => ends!(u64),
                4.. => ends!(u32),
                2.. => ends!(u16),
                1 => ends!(u8),
                0 => {}
            }
        }
    }

    /// As `copy_from`, but a racing thread never sees half of an aligned element.
    ///
    /// From 2 KB up the C library may use `rep movsb`, which is atomic only byte by byte. Below that it uses vector
    /// moves, and those split only between elements.
    #[inline(always)]
    pub fn copy_elements_from(self, source: Address, bytes: usize) {
        const PIECE: usize = 1024;
        if bytes <= PIECE {
            return self.copy_from(source, bytes);
        }
        let copy = |start: usize| (self + start).copy_from(source + start, PIECE.min(bytes - start));
        let starts = (0..bytes).step_by(PIECE);
        if self <= source { starts.for_each(copy) } else { starts.rev().for_each(copy) }
    }

    /// If this is in the heap, the slice must not be kept past a safepoint.
    #[inline(always)]
    pub fn slice<'a, T: Scalar>(self, length: usize) -> &'a mut [T] {
        // SAFETY: the range is mapped and aligned (see the module's contract).
        unsafe { std::slice::from_raw_parts_mut(self.pointer(), length) }
    }
}
