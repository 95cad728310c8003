//! Finds the registers and slots that hold references at each safepoint.
//!
//! The allocator keeps copies of a value and leaves out reloads that it thinks redundant, so the locations of an
//! instruction's operands are not enough. Instead this follows liveness backwards through the allocated code, moves
//! included: a location is in the map exactly if what it holds will later be read as a reference.

use regalloc2::{Allocation, Block, Edit, Function as _, InstOrEdit, OperandKind, OperandPos, Output, RegClass};

use super::machine::Function;
use crate::metadata::Location;

const REGISTERS: usize = 16;

#[derive(Clone, PartialEq)]
struct Locations(Vec<u64>);

impl Locations {
    fn bit(allocation: Allocation) -> Option<usize> {
        match allocation.as_reg() {
            Some(register) => (register.class() == RegClass::Int).then(|| register.hw_enc()),
            None => Some(REGISTERS + allocation.index()),
        }
    }

    fn insert(&mut self, allocation: Allocation) {
        if let Some(bit) = Self::bit(allocation) {
            self.0[bit / 64] |= 1 << (bit % 64);
        }
    }

    fn remove(&mut self, allocation: Allocation) -> bool {
        Self::bit(allocation).is_some_and(|bit| {
            let (word, mask) = (&mut self.0[bit / 64], 1 << (bit % 64));
            std::mem::replace(word, *word & !mask) & mask != 0
        })
    }

    fn list(&self) -> Vec<Location> {
        let bits = self.0.iter().enumerate().flat_map(|(index, &word)| {
            let rest = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rest.take_while(|&rest| rest != 0).map(move |rest| index * 64 + rest.trailing_zeros() as usize)
        });
        let location = |bit: usize| {
            bit.checked_sub(REGISTERS).map_or(Location::General(bit as u8), |slot| Location::Stack(slot as u16))
        };
        bits.map(location).collect()
    }
}

/// The map of each instruction that calls; empty for the others.
pub fn compute(function: &Function, output: &Output) -> Vec<Vec<Location>> {
    let steps: Vec<Vec<InstOrEdit>> = (0..function.blocks.len())
        .map(|block| output.block_insts_and_edits(function, Block::new(block)).collect())
        .collect();
    let nothing = Locations(vec![0; (REGISTERS + output.num_spillslots).div_ceil(64)]);
    let mut at_entry = vec![nothing.clone(); function.blocks.len()];
    let mut maps = vec![Vec::new(); function.instructions.len()];
    let mut is_stale = vec![true; function.blocks.len()];
    let mut end = function.blocks.len();
    while let Some(block) = is_stale[..end].iter().rposition(|&stale| stale) {
        is_stale[block] = false;
        end = block;
        let mut live = nothing.clone();
        for successor in &function.blocks[block].successors {
            live.0.iter_mut().zip(&at_entry[successor.index()].0).for_each(|(word, other)| *word |= other);
        }
        steps[block].iter().rev().for_each(|step| step_back(function, output, step, &mut live, &mut maps));
        if live != at_entry[block] {
            at_entry[block] = live;
            for predecessor in &function.blocks[block].predecessors {
                is_stale[predecessor.index()] = true;
                end = end.max(predecessor.index() + 1);
            }
        }
    }
    maps
}

fn step_back(
    function: &Function,
    output: &Output,
    step: &InstOrEdit,
    live: &mut Locations,
    maps: &mut [Vec<Location>],
) {
    let instruction = match *step {
        InstOrEdit::Edit(&Edit::Move { from, to }) => {
            if live.remove(to) {
                live.insert(from);
            }
            return;
        }
        InstOrEdit::Inst(instruction) => instruction,
    };
    let operands = || function.inst_operands(instruction).iter().zip(output.inst_allocs(instruction));
    operands().filter(|operand| operand.0.kind() == OperandKind::Def).for_each(|operand| _ = live.remove(*operand.1));
    let read = |position: OperandPos, live: &mut Locations| {
        for (operand, &allocation) in operands() {
            if operand.kind() == OperandKind::Use
                && operand.pos() == position
                && function.holds_reference[operand.vreg().vreg()]
            {
                live.insert(allocation);
            }
        }
    };
    read(OperandPos::Late, live);
    let stop = &function.instructions[instruction.index()].stop;
    if stop.as_ref().is_some_and(|stop| matches!(stop.cause, crate::metadata::Cause::Call { .. })) {
        maps[instruction.index()] = live.list();
    }
    read(OperandPos::Early, live);
}
