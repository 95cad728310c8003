//! When a method or a loop is compiled.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use classfile::{Kind, Pc};
use jit::NullStrategy;
use report::DeoptReason;

use super::compiler::{self, Job};
use super::entry::{Entry, turns_back};
use super::version::{Code, Version};
use super::{STUBS, log};
use crate::class::Method;
use crate::thread::Thread;
use crate::thread::stack::Frame;
use crate::{Mode, vm};

const DEFAULT_THRESHOLD: u32 = 1000;
/// These many loop iterations count as one call.
const ITERATIONS_PER_CALL: u32 = 12;
/// What each call to `loop_entry` stands for.
const ITERATIONS_PER_VISIT: u32 = 256;
/// A method that has lost its code waits for this fraction of the threshold, to profile what changed.
const RETRY_DIVISOR: u32 = 4;
/// After this many losses each wait is twice the last, so compiling takes a bounded share of the time.
const PROMPT_RETRIES: u32 = 12;
/// Each time that a method finds the code cache full its wait doubles, up to this many times.
const MOST_DOUBLINGS_FOR_ROOM: u32 = 10;
/// Another convention of a hot method is compiled after this fraction of the threshold.
const VERSION_DIVISOR: u32 = 8;
/// The interpreter asks about a method only this often, unless told to ask always.
const CALLS_PER_VISIT: u32 = 128;

static IS_BOOTED: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct Counters {
    /// The method's heat when it last lost its code.
    baseline: AtomicU32,
    losses: AtomicU32,
    /// How often in a row its code has not fitted in the cache.
    misfits: AtomicU32,
    /// The calls made when a loop last asked, and the iterations since they changed.
    calls_seen: AtomicU32,
    iterations_in_call: AtomicU32,
}

fn threshold() -> u32 {
    let options = &vm().options;
    options.compile_threshold.unwrap_or(if options.mode == Mode::Compiled { 0 } else { DEFAULT_THRESHOLD })
}

/// How much the interpreter has run the method.
pub fn heat(method: &'static Method) -> u32 {
    method.calls.load(Relaxed).wrapping_add(method.running_code().iterations.load(Relaxed) / ITERATIONS_PER_CALL)
}

/// The heat that the method must gain before it is compiled.
fn wait(method: &Method) -> u32 {
    let Some(Counters { losses, misfits, .. }) = method.tier2.existing().map(|tiering| &tiering.counters) else {
        return threshold();
    };
    if let misfits @ 1.. = misfits.load(Relaxed) {
        return threshold().max(DEFAULT_THRESHOLD).saturating_mul(1 << misfits.min(MOST_DOUBLINGS_FOR_ROOM));
    }
    match losses.load(Relaxed) {
        0 => threshold(),
        1..PROMPT_RETRIES => threshold() / RETRY_DIVISOR,
        losses => threshold().max(1).saturating_mul(2u32.saturating_pow(losses - PROMPT_RETRIES)),
    }
}

fn is_hot(method: &'static Method) -> bool {
    let baseline = method.tier2.existing().map_or(0, |tiering| tiering.counters.baseline.load(Relaxed));
    IS_BOOTED.load(Relaxed) && heat(method).wrapping_sub(baseline) >= wait(method)
}

/// Lets interpreted callers skip `method_entry` between visits, if nothing could come of asking.
pub fn update_entry(method: &'static Method) {
    let tiering = method.tier2.existing();
    let has_code = || tiering.is_some_and(|tiering| tiering.entered.get().is_some());
    let is_due = STUBS.get().is_some() && wait(method) < CALLS_PER_VISIT;
    method.set_interpreted(!is_due || tiering.is_some_and(|tiering| tiering.is_refused.load(Relaxed)));
    // Second, in case code is being published right now.
    if has_code() {
        method.set_interpreted(false);
    }
}

/// The method has lost some of its code.
pub fn start_over(method: &'static Method) {
    method.tier2.tiering().counters.losses.fetch_add(1, Relaxed);
    start_waiting(method);
}

/// The method's code did not fit in the cache, so it is tried again later. True the first time in a row.
pub fn found_no_room(method: &'static Method) -> bool {
    let earlier = method.tier2.tiering().counters.misfits.fetch_add(1, Relaxed);
    start_waiting(method);
    earlier == 0
}

pub fn found_room(method: &Method) {
    method.tier2.tiering().counters.misfits.store(0, Relaxed);
}

