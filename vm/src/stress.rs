//! `-XX:+StressGC` and `-XX:+StressDeopt`: collections and deoptimizations at seeded points.
//!
//! Each thread draws its own gaps between events, so a single-threaded run under `-Xbatch` repeats exactly. The gaps
//! widen as events go by. That keeps their number near the square root of the program's work.

use std::cell::{Cell, RefCell};

use fastrand::Rng;
use jit::abi::OBJECT_ALIGNMENT;

use crate::thread::Thread;
use crate::{tier2, vm};

const DEFAULT_INTERVAL: u32 = 100;
/// This much allocation counts as one guard or poll passed.
const BYTES_PER_POINT: usize = 64;
/// After each such number of events, gaps are one interval longer.
const EVENTS_PER_WIDENING: u64 = 200;

pub struct Stress {
    rng: RefCell<Rng>,
    events: Cell<u64>,
    /// What the thread may allocate, beyond its buffer, before it collects.
    allowance: Cell<usize>,
}

impl Stress {
    pub fn new(thread_number: u32) -> Self {
        let rng = RefCell::new(Rng::with_seed(vm().options.stress_seed ^ u64::from(thread_number) << 32));
        let allowance = Cell::new(if vm().options.stress_gc { 0 } else { usize::MAX });
        Self { rng, events: Cell::new(0), allowance }
    }

    pub fn one_in(&self, odds: usize) -> bool {
        self.rng.borrow_mut().usize(..odds) == 0
    }

    fn next_gap(&self) -> u64 {
        let widening = 1 + self.events.replace(self.events.get() + 1) / EVENTS_PER_WIDENING;
        let interval = vm().options.stress_interval.map_or(DEFAULT_INTERVAL, Into::into);
        self.rng.borrow_mut().u64(1..2 * u64::from(interval) * widening)
    }

    /// Whether to collect before allocating `size` bytes outside the buffer. Never, without `-XX:+StressGC`.
    pub fn is_collection_due(&self, size: usize) -> bool {
        let is_due = self.allowance.get() < size;
        if is_due {
            self.allowance.set(size + (self.next_gap() as usize - 1) * BYTES_PER_POINT);
        }
        is_due
    }

    /// How much of a new buffer the thread may have, so that it runs out when a collection is due.
    pub fn grant(&self, size: usize, wanted: usize) -> usize {
        let granted = wanted.min(self.allowance.get() / OBJECT_ALIGNMENT * OBJECT_ALIGNMENT).max(size);
        self.allowance.set(self.allowance.get().saturating_sub(granted));
        granted
    }

    pub fn refund(&self, unused: usize) {
        self.allowance.set(self.allowance.get().saturating_add(unused));
    }
}

impl Thread {
    /// Whether compiled code has counted down to an event at a guard or a poll. If so, the next count starts.
    pub fn has_counted_down(&self) -> bool {
        let is_due = self.context.stress_countdown.get() < 0;
        if is_due {
            let gap = self.stress.next_gap() - 1;
            self.context.stress_countdown.set(gap.try_into().unwrap_or(i32::MAX));
        }
        is_due
    }

    /// The event at a compiled poll.
    pub fn stress_safepoint(&self) {
        if vm().options.stress_gc && (!vm().options.stress_deopt || self.stress.one_in(4)) {
            vm().heap.collect_for_stress(self);
        } else {
            self.stress_callers();
        }
    }

    /// Sometimes deoptimizes a compiled frame that is in a call, as a broken assumption would.
    pub fn stress_callers(&self) {
        if vm().options.stress_deopt {
            tier2::deoptimize_nearest(self, || self.stress.one_in(3));
        }
    }
}
