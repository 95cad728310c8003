//! Hands a compiled frame back to the interpreter.
//!
//! Everything is first read out of the frame, which is then as good as gone. The objects that the compiler did
//! without are allocated, one interpreter frame is built for each inlined method, and the interpreter runs them to
//! the end. The result goes to the compiled frame's caller as if nothing had happened.

use hashbrown::HashMap;
use jit::NullStrategy;
use jit::abi::{self, ClassId, Leaf};
use jit::convention::UNBOXED;
use jit::metadata::{Bet, Cause, FrameTable, LOCK_CORRECTION, Progress, Source, VirtualObject};
use jit::stubs::Registers;
use report::DeoptReason;

use super::entry::{abandon_loop, finish_call};
use super::frames::{CompiledFrame, ReturnSlot};
use super::log;
use super::marshal::{self, Words};
use crate::class::{Class, Method};
use crate::heap::{Address, Root};
use crate::interpreter::{Rebuilt, RebuiltFrame, Resumption};
use crate::thread::Thread;
use crate::{Result, Value, vm};

/// Some exceptions, such as running out of memory, never get an edge to their handler, however often they are met.
const MOST_RECOMPILATIONS_FOR_A_THROW: u32 = 2;

/// Where a failed guard arrives, and an exception with no path to its handler.
pub extern "C" fn now(thread: &Thread, registers: &mut Registers) {
    let slot = ReturnSlot::of(registers);
    let frame = CompiledFrame::at(slot, Address(std::ptr::from_mut(registers) as usize)).expect("a method called");
    let table = &frame.code.frames;
    let bet = match frame.stop.cause {
        Cause::Guard(bet) if thread.has_counted_down() => Bet { reason: DeoptReason::Stress, ..bet },
        Cause::Guard(bet) => bet,
        _ => Bet { site: table.frames[frame.stop.frame as usize].site, reason: DeoptReason::Unreached },
    };
    let resumes = table.frames[frame.stop.frame as usize].site;
    let log = log::deoptimizing(frame, if bet.site.method == resumes.method { bet.site } else { resumes }, bet.reason);
    let tiering = Method::from_id(bet.site.method).tier2.tiering();
    let is_tolerated = bet.reason == DeoptReason::NullValue && vm().options.null_strategy == NullStrategy::Interpret;
    let is_kept = match frame.stop.cause {
        Cause::Exception => tiering.failures(bet.site.pc, bet.reason) >= MOST_RECOMPILATIONS_FOR_A_THROW,
        _ => is_tolerated,
    };

    // Other frames of the same code may fail the same way, which is no news.
    if frame.code.is_current() && !is_kept && bet.reason != DeoptReason::Stress {
        if !is_tolerated {
            tiering.note_failure(bet.site.pc, bet.reason);
        }
        frame.code.invalidate(bet.reason);
    }
    hand_over(thread, registers, frame, log);
}

/// Where a frame arrives when the call that it was in ends, if an assumption broke meanwhile.
pub extern "C" fn on_return(thread: &Thread, registers: &mut Registers) {
    let slot = ReturnSlot::of(registers);
    slot.restore();
    let frame = CompiledFrame::at(slot, Address(std::ptr::from_mut(registers) as usize)).expect("a method was patched");
    let reason = if frame.code.is_current() { DeoptReason::Stress } else { DeoptReason::Assumption };
    let log = log::deoptimizing(frame, frame.code.frames.frames[frame.stop.frame as usize].site, reason);
    hand_over(thread, registers, frame, log);
}

fn hand_over(thread: &Thread, registers: &mut Registers, frame: CompiledFrame, mut log: log::Deoptimization) {
    let (caller, version) = (frame.caller_slot(), frame.code.version);
    let result = thread.anchored(caller, Address(0), || {
        thread.stress_callers();
        thread.is_rebuilding.set(true);
        let rebuilt = frame.code.pinned(|| thread.scope(|| rebuild(thread, registers, frame, &mut log.objects)));
        thread.is_rebuilding.set(false);
        log.finish(thread, rebuilt.as_ref().map_or(&[], |rebuilt| &rebuilt.frames));
        if version.osr.is_none() {
            return rebuilt?.resume(thread);
        }
        abandon_loop(rebuilt?);
        Ok(0)
    });
    finish_call(thread, registers, caller, version.convention.result.as_ref(), result);
}

