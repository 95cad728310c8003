//! A thread's stack of frames, and the one way to walk it.
//!
//! Interpreted frames live on a stack of 64-bit registers, apart from the machine's stack. Compiled
//! frames live on the machine's stack; each run of them that has called into the runtime is stood for
//! here by an anchor, so this one chain orders them all.

use std::cell::{Cell, RefCell};
use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};

use classfile::{Bci, Kind, Reg};
use memmap2::{MmapMut, MmapOptions};

use super::Thread;
use crate::class::Method;
use crate::heap::{Address, Obj};
use crate::interpreter::Op;
use crate::{Result, tier2};

const REGISTER: usize = size_of::<u64>();
/// The caller, the method and the current op are below a frame's first register.
pub const HEADER_REGISTERS: usize = 3;
/// An anchor's registers are tier 2's to use.
pub const ANCHOR_REGISTERS: usize = 4;
/// Past the limit there is room for the largest frame and as much again for deoptimization, so that a
/// call checks only where its frame starts.
const OVERHANG: usize = 2 * (u16::MAX as usize + 1024) * REGISTER;

#[derive(Default)]
pub struct RegisterStack {
    memory: RefCell<Option<MmapMut>>,
    base: Cell<usize>,
    pub limit: Cell<usize>,
    /// The interpreter brings this up to date only before it leaves its loop.
    pub top: Cell<Option<Frame>>,
    /// These two are shared with the profiler's signal handler, on the same thread.
    is_ahead: AtomicBool,
    owes_sample: AtomicBool,
}

impl RegisterStack {
    pub fn range(&self) -> Range<usize> {
        self.base.get()..self.limit.get() + OVERHANG
    }

    /// Whether the interpreter is in its loop, so that `top` is out of date.
    pub fn is_ahead(&self) -> bool {
        self.is_ahead.load(Relaxed)
    }

    #[inline(always)]
    pub fn set_ahead(&self, is_ahead: bool) {
        compiler_fence(SeqCst);
        self.is_ahead.store(is_ahead, Relaxed);
        compiler_fence(SeqCst);
    }

    #[inline(always)]
    pub fn owes_sample(&self) -> bool {
        self.owes_sample.load(Relaxed)
    }

    pub fn set_owes_sample(&self, owes_sample: bool) {
        compiler_fence(SeqCst);
        self.owes_sample.store(owes_sample, Relaxed);
    }

    pub(super) fn map(&self, bytes: usize) -> io::Result<()> {
        let mut memory = MmapOptions::new().len(bytes + OVERHANG).no_reserve_swap().map_anon()?;
        self.base.set(memory.as_mut_ptr() as usize);
        self.limit.set(self.base.get() + bytes);
        self.memory.replace(Some(memory));
        Ok(())
    }

    pub(super) fn unmap(&self) {
        self.memory.take();
    }
}

/// The address of a frame's first register.
///
/// A frame with no method is an anchor. One with no op holds just the method's arguments: the method
/// is native, or is being entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Frame(std::ptr::NonNull<u64>);

/// A Java method's activation as programs see it, whichever tier runs it and whether or not it is inlined.
#[derive(Clone, Copy)]
pub struct JavaFrame {
    pub method: &'static Method,
    pub bci: Bci,
}

impl Frame {
    #[inline(always)]
    pub fn address(self) -> Address {
        Address(self.0.as_ptr() as usize)
    }

    /// The frame that starts `registers` after this one's first register.
    #[inline(always)]
    pub fn offset(self, registers: usize) -> Frame {
        // SAFETY: frames start below the limit, and the overhang covers the largest of them.
        Frame(unsafe { self.0.add(registers) })
    }

    #[inline(always)]
    pub fn get(self, register: u16) -> u64 {
        // SAFETY: the decoder numbers registers within the frame.
        unsafe { self.0.add(register.into()).read() }
    }

    #[inline(always)]
    pub fn set(self, register: u16, bits: u64) {
        // SAFETY: as in `get`.
        unsafe { self.0.add(register.into()).write(bits) }
    }

    #[inline(always)]
    pub fn object(self, register: u16) -> Option<Obj> {
        Obj::from_bits(self.get(register))
    }

    /// The first `count` registers. They change at a safepoint, and when the frame is popped.
    pub fn registers<'a>(self, count: usize) -> &'a [u64] {
        self.address().slice(count)
    }

