//! Gives stack slots to the values that need one.
//!
//! A block parameter shares with its arguments where their lives do not overlap, so that passing it costs no copy.
//! Otherwise a slot is reused once the last instruction that could need it is past.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use regalloc2::{Function as _, Inst, VReg};

use super::liveness::{DEAD, Liveness};
use crate::x64::machine::Function;

/// Checking a larger group for overlaps would take quadratic time.
const LARGEST_GROUP: usize = 24;

pub struct Slots {
    /// For each value that is spilled.
    pub of: Vec<u32>,
    pub count: usize,
}

pub fn assign(function: &Function, liveness: &Liveness, is_spilled: &[bool]) -> Slots {
    let mut of = vec![0; is_spilled.len()];
    if !is_spilled.contains(&true) {
        return Slots { of, count: 0 };
    }
    let leaders = group(function, liveness, is_spilled);
    let mut spans = vec![(usize::MAX, 0); is_spilled.len()];
    let mut cover = |value: VReg, index: usize| {
        let span = &mut spans[leaders[value.vreg()]];
        *span = (span.0.min(index), span.1.max(index));
    };
    for (block, data) in function.blocks.iter().enumerate() {
        for &(value, _) in liveness.at_entry[block].iter().filter(|entry| is_spilled[entry.0.vreg()]) {
            cover(value, data.instructions.start);
            data.predecessors.iter().for_each(|from| cover(value, function.blocks[from.index()].instructions.end - 1));
        }
        data.arguments.iter().for_each(|&argument| cover(argument, data.instructions.end - 1));
        for index in data.instructions.clone() {
            function.inst_operands(Inst::new(index)).iter().for_each(|operand| cover(operand.vreg(), index));
        }
    }
    let mut order: Vec<usize> =
        (0..is_spilled.len()).filter(|&value| is_spilled[value] && leaders[value] == value).collect();
    order.sort_by_key(|&value| spans[value].0);
    let mut ends: BinaryHeap<Reverse<(usize, u32)>> = BinaryHeap::new();
    for value in order {
        let is_free = ends.peek().is_some_and(|earliest| earliest.0.0 < spans[value].0);
        of[value] = if is_free { ends.pop() } else { None }.map_or(ends.len() as u32, |freed| freed.0.1);
        ends.push(Reverse((spans[value].1, of[value])));
    }
    Slots { of: leaders.iter().map(|&leader| of[leader]).collect(), count: ends.len() }
}

/// For each value, the one that stands for all those that share its slot.
fn group(function: &Function, liveness: &Liveness, is_spilled: &[bool]) -> Vec<usize> {
    let mut leaders: Vec<usize> = (0..is_spilled.len()).collect();
    let mut groups: hashbrown::HashMap<usize, Vec<VReg>> = hashbrown::HashMap::new();
    let mut jumps: Vec<_> = function.blocks.iter().filter(|block| !block.arguments.is_empty()).collect();
    jumps.sort_by(|a, b| b.frequency.total_cmp(&a.frequency));
    for block in jumps {
        for (&parameter, &argument) in
            function.blocks[block.successors[0].index()].parameters.iter().zip(&block.arguments)
        {
            let (kept, joining) = (leaders[parameter.vreg()], leaders[argument.vreg()]);
            if kept == joining || !is_spilled[parameter.vreg()] || !is_spilled[argument.vreg()] {
                continue;
            }
            let [ours, theirs] = [(kept, parameter), (joining, argument)]
                .map(|(leader, alone)| groups.get(&leader).cloned().unwrap_or_else(|| vec![alone]));
            let overlap = |a, b| {
                is_live_at_definition(function, liveness, a, b) || is_live_at_definition(function, liveness, b, a)
            };
            if ours.len() + theirs.len() <= LARGEST_GROUP
                && !ours.iter().any(|&a| theirs.iter().any(|&b| overlap(a, b)))
            {
                theirs.iter().for_each(|member| leaders[member.vreg()] = kept);
                groups.insert(kept, [ours, theirs].concat());
            }
        }
    }
    leaders
}

/// In SSA, two values overlap exactly if one is live where the other is defined.
fn is_live_at_definition(function: &Function, liveness: &Liveness, value: VReg, defined: VReg) -> bool {
    let (block, instruction) = liveness.definitions[defined.vreg()];
    let is_live_into = |block: usize| liveness.distance(block, value) != DEAD;
    let Some(instruction) = instruction else { return is_live_into(block as usize) };
    let (data, own) = (&function.blocks[block as usize], liveness.definitions[value.vreg()]);
    let exists = is_live_into(block as usize) || (own.0 == block && own.1 <= Some(instruction));
    let is_used = |index| function.inst_operands(Inst::new(index)).iter().any(|operand| operand.vreg() == value);
    exists
        && (data.arguments.contains(&value)
            || data
                .successors
                .iter()
                .any(|next| is_live_into(next.index()) && !liveness.is_parameter_of(next.index(), value))
            || (instruction as usize..data.instructions.end).any(is_used))
}
