//! Values at run time: moving them in and out of flat slots, and comparing them.

mod blank;
mod equality;
mod flat;
mod ownership;
mod zones;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

pub use self::blank::fill_null_restricted;
pub use self::equality::{hash, same};
pub use self::flat::{box_elements, copy_slot, exchange, load, store, unbox_elements};
pub use self::ownership::{Access, claim, is_private};
pub use self::zones::{claim_zones, forget_writers};
use crate::thread::Thread;

static ANY_LOADED: AtomicBool = AtomicBool::new(false);

/// Until a value class is loaded, `==` compares addresses and no array is flat.
#[inline(always)]
pub fn any_loaded() -> bool {
    ANY_LOADED.load(SeqCst)
}

/// Runs before anything can use the new class.
pub fn note_value_class(thread: &Thread) {
    ANY_LOADED.store(true, SeqCst);
    crate::tier2::value_class_loaded(thread);
}
