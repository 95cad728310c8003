//! Sleeping, parking and interruption.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{Status, Thread};
use crate::Result;
use crate::heap::Address;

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

impl Thread {
    /// Blocks in `work`, which shows as `status` to other threads.
    pub(super) fn blocking_as<T>(&self, status: Status, work: impl FnOnce() -> T) -> T {
        let show = |status: Status| self.java_object().map(|object| object.set_status(status));
        let count = if status == Status::Blocked { &self.activity.blocks } else { &self.activity.waits };
        count.update(|count| count + 1);
        show(status);
        let result = self.blocking(work);
        show(Status::Runnable);
        result
    }

    fn interrupt_flag(&self) -> Option<Address> {
        let flag = self.java_object()?.interrupt_flag();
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
