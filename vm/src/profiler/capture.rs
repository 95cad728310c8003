//! Copies the stack of a thread that was interrupted between any two instructions.
//!
//! Frames may be half built then, so nothing read here is trusted: every read is checked to lie in one of the
//! thread's two stacks, and the recorder checks the methods. No lock is taken and nothing is allocated.
//!
//! The interpreter's fast path keeps its frame in registers. A sample that falls there is *owed*, and the
//! interpreter takes it before its next op.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::io;
use std::ops::Range;

use report::Activity;
use smallvec::SmallVec;

use super::listings::Snapshot;
use super::{ACTIVITY, RECORDER};
use crate::heap::Address;
use crate::interpreter::{self, Op};
use crate::thread::Thread;
use crate::thread::lifecycle::native_stack;
use crate::thread::stack::{ANCHOR_REGISTERS, Frame, HEADER_REGISTERS};
use crate::{tier2, vm};

/// The kernel rounds this up to its tick.
const INTERVAL_NANOS: i64 = 1_000_000;
const DEEPEST: usize = 512;
const WORD: usize = size_of::<usize>();
/// How far up the machine's stack to look for the compiled caller of a function of the runtime.
const SEARCHED_BYTES: usize = 128 * WORD;

#[derive(Clone, Copy)]
pub enum RawFrame {
    /// The addresses of what should be a method and one of its ops.
    Interpreted { method: usize, op: usize },
    /// An offset within the instruction that is running or has called out.
    Compiled { code: &'static Snapshot, offset: u32 },
}

pub struct RawSample {
    pub at: u64,
    pub cpu_micros: u32,
    pub thread_name: [u8; 16],
    /// `None` if the innermost frame tells.
    pub activity: Option<Activity>,
    /// Innermost first.
    pub frames: SmallVec<[RawFrame; DEEPEST]>,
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
    let mut walk = Walk::new(thread, stack);
    let top = thread.stack.top.get().map_or(0, |frame| frame.address().0);
    let is_compiled = walk.running_code(pc, stack) || walk.compiled_caller(top, stack);
    let is_serving = !is_compiled && walk.header(top).is_none_or(|[_, method, _]| method == 0);
    walk.register_frames(top, None);
    walk.submit(is_serving.then_some(Activity::Runtime));
}

/// `frame` is the innermost, and is about to run `op`.
#[cold]
#[inline(never)]
pub fn take_owed_sample(thread: &Thread, frame: Frame, op: &'static Op) {
    let here = 0u8;
    let mut walk = Walk::new(thread, &raw const here as usize);
    walk.register_frames(frame.address().0, Some(std::ptr::from_ref(op) as usize));
    walk.submit(None);
    interpreter::end_interrupt();
    thread.stack.set_owes_sample(false);
}

struct Walk {
    registers: Range<usize>,
    machine: Range<usize>,
    frames: SmallVec<[RawFrame; DEEPEST]>,
}

fn word_in(stack: &Range<usize>, address: usize) -> Option<usize> {
    (stack.contains(&address) && address.is_multiple_of(WORD)).then(|| Address(address).load())
}

impl Walk {
    fn new(thread: &Thread, stack_pointer: usize) -> Self {
        let (start, end) = SAMPLED.with(|sampled| sampled.stack.get());
        // C code may have switched to a stack of its own.
        let machine = if stack_pointer >= start { stack_pointer..end } else { 0..0 };
        Self { registers: thread.stack.range(), machine, frames: SmallVec::new() }
    }

    fn push(&mut self, frame: RawFrame) -> Option<()> {
        (self.frames.len() < DEEPEST).then(|| self.frames.push(frame))
    }

    /// The caller, the method and the op.
    fn header(&self, frame: usize) -> Option<[usize; HEADER_REGISTERS]> {
        let word = |below: usize| word_in(&self.registers, frame.checked_sub(below * WORD)?);
        Some([word(3)?, word(2)?, word(1)?])
    }

