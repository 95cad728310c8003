//! Vectorized loops. To the register allocator a kernel is one instruction, which clobbers the vectors that it uses.

mod arithmetic;
mod program;
mod select;
mod shuffle;

use dynasm::dynasm;
use regalloc2::{OperandConstraint, OperandPos};

use self::arithmetic::packed;
use self::program::{Instruction, Operand, Phase, Program, SPILLED_WORDS, Vector};
use self::shuffle::LOAD;
use super::assembler::{Alu, Cc, FLOAT_SCRATCH, Label, Rm, SCRATCH, Size};
use super::emit::Emitter;
use super::lower::Lowering;
use super::machine::{Slot, float};
use crate::ir::{Kernel, KernelId, Value};

/// The size that the unrolled loop of a kernel may reach.
const MOST_INSTRUCTIONS: usize = 32;
const MOST_COPIES: usize = 4;
/// How many invariants to keep in registers, in the order tried.
const INVARIANTS_KEPT: [usize; 5] = [16, 11, 8, 4, 0];

struct Plan {
    program: Program,
    order: Vec<Vector>,
    registers: Vec<u8>,
    width: i32,
    streams: Vec<i32>,
}

/// The number of instructions in the loop of a kernel, unless it needs too many registers.
pub fn cost(kernel: &Kernel) -> Option<usize> {
    Plan::of(kernel).map(|plan| plan.instructions(Phase::Loop).count())
}

/// Where a kernel finds its operands and leaves its results.
struct Places {
    inputs: Vec<Rm>,
    pointers: Vec<Rm>,
    outputs: Vec<Option<Rm>>,
    done: Label,
}

impl Plan {
    fn of(kernel: &Kernel) -> Option<Self> {
        let whole = select::select(kernel);
        INVARIANTS_KEPT.into_iter().find_map(|kept| {
            let program = whole.spilling(kept)?;
            let (order, registers) = program.allocate()?;
            Some(Self { program, order, registers, width: kernel.width as i32, streams: kernel.streams.clone() })
        })
    }

    fn instructions(&self, phase: Phase) -> impl Iterator<Item = (Vector, Instruction)> {
        let in_phase = self.order.iter().filter(move |&&vector| self.program.instructions[vector].1 == phase);
        in_phase.map(|&vector| (vector, self.program.instructions[vector].0))
    }

    /// The scratch register counts the passes that are left.
    fn encode(&self, e: &mut Emitter, places: &Places) {
        e.mov(Size::Dword, SCRATCH, places.inputs[0]);
        self.phase(e, places, Phase::Always, 0);
        e.alu_immediate(Alu::Cmp, Size::Dword, SCRATCH, self.width);
        e.jump_if(Cc::LT, places.done);
        for (&pointer, &start) in places.pointers.iter().zip(&places.inputs[Kernel::FIRST_POINTER..]) {
            e.mov(Size::Qword, pointer, start);
        }
        self.phase(e, places, Phase::Before, 0);
        let copies = (MOST_INSTRUCTIONS / self.instructions(Phase::Loop).count().max(1)).min(MOST_COPIES);
        if copies > 1 {
            self.repeat(e, places, 1 << copies.ilog2());
        }
        self.repeat(e, places, 1);
        e.bind(places.done);
        self.phase(e, places, Phase::After, 0);
        // Library code that uses the older instructions is slow while the upper halves are in use.
        dynasm!(e; .arch x64; vzeroupper);
    }

    fn repeat(&self, e: &mut Emitter, places: &Places, copies: i32) {
        let (end, passes) = (e.label(), self.width * copies);
        let can_leave = self.instructions(Phase::Loop).any(|entry| matches!(entry.1, Instruction::Leave(_)));
        e.alu_immediate(Alu::Cmp, Size::Dword, SCRATCH, passes);
        e.jump_if(Cc::LT, end);
        e.align_to(16);
        let top = e.here();
        for copy in 0..copies {
            self.phase(e, places, Phase::Loop, copy * self.width);
            if can_leave || copy == 0 {
                e.alu_immediate(Alu::Sub, Size::Dword, SCRATCH, if can_leave { self.width } else { passes });
            }
        }
        for (&pointer, &step) in places.pointers.iter().zip(&self.streams).filter(|stream| *stream.1 != 0) {
            e.alu_immediate(Alu::Add, Size::Qword, pointer, step * passes);
        }
        e.alu_immediate(Alu::Cmp, Size::Dword, SCRATCH, passes);
        e.jump_if(Cc::GE, top);
        e.bind(end);
    }

