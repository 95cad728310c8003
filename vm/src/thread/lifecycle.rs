//! Starting, attaching and ending threads.

use std::io;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{CURRENT, Status, Thread, ThreadObject};
use crate::heap::Handle;
use crate::{Result, Value, vm};

const DEFAULT_STACK_SIZE: usize = 1 << 20;
const SMALLEST_STACK_SIZE: usize = 128 << 10;
/// Kept below the limit for the runtime and for C code, which do not check it.
const NATIVE_RESERVE: usize = 256 << 10;

static POOL: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());
static CENSUS: Mutex<Census> = Mutex::new(Census { non_daemons: 0, live: 0, peak: 0, started: 0 });
static IS_CONCURRENT: AtomicBool = AtomicBool::new(false);
static NON_DAEMON_ENDED: Condvar = Condvar::new();

/// Counts of the threads that have a `java.lang.Thread`.
pub struct Census {
    non_daemons: usize,
    pub live: usize,
    pub peak: usize,
    pub started: usize,
}

pub fn census() -> MutexGuard<'static, Census> {
    CENSUS.lock()
}

/// Whether the program has started a thread of its own, and not only the library's housekeepers.
pub fn is_concurrent() -> bool {
    IS_CONCURRENT.load(Relaxed)
}

/// Frames here are larger than HotSpot's, and a program should recurse as deeply for the same `-Xss`.
fn stack_bytes(requested: Option<usize>) -> usize {
    requested.or(vm().options.stack_size).unwrap_or(DEFAULT_STACK_SIZE).clamp(SMALLEST_STACK_SIZE, 1 << 30) * 3
}

