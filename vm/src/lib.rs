//! The runtime: classes, the heap, threads, the interpreter, tier 2's VM side and the natives.
//!
//! [`launch`] runs a whole program, and [`embed`] calls Java from Rust.

mod arrays;
mod boot;
mod bus_errors;
mod call;
mod class;
mod clock;
mod crash;
mod deferred;
pub mod embed;
mod exceptions;
mod heap;
mod interpreter;
mod launch;
mod natives;
pub mod options;
mod profiler;
mod routines;
mod stress;
mod strings;
mod thread;
mod tier2;
mod values;

use std::sync::OnceLock;
use std::time::Instant;

pub use crate::boot::BootError;
use crate::call::Value;
pub use crate::class::built_in::API_CLASSES;
use crate::exceptions::{Result, Thrown};
pub use crate::launch::launch;
pub use crate::options::{Mode, Options, Program, Stream};

/// What there is one of. The heap is at a fixed address, so a process holds one VM.
struct Vm {
    options: Options,
    started: Instant,
    events: report::Sink,
    heap: heap::Heap,
    image: class::image::Image,
}

static VM: OnceLock<Vm> = OnceLock::new();

#[inline]
fn vm() -> &'static Vm {
    VM.get().expect("the VM has started")
}

/// Ends the process for a cause that no Java error can report.
fn fatal(cause: impl std::fmt::Display) -> ! {
    eprintln!("flatjvm: {cause}");
    std::process::exit(1)
}

/// The offset of an instance field of a boot class that is loaded, looked up once.
macro_rules! offset {
    ($class:literal, $field:literal) => {{
        static OFFSET: std::sync::OnceLock<u32> = std::sync::OnceLock::new();
        *OFFSET.get_or_init(|| $crate::class::loader::boot_field_offset($class, $field))
    }};
}
pub(crate) use offset;

/// A boot class, loaded and looked up once but not initialized: `Result<&'static Class>`.
macro_rules! boot_class {
    ($thread:expr, $name:literal) => {{
        static CLASS: std::sync::OnceLock<&'static $crate::class::Class> = std::sync::OnceLock::new();
        match CLASS.get() {
            Some(&class) => Ok(class),
            None => $thread.boot_class($name).map(|class| *CLASS.get_or_init(|| class)),
        }
    }};
}
pub(crate) use boot_class;