    /// `ahead` is how many passes the pointers are behind.
    fn phase(&self, e: &mut Emitter, places: &Places, phase: Phase, ahead: i32) {
        let register = |vector: Vector| Rm::Reg(self.registers[vector]);
        let place = |e: &mut Emitter, operand: Operand| match operand {
            Operand::Vector(vector) => register(vector),
            Operand::Constant(bits) => e.constant(bits),
            Operand::Spilled(slot) => Emitter::transfer((slot * SPILLED_WORDS) as u16),
            Operand::Input(operand) => places.inputs[operand],
            Operand::Memory { stream, offset } => {
                places.pointers[stream].at((offset + ahead * self.streams[stream]) as usize)
            }
        };
        for (vector, instruction) in self.instructions(phase) {
            let result = register(vector);
            match instruction {
                Instruction::Compute { vex, first, second, immediate } => {
                    let second = place(e, second);
                    e.vex(vex, result, first.map(register), second, immediate.as_slice());
                }
                Instruction::Blend { mask, if_so, if_not } => {
                    e.vex(
                        packed(3, 0x4a),
                        result,
                        Some(register(if_not)),
                        register(if_so),
                        &[self.registers[mask] << 4],
                    );
                }
                Instruction::Shift { vex, extension, source, distance } => {
                    e.vex(vex, Rm::Reg(extension), Some(result), register(source), &[distance]);
                }
                Instruction::UpperHalf(source) => e.vex(packed(3, 0x39), register(source), None, result, &[1]),
                Instruction::Variable(source) => e.vex(LOAD, result, None, register(source), &[]),
                Instruction::Assign { variable, source } => {
                    e.vex(LOAD, register(variable), None, register(source), &[])
                }
                Instruction::Store { vex, source, mask, to } => {
                    let to = place(e, to);
                    e.vex(vex, register(source), mask.map(register), to, &[]);
                }
                Instruction::Leave(mask) => {
                    e.vex(packed(2, 0x0e), register(mask), None, register(mask), &[]);
                    e.jump_if(Cc::NE, places.done);
                }
                Instruction::Output { vex, source, reduction } => {
                    places.outputs[reduction].inspect(|&output| e.vex(vex, register(source), None, output, &[]));
                }
            }
        }
    }
}

impl Lowering<'_> {
    pub fn kernel(&mut self, id: KernelId, args: &[Value]) {
        let kernel = &self.graph.kernels[id];
        let plan = Plan::of(kernel).expect("`vectorize` has asked for its cost");
        let inputs: Vec<Slot> =
            args.iter().map(|&arg| self.input(arg, OperandConstraint::Any, OperandPos::Late)).collect();
        let pointers: Vec<Slot> = kernel.streams.iter().map(|_| self.temporary(None)).collect();
        let mut outputs = vec![None; kernel.reductions.len()];
        for (index, value) in self.results.remove(&self.node).unwrap_or_default() {
            outputs[usize::from(index)] = Some(self.output(value, OperandConstraint::Reg, OperandPos::Late));
        }
        let left = self.def();
        let used = plan.order.iter().filter(|&&vector| plan.program.instructions[vector].0.has_result());
        self.clobbers =
            used.map(|&vector| plan.registers[vector]).filter(|&n| n != FLOAT_SCRATCH.number()).map(float).collect();
        self.emit(move |e, r| {
            let assigned = |slots: &[Slot]| slots.iter().map(|&slot| r[slot]).collect();
            let outputs = outputs.iter().map(|output| output.map(|slot| r[slot])).collect();
            let places = Places { inputs: assigned(&inputs), pointers: assigned(&pointers), outputs, done: e.label() };
            plan.encode(e, &places);
            e.mov(Size::Dword, r[left], SCRATCH);
        });
    }
}