fn start_waiting(method: &'static Method) {
    let tiering = method.tier2.tiering();
    tiering.counters.baseline.store(heat(method), Relaxed);
    tiering.counters.iterations_in_call.store(0, Relaxed);
    tiering.forget_calls();
    update_entry(method);
}

/// The library has booted, so `Thread::spawn` and everything else works.
pub fn booted(_: &'static Thread) {
    IS_BOOTED.store(STUBS.get().is_some(), Relaxed);
}

/// The method has just got its `Code`. Interpreted callers ask `method_entry` until this lets them in.
pub fn method_decoded(method: &'static Method) {
    update_entry(method);
}

/// Asked at a method's first call, at every 128th, at each from Rust, and at each while it is not
/// `set_interpreted`. `frame` is on top and keeps the arguments, so this may reach a safepoint.
#[inline]
pub fn method_entry(thread: &Thread, frame: Frame, method: &'static Method) -> Option<Entry> {
    let current = || method.tier2.existing()?.entered.get();
    if current().is_none() && is_hot(method) {
        compiler::request(thread, method, Job::Method);
    }
    let code = current()?;
    if turns_back(code.version, frame) { null_entry(thread, frame, code) } else { Some(Entry(code)) }
}

/// The null filter of `code` has turned a call back.
#[cold]
fn null_entry(thread: &Thread, frame: Frame, code: &'static Code) -> Option<Entry> {
    let method = code.version.method;
    if let Some(tolerant) =
        method.tier2.tiering().find_code(|version| version.suits_interpreter() && !turns_back(version, frame))
    {
        return Some(Entry(tolerant));
    }
    log::null_argument(code, frame);
    match vm().options.null_strategy {
        NullStrategy::Interpret => return None,
        NullStrategy::Profile => _ = code.invalidate(DeoptReason::NullValue),
        NullStrategy::Versions => {}
    }
    compiler::request(thread, method, Job::Method);
    None
}

/// Compiled code has called a version that has no code, the plain one unless it is given. Gives it back if it is due.
#[inline]
pub fn version_to_compile(method: &'static Method, version: Option<&'static Version>) -> Option<&'static Version> {
    method.code.get()?;
    let tiering = method.tier2.existing();
    let has_other_code = tiering.is_some_and(|tiering| tiering.entered.get().is_some());
    let is_busy = tiering.is_some_and(|tiering| tiering.is_queued.load(Relaxed) || tiering.is_refused.load(Relaxed));
    let version =
        (!is_busy && (has_other_code || is_hot(method))).then(|| version.unwrap_or_else(|| method.plain_version()))?;
    (!has_other_code || version.calls.fetch_add(1, Relaxed) >= wait(method) / VERSION_DIVISOR).then_some(version)
}

/// Asked at every 256th iteration. `frame` is on top, at `pc`, so this may reach a safepoint.
pub fn loop_entry(thread: &Thread, frame: Frame, method: &'static Method, pc: Pc) -> Option<Entry> {
    let current = || method.tier2.existing()?.loop_code(pc).map(Entry);
    if !IS_BOOTED.load(Relaxed) {
        return None;
    }
    let (tiering, calls) = (method.tier2.tiering(), method.calls.load(Relaxed));
    let has_code = tiering.entered.get().is_some();
    if tiering.counters.calls_seen.swap(calls, Relaxed) != calls && !has_code {
        tiering.counters.iterations_in_call.store(0, Relaxed);
        if is_hot(method) {
            compiler::request(thread, method, Job::Method);
        }
    }
    // Only now, since code that is entered from the top knows more of its types, and is wanted for the next call.
    if let Some(entry) = current() {
        return Some(entry);
    }
    let iterations = tiering.counters.iterations_in_call.fetch_add(ITERATIONS_PER_VISIT, Relaxed);
    let is_due =
        vm().options.loop_threshold.map_or(iterations / ITERATIONS_PER_CALL >= wait(method), |it| iterations >= it);
    if is_due && !tiering.is_queued.load(Relaxed) {
        let class_in = |(reg, kind): (classfile::Reg, Kind)| {
            (reg, kind, (kind == Kind::Ref).then(|| frame.object(reg.0)).flatten().map(|object| object.class_id()))
        };
        let registers = method.running_code().liveness().live_before(pc).map(class_in).collect();
        compiler::request(thread, method, Job::Loop(pc, registers));
    }
    current()
}
