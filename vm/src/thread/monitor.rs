//! Locks, `wait` and `notify`, and identity hashes: all that the mark word holds.
//!
//! An uncontended lock is thin: the owner's number in the mark. Contention, waiting, or needing both a
//! lock and a hash inflates it to a monitor, which the object then keeps until it dies.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::Duration;

use jit::abi::ClassFlags;
use jit::abi::mark::{self, THIN_OWNER};

use super::inflated::{Monitor, Waiter, spin};
use super::{Status, Thread};
use crate::heap::{Handle, Obj};
use crate::{Result, Thrown, values};

#[inline]
fn swap_mark(object: Obj, from: u32, to: u32) -> bool {
    object.mark().compare_exchange(from, to, AcqRel, Relaxed).is_ok()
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
        } else if let Some(monitor) = Monitor::named_by(header) {
            if monitor.is_owned_by(self) {
                monitor.set_reentries(monitor.reentries() + 1);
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
        let is_thin = object.mark().load(Relaxed) & mark::TAG == mark::THIN;
        if self.try_lock(object) || is_thin && spin(|| self.try_lock(object)) {
            return Ok(());
        }
        let monitor = Monitor::of(object);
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
        let Some(monitor) = Monitor::named_by(object.mark().load(Acquire)).filter(|m| m.is_owned_by(self)) else {
            return false;
        };
        match monitor.reentries() {
            0 => monitor.release(),
            reentries => monitor.set_reentries(reentries - 1),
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
        header & THIN_OWNER == self.context.thin_lock || Monitor::named_by(header).is_some_and(|m| m.is_owned_by(self))
    }

    fn throw_not_owner(&self) -> Thrown {
        self.throw("java/lang/IllegalMonitorStateException", "current thread is not owner")
    }

    pub fn wait(&'static self, object: Handle, timeout: Option<Duration>) -> Result<()> {
        if !self.holds_lock(object.obj()) {
            return Err(self.throw_not_owner());
        }
        self.check_interrupt(None)?;
        let monitor = Monitor::of(object.obj());
        let waiter = Arc::new(Waiter { thread: self, notified: AtomicBool::new(false) });
        monitor.waiters.lock().get_or_insert_default().push_back(waiter.clone());
        let reentries = monitor.reentries();
        monitor.release();
        let status = if timeout.is_some() { Status::TimedWaiting } else { Status::Waiting };
        self.activity.awaited.set(Some(object.obj()));
        self.wait_until(status, timeout, || waiter.notified.load(Acquire));
        monitor.acquire(self);
        self.activity.awaited.set(None);
        monitor.set_reentries(reentries);
        // A thread that was both notified and interrupted returns normally, or the notification would be lost.
        if waiter.notified.load(Acquire) {
            return Ok(());
        }
        monitor.waiters.lock().get_or_insert_default().retain(|other| !Arc::ptr_eq(other, &waiter));
        self.check_interrupt(None)
    }

    /// Wakes up to `count` of the threads that wait on `object`, longest waiting first.
    pub fn notify(&self, object: Obj, count: usize) -> Result<()> {
        if !self.holds_lock(object) {
            return Err(self.throw_not_owner());
        }
        if let Some(monitor) = Monitor::named_by(object.mark().load(Acquire)) {
            let mut waiters = monitor.waiters.lock();
            for waiter in std::iter::from_fn(|| waiters.as_mut()?.pop_front()).take(count) {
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
                let hash = &Monitor::of(object).hash;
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
