//! The fast path of each opcode.
//!
//! Nothing here reaches a safepoint. The thread polls when a call's or a branch's count reaches its
//! period, which every loop and every recursion does soon.
//!
//! Each opcode has a function of its own that ends by calling the next op's. An optimizing build makes
//! that call a jump, so the state stays in machine registers and each op has its own branch history.

use std::hint::cold_path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use classfile::{BasicType, BinaryOp, Condition, Kind, arithmetic};
use jit::abi::{ARRAY_BASE, ClassFlags, ClassId, size_of_type};

use super::calls::{self, CALL_PERIOD, CallSite, EAGER_ARGUMENTS};
use super::op::{BRANCH_PERIOD, CallPath, OPCODES, Op, Opcode};
use crate::class::{Class, Dispatch, Method, record};
use crate::heap::{Address, Obj};
use crate::thread::Thread;
use crate::thread::stack::Frame;
use crate::values;

/// Why an op left the fast path.
#[derive(Clone, Copy)]
pub(super) enum Detour {
    /// The current op has to be done the long way.
    General,
    /// So has the current op, which is a call.
    Call,
    /// The current frame holds the arguments of a method that cannot simply be jumped to.
    Enter,
    /// A count of the current op has reached its period. It goes this many bytes on.
    Counted(i32),
    /// The outermost frame returns this.
    Finished(u64),
}

/// Where one run of the interpreter is, whenever it is off the fast path.
pub(super) struct Position {
    pub outermost: Frame,
    pub frame: Frame,
    pub op: &'static Op,
    pub detour: Option<Detour>,
}