    /// Each frame's address and header.
    fn headers(&self, top: usize) -> impl Iterator<Item = (usize, [usize; HEADER_REGISTERS])> {
        let with_header = |frame| Some((frame, self.header(frame)?));
        std::iter::successors(with_header(top), move |&(frame, [caller, ..])| {
            with_header(caller).filter(|_| caller < frame)
        })
    }

    fn anchored_slot(&self, anchor: usize) -> Option<usize> {
        word_in(&self.registers, anchor + ANCHOR_REGISTERS * WORD).and(word_in(&self.registers, anchor))
    }

    fn register_frames(&mut self, mut frame: usize, mut innermost_op: Option<usize>) -> Option<()> {
        loop {
            let [caller, method, op] = self.header(frame)?;
            if method == 0 {
                self.anchored_slot(frame).map(|slot| self.compiled_frames(slot, usize::MAX));
            } else {
                self.push(RawFrame::Interpreted { method, op: innermost_op.take().unwrap_or(op) })?;
            }
            frame = Some(caller).filter(|&caller| caller < frame)?;
        }
    }

    /// Follows return addresses from `slot`, below `limit`. Succeeds if they lead out of compiled code.
    fn compiled_frames(&mut self, mut slot: usize, limit: usize) -> Option<()> {
        loop {
            let address = word_in(&self.machine, slot).filter(|_| slot < limit)?;
            let Some((code, offset)) = Snapshot::at(address) else {
                return tier2::is_in_entry_stub(address).then_some(());
            };
            self.push(RawFrame::Compiled { code, offset: offset.checked_sub(1)? })?;
            slot += WORD + code.frame_size;
        }
    }

    /// Takes the innermost run of compiled frames, if `pc` is in it.
    fn running_code(&mut self, pc: usize, stack_pointer: usize) -> bool {
        let Some((code, offset)) = Snapshot::at(pc) else { return false };
        self.push(RawFrame::Compiled { code, offset });
        let has_frame = code.stretch_at(offset).is_some_and(|stretch| stretch.has_frame);
        self.compiled_frames(stack_pointer + if has_frame { code.frame_size } else { 0 }, usize::MAX);
        true
    }

    /// Compiled code calls some functions, such as the one that copies arrays, without leaving an anchor. A word
    /// counts as their return address only if a whole run of frames that no anchor stands for follows from it.
    fn compiled_caller(&mut self, top: usize, stack_pointer: usize) -> bool {
        let anchor = self.headers(top).take(DEEPEST).find(|(_, [_, method, _])| *method == 0);
        let limit = anchor.and_then(|(anchor, _)| self.anchored_slot(anchor)).unwrap_or(usize::MAX);
        (stack_pointer..limit.min(stack_pointer + SEARCHED_BYTES)).step_by(WORD).any(|slot| {
            let Some((code, offset)) = word_in(&self.machine, slot).and_then(Snapshot::at) else { return false };
            self.push(RawFrame::Compiled { code, offset: offset.saturating_sub(1) });
            let is_run = self.compiled_frames(slot + WORD + code.frame_size, limit).is_some();
            if !is_run {
                self.frames.clear();
            }
            is_run
        })
    }

    fn submit(self, activity: Option<Activity>) {
        let (now, mut thread_name) = (cpu_micros(), [0; 16]);
        // SAFETY: a thread's name has at most 16 bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, thread_name.as_mut_ptr()) };
        SAMPLED.with(|sampled| {
            let (at, cpu_micros) = (vm().events.micros(), (now - sampled.cpu_micros.get()) as u32);
            let sample =
                RawSample { at, cpu_micros, thread_name, activity: ACTIVITY.get().or(activity), frames: self.frames };
            // If there is no room, the next sample stands for this time too.
            if RECORDER.get().is_some_and(|recorder| recorder.samples.push(sample).is_ok()) {
                sampled.cpu_micros.set(now);
            }
        });
    }
}
