//! Decides, instruction by instruction, which value is in which register.

mod edges;
mod instruction;

use hashbrown::HashSet;
use regalloc2::{Allocation, Function as _, Inst, OperandConstraint, OperandKind, ProgPoint, RegClass, VReg};

use super::liveness::{DEAD, Liveness, Scan};
use super::moves::Copy;
use super::{Moment, REGISTERS, Register, RegisterSet, in_memory, in_register, members, number_of};
use crate::x64::machine::{self, Function};

const NOWHERE: Register = Register::MAX;
/// How many copies a preference is followed through.
const LONGEST_KINSHIP: usize = 6;

fn bit(register: Register) -> RegisterSet {
    1 << register
}

#[derive(Clone, Copy)]
struct Contents {
    values: [VReg; REGISTERS],
    occupied: RegisterSet,
    /// Those whose value is in its slot too.
    saved: RegisterSet,
}

impl Contents {
    const EMPTY: Self = Self { values: [VReg::invalid(); REGISTERS], occupied: 0, saved: 0 };

    fn find(&self, value: VReg) -> Option<Register> {
        members(self.occupied).find(|&register| self.values[usize::from(register)] == value)
    }

    fn place_of(&self, value: VReg) -> Allocation {
        self.find(value).map_or(in_memory(value), in_register)
    }
}

/// A point where a value that is not yet in memory loses its register.
struct Eviction {
    value: VReg,
    moment: Moment,
    register: Register,
    frequency: f32,
}

pub struct Walked {
    pub allocations: Vec<Allocation>,
    pub offsets: Vec<u32>,
    pub edits: Vec<(Moment, Allocation, Allocation)>,
    /// Copies that happen at once, which can be ordered only when it is known which values share a slot.
    pub edges: Vec<(Moment, Vec<Copy>)>,
    pub is_spilled: Vec<bool>,
}

pub struct Walk<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    allocatable: RegisterSet,
    offsets: Vec<u32>,
    /// For each operand, the next use of its value after its instruction.
    uses_after: Vec<u32>,
    /// What each value will be copied to, and so would like to share a register with.
    kin: Vec<Option<VReg>>,
    preferred: Vec<Register>,
    /// Values that have been found not to last through a loop in a register, with its header.
    banished: HashSet<(usize, VReg)>,

    now: Contents,
    registers: Vec<Register>,
    next_uses: [u32; REGISTERS],
    /// Those that the current instruction has claimed.
    locked: RegisterSet,
    /// That of the current loop.
    header: Option<usize>,
    /// The number of instructions into the block.
    position: u32,
    moment: Moment,
    frequency: f32,

    at_entry: Vec<Contents>,
    at_exit: Vec<Contents>,
    /// The register in which each value starts out.
    first_registers: Vec<Register>,
    allocations: Vec<Allocation>,
    edits: Vec<(Moment, Allocation, Allocation)>,
    evictions: Vec<Eviction>,
    copies: Vec<Copy>,
}

impl<'a> Walk<'a> {
    pub fn new(function: &'a Function, liveness: &'a Liveness) -> Self {
        let values = function.num_vregs();
        let mut offsets = Vec::with_capacity(function.instructions.len());
        let mut total = 0;
        for instruction in &function.instructions {
            offsets.push(total);
            total += instruction.operands.len() as u32;
        }
        let mut walk = Self {
            function,
            liveness,
            allocatable: machine::allocatable().into_iter().map(number_of).map(bit).sum(),
            offsets,
            uses_after: vec![DEAD; total as usize],
            kin: vec![None; values],
            preferred: vec![NOWHERE; values],
            banished: HashSet::new(),
            now: Contents::EMPTY,
            registers: vec![NOWHERE; values],
            next_uses: [DEAD; REGISTERS],
            locked: 0,
            header: None,
            position: 0,
            moment: Moment(ProgPoint::before(Inst::new(0)), 0),
            frequency: 0.0,
            at_entry: vec![Contents::EMPTY; function.blocks.len()],
            at_exit: vec![Contents::EMPTY; function.blocks.len()],
            first_registers: vec![NOWHERE; values],
            allocations: vec![Allocation::none(); total as usize],
            edits: Vec::new(),
            evictions: Vec::new(),
            copies: Vec::new(),
        };
        walk.look_ahead();
        walk
    }

    /// Finds next uses, and which register each value would best start in.
    fn look_ahead(&mut self) {
        let (function, mut scan) = (self.function, Scan::new(self.function));
        for (block, data) in function.blocks.iter().enumerate().rev() {
            if let [next] = data.successors[..] {
                for (&parameter, &argument) in function.blocks[next.index()].parameters.iter().zip(&data.arguments) {
                    if argument != parameter && (!data.is_cold || self.kin[argument.vreg()].is_none()) {
                        self.kin[argument.vreg()] = Some(parameter);
                    }
                }
            }
            scan.run(function, &self.liveness.at_entry, block, |scan, index| {
                let operands = function.inst_operands(Inst::new(index));
                for (slot, operand) in operands.iter().enumerate() {
                    self.uses_after[self.offsets[index] as usize + slot] = scan.next_use(operand.vreg());
                    match (operand.constraint(), operand.kind()) {
                        (OperandConstraint::FixedReg(register), OperandKind::Use) if !data.is_cold => {
                            self.preferred[operand.vreg().vreg()] = number_of(register);
                        }
                        (OperandConstraint::Reuse(input), _) if scan.next_use(operands[input].vreg()) == DEAD => {
                            self.kin[operands[input].vreg().vreg()] = Some(operand.vreg());
                        }
                        _ => {}
                    }
                }
            });
        }
    }

