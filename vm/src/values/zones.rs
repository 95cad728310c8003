//! The sequence locks of wide flat values that several threads use.
//!
//! Each zone of the heap has one. Readers only read it. The first thread to write in a zone becomes its writer, and
//! then takes the lock with plain moves, so threads that keep to their own data never pay for an atomic instruction.
//! When a second thread wants to write there, the world stops, every zone loses its writer, and that part of the heap
//! is locked atomically from then on.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, fence};

use jit::abi::{self, SHARED, UNOWNED, ZONE_SHIFT, ZONES, Zone};
use parking_lot::RwLock;

use crate::heap::{Address, Handle, pages};
use crate::thread::{Thread, World};

/// Each contested stretch is twice as long as the one this many before it, so the world stops only about a hundred
/// times between full collections.
const CONTESTS_PER_DOUBLING: usize = 4;
const LONGEST_STRETCH_SHIFT: usize = 35;

/// Where threads have met.
static CONTESTED: RwLock<Vec<Range<usize>>> = RwLock::new(Vec::new());
static HAS_WRITERS: AtomicBool = AtomicBool::new(false);

fn zone_of(payload: Address) -> &'static Zone {
    // SAFETY: the table covers the heap and is never unmapped, and any bits make a zone.
    unsafe { &*Address(abi::zone_of(payload.0)).pointer() }
}

/// Gets the right to write the payloads that start at these `offsets` of `holder`, until the next safepoint. May
/// reach one.
pub fn claim_zones(thread: &Thread, holder: Handle, offsets: Range<usize>) {
    loop {
        let start = holder.obj().address();
        let zones = (start + offsets.start) >> ZONE_SHIFT..(start + offsets.end).div_ceil(1 << ZONE_SHIFT);
        let Some(taken) = zones.map(|zone| zone << ZONE_SHIFT).find(|&zone| !try_claim(thread, zone)) else { return };
        thread.stop_world(|world| {
            forget_writers(world, false);
            let mut contested = CONTESTED.write();

            let shift = (ZONE_SHIFT as usize + contested.len() / CONTESTS_PER_DOUBLING).min(LONGEST_STRETCH_SHIFT);
            contested.push(taken >> shift << shift..((taken >> shift) + 1) << shift);
        });
    }
}

fn try_claim(thread: &Thread, address: usize) -> bool {
    let (writer, own) = (&zone_of(Address(address)).writer, thread.context.thin_lock);
    if writer.load(Acquire) == UNOWNED {
        let is_contested = CONTESTED.read().iter().any(|stretch| stretch.contains(&address));
        HAS_WRITERS.store(true, Relaxed);
        _ = writer.compare_exchange(UNOWNED, if is_contested { SHARED } else { own }, AcqRel, Relaxed);
    }
    [own, SHARED].contains(&writer.load(Acquire))
}

/// For when objects have moved: the young ones, or all of them.
pub fn forget_writers(_: &World, have_all_moved: bool) {
    if HAS_WRITERS.swap(false, Relaxed) {
        pages::release(ZONES);
    }
    if have_all_moved {
        CONTESTED.write().clear();
    }
}

/// The writer may have lost its core.
fn back_off(attempts: &mut u64) {
    *attempts += 1;
    if *attempts < 100 { std::hint::spin_loop() } else { std::thread::yield_now() }
}

/// Repeats `read` until no write overlapped it.
pub(super) fn read_locked<T>(payload: Address, mut read: impl FnMut() -> T) -> T {
    let (lock, mut attempts) = (&zone_of(payload).sequence, 0);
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

/// The zone must have been claimed.
pub(super) fn write_locked<T>(payload: Address, write: impl FnOnce() -> T) -> T {
    let (lock, mut attempts) = (&zone_of(payload).sequence, 0);
    while lock.fetch_or(1, Acquire) & 1 != 0 {
        back_off(&mut attempts);
    }
    let result = write();
    lock.fetch_add(1, Release);
    result
}
