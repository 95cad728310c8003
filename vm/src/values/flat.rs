//! Copies values between flat slots and heap objects.
//!
//! A slot is at `holder + base`: `base` is zero for a field, and the element's offset in an array.

use classfile::BasicType;
use jit::abi::{FlatSlot, HEADER_SIZE, HEAP, size_of_type};

use super::ownership::{Access, claim, is_private};
use super::zones::{claim_zones, read_locked, write_locked};
use crate::Result;
use crate::class::Class;
use crate::class::layout::{LARGEST_FLAT_PAYLOAD, ValueLayout};
use crate::heap::{Address, Handle, Obj};
use crate::thread::Thread;

/// One slot, with the right to access it until the next safepoint.
struct Place {
    payload: Address,
    marker: Option<Address>,
    layout: &'static ValueLayout,
    access: Access,
}

impl Place {
    fn new(holder: Obj, base: usize, slot: FlatSlot, access: Access) -> Place {
        let layout = Class::from_id(slot.class).value.as_ref().expect("a flat slot holds a value class");
        Place {
            payload: holder.at(slot.payload) + base,
            marker: slot.marker.map(|it| holder.at(it) + base),
            layout,
            access,
        }
    }

    fn is_null(&self) -> bool {
        self.marker.is_some_and(|marker| marker.load::<u8>() == 0)
    }

    /// Either side may be a buffer on the stack, which has no card.
    fn copy_leaves(&self, from: Option<Address>, to: Address) {
        for leaf in &self.layout.leaves {
            let (offset, bytes) = (leaf.offset as usize, size_of_type(leaf.ty));
            (to + offset).store_sized(bytes, from.map_or(0, |from| (from + offset).load_sized(bytes)));
            if leaf.ty == BasicType::Ref && HEAP.contains(&to.0) {
                (to + offset).mark_card();
            }
        }
    }

    /// The bytes of a one-word slot that holds the payload at `from`, or null.
    fn pack(&self, from: Option<Address>) -> u64 {
        let mut word = 0u64;
        let buffer = Address(&raw mut word as usize);
        self.copy_leaves(from, buffer);
        buffer.load::<u64>() | u64::from(from.is_some() && self.marker.is_some()).wrapping_shl(self.layout.size * 8)
    }

    fn unpack(&self, word: u64, to: Address) -> bool {
        self.copy_leaves(Some(Address(&raw const word as usize)), to);
        self.marker.is_none() || word >> (self.layout.size * 8) & 1 != 0
    }

    fn read_unguarded(&self, to: Address) -> bool {
        self.copy_leaves(Some(self.payload), to);
        !self.is_null()
    }

    fn write_unguarded(&self, from: Option<Address>) {
        self.copy_leaves(from, self.payload);
        self.marker.inspect(|marker| marker.store(u8::from(from.is_some())));
    }

    /// Copies the payload to `to`. False if the slot holds null.
    fn read(&self, to: Address) -> bool {
        match self.access {
            Access::Plain => self.read_unguarded(to),
            Access::Word(bytes) => self.unpack(self.payload.load_sized(bytes.into()), to),
            Access::Locked => read_locked(self.payload, || self.read_unguarded(to)),
        }
    }

    fn write(&self, from: Option<Address>) {
        match self.access {
            Access::Plain => self.write_unguarded(from),
            Access::Word(bytes) => self.payload.store_sized(bytes.into(), self.pack(from)),
            Access::Locked => write_locked(self.payload, || self.write_unguarded(from)),
        }
    }
}

/// May reach a safepoint.
fn claim_for_writing(thread: &Thread, holder: Handle, base: usize, slot: FlatSlot) -> Access {
    let (access, payload) = (claim(thread, slot), base + slot.payload as usize);
    if access == Access::Locked {
        claim_zones(thread, holder, payload..payload + 1);
    }
    access
}

fn payload_of(value: Obj) -> Address {
    value.at(HEADER_SIZE)
}

/// A heap copy of the slot's value.
pub fn load(thread: &Thread, holder: Obj, base: usize, slot: FlatSlot) -> Result<Option<Obj>> {
    if Place::new(holder, base, slot, Access::Plain).is_null() {
        return Ok(None);
    }
    thread.scope(|| {
        let holder = thread.handle(holder);
        let copy = thread.handle(thread.allocate_instance(Class::from_id(slot.class))?);
        let access = claim(thread, slot);
        Ok(Place::new(holder.obj(), base, slot, access).read(payload_of(copy.obj())).then(|| copy.obj()))
    })
}

/// `value` is of the slot's class, and null only if the slot allows that. May reach a safepoint.
pub fn store(thread: &Thread, holder: Obj, base: usize, slot: FlatSlot, value: Option<Obj>) {
    thread.scope(|| {
        let (holder, value) = (thread.handle(holder), thread.nullable(value));
        let access = claim_for_writing(thread, holder, base, slot);
        Place::new(holder.obj(), base, slot, access).write(value.map(|value| payload_of(value.obj())));
    });
}

