//! Collects the whole heap: marks, then slides every live object down into the old space.
//!
//! The bitmap has a bit for every word of a live object, so an object's new address is its block's,
//! plus the bits set before it in the block. No forwarding address is stored, and one pass both
//! updates references and moves objects.

use std::ops::Range;

use jit::abi::{ClassFlags, HEAP, OBJECT_ALIGNMENT, REFERENCE_SHIFT};
use memmap2::MmapMut;

use super::pages::{self, side_table};
use super::references::{Discovered, Tracer, referent};
use super::spaces::Spaces;
use super::{Address, Obj, roots};
use crate::class::unloading;
use crate::thread::World;

const WORD: usize = OBJECT_ALIGNMENT;
const BLOCK: usize = 64 * WORD;
/// How many objects are being fetched from memory while one is marked.
const LOOKAHEAD: usize = 32;
/// Neighbours move together, but while they are still in the nearest cache.
const LONGEST_MOVE: usize = 4 << 10;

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
    /// Nothing below this is dead, so nothing there moves.
    dense_end: usize,
    unscanned: Vec<Obj>,
    discovered: Discovered,
}

pub fn run(spaces: &mut Spaces, tables: &mut Tables, world: &World, discovered: Discovered) {
    let blocks = tables.bitmap.len() / size_of::<u64>();
    let mut compactor = Compactor {
        bitmap: Address(tables.bitmap.as_mut_ptr() as usize).slice(blocks),
        destinations: Address(tables.destinations.as_mut_ptr() as usize).slice(blocks),
        dense_end: HEAP.start,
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
    for range in ranges {
        match is_x86_feature_detected!("popcnt") {
            // SAFETY: the processor has the instruction.
            true => unsafe { compactor.slide_with_popcnt(range, spaces) },
            false => compactor.slide(range, spaces),
        }
    }
    spaces.old.end = spaces.eden.start;
    clean_cards(HEAP.start..spaces.end);
    for table in [&tables.bitmap, &tables.destinations] {
        let start = table.as_ptr() as usize;
        pages::release(start..(start + table.len()).next_multiple_of(pages::PAGE_SIZE));
    }
}

/// No young object is left, so no card need stay dirty. Regions start on a page of cards of their own.
fn clean_cards(range: Range<usize>) {
    let end = (Address(range.end).card().0 + 1).next_multiple_of(pages::PAGE_SIZE);
    pages::release(Address(range.start).card().0..end);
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
            self.unscanned.push(object);
        }
    }

    fn drain(&mut self) {
        let (mut arriving, mut count, mut turn) = ([None; LOOKAHEAD], 0, 0);
        loop {
            match self.unscanned.pop() {
                Some(object) if count < LOOKAHEAD => {
                    object.at(0).prefetch();
                    arriving[(turn + count) % LOOKAHEAD] = Some(object);
                    count += 1;
                }
                None if count == 0 => return,
                next => {
                    let oldest = std::mem::replace(&mut arriving[turn % LOOKAHEAD], next);
                    next.inspect(|object| object.at(0).prefetch());
                    (count, turn) = (count - usize::from(next.is_none()), turn + 1);
                    oldest.filter(|&object| !self.is_live(object)).inspect(|&object| self.mark(object));
                }
            }
        }
    }

    #[inline(always)]
    fn mark(&mut self, object: Obj) {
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

    fn plan(&mut self, ranges: &[Range<usize>]) {
        let old_blocks = &self.bitmap[..position(ranges[0].end).0];
        self.dense_end = HEAP.start + old_blocks.iter().take_while(|&&bits| bits == u64::MAX).count() * BLOCK;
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
        if let Some(object) = slot.load_ref().filter(|object| object.address() >= self.dense_end) {
            slot.store(Obj::compress(Some(self.destination(object))));
        }
    }

    /// Counting bits takes a dozen instructions otherwise, once for each reference.
    #[target_feature(enable = "popcnt")]
    fn slide_with_popcnt(&self, range: Range<usize>, spaces: &mut Spaces) {
        self.slide(range, spaces);
    }

    #[inline(always)]
    fn slide(&self, range: Range<usize>, spaces: &mut Spaces) {
        let mut address = range.start;
        while address < range.end {
            let (block, bit) = position(address);
            let ahead = self.bitmap[block] >> bit;
            if ahead & 1 == 0 {
                address += (ahead.trailing_zeros() as usize).min(64 - bit) * WORD;
                continue;
            }
            let (source, destination) = (address, spaces.old.top);
            let limit = range.end.min(source + LONGEST_MOVE);
            while address < limit && self.is_live(Obj::starting_at(address)) {
                let object = Obj::starting_at(address);
                let size = object.size();
                (object.at(0) + LONGEST_MOVE / 4).prefetch();
                object.for_each_slot(
                    #[inline(always)]
                    |slot| self.update(slot),
                );
                if object.has(ClassFlags::WEAK) {
                    self.update(referent(object));
                }
                spaces.allocate_old(size).expect("objects only move down");
                address += size;
            }
            if destination != source {
                Address(destination).copy_from(Address(source), address - source);
            }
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
