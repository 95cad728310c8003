//! Verification by type inference: dataflow to a fixed point.
//!
//! Frames are merged only if they hold the same return addresses in the same places. So a subroutine is
//! checked once for each caller, as the decoder inlines it, and needs no rules about which locals it touches.

use super::types::Type;
use super::{Frame, MethodVerifier, Refusal, Verdict};
use crate::bytecode::{self, Op};
use crate::outline::Marks;
use std::collections::{BTreeMap, BTreeSet};

/// A block's offset, and the places and values of the return addresses in its frame.
type Visit = (usize, Vec<(usize, u16)>);

#[derive(Default)]
struct Flow {
    frames: BTreeMap<Visit, Frame>,
    changed: BTreeSet<Visit>,
}

impl MethodVerifier<'_, '_> {
    pub(super) fn infer_types(&mut self) -> Verdict {
        let mut flow = Flow::default();
        self.flow_to(0, &mut flow)?;
        while let Some(visit) = flow.changed.pop_first() {
            self.frame = flow.frames[&visit].clone();
            self.infer_block(visit.0, &mut flow)?;
        }
        Ok(())
    }

    fn infer_block(&mut self, mut bci: usize, flow: &mut Flow) -> Verdict {
        let mut handlers_are_stale = true;
        loop {
            self.bci = bci;
            self.types.budget.spend(16)?;
            let (op, next) = bytecode::read(self.code.bytecode, bci)?;
            self.step(op, &mut handlers_are_stale, |verifier, handler| verifier.flow_to(handler, flow))?;
            match op {
                Op::Jsr(_) => {
                    self.frame.stack.pop();
                    self.push(Type::ReturnAddress(next as u16));
                }
                Op::Ret(slot) => match self.frame.local(slot.into()) {
                    Type::ReturnAddress(address) => self.flow_to(address.into(), flow)?,
                    found => return Err(self.mismatch("Bad local variable type", found, "a return address")),
                },
                _ => {}
            }
            op.try_targets(|target| self.flow_to(target, flow))?;
            if !op.falls_through() {
                return Ok(());
            } else if self.outline.is(next, Marks::LEADER) {
                return self.flow_to(next, flow);
            }
            bci = next;
        }
    }

    /// Merges the present frame into the one at `bci`.
    fn flow_to(&mut self, bci: usize, flow: &mut Flow) -> Verdict {
        self.types.budget.spend(64 + 2 * (self.frame.locals.len() + self.frame.stack.len()))?;
        let mut frame = self.frame.clone();
        let mut addresses = Vec::new();
        if self.outline.has_subroutines {
            let places =
                (0..).zip(&mut frame.locals).chain((usize::from(self.code.max_locals)..).zip(&mut frame.stack));
            for (place, ty) in places {
                let Type::ReturnAddress(address) = *ty else { continue };
                self.types.budget.spend(256)?;
                if place >= self.code.max_locals.into() || self.outline.awaits_ret(place as u16, bci) {
                    addresses.push((place, address));
                } else {
                    *ty = Type::Top;
                }
            }
        }
        let visit = (bci, addresses);
        if let Some(known) = flow.frames.get_mut(&visit) {
            if !self.merge_into(known, &frame, bci)? {
                return Ok(());
            }
        } else {
            self.types.budget.spend(256 + frame.size_in_bytes())?;
            flow.frames.insert(visit.clone(), frame);
        }
        flow.changed.insert(visit);
        Ok(())
    }

    /// Says whether `known` changed.
    fn merge_into(&mut self, known: &mut Frame, new: &Frame, bci: usize) -> Verdict<bool> {
        if known.stack.len() != new.stack.len() {
            return Err(Refusal::Code(format!("Inconsistent stack height at branch target {bci}")));
        }
        let mut changed = new.this_is_uninitialized && !known.this_is_uninitialized;
        known.this_is_uninitialized |= changed;
        let locals = known.locals.iter_mut().enumerate().map(|(slot, old)| (old, new.local(slot)));
        for (old, new) in locals.chain(known.stack.iter_mut().zip(new.stack.iter().copied())) {
            let merged = self.types.merge(*old, new)?;
            changed |= std::mem::replace(old, merged) != merged;
        }
        if known.stack.contains(&Type::Top) {
            return Err(Refusal::Code(format!("Mismatched stack types at branch target {bci}")));
        }
        Ok(changed)
    }
}