/// The addresses of the current OS thread's stack.
pub fn native_stack() -> std::ops::Range<usize> {
    let mut attributes = MaybeUninit::uninit();
    let (mut end, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the first call initializes the attributes, which the others read and then destroy.
    unsafe {
        libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr());
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut end, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    end as usize..end as usize + size
}

impl Thread {
    fn obtain(stack_bytes: usize) -> io::Result<&'static Thread> {
        static NEXT_NUMBER: AtomicU32 = AtomicU32::new(1);
        let pooled = POOL.lock().pop();
        let thread = pooled.unwrap_or_else(|| Box::leak(Box::new(Thread::new(NEXT_NUMBER.fetch_add(1, Relaxed)))));
        thread.permit.consume();
        thread.activity.blocks.set(0);
        thread.activity.waits.set(0);
        thread.activity.allocated.set(0);
        thread.stack.map(stack_bytes).inspect_err(|_| thread.recycle())?;
        Ok(thread)
    }

    fn recycle(&'static self) {
        self.stack.unmap();
        POOL.lock().push(self);
    }

    fn adopt_os_thread(&'static self, is_listed: bool) {
        // A thread that C code attaches may have a stack that is smaller than the reserve.
        let stack = native_stack();
        self.context.stack_limit.set(stack.start + NATIVE_RESERVE.min(stack.len() / 2));
        // SAFETY: the call has no arguments and cannot fail.
        self.activity.os_id.set(unsafe { libc::gettid() });
        CURRENT.set(Some(self));
        crate::profiler::thread_starts();
        if is_listed { self.enter_java() } else { self.register() }
    }

    /// Makes the current OS thread a running VM thread, with no `java.lang.Thread` yet.
    pub fn attach() -> io::Result<&'static Thread> {
        let thread = Thread::obtain(stack_bytes(None))?;
        thread.adopt_os_thread(false);
        Ok(thread)
    }

    pub fn detach(&'static self) {
        self.object.set(None);
        self.scoped_value_cache.set(None);
        self.set_exception(None);
        self.locals.take();
        vm().heap.retire_buffer(self);
        self.all_threads().retain(|&thread| !std::ptr::eq(thread, self));
        self.leave_java();
        crate::profiler::thread_ends();
        CURRENT.set(None);
        self.recycle();
    }

    /// Runs `work` on a new VM thread that has no `java.lang.Thread`.
    pub fn spawn<T: Send + 'static>(
        name: &str,
        work: impl FnOnce(&'static Thread) -> T + Send + 'static,
    ) -> io::Result<std::thread::JoinHandle<T>> {
        let bytes = stack_bytes(None);
        Thread::obtain(bytes)?.run_on_new_os_thread(name.into(), bytes, false, work)
    }

    fn run_on_new_os_thread<T: Send + 'static>(
        &'static self,
        name: String,
        stack_bytes: usize,
        is_listed: bool,
        work: impl FnOnce(&'static Thread) -> T + Send + 'static,
    ) -> io::Result<std::thread::JoinHandle<T>> {
        std::thread::Builder::new().name(name).stack_size(stack_bytes + NATIVE_RESERVE).spawn(move || {
            self.adopt_os_thread(is_listed);
            let result = work(self);
            self.detach();
            result
        })
    }

    fn bind(&self, object: Handle) {
        self.object.set(Some(object.obj()));
        ThreadObject(object.obj()).set_thread(Some(self));
    }

    fn mark_alive(object: Handle) {
        let object = ThreadObject(object.obj());
        object.set_status(Status::Runnable);
        let mut census = census();
        census.non_daemons += usize::from(!object.is_daemon());
        census.started += 1;
        census.live += 1;
        census.peak = census.peak.max(census.live);
    }

    /// What `isAlive` and `getState` see.
    fn mark_terminated(object: Handle) {
        ThreadObject(object.obj()).set_status(Status::Terminated);
        ThreadObject(object.obj()).set_thread(None);
    }

    fn mark_ended(object: Handle) {
        let object = ThreadObject(object.obj());
        let mut census = census();
        census.non_daemons -= usize::from(!object.is_daemon());
        census.live -= 1;
        NON_DAEMON_ENDED.notify_all();
    }

    /// Gives an attached thread its `java.lang.Thread`, which is current while its constructor runs.
    pub fn create_object(&'static self, group: Handle, name: Option<Handle>, daemon: bool) -> Result<()> {
        let class = self.initialized_class("java/lang/Thread")?;
        let object = self.handle(self.allocate_instance(class)?);
        self.bind(object);
        let (descriptor, second) = match name {
            Some(_) => ("(Ljava/lang/ThreadGroup;Ljava/lang/String;)V", name),
            None => ("(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V", None),
        };
        self.call(self.method(class, "<init>", descriptor)?, &[object.into(), group.into(), second.into()])?;
        ThreadObject(object.obj()).set_daemon(daemon);
        Thread::mark_alive(object);
        Ok(())
    }

    /// `Thread.start0`.
    pub fn start(&'static self, object: Handle) -> Result<()> {
        let (bytes, name) = (stack_bytes(ThreadObject(object.obj()).stack_size()), ThreadObject(object.obj()).name());
        let class = object.class().name;
        if !class.starts_with("java/lang/ref/") && class != "jdk/internal/misc/InnocuousThread" {
            IS_CONCURRENT.store(true, Relaxed);
        }
        let started = Thread::obtain(bytes).and_then(|thread| {
            // It must be among the live threads as soon as `start` returns, though it may not have run yet.
            self.all_threads().push(thread);
            thread.bind(object);
            Thread::mark_alive(object);
            thread.run_on_new_os_thread(name.replace('\0', ""), bytes, true, Thread::run_object).inspect_err(|_| {
                Thread::mark_terminated(object);
                Thread::mark_ended(object);
                thread.object.set(None);
                self.all_threads().retain(|&other| !std::ptr::eq(other, thread));
                thread.recycle();
            })
        });
        let message = "unable to create native thread: possibly out of memory or process/resource limits reached";
        started.map(drop).map_err(|_| self.throw("java/lang/OutOfMemoryError", message))
    }

    fn run_object(&'static self) {
        // An exception stays pending, for `end_object` to report.
        _ = self.call_method(self.object.handle().expect("start bound it"), "run", "()V", &[]);
        self.end_object();
    }

    /// Reports a pending exception as uncaught, and ends the `java.lang.Thread`, waking those who join it.
    pub fn end_object(&'static self) {
        let Some(object) = self.nullable(self.object.get()) else { return };
        let call = |name, descriptor, arguments: &[Value]| {
            let class = self.boot_class("java/lang/Thread")?;
            self.call(self.method(class, name, descriptor)?, arguments)
        };
        if let Some(exception) = self.take_exception() {
            _ = call("dispatchUncaughtException", "(Ljava/lang/Throwable;)V", &[object.into(), exception.into()]);
            if let Some(second) = self.take_exception() {
                let (class, name) = (second.class(), self.name());
                eprintln!("\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\"");
            }
        }
        _ = call("exit", "()V", &[object.into()]);
        self.set_exception(None);
        self.jni.monitors.exit_all(self);
        _ = self.synchronized(object, || {
            Thread::mark_terminated(object);
            self.notify(object.obj(), usize::MAX)
        });
        self.object.set(None);
        Thread::mark_ended(object);
    }

    /// Waits until at most `remaining` threads keep the VM alive.
    pub fn wait_for_non_daemons(&self, remaining: usize) {
        self.blocking(|| NON_DAEMON_ENDED.wait_while(&mut census(), |census| census.non_daemons > remaining));
    }
}
