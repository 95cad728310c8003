//! Stack traces, and the library's questions about its callers.

use std::fmt;
use std::ops::ControlFlow::{Break, Continue};

use super::bind::{Env, Raw, bind};
use super::class;
use crate::class::{Body, Method};
use crate::exceptions::backtrace;
use crate::heap::{Handle, Obj};
use crate::thread::stack::JavaFrame;
use crate::{Result, boot_class, offset, strings};

pub fn find(class: &str, name: &str) -> Option<Raw> {
    match (class, name) {
        ("java/lang/Throwable", "fillInStackTrace") => {
            bind(|thread: Env, this: Handle| thread.fill_in_stack_trace(this).map(|()| this))
        }
        ("java/lang/NullPointerException", "getExtendedNPEMessage") => bind(|this: Handle| {
            let frame = backtrace::throwing_frame(this.get_ref(offset!("java/lang/Throwable", "backtrace"))?)?;
            frame.method.holder().pool().null_pointer_message(frame.method.member?, frame.bci)
        }),
        ("java/lang/StackTraceElement", "initStackTraceElements") => {
            bind(|thread: Env, elements: Handle, trace: Obj| {
                backtrace::frames(trace).into_iter().take(elements.obj().length()).enumerate().try_for_each(
                    |(index, frame)| {
                        let element = thread.nullable(elements.obj().element(index).load_ref());
                        element.map_or(Ok(()), |element| describe(thread, element, frame))
                    },
                )
            })
        }
        ("jdk/internal/reflect/Reflection", "getCallerClass") => {
            // The first two frames are this native and the method that asks.
            bind(|thread: Env| find_caller(thread, 2, |method| !method.is_reflective()).map(Method::holder))
        }
        ("jdk/internal/misc/VM", "latestUserDefinedLoader0") => bind(|thread: Env| {
            find_caller(thread, 0, |method| !method.holder().loader.is_privileged())?.holder().loader.object()
        }),
        _ => None,
    }
}

/// The innermost method that `is_wanted`, after the first `skipped`.
pub fn find_caller(thread: Env, skipped: usize, is_wanted: impl Fn(&Method) -> bool) -> Option<&'static Method> {
    let (mut depth, mut found) = (0, None);
    thread.walk(|frame| {
        depth += 1;
        found = Some(frame.method).filter(|method| depth > skipped && is_wanted(method));
        if found.is_some() { Break(()) } else { Continue(()) }
    });
    found
}

impl fmt::Display for JavaFrame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let holder = self.method.holder();
        write!(out, "{holder}.{}(", self.method.name)?;
        match (holder.pool().source_file(), self.method.line_at(self.bci)) {
            _ if self.method.body == Body::Native => write!(out, "Native Method)"),
            (Some(file), Some(line)) => write!(out, "{file}:{line})"),
            (file, _) => write!(out, "{})", file.unwrap_or("Unknown Source")),
        }
    }
}

/// Fills in a `StackTraceElement`.
pub fn describe(thread: Env, element: Handle, JavaFrame { method, bci }: JavaFrame) -> Result<()> {
    macro_rules! field {
        ($name:literal) => {
            offset!("java/lang/StackTraceElement", $name)
        };
    }
    let holder = method.holder();
    let interned = |text: Option<&str>| text.map(|text| strings::intern_str(thread, text)).transpose();
    let loader_name = holder.loader.object().and_then(|it| it.get_ref(offset!("java/lang/ClassLoader", "name")));
    element.set_ref(field!("classLoaderName"), thread.nullable(loader_name));
    let version = holder.module().origin.lock().0.clone();
    element.set_ref(field!("moduleName"), interned(holder.module().name.as_deref())?);
    element.set_ref(field!("moduleVersion"), interned(version.as_deref())?);
    element.set_ref(field!("declaringClassObject"), holder.mirror());
    element.set_ref(field!("declaringClass"), class::name_of(thread, holder)?);
    element.set_ref(field!("methodName"), interned(Some(method.name))?);
    element.set_ref(field!("fileName"), interned(holder.pool().source_file())?);
    let line = if method.body == Body::Native { -2 } else { method.line_at(bci).map_or(-1, i32::from) };
    element.set(field!("lineNumber"), line);
    Ok(())
}

/// A `StackTraceElement[]`.
pub fn new_trace(thread: Env, frames: &[JavaFrame]) -> Result<Handle> {
    let class = boot_class!(thread, "java/lang/StackTraceElement")?;
    thread.collect_array(class.name, frames, |&frame| {
        let element = thread.handle(thread.instantiate(class)?);
        describe(thread, element, frame).map(|()| element)
    })
}
