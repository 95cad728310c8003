//! `System.arraycopy`.

use jit::abi::{ClassFlags, FlatSlot};

use super::{element_offset, load, store, throw_null_element};
use crate::class::Class;
use crate::heap::{Address, Handle, Obj};
use crate::thread::Thread;
use crate::values::{self, Access};
use crate::{Result, Thrown};

pub(super) fn move_elements(from: Address, to: Address, bytes: usize, holds_references: bool) {
    to.copy_elements_from(from, bytes);
    if holds_references {
        to.mark_cards(bytes);
    }
}

fn type_name(array: Obj) -> &'static str {
    array.class().element().filter(|element| element.is_primitive()).map_or("object array", |element| element.name)
}

fn check_copy(source: Obj, from: i32, destination: Obj, to: i32, length: i32) -> Result<(), (&'static str, String)> {
    const STORE: &str = "java/lang/ArrayStoreException";
    const BOUNDS: &str = "java/lang/ArrayIndexOutOfBoundsException";
    let ends = [("source", source, from), ("destination", destination, to)];
    if let Some((role, object, _)) = ends.iter().find(|end| !end.1.has(ClassFlags::ARRAY)) {
        return Err((STORE, format!("{role} type {} is not an array", object.class())));
    }
    let both_hold_objects = source.has(ClassFlags::OBJECT_ARRAY) && destination.has(ClassFlags::OBJECT_ARRAY);
    if source.class_id() != destination.class_id() && !both_hold_objects {
        return Err((
            STORE,
            format!("type mismatch: can not copy {}[] into {}[]", type_name(source), type_name(destination)),
        ));
    }
    let describe = |array: Obj| format!("{}[{}]", type_name(array), array.length());
    if let Some(&(role, array, index)) = ends.iter().find(|end| end.2 < 0) {
        return Err((BOUNDS, format!("{role} index {index} out of bounds for {}", describe(array))));
    }
    if length < 0 {
        return Err((BOUNDS, format!("length {length} is negative")));
    }
    let last = |index: i32| index as usize + length as usize;
    match ends.iter().find(|end| last(end.2) > end.1.length()) {
        Some(&(role, array, index)) => {
            Err((BOUNDS, format!("last {role} index {} out of bounds for {}", last(index), describe(array))))
        }
        None => Ok(()),
    }
}

/// Does a `System.arraycopy` that neither throws nor allocates. Otherwise gives false, and the copy is still to do.
#[inline]
pub fn try_copy(source: Obj, from: i32, destination: Obj, to: i32, length: i32) -> bool {
    let fits = |array: Obj, start: i32| start as usize + length as usize <= array.length();
    let is_own_flat = || {
        source
            .class()
            .flat_element()
            .zip(Thread::current())
            .is_some_and(|(slot, thread)| values::is_private(thread, slot))
    };
    let holds_objects = |array: Obj| array.has(ClassFlags::OBJECT_ARRAY) && !array.has(ClassFlags::SPECIAL_LAYOUT);
    let are_alike = match source.class_id() == destination.class_id() {
        true => (source.has(ClassFlags::ARRAY) && !source.has(ClassFlags::FLAT_ARRAY)) || is_own_flat(),
        false => holds_objects(source) && holds_objects(destination),
    };
    let is_a_move = are_alike && (from | to | length) >= 0 && fits(source, from) && fits(destination, to);
    if is_a_move && !source.is_instance_of(destination.class_id()) {
        return try_narrowing_copy(source, from as usize, destination, to as usize, length as usize);
    }
    if is_a_move {
        let (bytes, references) =
            (length as usize * source.record().size as usize, source.has(ClassFlags::OBJECT_ARRAY));
        move_elements(source.element(from as usize), destination.element(to as usize), bytes, references);
    }
    is_a_move
}

/// Each element is read once, so a racing store cannot slip past its check. After a refusal the caller starts
/// again, and stores the same leading elements before it throws.
fn try_narrowing_copy(source: Obj, from: usize, destination: Obj, to: usize, length: usize) -> bool {
    (0..length).all(|index| {
        let element = source.element(from + index).load_ref();
        let fits = element.is_none_or(|element| element.is_instance_of(destination.record().element));
        fits.then(|| destination.element(to + index).store_ref(element)).is_some()
    })
}

