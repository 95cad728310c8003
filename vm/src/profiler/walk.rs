//! Copies the stack of a thread that was interrupted between any two instructions.
//!
//! Frames may be half built then, so nothing read here is trusted: every read is checked to lie in one of the
//! thread's two stacks, and the recorder checks the methods.

use std::ops::Range;

use smallvec::SmallVec;

use super::listings::Snapshot;
use crate::heap::Address;
use crate::thread::stack::{ANCHOR_REGISTERS, HEADER_REGISTERS};
use crate::tier2;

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

/// Never spills to the heap.
pub type RawFrames = SmallVec<RawFrame, DEEPEST>;

pub struct Walk {
    registers: Range<usize>,
    machine: Range<usize>,
    pub frames: RawFrames,
}

fn word_in(stack: &Range<usize>, address: usize) -> Option<usize> {
    (stack.contains(&address) && address.is_multiple_of(WORD)).then(|| Address(address).load())
}

impl Walk {
    pub fn new(registers: Range<usize>, machine: Range<usize>) -> Self {
        Self { registers, machine, frames: SmallVec::new() }
    }

    /// Takes all the frames, where `top` is the innermost on the stack of registers. Says whether a method was running,
    /// rather than a service of the VM.
    pub fn interrupted_at(&mut self, pc: usize, stack_pointer: usize, top: usize) -> bool {
        let is_compiled = self.running_code(pc, stack_pointer) || self.compiled_caller(top, stack_pointer);
        self.register_frames(top, None);
        is_compiled || self.header(top).is_some_and(|[_, method, _]| method != 0)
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

    pub fn register_frames(&mut self, mut frame: usize, mut innermost_op: Option<usize>) -> Option<()> {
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
}
