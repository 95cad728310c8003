//! `jdk.internal.misc.Unsafe`, on which `sun.misc.Unsafe` and every `VarHandle` are built.
//!
//! The library knows nothing of flat values. Every array of references reports one scale, so an offset into a flat
//! one is turned back into an index. A field that is flat or null-restricted has [`SPECIAL_FIELD`] in its offset.
//! A static field has a null base, and its address as its offset.

use std::sync::atomic::{Ordering::Relaxed, Ordering::SeqCst, fence};
use std::time::Duration;

use classfile::BasicType;
use jit::abi::{ARRAY_BASE, ClassFlags, FlatSlot, ROOTS, SPECIAL_FIELD, size_of_type};

use super::bind::{Env, Raw, Unused, arguments, bind};
use super::reflection;
use crate::class::{Class, Field};
use crate::heap::{Address, Obj};
use crate::thread::{Thread, ThreadObject};
use crate::{Result, arrays, values};

const REFERENCE_SIZE: usize = size_of_type(BasicType::Ref) as usize;

pub fn find(class: &str, name: &str) -> Option<Raw> {
    type Mirror = &'static Class;
    match name {
        _ if class != "jdk/internal/misc/Unsafe" => None,
        "getReference" | "getReferenceVolatile" => bind(|_: Unused, place: Place, thread: Env| place.load(thread)),
        "putReference" => bind(|_: Unused, place: Place, value: Option<Obj>, thread: Env| place.store(thread, value)),
        "putReferenceVolatile" => bind(|_: Unused, place: Place, value: Option<Obj>, thread: Env| {
            place.store(thread, value).map(|()| fence(SeqCst))
        }),
        "compareAndSetReference" => bind(|_: Unused, place: Place, old: Option<Obj>, new: Option<Obj>, thread: Env| {
            place.exchange(thread, old, new).map(|(_, is_swapped)| is_swapped)
        }),
        "compareAndExchangeReference" => {
            bind(|_: Unused, place: Place, old: Option<Obj>, new: Option<Obj>, thread: Env| {
                place.exchange(thread, old, new).map(|(witness, _)| witness)
            })
        }
        "compareAndSetInt" => bind(compare_and_set::<4>),
        "compareAndSetLong" => bind(compare_and_set::<8>),
        "compareAndExchangeInt" => bind(exchange::<4>),
        "compareAndExchangeLong" => bind(exchange::<8>),
        "fullFence" => bind(|| fence(SeqCst)),

        "objectFieldOffset0" | "staticFieldOffset0" => {
            bind(|_: Unused, field: Obj| offset_of(reflection::field_of(field)))
        }
        "objectFieldOffset1" => bind(|_: Unused, class: Mirror, name: String, thread: Env| {
            class.declared_field(&name).map(offset_of).ok_or_else(|| thread.throw("java/lang/InternalError", name))
        }),
        "staticFieldBase0" => bind(|| None::<Obj>),
        "arrayBaseOffset0" => {
            bind(|_: Unused, class: Mirror, thread: Env| scale(thread, class).map(|_| ARRAY_BASE as i32))
        }
        "arrayIndexScale0" => bind(|_: Unused, class: Mirror, thread: Env| scale(thread, class)),
        "shouldBeInitialized0" => bind(|_: Unused, class: Mirror| !class.is_initialized()),
        "ensureClassInitialized0" => bind(|_: Unused, class: Mirror, thread: Env| class.initialize(thread)),
        "allocateInstance" => bind(|_: Unused, class: Mirror, thread: Env| reflection::allocate(thread, class)),
        "throwException" => bind(|_: Unused, exception: Obj, thread: Env| Err::<(), _>(thread.throw_object(exception))),

        "allocateMemory0" => bind(|_: Unused, bytes: u64| reallocate(Unused, Address(0), bytes)),
        "reallocateMemory0" => bind(reallocate),
        // SAFETY: the caller passes what `allocateMemory` gave it.
        "freeMemory0" => bind(|_: Unused, address: Address| unsafe { libc::free(address.pointer()) }),
        "setMemory0" => bind(|_: Unused, place: Place, bytes: u64, byte: i32, thread: Env| {
            pieces(thread, bytes, false).for_each(|(start, size)| (place.address() + start).fill(byte as u8, size))
        }),
        "copyMemory0" => bind(|_: Unused, from: Place, to: Place, bytes: u64, thread: Env| {
            copy(thread, from.address(), to.address(), bytes, |_| {})
        }),
        "copySwapMemory0" => bind(|_: Unused, from: Place, to: Place, bytes: u64, size: u64, thread: Env| {
            let swap = |piece: &mut [u8]| piece.chunks_exact_mut(size as usize).for_each(<[u8]>::reverse);
            copy(thread, from.address(), to.address(), bytes, swap)
        }),

        "park" => bind(park),
        "unpark" => bind(|_: Unused, thread: Option<Obj>| ThreadObject(thread?).thread().map(|it| it.permit.raise())),
        // SAFETY: the library has checked that the array has room for `count` samples.
        "getLoadAverage0" => bind(|_: Unused, samples: Obj, count: i32| unsafe {
            libc::getloadavg(samples.elements().as_mut_ptr(), count)
        }),
        _ => number_access(name),
    }
}

