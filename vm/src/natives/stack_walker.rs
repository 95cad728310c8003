//! `StackWalker`.

use std::ops::ControlFlow::{self, Break, Continue};

use classfile::Bci;
use jit::abi::MethodId;

use super::bind::{Env, Raw, Unused, arguments, bind};
use super::invoke;
use super::stack::describe;
use crate::class::{Class, Method};
use crate::heap::{Address, Handle};
use crate::thread::stack::{Frame, JavaFrame};
use crate::{Result, Value, boot_class, offset, strings};

// `StackStreamFactory`'s modes.
const CLASS_INFO_ONLY: i32 = 0x2;
const SHOW_HIDDEN_FRAMES: i32 = 0x20;
/// The part of `ClassFrameInfo.flags` that describes the method.
const MEMBER_FLAGS: i32 = 0xff_ffff;

const WALKER: &str = "java/lang/StackStreamFactory$AbstractStackWalker";

pub fn find(class: &str, name: &str) -> Option<Raw> {
    match (class, name) {
        ("java/lang/StackTraceElement", "initStackTraceElement") => {
            bind(|thread: Env, element: Handle, info: Handle| describe(thread, element, frame_in(info)))
        }
        ("java/lang/StackFrameInfo", "expandStackFrameInfo") => bind(|thread: Env, this: Handle| {
            let method = frame_in(this).method;
            this.set_ref(offset!("java/lang/StackFrameInfo", "name"), strings::intern_str(thread, method.name)?);
            this.set_ref(offset!("java/lang/StackFrameInfo", "type"), strings::new(thread, method.descriptor)?);
            Ok(())
        }),
        ("java/lang/StackStreamFactory", "checkStackWalkModes") => bind(|| true),
        (WALKER, "callStackWalk") => bind(begin_walk),
        (WALKER, "fetchStackFrames") => bind(|thread: Env, _: Unused, _: Unused, anchor: Address, _: Unused, batch| {
            // SAFETY: the library passes the anchor back only on this thread, while `begin_walk` is running.
            unsafe { &mut *anchor.pointer::<Walk>() }.fill(thread, batch)
        }),
        _ => None,
    }
}

/// The frame that a `StackFrameInfo` stands for.
fn frame_in(info: Handle) -> JavaFrame {
    let name = info.get_ref(offset!("java/lang/ClassFrameInfo", "classOrMemberName")).expect("the walk filled it");
    let method = Method::from_id(MethodId(name.at(offset!("java/lang/invoke/ResolvedMethodName", "vmtarget")).load()));
    JavaFrame { method, bci: Bci(info.get::<i32>(offset!("java/lang/StackFrameInfo", "bci")) as u16) }
}

/// The library's buffer of frame objects, and the part of it to fill.
struct Batch {
    end: i32,
    start: i32,
    infos: Handle,
}

arguments! {
    Batch = |source| Batch { end: i32::take(source)?, start: i32::take(source)?, infos: Handle::take(source)? };
}

/// A walk that is under way. The frames from `top` down do not change until it ends.
struct Walk {
    top: Frame,
    mode: i32,
    /// The innermost frames. Most walks stop early, so this doubles on demand.
    seen: Vec<JavaFrame>,
    next: usize,
}

impl Walk {
    fn look_ahead(&mut self, wanted: usize) {
        let is_walker = |class: &'static Class| {
            class.name == "java/lang/StackWalker" || class.ancestry().take(2).any(|class| class.name == WALKER)
        };
        let mut is_inside = true;
        self.seen.clear();
        self.top.walk(|frame| -> ControlFlow<()> {
            is_inside &= is_walker(frame.method.holder());
            if !is_inside && (self.mode & SHOW_HIDDEN_FRAMES != 0 || !frame.method.is_hidden()) {
                self.seen.push(frame);
            }
            if self.seen.len() < wanted { Continue(()) } else { Break(()) }
        });
    }

    /// Gives how many frames it filled in.
    fn fill(&mut self, thread: Env, batch: Batch) -> Result<i32> {
        let wanted = self.next + (batch.end - batch.start) as usize;
        if self.seen.len() < wanted {
            self.look_ahead(wanted * 2);
        }
        let frames = self.seen.get(self.next..wanted.min(self.seen.len())).unwrap_or_default();
        for (index, frame) in (batch.start as usize..).zip(frames) {
            let info = thread.nullable(batch.infos.obj().element(index).load_ref());
            self.record(thread, info.ok_or_else(|| thread.throw_null_pointer())?, frame)?;
        }
        self.next += frames.len();
        Ok(frames.len() as i32)
    }

    fn record(&self, thread: Env, info: Handle, frame: &JavaFrame) -> Result<()> {
        let flags = offset!("java/lang/ClassFrameInfo", "flags");
        info.set(flags, info.get::<i32>(flags) & !MEMBER_FLAGS | invoke::method_flags(frame.method));
        let mut described = frame.method.holder().mirror();
        if self.mode & CLASS_INFO_ONLY == 0 {
            let name = thread.handle(thread.instantiate(boot_class!(thread, "java/lang/invoke/ResolvedMethodName")?)?);
            name.set_ref(offset!("java/lang/invoke/ResolvedMethodName", "vmholder"), described);
            name.set(offset!("java/lang/invoke/ResolvedMethodName", "vmtarget"), frame.method.id.0);
            info.set(offset!("java/lang/StackFrameInfo", "bci"), i32::from(frame.bci.0));
            described = name;
        }
        info.set_ref(offset!("java/lang/ClassFrameInfo", "classOrMemberName"), described);
        Ok(())
    }
}

fn begin_walk(
    thread: Env,
    walker: Handle,
    mode: i32,
    skipped: i32,
    _: Unused,
    _: Unused,
    batch: Batch,
) -> Result<Value> {
    let top = thread.stack.top.get().expect("this native has a frame");
    let mut walk = Walk { top, mode, seen: Vec::new(), next: skipped as usize };
    let start = batch.start;
    let count = walk.fill(thread, batch)?;
    let arguments =
        [Value::Long(&raw mut walk as i64), skipped.into(), count.into(), start.into(), (start + count).into()];
    thread.call_method(walker, "doStackWalk", "(JIIII)Ljava/lang/Object;", &arguments)
}
