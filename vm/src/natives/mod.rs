//! Native methods, the Java Native Interface, and the `JVM_*` functions that the JDK's libraries import.

use crate::Result;
use crate::class::Method;
use crate::thread::Thread;
use crate::thread::stack::Frame;

/// Loads `libjava`. Runs before any Java code.
pub fn initialize(_thread: &'static Thread) -> Result<(), String> {
    Err("this build has no natives".into())
}

/// The address of the JNI function table.
pub fn jni_functions() -> usize {
    0
}

/// One of flatjvm's own Java classes, which the boot loader defines.
pub fn built_in_class(_name: &str) -> Option<&'static [u8]> {
    None
}

/// Runs a native method. `frame` is on top and keeps the arguments, in a handle scope of its own.
pub fn call(thread: &Thread, _frame: Frame, method: &'static Method) -> Result<u64> {
    Err(thread.throw("java/lang/UnsatisfiedLinkError", format!("'{method}'")))
}