/// On x86-64 a volatile load is a plain one, and any access may be unaligned.
fn number_access(name: &str) -> Option<Raw> {
    let (plain_name, is_volatile) = name.strip_suffix("Volatile").map_or((name, false), |plain| (plain, true));
    macro_rules! by_type {
        ($($name:pat => $ty:ty, $register:expr;)*) => {
            match plain_name.split_at_checked(3)? {
                $(
                    ("get", $name) => bind(|_: Unused, place: Place| $register(place.read::<$ty>())),
                    ("put", $name) if is_volatile => bind(|_: Unused, place: Place, bits: u64| {
                        place.write(bits as $ty);
                        fence(SeqCst)
                    }),
                    ("put", $name) => bind(|_: Unused, place: Place, bits: u64| place.write(bits as $ty)),
                )*
                _ => None,
            }
        };
    }
    by_type! {
        "Boolean" => u8, |byte| byte != 0;
        "Byte" => i8, i32::from;
        "Char" => u16, i32::from;
        "Short" => i16, i32::from;
        "Int" | "Float" => u32, u64::from;
        "Long" | "Double" => u64, u64::from;
    }
}

/// The start and size of each piece of a bulk access. They end at a bus error, since every further access costs a
/// signal.
#[inline]
fn pieces(thread: &Thread, bytes: u64, is_backwards: bool) -> impl Iterator<Item = (usize, usize)> {
    const PIECE: usize = 256 << 10;
    let (bytes, count) = (bytes as usize, (bytes as usize).div_ceil(PIECE));
    let starts = (0..count).map(move |index| PIECE * if is_backwards { count - 1 - index } else { index });
    starts.map(move |start| (start, PIECE.min(bytes - start))).take_while(|_| !thread.has_bus_error.load(Relaxed))
}

#[inline]
fn copy(thread: &Thread, from: Address, to: Address, bytes: u64, finish: impl Fn(&mut [u8])) {
    for (start, size) in pieces(thread, bytes, from < to && to < from + bytes as usize) {
        (to + start).copy_from(from + start, size);
        finish((to + start).slice(size));
    }
}

pub fn offset_of(field: &Field) -> i64 {
    let is_special = field.flat.is_some() || field.is_null_restricted;
    (field.offset | if is_special { SPECIAL_FIELD } else { 0 }).into()
}

fn scale(thread: Env, class: &Class) -> Result<i32> {
    let element = class.element().and_then(Class::basic_type);
    let size = element.map(|ty| size_of_type(ty) as i32);
    size.ok_or_else(|| thread.throw("java/lang/NoClassDefFoundError", "java/lang/InvalidClassException"))
}

fn reallocate(_: Unused, address: Address, bytes: u64) -> usize {
    // SAFETY: the caller passes zero, or what `allocateMemory` gave it.
    unsafe { libc::realloc(address.pointer(), bytes as usize) as usize }
}

fn park(_: Unused, is_absolute: bool, time: i64, thread: Env) {
    let time = time.max(0).unsigned_abs().max((time < 0).into());
    let since_epoch = || Duration::from_nanos(crate::clock::epoch_nanos().max(0).unsigned_abs());
    thread.park(match is_absolute {
        true => Some(Duration::from_millis(time).saturating_sub(since_epoch())),
        false => (time != 0).then(|| Duration::from_nanos(time)),
    });
}

fn exchange<const BYTES: u32>(_: Unused, place: Place, expected: u64, new: u64) -> u64 {
    place.address().exchange_sized(BYTES, expected, new)
}

fn compare_and_set<const BYTES: u32>(_: Unused, place: Place, expected: u64, new: u64) -> bool {
    (place.address().exchange_sized(BYTES, expected, new) ^ expected) << (64 - 8 * BYTES) == 0
}

/// A base and an offset, good until the next safepoint.
#[derive(Clone, Copy)]
struct Place {
    base: Option<Obj>,
    offset: usize,
}

arguments! {
    Place = |source| Place { base: source.object(), offset: source.word() as usize };
}

/// A place that holds a reference, but is more than a plain cell.
enum Special {
    Element(Obj, usize),
    Field(Obj, &'static Field),
    NullRestrictedStatic(Address),
}

impl Place {
    #[inline(always)]
    fn address(self) -> Address {
        Address(Obj::to_bits(self.base) as usize) + self.offset
    }

    #[inline(always)]
    fn read<T>(self) -> T {
        // SAFETY: the caller of `Unsafe` answers for the address.
        unsafe { self.address().pointer::<T>().read_unaligned() }
    }

    #[inline(always)]
    fn write<T>(self, value: T) {
        // SAFETY: as in `read`.
        unsafe { self.address().pointer::<T>().write_unaligned(value) }
    }

