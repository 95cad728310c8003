//! Linking call sites, and entering methods of every kind.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use classfile::{Call, Instruction, InvokeKind, Pc};
use jit::abi::ClassId;

use super::op::{CallPath, Op, Opcode};
use crate::class::access::{ILLEGAL_ACCESS, throw_incompatible};
use crate::class::dynamic::{self, Adapter};
use crate::class::{Body, Class, Dispatch, Linker, Method};
use crate::heap::{Obj, Root};
use crate::routines::Routine;
use crate::thread::Thread;
use crate::thread::stack::Frame;
use crate::{Result, natives, tier2};

/// A call leaves the fast path each time its callee's count reaches a multiple of this.
pub(super) const CALL_PERIOD: u32 = 128;
/// These many arguments are copied whether the call has them or not, which is quicker than asking.
pub(super) const EAGER_ARGUMENTS: usize = 4;
pub const PROFILED_RECEIVERS: usize = 4;

/// A linked call.
pub struct CallSite {
    /// The resolved method. With `Dispatch::Direct`, the one that runs.
    pub method: &'static Method,
    pub dispatch: Dispatch,
    /// Passed after the call's own arguments.
    pub appendix: Option<Root>,
    pub(super) first_arguments: [u16; EAGER_ARGUMENTS],
    pub(super) later_arguments: Box<[u16]>,
    /// A class and its count.
    receivers: [[AtomicU32; 2]; PROFILED_RECEIVERS],
}

impl CallSite {
    #[inline(always)]
    pub(super) fn note_receiver(&self, receiver: ClassId) {
        for [class, count] in &self.receivers {
            let seen = class.load(Relaxed);
            if seen == receiver.0 || seen == 0 {
                class.store(receiver.0, Relaxed);
                return count.store(count.load(Relaxed).wrapping_add(1), Relaxed);
            }
        }
    }

    /// The first few receiver classes of a virtual or interface call, with counts. What is left of the
    /// op's call count went to others.
    pub fn receivers(&self) -> impl Iterator<Item = (ClassId, u32)> {
        let entries = self.receivers.iter().map(|[class, count]| (ClassId(class.load(Relaxed)), count.load(Relaxed)));
        entries.take_while(|(class, _)| class.0 != 0)
    }

    pub(super) fn forget_receivers(&self, is_dead: impl Fn(ClassId) -> bool) {
        if self.receivers().any(|seen| is_dead(seen.0)) {
            let mut kept = self.receivers().filter(|seen| !is_dead(seen.0)).collect::<Vec<_>>().into_iter();
            for [class, count] in &self.receivers {
                let seen = kept.next().unwrap_or((ClassId(0), 0));
                class.store(seen.0.0, Relaxed);
                count.store(seen.1, Relaxed);
            }
        }
    }
}

impl Op {
    #[inline(always)]
    pub(super) fn linked_site(&self) -> &'static CallSite {
        // SAFETY: `link` placed a site at `x` before it marked the op resolved, in the storage of the op's class.
        unsafe { &*(self.x() as usize as *const CallSite) }
    }

    pub fn call_site(&self) -> Option<&'static CallSite> {
        (matches!(self.opcode(), Opcode::Call(_)) && self.is_resolved()).then(|| self.linked_site())
    }
}

/// Fills a new frame's registers, noting the arguments that are null.
pub(super) fn pass_arguments(method: &Method, frame: Frame, arguments: impl Iterator<Item = u64>) {
    let mut nulls = 0;
    for (register, bits) in (0..).zip(arguments) {
        frame.set(register, bits);
        nulls |= u32::from(bits == 0) << register.min(31);
    }
    note_null_arguments(method, nulls);
    method.calls.store(method.calls.load(Relaxed).wrapping_add(1), Relaxed);
}

#[inline(always)]
pub(super) fn note_null_arguments(method: &Method, nulls: u32) {
    method.null_arguments.store(method.null_arguments.load(Relaxed) | nulls, Relaxed);
}