fn rebuild(
    thread: &Thread,
    registers: &mut Registers,
    frame: CompiledFrame,
    allocated: &mut Vec<&'static Class>,
) -> Result<Rebuilt> {
    let table = &frame.code.frames;
    let exception = thread.take_exception();
    let mut rebuilder = Rebuilder { thread, table, allocated, variables: HashMap::new(), identities: HashMap::new() };
    let layouts: Vec<_> = table.frames_at(frame.stop).collect();
    layouts.iter().flat_map(|layout| &layout.registers).for_each(|entry| rebuilder.read(frame, entry.1));
    let result = match frame.stop.cause {
        Cause::Call { result: Some(index) } if exception.is_none() => {
            let passing = std::slice::from_ref(&table.results[index as usize]);
            marshal::assemble(thread, passing, &Words::new(thread, registers).hold_all(passing))?[0]
        }
        _ => Value::Void,
    };

    let mut held = Vec::new();
    for layout in layouts.iter().rev() {
        let mut values = layout.registers.iter().map(|entry| rebuilder.value(entry.1)).collect::<Result<Vec<_>>>()?;
        let registers = layout.registers.iter().take_while(|entry| entry.0 != LOCK_CORRECTION).count();
        for &[object, count] in values.split_off(registers).as_chunks().0 {
            correct_lock(thread, object, count)?;
        }
        held.push((layout, values));
    }
    let frames = held.into_iter().map(|(layout, values)| {
        let method = Method::from_id(layout.site.method);
        let mut registers = vec![0; method.running_code().decoded.register_count.into()];
        layout.registers.iter().zip(values).for_each(|(entry, value)| registers[usize::from(entry.0.0)] = value.bits());
        RebuiltFrame { method, pc: layout.site.pc, registers }
    });
    let innermost = layouts[0];
    // An allocation that the compiler moved may have failed where the program cannot: it is then simply retried.
    let can_throw = Method::from_id(innermost.site.method).running_code().instruction(innermost.site.pc).can_throw();
    let resumption = match exception.filter(|_| can_throw) {
        Some(exception) => {
            thread.set_exception(Some(exception.obj()));
            Resumption::Threw
        }
        None if innermost.progress == Progress::During => Resumption::Completed(result.bits()),
        None => Resumption::Execute,
    };
    Ok(Rebuilt { frames: frames.collect(), resumption })
}

/// Locks `object` `count` more times, or fewer.
fn correct_lock(thread: &Thread, object: Value, count: Value) -> Result<()> {
    let (Some(object), count) = (object.handle(), count.bits() as i32) else { return Ok(()) };
    (0..count).try_for_each(|_| thread.lock(object.obj()))?;
    (count..0).try_for_each(|_| thread.unlock(object.obj()))
}

struct Rebuilder<'a> {
    thread: &'a Thread,
    table: &'a FrameTable,
    allocated: &'a mut Vec<&'static Class>,
    variables: HashMap<Source, Value>,
    identities: HashMap<u32, Value>,
}

impl Rebuilder<'_> {
    fn read(&mut self, frame: CompiledFrame, source: Source) {
        match source {
            Source::Bits(_) | Source::Object(_) => {}
            Source::Variable(variable, kind) => {
                let word = frame.address_of(self.table.locate(frame.stop, variable)).load();
                self.variables.insert(source, marshal::hold(self.thread, kind, word));
            }
            Source::UpperLane(variable, kind) => {
                let size = abi::size_of_type(kind.basic_type());
                let address = frame.address_of(self.table.locate(frame.stop, variable)) + size as usize;
                self.variables.insert(source, Value::Long(address.load_sized(size) as i64));
            }
            Source::Computed(index) => {
                self.table.formulas[index as usize].operands.iter().for_each(|&operand| self.read(frame, operand));
            }
            Source::Virtual(index) => {
                let object = &self.table.objects[index as usize];
                let extra =
                    object.identity.map(|identity| identity.locks).into_iter().chain([object.handle, object.class]);
                object.fields.iter().map(|field| field.2).chain(extra).for_each(|part| self.read(frame, part));
            }
        }
    }

    fn value(&mut self, source: Source) -> Result<Value> {
        let object = match source {
            Source::Bits(bits) => return Ok(Value::Long(bits as i64)),
            Source::Object(object) => return Ok(Root::at(object.0).handle().into()),
            Source::Variable(..) | Source::UpperLane(..) => return Ok(self.variables[&source]),
            Source::Computed(index) => {
                let formula = &self.table.formulas[index as usize];
                let operands = formula.operands.iter().map(|&operand| self.value(operand).map(Value::bits));
                return Ok(Value::Long(formula.evaluate(&operands.collect::<Result<Vec<_>>>()?) as i64));
            }
            Source::Virtual(index) => &self.table.objects[index as usize],
        };
        let handle = self.value(object.handle)?;
        if handle.bits() != UNBOXED {
            return Ok(handle);
        }
        let Some(identity) = object.identity else { return self.allocate(object) };
        if let Some(&value) = self.identities.get(&identity.number) {
            return Ok(value);
        }
        let value = self.allocate(object)?;
        self.identities.insert(identity.number, value);
        correct_lock(self.thread, value, self.value(identity.locks)?)?;
        Ok(value)
    }

    /// An object that refers to itself is never virtual, so its fields can come first.
    fn allocate(&mut self, object: &VirtualObject) -> Result<Value> {
        let class = Class::from_id(ClassId(self.value(object.class)?.bits() as u32));
        let is_own = |&&(offset, ty, _): &&(u32, _, _)| {
            let leaf = Leaf { offset: offset - abi::HEADER_SIZE, ty };
            class.value.as_ref().is_none_or(|layout| layout.leaves.contains(&leaf))
        };
        let own = || object.fields.iter().filter(is_own);
        let fields = own().map(|field| self.value(field.2)).collect::<Result<Vec<_>>>()?;
        self.allocated.push(class);
        let allocated = match object.length {
            Some(length) => self.thread.allocate_array(class, length as i32)?,
            None => self.thread.allocate_instance(class)?,
        };
        own().zip(fields).for_each(|(&(offset, ty, _), value)| allocated.at(offset).store_bits(ty, value.bits()));
        Ok(self.thread.handle(allocated).into())
    }
}
