//! What `flatjvm.Jit` lets a program do to its own methods.

use std::sync::atomic::Ordering::Relaxed;

use report::DeoptReason;

use super::compiler::{self, Job};
use super::{STUBS, frames};
use crate::Result;
use crate::class::{Body, Method};
use crate::thread::Thread;

pub fn is_compiled(method: &Method) -> bool {
    method.tier2.existing().is_some_and(|tiering| tiering.entered.get().is_some())
}

/// Waits for the compiler, and tells whether the method has code then.
pub fn compile(thread: &Thread, method: &'static Method) -> Result<bool> {
    if STUBS.get().is_some() && method.body == Body::Bytecode {
        method.holder().link(thread)?;
        method.code(thread)?;
        // A job that is already queued may be for one of its loops.
        compiler::wait_for(thread, method);
        if !is_compiled(method) {
            compiler::request(thread, method, Job::Method);
            compiler::wait_for(thread, method);
        }
    }
    Ok(is_compiled(method))
}

/// Discards the method's code, its running frames included. False if it had none.
pub fn deoptimize(thread: &Thread, method: &'static Method) -> bool {
    compiler::wait_for(thread, method);
    thread.stop_world(|world| {
        let all = method.tier2.tiering().all_code();
        let doomed = all.iter().filter(|code| code.invalidate(DeoptReason::Forced));
        let doomed: Vec<u32> =
            doomed.inspect(|code| code.is_forced_out.store(true, Relaxed)).map(|code| code.id).collect();
        frames::deoptimize_on_return(world, |code| doomed.contains(&code.id));
        !doomed.is_empty()
    })
}
