//! Locks, `wait` and `notify`.
//!
//! An uncontended lock is thin: the owner's number in the mark. Contention, waiting, or needing both a
//! lock and a hash inflates it to a monitor, which the object then keeps until it dies.
//!
//! Only taking a thin lock is atomic. The owner changes it with plain stores, so any other thread that must inflate
//! it stops the owner first.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::Duration;

use jit::abi::ClassFlags;
use jit::abi::mark::{self, THIN_OWNER};

use super::inflated::{Monitor, PATIENT, Waiter, spin};
use super::{Status, Thread};
use crate::heap::{Handle, Obj};
use crate::{Result, Thrown};

#[inline]
pub(super) fn swap_mark(object: Obj, from: u32, to: u32) -> bool {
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
            let has_room = header & mark::REENTRIES != mark::REENTRIES;
            has_room.then(|| object.mark().store(header + mark::REENTRY, Relaxed)).is_some()
        } else {
            Monitor::named_by(header).is_some_and(|monitor| monitor.try_enter(self))
        }
    }

    pub fn lock(&self, object: Obj) -> Result<()> {
        if object.has(ClassFlags::VALUE) {
            let message = format!("Cannot synchronize on an instance of value class {}", object.class());
            return Err(self.throw("java/lang/IdentityException", message));
        }
        let is_rival = |header| header & mark::TAG == mark::THIN && header & THIN_OWNER != self.context.thin_lock;
        if self.try_lock(object) || is_rival(object.mark().load(Relaxed)) && spin(PATIENT, || self.try_lock(object)) {
            return Ok(());
        }
        self.scope(|| {
            let object = self.handle(object);
            let monitor = self.inflate(object);
            if !monitor.try_enter(self) {
                self.activity.awaited.set(Some(object.obj()));
                monitor.acquire(self);
                self.activity.awaited.set(None);
            }
        });
        Ok(())
    }

    /// Reaches a safepoint only if another thread holds the object's thin lock.
    pub(super) fn inflate(&self, object: Handle) -> &'static Monitor {
        loop {
            let owner = object.obj().mark().load(Relaxed) & THIN_OWNER;
            let with_owner_stopped =
                || self.stop_threads(|thread| thread.context.thin_lock == owner, |_| Monitor::of(object.obj(), owner));
            let is_thin = owner & mark::TAG == mark::THIN;
            let monitor = Monitor::of(object.obj(), self.context.thin_lock);
            if let Some(monitor) = monitor.or_else(|| is_thin.then(with_owner_stopped)?) {
                return monitor;
            }
        }
    }

    /// Unlocks without reaching a safepoint. False if this thread does not hold the lock.
    #[inline]
    pub fn try_unlock(&self, object: Obj) -> bool {
        let header = object.mark().load(Acquire);
        if header & THIN_OWNER == self.context.thin_lock {
            let released = if header & mark::REENTRIES == 0 { header & mark::AGE } else { header - mark::REENTRY };
            object.mark().store(released, Release);
            return true;
        }
        Monitor::named_by(header).filter(|monitor| monitor.is_owned_by(self)).map(Monitor::leave).is_some()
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
        let monitor = self.inflate(object);
        let waiter = Arc::new(Waiter { thread: self, notified: AtomicBool::new(false) });
        monitor.waiters.lock().get_or_insert_default().push_back(waiter.clone());
        let reentries = monitor.reentries.swap(0, Relaxed);
        monitor.leave();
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
        monitor.waiters.lock().get_or_insert_default().retain(|other| !Arc::ptr_eq(other, &waiter));
        self.check_interrupt(None)
    }

    /// Wakes up to `count` of the threads that wait on `object`, longest waiting first.
    pub fn notify(&self, object: Obj, count: usize) -> Result<()> {
        if self.try_notify(object, count) { Ok(()) } else { Err(self.throw_not_owner()) }
    }

    /// Notifies without reaching a safepoint. False if this thread does not hold the lock.
    #[inline]
    pub fn try_notify(&self, object: Obj, count: usize) -> bool {
        if !self.holds_lock(object) {
            return false;
        }
        if let Some(monitor) = Monitor::named_by(object.mark().load(Acquire)) {
            let mut waiters = monitor.waiters.lock();
            for waiter in std::iter::from_fn(|| waiters.as_mut()?.pop_front()).take(count) {
                waiter.notified.store(true, Release);
                waiter.thread.wakeup.raise();
            }
        }
        true
    }
}
