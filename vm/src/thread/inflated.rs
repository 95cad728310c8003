//! The monitor that an object gets when its mark word is no longer enough.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use jit::abi::{MONITORS, mark};
use parking_lot::Mutex;

use super::{Status, Thread};
use crate::heap::{Obj, Root};

/// In the lock word: a thread may be asleep on it.
const CONTENDED: u32 = 1 << mark::AGE_SHIFT;
/// In the lock word: the owner holds it more than once.
const REENTERED: u32 = 2 << mark::AGE_SHIFT;

pub(super) struct Waiter {
    pub thread: &'static Thread,
    pub notified: AtomicBool,
}

#[repr(C, align(32))]
pub(super) struct Monitor {
    /// As [`MONITORS`] describes it. Either flag sends compiled code to the runtime.
    word: AtomicU32,
    reentries: AtomicU32,
    pub hash: AtomicU32,
    object: Root,
    #[expect(clippy::box_collection, reason = "a monitor must fit the alignment of a mark's payload")]
    pub waiters: Mutex<Option<Box<VecDeque<Arc<Waiter>>>>>,
}

const _: () = assert!(size_of::<Monitor>() == 1 << mark::PAYLOAD_SHIFT);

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
pub(super) fn spin(mut attempt: impl FnMut() -> bool) -> bool {
    attempt()
        || (4..8).any(|round| {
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

    /// The object's monitor, which takes over whatever its mark holds.
    pub fn of(object: Obj) -> &'static Monitor {
        loop {
            let header = object.mark().load(Acquire);
            if let Some(monitor) = Monitor::named_by(header) {
                return monitor;
            }
            let monitor = Monitor::unused();
            let is_thin = header & mark::TAG == mark::THIN;
            monitor.word.store(if is_thin { header & mark::THIN_OWNER } else { 0 }, Relaxed);
            monitor.set_reentries(if is_thin { (header & mark::REENTRIES) / mark::REENTRY } else { 0 });
            monitor.hash.store(if is_thin { 0 } else { header >> mark::PAYLOAD_SHIFT }, Relaxed);
            let inflated = std::ptr::from_ref(monitor) as u32 | header & mark::AGE | mark::INFLATED;
            if object.mark().compare_exchange(header, inflated, Release, Relaxed).is_ok() {
                monitor.object.set(Some(object));
                return monitor;
            }
            SUPPLY.lock().unused.push(monitor);
        }
    }

    pub fn is_owned_by(&self, thread: &Thread) -> bool {
        self.word.load(Relaxed) & mark::THIN_OWNER == thread.context.thin_lock
    }

    pub fn reentries(&self) -> u32 {
        self.reentries.load(Relaxed)
    }

    /// Only for the owner.
    pub fn set_reentries(&self, count: u32) {
        self.reentries.store(count, Relaxed);
        if (count > 0) != (self.word.load(Relaxed) & REENTERED != 0) {
            self.word.fetch_xor(REENTERED, Relaxed);
        }
    }

    pub fn try_acquire(&self, thread: &Thread) -> bool {
        self.take_if_free(thread.context.thin_lock)
    }

    fn take_if_free(&self, word: u32) -> bool {
        self.word.load(Relaxed) == 0 && self.word.compare_exchange(0, word, Acquire, Relaxed).is_ok()
    }

    /// The caller keeps the object alive.
    pub fn acquire(&self, thread: &Thread) {
        if spin(|| self.try_acquire(thread)) {
            return;
        }
        thread.blocking_as(Status::Blocked, || {
            // Others may be asleep too, so a thread that gets this far passes the flag on.
            while !spin(|| self.take_if_free(thread.context.thin_lock | CONTENDED)) {
                if let Ok(word) =
                    self.word.fetch_update(Relaxed, Relaxed, |word| (word != 0).then_some(word | CONTENDED))
                {
                    atomic_wait::wait(&self.word, word | CONTENDED);
                }
            }
        });
    }

    /// Gives up every entry.
    pub fn release(&self) {
        self.reentries.store(0, Relaxed);
        if self.word.swap(0, Release) & CONTENDED != 0 {
            atomic_wait::wake_one(&self.word);
        }
    }
}
