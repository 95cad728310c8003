//! `java.lang.Thread`, and looking at other threads.

use std::fmt::Write;
use std::ops::ControlFlow;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use super::bind::{Env, Raw, bind, references_in};
use super::{ILLEGAL_ARGUMENT, stack};
use crate::class::Annotations;
use crate::heap::{Handle, Obj};
use crate::thread::stack::JavaFrame;
use crate::thread::{Status, Thread, ThreadObject};
use crate::{Result, offset};

/// The library gives the main thread number 3 itself.
static NEXT_THREAD_ID: AtomicI64 = AtomicI64::new(4);

pub fn find(class: &str, name: &str) -> Option<Raw> {
    match name {
        "closeScope0" if class == "jdk/internal/misc/ScopedMemoryAccess" => bind(wait_for_scoped_accesses),
        "create" if class == "jdk/internal/vm/ThreadSnapshot" => bind(snapshot),
        _ if class != "java/lang/Thread" => None,
        "currentThread" | "currentCarrierThread" => bind(|thread: Env| thread.object.get()),
        "start0" => bind(Thread::start),
        "yield0" => bind(|thread: Env| thread.blocking(std::thread::yield_now)),
        "sleepNanos0" => bind(|thread: Env, nanos: i64| match u64::try_from(nanos) {
            Ok(nanos) => thread.sleep(Duration::from_nanos(nanos)),
            Err(_) => Err(thread.throw(ILLEGAL_ARGUMENT, "nanosecond timeout value out of range")),
        }),
        "interrupt0" => bind(|this: Obj| ThreadObject(this).thread().map(Thread::interrupt)),
        "holdsLock" => bind(|thread: Env, object: Obj| thread.holds_lock(object)),
        "setPriority0" => bind(|this: Obj, priority: i32| ThreadObject(this).set_priority(priority)),
        "setNativeName" => bind(|thread: Env, this: Obj, name: String| {
            let name = std::ffi::CString::new(name).ok().filter(|_| thread.object.get() == Some(this))?;
            // SAFETY: the name is terminated, and the kernel takes as much of it as fits.
            Some(unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) })
        }),
        "getNextThreadIdOffset" => bind(|| NEXT_THREAD_ID.as_ptr() as usize),
        "scopedValueCache" => bind(|thread: Env| thread.scoped_value_cache.get()),
        "setScopedValueCache" => bind(|thread: Env, cache| thread.scoped_value_cache.set(cache)),
        // The VM never clears a thread's bindings, so they never have to be found again on its stack.
        "findScopedValueBindings" | "ensureMaterializedForStackWalk" | "clearInterruptEvent" => bind(|| None::<Obj>),
        "getThreads" => bind(|thread: Env| thread.collect_array("java/lang/Thread", platform_threads(thread), |it| it)),
        "getStackTrace0" => bind(|thread: Env, this: Handle| {
            let frames = thread.stop_world(|_| frames_of(this.obj()));
            frames.map(|frames| stack::new_trace(thread, &frames)).transpose()
        }),
        "dumpThreads" => bind(|thread: Env, threads: Handle| {
            let stacks: Vec<_> = thread.stop_world(|_| references_in(threads.obj()).map(|it| frames_of(it?)).collect());
            let trace = |frames: Option<Vec<_>>| frames.map(|frames| stack::new_trace(thread, &frames));
            thread.collect_array("[Ljava/lang/StackTraceElement;", stacks, trace)
        }),
        _ => None,
    }
}

/// The live threads that are not virtual.
pub fn platform_threads(thread: Env) -> Vec<Handle> {
    // An attaching thread has no status until its constructor returns.
    let is_alive =
        |object: Obj| ThreadObject(object).thread().is_some() && ThreadObject(object).status() != Status::New;
    let is_listed = |&object: &Obj| is_alive(object) && !object.class().name.ends_with("$BoundVirtualThread");
    thread.all_threads().iter().filter_map(|it| thread.nullable(it.object.get().filter(is_listed))).collect()
}

/// The visible frames of a thread that is stopped. `None` unless it is alive.
pub fn frames_of(object: Obj) -> Option<Vec<JavaFrame>> {
    let (mut frames, observer) = (Vec::new(), Thread::current()?);
    ThreadObject(object).thread()?.walk(|frame| {
        // The method may return, and its class be unloaded, before the frame is described.
        observer.keep_loaded(frame.method.holder());
        frames.extend((!frame.method.is_hidden()).then_some(frame));
        ControlFlow::Continue(())
    });
    Some(frames)
}

/// A shared arena has been marked closed, and its memory is about to be freed. An access checks that mark first, so
/// each thread is safe once it has been seen outside every access, and has forgotten any check that was hoisted.
fn wait_for_scoped_accesses(thread: Env) {
    let is_accessing = |other: &&Thread| {
        crate::tier2::forget_loads(other);
        let mut found = false;
        other.walk(|frame| {
            found = frame.method.annotations().contains(Annotations::SCOPED);
            if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    };
    let mut unsafe_threads: Vec<_> = thread.stop_world(|world| world.threads().filter(is_accessing).collect());
    while !unsafe_threads.is_empty() {
        thread.blocking(|| std::thread::sleep(Duration::from_micros(20)));
        thread.stop_world(|_| unsafe_threads.retain(is_accessing));
    }
}

fn snapshot(thread: Env, target: Handle) -> Result<Option<Handle>> {
    let (frames, status) = thread.stop_world(|_| (frames_of(target.obj()), ThreadObject(target.obj()).status() as i32));
    let Some(frames) = frames else { return Ok(None) };
    let snapshot = thread.construct("jdk/internal/vm/ThreadSnapshot", "()V", &[])?;
    snapshot.set_ref(offset!("jdk/internal/vm/ThreadSnapshot", "stackTrace"), stack::new_trace(thread, &frames)?);
    snapshot.set(offset!("jdk/internal/vm/ThreadSnapshot", "threadStatus"), status);
    let name = thread.nullable(ThreadObject(target.obj()).name_object());
    snapshot.set_ref(offset!("jdk/internal/vm/ThreadSnapshot", "name"), name);
    Ok(Some(snapshot))
}

/// Every thread's stack, in the layout that tools expect from HotSpot. Runs no Java code.
pub fn dump(thread: Env) -> String {
    let mut text = format!("Full thread dump flatjvm ({}):\n\n", env!("CARGO_PKG_VERSION"));
    thread.stop_world(|world| {
        for object in world.threads().filter_map(Thread::java_object) {
            let daemon = if object.is_daemon() { " daemon" } else { "" };
            let state = match object.status() {
                Status::Sleeping => "TIMED_WAITING (sleeping)",
                Status::Waiting => "WAITING (on object monitor)",
                Status::TimedWaiting => "TIMED_WAITING (on object monitor)",
                Status::Parked => "WAITING (parking)",
                Status::TimedParked => "TIMED_WAITING (parking)",
                Status::Blocked => "BLOCKED (on object monitor)",
                Status::New | Status::Runnable | Status::Terminated => "RUNNABLE",
            };
            _ = writeln!(text, "\"{}\" #{}{daemon}", object.name(), object.id());
            _ = writeln!(text, "   java.lang.Thread.State: {state}");
            frames_of(object.0).into_iter().flatten().for_each(|frame| _ = writeln!(text, "\tat {frame}"));
            text.push('\n');
        }
    });
    text
}