/// Copies between slots of one class, whose `access` and zone have been claimed. False, with nothing copied, if
/// the value is null and the destination cannot hold that.
pub fn copy_slot(from: (Obj, usize, FlatSlot, Access), to: (Obj, usize, FlatSlot, Access)) -> bool {
    let (from, to) = (Place::new(from.0, from.1, from.2, from.3), Place::new(to.0, to.1, to.2, to.3));
    let mut buffer = [0u64; LARGEST_FLAT_PAYLOAD as usize / 8];
    let buffer = Address(buffer.as_mut_ptr() as usize);
    let value = from.read(buffer).then_some(buffer);
    let fits = value.is_some() || to.marker.is_some();
    if fits {
        to.write(value);
    }
    fits
}

/// Atomically stores `new` if the slot's value is `==` to `expected`. Gives the value that was there.
pub fn exchange(
    thread: &Thread,
    holder: Obj,
    base: usize,
    slot: FlatSlot,
    expected: Option<Obj>,
    new: Option<Obj>,
) -> Result<Option<Obj>> {
    thread.scope(|| {
        let (holder, expected, new) = (thread.handle(holder), thread.nullable(expected), thread.nullable(new));
        let witness = thread.handle(thread.allocate_instance(Class::from_id(slot.class))?);
        let access = claim_for_writing(thread, holder, base, slot);
        let place = Place::new(holder.obj(), base, slot, access);
        let (witness, expected) = (witness.obj(), expected.map_or(0, |it| it.obj().bits()));
        let new = new.map(|it| payload_of(it.obj()));
        let compare = |is_present: bool| {
            let found = is_present.then_some(witness);
            (found, super::same(Obj::to_bits(found), expected))
        };
        let exchange_unguarded = || {
            let (found, matches) = compare(place.read_unguarded(payload_of(witness)));
            if matches {
                place.write_unguarded(new);
            }
            found
        };
        let bytes = match access {
            Access::Locked => return Ok(write_locked(place.payload, exchange_unguarded)),
            Access::Word(bytes) => bytes.into(),
            Access::Plain if place.layout.leaves.len() == 1 && place.marker.is_none() => place.layout.size,
            Access::Plain => return Ok(exchange_unguarded()),
        };
        loop {
            let word = place.payload.load_sized(bytes);
            let (found, matches) = compare(place.unpack(word, payload_of(witness)));
            if !matches || place.payload.exchange_sized(bytes, word, place.pack(new)) == word {
                place.payload.mark_card();
                return Ok(found);
            }
        }
    })
}

/// Boxes elements of a flat array into an array of references that accepts them, for as long as that takes no
/// safepoint. Gives how many it did.
pub fn box_elements(thread: &Thread, (source, from): (Obj, usize), (target, to): (Obj, usize), count: usize) -> usize {
    let Some(slot) = source.class().flat_element().filter(|&slot| is_private(thread, slot)) else { return 0 };
    let class = Class::from_id(slot.class);
    let (size, bytes) = (class.record().size as usize, class.value.as_ref().map_or(0, |layout| layout.size as usize));
    let boxed = |element: Address| {
        if slot.marker.is_some_and(|marker| (element + marker as usize).load::<u8>() == 0) {
            return Some(None);
        }
        let copy = thread.allocate_from_buffer(slot.class, size)?;
        payload_of(copy).copy_from(element + slot.payload as usize, bytes);
        Some(Some(copy))
    };
    let copies =
        (0..count).map_while(|n| boxed(source.element(from + n)).map(|copy| target.element(to + n).store_ref(copy)));
    copies.count()
}

/// The reverse of [`box_elements`]. Stops at a null, or at an object of another class.
pub fn unbox_elements(
    thread: &Thread,
    (source, from): (Obj, usize),
    (target, to): (Obj, usize),
    count: usize,
) -> usize {
    let Some(slot) = target.class().flat_element().filter(|&slot| is_private(thread, slot)) else { return 0 };
    let bytes = Class::from_id(slot.class).value.as_ref().map_or(0, |layout| layout.size as usize);
    let unbox = |n: usize| {
        let (value, element) =
            (source.element(from + n).load_ref().filter(|it| it.class_id() == slot.class)?, target.element(to + n));
        (element + slot.payload as usize).copy_from(payload_of(value), bytes);
        slot.marker.inspect(|&marker| (element + marker as usize).store(1u8));
        Some(())
    };
    let done = (0..count).map_while(unbox).count();
    if done > 0 && !target.class().reference_offsets.is_empty() {
        target.element(to).mark_cards(done * target.record().size as usize);
    }
    done
}
