//! Linking and initialization (JVMS 5.4 and 5.5).

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::sync::{Once, OnceLock};

use parking_lot::{Condvar, Mutex};

use super::{Body, Class, Signature};
use crate::heap::{Handle, Root};
use crate::thread::Thread;
use crate::{Result, Thrown, offset, strings, tier2};

const LOADED: u8 = 0;
const LINKED: u8 = 1;
const INITIALIZING: u8 = 2;
const FAILED: u8 = 3;
const INITIALIZED: u8 = 4;

pub(super) struct Initialization {
    state: AtomicU8,
    joined_hierarchy: Once,
    /// The `thin_lock` of the thread that runs the initializer.
    initializer: AtomicU32,
    /// What later uses of a class that failed are told of the cause.
    failure: OnceLock<Root>,
}

static TRANSITION: Mutex<()> = Mutex::new(());
static FINISHED: Condvar = Condvar::new();

impl Initialization {
    pub fn new(is_done: bool) -> Self {
        let state = AtomicU8::new(if is_done { INITIALIZED } else { LOADED });
        Self { state, joined_hierarchy: Once::new(), initializer: AtomicU32::new(0), failure: OnceLock::new() }
    }
}

impl Class {
    fn state(&self) -> u8 {
        self.initialization.state.load(Acquire)
    }

    pub fn is_linked(&self) -> bool {
        self.state() != LOADED
    }

    #[inline]
    pub fn is_initialized(&self) -> bool {
        self.state() == INITIALIZED
    }

    /// Verifies the class and enters it in the hierarchy that compiled code may rely on.
    pub fn link(&'static self, thread: &Thread) -> Result<()> {
        if self.is_linked() {
            return Ok(());
        }
        let _doing = crate::profiler::doing(report::Activity::Linking);
        let direct_supertypes = || self.superclass.iter().chain(&self.interfaces);
        direct_supertypes().try_for_each(|supertype| supertype.link(thread))?;
        if !self.is_trusted {
            super::verify::verify(thread, self)?;
        }
        let join = || direct_supertypes().for_each(|supertype| supertype.subtypes.lock().push(self));
        self.initialization.joined_hierarchy.call_once(join);
        tier2::class_linked(thread, self);
        _ = self.initialization.state.compare_exchange(LOADED, LINKED, Release, Relaxed);
        Ok(())
    }

    /// Returns once the class is initialized, or at once on the thread that is initializing it.
    #[inline]
    pub fn initialize(&'static self, thread: &Thread) -> Result<()> {
        if self.is_initialized() { Ok(()) } else { thread.scope(|| self.initialize_slowly(thread)) }
    }

    fn initialize_slowly(&'static self, thread: &Thread) -> Result<()> {
        let Initialization { state, initializer, failure, .. } = &self.initialization;
        if self.state() == INITIALIZING && initializer.load(Relaxed) == thread.context.thin_lock {
            return Ok(());
        }
        self.link(thread)?;
        let found = thread.blocking(|| {
            let mut guard = TRANSITION.lock();
            FINISHED.wait_while(&mut guard, |()| self.state() == INITIALIZING);
            let found = self.state();
            if found == LINKED {
                initializer.store(thread.context.thin_lock, Relaxed);
                state.store(INITIALIZING, Release);
            }
            found
        });
        match found {
            INITIALIZED => return Ok(()),
            FAILED => {
                let (message, cause) =
                    (format!("Could not initialize class {self}"), failure.get().and_then(|it| it.handle()));
                return Err(thread.throw_caused_by("java/lang/NoClassDefFoundError", &message, cause));
            }
            _ => {}
        }
        let _doing = crate::profiler::doing(report::Activity::Initializing);
        let result = self.run_initializers(thread).map_err(|_| self.fail(thread));
        let _guard = TRANSITION.lock();
        state.store(if result.is_ok() { INITIALIZED } else { FAILED }, Release);
        FINISHED.notify_all();
        result
    }

    fn run_initializers(&'static self, thread: &Thread) -> Result<()> {
        for field in self.fields.iter().filter(|field| field.is_static()) {
            if let Some(index) = field.member.and_then(|member| self.pool().constant_value(member)) {
                field.store(thread, None, self.resolve_constant(thread, index)?.bits())?;
            }
        }
        if !self.is_interface() {
            self.superclass.map(|superclass| superclass.initialize(thread)).transpose()?;
            self.initialize_interfaces_with_defaults(thread)?;
        }
        let initializer = Signature::find("<clinit>", "()V").and_then(|signature| self.declared_method(signature));
        initializer.map(|method| thread.invoke(method, &[])).transpose()?;
        self.fields.iter().try_for_each(|field| field.check_strict_is_set(thread))
    }

    fn initialize_interfaces_with_defaults(&self, thread: &Thread) -> Result<()> {
        let is_pending = |it: &Class| {
            !it.is_initialized() && it.methods.iter().any(|it| !it.is_static() && it.body != Body::Abstract)
        };
        for &interface in &self.interfaces {
            if interface.supertypes.iter().any(|it| it.is_interface() && is_pending(it)) {
                interface.initialize_interfaces_with_defaults(thread)?;
            }
            if is_pending(interface) {
                interface.initialize(thread)?;
            }
        }
        Ok(())
    }

    /// Remembers why the initializer failed, and wraps what it threw unless that is an `Error`.
    fn fail(&self, thread: &Thread) -> Thrown {
        let exception = thread.take_exception().expect("an exception was thrown");
        match summarize_failure(thread, exception) {
            Ok(summary) => _ = self.initialization.failure.set(self.storage.keep(Some(summary.obj()))),
            Err(_) => thread.set_exception(None),
        }
        if exception.class().ancestry().any(|class| class.name == "java/lang/Error") {
            return thread.throw_object(exception.obj());
        }
        let error =
            thread.construct("java/lang/ExceptionInInitializerError", "(Ljava/lang/Throwable;)V", &[exception.into()]);
        error.map_or_else(|thrown| thrown, |error| thread.throw_object(error.obj()))
    }
}

/// An error with the exception's text and stack trace, which keeps nothing else of it alive.
fn summarize_failure(thread: &Thread, exception: Handle) -> Result<Handle> {
    let detail = exception.get_ref(offset!("java/lang/Throwable", "detailMessage")).map(strings::to_rust);
    let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
    let message = format!("Exception {}{detail} [in thread \"{}\"]", exception.class(), thread.name());
    let arguments = [strings::new(thread, &message)?.into()];
    let summary = thread.construct("java/lang/ExceptionInInitializerError", "(Ljava/lang/String;)V", &arguments)?;
    let backtrace = thread.nullable(exception.get_ref(offset!("java/lang/Throwable", "backtrace")));
    summary.set_ref(offset!("java/lang/Throwable", "backtrace"), backtrace);
    summary.set(offset!("java/lang/Throwable", "depth"), exception.get::<i32>(offset!("java/lang/Throwable", "depth")));
    Ok(summary)
}
