//! The monitor that an object gets when its mark word is no longer enough.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use jit::abi::{MONITOR_REENTRIES_OFFSET, MONITORS, mark};
use parking_lot::Mutex;

use super::{Status, Thread};
use crate::heap::{Obj, Root};

/// In the lock word: a thread may be asleep on it.
const CONTENDED: u32 = 1 << mark::AGE_SHIFT;

/// The most pauses between two attempts at a lock, before the thread sleeps.
const BRIEF: u32 = 128;
/// The same before it inflates a thin lock, which costs more and is for good.
pub(super) const PATIENT: u32 = 512;

pub(super) struct Waiter {
    pub thread: &'static Thread,
    pub notified: AtomicBool,
}

#[repr(C, align(32))]
pub(super) struct Monitor {
    /// As [`MONITORS`] describes it.
    word: AtomicU32,
    /// Only for the owner.
    pub reentries: AtomicU32,
    pub hash: AtomicU32,
    object: Root,
    #[expect(clippy::box_collection, reason = "a monitor must fit the alignment of a mark's payload")]
    pub waiters: Mutex<Option<Box<VecDeque<Arc<Waiter>>>>>,
}

const _: () = assert!(size_of::<Monitor>() == 1 << mark::PAYLOAD_SHIFT);
const _: () = assert!(std::mem::offset_of!(Monitor, reentries) == MONITOR_REENTRIES_OFFSET);

struct Supply {
    top: usize,
    unused: Vec<&'static Monitor>,
}

static SUPPLY: Mutex<Supply> = Mutex::new(Supply { top: MONITORS.start, unused: Vec::new() });

/// Makes the monitors of dead objects available again, after a full collection.
pub fn forget_dead() {
    let mut supply = SUPPLY.lock();
    let all = (MONITORS.start..supply.top).step_by(size_of::<Monitor>()).map(Monitor::at);
    supply.unused = all.filter(|monitor| monitor.object.get().is_none()).collect();
}

/// Tries `attempt` for a few microseconds, less and less often, so that the owner keeps the lock's cache line.
pub(super) fn spin(most_pauses: u32, mut attempt: impl FnMut() -> bool) -> bool {
    attempt()
        || (3..=most_pauses.ilog2()).any(|round| {
            (0..1 << round).for_each(|_| std::hint::spin_loop());
            attempt()
        })
}

impl Monitor {
    fn at(address: usize) -> &'static Monitor {
        // SAFETY: addresses below the supply's top hold monitors, which are never freed.
        unsafe { &*(address as *const Monitor) }
    }

    pub fn named_by(header: u32) -> Option<&'static Monitor> {
        let address = header >> mark::PAYLOAD_SHIFT << mark::PAYLOAD_SHIFT;
        (header & mark::TAG == mark::INFLATED).then(|| Monitor::at(address as usize))
    }

    fn unused() -> &'static Monitor {
        let mut supply = SUPPLY.lock();
        supply.unused.pop().unwrap_or_else(|| {
            let address = supply.top;
            if address == MONITORS.end {
                crate::fatal(format_args!("more than {} objects have monitors", MONITORS.len() / size_of::<Monitor>()));
            }
            supply.top += size_of::<Monitor>();
            let [word, reentries, hash] = Default::default();
            let monitor = Monitor { word, reentries, hash, object: Root::weak(None), waiters: Mutex::default() };
            // SAFETY: the region is mapped, and nothing else has this address.
            unsafe { (address as *mut Monitor).write(monitor) };
            Monitor::at(address)
        })
    }

    /// The object's monitor, which takes over whatever its mark holds. `None` if that is a thin lock whose owner is
    /// not `idle_owner`: the current thread, or one that is stopped.
    pub fn of(object: Obj, idle_owner: u32) -> Option<&'static Monitor> {
        loop {
            let header = object.mark().load(Acquire);
            let is_thin = header & mark::TAG == mark::THIN;
            if header & mark::TAG == mark::INFLATED || is_thin && header & mark::THIN_OWNER != idle_owner {
                return Monitor::named_by(header);
            }
            let monitor = Monitor::unused();
            monitor.word.store(if is_thin { idle_owner } else { 0 }, Relaxed);
            monitor.reentries.store(if is_thin { (header & mark::REENTRIES) / mark::REENTRY } else { 0 }, Relaxed);
            monitor.hash.store(if is_thin { 0 } else { header >> mark::PAYLOAD_SHIFT }, Relaxed);
            let inflated = std::ptr::from_ref(monitor) as u32 | header & mark::AGE | mark::INFLATED;
            if object.mark().compare_exchange(header, inflated, Release, Relaxed).is_ok() {
                monitor.object.set(Some(object));
                return Some(monitor);
            }
            SUPPLY.lock().unused.push(monitor);
        }
    }

    pub fn is_owned_by(&self, thread: &Thread) -> bool {
        self.word.load(Relaxed) & mark::THIN_OWNER == thread.context.thin_lock
    }

    /// Takes the monitor if it is free, or once more if it is the thread's.
    pub fn try_enter(&self, thread: &Thread) -> bool {
        if !self.is_owned_by(thread) {
            return self.take_if_free(thread.context.thin_lock);
        }
        self.reentries.store(self.reentries.load(Relaxed) + 1, Relaxed);
        true
    }

    fn take_if_free(&self, word: u32) -> bool {
        self.word.load(Relaxed) == 0 && self.word.compare_exchange(0, word, Acquire, Relaxed).is_ok()
    }

    /// The caller keeps the object alive.
    pub fn acquire(&self, thread: &Thread) {
        if spin(BRIEF, || self.take_if_free(thread.context.thin_lock)) {
            return;
        }
        thread.blocking_as(Status::Blocked, || {
            // Others may be asleep too, so a thread that gets this far passes the flag on.
            while !spin(BRIEF, || self.take_if_free(thread.context.thin_lock | CONTENDED)) {
                if let Ok(word) = self.word.try_update(Relaxed, Relaxed, |word| (word != 0).then_some(word | CONTENDED))
                {
                    atomic_wait::wait(&self.word, word | CONTENDED);
                }
            }
        });
    }

    /// Gives up one of the owner's entries.
    pub fn leave(&self) {
        match self.reentries.load(Relaxed) {
            0 if self.word.swap(0, Release) & CONTENDED != 0 => atomic_wait::wake_one(&self.word),
            0 => {}
            reentries => self.reentries.store(reentries - 1, Relaxed),
        }
    }
}
