//! Gives each thread a timer, and takes a sample when it fires. No lock is taken and nothing is allocated.
//!
//! The interpreter's fast path keeps its frame in registers. A sample that falls there is *owed*, and the
//! interpreter takes it before its next op.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::io;

use report::Activity;

use super::walk::{RawFrames, Walk};
use super::{ACTIVITY, RECORDER};
use crate::interpreter::{self, Op};
use crate::thread::Thread;
use crate::thread::lifecycle::native_stack;
use crate::thread::stack::Frame;
use crate::vm;

/// The kernel rounds this up to its tick.
const INTERVAL_NANOS: i64 = 1_000_000;

pub struct RawSample {
    pub at: u64,
    pub cpu_micros: u32,
    pub thread_name: [u8; 16],
    /// `None` if the innermost frame tells.
    pub activity: Option<Activity>,
    /// Innermost first.
    pub frames: RawFrames,
}

struct Sampled {
    timer: Cell<Option<libc::timer_t>>,
    /// The start and the end of the machine's stack.
    stack: Cell<(usize, usize)>,
    /// The processor time that earlier samples stand for.
    cpu_micros: Cell<u64>,
}

thread_local! {
    static SAMPLED: Sampled = const { Sampled { timer: Cell::new(None), stack: Cell::new((0, 0)), cpu_micros: Cell::new(0) } };
}

pub fn install_handler() -> io::Result<()> {
    // SAFETY: zeroes are a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` asks for.
    let status = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (on_timer as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        libc::sigaction(libc::SIGPROF, &action, std::ptr::null_mut())
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// A thread that the system has no timer for goes unsampled.
pub fn thread_starts() {
    if !super::is_on() {
        return;
    }
    let stack = native_stack();
    let interval = libc::timespec { tv_sec: 0, tv_nsec: INTERVAL_NANOS };
    let setting = libc::itimerspec { it_interval: interval, it_value: interval };
    // SAFETY: zeroes are a valid `sigevent`, and the timer is set only if it was created.
    SAMPLED.with(|sampled| unsafe {
        sampled.stack.set((stack.start, stack.end));
        sampled.cpu_micros.set(cpu_micros());
        let (mut event, mut timer): (libc::sigevent, _) = (std::mem::zeroed(), std::ptr::null_mut());
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
        event.sigev_notify_thread_id = libc::gettid();
        if libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) == 0 {
            sampled.timer.set(Some(timer));
            libc::timer_settime(timer, 0, &setting, std::ptr::null_mut());
        }
    });
}

pub fn thread_ends() {
    // SAFETY: the timer exists, and is forgotten first.
    SAMPLED.with(|sampled| sampled.timer.take()).map(|timer| unsafe { libc::timer_delete(timer) });
}

fn cpu_micros() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1000
}

extern "C" fn on_timer(_: c_int, _: *const c_void, context: &libc::ucontext_t) {
    let is_sampled = SAMPLED.with(|sampled| sampled.timer.get().is_some());
    let Some(thread) = Thread::current().filter(|thread| is_sampled && !thread.stack.owes_sample()) else { return };
    if thread.stack.is_ahead() {
        thread.stack.set_owes_sample(true);
        return interpreter::interrupt();
    }
    let [pc, stack] = [libc::REG_RIP, libc::REG_RSP].map(|index| context.uc_mcontext.gregs[index as usize] as usize);
    let mut walk = start_walk(thread, stack);
    let top = thread.stack.top.get().map_or(0, |frame| frame.address().0);
    let is_in_java = walk.interrupted_at(pc, stack, top);
    submit(walk.frames, (!is_in_java).then_some(Activity::Runtime));
}

/// `frame` is the innermost, and is about to run `op`.
#[cold]
#[inline(never)]
pub fn take_owed_sample(thread: &Thread, frame: Frame, op: &'static Op) {
    let here = 0u8;
    let mut walk = start_walk(thread, &raw const here as usize);
    walk.register_frames(frame.address().0, Some(std::ptr::from_ref(op) as usize));
    submit(walk.frames, None);
    interpreter::end_interrupt();
    thread.stack.set_owes_sample(false);
}

fn start_walk(thread: &Thread, stack_pointer: usize) -> Walk {
    let (start, end) = SAMPLED.with(|sampled| sampled.stack.get());
    // C code may have switched to a stack of its own.
    Walk::new(thread.stack.range(), if stack_pointer >= start { stack_pointer..end } else { 0..0 })
}

fn submit(frames: RawFrames, activity: Option<Activity>) {
    let (now, mut thread_name) = (cpu_micros(), [0; 16]);
    // SAFETY: a thread's name has at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, thread_name.as_mut_ptr()) };
    SAMPLED.with(|sampled| {
        let (at, cpu_micros) = (vm().events.micros(), (now - sampled.cpu_micros.get()) as u32);
        let sample = RawSample { at, cpu_micros, thread_name, activity: ACTIVITY.get().or(activity), frames };
        // If there is no room, the next sample stands for this time too.
        if RECORDER.get().is_some_and(|recorder| recorder.samples.push(sample).is_ok()) {
            sampled.cpu_micros.set(now);
        }
    });
}
