//! Finding the handler for an exception.

use classfile::Pc;

use super::op::Op;
use crate::Result;
use crate::class::Method;
use crate::thread::Thread;
use crate::thread::stack::Frame;

/// The handler in `method` for the pending exception, thrown at `pc`. If a handler's class cannot be
/// resolved, that error becomes the pending exception and the search goes on.
fn find_handler(thread: &Thread, method: &'static Method, pc: Pc) -> Option<Pc> {
    let catches = |index| {
        let class = method.holder().resolved_class(index).or_else(|| {
            thread.scope(|| {
                let exception = thread.take_exception();
                let class = method.holder().resolve_class(thread, index).ok()?;
                thread.set_exception(exception.map(|exception| exception.obj()));
                Some(class)
            })
        });
        class.zip(thread.exception()).is_some_and(|(class, exception)| exception.is_instance_of(class.id))
    };
    method.running_code().decoded.handlers_at(pc).find(|handler| handler.class.is_none_or(catches)).map(|it| it.target)
}

/// Pops frames from `frame` to `outermost` until one handles the pending exception.
#[cold]
pub(super) fn unwind(thread: &Thread, outermost: Frame, mut frame: Frame) -> Result<(Frame, &'static Op)> {
    loop {
        thread.stack.top.set(Some(frame));
        let (method, op) = frame.method().zip(frame.op()).expect("the frame is interpreted");
        let code = method.running_code();
        op.note_thrown();
        if let Some(handler) = find_handler(thread, method, code.pc_of(op)) {
            return Ok((frame, code.op(handler)));
        }
        thread.pop_frame(frame);
        match frame.caller().filter(|_| frame != outermost) {
            Some(caller) => frame = caller,
            None => return Err(thread.check_exception().expect_err("an exception is pending")),
        }
    }
}
