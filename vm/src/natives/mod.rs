//! Native methods, the Java Native Interface, and the `JVM_*` functions that the JDK's libraries import.
//!
//! A native that needs the VM is a Rust function here, called with no trip through C. The rest are found in the
//! JDK's libraries or the program's, and go through [`jni`].

mod array;
mod bind;
mod class;
mod constant_pool;
mod exports;
mod invoke;
pub mod jni;
mod libraries;
mod loading;
mod management;
mod reflection;
mod signals;
mod stack;
mod stack_walker;
mod system;
mod threads;
mod unsafe_access;
mod value_support;

use std::sync::atomic::Ordering::Relaxed;

use self::bind::{Env, Raw, bind};
pub use self::jni::functions as jni_functions;
pub use self::libraries::require_libjvm;
use crate::class::Method;
use crate::thread::Thread;
use crate::thread::stack::Frame;
use crate::{Result, Thrown};

/// Marks a `Method::binding` as the address of a C function. Any other is a [`Raw`].
const FOREIGN: usize = 1 << 63;

const ILLEGAL_ARGUMENT: &str = "java/lang/IllegalArgumentException";

/// Loads `libjava`. Runs before any Java code.
pub fn initialize(_thread: &'static Thread) -> Result<(), String> {
    libraries::load_libjava()?;
    signals::initialize().map_err(|error| format!("could not start the signal dispatcher: {error}"))
}

/// Runs a native method. `frame` is on top and keeps the arguments, in a handle scope of its own.
#[inline]
pub fn call(thread: &Thread, frame: Frame, method: &'static Method) -> Result<u64> {
    // SAFETY: threads are never freed.
    let thread: Env = unsafe { &*std::ptr::from_ref(thread) };
    let binding = match method.binding.load(Relaxed) {
        0 => link(thread, method)?,
        binding => binding,
    };
    if binding & FOREIGN != 0 {
        return jni::call_c(thread, frame, method, binding & !FOREIGN);
    }
    // SAFETY: only `link` stores a binding without the mark, and that is a `Raw`.
    unsafe { std::mem::transmute::<usize, Raw>(binding)(thread, frame) }
}

#[cold]
fn link(thread: &Thread, method: &'static Method) -> Result<usize> {
    let binding = match implemented_here(method) {
        Some(raw) => raw as usize,
        None => libraries::find_native(thread, method)? | FOREIGN,
    };
    method.binding.store(binding, Relaxed);
    Ok(binding)
}

fn implemented_here(method: &Method) -> Option<Raw> {
    let (holder, name) = (method.holder(), method.name);
    // A module, or a loader that does not ask its parent, defines its own copy of the API.
    if !holder.loader.is_boot() && holder.name != "flatjvm/Values" {
        return None;
    }
    if name == "registerNatives" && method.descriptor.starts_with("()") {
        return bind(|| 0);
    }
    let areas = [
        class::find,
        system::find,
        unsafe_access::find,
        threads::find,
        loading::find,
        reflection::find,
        constant_pool::find,
        array::find,
        invoke::find,
        stack::find,
        stack_walker::find,
        signals::find,
        management::find,
        value_support::find,
    ];
    areas.iter().find_map(|find| find(holder.name, name))
}

impl Thread {
    fn throw_unsupported(&self, feature: &str) -> Thrown {
        self.throw("java/lang/UnsupportedOperationException", format!("flatjvm does not support {feature}"))
    }
}
