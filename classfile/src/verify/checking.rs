//! Verification by type checking: one pass, in which every edge must agree with the frame recorded at its target.

use super::{Frame, MethodVerifier, Refusal, Verdict};
use crate::bytecode::{self, Op};
use crate::outline::Marks;

impl MethodVerifier<'_, '_> {
    pub(super) fn check_types(&mut self) -> Verdict {
        let frames = self.read_stack_map()?;
        let reach = |verifier: &mut Self, target: usize| match frames.binary_search_by_key(&target, |(bci, _)| *bci) {
            Ok(found) => verifier.check_edge(target, &frames[found].1),
            Err(_) => Err(Refusal::Code(format!("Expecting a stackmap frame at branch target {target}"))),
        };
        let mut upcoming = frames.iter().peekable();
        let (mut is_entered, mut handlers_are_stale) = (true, true);
        for (bci, op, _) in bytecode::operations(self.code.bytecode) {
            self.bci = bci;
            if let Some((_, recorded)) = upcoming.next_if(|(at, _)| *at == bci) {
                if is_entered {
                    self.check_edge(bci, recorded)?;
                }
                self.frame.locals.clone_from(&recorded.locals);
                self.frame.stack.clone_from(&recorded.stack);
                self.frame.this_is_uninitialized = recorded.this_is_uninitialized;
                self.frame.unset.clone_from(&recorded.unset);
                handlers_are_stale = true;
            } else if !is_entered {
                return Err("Expecting a stack map frame".into());
            }
            if let Op::Jsr(_) | Op::Ret(_) = op {
                return Err("Bad instruction: jsr and ret are not allowed with stack maps".into());
            }
            handlers_are_stale |= self.outline.is(bci, Marks::LEADER);
            self.step(op, &mut handlers_are_stale, reach)?;
            op.try_targets(|target| reach(self, target))?;
            is_entered = op.falls_through();
        }
        if is_entered { Err("Control flow falls through code end".into()) } else { Ok(()) }
    }

    fn check_edge(&mut self, target: usize, recorded: &Frame) -> Verdict {
        let inconsistent = |what: &str| format!("Inconsistent stackmap frames at branch target {target}, {what}");
        self.types.budget.spend(8 + recorded.locals.len() + recorded.stack.len())?;
        if self.frame.stack.len() != recorded.stack.len() {
            return Err(Refusal::Code(inconsistent("in the size of the stack")));
        } else if self.frame.this_is_uninitialized && !recorded.this_is_uninitialized {
            return Err(Refusal::Code(inconsistent("which forgets that this is uninitialized")));
        }
        self.require_set(recorded, |field| inconsistent(&format!("which forgets that {field} is unset")))?;
        let locals = recorded.locals.iter().enumerate().map(|(at, &to)| ("locals", at, self.frame.local(at), to));
        let stack = recorded.stack.iter().enumerate().map(|(at, &to)| ("stack", at, self.frame.stack[at], to));
        for (part, at, from, to) in locals.chain(stack) {
            if !self.types.is_assignable(from, to)? {
                return Err(self.mismatch(&inconsistent(&format!("in {part}[{at}]")), from, &self.types.describe(to)));
            }
        }
        Ok(())
    }
}
