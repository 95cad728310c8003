//! The Java Native Interface: calling C, and the plumbing of the functions that C calls back.
//!
//! Nothing pins an object, so a thread inside a critical region stays in the running state: a collection waits
//! for it to leave, and large buffers are never copied.

mod invocation;
mod members;
mod objects;
mod table;
mod text;

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::mem::offset_of;

use classfile::{AccessFlags, BasicType};
use smallvec::SmallVec;

pub use self::objects::new_direct_buffer;
pub use self::table::functions;
use super::bind::{Env, Native, Source, Word};
use crate::Result;
use crate::class::Method;
use crate::heap::{Address, Handle, Obj};
use crate::thread::Thread;
use crate::thread::stack::Frame;

const VERSION: c_int = 0x18_0000;
const INTEGER_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;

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

/// Runs `work` for C code, in a handle scope of its own.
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

/// The System V `va_list`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    overflow: Address,
    saved: Address,
}

impl VaList {
    fn next(&mut self, is_float: bool) -> u64 {
        let (offset, end, step) =
            if is_float { (&mut self.float_offset, 176, 16) } else { (&mut self.integer_offset, 48, 8) };
        if *offset < end {
            *offset += step;
            return (self.saved + (*offset - step) as usize).load();
        }
        self.overflow = self.overflow + 8;
        Address(self.overflow.0 - 8).load()
    }
}

/// Defines a C-variadic function with `$fixed` named arguments. It builds a `va_list`, and calls `$target` with that
/// as the next argument, which goes in `$register`.
macro_rules! variadic {
    ($(#[$attribute:meta])* $name:ident, $fixed:literal, $register:literal, $target:path) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                "sub rsp, 200",
                "mov [rsp + 16], rdx; mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                "movaps [rsp + 48 + 16 * \\n], xmm\\n",
                ".endr",
                "mov dword ptr [rsp + 176], {integer_offset}",
                "mov dword ptr [rsp + 180], 48",
                "lea rax, [rsp + 208]",
                "mov [rsp + 184], rax",
                "mov [rsp + 192], rsp",
                concat!("lea ", $register, ", [rsp + 176]"),
                "call {target}",
                "add rsp, 200",
                "ret",
                integer_offset = const $fixed * 8,
                target = sym $target,
            )
        }
    };
}
pub(super) use variadic;

/// A C function's arguments, where the System V convention puts them.
#[derive(Default)]
struct Outgoing {
    integers: SmallVec<[u64; INTEGER_REGISTERS]>,
    floats: SmallVec<[u64; FLOAT_REGISTERS]>,
    stack: SmallVec<[u64; 8]>,
}

/// A structure this large is passed on the stack, just where further arguments would be.
#[repr(C)]
struct StackWords<const N: usize>([u64; N]);

fn padded<const N: usize>(words: &[u64]) -> [u64; N] {
    std::array::from_fn(|index| words.get(index).copied().unwrap_or(0))
}

impl Outgoing {
    fn push(&mut self, is_float: bool, bits: u64) {
        match is_float {
            false if self.integers.len() < INTEGER_REGISTERS => self.integers.push(bits),
            true if self.floats.len() < FLOAT_REGISTERS => self.floats.push(bits),
            _ => self.stack.push(bits),
        }
    }

    fn call<const N: usize>(&self, function: usize) -> Returned {
        #[rustfmt::skip]
        type Function<const N: usize> = extern "C" fn(
            u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64, f64, f64, StackWords<N>,
        ) -> Returned;
        let (i, f) =
            (padded::<INTEGER_REGISTERS>(&self.integers), padded::<FLOAT_REGISTERS>(&self.floats).map(f64::from_bits));
        // SAFETY: the address is a native method's C function, which ignores the arguments that it does not declare.
        let function = unsafe { std::mem::transmute::<usize, Function<N>>(function) };
        function(
            i[0],
            i[1],
            i[2],
            i[3],
            i[4],
            i[5],
            f[0],
            f[1],
            f[2],
            f[3],
            f[4],
            f[5],
            f[6],
            f[7],
            StackWords(padded(&self.stack)),
        )
    }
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

/// Runs a native method that is bound to the C function at `function`.
pub fn call_c(thread: Env, frame: Frame, method: &'static Method, function: usize) -> Result<u64> {
    thread.check_native_stack()?;
    if !method.flags.contains(AccessFlags::SYNCHRONIZED) {
        return call_unlocked(thread, frame, method, function);
    }
    let receiver = if method.is_static() { None } else { thread.nullable(frame.object(0)) };
    // Unlocking reaches a safepoint only to throw, so a reference in the result stays good.
    thread.synchronized(receiver.unwrap_or(method.holder().mirror()), || call_unlocked(thread, frame, method, function))
}

fn call_unlocked(thread: Env, frame: Frame, method: &'static Method, function: usize) -> Result<u64> {
    let local = |object| thread.nullable(object).map_or(0, |handle| handle.cell().0 as u64);
    let mut arguments = Outgoing::default();
    arguments.push(false, env_of(thread) as u64);
    if method.is_static() {
        arguments.push(false, local(Some(method.holder().mirror().obj())));
    }
    for (register, &ty) in (0..).zip(method.parameters()) {
        arguments
            .push(is_float(ty), if ty == BasicType::Ref { local(frame.object(register)) } else { frame.get(register) });
    }
    let local_frames = thread.jni.local_frames.borrow().len();
    let returned = thread.blocking(|| match arguments.stack.len() {
        ..=8 => arguments.call::<8>(function),
        _ => arguments.call::<256>(function),
    });
    thread.jni.local_frames.borrow_mut().truncate(local_frames);
    thread.jni.critical_regions.set(0);
    thread.check_exception()?;
    Ok(method
        .result()
        .map_or(0, |ty| from_c(ty, if is_float(ty) { returned.float.to_bits() } else { returned.integer })))
}
