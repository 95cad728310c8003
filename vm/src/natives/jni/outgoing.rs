//! Calling a native method's C function.

use classfile::{AccessFlags, BasicType};

use super::{INTEGER_REGISTERS, Returned, env_of, from_c, is_float};
use crate::Result;
use crate::class::Method;
use crate::natives::bind::Env;
use crate::thread::stack::Frame;

const FLOAT_REGISTERS: usize = 8;
/// Most functions have no more than this many arguments on the stack, and none has more than the most.
const FEW_WORDS: usize = 8;
const MOST_WORDS: usize = 256;

/// A C function's arguments, where the System V convention puts them.
struct Arguments<const N: usize> {
    integers: [u64; INTEGER_REGISTERS],
    floats: [f64; FLOAT_REGISTERS],
    stack: StackWords<N>,
    /// How many of each of the three are filled.
    counts: [usize; 3],
}

/// A structure this large is passed on the stack, just where further arguments would be.
#[repr(C)]
struct StackWords<const N: usize>([u64; N]);

impl<const N: usize> Arguments<N> {
    #[inline(always)]
    fn push(&mut self, is_float: bool, bits: u64) {
        let [integers, floats, words] = &mut self.counts;
        let next = |count: &mut usize| std::mem::replace(count, *count + 1);
        match is_float {
            false if *integers < INTEGER_REGISTERS => self.integers[next(integers)] = bits,
            true if *floats < FLOAT_REGISTERS => self.floats[next(floats)] = f64::from_bits(bits),
            _ => self.stack.0[next(words)] = bits,
        }
    }

    #[inline(always)]
    #[rustfmt::skip]
    fn pass_to(self, function: usize) -> Returned {
        type Function<const N: usize> = extern "C" fn(
            u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64, f64, f64, StackWords<N>,
        ) -> Returned;
        let Self { integers: i, floats: f, stack, .. } = self;
        // SAFETY: the address is a native method's C function, which ignores the arguments that it does not declare.
        let function = unsafe { std::mem::transmute::<usize, Function<N>>(function) };
        function(i[0], i[1], i[2], i[3], i[4], i[5], f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7], stack)
    }
}

/// Runs a native method that is bound to the C function at `function`.
#[inline]
pub fn call_c(thread: Env, frame: Frame, method: &'static Method, function: usize) -> Result<u64> {
    let call = || match method.parameters().len() {
        ..=FEW_WORDS => call_unlocked::<FEW_WORDS>(thread, frame, method, function),
        _ => call_unlocked::<MOST_WORDS>(thread, frame, method, function),
    };
    thread.check_native_stack()?;
    if !method.flags.contains(AccessFlags::SYNCHRONIZED) {
        return call();
    }
    let receiver = if method.is_static() { None } else { thread.nullable(frame.object(0)) };
    // Unlocking reaches a safepoint only to throw, so a reference in the result stays good.
    thread.synchronized(receiver.unwrap_or(method.holder().mirror()), call)
}

#[inline(never)]
fn call_unlocked<const N: usize>(thread: Env, frame: Frame, method: &'static Method, function: usize) -> Result<u64> {
    let local = |object| thread.nullable(object).map_or(0, |handle| handle.cell().0 as u64);
    let (integers, floats, counts) = Default::default();
    let mut arguments = Arguments { integers, floats, stack: StackWords([0; N]), counts };
    arguments.push(false, env_of(thread) as u64);
    if method.is_static() {
        arguments.push(false, local(Some(method.holder().mirror().obj())));
    }
    for (register, &ty) in (0..).zip(method.parameters()) {
        let bits = if ty == BasicType::Ref { local(frame.object(register)) } else { frame.get(register) };
        arguments.push(is_float(ty), bits);
    }
    let local_frames = thread.jni.local_frames.borrow().len();
    thread.leave_java();
    let returned = arguments.pass_to(function);
    thread.enter_java();
    thread.jni.local_frames.borrow_mut().truncate(local_frames);
    thread.jni.critical_regions.set(0);
    thread.check_exception()?;
    let result = |ty| from_c(ty, if is_float(ty) { returned.float.to_bits() } else { returned.integer });
    Ok(method.result().map_or(0, result))
}
