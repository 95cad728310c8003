//! Chooses the registers that a block starts with, and makes each predecessor provide them.

use regalloc2::{Function as _, Inst, ProgPoint, VReg};

use super::{Eviction, NOWHERE, Walk, Walked, bit};
use crate::x64::allocate::liveness::DEAD;
use crate::x64::allocate::moves::Copy;
use crate::x64::allocate::{Moment, Register, in_memory, in_register, members};

/// A value is loaded before a loop if its first use in it is nearer than this.
const NEAR: u32 = 600;

impl<'a> Walk<'a> {
    pub(super) fn is_header(&self, block: usize) -> bool {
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

    pub(super) fn enter(&mut self, block: usize) {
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
