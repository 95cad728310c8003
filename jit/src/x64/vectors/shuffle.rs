//! Rearranges the 4-byte slots of vectors, to take records apart and put them together.

use classfile::BasicType;

use super::arithmetic::packed;
use super::program::{Instruction, Operand, Program, Vector};
use crate::x64::assembler::{Prefix, Vex};

pub const SLOTS: usize = 8;
pub const LOAD: Vex = Vex::new(Prefix::F3, 1, 0x6f).on_ymm();
pub const STORE: Vex = Vex::new(Prefix::F3, 1, 0x7f);
const PERMUTE: Vex = packed(2, 0x36);
pub const BLEND: Vex = packed(3, 0x02);
const BYTES_TO_INTS: Vex = packed(2, 0x31);

/// For each slot of a result, where it comes from and which slot that is there.
pub type Picks = [(Operand, u8); SLOTS];
/// For each slot of a result that matters, the slot that it copies.
type Permutation = [Option<u8>; SLOTS];

impl Program {
    pub fn small_numbers(&mut self, numbers: [u8; SLOTS]) -> Vector {
        self.unary(BYTES_TO_INTS, Operand::Constant(u64::from_le_bytes(numbers)))
    }

    pub fn numbers(&mut self, numbers: [u32; SLOTS]) -> Vector {
        let pair = |position: usize| {
            let bits = u64::from(numbers[2 * position]) | u64::from(numbers[2 * position + 1]) << 32;
            (Operand::Vector(self.constant(BasicType::Long, bits)), 0b11 << (2 * position))
        };
        let pairs: Vec<_> = (0..SLOTS / 2).map(pair).collect();
        let blended = self.blend_slots(&pairs);
        self.in_register(blended)
    }

    fn in_register(&mut self, operand: Operand) -> Vector {
        if let Operand::Vector(vector) = operand { vector } else { self.unary(LOAD, operand) }
    }

    fn permute(&mut self, source: Operand, permutation: Permutation) -> Operand {
        if (0..).zip(permutation).all(|(slot, from)| from.is_none_or(|from| from == slot)) {
            return source;
        }
        let first = Some(self.small_numbers(permutation.map(|from| from.unwrap_or(0))));
        Operand::Vector(self.add(Instruction::Compute { vex: PERMUTE, first, second: source, immediate: None }))
    }

    /// Each part comes with the set of slots that it supplies.
    fn blend_slots(&mut self, parts: &[(Operand, u8)]) -> Operand {
        parts[1..].iter().fold(parts[0].0, |blended, &(part, slots)| {
            let first = Some(self.in_register(blended));
            Operand::Vector(self.with_immediate(BLEND, first, part, slots))
        })
    }

    /// Makes one of `all`, which is what is wanted from the same sources.
    pub fn shuffle(&mut self, picks: &Picks, all: &[Picks]) -> Vector {
        let mut sources: Vec<Operand> = Vec::new();
        for pick in picks {
            sources.extend(Some(pick.0).filter(|source| !sources.contains(source)));
        }
        let from = |picks: &Picks, source: Operand| picks.map(|pick| (pick.0 == source).then_some(pick.1));
        let collides = picks.iter().any(|a| picks.iter().any(|b| a.1 == b.1 && a.0 != b.0));
        if !collides {
            let taken = |source| from(picks, source).into_iter().flatten().fold(0, |set, slot| set | 1 << slot);
            let blended = self.blend_slots(&sources.iter().map(|&source| (source, taken(source))).collect::<Vec<_>>());
            let result = self.permute(blended, picks.map(|pick| Some(pick.1)));
            return self.in_register(result);
        }
        let part = |source: Operand| {
            let own = from(picks, source);
            // One permutation can serve all the results if they want this source in different slots.
            let shared = all.iter().try_fold(own, |known: Permutation, other| {
                let other = from(other, source);
                let agrees = known.iter().zip(other).all(|(a, b)| a.zip(b).is_none_or(|(a, b)| a == b));
                agrees.then(|| std::array::from_fn(|slot| known[slot].or(other[slot])))
            });
            let slots = (0..SLOTS).filter(|&slot| own[slot].is_some()).fold(0, |set, slot| set | 1 << slot);
            (self.permute(source, shared.unwrap_or(own)), slots)
        };
        let parts: Vec<_> = sources.into_iter().map(part).collect();
        let result = self.blend_slots(&parts);
        self.in_register(result)
    }
}
