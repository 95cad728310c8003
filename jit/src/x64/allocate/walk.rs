//! Decides, instruction by instruction, which value is in which register.

use hashbrown::HashSet;
use regalloc2::{
    Allocation, Function as _, Inst, Operand, OperandConstraint, OperandKind, OperandPos, ProgPoint, RegClass,
    SpillSlot, VReg,
};

use super::liveness::{DEAD, Liveness, PARKED, Scan};
use super::moves::{self, Copy, Spare};
use super::{Moment, REGISTERS, Register, RegisterSet, in_memory, in_register, members, number_of};
use crate::x64::machine::{self, Function};

/// A value is loaded before a loop if its first use in it is nearer than this.
const NEAR: u32 = 600;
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

    fn is_header(&self, block: usize) -> bool {
        self.function.blocks[block].predecessors.iter().any(|from| from.index() >= block)
    }

    fn commonest(&self, blocks: impl Iterator<Item = usize>) -> Option<usize> {
        blocks.max_by(|&a, &b| self.function.blocks[a].frequency.total_cmp(&self.function.blocks[b].frequency))
    }

    /// What `value` is called in the predecessor `from`.
    fn source(&self, from: usize, block: usize, value: VReg) -> VReg {
        let parameters = &self.function.blocks[block].parameters;
        let index = self.liveness.is_parameter_of(block, value).then(|| parameters.iter().position(|&it| it == value));
        index.flatten().map_or(value, |index| self.function.blocks[from].arguments[index])
    }

    fn enter(&mut self, block: usize) {
        members(self.now.occupied).for_each(|register| self.release(register));
        self.locked = 0;
        let (liveness, predecessors) = (self.liveness, &self.function.blocks[block].predecessors);
        let earlier = || predecessors.iter().map(|from| from.index()).filter(|&from| from < block);
        // Following a path on which a call has emptied the registers would make all the others spill.
        let worth =
            |from: usize| self.function.blocks[from].frequency * (self.at_exit[from].occupied.count_ones() + 2) as f32;
        let Some(main) = earlier().max_by(|&a, &b| worth(a).total_cmp(&worth(b))) else { return };
        let (given, is_header) = (self.at_exit[main], self.is_header(block));
        for register in members(given.occupied) {
            let value = given.values[usize::from(register)];
            let distance = liveness.distance(block, value);
            if distance != DEAD
                && !liveness.is_parameter_of(block, value)
                && !(is_header && self.banished.contains(&(block, value)))
            {
                self.occupy(register, value, distance);
            }
        }
        if predecessors.len() > 1 {
            self.place_arrivals(block, main, is_header);
        }
        for register in members(self.now.occupied) {
            let value = self.now.values[usize::from(register)];
            let has_saved = |from: usize| {
                self.at_exit[from].find(value).is_none_or(|there| self.at_exit[from].saved & bit(there) != 0)
            };
            // A cycle with a second way in has edges that bring what was never saved.
            let is_known = !is_header || self.function.is_reducible;
            if is_known && !liveness.is_parameter_of(block, value) && earlier().all(has_saved) {
                self.now.saved |= bit(register);
            }
        }
        for &parameter in &self.function.blocks[block].parameters {
            self.first_registers[parameter.vreg()] = self.registers[parameter.vreg()];
            self.preferred[parameter.vreg()] = self.registers[parameter.vreg()];
        }
        self.at_entry[block] = self.now;
    }

    /// Finds registers for the parameters of a merge and, at a loop, for whatever else it will soon use.
    fn place_arrivals(&mut self, block: usize, main: usize, is_header: bool) {
        let (liveness, given) = (self.liveness, self.at_exit[main]);
        let mut wanted: Vec<(VReg, u32, Option<Register>)> = Vec::new();
        for &(value, distance) in &liveness.at_entry[block] {
            let is_parameter = liveness.is_parameter_of(block, value);
            if self.registers[value.vreg()] != NOWHERE
                || !(is_parameter || is_header)
                || (is_header && self.banished.contains(&(block, value)))
            {
                continue;
            }
            match given.find(self.source(main, block, value)) {
                Some(register) if self.now.occupied & bit(register) == 0 => self.occupy(register, value, distance),
                there if there.is_some() || (is_header && distance < NEAR) => wanted.push((value, distance, there)),
                _ => {}
            }
        }
        wanted.sort_by_key(|entry| entry.1);
        for (value, distance, _) in wanted {
            let choices = self.choices(value.class());
            let register = self.free_register(value, choices).or_else(|| {
                let victim = self
                    .farthest(choices)
                    .filter(|&victim| self.next_uses[usize::from(victim)] > distance.max(NEAR))?;
                self.release(victim);
                Some(victim)
            });
            register.inspect(|&register| self.occupy(register, value, distance));
        }
    }

    /// Banishes from each loop's registers what its commonest pass had to load back at the end. Tells if any was.
    pub fn learn_from_loops(&mut self) -> bool {
        let count = self.banished.len();
        for (header, data) in self.function.blocks.iter().enumerate() {
            let Some(latch) =
                self.commonest(data.predecessors.iter().map(|from| from.index()).filter(|&from| from >= header))
            else {
                continue;
            };
            for register in members(self.at_entry[header].occupied) {
                let value = self.at_entry[header].values[usize::from(register)];
                if self.at_exit[latch].find(self.source(latch, header, value)).is_none() {
                    self.banished.insert((header, value));
                }
            }
        }
        self.banished.len() != count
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

    fn instruction(&mut self, index: usize) {
        use {OperandConstraint::*, OperandKind::*, OperandPos::*};
        let (operands, start) = (self.function.inst_operands(Inst::new(index)), self.offsets[index] as usize);
        let slots = || (start..).zip(operands.iter().copied());
        self.moment = Moment(ProgPoint::before(Inst::new(index)), 0);
        self.locked = 0;
        let mut written: RegisterSet =
            self.function.instructions[index].clobbers.into_iter().map(number_of).map(bit).sum();
        let mut filled = 0;
        for operand in operands {
            if let FixedReg(register) = operand.constraint() {
                *if operand.kind() == Def { &mut written } else { &mut filled } |= bit(number_of(register));
            }
        }
        if written | filled != 0 {
            self.satisfy_fixed(operands, start, filled, written);
        }
        let reused = operands
            .iter()
            .find_map(|operand| if let Reuse(input) = operand.constraint() { Some(start + input) } else { None });
        let needs_register = |&(_, operand): &(usize, Operand)| (operand.kind(), operand.constraint()) == (Use, Reg);
        for (_, operand) in slots().filter(needs_register) {
            self.locked |=
                Some(self.registers[operand.vreg().vreg()]).filter(|&register| register != NOWHERE).map_or(0, bit);
        }
        for (slot, operand) in slots().filter(needs_register).filter(|entry| Some(entry.0) != reused) {
            let value = operand.vreg();
            if self.registers[value.vreg()] == NOWHERE {
                let register = self.take_register(value, written);
                self.copy(in_memory(value), register);
                self.occupy(register, value, 0);
                self.now.saved |= bit(register);
            }
            self.allocations[slot] = self.place_of(value);
        }
        for (slot, operand) in slots().filter(|entry| entry.1.kind() == Def) {
            match (operand.constraint(), operand.pos()) {
                (Reuse(input), _) => {
                    let register = self.register_to_overwrite(
                        operands[input].vreg(),
                        self.uses_after[start + input],
                        operand.vreg(),
                        written,
                    );
                    self.allocations[start + input] = in_register(register);
                    self.allocations[slot] = in_register(register);
                }
                (Reg, Early) => self.allocations[slot] = in_register(self.take_register(operand.vreg(), written)),
                _ => {}
            }
        }
        let is_anywhere = |operand: Operand, position| (operand.constraint(), operand.pos()) == (Any, position);
        for (slot, operand) in slots().filter(|entry| is_anywhere(entry.1, Early)) {
            self.allocations[slot] = self.place_of(operand.vreg());
        }
        self.pass_uses(operands, start, Early);
        for (slot, operand) in
            slots().filter(|entry| (entry.1.kind(), entry.1.constraint(), entry.1.pos()) == (Def, Reg, Late))
        {
            self.allocations[slot] = in_register(self.take_register(operand.vreg(), written));
        }
        for (slot, operand) in slots().filter(|entry| is_anywhere(entry.1, Late)) {
            self.allocations[slot] = self.place_of(operand.vreg());
        }
        self.pass_uses(operands, start, Late);
        for (slot, operand) in slots()
            .filter(|entry| entry.1.kind() == Def && self.uses_after[entry.0] != DEAD)
            .collect::<smallvec::SmallVec<[_; 2]>>()
        {
            let register = number_of(self.allocations[slot].as_reg().expect("a result is in a register"));
            self.occupy(register, operand.vreg(), self.uses_after[slot]);
            self.first_registers[operand.vreg().vreg()] = register;
        }
    }

    /// Moves on to the next uses of what is read at `position`, freeing the registers of values that have none.
    fn pass_uses(&mut self, operands: &[Operand], start: usize, position: OperandPos) {
        let is_read = |operand: &Operand, position| (operand.kind(), operand.pos()) == (OperandKind::Use, position);
        let has_late_uses =
            position == OperandPos::Early && operands.iter().any(|operand| is_read(operand, OperandPos::Late));
        for (slot, operand) in (start..).zip(operands).filter(|entry| is_read(entry.1, position)) {
            let register = self.registers[operand.vreg().vreg()];
            let is_read_late = |other: &Operand| is_read(other, OperandPos::Late) && other.vreg() == operand.vreg();
            if register == NOWHERE || (has_late_uses && operands.iter().any(is_read_late)) {
                continue;
            }
            self.next_uses[usize::from(register)] = self.uses_after[slot];
            self.locked &= !bit(register);
            if self.uses_after[slot] == DEAD {
                self.release(register);
            }
        }
    }

    /// A register that holds `value` and that `result` may then take.
    fn register_to_overwrite(&mut self, value: VReg, next_use: u32, result: VReg, avoid: RegisterSet) -> Register {
        let (register, from) = (self.registers[value.vreg()], self.place_of(value));
        if register != NOWHERE && next_use == DEAD {
            return register;
        }
        let copy = self.take_register(result, avoid);
        self.copy(from, copy);
        copy
    }

    /// Fills the registers that operands name, after getting whatever is still needed out of the way.
    fn satisfy_fixed(&mut self, operands: &[Operand], start: usize, filled: RegisterSet, written: RegisterSet) {
        let mut copies = std::mem::take(&mut self.copies);
        let fixed = || {
            (start..).zip(operands).filter_map(|(slot, operand)| match operand.constraint() {
                OperandConstraint::FixedReg(register) => Some((slot, *operand, number_of(register))),
                _ => None,
            })
        };
        for (slot, operand, register) in fixed() {
            self.allocations[slot] = in_register(register);
            if operand.kind() == OperandKind::Use {
                copies.push(Copy {
                    from: self.place_of(operand.vreg()),
                    to: in_register(register),
                    class: operand.class(),
                });
            }
        }
        self.locked = filled | written;
        for register in members(self.now.occupied & self.locked) {
            let value = self.now.values[usize::from(register)];
            let own = || (start..).zip(operands).filter(|entry| entry.1.vreg() == value);
            let is_in_place = fixed().any(|entry| (entry.1.vreg(), entry.2) == (value, register));
            if is_in_place && written & bit(register) == 0 {
                continue;
            }
            let next_use = own().next().map_or(self.next_uses[usize::from(register)], |entry| self.uses_after[entry.0]);
            let is_read_otherwise = own().any(|entry| !matches!(entry.1.constraint(), OperandConstraint::FixedReg(_)));
            if next_use == DEAD && !is_read_otherwise {
                self.release(register);
            } else if let Some(to) = self
                .free_register(value, self.choices(value.class()))
                .filter(|_| next_use < PARKED || is_read_otherwise)
            {
                copies.push(Copy { from: in_register(register), to: in_register(to), class: value.class() });
                self.relocate(register, to);
            } else {
                self.evict(register);
            }
        }
        // No destination is in memory, so no spare slot is needed.
        moves::order(&mut copies, &mut Spare { slot: SpillSlot::invalid(), is_used: false }, |from, to| {
            let moment = self.tick();
            self.edits.push((moment, from, to));
        });
        self.copies = copies;
    }

    /// Connects blocks to their merges, and chooses where each spilled value is stored.
    pub fn finish(mut self) -> Walked {
        let (function, liveness) = (self.function, self.liveness);
        let mut is_spilled = vec![false; function.num_vregs()];
        let mut edges = Vec::new();
        for (block, data) in function.blocks.iter().enumerate().filter(|entry| entry.1.predecessors.len() > 1) {
            for from in data.predecessors.iter().map(|from| from.index()) {
                let (given, wanted) = (self.at_exit[from], self.at_entry[block]);
                let jump = ProgPoint::before(Inst::new(function.blocks[from].instructions.end - 1));
                let mut copies = Vec::new();
                let in_registers = members(wanted.occupied).map(|register| wanted.values[usize::from(register)]);
                let parameters = data
                    .parameters
                    .iter()
                    .copied()
                    .filter(|&it| wanted.find(it).is_none() && liveness.distance(block, it) != DEAD);
                for value in in_registers.chain(parameters) {
                    let (from, to) = (given.place_of(self.source(from, block, value)), wanted.place_of(value));
                    is_spilled[value.vreg()] |= to.is_stack();
                    copies.extend((from != to).then_some(Copy { from, to, class: value.class() }));
                }
                for register in members(given.occupied & !given.saved) {
                    let value = given.values[usize::from(register)];
                    if wanted.find(value).is_none()
                        && liveness.distance(block, value) != DEAD
                        && !liveness.is_parameter_of(block, value)
                    {
                        self.evictions.push(Eviction {
                            value,
                            moment: Moment(jump, 1),
                            register,
                            frequency: function.blocks[from].frequency,
                        });
                    }
                }
                edges.push((Moment(jump, 2), copies));
            }
        }
        self.evictions.sort_by_key(|eviction| eviction.value.vreg());
        for evictions in self.evictions.chunk_by(|a, b| a.value == b.value) {
            let value = evictions[0].value;
            is_spilled[value.vreg()] = true;
            let (block, instruction) = liveness.definitions[value.vreg()];
            let (home, first) = (&function.blocks[block as usize], self.first_registers[value.vreg()]);
            if first == NOWHERE {
                continue;
            }
            if evictions.iter().map(|eviction| eviction.frequency).sum::<f32>() < home.frequency * 0.9 {
                self.edits.extend(evictions.iter().map(|it| (it.moment, in_register(it.register), in_memory(value))));
                continue;
            }
            let next = match instruction.map(|index| index as usize + 1) {
                None => home.instructions.start,
                Some(next) if next == home.instructions.end => {
                    function.blocks[home.successors[0].index()].instructions.start
                }
                Some(next) => next,
            };
            self.edits.push((Moment(ProgPoint::before(Inst::new(next)), 0), in_register(first), in_memory(value)));
        }
        Walked { allocations: self.allocations, offsets: self.offsets, edits: self.edits, edges, is_spilled }
    }
}
