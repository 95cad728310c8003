//! Machine instructions before registers are chosen: their operands, and a closure that encodes them afterwards.

use std::ops::{Index, Range};
use std::rc::Rc;

use regalloc2::{Allocation, Block, Inst, InstRange, MachineEnv, Operand, PReg, PRegSet, RegClass, VReg};
use smallvec::SmallVec;

use super::assembler::{RSP, Rm, THREAD};
use super::emit::Emitter;
use crate::metadata::{Cause, Location, Origin, Variable};

pub const WORD: usize = size_of::<u64>();

pub fn general(number: u8) -> PReg {
    PReg::new(number.into(), RegClass::Int)
}

pub fn float(number: u8) -> PReg {
    PReg::new(number.into(), RegClass::Float)
}

fn set_of(generals: &[u8], floats: Range<u8>) -> PRegSet {
    generals.iter().copied().map(general).chain(floats.map(float)).collect()
}

pub fn allocatable() -> PRegSet {
    set_of(&[0, 1, 2, 3, 5, 6, 7, 8, 9, 10, 12, 13, 14], 0..15)
}

pub fn clobbered_by_c() -> PRegSet {
    set_of(&[0, 1, 2, 6, 7, 8, 9, 10], 0..15)
}

pub fn environment() -> MachineEnv {
    let none = PRegSet::empty();
    MachineEnv {
        preferred_regs_by_class: [allocatable(), none, none],
        non_preferred_regs_by_class: [none; 3],
        scratch_by_class: [Some(general(11)), Some(float(15)), None],
        fixed_stack_slots: Vec::new(),
    }
}

pub fn place_of(allocation: Allocation) -> Rm {
    match allocation.as_reg() {
        Some(register) => Rm::Reg(register.hw_enc() as u8),
        None => RSP.at(allocation.index() * WORD),
    }
}

pub fn location_of(allocation: Allocation) -> Location {
    match allocation.as_reg() {
        Some(register) if register.class() == RegClass::Int => Location::General(register.hw_enc() as u8),
        Some(register) => Location::Float(register.hw_enc() as u8),
        None => Location::Stack(allocation.index() as u16),
    }
}

/// One of an instruction's operands.
#[derive(Clone, Copy, Debug)]
pub struct Slot(pub u16);

#[derive(Clone, Copy, Debug)]
pub enum Base {
    Absolute,
    Thread,
    Slot(Slot),
}

/// Something that an instruction can read directly.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Slot(Slot),
    Memory { base: Base, index: Option<(Slot, u8)>, offset: i32 },
    Constant(u64),
}

/// Where an instruction's operands ended up.
pub struct Assigned<'a>(pub &'a [Rm]);

impl Index<Slot> for Assigned<'_> {
    type Output = Rm;

    fn index(&self, slot: Slot) -> &Rm {
        &self.0[usize::from(slot.0)]
    }
}

impl Assigned<'_> {
    pub fn get(&self, emitter: &mut Emitter, source: Source) -> Rm {
        match source {
            Source::Slot(slot) => self[slot],
            Source::Constant(bits) => emitter.constant(bits),
            Source::Memory { base, index, offset } => {
                let base = match base {
                    Base::Absolute => None,
                    Base::Thread => Some(THREAD.number()),
                    Base::Slot(slot) => Some(self[slot].number()),
                };
                Rm::Memory { base, index: index.map(|(slot, scale)| (self[slot].number(), scale)), offset }
            }
        }
    }
}

/// What the runtime will need if it sees the frame at this instruction. The variables are its last operands.
pub struct StopPlan {
    pub frame: u32,
    pub variables: Rc<[Variable]>,
    pub cause: Cause,
    pub landing: Landing,
}

/// Where an exception out of a call goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Landing {
    Caller,
    Interpreter,
    SecondSuccessor,
}

pub type Encoder = Box<dyn Fn(&mut Emitter, &Assigned)>;

pub struct Instruction {
    pub operands: Range<u32>,
    pub clobbers: PRegSet,
    pub encode: Encoder,
    pub stop: Option<Box<StopPlan>>,
    pub origin: Origin,
}

impl Instruction {
    pub fn clobbers_everything(&self) -> bool {
        self.clobbers.contains(general(14))
    }
}

#[derive(Default)]
pub struct MachineBlock {
    pub instructions: Range<usize>,
    pub successors: SmallVec<Block, 2>,
    pub predecessors: SmallVec<Block, 2>,
    pub parameters: Vec<VReg>,
    /// For the parameters of its only successor.
    pub arguments: Vec<VReg>,
    pub frequency: f32,
    pub loop_depth: u32,
    pub is_cold: bool,
    pub is_only_a_jump: bool,
}

#[derive(Default)]
pub struct Function {
    pub instructions: Vec<Instruction>,
    pub operands: Vec<Operand>,
    pub blocks: Vec<MachineBlock>,
    /// For each instruction, whether it is a branch; `None` unless it ends a block.
    pub ends: Vec<Option<bool>>,
    /// For each virtual register.
    pub holds_reference: Vec<bool>,
    pub is_reducible: bool,
    /// Whether a float register may hold a pair, in which case every slot has room for one.
    pub has_pairs: bool,
    pub calls_java: bool,
    pub calls_c: bool,
}

impl regalloc2::Function for Function {
    fn num_insts(&self) -> usize {
        self.instructions.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let range = &self.blocks[block.index()].instructions;
        InstRange::new(Inst::new(range.start), Inst::new(range.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].parameters
    }

    fn is_ret(&self, instruction: Inst) -> bool {
        self.ends[instruction.index()] == Some(false)
    }

    fn is_branch(&self, instruction: Inst) -> bool {
        self.ends[instruction.index()] == Some(true)
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments
    }

    fn inst_operands(&self, instruction: Inst) -> &[Operand] {
        let range = &self.instructions[instruction.index()].operands;
        &self.operands[range.start as usize..range.end as usize]
    }

    fn inst_clobbers(&self, instruction: Inst) -> PRegSet {
        self.instructions[instruction.index()].clobbers
    }

    fn num_vregs(&self) -> usize {
        self.holds_reference.len()
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