    pub fn run(&mut self) {
        self.edits.clear();
        self.evictions.clear();
        let mut headers = Vec::new();
        for (block, data) in self.function.blocks.iter().enumerate() {
            self.frequency = data.frequency;
            (self.header, self.position) = (None, 0);
            self.enter(block);
            let is_header = self.is_header(block);
            headers.truncate(data.loop_depth.saturating_sub(is_header.into()) as usize);
            headers.extend(is_header.then_some(block));
            self.header = headers.last().copied();
            for index in data.instructions.clone() {
                self.instruction(index);
                self.position += 1;
            }
            self.at_exit[block] = self.now;
        }
    }

    fn choices(&self, class: RegClass) -> RegisterSet {
        self.allocatable & !self.locked & if class == RegClass::Int { 0xffff } else { 0xffff_0000 }
    }

    fn occupy(&mut self, register: Register, value: VReg, next_use: u32) {
        self.now.values[usize::from(register)] = value;
        self.now.occupied |= bit(register);
        self.registers[value.vreg()] = register;
        self.next_uses[usize::from(register)] = next_use;
    }

    fn release(&mut self, register: Register) {
        self.registers[self.now.values[usize::from(register)].vreg()] = NOWHERE;
        self.now.occupied &= !bit(register);
        self.now.saved &= !bit(register);
    }

    fn tick(&mut self) -> Moment {
        self.moment.1 += 1;
        self.moment
    }

    fn evict(&mut self, register: Register) {
        if self.now.saved & bit(register) == 0 {
            let (value, moment) = (self.now.values[usize::from(register)], self.tick());
            self.evictions.push(Eviction { value, moment, register, frequency: self.frequency });
        }
        self.release(register);
    }

    /// Changes only the bookkeeping.
    fn relocate(&mut self, from: Register, to: Register) {
        let (value, was_saved) = (self.now.values[usize::from(from)], self.now.saved & bit(from) != 0);
        self.release(from);
        self.occupy(to, value, self.next_uses[usize::from(from)]);
        self.now.saved |= if was_saved { bit(to) } else { 0 };
    }

    fn copy(&mut self, from: Allocation, to: Register) {
        let moment = self.tick();
        self.edits.push((moment, from, in_register(to)));
    }

    fn place_of(&self, value: VReg) -> Allocation {
        Some(self.registers[value.vreg()]).filter(|&register| register != NOWHERE).map_or(in_memory(value), in_register)
    }

    fn free_register(&mut self, value: VReg, choices: RegisterSet) -> Option<Register> {
        let free = choices & !self.now.occupied;
        let family = || std::iter::successors(Some(value), |member| self.kin[member.vreg()]).take(LONGEST_KINSHIP);
        let mut wishes = family().map(|member| self.preferred[member.vreg()]).filter(|&register| register != NOWHERE);
        if let Some(register) = wishes.find(|&register| free & bit(register) != 0) {
            return Some(register);
        }
        // The loop wants the registers that it began with back at its end.
        let spoken_for = self.header.map_or(0, |header| self.at_entry[header].occupied);
        let register = members(free & !spoken_for).chain(members(free)).next()?;
        // The other arguments of the same parameter should follow suit.
        if let Some(parameter) = self.kin[value.vreg()].filter(|kin| self.preferred[kin.vreg()] == NOWHERE) {
            self.preferred[parameter.vreg()] = register;
        }
        Some(register)
    }

    /// What was in a register when the loop began can go to memory once, before it. Anything else is stored in each pass.
    fn farthest(&self, choices: RegisterSet) -> Option<Register> {
        members(choices & self.now.occupied).max_by_key(|&register| {
            let (value, distance) = (self.now.values[usize::from(register)], self.next_uses[usize::from(register)]);
            let is_old = self.header.is_some_and(|header| self.at_entry[header].values[usize::from(register)] == value);
            let is_cheap = is_old || self.now.saved & bit(register) != 0;
            distance.saturating_sub(self.position) * if is_cheap { 3 } else { 1 }
        })
    }

    /// An empty register, which is then locked.
    fn take_register(&mut self, value: VReg, avoid: RegisterSet) -> Register {
        let choices = self.choices(value.class()) & !avoid;
        let register = self.free_register(value, choices).unwrap_or_else(|| {
            let victim = self.farthest(choices).expect("no instruction needs every register");
            self.evict(victim);
            victim
        });
        self.locked |= bit(register);
        register
    }
}
