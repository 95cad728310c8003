//! Keeps wide flat values from tearing.
//!
//! While only one thread has touched a class's flat slots, it uses plain moves. The first access by a
//! second thread stops the world and marks the class shared; from then on a sequence lock guards each
//! access (see [`super::zones`]). There is no safepoint inside an access, so none is under way at the switch, and no object
//! moves away from its lock.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use jit::abi::{Atomicity, FlatSlot, SHARED, UNOWNED};

use crate::class::{Class, record};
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