/// Makes the frame for the call at `op`, which is the top frame's, with nothing taken for granted.
#[inline(never)]
pub(super) fn prepare_call(thread: &Thread, frame: Frame, op: &'static Op) -> Result<Frame> {
    let caller = frame.method().expect("the frame is interpreted");
    let code = caller.running_code();
    let Instruction::Invoke(call) = code.instruction(code.pc_of(op)) else { unreachable!("the op is a call") };
    let site = op.call_site().map_or_else(|| link(thread, caller, code.pc_of(op), call), Ok)?;
    if site.method.is_static() {
        site.method.holder().initialize(thread)?;
    }
    let path = match site.dispatch {
        _ if site.appendix.is_some() => CallPath::General,
        Dispatch::Direct if call.kind.has_receiver() => CallPath::Direct,
        Dispatch::Direct if site.method.holder().is_initialized() => CallPath::Static,
        Dispatch::Direct => CallPath::General,
        Dispatch::Virtual { .. } => CallPath::Virtual,
        Dispatch::Interface { .. } => CallPath::Interface,
    };
    if path != CallPath::General {
        op.resolve(Opcode::Call(path), op.x());
    }

    let mut target = site.method;
    if call.kind.has_receiver() {
        let receiver = frame.object(site.first_arguments[0]).ok_or_else(|| thread.throw_null_pointer())?;
        if site.dispatch != Dispatch::Direct {
            site.note_receiver(receiver.class_id());
            target = thread.select(target, Some(receiver))?;
        }
    }
    op.set_y(op.y().wrapping_add(1));
    let callee = thread.push_frame_unchecked(Some(target));
    let arguments = call.arguments.iter().map(|(register, _)| frame.get(register.0));
    pass_arguments(target, callee, arguments.chain(site.appendix.map(|root| Obj::to_bits(root.get()))));
    Ok(callee)
}

