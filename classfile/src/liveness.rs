//! Which registers matter at each instruction, and what they hold.
//!
//! A *variable* is a register read as one kind. In verified code at most one of a register's variables is
//! live at a time, and every path there has given it a value of that kind. So backward dataflow over the
//! uses also says which registers hold references, with no forward pass over types.

use crate::{Decoded, Instruction, Kind, Pc, Reg};

const KINDS: [Kind; 5] = [Kind::Ref, Kind::Int, Kind::Long, Kind::Float, Kind::Double];

#[derive(Clone, Debug)]
pub struct Liveness {
    /// The meaning of each bit of a row, references first.
    variables: Box<[(Reg, Kind)]>,
    reference_count: usize,
    words_per_row: usize,
    before: Box<[u64]>,
    across: Box<[u64]>,
}

impl Liveness {
    pub fn of(method: &Decoded) -> Self {
        // For each register and kind, its bit.
        let mut bits = vec![[None::<u32>; KINDS.len()]; method.register_count.into()];
        for instruction in &method.instructions {
            instruction.uses(|reg, kind| bits[usize::from(reg.0)][kind as usize] = Some(0));
        }
        let mut variables = Vec::new();
        for kind in KINDS {
            for (reg, kinds) in bits.iter_mut().enumerate() {
                if let Some(bit) = &mut kinds[kind as usize] {
                    *bit = variables.len() as u32;
                    variables.push((Reg(reg as u16), kind));
                }
            }
        }
        let words_per_row = variables.len().div_ceil(64);
        let matrix = || vec![0; words_per_row * method.instructions.len()].into();
        let mut liveness = Self {
            reference_count: variables.partition_point(|&(_, kind)| kind == Kind::Ref),
            variables: variables.into(),
            words_per_row,
            before: matrix(),
            across: matrix(),
        };
        liveness.solve(method, &bits);
        liveness
    }

    /// Whenever the set before an instruction grows, it is added to the set across each predecessor.
    fn solve(&mut self, method: &Decoded, bits: &[[Option<u32>; KINDS.len()]]) {
        let instructions = &method.instructions;
        let mut jumps = Vec::new();
        for (pc, instruction) in instructions.iter().enumerate() {
            instruction.targets(|target| jumps.push((target.0 as usize, pc)));
        }
        jumps.sort_unstable();
        jumps.dedup();
        let mut handlers: Vec<_> = method.handlers.iter().collect();
        handlers.sort_unstable_by_key(|handler| handler.target);

        let mut pending: Vec<usize> = (0..instructions.len()).collect();
        let mut is_pending = vec![true; instructions.len()];
        let mut live = vec![0; self.words_per_row];
        while let Some(pc) = pending.pop() {
            is_pending[pc] = false;
            let row = self.row(pc);
            live.copy_from_slice(&self.across[row.clone()]);
            instructions[pc].uses(|reg, kind| {
                if let Some(bit) = bits[usize::from(reg.0)][kind as usize] {
                    live[bit as usize / 64] |= 1 << (bit % 64);
                }
            });
            if !add(&mut self.before[row], &live) {
                continue;
            }
            let mut flow_to = |from: usize, live: &[u64]| {
                let row = self.row(from);
                if add(&mut self.across[row], live) && !std::mem::replace(&mut is_pending[from], true) {
                    pending.push(from);
                }
            };
            if let Instruction::Catch { .. } = instructions[pc] {
                let first = handlers.partition_point(|handler| (handler.target.0 as usize) < pc);
                for handler in handlers[first..].iter().take_while(|handler| handler.target.0 as usize == pc) {
                    let covered = handler.start.0 as usize..handler.end.0 as usize;
                    covered.filter(|&from| instructions[from].can_throw()).for_each(|from| flow_to(from, &live));
                }
                continue;
            }
            let first = jumps.partition_point(|&(target, _)| target < pc);
            jumps[first..].iter().take_while(|&&(target, _)| target == pc).for_each(|&(_, from)| flow_to(from, &live));
            if pc > 0 && instructions[pc - 1].falls_through() {
                if let Some((dst, _)) = instructions[pc - 1].def() {
                    for bit in bits[usize::from(dst.0)].into_iter().flatten() {
                        live[bit as usize / 64] &= !(1 << (bit % 64));
                    }
                }
                flow_to(pc - 1, &live);
            }
        }
    }

    fn row(&self, pc: usize) -> std::ops::Range<usize> {
        pc * self.words_per_row..(pc + 1) * self.words_per_row
    }

    pub fn live_before(&self, pc: Pc) -> impl Iterator<Item = (Reg, Kind)> {
        set_bits(&self.before[self.row(pc.0 as usize)]).map(|bit| self.variables[bit])
    }

    /// The collector's map of a frame that is stopped at `pc`.
    pub fn references_before(&self, pc: Pc) -> impl Iterator<Item = Reg> {
        let references = set_bits(&self.before[self.row(pc.0 as usize)]).take_while(|&bit| bit < self.reference_count);
        references.map(|bit| self.variables[bit].0)
    }

    /// What must survive the instruction: live after it, except its result, or live at one of its handlers.
    pub fn live_across(&self, pc: Pc) -> impl Iterator<Item = (Reg, Kind)> {
        set_bits(&self.across[self.row(pc.0 as usize)]).map(|bit| self.variables[bit])
    }
}

/// Says whether `set` grew.
fn add(set: &mut [u64], more: &[u64]) -> bool {
    let mut new = 0;
    for (word, more) in set.iter_mut().zip(more) {
        new |= more & !*word;
        *word |= more;
    }
    new != 0
}

fn set_bits(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(at, &word)| {
        let nonzero = |word: u64| (word != 0).then_some(word);
        let remainders = std::iter::successors(nonzero(word), move |word| nonzero(word & (word - 1)));
        remainders.map(move |word| at * 64 + word.trailing_zeros() as usize)
    })
}
