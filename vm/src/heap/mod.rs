//! The generational heap: hands out memory, and chooses when and what to collect.

mod address;
mod allocate;
mod compact;
pub mod limits;
pub mod metadata;
mod object;
pub mod pages;
pub mod references;
mod roots;
mod scavenge;
mod spaces;
mod verify;

use std::time::{Duration, Instant};

use jit::abi::{CARD_TABLE, HEAP, METADATA, MONITORS, ROOTS, ZONES};
use parking_lot::Mutex;

pub use self::address::{Address, Scalar};
pub use self::object::Obj;
use self::references::Discovered;
pub use self::roots::{Handle, Locals, Root};
use self::spaces::Spaces;
use crate::class::unloading;
use crate::options::Options;
use crate::thread::{Thread, World};
use crate::vm;

/// Zeroing a buffer brings it into the cache just before it is used, so it should fit there.
const BUFFER_SIZE: usize = 32 << 10;

#[derive(Clone, Copy, Debug, Default)]
pub struct Collections {
    pub count: u64,
    pub time: Duration,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub used: usize,
    pub capacity: usize,
    pub maximum: usize,
    /// Since the start, counting threads' buffers as used.
    pub allocated: u64,
    /// The most that has been used, and what the last collection left.
    pub peak: usize,
    pub survived: usize,
    pub young: Collections,
    pub full: Collections,
}

struct State {
    spaces: Spaces,
    tables: compact::Tables,
    statistics: Statistics,
}