fn link(thread: &Thread, caller: &'static Method, pc: Pc, call: &Call) -> Result<&'static CallSite> {
    let _doing = crate::profiler::doing(report::Activity::Linking);
    let create = || {
        let (Adapter { method, appendix }, dispatch) = resolve_target(thread, caller, call)?;
        let register = |index| call.arguments.get(index).map_or(0, |(register, _): &(classfile::Reg, _)| register.0);
        let site = CallSite {
            method,
            dispatch,
            appendix,
            first_arguments: std::array::from_fn(register),
            later_arguments: (EAGER_ARGUMENTS..call.arguments.len()).map(register).collect(),
            receivers: Default::default(),
        };
        caller.holder().storage.place(thread, site).map(u64::from)
    };
    let op = caller.running_code().op(pc);
    let site = match call.kind {
        // Each instruction is a call site of its own, and must remember its first outcome.
        InvokeKind::Dynamic => thread.resolve_once(caller.holder(), outcome_cell(thread, caller, pc)?, create)?,
        _ => thread.scope(create)?,
    };
    op.resolve(Opcode::Call(CallPath::General), site as u32);
    Ok(op.linked_site())
}

fn outcome_cell(thread: &Thread, caller: &'static Method, pc: Pc) -> Result<&'static AtomicU64> {
    let cells = &caller.running_code().outcomes;
    // A site that failed to link comes back each time that it runs.
    if let Some(cell) = cells.lock().get(&pc.0) {
        return Ok(cell.atomic_u64());
    }
    let fresh = caller.holder().storage.allocate(thread, size_of::<AtomicU64>())?;
    Ok(cells.lock().entry(pc.0).or_insert(fresh).atomic_u64())
}

fn resolve_target(thread: &Thread, caller: &'static Method, call: &Call) -> Result<(Adapter, Dispatch)> {
    let class = caller.holder();
    if call.kind == InvokeKind::Dynamic {
        return Ok((dynamic::link_call_site(thread, class, call.method)?, Dispatch::Direct));
    }
    let (mut method, member) = (class.resolve_method(thread, call.method)?, class.pool().member_ref(call.method));
    if method.is_static() != (call.kind == InvokeKind::Static) {
        let expected = if method.is_static() { "Expecting non-static" } else { "Expected static" };
        return Err(throw_incompatible(thread, format!("{expected} method '{method}'")));
    }
    if method.is_polymorphic() {
        return Ok((dynamic::link_polymorphic(thread, class, method, member.descriptor)?, Dispatch::Direct));
    }
    if call.kind == InvokeKind::Special {
        method = select_special(thread, class, class.resolve_class(thread, member.class)?, method)?;
    }
    let is_dispatched = matches!(call.kind, InvokeKind::Virtual | InvokeKind::Interface);
    Ok((Adapter { method, appendix: None }, if is_dispatched { method.dispatch } else { Dispatch::Direct }))
}

/// A call to a superclass's method starts looking at the direct superclass, whichever class it names.
fn select_special(
    thread: &Thread,
    caller: &'static Class,
    named: &'static Class,
    method: &'static Method,
) -> Result<&'static Method> {
    let is_super_call =
        !method.is_constructor() && !named.is_interface() && named != caller && caller.is_subtype_of(named);
    let start = caller.superclass.filter(|_| is_super_call).unwrap_or(named);
    let selected = start.find_method(method.name, method.descriptor).unwrap_or(method);
    if selected.is_static() {
        return Err(throw_incompatible(thread, format!("Expecting non-static method '{selected}'")));
    }
    if selected.holder().is_interface()
        && selected.holder() != start
        && crate::class::lookup::default_method(start, selected.signature).is_err()
    {
        return Err(throw_conflict(thread, selected));
    }
    Ok(selected)
}

fn throw_conflict(thread: &Thread, method: &Method) -> crate::Thrown {
    throw_incompatible(thread, format!("Conflicting default methods: {}{}", method.name, method.descriptor))
}

pub(super) enum Entered {
    /// The frame is still on top, and this is its first op.
    Interpreting(&'static Op),
    /// The frame is gone.
    Returned(u64),
}

/// Starts the method of the top frame, which holds just its arguments. An error pops the frame.
#[inline(never)]
pub(super) fn enter(thread: &Thread, frame: Frame) -> Result<Entered> {
    let caller = frame.caller();
    let entered = if frame.address().0 > thread.stack.limit.get() {
        thread.stack.top.set(caller);
        Err(thread.throw_stack_overflow())
    } else {
        start(thread, frame)
    };
    if !matches!(entered, Ok(Entered::Interpreting(_))) {
        thread.stack.top.set(caller);
        thread.check_bus_error()?;
    }
    entered
}

fn start(thread: &Thread, frame: Frame) -> Result<Entered> {
    loop {
        let method = frame.method().expect("the frame is a method's");
        if let Some(result) = method.routine.and_then(|routine| routine.call(method, frame.registers(Routine::WORDS))) {
            return Ok(Entered::Returned(result));
        }
        match method.body {
            Body::Bytecode => {
                let code = method.code(thread)?;
                thread.poll();
                let Some(entry) = tier2::method_entry(thread, frame, method) else {
                    return Ok(Entered::Interpreting(code.op(Pc(0))));
                };
                thread.pop_frame(frame);
                return tier2::run(thread, entry, frame.registers(method.parameters().len())).map(Entered::Returned);
            }
            Body::Native => return thread.scope(|| natives::call(thread, frame, method)).map(Entered::Returned),
            Body::Linker(linker) => {
                let target = linker_target(thread, frame, method, linker)?;
                frame.link(frame.caller(), Some(target));
                pass_arguments(
                    target,
                    frame,
                    (0..target.parameters().len() as u16).map(|register| frame.get(register)),
                );
            }
            Body::Abstract | Body::ConflictingDefaults | Body::Inaccessible => {
                let receiver = frame.object(0).expect("the call checked its receiver").class();
                thread.pop_frame(frame);
                return Err(throw_not_callable(thread, method, receiver));
            }
        }
    }
}

fn throw_not_callable(thread: &Thread, method: &Method, receiver: &Class) -> crate::Thrown {
    match method.body {
        Body::ConflictingDefaults => throw_conflict(thread, method),
        Body::Inaccessible => {
            thread.throw(ILLEGAL_ACCESS, format!("'{method}' implements an interface's method but is not public"))
        }
        _ => {
            let holder = method.holder();
            let (kind, spelling) =
                (if holder.is_interface() { "interface" } else { "abstract class" }, method.to_string());
            let message = format!(
                "Receiver class {receiver} does not define or inherit an implementation of the resolved method 'abstract {}' of {kind} {holder}.",
                spelling.replacen(&format!("{holder}.{}", method.name), method.name, 1)
            );
            thread.throw("java/lang/AbstractMethodError", message)
        }
    }
}

fn linker_target(thread: &Thread, frame: Frame, method: &Method, linker: Linker) -> Result<&'static Method> {
    let throwing = |throw: &dyn Fn() -> crate::Thrown| {
        thread.pop_frame(frame);
        throw()
    };
    let member = || frame.object(method.parameters().len() as u16 - 1).and_then(dynamic::member_target);
    let target =
        if linker == Linker::InvokeBasic { frame.object(0).and_then(dynamic::handle_target) } else { member() };
    let target = target
        .ok_or_else(|| throwing(&|| thread.throw("java/lang/InternalError", "a method handle is not resolved")))?;
    if matches!(linker, Linker::InvokeBasic | Linker::Static) {
        return Ok(target);
    }
    let receiver = frame.object(0).ok_or_else(|| throwing(&|| thread.throw_null_pointer()))?;
    let selected = if linker == Linker::Special { Some(target) } else { target.select(receiver.class_id()) };
    selected.ok_or_else(|| throwing(&|| thread.throw_not_implemented(receiver, target.holder())))
}
