//! The Java Native Interface: the plumbing of the functions that C calls.
//!
//! Nothing pins an object, so a thread inside a critical region stays in the running state: a collection waits
//! for it to leave, and large buffers are never copied.

mod invocation;
mod members;
mod monitors;
mod objects;
mod outgoing;
mod table;
mod text;

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::mem::offset_of;

use classfile::BasicType;

pub use self::objects::new_direct_buffer;
pub use self::outgoing::call_c;
pub use self::table::functions;
use super::bind::{Env, Native, Source, Word};
use crate::heap::{Address, Handle, Obj};
use crate::thread::Thread;

const VERSION: c_int = 0x18_0000;
const INTEGER_REGISTERS: usize = 6;

pub fn supports(version: c_int) -> bool {
    matches!(version, 0x1_0001 | 0x1_0002 | 0x1_0004 | 0x1_0006 | 0x1_0008)
        || version & 0xffff == 0 && matches!(version >> 16, 9 | 10 | 19..=21 | 24)
}

/// What a thread's C code has open.
#[derive(Default)]
pub struct State {
    critical_regions: Cell<u32>,
    /// The count of handles at each `PushLocalFrame`.
    local_frames: RefCell<Vec<usize>>,
    pub monitors: monitors::Monitors,
}

/// Comes back in both `rax` and `xmm0`, so one function serves results of every type.
#[repr(C)]
struct Returned {
    integer: u64,
    float: f64,
}

fn env_of(thread: &Thread) -> usize {
    thread.jni_functions.as_ptr() as usize
}

fn thread_of(env: usize) -> Env {
    // SAFETY: a `JNIEnv*` comes only from `env_of`, and threads are never freed.
    unsafe { &*((env - offset_of!(Thread, jni_functions)) as *const Thread) }
}

/// The object behind a `jobject`.
fn object_at(cell: u64) -> Option<Obj> {
    Handle::from_cell(Address(cell as usize)).map(Handle::obj)
}

/// Runs `work` for C code, with the thread running.
#[inline]
pub fn in_java<T>(thread: &Thread, work: impl FnOnce() -> T) -> T {
    if thread.jni.critical_regions.get() == 0 {
        thread.enter_java();
    }
    let result = work();
    if thread.jni.critical_regions.get() == 0 {
        thread.leave_java();
    }
    result
}

/// The arguments of a JNI function after its `JNIEnv*`.
struct Words {
    thread: Env,
    words: [u64; INTEGER_REGISTERS - 1],
    next: usize,
}

impl Source for Words {
    #[inline(always)]
    fn thread(&self) -> Env {
        self.thread
    }

    #[inline(always)]
    fn word(&mut self) -> u64 {
        self.next += 1;
        self.words[self.next - 1]
    }

    #[inline(always)]
    fn object(&mut self) -> Option<Obj> {
        object_at(self.word())
    }
}

/// Runs a JNI function. After an exception, which stays pending, the result is zero.
#[inline(always)]
fn serve<P>(function: impl Native<P>, env: usize, words: [u64; INTEGER_REGISTERS - 1]) -> Returned {
    let thread = thread_of(env);
    let bits = in_java(thread, || match thread.scope(|| function.apply(&mut Words { thread, words, next: 0 })) {
        Ok(Word::Reference(Some(object))) => thread.locals.borrow_mut().push_reusing(object).cell().0 as u64,
        Ok(word) => word.bits(),
        Err(_) => 0,
    });
    Returned { integer: bits, float: f64::from_bits(bits) }
}

/// The address of a C function that runs `F`. Reading more argument registers than the caller set is harmless.
fn entry<P, F: Native<P>>(_: F) -> usize {
    extern "C" fn entered<P, F: Native<P>>(env: usize, a: u64, b: u64, c: u64, d: u64, e: u64) -> Returned {
        serve(F::recreate(), env, [a, b, c, d, e])
    }
    entered::<P, F> as *const () as usize
}

fn is_float(ty: BasicType) -> bool {
    matches!(ty, BasicType::Float | BasicType::Double)
}

/// A value from C, whose unused bits may hold anything, as a register holds it.
fn from_c(ty: BasicType, bits: u64) -> u64 {
    match ty {
        BasicType::Boolean => (bits as u8 != 0).into(),
        BasicType::Byte => (bits as i8 as u32).into(),
        BasicType::Char => (bits as u16).into(),
        BasicType::Short => (bits as i16 as u32).into(),
        BasicType::Int | BasicType::Float => (bits as u32).into(),
        BasicType::Long | BasicType::Double => bits,
        BasicType::Ref => Obj::to_bits(object_at(bits)),
    }
}