pub struct Heap(Mutex<State>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Collection {
    Young,
    Full,
    /// The last resort before `OutOfMemoryError`: soft references go too.
    Desperate,
}

impl Heap {
    pub fn reserve(options: &Options) -> Result<Heap, String> {
        let maximum = limits::maximum_heap(options)?;
        let reserve = || {
            [ZONES, CARD_TABLE, ROOTS, METADATA, MONITORS].into_iter().try_for_each(pages::map_fixed)?;
            let spaces = Spaces::reserve(maximum, options.initial_heap.unwrap_or(0))?;
            let statistics = Statistics { maximum, ..Statistics::default() };
            Ok(Heap(Mutex::new(State { spaces, tables: compact::Tables::reserve(maximum)?, statistics })))
        };
        reserve().map_err(|error: std::io::Error| format!("could not reserve a heap of {} MB: {error}", maximum >> 20))
    }

    pub fn statistics(&self) -> Statistics {
        let state = self.0.lock();
        let (used, capacity) = (state.spaces.used(), state.spaces.capacity());
        Statistics { used, capacity, peak: used.max(state.statistics.peak), ..state.statistics }
    }

    pub fn reset_peak(&self) {
        self.0.lock().statistics.peak = 0;
    }

    /// `System.gc()`.
    pub fn collect(&self, thread: &Thread) {
        thread.stop_world(|world| self.0.lock().collect(world, Collection::Full, 0, "System.gc()"));
    }

    /// Classes take far more memory outside the heap than in it, so they cannot wait for it to fill.
    pub fn collect_if_classes_have_grown(&self, thread: &Thread) {
        if unloading::is_due() {
            thread.stop_world(|world| {
                // Another thread may have collected while this one waited.
                if unloading::is_due() {
                    self.0.lock().collect(world, Collection::Full, 0, "Metadata GC Threshold");
                }
            });
        }
    }

    /// Mostly a scavenge, since a full collection takes time in proportion to the heap.
    pub fn collect_for_stress(&self, thread: &Thread) {
        thread.stress_callers();
        thread.stop_world(|world| {
            let mut state = self.0.lock();
            let vacated = [state.spaces.eden.used(), state.spaces.survivor.used()];
            if !state.spaces.can_scavenge() || thread.stress.one_in(64 + state.spaces.used() / (16 << 10)) {
                return state.collect(world, Collection::Full, 0, "Stress");
            }
            state.collect(world, Collection::Young, 0, "Stress");
            // A stale reference then finds no trace of its object.
            vacated.into_iter().for_each(|range| Address(range.start).fill(0xdb, range.len()));
        });
    }

    /// Takes back what is left of a thread's buffer.
    pub fn retire_buffer(&self, thread: &Thread) {
        self.0.lock().retire_buffer(thread);
    }

    /// Zeroed memory, after as much collecting as it takes.
    #[cold]
    fn allocate(&self, thread: &Thread, size: usize) -> Option<usize> {
        if size <= HEAP.len() && thread.stress.is_collection_due(size) {
            self.collect_for_stress(thread);
        }
        if let Some(start) = self.0.lock().allocate(thread, size) {
            return Some(start);
        }
        if size > HEAP.len() {
            return None;
        }
        thread.stop_world(|world| {
            let mut state = self.0.lock();
            // Another thread may have collected while this one waited.
            state.allocate(thread, size).or_else(|| {
                let scavenge = state.spaces.can_scavenge() && !state.spaces.is_large(size);
                let steps = [Collection::Young, Collection::Full, Collection::Desperate];
                let collected = steps.into_iter().skip(usize::from(!scavenge)).find_map(|collection| {
                    state.collect(world, collection, size, "Allocation Failure");
                    if state.spaces.is_exhausted() { None } else { state.allocate(thread, size) }
                });
                collected.or_else(|| thread.is_rebuilding.get().then(|| state.spaces.allocate_zeroed_old(size))?)
            })
        })
    }
}

impl State {
    fn retire_buffer(&mut self, thread: &Thread) {
        let unused = thread.context.buffer_end.take() - thread.context.buffer_top.take();
        self.statistics.allocated -= unused as u64;
        thread.activity.allocated.update(|bytes| bytes - unused);
        thread.stress.refund(unused);
    }

    fn allocate(&mut self, thread: &Thread, size: usize) -> Option<usize> {
        let eden_left = self.spaces.eden.end - self.spaces.eden.top;
        let refills = size <= BUFFER_SIZE / 4 && !self.spaces.is_large(size);
        let taken = thread.stress.grant(size, if refills { BUFFER_SIZE.min(eden_left) } else { size });
        let start = if self.spaces.is_large(size) {
            self.spaces.allocate_large(size)?
        } else {
            let start = self.spaces.eden.bump(taken)?;
            Address(start).fill(0, taken);
            start
        };
        self.statistics.allocated += taken as u64;
        thread.activity.allocated.update(|bytes| bytes + taken);
        if refills {
            self.retire_buffer(thread);
            thread.context.buffer_top.set(start + size);
            thread.context.buffer_end.set(start + taken);
        }
        Some(start)
    }

    fn collect(&mut self, world: &World, collection: Collection, pending: usize, cause: &str) {
        let _doing = crate::profiler::doing(report::Activity::Collecting);
        let started = Instant::now();
        world.threads().for_each(|thread| self.retire_buffer(thread));
        if vm().options.verify_heap {
            verify::run(&self.spaces, world);
        }
        let before = self.spaces.used();
        let totals = if collection == Collection::Young {
            scavenge::run(&mut self.spaces, world);
            self.spaces.adapt_to_scavenge(started.elapsed());
            &mut self.statistics.young
        } else {
            let discovered = match collection {
                Collection::Desperate => Discovered::clearing_soft_references(),
                _ => Discovered::ageing_soft_references(self.statistics.maximum.saturating_sub(before)),
            };
            compact::run(&mut self.spaces, &mut self.tables, world, discovered);
            self.spaces.lay_out(pending);
            unloading::unload_unreached(world, self.spaces.used());
            crate::strings::forget_dead();
            crate::thread::inflated::forget_dead();
            &mut self.statistics.full
        };
        references::finish_collection();
        crate::values::forget_writers(world, collection != Collection::Young);
        totals.count += 1;
        totals.time += started.elapsed();
        self.statistics.peak = self.statistics.peak.max(before);
        self.statistics.survived = self.spaces.used();
        vm().events.emit(report::Event::Collection {
            full: collection != Collection::Young,
            cause: cause.into(),
            before_bytes: before as u64,
            after_bytes: self.spaces.used() as u64,
            capacity_bytes: self.spaces.capacity() as u64,
            pause_micros: started.elapsed().as_micros() as u64,
        });
    }
}
