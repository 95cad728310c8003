//! Stopping the world.
//!
//! A thread is either running, when it may touch the heap and must poll, or not. To stop the world, one
//! thread sets everyone's poll word and waits until no other is running. A thread that starts running
//! sets its flag and then reads its poll word; both sides are sequentially consistent, so at least one
//! of them sees the other. No Rust lock may be held across a safepoint, or be waited for while running
//! if its holder can reach one.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Thread;
use crate::heap::Obj;

/// The attached threads. Whoever stops the world holds this throughout.
static THREADS: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());
static GATE: Mutex<()> = Mutex::new(());
static GATE_OPENED: Condvar = Condvar::new();

/// In a poll word, beside the bit that stops the world.
const OWN_REQUEST: u32 = 2;

/// Proof that every other thread is stopped.
pub struct World<'a>(&'a [&'static Thread]);

impl World<'_> {
    pub fn threads(&self) -> impl Iterator<Item = &'static Thread> {
        self.0.iter().copied()
    }

    /// Replaces each reference in every thread's frames and handles by what `visit` returns for it.
    pub fn visit_roots(&self, visit: &mut dyn FnMut(Obj) -> Obj) {
        self.threads().for_each(|thread| thread.visit_roots(visit));
    }
}

impl Thread {
    /// Stops touching the heap, as when entering C code.
    #[inline]
    pub fn leave_java(&self) {
        self.running.store(false, Release);
    }

    #[inline]
    pub fn enter_java(&self) {
        self.running.store(true, SeqCst);
        if self.context.poll.load(SeqCst) != 0 {
            self.wait_at_gate();
        }
    }

    #[cold]
    fn wait_at_gate(&self) {
        self.context.poll.fetch_and(!OWN_REQUEST, SeqCst);
        while self.context.poll.load(SeqCst) != 0 {
            self.leave_java();
            GATE_OPENED.wait_while(&mut GATE.lock(), |()| self.context.poll.load(Acquire) != 0);
            self.running.store(true, SeqCst);
        }
    }

    pub fn is_running(&self) -> bool {
        self.running.load(Relaxed)
    }

    /// Makes the current thread's compiled code call the runtime at its next poll.
    pub fn request_poll(&self) {
        self.context.poll.fetch_or(OWN_REQUEST, SeqCst);
    }

    /// A safepoint.
    #[inline]
    pub fn poll(&self) {
        if self.context.poll.load(Relaxed) != 0 {
            self.wait_at_gate();
        }
    }

    /// Runs `work`, which must not touch the heap, without holding up a collection.
    #[inline]
    pub fn blocking<T>(&self, work: impl FnOnce() -> T) -> T {
        self.leave_java();
        let result = work();
        self.enter_java();
        result
    }

    /// The attached threads. None starts or ends while the guard is held.
    pub fn all_threads(&self) -> MutexGuard<'static, Vec<&'static Thread>> {
        self.blocking(|| THREADS.lock())
    }

    pub(super) fn register(&'static self) {
        THREADS.lock().push(self);
        self.enter_java();
    }

    /// Runs `work` with every other thread stopped. There is no safepoint between it and the return.
    pub fn stop_world<T>(&self, work: impl FnOnce(&World) -> T) -> T {
        self.stop_threads(|_| true, |threads| work(&World(threads)))
    }

    /// The same for only the chosen threads. `work` is given all that are attached.
    pub(super) fn stop_threads<T>(
        &self,
        is_chosen: impl Fn(&Thread) -> bool,
        work: impl FnOnce(&[&'static Thread]) -> T,
    ) -> T {
        let threads = self.all_threads();
        let others = || threads.iter().filter(|&&thread| !std::ptr::eq(thread, self) && is_chosen(thread));
        others().for_each(|thread| thread.context.poll.store(1, SeqCst));
        for thread in others() {
            let mut attempts = 0u32;
            while thread.running.load(SeqCst) {
                attempts += 1;
                match attempts {
                    ..200 => std::hint::spin_loop(),
                    200..1000 => std::thread::yield_now(),
                    _ => std::thread::sleep(Duration::from_micros(50)),
                }
            }
        }
        let result = work(&threads);
        let gate = GATE.lock();
        others().for_each(|thread| thread.context.poll.store(0, Release));
        drop(gate);
        GATE_OPENED.notify_all();
        result
    }
}
