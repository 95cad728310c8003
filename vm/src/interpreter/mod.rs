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

/// Interprets `frames`, outermost first, until the outermost ends. There is no safepoint before they
/// are on the stack.
pub fn resume(thread: &Thread, frames: Vec<RebuiltFrame>, resumption: Resumption) -> Result<u64> {
    let mut ends: Option<(Frame, _, _, _, _)> = None;
    for rebuilt in frames {
        let frame = thread.push_frame_unchecked(Some(rebuilt.method));
        (0..).zip(rebuilt.registers).for_each(|(register, bits)| frame.set(register, bits));
        let op = rebuilt.method.running_code().op(rebuilt.pc);
        frame.set_op(Some(op));
        ends = Some((ends.map_or(frame, |(outermost, ..)| outermost), frame, op, rebuilt.method, rebuilt.pc));
    }
    let (outermost, frame, op, method, pc) = ends.expect("there is a frame to resume");
    let (frame, op) = match resumption {
        Resumption::Execute => (frame, op),
        Resumption::Completed(result) => {
            method.running_code().instruction(pc).def().inspect(|(dst, _)| frame.set(dst.0, result));
            (frame, op.next())
        }
        Resumption::Threw => unwind::unwind(thread, outermost, frame)?,
    };
    run::run(thread, outermost, frame, op)
}
