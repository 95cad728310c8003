//! Tier 1: runs the decoded form and profiles it.
//!
//! Each decoded instruction has one [`Op`], which holds its operands, what it has resolved to and its
//! profile. [`step`] has the fast path of each; whatever is unresolved, unusual or about to throw goes to
//! [`general`], which can execute any instruction from its decoded form.

mod calls;
mod code;
mod general;
mod op;
mod run;
mod step;
mod switch;
mod unwind;

use classfile::Pc;

pub use self::calls::PROFILED_RECEIVERS;
pub use self::code::Code;
pub use self::op::Op;
pub use self::step::{end_interrupt, interrupt};
use crate::Result;
use crate::class::Method;
use crate::thread::Thread;
use crate::thread::stack::Frame;

impl Thread {
    /// Runs exactly `method`, in whichever tier, on arguments and a result as registers hold them.
    pub fn invoke(&self, method: &'static Method, arguments: &[u64]) -> Result<u64> {
        let frame = self.push_frame(method)?;
        calls::pass_arguments(method, frame, arguments.iter().copied());
        match calls::enter(self, frame)? {
            calls::Entered::Returned(result) => Ok(result),
            calls::Entered::Interpreting(op) => run::run(self, frame, frame, op),
        }
    }
}

/// An interpreted frame that deoptimization rebuilt. Registers that are not live hold zero.
pub struct RebuiltFrame {
    pub method: &'static Method,
    /// In every frame but the innermost, the call that is under way.
    pub pc: Pc,
    pub registers: Vec<u64>,
}

/// What the innermost rebuilt frame does first.
#[derive(Clone, Copy)]
pub enum Resumption {
    /// Executes its instruction.
    Execute,
    /// Goes on after its instruction, which has given this result.
    Completed(u64),
    /// Looks for a handler: its instruction threw the pending exception.
    Threw,
}

/// What is left of a compiled frame.
pub struct Rebuilt {
    /// Outermost first.
    pub frames: Vec<RebuiltFrame>,
    pub resumption: Resumption,
}

impl Rebuilt {
    /// Interprets the frames until the outermost ends. There is no safepoint before they are on the stack.
    pub fn resume(self, thread: &Thread) -> Result<u64> {
        let (outermost, innermost) = self.push(thread);
        let (frame, op) = self.next_op(thread, outermost, innermost)?;
        run::run(thread, outermost, frame, op)
    }

    /// Gives the outermost frame and the innermost.
    fn push(&self, thread: &Thread) -> (Frame, Frame) {
        let mut frames = self.frames.iter().map(|rebuilt| {
            let frame = thread.push_frame_unchecked(Some(rebuilt.method));
            (0..).zip(&rebuilt.registers).for_each(|(register, &bits)| frame.set(register, bits));
            frame.set_op(Some(rebuilt.method.running_code().op(rebuilt.pc)));
            frame
        });
        let outermost = frames.next().expect("there is a frame to resume");
        (outermost, frames.last().unwrap_or(outermost))
    }

    /// `outermost` is that of the run of the interpreter which is to go on with `innermost`.
    fn next_op(&self, thread: &Thread, outermost: Frame, innermost: Frame) -> Result<(Frame, &'static Op)> {
        let RebuiltFrame { method, pc, .. } = *self.frames.last().expect("there is a frame to resume");
        let code = method.running_code();
        match self.resumption {
            Resumption::Execute => Ok((innermost, code.op(pc))),
            Resumption::Completed(result) => {
                code.instruction(pc).def().inspect(|(dst, _)| innermost.set(dst.0, result));
                Ok((innermost, code.op(pc).next()))
            }
            Resumption::Threw => unwind::unwind(thread, outermost, innermost),
        }
    }
}
