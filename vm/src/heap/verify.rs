//! `-XX:+VerifyHeap`: checks before each collection what the collector is about to rely on.

use std::ops::Range;

use hashbrown::HashSet;
use jit::abi::{ClassFlags, OBJECT_ALIGNMENT};

use super::references::referent;
use super::spaces::Spaces;
use super::{Address, Obj, roots};
use crate::class::Class;
use crate::thread::World;

/// Panics unless every object has a class, every reference leads to the start of an object, and every reference
/// into the young spaces from outside them is on a dirty card.
pub fn run(spaces: &Spaces, world: &World) {
    let classes: HashSet<_> = Class::all().into_iter().map(|class| class.id).collect();
    let used = [spaces.old.used(), spaces.eden.used(), spaces.survivor.used()];
    let objects: Vec<Obj> = used.into_iter().flat_map(|range| objects_in(range, &classes)).collect();
    let starts: HashSet<Obj> = objects.iter().copied().collect();
    let check = |slot: Address, holder: Option<Obj>| {
        let Some(object) = slot.load_ref() else { return };
        let place =
            || holder.map_or("a root".into(), |it| format!("offset {} of a {}", slot.0 - it.address(), it.class()));
        assert!(starts.contains(&object), "heap check: {} holds {:#x}, which is no object", place(), object.address());
        let is_dirty = |address: Address| address.card().load::<u8>() != 0;
        let is_remembered = is_dirty(slot) || holder.is_some_and(|it| !it.has(ClassFlags::ARRAY) && is_dirty(it.at(0)));
        let needs_card = slot.0 < spaces.old.end && object.address() >= spaces.old.end;
        assert!(
            is_remembered || !needs_card,
            "heap check: {} holds a young {} on a clean card",
            place(),
            object.class()
        );
    };
    for &object in &objects {
        object.for_each_slot(|slot| check(slot, Some(object)));
        if object.has(ClassFlags::WEAK) {
            check(referent(object), Some(object));
        }
    }
    [roots::strong_cells(), roots::weak_cells()].into_iter().flat_map(roots::slots).for_each(|slot| check(slot, None));
    world.visit_roots(&mut |object| {
        assert!(starts.contains(&object), "heap check: a thread holds {:#x}, which is no object", object.address());
        object
    });
}

/// What threads left unused of their buffers is zero, which no header is.
fn objects_in(range: Range<usize>, classes: &HashSet<jit::abi::ClassId>) -> impl Iterator<Item = Obj> {
    let mut next = range.start;
    std::iter::from_fn(move || {
        let start = (next..range.end).step_by(OBJECT_ALIGNMENT).find(|&start| Address(start).load::<u64>() != 0)?;
        let object = Obj::starting_at(start);
        assert!(classes.contains(&object.class_id()), "heap check: the header at {start:#x} names no class");
        next = start + object.size();
        Some(object)
    })
}