    #[inline(always)]
    fn header<T>(self, index: usize) -> *mut T {
        self.0.as_ptr().wrapping_sub(index).cast()
    }

    #[inline(always)]
    pub fn caller(self) -> Option<Frame> {
        // SAFETY: every frame has a header, which `link` has filled.
        unsafe { self.header::<Option<Frame>>(3).read() }
    }

    #[inline(always)]
    pub fn method(self) -> Option<&'static Method> {
        // SAFETY: as in `caller`.
        unsafe { self.header::<Option<&Method>>(2).read() }
    }

    /// The op that is running or has called out.
    #[inline(always)]
    pub fn op(self) -> Option<&'static Op> {
        // SAFETY: as in `caller`; the op is set before anything else can see the frame.
        unsafe { self.header::<Option<&Op>>(1).read() }
    }

    #[inline(always)]
    pub fn set_op(self, op: Option<&'static Op>) {
        // SAFETY: every frame has a header.
        unsafe { self.header::<Option<&Op>>(1).write(op) }
    }

    #[inline(always)]
    pub fn link(self, caller: Option<Frame>, method: Option<&'static Method>) {
        // SAFETY: every frame has a header.
        unsafe {
            self.header::<Option<Frame>>(3).write(caller);
            self.header::<Option<&Method>>(2).write(method);
        }
    }

    fn register_count(self) -> usize {
        match (self.method(), self.op()) {
            (None, _) => ANCHOR_REGISTERS,
            (Some(method), None) => method.parameters().len(),
            (Some(method), Some(_)) => method.running_code().frame_registers(),
        }
    }

    pub(super) fn visit_roots(self, visit: &mut dyn FnMut(Obj) -> Obj) {
        let Some(method) = self.method() else { return tier2::visit_roots(self, visit) };
        let update = |Reg(register)| self.set(register, Obj::to_bits(self.object(register).map(&mut *visit)));
        match self.op() {
            Some(op) => {
                let code = method.running_code();
                code.liveness().references_before(code.pc_of(op)).for_each(update);
            }
            None => {
                let references = (0..).zip(method.parameters()).filter(|(_, ty)| ty.kind() == Kind::Ref);
                references.map(|(register, _)| Reg(register)).for_each(update);
            }
        }
    }
}

impl Thread {
    /// Pushes a frame whose registers the caller fills before the next safepoint. Ignores the limit,
    /// which an anchor may: the overhang has room for it.
    pub fn push_frame_unchecked(&self, method: Option<&'static Method>) -> Frame {
        let top = self.stack.top.get();
        let base = || Frame(std::ptr::NonNull::new(self.stack.base.get() as _).expect("the stack is mapped"));
        let frame = top.map_or_else(base, |top| top.offset(top.register_count())).offset(HEADER_REGISTERS);
        frame.link(top, method);
        frame.set_op(None);
        self.stack.top.set(Some(frame));
        frame
    }

    /// As `push_frame_unchecked`, but throws if either stack is nearly full.
    pub fn push_frame(&self, method: &'static Method) -> Result<Frame> {
        let frame = self.push_frame_unchecked(Some(method));
        if frame.address().0 > self.stack.limit.get() || (&raw const frame as usize) < self.context.stack_limit.get() {
            self.pop_frame(frame);
            return Err(self.throw_stack_overflow());
        }
        Ok(frame)
    }

    pub fn pop_frame(&self, frame: Frame) {
        self.stack.top.set(frame.caller());
    }

    /// Innermost first. Only for the current thread, or a stopped one.
    pub fn frames(&self) -> impl Iterator<Item = Frame> {
        std::iter::successors(self.stack.top.get(), |frame| frame.caller())
    }

    /// Visits the Java methods that are running, innermost first, until `visit` breaks.
    pub fn walk(&self, visit: impl FnMut(JavaFrame) -> ControlFlow<()>) {
        if let Some(top) = self.stack.top.get() {
            top.walk(visit);
        }
    }
}

impl Frame {
    /// As [`Thread::walk`], from this frame down.
    pub fn walk(self, mut visit: impl FnMut(JavaFrame) -> ControlFlow<()>) {
        _ = std::iter::successors(Some(self), |frame| frame.caller()).try_for_each(|frame| match frame.method() {
            None => tier2::walk(frame, &mut visit),
            Some(method) => {
                visit(JavaFrame { method, bci: frame.op().map_or(Bci(0), |op| method.running_code().bci_of(op)) })
            }
        });
    }
}
