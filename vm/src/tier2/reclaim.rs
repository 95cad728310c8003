//! Frees the machine code, frame tables and constants of compilations that can never run again.
//!
//! That is so once code is not current, has no frame in any thread, and is not pinned. With the world stopped,
//! nothing else can be about to enter it: no safepoint comes between reading an entry and calling it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use hashbrown::HashSet;
use parking_lot::Mutex;

use super::version::{self, Code};
use super::{assumptions, code_cache, compiler, frames};
use crate::deferred;
use crate::heap::Root;
use crate::thread::{Thread, World};

/// A sweep stops the world, which less than this is not worth.
const LEAST_WORTH_SWEEPING: usize = 256 << 10;

/// The cells of the objects that some code uses, and of the mirrors of the classes that it relies on. They keep
/// nothing alive unless the code is running, so that compiling a class does not stop it from being unloaded.
pub struct Constants {
    pub own: Vec<Root>,
    pub borrowed: Vec<Root>,
}

impl Constants {
    fn cells(&self) -> impl Iterator<Item = Root> {
        self.own.iter().chain(&self.borrowed).copied()
    }
}

/// The code that has not been freed.
static RESIDENT: Mutex<Vec<(Arc<Code>, Constants)>> = Mutex::new(Vec::new());
static BYTES_RETIRED: AtomicUsize = AtomicUsize::new(0);

impl Code {
    /// Keeps the code through the safepoints of `work`.
    pub(super) fn pinned<T>(&self, work: impl FnOnce() -> T) -> T {
        self.pins.fetch_add(1, AcqRel);
        let result = work();
        self.pins.fetch_sub(1, AcqRel);
        result
    }
}

/// Takes charge of `code`, which is freed once it is dead. It is pinned while `install` runs.
pub fn adopt(code: Code, constants: Constants, install: impl FnOnce(&'static Code)) {
    let owner = Arc::new(code);
    // SAFETY: only `sweep` drops the owner, when nothing can lead a thread to the code.
    let code: &'static Code = unsafe { &*Arc::as_ptr(&owner) };
    code.pinned(|| {
        RESIDENT.lock().push((owner, constants));
        install(code);
    });
}

pub fn note_retired(code: &Code) {
    BYTES_RETIRED.fetch_add(code.size as usize, Relaxed);
}

/// For the compiler's thread, which is not running Java. Sweeps if that is likely to free enough.
pub fn sweep_if_worthwhile(thread: &Thread, is_full: bool) {
    let least = if is_full { 1 } else { LEAST_WORTH_SWEEPING.max(code_cache::used() / 4) };
    if BYTES_RETIRED.load(Relaxed) >= least {
        thread.enter_java();
        thread.stop_world(sweep);
        thread.leave_java();
    }
}

/// Tells whether some code has a frame or is pinned.
fn running_in(world: &World) -> impl Fn(&Code) -> bool {
    let ids: HashSet<u32> = world.threads().flat_map(frames::compiled_frames).map(|frame| frame.code.id).collect();
    move |code| code.pins.load(Acquire) > 0 || ids.contains(&code.id)
}

pub fn running_constants(world: &World) -> Vec<Root> {
    let is_running = running_in(world);
    RESIDENT.lock().iter().filter(|entry| is_running(&entry.0)).flat_map(|entry| entry.1.cells()).collect()
}

/// For after a full collection, once the classes that it did not reach are marked as unloaded.
pub fn forget_dead(world: &World) {
    compiler::forget_unloaded();
    version::forget_unloaded_conventions();
    assumptions::forget_dead_call_sites();
    for (code, constants) in RESIDENT.lock().iter() {
        if constants.cells().any(|cell| cell.get().is_none()) {
            code.invalidate(report::DeoptReason::Assumption);
        }
    }
    sweep(world);
}

fn sweep(world: &World) {
    BYTES_RETIRED.store(0, Relaxed);
    let is_running = running_in(world);
    let is_dead = |code: &Code| !code.is_current() && !is_running(code);
    let dead: Vec<_> = RESIDENT.lock().extract_if(.., |entry| is_dead(&entry.0)).collect();
    assumptions::forget(&dead.iter().map(|entry| entry.0.id).collect());
    for (code, constants) in &dead {
        constants.own.iter().copied().for_each(Root::free);
        code_cache::free(code.address, code.reserved);
    }
    if !dead.is_empty() {
        deferred::free(dead);
    }
}
