//! Identity hashes. One is in the mark word, or in the monitor if its object has also been locked.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use jit::abi::{ClassFlags, mark};

use super::Thread;
use super::inflated::Monitor;
use super::monitor::swap_mark;
use crate::heap::{Handle, Obj};
use crate::values;

impl Thread {
    /// `System.identityHashCode`.
    pub fn identity_hash(&self, object: Handle) -> i32 {
        loop {
            match self.try_identity_hash(object.obj()) {
                Ok(hash) => return hash,
                Err(locked) => _ = self.scope(|| self.inflate(self.handle(locked))),
            }
        }
    }

    /// The hash, without reaching a safepoint; or else the object whose thin lock, held by another thread, is in the way.
    pub fn try_identity_hash(&self, object: Obj) -> Result<i32, Obj> {
        if object.has(ClassFlags::VALUE) {
            return values::hash(self, object);
        }
        loop {
            let header = object.mark().load(Acquire);
            if header & mark::TAG != mark::UNLOCKED {
                let hash = &Monitor::of(object, self.context.thin_lock).ok_or(object)?.hash;
                if hash.load(Relaxed) == 0 {
                    _ = hash.compare_exchange(0, self.new_hash(), Relaxed, Relaxed);
                }
                return Ok(hash.load(Relaxed) as i32);
            }
            match header >> mark::PAYLOAD_SHIFT {
                0 => _ = swap_mark(object, header, header | self.new_hash() << mark::PAYLOAD_SHIFT),
                hash => return Ok(hash as i32),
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
