//! Conditional branches, which become guards where the profile has seen only one way.

use classfile::{Kind, Pc};
use report::DeoptReason;

use super::flow::UNSEEN_WEIGHT;
use super::{Builder, Step};
use crate::host::MethodFlags;
use crate::ir::{Comparison, Op, Test};

/// A branch that has run less often than this has not shown which way it never goes.
const FEWEST_RUNS_TO_PRUNE: u64 = 12;

impl Builder<'_> {
    /// The profile of the current branch or switch, and whether a zero in it means "never".
    pub(super) fn branch_profile(&self) -> (smallvec::SmallVec<u32, 2>, bool) {
        let counts = self.host.branch_counts(self.site());
        let is_telling = counts.iter().map(|&count| u64::from(count)).sum::<u64>() >= FEWEST_RUNS_TO_PRUNE
            && !self.scope().method.flags.contains(MethodFlags::LAMBDA_FORM);
        (counts, is_telling)
    }

    pub(super) fn branch(&mut self, mut comparison: Comparison, target: Pc) -> Step {
        let next = Pc(self.scope().pc.0 + 1);
        let (tested, asks_if_true) = (comparison.left, comparison.test == Test::Ne);
        if let Some(holds) = self.decide(&mut comparison) {
            return self.go_to(if holds { target } else { next });
        }

        let (mut counts, is_telling) = self.branch_profile();
        if let Some((_, [trues, falses])) = self.outcomes.take_if(|outcomes| outcomes.0 == tested) {
            counts = if asks_if_true { [trues, falses] } else { [falses, trues] }.into();
        }
        let [taken, not_taken] = [0, 1].map(|index| counts.get(index).map_or(0.0, |&count| count as f32));
        if is_telling && (taken == 0.0 || not_taken == 0.0) {
            let (expected, target) =
                if taken > 0.0 { (comparison, target) } else { (comparison.negated(&self.graph), next) };
            let bets_on_value = self.graph.kind(tested) == Kind::Ref
                && expected.test == Test::Ne
                && self.graph.bits(expected.right) == Some(0)
                && self.class_type(tested).value_class(self.host).is_some();
            let reason = if bets_on_value { DeoptReason::NullValue } else { DeoptReason::Unreached };
            // A version with room for a null argument is compiled at the first one, before that has reached this test.
            let expects_null = bets_on_value
                && matches!(self.graph[tested].op, Op::Value(_))
                && matches!(self.graph[expected.left].op, Op::Parameter(_));
            if !expects_null && self.may_bet(reason) {
                self.expect(expected, reason, taken + not_taken)?;
                return self.go_to(target);
            }
        }
        let (holds, fails) = self.fork(comparison, (taken + UNSEEN_WEIGHT) / (taken + not_taken + 2.0 * UNSEEN_WEIGHT));
        let _ends_dead = self.resume(holds).and_then(|()| self.go_to(target));
        self.resume(fails)?;
        self.go_to(next)
    }

    pub(super) fn expect(&mut self, expected: Comparison, reason: DeoptReason, runs: f32) -> Step {
        if self.scope().flow.blocks[self.scope().flow_block].header.is_none() {
            return self.guard(expected, reason);
        }
        // The test at the top of a loop stays a branch, which is the shape that the loop passes look for.
        let (holds, fails) = self.fork(expected, 1.0 - 1.0 / runs.min(1e6));
        let _ends_dead: Step = self.resume(fails).and_then(|()| self.deoptimize(reason));
        self.resume(holds)
    }
}
