//! Locks, `wait` and `notify`, and identity hashes: all that the mark word holds.
//!
//! An uncontended lock is thin: the owner's number in the mark. Contention, waiting, or needing both a
//! lock and a hash inflates it to a monitor, which the object then keeps until it dies.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use jit::abi::{ClassFlags, mark};
use parking_lot::{Condvar, Mutex};

use super::{Status, Thread};
use crate::heap::{Handle, Obj, Root};
use crate::{Result, Thrown, values};

/// How often to look again at a held lock before paying to inflate it or to sleep.
const SPINS: u32 = 100;
const THIN_OWNER: u32 = !(mark::AGE | mark::REENTRIES);

struct Waiter {
    thread: &'static Thread,
    notified: AtomicBool,
}

struct Monitor {
    object: Root,
    /// The owner's `thin_lock`, or zero.
    owner: AtomicU32,
    reentries: AtomicU32,
    hash: AtomicU32,
    sleepers: AtomicU32,
    waiters: Mutex<VecDeque<Arc<Waiter>>>,
    released: Condvar,
}

static MONITORS: boxcar::Vec<Monitor> = boxcar::Vec::new();
static UNUSED: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// Makes the monitors of dead objects available again, after a full collection.
pub fn forget_dead() {
    let dead = MONITORS.iter().filter(|(_, monitor)| monitor.object.get().is_none());
    *UNUSED.lock() = dead.map(|(index, _)| index).collect();
}

fn monitor_of(header: u32) -> Option<&'static Monitor> {
    (header & mark::TAG == mark::INFLATED).then(|| &MONITORS[(header >> mark::PAYLOAD_SHIFT) as usize])
}

fn inflate(object: Obj) -> &'static Monitor {
    loop {
        let header = object.mark().load(Acquire);
        if let Some(monitor) = monitor_of(header) {
            return monitor;
        }
        let index = UNUSED.lock().pop().unwrap_or_else(|| MONITORS.push(Monitor::new()));
        let monitor = &MONITORS[index];
        let (owner, reentries, hash) = match header & mark::TAG {
            mark::THIN => (header & THIN_OWNER, (header & mark::REENTRIES) / mark::REENTRY, 0),
            _ => (0, 0, header >> mark::PAYLOAD_SHIFT),
        };
        monitor.owner.store(owner, Relaxed);
        monitor.reentries.store(reentries, Relaxed);
        monitor.hash.store(hash, Relaxed);
        if swap_mark(object, header, (index as u32) << mark::PAYLOAD_SHIFT | header & mark::AGE | mark::INFLATED) {
            monitor.object.set(Some(object));
            return monitor;
        }
        UNUSED.lock().push(index);
    }
}

#[inline]
fn swap_mark(object: Obj, from: u32, to: u32) -> bool {
    object.mark().compare_exchange(from, to, AcqRel, Relaxed).is_ok()
}

impl Monitor {
    fn new() -> Self {
        Self {
            object: Root::weak(None),
            owner: AtomicU32::new(0),
            reentries: AtomicU32::new(0),
            hash: AtomicU32::new(0),
            sleepers: AtomicU32::new(0),
            waiters: Mutex::default(),
            released: Condvar::new(),
        }
    }

    fn is_owned_by(&self, thread: &Thread) -> bool {
        self.owner.load(Relaxed) == thread.context.thin_lock
    }

    fn try_acquire(&self, thread: &Thread) -> bool {
        self.owner.load(SeqCst) == 0 && self.owner.compare_exchange(0, thread.context.thin_lock, SeqCst, SeqCst).is_ok()
    }

    /// The caller keeps the object alive.
    fn acquire(&self, thread: &Thread) {
        for _ in 0..SPINS {
            if self.try_acquire(thread) {
                return;
            }
            std::hint::spin_loop();
        }
        thread.blocking_as(Status::Blocked, || {
            let mut guard = self.waiters.lock();
            loop {
                // A releaser that wakes a sleeper takes it off the count, so later ones need not try.
                self.sleepers.fetch_add(1, SeqCst);
                if self.try_acquire(thread) {
                    self.sleepers.fetch_sub(1, SeqCst);
                    return;
                }
                self.released.wait(&mut guard);
            }
        });
    }

    fn release(&self) {
        self.owner.store(0, SeqCst);
        if self.sleepers.load(SeqCst) != 0 {
            let _guard = self.waiters.lock();
            if self.released.notify_one() {
                self.sleepers.fetch_sub(1, SeqCst);
            }
        }
    }
}

impl Thread {
    /// Locks without reaching a safepoint, if that is possible right now.
    #[inline]
    pub fn try_lock(&self, object: Obj) -> bool {
        let header = object.mark().load(Acquire);
        if header & !mark::AGE == 0 {
            !object.has(ClassFlags::VALUE) && swap_mark(object, header, header | self.context.thin_lock)
        } else if header & THIN_OWNER == self.context.thin_lock {
            header & mark::REENTRIES != mark::REENTRIES && swap_mark(object, header, header + mark::REENTRY)
        } else if let Some(monitor) = monitor_of(header) {
            if monitor.is_owned_by(self) {
                monitor.reentries.store(monitor.reentries.load(Relaxed) + 1, Relaxed);
                return true;
            }
            monitor.try_acquire(self)
        } else {
            false
        }
    }

