//! Sleeping, parking and interruption.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Thread;
use crate::heap::{Address, Obj};
use crate::{Result, offset};

/// Wakes one thread. It stays raised until a wait consumes it.
#[derive(Default)]
pub struct Signal {
    raised: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    pub fn raise(&self) {
        *self.raised.lock() = true;
        self.changed.notify_one();
    }

    pub(super) fn consume(&self) -> bool {
        std::mem::take(&mut self.raised.lock())
    }

    fn wait(&self, deadline: Option<Instant>) {
        let mut raised = self.raised.lock();
        match deadline {
            Some(deadline) => _ = self.changed.wait_while_until(&mut raised, |raised| !*raised, deadline),
            None => self.changed.wait_while(&mut raised, |raised| !*raised),
        }
        *raised = false;
    }
}

/// The values of `Thread.FieldHolder.threadStatus`, which are JVMTI's thread states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Terminated = 0x2,
    Runnable = 0x5,
    Sleeping = 0xe1,
    Waiting = 0x191,
    TimedWaiting = 0x1a1,
    Parked = 0x291,
    TimedParked = 0x2a1,
    Blocked = 0x401,
}

impl Status {
    pub fn assign_to(self, thread: Obj) {
        // Virtual threads, and the main thread early in the boot, have no holder.
        if let Some(holder) = thread.at(offset!("java/lang/Thread", "holder")).load_ref() {
            holder.at(offset!("java/lang/Thread$FieldHolder", "threadStatus")).store(self as i32);
        }
    }
}

impl Thread {
    /// Blocks in `work`, which shows as `status` to other threads.
    pub(super) fn blocking_as<T>(&self, status: Status, work: impl FnOnce() -> T) -> T {
        let show = |status: Status| self.object.get().map(|object| status.assign_to(object));
        let count = if status == Status::Blocked { &self.activity.blocks } else { &self.activity.waits };
        count.update(|count| count + 1);
        show(status);
        let result = self.blocking(work);
        show(Status::Runnable);
        result
    }

    fn interrupt_flag(&self) -> Option<Address> {
        let flag = self.object.get()?.at(offset!("java/lang/Thread", "interrupted"));
        (flag.load::<u8>() != 0).then_some(flag)
    }

    /// Java has already set the flag.
    pub fn interrupt(&self) {
        self.permit.raise();
        self.wakeup.raise();
    }

    /// Clears a pending interrupt by throwing it.
    pub(super) fn check_interrupt(&self, message: Option<&str>) -> Result<()> {
        let Some(flag) = self.interrupt_flag() else { return Ok(()) };
        flag.store(0u8);
        Err(self.throw_with("java/lang/InterruptedException", message))
    }

    /// Waits for `done`, the timeout or an interrupt, which is left pending.
    pub(super) fn wait_until(&self, status: Status, timeout: Option<Duration>, done: impl Fn() -> bool) {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        while !done() && self.interrupt_flag().is_none() && deadline.is_none_or(|end| Instant::now() < end) {
            self.blocking_as(status, || self.wakeup.wait(deadline));
        }
    }

    pub fn sleep(&self, time: Duration) -> Result<()> {
        self.wait_until(Status::Sleeping, Some(time), || false);
        self.check_interrupt(Some("sleep interrupted"))
    }

    pub fn park(&self, timeout: Option<Duration>) {
        if !self.permit.consume() && self.interrupt_flag().is_none() {
            let status = if timeout.is_some() { Status::TimedParked } else { Status::Parked };
            let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
            self.blocking_as(status, || self.permit.wait(deadline));
        }
    }
}
