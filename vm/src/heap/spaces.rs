//! How the heap's one reservation is divided, and how large each part may grow.
//!
//! The old space grows up from the bottom. The young spaces are at the top, and are laid out again
//! whenever a full collection has emptied them, so the old space can take nearly the whole heap. A
//! scavenge only starts when the gap between the two could hold every young object: it cannot fail.

use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use jit::abi::{CARD_SHIFT, HEAP};
use memmap2::MmapMut;

use super::pages::{self, PAGE_SIZE, side_table};
use super::{Address, Obj};

const MIB: usize = 1 << 20;
const HUGE_PAGE: usize = 2 * MIB;
/// Small enough to stay in the last-level cache.
const SMALLEST_EDEN: usize = 8 * MIB;
const LARGEST_EDEN: usize = 512 * MIB;
/// How far the old space may always grow between full collections.
const SMALLEST_OLD_GROWTH: usize = 32 * MIB;
/// Kept free in the old space for the objects that deoptimization must rebuild when the heap is otherwise full.
const RESERVE: usize = 64 << 10;
/// Eden shrinks after a few cheap scavenges and grows after one dear one, so its pages stay for a while.
const IDLE_BEFORE_RELEASE: Duration = Duration::from_secs(2);
pub const CARD_SIZE: usize = 1 << CARD_SHIFT;

#[derive(Clone, Default)]
pub struct Space {
    pub start: usize,
    pub top: usize,
    pub end: usize,
}

impl Space {
    fn new(start: usize, size: usize) -> Self {
        Self { start, top: start, end: start + size }
    }

    pub fn used(&self) -> Range<usize> {
        self.start..self.top
    }

    #[inline(always)]
    pub fn bump(&mut self, size: usize) -> Option<usize> {
        (self.end - self.top >= size).then(|| {
            self.top += size;
            self.top - size
        })
    }
}

pub struct Spaces {
    pub end: usize,
    /// Ends where the young spaces start.
    pub old: Space,
    pub eden: Space,
    pub survivor: Space,
    /// The empty survivor space.
    pub spare: Space,
    /// Objects that have survived this many scavenges are promoted.
    pub tenuring_age: u32,
    /// The size of eden that the program has earned, which a nearly full heap may not allow.
    wanted_eden: usize,
    /// Past this, the next collection is a full one.
    old_threshold: usize,
    smallest_old_threshold: usize,
    /// The gap is untouched, so zero, from here up.
    untouched: usize,
    /// For each card of the old space, the compressed reference to the object that covers its first byte.
    first_objects: MmapMut,
    last_scavenge: Instant,
    /// The top of the old space when the last collection ended.
    last_old_top: usize,
    /// Eden keeps its pages up to here, though it may have shrunk since the time given.
    largest_eden: (usize, Instant),
}

impl Spaces {
    pub fn reserve(size: usize, initial: usize) -> io::Result<Self> {
        let end = HEAP.start + size;
        pages::map_fixed(HEAP.start..end)?;
        let mut spaces = Self {
            end,
            old: Space::new(HEAP.start, 0),
            eden: Space::default(),
            survivor: Space::default(),
            spare: Space::default(),
            tenuring_age: 1,
            wanted_eden: SMALLEST_EDEN,
            old_threshold: 0,
            smallest_old_threshold: HEAP.start + initial,
            untouched: HEAP.start,
            first_objects: side_table(size / CARD_SIZE * size_of::<u32>())?,
            last_scavenge: Instant::now(),
            last_old_top: HEAP.start,
            largest_eden: (0, Instant::now()),
        };
        spaces.lay_out(0);
        // The first pages stay small, so that a short program's footprint does too.
        pages::prefer_huge_pages(HEAP.start + HUGE_PAGE..spaces.eden.start);
        pages::prefer_huge_pages(spaces.eden.start + HUGE_PAGE..end);
        Ok(spaces)
    }

    pub fn used(&self) -> usize {
        self.old.used().len() + self.eden.used().len() + self.survivor.used().len()
    }

    /// What the heap may use before it next decides whether to grow.
    pub fn capacity(&self) -> usize {
        let young = self.eden.end - self.eden.start + self.survivor.end - self.survivor.start;
        self.old_threshold.clamp(self.old.top, self.old.end) - HEAP.start + young
    }

    pub fn is_large(&self, size: usize) -> bool {
        size > (self.eden.end - self.eden.start) / 2
    }

    pub fn can_scavenge(&self) -> bool {
        let young = self.eden.used().len() + self.survivor.used().len();
        self.old.top <= self.old_threshold && self.old.end - self.old.top >= young + RESERVE
    }

    /// With so little free, a program would do nothing but collect.
    pub fn is_exhausted(&self) -> bool {
        self.end - self.old.top < (self.end - HEAP.start) / 50
    }

    /// Zeroed memory in the old space, unless a full collection is due.
    pub fn allocate_large(&mut self, size: usize) -> Option<usize> {
        let fits = self.old.top + size <= self.old_threshold.min(self.old.end - RESERVE);
        fits.then(|| self.allocate_zeroed_old(size))?
    }

