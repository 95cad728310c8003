//! The services that compiled code calls on.

use std::sync::atomic::Ordering::Relaxed;

use classfile::{BinaryOp, Kind, arithmetic};
use jit::abi::{ClassId, MethodId};
use jit::convention::Helper;
use jit::host::LeafFunction;
use jit::stubs::Registers;
use report::DeoptReason;

use super::frames::{CompiledFrame, ReturnSlot};
use crate::class::{Class, Method, dynamic};
use crate::exceptions::Fault;
use crate::heap::{Address, Obj};
use crate::thread::Thread;
use crate::{Result, arrays, values};

pub extern "C" fn serve(thread: &Thread, registers: &mut Registers) {
    let helper = Helper::from_repr(registers.general[Registers::HELPER] as u32).expect("compiled code names a helper");
    let slot = ReturnSlot::of(registers);
    // The collector updates the saved registers through this address.
    let saved = Address(std::ptr::from_mut(registers) as usize);
    match thread.anchored(slot, saved, || thread.scope(|| run(thread, helper, slot))) {
        Ok(result) => (saved + Registers::HELPER * size_of::<u64>()).store(result),
        Err(_) => slot.throw(),
    }
}

fn run(thread: &Thread, helper: Helper, slot: ReturnSlot) -> Result<u64> {
    let word = |index: usize| thread.context.transfer.0[index].get();
    let int = |index| word(index) as i32;
    let class = |index| Class::from_id(ClassId(word(index) as u32));
    let object = |index| Obj::from_bits(word(index)).expect("compiled code has checked for null");
    match helper {
        Helper::Safepoint => {
            if thread.has_counted_down() {
                thread.stress_safepoint();
            }
            if thread.has_bus_error.load(Relaxed) {
                super::forget_loads(thread);
            }
            thread.poll();
            Ok(0)
        }
        Helper::New => {
            let object = thread.register_finalizer(thread.allocate_instance(class(0))?)?;
            // It may not be young, and the stores that initialize it mark no card.
            object.at(0).mark_cards(object.size());
            Ok(object.bits())
        }
        Helper::NewArray => thread.allocate_array(class(0), int(1)).map(Obj::bits),
        Helper::NewMultiArray => {
            let lengths: Vec<i32> = (2..2 + int(1) as usize).map(int).collect();
            arrays::new_multi(thread, class(0), &lengths).map(Obj::bits)
        }
        Helper::MonitorEnter => thread.lock(object(0)).map(|()| 0),
        Helper::MonitorExit => thread.unlock(object(0)).map(|()| 0),
        Helper::Initialize => {
            // The caller was compiled while the initializer ran, and can now do without the check.
            if class(0).is_initialized() {
                CompiledFrame::at(slot, Address(0)).map(|caller| caller.code.invalidate(DeoptReason::Unresolved));
            }
            class(0).initialize(thread).map(|()| 0)
        }
        Helper::LoadElement => arrays::load(thread, object(0), int(1) as usize).map(Obj::to_bits),
        Helper::StoreElement => arrays::store(thread, object(0), int(1) as usize, Obj::from_bits(word(2))).map(|()| 0),
        Helper::ClaimZone => {
            let offset = word(1) as usize;
            values::claim_zones(thread, thread.handle(object(0)), offset..offset + 1);
            Ok(0)
        }
        Helper::Substitutable => Ok(values::same(word(0), word(1)).into()),
        Helper::Version => {
            let record = Method::from_id(MethodId(word(0) as u32)).dispatched_version(word(1) as u32);
            record.map(|record| record.0.into()).ok_or_else(|| thread.throw_out_of_memory("Metaspace"))
        }
        Helper::ThrowStackOverflow => Err(thread.throw_stack_overflow()),
        Helper::NullPointer => thread.new_fault(Fault::NullPointer).map(Obj::bits),
        Helper::ThrowNullField => {
            let field = class(0).fields.iter().find(|field| field.is_null_restricted && field.offset == int(1) as u32);
            Err(field.expect("compiled code names a field").refuse_null(thread))
        }
        Helper::DivisionByZero => thread.new_fault(Fault::DivisionByZero).map(Obj::bits),
        Helper::OutOfBounds => thread.new_fault(Fault::OutOfBounds(int(0), int(1) as usize)).map(Obj::bits),
        Helper::ClassCast => thread.new_fault(Fault::ClassCast(object(0).class(), class(1))).map(Obj::bits),
        Helper::ThrowNotImplemented => Err(thread.throw_not_implemented(object(0), class(1))),
    }
}

pub fn leaf_function(function: LeafFunction) -> usize {
    match function {
        LeafFunction::FloatRemainder => float_remainder as *const () as usize,
        LeafFunction::DoubleRemainder => double_remainder as *const () as usize,

        LeafFunction::MemberTarget => member_target as *const () as usize,
        LeafFunction::TryArrayCopy => try_array_copy as *const () as usize,
        LeafFunction::MoveBytes => move_bytes as *const () as usize,
        LeafFunction::Routine(routine) => routine.address,
    }
}

extern "C" fn float_remainder(left: f32, right: f32) -> f32 {
    let bits = arithmetic::binary(BinaryOp::Rem, Kind::Float, left.to_bits().into(), right.to_bits().into());
    bits.map_or(f32::NAN, |bits| f32::from_bits(bits as u32))
}

extern "C" fn double_remainder(left: f64, right: f64) -> f64 {
    arithmetic::binary(BinaryOp::Rem, Kind::Double, left.to_bits(), right.to_bits()).map_or(f64::NAN, f64::from_bits)
}

extern "C" fn member_target(member: Option<Obj>, dispatches_on: Option<Obj>) -> u32 {
    let method = member.and_then(dynamic::member_target);
    let selected =
        method.and_then(|method| dispatches_on.map_or(Some(method), |receiver| method.select(receiver.class_id())));
    selected.map_or(0, |method| method.id.0)
}

extern "C" fn try_array_copy(source: Option<Obj>, from: i32, destination: Option<Obj>, to: i32, length: i32) -> u32 {
    source
        .zip(destination)
        .is_some_and(|(source, destination)| arrays::try_copy(source, from, destination, to, length))
        .into()
}

extern "C" fn move_bytes(from: Address, to: Address, bytes: usize) {
    to.copy_elements_from(from, bytes);
}
