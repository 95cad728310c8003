//! A kernel as AVX2 instructions on numbered vectors, and registers for them.
//!
//! An instruction whose operands do not change goes before the loop, and one that repeats another is not made.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::shuffle::{LOAD, STORE};
use crate::abi::Transfer;
use crate::x64::assembler::Vex;

/// The position of an instruction, which stands for its result.
pub type Vector = usize;

/// All sixteen: the scratch register is free within a kernel.
const REGISTERS: u8 = 16;
/// Vectors are spilled to the thread's transfer area, which is free between calls.
pub const SPILLED_WORDS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Vector(Vector),
    /// Eight bytes.
    Constant(u64),
    Memory {
        stream: usize,
        offset: i32,
    },
    /// An operand of the node.
    Input(usize),
    /// An invariant that has no register.
    Spilled(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    Compute {
        vex: Vex,
        first: Option<Vector>,
        second: Operand,
        immediate: Option<u8>,
    },
    Blend {
        mask: Vector,
        if_so: Vector,
        if_not: Vector,
    },
    /// `extension` is the opcode's.
    Shift {
        vex: Vex,
        extension: u8,
        source: Vector,
        distance: u8,
    },
    UpperHalf(Vector),
    /// Starts as a copy, and changes from pass to pass.
    Variable(Vector),
    Assign {
        variable: Vector,
        source: Vector,
    },
    Store {
        vex: Vex,
        source: Vector,
        mask: Option<Vector>,
        to: Operand,
    },
    Leave(Vector),
    /// Moves the first lane to the result of a reduction.
    Output {
        vex: Vex,
        source: Vector,
        reduction: usize,
    },
}

impl Instruction {
    fn uses_mut(&mut self) -> impl Iterator<Item = &mut Vector> {
        let uses = match self {
            Self::Compute { first, second: Operand::Vector(second), .. } => [first.as_mut(), Some(second), None],
            Self::Compute { first, .. } => [first.as_mut(), None, None],
            Self::Blend { mask, if_so, if_not } => [mask, if_so, if_not].map(Some),
            Self::Assign { variable, source } => [Some(variable), Some(source), None],
            Self::Store { source, mask, .. } => [Some(source), mask.as_mut(), None],
            Self::Shift { source, .. }
            | Self::UpperHalf(source)
            | Self::Variable(source)
            | Self::Leave(source)
            | Self::Output { source, .. } => [Some(source), None, None],
        };
        uses.into_iter().flatten()
    }

    fn uses(mut self) -> impl Iterator<Item = Vector> {
        self.uses_mut().map(|used| *used).collect::<SmallVec<Vector, 3>>().into_iter()
    }

