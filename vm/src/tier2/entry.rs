//! Calls between the interpreter and compiled code, in both directions.

use std::cell::Cell;

use jit::abi::MethodId;
use jit::convention::Passing;
use jit::stubs::Registers;

use super::frames::ReturnSlot;
use super::marshal::{Arguments, Words};
use super::version::{Code, Version};
use super::{policy, stubs};
use crate::class::{Body, Method};
use crate::heap::Address;
use crate::interpreter::Rebuilt;
use crate::thread::Thread;
use crate::thread::stack::Frame;
use crate::{Result, Value};

/// What a stub calls, with the registers that it saved.
pub type Handler = extern "C" fn(&Thread, &mut Registers);

/// A way into compiled code.
pub struct Entry(pub(super) &'static Code);

/// The null filter: whether an argument in `frame` is a null that `version` has no room for.
#[inline]
pub(super) fn turns_back(version: &Version, frame: Frame) -> bool {
    version.record != version.method.id && refused_null(version, frame).is_some()
}

/// The first such argument.
#[inline]
pub(super) fn refused_null(version: &Version, frame: Frame) -> Option<u16> {
    let refuses = |&(register, passing): &(u16, &Passing)| passing.refuses_null() && frame.get(register) == 0;
    (0..).zip(&version.convention.parameters).find(refuses).map(|(register, _)| register)
}

/// Runs compiled code on the registers of the frame that was just popped, with no safepoint since the
/// entry was given. The next frame to be pushed overwrites them.
pub fn run(thread: &Thread, Entry(code): Entry, frame: &[u64]) -> Result<u64> {
    let Version { method, convention, osr, .. } = code.version;
    let mut registers = Registers::default();
    let mut words = Words::new(thread, &mut registers);
    for (index, passing) in convention.parameters.iter().enumerate() {
        words.send(passing, frame[osr.as_ref().map_or(index, |osr| osr.1[index].0.into())]);
    }
    // SAFETY: the stub has this signature, and keeps the registers that C expects it to.
    let enter: extern "C" fn(&Thread, &mut Registers, usize) = unsafe { std::mem::transmute(stubs().enter) };
    enter(thread, &mut registers, code.address as usize);
    thread.check_exception()?;
    let mut words = Words::new(thread, &mut registers);
    match &convention.result {
        None => Ok(0),
        Some(Passing::Plain(kind)) => Ok(words.read(*kind)),
        Some(passing) => {
            thread.keeping_loaded(method.holder(), || Ok(words.receive(std::slice::from_ref(passing))?[0]))
        }
    }
}

pub enum LoopEnd {
    /// The method has returned or thrown.
    Finished(Result<u64>),
    /// The interpreter must push these frames before its next safepoint.
    Deoptimized(Rebuilt),
}

thread_local! {
    static ABANDONED_LOOP: Cell<Option<Rebuilt>> = const { Cell::new(None) };
}

/// As [`run`], for code that is entered at a loop. If that deoptimizes, its frames come back to the interpreter that
/// entered it, so the stack does not grow however often the loop is entered again.
pub fn run_loop(thread: &Thread, entry: Entry, frame: &[u64]) -> LoopEnd {
    super::log::loop_entered(entry.0);
    let result = run(thread, entry, frame);
    ABANDONED_LOOP.take().map_or(LoopEnd::Finished(result), LoopEnd::Deoptimized)
}

/// Makes the [`run_loop`] that is about to be returned to give these frames.
pub(super) fn abandon_loop(rebuilt: Rebuilt) {
    ABANDONED_LOOP.set(Some(rebuilt));
}

/// Ends a call from compiled code whose return address is in `slot`.
#[inline]
pub(super) fn finish_call(
    thread: &Thread,
    registers: &mut Registers,
    slot: ReturnSlot,
    passing: Option<&Passing>,
    result: Result<u64>,
) {
    registers.general[Registers::STACK] = slot.0.0 as u64;
    match (result, passing) {
        (Ok(bits), Some(passing)) => Words::new(thread, registers).send(passing, bits),
        (Ok(_), None) => {}
        (Err(_), _) => slot.throw(),
    }
}

/// Where compiled code's call of a version with no code arrives.
pub(super) extern "C" fn interpret(thread: &Thread, registers: &mut Registers) {
    let record = MethodId(registers.general[Registers::CALLEE] as u32);
    let (method, slot) = (Method::from_id(record), ReturnSlot::of(registers));
    let version = (record != method.id).then(|| Version::of_record(record));
    let call = || {
        let mut words = Words::new(thread, registers);
        if method.body == Body::Native && version.is_none() {
            return call_native(thread, method, &mut words);
        }
        let mut arguments: Arguments = match version {
            Some(version) => words.receive(&version.convention.parameters)?,
            None => method.parameters().iter().map(|ty| words.read(ty.kind())).collect(),
        };
        if let Some(version) = policy::version_to_compile(method, version) {
            thread.scope(|| {
                let held = arguments
                    .iter()
                    .zip(method.parameters())
                    .map(|(&bits, &ty)| Value::from_bits(thread, Some(ty), bits));
                let held: Vec<Value> = held.collect();
                super::compiler::request(thread, method, super::compiler::Job::Version(version));
                arguments = held.into_iter().map(Value::bits).collect();
            });
        }
        thread.invoke(method, &arguments)
    };
    // The method has no frame yet, and the caller may have dropped the handle that led to it.
    let result = thread.anchored(slot, Address(0), || thread.keeping_loaded(method.holder(), call));
    let plain = method.result().map(|ty| Passing::Plain(ty.kind()));
    finish_call(thread, registers, slot, version.map_or(&plain, |version| &version.convention.result).as_ref(), result);
}

/// A native method has no profile to keep and no tier to choose.
#[inline(always)]
fn call_native(thread: &Thread, method: &'static Method, words: &mut Words) -> Result<u64> {
    let frame = thread.push_frame(method)?;
    (0..).zip(method.parameters()).for_each(|(register, ty)| frame.set(register, words.read(ty.kind())));
    let result = thread.scope(|| crate::natives::call(thread, frame, method));
    thread.pop_frame(frame);
    thread.check_bus_error().and(result)
}