    pub fn lock(&self, object: Obj) -> Result<()> {
        if object.has(ClassFlags::VALUE) {
            let message = format!("Cannot synchronize on an instance of value class {}", object.class());
            return Err(self.throw("java/lang/IdentityException", message));
        }
        for _ in 0..SPINS {
            if self.try_lock(object) {
                return Ok(());
            }
            if object.mark().load(Relaxed) & mark::TAG != mark::THIN {
                break;
            }
            std::hint::spin_loop();
        }
        let monitor = inflate(object);
        if !self.try_lock(object) {
            self.activity.awaited.set(Some(object));
            monitor.acquire(self);
            self.activity.awaited.set(None);
        }
        Ok(())
    }

    /// Unlocks without reaching a safepoint. False if this thread does not hold the lock.
    #[inline]
    pub fn try_unlock(&self, object: Obj) -> bool {
        let header = object.mark().load(Acquire);
        if header & THIN_OWNER == self.context.thin_lock {
            let released = if header & mark::REENTRIES == 0 { header & mark::AGE } else { header - mark::REENTRY };
            if swap_mark(object, header, released) {
                return true;
            }
        }
        let Some(monitor) = monitor_of(object.mark().load(Acquire)).filter(|m| m.is_owned_by(self)) else {
            return false;
        };
        match monitor.reentries.load(Relaxed) {
            0 => monitor.release(),
            reentries => monitor.reentries.store(reentries - 1, Relaxed),
        }
        true
    }

    pub fn unlock(&self, object: Obj) -> Result<()> {
        if self.try_unlock(object) { Ok(()) } else { Err(self.throw_not_owner()) }
    }

    /// Runs `work` with `object` locked.
    pub fn synchronized<T>(&self, object: Handle, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.lock(object.obj())?;
        let result = work();
        self.unlock(object.obj()).and(result)
    }

    pub fn holds_lock(&self, object: Obj) -> bool {
        let header = object.mark().load(Acquire);
        header & THIN_OWNER == self.context.thin_lock || monitor_of(header).is_some_and(|m| m.is_owned_by(self))
    }

    fn throw_not_owner(&self) -> Thrown {
        self.throw("java/lang/IllegalMonitorStateException", "current thread is not owner")
    }

    pub fn wait(&'static self, object: Handle, timeout: Option<Duration>) -> Result<()> {
        if !self.holds_lock(object.obj()) {
            return Err(self.throw_not_owner());
        }
        self.check_interrupt(None)?;
        let monitor = inflate(object.obj());
        let waiter = Arc::new(Waiter { thread: self, notified: AtomicBool::new(false) });
        monitor.waiters.lock().push_back(waiter.clone());
        let reentries = monitor.reentries.swap(0, Relaxed);
        monitor.release();
        let status = if timeout.is_some() { Status::TimedWaiting } else { Status::Waiting };
        self.activity.awaited.set(Some(object.obj()));
        self.wait_until(status, timeout, || waiter.notified.load(Acquire));
        monitor.acquire(self);
        self.activity.awaited.set(None);
        monitor.reentries.store(reentries, Relaxed);
        // A thread that was both notified and interrupted returns normally, or the notification would be lost.
        if waiter.notified.load(Acquire) {
            return Ok(());
        }
        monitor.waiters.lock().retain(|other| !Arc::ptr_eq(other, &waiter));
        self.check_interrupt(None)
    }

    /// Wakes up to `count` of the threads that wait on `object`, longest waiting first.
    pub fn notify(&self, object: Obj, count: usize) -> Result<()> {
        if !self.holds_lock(object) {
            return Err(self.throw_not_owner());
        }
        if let Some(monitor) = monitor_of(object.mark().load(Acquire)) {
            let mut waiters = monitor.waiters.lock();
            let count = count.min(waiters.len());
            for waiter in waiters.drain(..count) {
                waiter.notified.store(true, Release);
                waiter.thread.wakeup.raise();
            }
        }
        Ok(())
    }

    /// `System.identityHashCode`. Reaches no safepoint.
    pub fn identity_hash(&self, object: Obj) -> i32 {
        if object.has(ClassFlags::VALUE) {
            return values::hash(self, object);
        }
        loop {
            let header = object.mark().load(Acquire);
            if header & mark::TAG != mark::UNLOCKED {
                let hash = &inflate(object).hash;
                if hash.load(Relaxed) == 0 {
                    _ = hash.compare_exchange(0, self.new_hash(), Relaxed, Relaxed);
                }
                return hash.load(Relaxed) as i32;
            }
            match header >> mark::PAYLOAD_SHIFT {
                0 => _ = swap_mark(object, header, header | self.new_hash() << mark::PAYLOAD_SHIFT),
                hash => return hash as i32,
            }
        }
    }

    fn new_hash(&self) -> u32 {
        let mut state = self.hash_state.get();
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        self.hash_state.set(state);
        (state >> mark::PAYLOAD_SHIFT).max(1)
    }
}
