//! Frees metadata once the threads that a collection does not stop can no longer be reading it.
//!
//! The compiler and the profiler's recorder run on while the world is stopped, and may have just read the id of a
//! class that is being unloaded. Each has a [`Reader`] for as long as it remembers such things.

use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

type Garbage = Box<dyn Any + Send>;

struct Bin {
    readers: usize,
    garbage: Vec<Garbage>,
}

static BIN: Mutex<Bin> = Mutex::new(Bin { readers: 0, garbage: Vec::new() });
static BATCHES: AtomicU64 = AtomicU64::new(0);

/// Drops `garbage`, which a new reader cannot find, as soon as there is no reader.
pub fn free(garbage: impl Any + Send) {
    let mut bin = BIN.lock();
    BATCHES.fetch_add(1, Relaxed);
    if bin.readers > 0 {
        bin.garbage.push(Box::new(garbage));
    }
}

/// While this lives, nothing is freed.
pub struct Reader {
    /// If an earlier reader had the same number, all that it found is still there.
    pub epoch: u64,
}

impl Reader {
    pub fn new() -> Reader {
        let mut bin = BIN.lock();
        bin.readers += 1;
        Reader { epoch: BATCHES.load(Relaxed) }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let mut bin = BIN.lock();
        bin.readers -= 1;
        let garbage = if bin.readers == 0 { std::mem::take(&mut bin.garbage) } else { Vec::new() };
        drop(bin);
        drop(garbage);
    }
}
