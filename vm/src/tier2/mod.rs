//! Tier 2's side of the VM: the hooks that the rest calls.

use std::ops::ControlFlow;

use classfile::Pc;

use crate::Result;
use crate::class::{Class, Method};
use crate::heap::Obj;
use crate::thread::stack::{Frame, JavaFrame};
use crate::thread::{Thread, World};

#[derive(Default)]
pub struct MethodState {}

/// A way into compiled code.
pub enum Entry {}

/// Runs once, before any class is loaded.
pub fn initialize() -> Result<(), String> {
    Ok(())
}

/// The library has booted, so `Thread::spawn` and everything else works.
pub fn booted(_thread: &'static Thread) {}

/// The first `MethodRecord::entry` of every method.
pub fn interpreter_adapter() -> usize {
    0
}

/// The method has just got its `Code`. Interpreted callers ask `method_entry` until this lets them in.
pub fn method_decoded(method: &'static Method) {
    method.set_interpreted(true);
}

/// Asked at a method's first call, at every 128th, at each from Rust, and at each while it is not
/// `set_interpreted`. `frame` is on top and keeps the arguments, so this may reach a safepoint.
pub fn method_entry(_thread: &Thread, _frame: Frame, _method: &'static Method) -> Option<Entry> {
    None
}

/// Asked at every 256th iteration. `frame` is on top, at `pc`, so this may reach a safepoint.
pub fn loop_entry(_thread: &Thread, _frame: Frame, _method: &'static Method, _pc: Pc) -> Option<Entry> {
    None
}

/// Runs compiled code on the registers of the frame that was just popped, with no safepoint since the
/// entry was given. The next frame to be pushed overwrites them.
pub fn run(_thread: &Thread, entry: Entry, _registers: &[u64]) -> Result<u64> {
    match entry {}
}

/// Updates the references in the run of compiled frames that `anchor` stands for.
pub fn visit_roots(_anchor: Frame, _visit: &mut dyn FnMut(Obj) -> Obj) {}

pub fn walk(_anchor: Frame, _visit: &mut dyn FnMut(JavaFrame) -> ControlFlow<()>) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// `class` is in its supertypes' `subtypes` and has no instance yet. Racing threads may each call this.
pub fn class_linked(_thread: &Thread, _class: &'static Class) {}

/// `values::any_loaded` is true, and nothing has used the new class yet. Called for every value class.
pub fn value_class_loaded(_thread: &Thread) {}

/// The class's owner has just become `SHARED`.
pub fn ownership_revoked(_thread: &Thread, _world: &World, _class: &'static Class) {}
