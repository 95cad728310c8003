//! Collects the whole heap: marks, then slides every live object down into the old space.
//!
//! The bitmap has a bit for every word of a live object, so an object's new address is its block's,
//! plus the bits set before it in the block. No forwarding address is stored, and one pass both
//! updates references and moves objects.

use std::ops::Range;

use jit::abi::{ClassFlags, HEAP, OBJECT_ALIGNMENT, REFERENCE_SHIFT};
use memmap2::MmapMut;

use super::references::{Discovered, Tracer, referent};
use super::spaces::{Spaces, side_table};
use super::{Address, Obj, address, roots};
use crate::class::unloading;
use crate::thread::World;

const WORD: usize = OBJECT_ALIGNMENT;
const BLOCK: usize = 64 * WORD;

/// Reserved with the heap, since a collection is no time to find that there is no memory left.
pub struct Tables {
    bitmap: MmapMut,
    destinations: MmapMut,
}

impl Tables {
    pub fn reserve(heap_size: usize) -> std::io::Result<Self> {
        let blocks = heap_size / BLOCK + 1;
        Ok(Self {
            bitmap: side_table(blocks * size_of::<u64>())?,
            destinations: side_table(blocks * size_of::<u32>())?,
        })
    }
}

struct Compactor<'a> {
    bitmap: &'a mut [u64],
    /// The compressed new address of each block's first live word.
    destinations: &'a mut [u32],
    unscanned: Vec<Obj>,
    discovered: Discovered,
}

pub fn run(spaces: &mut Spaces, tables: &mut Tables, world: &World, discovered: Discovered) {
    let blocks = tables.bitmap.len() / size_of::<u64>();
    let mut compactor = Compactor {
        bitmap: Address(tables.bitmap.as_mut_ptr() as usize).slice(blocks),
        destinations: Address(tables.destinations.as_mut_ptr() as usize).slice(blocks),
        unscanned: Vec::new(),
        discovered,
    };
    compactor.mark_from_roots(world);

    let ranges = [spaces.old.used(), spaces.eden.used(), spaces.survivor.used()];
    compactor.plan(&ranges);
    for cells in [roots::strong_cells(), roots::weak_cells()] {
        roots::slots(cells.clone()).for_each(|slot| compactor.update(slot));
        clean_cards(cells);
    }
    world.visit_roots(&mut |object| compactor.destination(object));

    spaces.old.top = spaces.old.start;
    spaces.old.end = spaces.end;
    for range in &ranges {
        compactor.slide(range.clone(), spaces);
    }
    spaces.old.end = spaces.eden.start;
    clean_cards(HEAP.start..spaces.end);
    for table in [&tables.bitmap, &tables.destinations] {
        let start = table.as_ptr() as usize;
        address::release(start..(start + table.len()).next_multiple_of(address::PAGE_SIZE));
    }
}

/// No young object is left, so no card need stay dirty. Regions start on a page of cards of their own.
fn clean_cards(range: Range<usize>) {
    let end = (Address(range.end).card().0 + 1).next_multiple_of(address::PAGE_SIZE);
    address::release(Address(range.start).card().0..end);
}

#[inline(always)]
fn position(address: usize) -> (usize, usize) {
    let word = (address - HEAP.start) / WORD;
    (word / 64, word % 64)
}

impl Compactor<'_> {
    fn mark_from_roots(&mut self, world: &World) {
        roots::slots(roots::strong_cells()).for_each(|slot| self.keep_alive(slot));
        world.visit_roots(&mut |object| {
            self.unscanned.push(object);
            object
        });
        unloading::trace_threads(world, &mut |cell| self.push(cell.address()));
        self.drain();
        Discovered::process(self);
        for slot in roots::slots(roots::weak_cells()) {
            if slot.load_ref().is_some_and(|object| !self.is_live(object)) {
                slot.store(0u32);
            }
        }
    }

    #[inline(always)]
    fn push(&mut self, slot: Address) {
        if let Some(object) = slot.load_ref().filter(|&object| !self.is_live(object)) {
            object.at(0).prefetch();
            self.unscanned.push(object);
        }
    }

    fn drain(&mut self) {
        while let Some(object) = self.unscanned.pop() {
            if self.is_live(object) {
                continue;
            }
            let (mut block, mut bit) = position(object.address());
            let mut words = object.size() / WORD;
            while words > 0 {
                let count = words.min(64 - bit);
                self.bitmap[block] |= (u64::MAX >> (64 - count)) << bit;
                (block, bit, words) = (block + 1, 0, words - count);
            }
            object.for_each_slot(|slot| self.push(slot));
            if object.has(ClassFlags::KEEPS_CLASSES) {
                unloading::trace_object(object, &mut |cell| self.push(cell.address()));
            }
            if object.has(ClassFlags::WEAK) && !self.discovered.discover(object) {
                self.push(referent(object));
            }
        }
    }

    fn plan(&mut self, ranges: &[Range<usize>]) {
        let mut next = HEAP.start >> REFERENCE_SHIFT;
        for range in ranges {
            for block in position(range.start).0..position(range.end.next_multiple_of(BLOCK)).0 {
                self.destinations[block] = next as u32;
                next += self.bitmap[block].count_ones() as usize;
            }
        }
    }

    #[inline(always)]
    fn destination(&self, object: Obj) -> Obj {
        let (block, bit) = position(object.address());
        let before = (self.bitmap[block] & ((1 << bit) - 1)).count_ones();
        Obj::starting_at(((self.destinations[block] + before) as usize) << REFERENCE_SHIFT)
    }

    #[inline(always)]
    fn update(&self, slot: Address) {
        if let Some(object) = slot.load_ref() {
            slot.store(Obj::compress(Some(self.destination(object))));
        }
    }

    fn slide(&self, range: Range<usize>, spaces: &mut Spaces) {
        let mut address = range.start;
        while address < range.end {
            let (block, bit) = position(address);
            let ahead = self.bitmap[block] >> bit;
            if ahead & 1 == 0 {
                address += (ahead.trailing_zeros() as usize).min(64 - bit) * WORD;
                continue;
            }
            let object = Obj::starting_at(address);
            let size = object.size();
            object.for_each_slot(|slot| self.update(slot));
            if object.has(ClassFlags::WEAK) {
                self.update(referent(object));
            }
            let destination = spaces.allocate_old(size).expect("objects only move down");
            if destination != address {
                Address(destination).copy_from(Address(address), size);
            }
            address += size;
        }
    }
}

impl Tracer for Compactor<'_> {
    #[inline(always)]
    fn is_live(&self, object: Obj) -> bool {
        let (block, bit) = position(object.address());
        self.bitmap[block] >> bit & 1 != 0
    }

    fn keep_alive(&mut self, slot: Address) {
        self.push(slot);
        self.drain();
    }

    fn discovered(&mut self) -> &mut Discovered {
        &mut self.discovered
    }
}