    #[inline(always)]
    fn special(self) -> Option<Special> {
        if !values::any_loaded() {
            return None;
        }
        let Some(base) = self.base else {
            let cell = self.offset.checked_sub(SPECIAL_FIELD as usize).filter(|cell| ROOTS.contains(cell))?;
            return Some(Special::NullRestrictedStatic(Address(cell)));
        };
        if base.has(ClassFlags::SPECIAL_LAYOUT) {
            return Some(Special::Element(base, (self.offset - ARRAY_BASE as usize) / REFERENCE_SIZE));
        }
        if self.offset & SPECIAL_FIELD as usize == 0 || base.has(ClassFlags::ARRAY) {
            return None;
        }
        let mut fields = base.class().ancestry().flat_map(|class| &class.fields);
        fields.find(|field| offset_of(field) == self.offset as i64).map(|field| Special::Field(base, field))
    }

    #[inline(always)]
    fn load(self, thread: Env) -> Result<Option<Obj>> {
        match self.special() {
            None => Ok(self.address().load_ref()),
            Some(Special::Element(array, index)) => arrays::load(thread, array, index),
            Some(Special::Field(holder, field)) => field.load(thread, Some(holder)).map(Obj::from_bits),
            Some(Special::NullRestrictedStatic(cell)) => Ok(cell.load_ref()),
        }
    }

    #[inline(always)]
    fn store(self, thread: Env, value: Option<Obj>) -> Result<()> {
        match self.special() {
            None => self.address().store_ref(value),
            Some(special) => special.store(thread, value)?,
        }
        Ok(())
    }

    /// Gives what was there, and whether it was replaced.
    #[inline(always)]
    fn exchange(self, thread: Env, expected: Option<Obj>, new: Option<Obj>) -> Result<(Option<Obj>, bool)> {
        match self.special() {
            None => Ok(exchange_cell(self.address(), expected, new)),
            Some(special) => special.exchange(thread, expected, new),
        }
    }
}

/// Compares as `==` does, or the library's retry loops would never end for a value.
#[inline(always)]
fn exchange_cell(cell: Address, expected: Option<Obj>, new: Option<Obj>) -> (Option<Obj>, bool) {
    let mut assumed = expected;
    loop {
        let found =
            Obj::expand(cell.exchange_sized(4, Obj::compress(assumed).into(), Obj::compress(new).into()) as u32);
        if found == assumed {
            cell.mark_card();
            return (found, true);
        }
        if !values::same(Obj::to_bits(found), Obj::to_bits(expected)) {
            return (found, false);
        }
        assumed = found;
    }
}

impl Special {
    /// The holder, the slot's base within it, and the slot.
    fn flat(&self) -> Option<(Obj, usize, FlatSlot)> {
        match *self {
            Special::Element(array, index) => {
                array.class().flat_element().map(|slot| (array, arrays::element_offset(array, index), slot))
            }
            Special::Field(holder, field) => field.flat.map(|slot| (holder, 0, slot)),
            Special::NullRestrictedStatic(_) => None,
        }
    }

    /// A flat slot would take any object's bytes for its own class's.
    fn check_type(&self, thread: Env, value: Option<Obj>) -> Result<()> {
        match self.flat().zip(value) {
            Some(((.., slot), value)) if value.class_id() != slot.class => {
                Err(thread.throw_class_cast(value, Class::from_id(slot.class)))
            }
            _ => Ok(()),
        }
    }

    fn store(self, thread: Env, value: Option<Obj>) -> Result<()> {
        self.check_type(thread, value)?;
        match self {
            Special::Element(array, index) => arrays::store(thread, array, index, value),
            Special::Field(holder, field) => field.store(thread, Some(holder), Obj::to_bits(value)),
            Special::NullRestrictedStatic(_) if value.is_none() => {
                Err(thread.throw("java/lang/NullPointerException", "Cannot store null in a null-restricted field"))
            }
            Special::NullRestrictedStatic(cell) => {
                cell.store_ref(value);
                Ok(())
            }
        }
    }

    fn exchange(self, thread: Env, expected: Option<Obj>, new: Option<Obj>) -> Result<(Option<Obj>, bool)> {
        let (cell, is_null_restricted) = match self {
            Special::Element(array, index) => (array.element(index), array.has(ClassFlags::NULL_RESTRICTED_ARRAY)),
            Special::Field(holder, field) => (holder.at(field.offset), field.is_null_restricted),
            Special::NullRestrictedStatic(cell) => (cell, true),
        };
        if new.is_none() && is_null_restricted {
            return Err(self.store(thread, None).expect_err("the store refuses null"));
        }
        self.check_type(thread, new)?;
        let Some((holder, base, slot)) = self.flat() else { return Ok(exchange_cell(cell, expected, new)) };
        let kept = thread.nullable(expected);
        let witness = values::exchange(thread, holder, base, slot, expected, new)?;
        Ok((witness, values::same(Obj::to_bits(witness), kept.map_or(0, |it| it.obj().bits()))))
    }
}
