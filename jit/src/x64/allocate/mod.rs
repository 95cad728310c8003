//! Register allocation, in one walk over SSA.
//!
//! Each block starts with the registers as its commonest predecessor left them. When they run out, the value whose
//! next use is farthest goes, where rare edges and loop exits count as far and a use by a frame state does not count.
//! So rare paths pay for their own spills and reloads. What goes to memory is stored either once, at its definition,
//! or wherever it loses its register, whichever the profile says runs less.
//!
//! The interface is regalloc2's, and its checker proves each result whenever the IR is verified.

mod liveness;
mod moves;
mod slots;
mod walk;

use regalloc2::{Allocation, Edit, Output, PReg, ProgPoint, RegClass, SpillSlot, VReg};

use self::liveness::Liveness;
use self::walk::Walk;
use super::machine::{self, Function};

/// A loop's first guess at what can stay in registers is corrected at most this often.
const MOST_RETRIES: usize = 2;

/// General registers are 0 to 15, and float registers 16 to 31.
type Register = u8;
type RegisterSet = u32;
const REGISTERS: usize = 32;

fn number_of(register: PReg) -> Register {
    register.hw_enc() as u8 + if register.class() == RegClass::Int { 0 } else { 16 }
}

fn in_register(register: Register) -> Allocation {
    Allocation::reg(if register < 16 { machine::general(register) } else { machine::float(register - 16) })
}

/// Until slots are handed out, a value's slot is named by the value.
fn in_memory(value: VReg) -> Allocation {
    Allocation::stack(SpillSlot::new(value.vreg()))
}

fn members(set: RegisterSet) -> impl Iterator<Item = Register> {
    let rest = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rest.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as Register)
}

/// When, among the edits at one point, an edit happens.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Moment(ProgPoint, u32);

pub fn allocate(function: &Function) -> Output {
    let liveness = Liveness::of(function);
    let mut walk = Walk::new(function, &liveness);
    walk.run();
    for _ in 0..MOST_RETRIES {
        if !walk.learn_from_loops() {
            break;
        }
        walk.run();
    }
    let mut result = walk.finish();
    let slots = slots::assign(function, &liveness, &result.is_spilled);
    let words = 1 + usize::from(function.has_pairs);
    let place = |allocation: Allocation| match allocation.as_stack() {
        Some(value) => Allocation::stack(SpillSlot::new(slots.of[value.index()] as usize * words)),
        None => allocation,
    };
    let mut edits: Vec<_> = result.edits.iter().map(|&(moment, from, to)| (moment, place(from), place(to))).collect();
    let mut spare = moves::Spare { slot: SpillSlot::new(slots.count * words), is_used: false };
    for (moment, mut parallel) in result.edges {
        parallel.iter_mut().for_each(|copy| (copy.from, copy.to) = (place(copy.from), place(copy.to)));
        moves::order(&mut parallel, &mut spare, |from, to| edits.push((moment, from, to)));
    }
    edits.sort_by_key(|edit| edit.0);
    result.allocations.iter_mut().for_each(|allocation| *allocation = place(*allocation));
    Output {
        num_spillslots: (slots.count + usize::from(spare.is_used)) * words,
        edits: edits.into_iter().map(|(moment, from, to)| (moment.0, Edit::Move { from, to })).collect(),
        allocs: result.allocations,
        inst_alloc_offsets: result.offsets,
        ..Output::default()
    }
}

/// Proves that every instruction reads the values that it should, from places that it can.
pub fn check(function: &Function, output: &Output) {
    let environment = machine::environment();
    let mut checker = regalloc2::checker::Checker::new(function, &environment);
    checker.prepare(output);
    checker.run().expect("registers are allocated rightly");
}