    pub fn has_result(self) -> bool {
        !matches!(self, Self::Assign { .. } | Self::Store { .. } | Self::Leave(_) | Self::Output { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    /// Runs even if no pass is made, so it reads no array.
    Always,
    Before,
    Loop,
    After,
}

pub struct Program {
    pub instructions: Vec<(Instruction, Phase)>,
    /// Where an instruction goes unless it can go earlier.
    pub phase: Phase,
    /// For each stream, whether its pointer stands still.
    is_still: Vec<bool>,
    known: HashMap<(Instruction, Phase), Vector>,
}

impl Program {
    pub fn new(streams: &[i32]) -> Self {
        let is_still = streams.iter().map(|&step| step == 0).collect();
        Self { instructions: Vec::new(), phase: Phase::Loop, is_still, known: HashMap::new() }
    }

    pub fn add(&mut self, instruction: Instruction) -> Vector {
        let ready = |vector: Vector| match self.instructions[vector] {
            (Instruction::Variable(_), _) => Phase::Loop,
            (_, phase) => phase,
        };
        let phase = match instruction {
            Instruction::Variable(_) => Phase::Always,
            _ if self.phase != Phase::Loop || !instruction.has_result() => self.phase,
            Instruction::Compute { second: Operand::Memory { stream, .. }, .. } if !self.is_still[stream] => {
                Phase::Loop
            }
            _ => instruction.uses().map(ready).fold(Phase::Before, Phase::max),
        };
        if let Instruction::Store { .. } = instruction {
            self.known
                .retain(|known, _| !matches!(known.0, Instruction::Compute { second: Operand::Memory { .. }, .. }));
        }
        let next = self.instructions.len();
        let is_shared = instruction.has_result() && !matches!(instruction, Instruction::Variable(_));
        let vector = if is_shared { *self.known.entry((instruction, phase)).or_insert(next) } else { next };
        if vector == next {
            self.instructions.push((instruction, phase));
        }
        vector
    }

    /// The same program with registers for only the `kept` most used invariants.
    pub fn spilling(&self, kept: usize) -> Option<Self> {
        let mut counts = vec![0; self.instructions.len()];
        let in_loop = self.instructions.iter().filter(|entry| entry.1 == Phase::Loop).flat_map(|entry| entry.0.uses());
        in_loop.filter(|&used| self.instructions[used].1 == Phase::Before).for_each(|used| counts[used] += 1);
        let mut spilled: Vec<Vector> = (0..counts.len()).filter(|&vector| counts[vector] > 0).collect();
        spilled.sort_by_key(|&vector| counts[vector]);
        spilled.truncate(spilled.len().saturating_sub(kept));
        (spilled.len() * SPILLED_WORDS <= Transfer::WORDS).then_some(())?;
        let place = |vector: Vector| spilled.iter().position(|&other| other == vector).map(Operand::Spilled);

        let (mut instructions, mut renamed) = (Vec::new(), Vec::new());
        for (vector, &(mut instruction, phase)) in self.instructions.iter().enumerate() {
            if let (Instruction::Compute { second, .. }, Phase::Loop) = (&mut instruction, phase)
                && let Operand::Vector(used) = *second
            {
                *second = place(used).unwrap_or(*second);
            }
            for used in instruction.uses_mut() {
                *used = place(*used).filter(|_| phase == Phase::Loop).map_or(renamed[*used], |second| {
                    instructions
                        .push((Instruction::Compute { vex: LOAD, first: None, second, immediate: None }, phase));
                    instructions.len() - 1
                });
            }
            let source = instructions.len();
            renamed.push(source);
            instructions.push((instruction, phase));
            let spill = |to| (Instruction::Store { vex: STORE.on_ymm(), source, mask: None, to }, phase);
            instructions.extend(place(vector).map(spill));
        }
        Some(Self { instructions, ..Self::new(&[]) })
    }

    /// The instructions that matter in the order in which they run, and the register of each, if there are enough.
    pub fn allocate(&self) -> Option<(Vec<Vector>, Vec<u8>)> {
        let count = self.instructions.len();
        let mut is_needed = vec![false; count];
        for (vector, &(instruction, _)) in self.instructions.iter().enumerate().rev() {
            is_needed[vector] |= !instruction.has_result();
            instruction.uses().for_each(|used| is_needed[used] |= is_needed[vector]);
        }
        let mut order: Vec<Vector> = (0..count).filter(|&vector| is_needed[vector]).collect();
        order.sort_by_key(|&vector| self.instructions[vector].1);
        let loop_end = order.partition_point(|&vector| self.instructions[vector].1 <= Phase::Loop);
        // The position of the first instruction whose result may take its register.
        let mut free_from = vec![0; count];
        for (position, &user) in order.iter().enumerate() {
            let (instruction, phase) = self.instructions[user];
            for used in instruction.uses() {
                let is_kept = phase == Phase::Loop && self.instructions[used].1 < phase;
                free_from[used] = if is_kept { loop_end } else { position };
            }
        }
        let (mut registers, mut busy_until) = (vec![0; count], [0; REGISTERS as usize]);
        for (position, &vector) in order.iter().enumerate().filter(|entry| self.instructions[*entry.1].0.has_result()) {
            // The highest first, since scalars prefer the lowest.
            let register = (0..REGISTERS).rfind(|&register| busy_until[usize::from(register)] <= position)?;
            (registers[vector], busy_until[usize::from(register)]) = (register, free_from[vector]);
        }
        Some((order, registers))
    }
}