    /// May use up the reserve.
    pub fn allocate_zeroed_old(&mut self, size: usize) -> Option<usize> {
        let start = self.allocate_old(size)?;
        Address(start).fill(0, size.min(self.untouched.saturating_sub(start)));
        self.note_touched();
        Some(start)
    }

    #[inline(always)]
    pub fn allocate_old(&mut self, size: usize) -> Option<usize> {
        let start = self.old.bump(size)?;
        let mut card = start.next_multiple_of(CARD_SIZE);
        while card < start + size {
            self.first_object_entry(card).store(Obj::compress(Some(Obj::starting_at(start))));
            card += CARD_SIZE;
        }
        Some(start)
    }

    fn first_object_entry(&self, card: usize) -> Address {
        Address(self.first_objects.as_ptr() as usize) + (card - HEAP.start) / CARD_SIZE * size_of::<u32>()
    }

    pub fn first_object(&self, card: usize) -> Obj {
        self.first_object_entry(card).load_ref().expect("the card is in use")
    }

    pub fn note_touched(&mut self) {
        self.untouched = self.untouched.max(self.old.top);
    }

    /// Sizes the young spaces by the share of time that scavenging takes.
    pub fn adapt_to_scavenge(&mut self, pause: Duration) {
        self.note_touched();
        let share = pause.as_secs_f64() / self.last_scavenge.elapsed().as_secs_f64();
        self.last_scavenge = Instant::now();
        if share > 0.05 {
            // Fresh pages are dear, so eden stays in proportion to what the program keeps.
            let earned = (4 * SMALLEST_EDEN + 2 * self.used()).min(LARGEST_EDEN).next_multiple_of(HUGE_PAGE);
            self.wanted_eden = (self.wanted_eden * 2).min(earned).max(self.wanted_eden);
        } else if share < 0.005 {
            self.wanted_eden = (self.wanted_eden / 8 * 7).next_multiple_of(HUGE_PAGE / 2).max(SMALLEST_EDEN);
        }
        let crowded = self.survivor.used().len() > (self.survivor.end - self.survivor.start) / 2;
        self.tenuring_age = if crowded { 1 } else { 3 };
        let former_end = self.eden.end;
        self.size_young();
        self.provide_pages(former_end);
    }

    /// Fetches what the next round of allocating and scavenging is likely to need, and gives back what has long been idle.
    fn provide_pages(&mut self, former_eden_end: usize) {
        let (largest, since) = self.largest_eden;
        pages::fetch_ahead(former_eden_end.max(largest)..self.eden.end);
        if self.eden.end >= largest || since.elapsed() > IDLE_BEFORE_RELEASE {
            pages::release(self.eden.end..largest.max(former_eden_end));
            self.largest_eden = (self.eden.end, Instant::now());
        }
        let promoted = self.old.top.saturating_sub(std::mem::replace(&mut self.last_old_top, self.old.top));
        pages::fetch_ahead(self.spare.start..self.spare.end.min(self.spare.start + self.survivor.used().len()));
        pages::fetch_ahead(self.untouched..self.old.end.min(self.old.top + promoted));
    }

    fn size_young(&mut self) {
        let eden = self.wanted_eden.min((self.end - self.eden.start) / 2);
        self.eden.end = self.eden.start + eden;
        for space in [&mut self.survivor, &mut self.spare] {
            space.end = space.top.max(space.start + eden / 2);
        }
    }

    /// Divides the free memory of a heap whose young spaces are empty, leaving room for `pending` bytes.
    pub fn lay_out(&mut self, pending: usize) {
        let free = (self.end - self.old.top).saturating_sub(RESERVE);
        let pending = if pending <= free { pending } else { 0 };
        let unit = if free - pending > 64 * MIB { HUGE_PAGE } else { PAGE_SIZE };
        let quarter = ((free - pending) / 8).min(LARGEST_EDEN / 2) / unit * unit;
        let young_start = self.end - 4 * quarter;

        let live = self.old.used().len();
        self.old_threshold = (self.old.top + pending + live.max(SMALLEST_OLD_GROWTH)).max(self.smallest_old_threshold);
        // Fresh pages are dear, so those that will be used again before the next full collection stay.
        let kept = self.old_threshold.min(young_start).next_multiple_of(PAGE_SIZE);
        pages::release(kept..young_start);
        let has_moved = young_start != self.old.end;
        let touched = if kept > self.old.end { kept } else { self.untouched };
        self.untouched = touched.min(kept).max(self.old.top.next_multiple_of(PAGE_SIZE));

        self.old.end = young_start;
        self.eden = Space::new(young_start, 0);
        self.survivor = Space::new(young_start + 2 * quarter, 0);
        self.spare = Space::new(young_start + 3 * quarter, 0);
        self.size_young();
        self.last_old_top = self.old.top;
        if has_moved {
            self.largest_eden = (self.eden.end, Instant::now());
            [self.eden.end..self.survivor.start, self.survivor.end..self.spare.start, self.spare.end..self.end]
                .into_iter()
                .for_each(pages::release);
        }
    }
}
