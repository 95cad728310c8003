//! `Throwable.backtrace`: a `long[]` with the method and the bytecode index of each frame, innermost first.

use std::ops::ControlFlow;

use classfile::{BasicType, Bci};
use jit::abi::MethodId;
use smallvec::SmallVec;

use super::Result;
use crate::class::Method;
use crate::heap::{Handle, Obj};
use crate::offset;
use crate::thread::Thread;
use crate::thread::stack::JavaFrame;

const DEEPEST_TRACE: usize = 1024;
/// Marks the entries of a backtrace that come after a frame which it leaves out.
const BELOW_HIDDEN: u64 = 1 << 16;

impl Thread {
    /// Records where the thread is, leaving out the throwable's own construction.
    pub fn fill_in_stack_trace(&self, throwable: Handle) -> Result<()> {
        let class = throwable.class();
        let (mut frames, mut mark) = (SmallVec::<u64, 64>::new(), 0);
        let mut skipped_names = &["fillInStackTrace", "<init>"][..];
        self.walk(|frame| {
            let method = frame.method;
            while let [name, rest @ ..] = skipped_names {
                if method.name == *name && class.is_subtype_of(method.holder()) {
                    return ControlFlow::Continue(());
                }
                skipped_names = rest;
            }
            if !method.is_hidden() {
                frames.push(u64::from(method.id.0) << 32 | mark | u64::from(frame.bci.0));
            } else {
                mark = BELOW_HIDDEN;
            }
            if frames.len() < DEEPEST_TRACE { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        throwable
            .set_ref(offset!("java/lang/Throwable", "backtrace"), self.new_primitive_array(BasicType::Long, &frames)?);
        throwable.set(offset!("java/lang/Throwable", "depth"), frames.len() as i32);
        Ok(())
    }
}

fn decode(&word: &u64) -> JavaFrame {
    JavaFrame { method: Method::from_id(MethodId((word >> 32) as u32)), bci: Bci(word as u16) }
}

pub fn frames(backtrace: Obj) -> Vec<JavaFrame> {
    backtrace.elements().iter().map(decode).collect()
}

/// The frame that made the throwable, unless that one is hidden.
pub fn throwing_frame(backtrace: Obj) -> Option<JavaFrame> {
    backtrace.elements::<u64>().first().filter(|&word| word & BELOW_HIDDEN == 0).map(decode)
}
