//! Builds and reads the class records that machine code uses for type tests and dispatch.

use std::sync::atomic::{AtomicU32, AtomicUsize};

use jit::abi::{ClassFlags, ClassId, ClassRecord, DISPLAY_DEPTH, MethodId, SupertypeEntry, UNOWNED, supertype_slot};

use super::{Class, Method};
use crate::Result;
use crate::heap::Address;
use crate::heap::metadata::Block;
use crate::thread::Thread;

#[inline(always)]
pub fn of(id: ClassId) -> &'static ClassRecord {
    // SAFETY: an id is the address of a record that `fill` wrote, and does not outlive its class.
    unsafe { &*(id.0 as usize as *const ClassRecord) }
}

#[inline(always)]
pub fn find_supertype(class: ClassId, supertype: ClassId) -> Option<&'static SupertypeEntry> {
    // SAFETY: the mask keeps the address within the class's table.
    let entry = unsafe { &*(of(class).supertype_entry(supertype) as usize as *const SupertypeEntry) };
    (entry.supertype == supertype).then_some(entry)
}

#[inline(always)]
fn method_at(table: usize, slot: u32) -> &'static Method {
    Method::from_id(MethodId((Address(table) + slot as usize * size_of::<MethodId>()).load()))
}

#[inline(always)]
pub fn virtual_method(class: ClassId, slot: u32) -> &'static Method {
    method_at(class.0 as usize + size_of::<ClassRecord>(), slot)
}

/// `None` if the class does not implement the interface.
#[inline(always)]
pub fn interface_method(class: ClassId, interface: ClassId, slot: u32) -> Option<&'static Method> {
    find_supertype(class, interface).map(|entry| method_at(entry.methods as usize, slot))
}

/// Gives the class room for a record and a virtual table of `slots` methods.
pub(super) fn allocate(thread: &Thread, class: &mut Class, slots: usize) -> Result<()> {
    // Each dimension of an array adds supertypes, and a collision-free table for arbitrary ids grows as the square of
    // their number. For evenly spaced ids it stays linear, and all arrays have as many slots.
    let packed = class.element().and_then(|_| Block::evenly_spaced(size_with(slots)));
    let record = match packed {
        Some(block) => class.storage.adopt(block),
        None => class.storage.allocate(thread, size_with(slots))?,
    };
    class.id = ClassId(record.0 as u32);
    Ok(())
}

fn size_with(slots: usize) -> usize {
    size_of::<ClassRecord>() + slots * size_of::<MethodId>()
}

fn write_methods(table: Address, methods: &[&Method]) {
    table.slice(methods.len()).iter_mut().zip(methods).for_each(|(slot, method)| *slot = method.id.0);
}

/// Writes the record of a class that is complete but not yet published.
pub(super) fn fill(thread: &Thread, class: &Class, mut flags: ClassFlags, size: u32) -> Result<()> {
    let keys: Vec<_> = class.supertypes.iter().map(|supertype| supertype.id).chain([class.id]).collect();
    let (multiplier, mask) = perfect_hash(&keys);
    let table = class.storage.allocate(thread, mask as usize + size_of::<SupertypeEntry>())?;
    let entry = |id| table + supertype_slot(id, multiplier, mask) as usize;
    keys.iter().for_each(|&id| entry(id).store(id.0));

    if class.is_instantiable() {
        for interface in class.supertypes.iter().filter(|supertype| supertype.is_interface()) {
            let methods = super::dispatch::interface_table(thread, class, interface)?;
            let start = class.storage.allocate(thread, methods.len() * size_of::<MethodId>())?;
            write_methods(start, &methods);
            (entry(interface.id) + std::mem::offset_of!(SupertypeEntry, methods)).store(start.0 as u32);
        }
    }

    let mut display = class.superclass.map_or([ClassId(0); DISPLAY_DEPTH], |superclass| superclass.record().display);
    let is_in_display = class.file().is_some() && !class.is_interface();
    if let Some(free) = display.iter_mut().find(|id| id.0 == 0).filter(|_| is_in_display) {
        *free = class.id;
    }
    let keeps_classes = class.unit.is_some()
        || super::unloading::KEEPERS.contains(&class.name)
        || class.superclass.is_some_and(|superclass| superclass.record().flags.contains(ClassFlags::KEEPS_CLASSES));
    flags.set(ClassFlags::KEEPS_CLASSES, keeps_classes);
    let record = ClassRecord {
        class: AtomicUsize::new(0),
        flags,
        size,
        mirror: class
            .layout_of
            .map_or_else(|| class.storage.keep(None).address().0 as u32, |class| class.record().mirror),
        element: class.element().map_or(ClassId(0), |element| element.id),
        display,
        supertype_multiplier: multiplier,
        supertype_mask: mask,
        supertype_table: table.0 as u32,
        owner: AtomicU32::new(UNOWNED),
    };
    let start = Address(class.id.0 as usize);
    // SAFETY: `allocate` reserved this memory, and nothing refers to it yet.
    unsafe { start.pointer::<ClassRecord>().write(record) };
    write_methods(start + size_of::<ClassRecord>(), &class.vtable);
    Ok(())
}

/// A multiplier and a mask that give each of the distinct `keys` an entry of its own.
fn perfect_hash(keys: &[ClassId]) -> (u32, u32) {
    let mut multiplier = 0x9E37_79B9u32;
    let mut entries = keys.len().next_power_of_two();
    loop {
        let mask = ((entries - 1) * size_of::<SupertypeEntry>()) as u32;
        let mut last_used_by = vec![0u8; entries];
        for attempt in 1..=32 {
            multiplier = multiplier.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
            let is_free = |&key: &ClassId| {
                let index = supertype_slot(key, multiplier, mask) as usize / size_of::<SupertypeEntry>();
                std::mem::replace(&mut last_used_by[index], attempt) != attempt
            };
            if keys.iter().all(is_free) {
                return (multiplier, mask);
            }
        }
        entries *= 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_supertype_gets_its_own_entry() {
        for count in [1, 2, 7, 40, 500] {
            let keys: Vec<_> = (0..count).map(|n| ClassId(0x1800_4000 + n * 136 + n * n * 8)).collect();
            let (multiplier, mask) = perfect_hash(&keys);
            let slots: hashbrown::HashSet<_> = keys.iter().map(|&key| supertype_slot(key, multiplier, mask)).collect();
            assert_eq!(slots.len(), keys.len());
        }
    }
}