type Handler = fn(&Thread, Frame, &'static Op, &mut Position);

static HANDLERS: [Handler; 256] = seq_macro::seq!(BYTE in 0..256 { [#(handle::<BYTE>,)*] });

/// The same functions, except while some thread owes the profiler a sample. Swapping them spares every op a test.
static DISPATCH: [AtomicPtr<()>; 256] =
    seq_macro::seq!(BYTE in 0..256 { [#(AtomicPtr::new(handle::<BYTE> as *mut ()),)*] });
static INTERRUPTS: AtomicU32 = AtomicU32::new(0);

/// Makes every thread ask before each op whether it owes a sample, until [`end_interrupt`]. Safe in a signal handler.
pub fn interrupt() {
    INTERRUPTS.fetch_add(1, SeqCst);
    DISPATCH.iter().for_each(|entry| entry.store(interrupted as *mut (), Relaxed));
}

/// This may undo a racing [`interrupt`], whose sample is then taken at its thread's next detour.
pub fn end_interrupt() {
    if INTERRUPTS.fetch_sub(1, SeqCst) == 1 {
        DISPATCH.iter().zip(HANDLERS).for_each(|(entry, handler)| entry.store(handler as *mut (), Relaxed));
    }
}

fn interrupted(thread: &Thread, frame: Frame, op: &'static Op, position: &mut Position) {
    if thread.stack.owes_sample() {
        crate::profiler::take_owed_sample(thread, frame, op);
    }
    HANDLERS[usize::from(op.opcode_byte())](thread, frame, op, position);
}

/// Runs ops until one needs a detour, and notes that in `position`.
#[inline(always)]
pub(super) fn dispatch(thread: &Thread, frame: Frame, op: &'static Op, position: &mut Position) {
    // SAFETY: the table holds nothing but handlers.
    let handler =
        unsafe { std::mem::transmute::<*mut (), Handler>(DISPATCH[usize::from(op.opcode_byte())].load(Relaxed)) };
    handler(thread, frame, op, position);
}

fn handle<const BYTE: usize>(thread: &Thread, frame: Frame, op: &'static Op, position: &mut Position) {
    let mut machine = Machine { thread, outermost: position.outermost, frame, op };
    let detour = machine.step::<BYTE>().err();
    if detour.is_none() && cfg!(tail_calls_jump) {
        return dispatch(thread, machine.frame, machine.op, position);
    }
    cold_path();
    (position.frame, position.op, position.detour) = (machine.frame, machine.op, detour);
}

struct Machine<'a> {
    thread: &'a Thread,
    outermost: Frame,
    frame: Frame,
    op: &'static Op,
}

/// Completes the call that `caller` is making, and gives its next op.
#[inline(always)]
pub(super) fn deliver(caller: Frame, result: u64, may_be_reference: bool) -> &'static Op {
    // SAFETY: a caller within one run of the loop is interpreted, and saved its op to make the call.
    let call = unsafe { caller.op().unwrap_unchecked() };
    if may_be_reference {
        call.note_if_null(result);
    }
    caller.set(call.a, result);
    call.next()
}

type Step<T = ()> = std::result::Result<T, Detour>;

impl Machine<'_> {
    #[inline(always)]
    fn step<const BYTE: usize>(&mut self) -> Step {
        let Machine { thread, frame, op, .. } = *self;
        let immediate = |bits: u32| bits as i32 as u64;
        match const { OPCODES[BYTE] } {
            Opcode::General => return Err(Detour::General),
            Opcode::Constant => frame.set(op.a, u64::from(op.y()) << 32 | u64::from(op.x())),
            Opcode::Move => frame.set(op.a, frame.get(op.b)),
            Opcode::Binary { kind, op: operation, is_immediate } => {
                self.binary(operation, kind, if is_immediate { immediate(op.x()) } else { frame.get(op.c) })?;
            }
            Opcode::IncrementAndJump => {
                self.binary(BinaryOp::Add, Kind::Int, immediate(op.x()))?;
                self.op = op.next();
                return self.branch(true);
            }
            Opcode::Negate(kind) => frame.set(op.a, arithmetic::negate(kind, frame.get(op.b))),
            Opcode::Convert(from, to) => frame.set(op.a, arithmetic::convert(from, to, frame.get(op.b))),
            Opcode::Jump => return self.branch(true),
            Opcode::Branch { kind, condition, is_immediate } => {
                let (left, right) =
                    (frame.get(op.a), if is_immediate { immediate(op.wide()) } else { frame.get(op.b) });
                let holds = match kind {
                    Kind::Ref if !is_immediate => values::same(left, right) == (condition == Condition::Eq),
                    _ => arithmetic::holds(condition, kind, left, right),
                };
                return if holds { self.branch(true) } else { self.branch(false) };
            }
            Opcode::Switch => {
                let (offset, count) = op.switch_table().choose(frame.get(op.a) as i32);
                return self.go(offset, count.is_multiple_of(BRANCH_PERIOD.into()));
            }
            Opcode::Return { is_reference } => {
                let result = frame.get(op.a);
                if frame == self.outermost {
                    return Err(Detour::Finished(result));
                }
                // SAFETY: every frame of this run but the outermost has a caller.
                self.frame = unsafe { frame.caller().unwrap_unchecked() };
                self.op = deliver(self.frame, result, is_reference);
                return Ok(());
            }
            Opcode::Catch => frame.set(op.a, thread.context.exception.take() as u64),
            Opcode::Call(path) => return self.call(path),
            Opcode::GetField(ty) => self.load(ty, self.object(op.b)?.at(op.x())),
            Opcode::PutField(ty) => self.object(op.b)?.at(op.x()).store_bits(ty, frame.get(op.a)),
            Opcode::GetStatic(ty) => self.load(ty, Address(op.x() as usize)),
            Opcode::PutStatic(ty) => Address(op.x() as usize).store_bits(ty, frame.get(op.a)),
            Opcode::ArrayLoad(ty) => self.load(ty, self.element(ty)?.1),
            Opcode::ArrayStore(ty) => self.store_element(ty)?,
            Opcode::ArrayLength => frame.set(op.a, self.object(op.b)?.length() as u64),
            Opcode::New => {
                frame.set(
                    op.a,
                    thread.allocate_from_buffer(ClassId(op.x()), op.y() as usize).ok_or(Detour::General)?.bits(),
                );
            }
            Opcode::NewArray => {
                let array = thread.allocate_array_from_buffer(ClassId(op.x()), frame.get(op.b) as i32);
                frame.set(op.a, array.ok_or(Detour::General)?.bits());
            }
            Opcode::CheckCast => self.test_type().unwrap_or(true).then_some(()).ok_or(Detour::General)?,
            Opcode::InstanceOf => frame.set(op.a, self.test_type().unwrap_or(false).into()),
            Opcode::MonitorEnter => thread.try_lock(self.object(op.a)?).then_some(()).ok_or(Detour::General)?,
            Opcode::MonitorExit => thread.try_unlock(self.object(op.a)?).then_some(()).ok_or(Detour::General)?,
        }
        self.op = op.next();
        Ok(())
    }

    #[inline(always)]
    fn object(&self, register: u16) -> Step<Obj> {
        self.frame.object(register).ok_or(Detour::General)
    }

    #[inline(always)]
    fn binary(&self, operation: BinaryOp, kind: Kind, right: u64) -> Step {
        let result = arithmetic::binary(operation, kind, self.frame.get(self.op.b), right);
        result.map(|result| self.frame.set(self.op.a, result)).ok_or(Detour::General)
    }

    #[inline(always)]
    fn branch(&mut self, is_taken: bool) -> Step {
        let offset = if is_taken { self.op.x() as i32 } else { size_of::<Op>() as i32 };
        self.go(offset, self.op.count_branch(is_taken))
    }

    #[inline(always)]
    fn go(&mut self, offset: i32, reached_period: bool) -> Step {
        if reached_period {
            return Err(Detour::Counted(offset));
        }
        self.op = self.op.offset(offset);
        Ok(())
    }

    #[inline(always)]
    fn load(&self, ty: BasicType, address: Address) {
        let bits = address.load_bits(ty);
        if ty == BasicType::Ref {
            self.op.note_if_null(bits);
        }
        self.frame.set(self.op.a, bits);
    }

    /// The array, and the address of the element if it is a plain one.
    #[inline(always)]
    fn element(&self, ty: BasicType) -> Step<(Obj, Address)> {
        let (array, index) = (self.object(self.op.b)?, self.frame.get(self.op.c) as u32 as usize);
        if ty == BasicType::Ref {
            self.op.note_class(array.class_id());
        }
        if index >= array.length() || ty == BasicType::Ref && array.has(ClassFlags::SPECIAL_LAYOUT) {
            return Err(Detour::General);
        }
        Ok((array, array.at(ARRAY_BASE) + index * size_of_type(ty) as usize))
    }

    #[inline(always)]
    fn store_element(&self, ty: BasicType) -> Step {
        let ((array, address), bits) = (self.element(ty)?, self.frame.get(self.op.a));
        match ty {
            BasicType::Ref if Obj::from_bits(bits).is_some_and(|it| !it.is_instance_of(array.record().element)) => {
                return Err(Detour::General);
            }
            BasicType::Byte if bits as u8 > 1 && Class::from_id(array.class_id()).name == "[Z" => {
                address.store_bits(BasicType::Boolean, bits);
            }
            _ => address.store_bits(ty, bits),
        }
        Ok(())
    }

    /// `None` for null.
    #[inline(always)]
    fn test_type(&self) -> Option<bool> {
        self.op.note_if_null(self.frame.get(self.op.b));
        let class = self.frame.object(self.op.b)?.class_id();
        self.op.note_class(class);
        Some(class.0 == self.op.x() || record::find_supertype(class, ClassId(self.op.x())).is_some())
    }

    #[inline(always)]
    fn call(&mut self, path: CallPath) -> Step {
        if path == CallPath::General {
            return Err(Detour::Call);
        }
        let site = self.op.linked_site();
        let receiver = || self.frame.object(site.first_arguments[0]).ok_or(Detour::Call);
        let profiled_receiver = || receiver().map(Obj::class_id).inspect(|&class| site.note_receiver(class));
        let target = match (path, site.dispatch) {
            (CallPath::Static, _) => site.method,
            (CallPath::Direct, _) => receiver().map(|_| site.method)?,
            (CallPath::Virtual, Dispatch::Virtual { slot }) => record::virtual_method(profiled_receiver()?, slot),
            (CallPath::Interface, Dispatch::Interface { interface, slot }) => {
                record::interface_method(profiled_receiver()?, interface, slot).ok_or(Detour::Call)?
            }
            _ => return Err(Detour::Call),
        };
        self.push(site, target)
    }

    #[inline(always)]
    fn push(&mut self, site: &CallSite, target: &'static Method) -> Step {
        let (caller, op) = (self.frame, self.op);
        op.set_y(op.y().wrapping_add(1));
        caller.set_op(Some(op));
        self.frame = caller.offset(op.wide() as usize);
        self.frame.link(Some(caller), Some(target));

        let pass = |index: usize, register: u16| {
            let bits = caller.get(register);
            self.frame.set(index as u16, bits);
            u32::from(bits == 0) << index.min(31)
        };
        let mut nulls = (0..EAGER_ARGUMENTS).fold(0, |nulls, index| nulls | pass(index, site.first_arguments[index]));
        for (index, &register) in (EAGER_ARGUMENTS..).zip(&site.later_arguments) {
            nulls |= pass(index, register);
        }
        calls::note_null_arguments(target, nulls);

        let calls = target.calls.load(Relaxed).wrapping_add(1);
        target.calls.store(calls, Relaxed);
        // SAFETY: the entry is null or the first op of the method's code, which is never freed.
        let entry = unsafe { target.interpreter_entry.load(Acquire).as_ref() };
        let has_room = self.frame.address().0 <= self.thread.stack.limit.get();
        self.op = entry.filter(|_| has_room && !calls.is_multiple_of(CALL_PERIOD)).ok_or(Detour::Enter)?;
        Ok(())
    }
}
