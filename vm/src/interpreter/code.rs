//! A method made ready to interpret.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Release;

use classfile::{BasicType, Bci, BinaryOp, Decoded, Instruction, Kind, Liveness, Operand, Pc, Reg};
use jit::abi::ClassId;
use parking_lot::Mutex;

use super::op::{CallPath, Op, Opcode};
use super::switch::SwitchTable;
use crate::Result;
use crate::class::{Class, Method};
use crate::heap::Address;
use crate::thread::Thread;
use crate::thread::stack::HEADER_REGISTERS;

pub struct Code {
    pub decoded: Decoded,
    ops: Box<[Op]>,
    liveness: OnceLock<Liveness>,
    /// The first outcome of linking each `invokedynamic`.
    pub(super) outcomes: Mutex<BTreeMap<u32, Address>>,
    /// Iterations of all the method's loops, in steps of a few hundred. Each loop's own are its branches'.
    pub iterations: AtomicU32,
}

impl Method {
    /// Decodes a method that has bytecode, the first time.
    pub fn code(&'static self, thread: &Thread) -> Result<&'static Code> {
        if let Some(code) = self.code.get() {
            return Ok(code);
        }
        let _doing = crate::profiler::doing(report::Activity::Linking);
        let member = self.member.expect("a method with bytecode has a declaration");
        let decoded = self.holder().pool().decode(member).map_err(|error| thread.throw_class_error(error))?;
        let ops = (0..decoded.instructions.len())
            .map(|index| encode(thread, self.holder(), &decoded, index))
            .collect::<Result<_>>()?;
        let code =
            Code { decoded, ops, liveness: OnceLock::new(), outcomes: Mutex::default(), iterations: AtomicU32::new(0) };
        if self.code.set(Box::new(code)).is_ok() {
            crate::tier2::method_decoded(self);
        }
        Ok(self.running_code())
    }

    /// The code of a method that has run.
    #[inline]
    pub fn running_code(&'static self) -> &'static Code {
        self.code.get().expect("the method has been decoded")
    }

    /// Lets interpreted callers go straight to the first op, or makes them ask tier 2.
    pub fn set_interpreted(&'static self, is_interpreted: bool) {
        let first = self.running_code().ops.as_ptr().cast_mut();
        self.interpreter_entry.store(if is_interpreted { first } else { std::ptr::null_mut() }, Release);
    }
}

impl Code {
    pub fn op(&self, pc: Pc) -> &Op {
        &self.ops[pc.0 as usize]
    }

    pub fn instruction(&self, pc: Pc) -> &Instruction {
        &self.decoded.instructions[pc.0 as usize]
    }

    pub fn pc_of(&self, op: &Op) -> Pc {
        Pc(((std::ptr::from_ref(op) as usize - self.ops.as_ptr() as usize) / size_of::<Op>()) as u32)
    }

    pub fn bci_of(&self, op: &Op) -> Bci {
        self.decoded.bcis[self.pc_of(op).0 as usize]
    }

    /// `None` unless one of the method's ops is there.
    pub fn bci_at_address(&self, address: usize) -> Option<Bci> {
        self.decoded.bcis.get(address.checked_sub(self.ops.as_ptr() as usize)? / size_of::<Op>()).copied()
    }

    pub fn liveness(&self) -> &Liveness {
        self.liveness.get_or_init(|| Liveness::of(&self.decoded))
    }

    /// Takes classes out of the profile, before their ids are used again. The world is stopped.
    pub fn forget_classes(&self, is_dead: impl Fn(ClassId) -> bool) {
        for (op, instruction) in self.ops.iter().zip(&self.decoded.instructions) {
            match instruction {
                Instruction::Invoke(_) => {
                    op.call_site().inspect(|site| site.forget_receivers(&is_dead));
                }
                Instruction::CheckCast { .. }
                | Instruction::InstanceOf { .. }
                | Instruction::ArrayLoad { ty: BasicType::Ref, .. }
                | Instruction::ArrayStore { ty: BasicType::Ref, .. }
                    if op.seen_class().is_some_and(&is_dead) =>
                {
                    op.set_y(0)
                }
                _ => {}
            }
        }
    }

    pub fn frame_registers(&self) -> usize {
        frame_registers(&self.decoded)
    }
}

/// With one more than the method uses, which takes the result of a call that has none.
fn frame_registers(method: &Decoded) -> usize {
    usize::from(method.register_count) + 1
}

pub(super) fn distance(from: usize, to: Pc) -> i32 {
    (to.0 as i32 - from as i32) * size_of::<Op>() as i32
}

fn encode(thread: &Thread, holder: &Class, method: &Decoded, index: usize) -> Result<Op> {
    let scratch = Reg(method.register_count);
    let op = |opcode, registers: &[Reg], x| {
        Op::new(opcode, std::array::from_fn(|n| registers.get(n).map_or(0, |it| it.0)), x, 0)
    };
    let with_wide = |opcode, Reg(a), wide: u32, x| Op::new(opcode, [a, wide as u16, (wide >> 16) as u16], x, 0);
    Ok(match method.instructions[index] {
        Instruction::Constant { dst, bits, .. } => {
            Op::new(Opcode::Constant, [dst.0, 0, 0], bits as u32, (bits >> 32) as u32)
        }
        Instruction::Move { dst, src, .. } => op(Opcode::Move, &[dst, src], 0),
        Instruction::Binary { dst, kind, op: operation, left, right } => {
            let opcode = Opcode::Binary { kind, op: operation, is_immediate: matches!(right, Operand::Immediate(_)) };
            let jumps_next = matches!(method.instructions[index + 1], Instruction::Jump { .. });
            match right {
                Operand::Reg(right) => op(opcode, &[dst, left, right], 0),
                Operand::Immediate(right) if jumps_next && (kind, operation) == (Kind::Int, BinaryOp::Add) => {
                    op(Opcode::IncrementAndJump, &[dst, left], right as u32)
                }
                Operand::Immediate(right) => op(opcode, &[dst, left], right as u32),
            }
        }
        Instruction::Negate { dst, kind, src } => op(Opcode::Negate(kind), &[dst, src], 0),
        Instruction::Convert { dst, from, to, src } => op(Opcode::Convert(from, to), &[dst, src], 0),
        Instruction::Jump { target } => op(Opcode::Jump, &[], distance(index, target) as u32),
        Instruction::Branch { kind, condition, left, right, target } => {
            let (is_immediate, right) = match right {
                Operand::Reg(right) => (false, right.0.into()),
                Operand::Immediate(right) => (true, right as u32),
            };
            with_wide(Opcode::Branch { kind, condition, is_immediate }, left, right, distance(index, target) as u32)
        }
        Instruction::Switch { key, ref table } => {
            op(Opcode::Switch, &[key], holder.storage.place(thread, SwitchTable::new(index, table))?)
        }
        Instruction::Return { value } => {
            let is_reference = value.is_some_and(|(_, kind)| kind == Kind::Ref);
            op(Opcode::Return { is_reference }, &[value.map_or(scratch, |(register, _)| register)], 0)
        }
        Instruction::Catch { dst } => op(Opcode::Catch, &[dst], 0),
        Instruction::Invoke(ref call) => {
            let (dst, callee) =
                (call.result.map_or(scratch, |(dst, _)| dst), frame_registers(method) + HEADER_REGISTERS);
            with_wide(Opcode::Call(CallPath::General), dst, callee as u32, 0)
        }
        Instruction::ArrayLoad { dst, ty, array, index } => op(Opcode::ArrayLoad(ty), &[dst, array, index], 0),
        Instruction::ArrayStore { src, ty, array, index } => op(Opcode::ArrayStore(ty), &[src, array, index], 0),
        Instruction::ArrayLength { dst, array } => op(Opcode::ArrayLength, &[dst, array], 0),
        Instruction::NewPrimitiveArray { dst, element, length } => {
            op(Opcode::NewArray, &[dst, length], Class::primitive_array(element).id.0)
        }
        Instruction::MonitorEnter { object } => op(Opcode::MonitorEnter, &[object], 0),
        Instruction::MonitorExit { object } => op(Opcode::MonitorExit, &[object], 0),
        Instruction::GetField { dst: a, object: b, .. }
        | Instruction::PutField { src: a, object: b, .. }
        | Instruction::NewReferenceArray { dst: a, length: b, .. }
        | Instruction::InstanceOf { dst: a, object: b, .. } => op(Opcode::General, &[a, b], 0),
        Instruction::CheckCast { object, .. } => op(Opcode::General, &[scratch, object], 0),
        Instruction::LoadConstant { dst: a, .. }
        | Instruction::GetStatic { dst: a, .. }
        | Instruction::PutStatic { src: a, .. }
        | Instruction::New { dst: a, .. }
        | Instruction::NewMultiArray { dst: a, .. }
        | Instruction::Throw { exception: a } => op(Opcode::General, &[a], 0),
    })
}
