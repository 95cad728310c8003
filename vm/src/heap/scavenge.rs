//! Collects the young spaces by copying what is reachable from the roots and from dirty cards.
//!
//! Copying is depth first, which keeps an object near the ones it refers to.

use std::ops::Range;

use jit::abi::{CLASS_OFFSET, ClassFlags, MARK_OFFSET, mark};

use super::references::{Discovered, Tracer, referent};
use super::spaces::{CARD_SIZE, Spaces};
use super::{Address, Obj, roots};
use crate::thread::World;

struct Scavenger<'a> {
    spaces: &'a mut Spaces,
    young_start: usize,
    /// The whole of the space that survivors are copied to.
    target: Range<usize>,
    /// Slots that refer to objects which may not have been copied yet.
    pending: Vec<Address>,
    discovered: Discovered,
}

pub fn run(spaces: &mut Spaces, world: &World) {
    let old = spaces.old.used();
    let mut scavenger = Scavenger {
        young_start: spaces.eden.start,
        target: spaces.spare.start..spaces.spare.end,
        spaces,
        pending: Vec::new(),
        discovered: Discovered::keeping_soft_references(),
    };
    for cells in [roots::strong_cells(), roots::weak_cells()] {
        for_each_dirty_card(cells, |card| roots::slots(card).for_each(|slot| scavenger.keep_alive(slot)));
    }
    world.visit_roots(&mut |object| if scavenger.is_condemned(object) { scavenger.evacuate(object) } else { object });
    scavenger.drain();
    for_each_dirty_card(old, |card| scavenger.scan_card(card.start));
    Discovered::process(&mut scavenger);

    std::mem::swap(&mut spaces.survivor, &mut spaces.spare);
    spaces.spare.top = spaces.spare.start;
    spaces.eden.top = spaces.eden.start;
}

/// Cleans each dirty card of `range`, then visits the part of the range that it covers.
fn for_each_dirty_card(range: Range<usize>, mut visit: impl FnMut(Range<usize>)) {
    const GROUP: usize = size_of::<u64>() * CARD_SIZE;
    for group in range.clone().step_by(GROUP).filter(|&group| Address(group).card().load::<u64>() != 0) {
        for start in (group..range.end.min(group + GROUP)).step_by(CARD_SIZE) {
            let card = Address(start).card();
            if card.load::<u8>() != 0 {
                card.store(0u8);
                visit(start..range.end.min(start + CARD_SIZE));
            }
        }
    }
}

impl Scavenger<'_> {
    #[inline(always)]
    fn is_condemned(&self, object: Obj) -> bool {
        object.address() >= self.young_start && !self.target.contains(&object.address())
    }

    /// Objects promoted onto the last card are scanned too, or cleaning it would lose their marks.
    fn scan_card(&mut self, start: usize) {
        let card = start..self.spaces.old.top.min(start + CARD_SIZE);
        let mut address = self.spaces.first_object(card.start).address();
        while address < card.end {
            let object = Obj::starting_at(address);
            object.for_each_slot_near(card.clone(), |slot| self.push(slot));
            if object.has(ClassFlags::WEAK) {
                self.push(referent(object));
            }
            address += object.size();
        }
        self.drain();
    }

    #[inline(always)]
    fn push(&mut self, slot: Address) {
        let target = Address(Obj::to_bits(slot.load_ref()) as usize);
        if target.0 >= self.young_start {
            target.prefetch();
            self.pending.push(slot);
        }
    }

    #[inline(always)]
    fn drain(&mut self) {
        while let Some(slot) = self.pending.pop() {
            let Some(mut object) = slot.load_ref() else { continue };
            if self.is_condemned(object) {
                object = self.evacuate(object);
                slot.store(Obj::compress(Some(object)));
            }
            if slot.0 < self.young_start && object.address() >= self.young_start {
                slot.mark_card();
            }
        }
    }

    #[inline(always)]
    fn evacuate(&mut self, object: Obj) -> Obj {
        let header: u32 = object.at(MARK_OFFSET).load();
        if header & mark::TAG == mark::FORWARDED {
            return Obj::starting_at(Obj::to_bits(object.at(CLASS_OFFSET).load_ref()) as usize);
        }
        let size = object.size();
        let is_young = (header & mark::AGE) >> mark::AGE_SHIFT < self.spaces.tenuring_age;
        let survivor = if is_young { self.spaces.spare.bump(size) } else { None };
        let start = survivor.or_else(|| self.spaces.allocate_old(size)).expect("the gap holds every young object");
        let copy = Obj::starting_at(start);
        if size <= 64 {
            (0..size as u32).step_by(8).for_each(|offset| copy.at(offset).store(object.at(offset).load::<u64>()));
        } else {
            copy.at(0).copy_from(object.at(0), size);
        }
        if survivor.is_some() {
            copy.at(MARK_OFFSET).store(header + (1 << mark::AGE_SHIFT));
        }
        object.at(MARK_OFFSET).store(mark::FORWARDED);
        object.at(CLASS_OFFSET).store(Obj::compress(Some(copy)));

        copy.for_each_slot(|slot| self.push(slot));
        if copy.has(ClassFlags::WEAK) && !self.discovered.discover(copy) {
            self.push(referent(copy));
        }
        copy
    }
}

impl Tracer for Scavenger<'_> {
    fn is_live(&self, object: Obj) -> bool {
        !self.is_condemned(object) || object.at(MARK_OFFSET).load::<u32>() & mark::TAG == mark::FORWARDED
    }

    fn keep_alive(&mut self, slot: Address) {
        self.push(slot);
        self.drain();
    }

    fn discovered(&mut self) -> &mut Discovered {
        &mut self.discovered
    }
}
