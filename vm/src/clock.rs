//! The system's clocks.

/// In nanoseconds. `None` if there is no such clock, as for a thread that has ended.
pub fn read(clock: libc::clockid_t) -> Option<i64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `time`.
    (unsafe { libc::clock_gettime(clock, &mut time) } == 0).then(|| time.tv_sec * 1_000_000_000 + time.tv_nsec)
}

pub fn nano_time() -> i64 {
    read(libc::CLOCK_MONOTONIC).unwrap_or_default()
}

pub fn epoch_nanos() -> i64 {
    read(libc::CLOCK_REALTIME).unwrap_or_default()
}

pub fn epoch_millis() -> i64 {
    epoch_nanos().div_euclid(1_000_000)
}

/// `VM.getNanoTimeAdjustment`: the nanoseconds since a second of the epoch, or -1 if that is too far from now.
pub fn nanos_since(second: i64) -> i64 {
    let is_near = (epoch_millis() / 1000).abs_diff(second) < 1 << 32;
    if is_near { epoch_nanos().wrapping_sub(second.wrapping_mul(1_000_000_000)) } else { -1 }
}
