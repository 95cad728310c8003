//! Keeps wide flat values from tearing.
//!
//! While only one thread has touched a class's flat slots, it uses plain moves. The first access by a
//! second thread stops the world and marks the class shared; from then on a sequence lock guards each
//! access. There is no safepoint inside an access, so none is under way at the switch, and no object
//! moves away from its lock.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, fence};

use jit::abi::{Atomicity, FlatSlot, SHARED, UNOWNED, sequence_lock};

use crate::class::{Class, record};
use crate::heap::Address;
use crate::thread::Thread;
use crate::tier2;

/// How this thread may access a slot until its next safepoint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Plain,
    Word(u8),
    Locked,
}

/// May reach a safepoint.
pub fn claim(thread: &Thread, slot: FlatSlot) -> Access {
    match slot.atomicity {
        Atomicity::Plain => return Access::Plain,
        Atomicity::Word(bytes) => return Access::Word(bytes),
        Atomicity::Owned => {}
    }
    let owner = &record::of(slot.class).owner;
    loop {
        match owner.load(Acquire) {
            SHARED => return Access::Locked,
            UNOWNED => _ = owner.compare_exchange(UNOWNED, thread.context.thin_lock, AcqRel, Relaxed),
            current if current == thread.context.thin_lock => return Access::Plain,
            _ => thread.stop_world(|world| {
                if owner.swap(SHARED, AcqRel) != SHARED {
                    tier2::ownership_revoked(thread, world, Class::from_id(slot.class));
                }
            }),
        }
    }
}

/// Whether this thread owns the slot's class already, and so may copy its flat values as mere bytes.
pub fn is_private(thread: &Thread, slot: FlatSlot) -> bool {
    slot.atomicity == Atomicity::Owned && record::of(slot.class).owner.load(Acquire) == thread.context.thin_lock
}

fn lock_of(payload: Address) -> &'static AtomicU32 {
    Address(sequence_lock(payload.0)).atomic_u32()
}

/// The writer may have lost its core.
fn back_off(attempts: &mut u64) {
    *attempts += 1;
    if *attempts < 100 { std::hint::spin_loop() } else { std::thread::yield_now() }
}

/// Repeats `read` until no write overlapped it.
pub(super) fn read_locked<T>(payload: Address, mut read: impl FnMut() -> T) -> T {
    let (lock, mut attempts) = (lock_of(payload), 0);
    loop {
        let before = lock.load(Acquire);
        let result = read();
        fence(Acquire);
        if before & 1 == 0 && lock.load(Relaxed) == before {
            return result;
        }
        back_off(&mut attempts);
    }
}

pub(super) fn write_locked<T>(payload: Address, write: impl FnOnce() -> T) -> T {
    let (lock, mut attempts) = (lock_of(payload), 0);
    while lock.fetch_or(1, Acquire) & 1 != 0 {
        back_off(&mut attempts);
    }
    let result = write();
    lock.fetch_add(1, Release);
    result
}
