//! The interpreter's outer loop: everything that happens between runs of the fast path.

use std::sync::atomic::Ordering::Relaxed;

use super::calls::{self, Entered};
use super::op::{BRANCH_PERIOD, Op, Opcode};
use super::step::{Detour, Position, deliver, dispatch};
use super::{general, unwind};
use crate::thread::Thread;
use crate::thread::stack::Frame;
use crate::tier2::LoopEnd;
use crate::{Result, tier2};

/// Interprets from `op` of `frame` until `outermost` ends, and pops that.
pub(super) fn run(thread: &Thread, outermost: Frame, frame: Frame, op: &'static Op) -> Result<u64> {
    let mut position = Position { outermost, frame, op, detour: None };
    loop {
        thread.stack.set_ahead(true);
        dispatch(thread, position.frame, position.op, &mut position);
        let Some(detour) = position.detour else { continue };
        match take_detour(thread, outermost, position.frame, position.op, detour)? {
            Next::Op(frame, op) => (position.frame, position.op) = (frame, op),
            Next::Finished(result) => return Ok(result),
        }
    }
}

enum Next {
    Op(Frame, &'static Op),
    Finished(u64),
}

#[inline(always)]
fn take_detour(thread: &Thread, outermost: Frame, frame: Frame, op: &'static Op, detour: Detour) -> Result<Next> {
    let throw_in = |frame| unwind::unwind(thread, outermost, frame).map(|(frame, op)| Next::Op(frame, op));
    // What has ended is the frame that `caller` called, whose header may have been overwritten since.
    let end = |caller: Option<Frame>, result: Result<u64>| match (caller, result) {
        (None, result) => result.map(Next::Finished),
        (Some(caller), Err(_)) => throw_in(caller),
        (Some(caller), Ok(result)) => Ok(Next::Op(caller, deliver(caller, result, true))),
    };
    let enter = |callee: Frame| {
        let caller = callee.caller();
        match calls::enter(thread, callee) {
            Ok(Entered::Interpreting(op)) => Ok(Next::Op(callee, op)),
            Ok(Entered::Returned(result)) => end(caller, Ok(result)),
            Err(thrown) => end(caller, Err(thrown)),
        }
    };
    thread.stack.top.set(Some(frame));
    frame.set_op(Some(op));
    thread.stack.set_ahead(false);
    if thread.stack.owes_sample() {
        crate::profiler::take_owed_sample(thread, frame, op);
    }
    match detour {
        Detour::General => {
            general::execute(thread, frame, op).map_or_else(|_| throw_in(frame), |()| Ok(Next::Op(frame, op.next())))
        }
        Detour::Call => calls::prepare_call(thread, frame, op).map_or_else(|_| throw_in(frame), enter),
        Detour::Enter => {
            frame.set_op(None);
            enter(frame)
        }
        Detour::Counted(offset) => {
            if op.opcode() != Opcode::Switch {
                op.scale_branch_counts();
            }
            let (target, caller) = (op.offset(offset), frame.caller().filter(|_| frame != outermost));
            match (offset <= 0).then(|| count_iterations(thread, frame, target)).flatten() {
                Some(LoopEnd::Finished(result)) => end(caller, result),
                Some(LoopEnd::Deoptimized(rebuilt)) => {
                    let (_, innermost) = rebuilt.push(thread);
                    rebuilt.next_op(thread, outermost, innermost).map(|(frame, op)| Next::Op(frame, op))
                }
                None => Ok(Next::Op(frame, target)),
            }
        }
        Detour::Finished(result) => {
            thread.pop_frame(frame);
            Ok(Next::Finished(result))
        }
    }
}

/// At the head of a loop. If compiled code takes over, gives how that ended.
fn count_iterations(thread: &Thread, frame: Frame, head: &'static Op) -> Option<LoopEnd> {
    let method = frame.method()?;
    let code = method.running_code();
    code.iterations.store(code.iterations.load(Relaxed).saturating_add(BRANCH_PERIOD.into()), Relaxed);
    frame.set_op(Some(head));
    thread.poll();
    let entry = tier2::loop_entry(thread, frame, method, code.pc_of(head))?;
    thread.pop_frame(frame);
    Some(tier2::run_loop(thread, entry, frame.registers(code.decoded.register_count.into())))
}
