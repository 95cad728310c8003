//! Checks that can throw, and the paths that exceptions take.
//!
//! A check is a guard until it has failed. A call has an edge to its handlers only once it has thrown; until then
//! an exception deoptimizes the frame, or just pops it if no handler covers the call.

use classfile::{Instruction, Kind};
use report::DeoptReason;

use super::arms::ALMOST_ALWAYS;
use super::{Builder, Dead, Step};
use crate::abi::ClassId;
use crate::convention::Helper;
use crate::ir::{Comparison, Op, RefType, Value};
use crate::metadata::Progress;

impl Builder<'_> {
    /// Continues where `comparison` holds. Elsewhere the instruction throws what `thrower` throws or gives.
    pub(super) fn check(
        &mut self,
        comparison: Comparison,
        reason: DeoptReason,
        thrower: Helper,
        args: &[Value],
    ) -> Step {
        // One unsigned comparison checks both bounds.
        self.folded_checks[self.block] += u32::from(comparison.test.is_unsigned());
        if self.decide(&mut { comparison }) == Some(true) {
            self.folded_checks[self.block] += 1;
            return Ok(());
        }
        let instruction = &self.scope().body.decoded.instructions[self.scope().pc.0 as usize];
        let has_failed = !matches!(instruction, Instruction::Invoke(_)) && self.host.profile(self.site()).has_thrown;
        if !has_failed && self.may_bet(reason) {
            return self.guard(comparison, reason);
        }
        let (holds, fails) = self.fork(comparison, ALMOST_ALWAYS);
        if self.resume(fails).is_ok() {
            let _ends_dead = self.fail(thrower, args);
        }
        self.resume(holds)
    }

    fn fail(&mut self, thrower: Helper, args: &[Value]) -> Step {
        self.checkpoint();
        let Some(class) = thrower.exception_class() else {
            let call = self.stateful(Op::Helper(thrower), None, args, Progress::During);
            self.catch_from(call, 1.0);
            self.effect(Op::Unreachable, &[]);
            return Err(Dead);
        };
        // Its class picks the handler, and if that ignores the exception, it is never made.
        let exception = self.stateful(Op::Helper(thrower), Some(Kind::Ref), args, Progress::Before);
        self.graph[exception].ty = self.host.library_class(class).map_or(RefType::NON_NULL, RefType::exactly);
        self.throw(exception)
    }

    pub(super) fn null_reason(&self, ty: RefType) -> DeoptReason {
        if ty.value_class(self.host).is_some() { DeoptReason::NullValue } else { DeoptReason::NullCheck }
    }

    /// Also notes that the verifier has found `reference` to be of `class`.
    pub(super) fn null_check_as(&mut self, reference: Value, class: ClassId) -> Step {
        if self.class_type(reference).class.is_none() {
            self.refine(reference, Some(class));
        }
        self.null_check(reference)
    }

    pub(super) fn null_check(&mut self, reference: Value) -> Step {
        if self.graph[reference].ty.non_null {
            return Ok(());
        }
        let reason = self.null_reason(self.class_type(reference));
        let is_not_null = self.is_not_null(reference);
        self.check(is_not_null, reason, Helper::NullPointer, &[])
    }

    pub(super) fn call_helper(
        &mut self,
        helper: Helper,
        kind: Option<Kind>,
        args: &[Value],
        progress: Progress,
    ) -> Value {
        if args.iter().any(|&arg| self.graph.kind(arg) == Kind::Ref) {
            self.checkpoint();
        }
        let call = self.stateful(Op::Helper(helper), kind, args, progress);
        if kind.is_none() {
            self.catch_if_thrown(call);
        }
        call
    }

    /// Gives the call that was just appended its exceptional edge, if it has been seen to need one.
    pub(super) fn catch_if_thrown(&mut self, call: Value) {
        if self.host.profile(self.site()).has_thrown || !self.may_bet(DeoptReason::Unreached) {
            self.catch_from(call, 1.0 - ALMOST_ALWAYS);
        }
    }

    fn catch_from(&mut self, call: Value, probability: f32) {
        if !self.graph[call].state.is_some_and(|state| self.graph[state].is_covered) {
            return;
        }
        self.effect(Op::Catch, &[]);
        let (normal, exceptional) = (self.successor(1.0 - probability), self.successor(probability));
        self.block = exceptional;
        let exception = self.emit_reference(Op::Exception, RefType::NON_NULL, &[]);
        let _ends_dead = self.throw(exception);
        self.block = normal;
    }

    /// Sends an exception of the current instruction to its handler, or out of the method.
    pub(super) fn throw(&mut self, exception: Value) -> Step {
        let (site, decoded) = (self.site(), self.scope().body.decoded);
        for handler in decoded.handlers_at(site.pc) {
            let (caught, passed) = match handler.class.map(|class| self.host.caught_class(site.method, class)) {
                None => (Some(self.block), None),
                Some(Some(class)) => {
                    let is_caught = self.is_instance(exception, class);
                    self.fork(is_caught, 0.5)
                }
                Some(None) => {
                    self.stateful(Op::Throw, None, &[exception], Progress::During);
                    return Err(Dead);
                }
            };
            if self.resume(caught).is_ok() {
                let mut registers = self.scope().registers.clone();
                if let Some((dst, _)) = decoded.instructions[handler.target.0 as usize].def() {
                    registers[usize::from(dst.0)] = Some(exception);
                }
                let _ends_dead = self.go_to_with(handler.target, registers);
            }
            self.resume(passed)?;
        }
        let block = self.block;
        if self.scopes.len() > 1 {
            self.scope_mut().throws.push((block, exception));
        } else {
            self.effect(Op::Throw, &[exception]);
        }
        Err(Dead)
    }
}