/// `System.arraycopy`.
pub fn copy(
    thread: &Thread,
    source: Option<Obj>,
    from: i32,
    destination: Option<Obj>,
    to: i32,
    length: i32,
) -> Result<()> {
    let Some((source, destination)) = source.zip(destination) else { return Err(thread.throw_null_pointer()) };
    if try_copy(source, from, destination, to, length) {
        return Ok(());
    }
    check_copy(source, from, destination, to, length)
        .map_err(|(class, message)| thread.throw(class, format!("arraycopy: {message}")))?;
    thread.scope(|| {
        let slots = source.class().flat_element().zip(destination.class().flat_element());
        let (source, destination) = ((thread.handle(source), from as usize), (thread.handle(destination), to as usize));
        match slots.filter(|(left, right)| left.class == right.class) {
            Some(slots) => copy_flat(thread, source, destination, length as usize, slots.into()),
            None => copy_one_by_one(thread, source, destination, length as usize),
        }
    })
}

/// Between two flat arrays of one value class, which may be the same array.
fn copy_flat(
    thread: &Thread,
    (source, from): (Handle, usize),
    (destination, to): (Handle, usize),
    length: usize,
    [from_slot, to_slot]: [FlatSlot; 2],
) -> Result<()> {
    let [read, write] = claim_all(thread, [from_slot, to_slot]);
    if write == Access::Locked {
        let [start, end] = [to, to + length].map(|index| element_offset(destination.obj(), index));
        values::claim_zones(thread, destination, start..end);
    }
    let (source, destination) = (source.obj(), destination.obj());
    if from_slot == to_slot && read != Access::Locked {
        let (bytes, references) = (length * source.record().size as usize, &source.class().reference_offsets);
        move_elements(source.element(from), destination.element(to), bytes, !references.is_empty());
        return Ok(());
    }
    let is_backward = source == destination && from < to;
    let mut indexes = (0..length).map(|step| if is_backward { length - 1 - step } else { step });
    let place = |array, index, slot, access| (array, element_offset(array, index), slot, access);
    let copy =
        |n| values::copy_slot(place(source, from + n, from_slot, read), place(destination, to + n, to_slot, write));
    if indexes.all(copy) { Ok(()) } else { Err(throw_null_element(thread)) }
}

/// Between two arrays that differ in layout or in what they accept, and so are not the same array.
fn copy_one_by_one(
    thread: &Thread,
    (source, from): (Handle, usize),
    (destination, to): (Handle, usize),
    length: usize,
) -> Result<()> {
    let holds_references = |array: Handle| !array.obj().has(ClassFlags::SPECIAL_LAYOUT);
    let boxes = holds_references(destination) && source.obj().is_instance_of(destination.obj().class_id());
    let mut done = 0;
    loop {
        let (rest, room) = ((source.obj(), from + done), (destination.obj(), to + done));
        if boxes {
            done += values::box_elements(thread, rest, room, length - done);
        } else if holds_references(source) {
            done += values::unbox_elements(thread, rest, room, length - done);
        }
        if done == length {
            return Ok(());
        }
        let value = load(thread, source.obj(), from + done)?;
        if value.is_some_and(|value| !value.is_instance_of(destination.obj().record().element)) {
            return Err(throw_element_mismatch(thread, source.class(), destination.class()));
        }
        store(thread, destination.obj(), to + done, value)?;
        done += 1;
    }
}

/// Claims until no claim can have been revoked by the safepoint of a later one.
fn claim_all(thread: &Thread, slots: [FlatSlot; 2]) -> [Access; 2] {
    // After a first pass each class is this thread's or shared, and such a claim reaches no safepoint.
    _ = slots.map(|slot| values::claim(thread, slot));
    slots.map(|slot| values::claim(thread, slot))
}

fn throw_element_mismatch(thread: &Thread, source: &Class, destination: &Class) -> Thrown {
    let (from, to) = source.element().zip(destination.element()).expect("both are arrays");
    let message = if to.is_subtype_of(from) {
        format!(
            "element type mismatch: can not cast one of the elements of {from}[] to the type of the destination array, {to}"
        )
    } else {
        format!("type mismatch: can not copy {from}[] into {to}[]")
    };
    thread.throw("java/lang/ArrayStoreException", format!("arraycopy: {message}"))
}
