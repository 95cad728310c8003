//! Values as leaves: taking them apart, finishing their construction and comparing them.

use classfile::{BasicType, BinaryOp, Kind};
use report::DeoptReason;

use super::{Builder, Dead, Step};
use crate::abi::{self, ClassFlags, ClassId};
use crate::convention::{Helper, UNBOXED};
use crate::ir::{Access, Comparison, Math, Op, RefType, Region, Test, Value, is_float};
use crate::metadata::Progress;

impl Builder<'_> {
    pub(super) fn may_be_value(&self, reference: Value) -> bool {
        self.graph.bits(reference).is_none()
            && !self.class_type(reference).has_identity(self.host)
            && !self.host.assume_no_values()
    }

    /// The leaves of a value of `class`; zeroes if it is null.
    pub(super) fn leaves(&mut self, value: Value, class: ClassId) -> Vec<Value> {
        let base = if self.type_of(value).non_null { value } else { self.emit(Op::OrZeroes, Kind::Ref, &[value]) };
        let info = self.host.class(class);
        let accesses = info.leaves.iter().flatten().map(|&leaf| Access::leaf(leaf));
        accesses.map(|access| self.load(access, &[base], RefType::ANY)).collect()
    }

    /// Once its outermost constructor has returned, a buffer is just its leaves, and usually turns out unneeded.
    pub(super) fn finish_construction(&mut self, buffer: Value) {
        let Op::New(class) = self.graph[buffer].op else { return };
        if self.host.class(class).leaves.is_none() || self.scope().first_argument == Some(buffer) {
            return;
        }
        let mut words = self.leaves(buffer, class);
        words.insert(0, self.graph.constant(Kind::Ref, UNBOXED));
        let value = self.graph.scalarized(class, &words);
        self.scope_mut().registers.iter_mut().flatten().filter(|held| **held == buffer).for_each(|held| *held = value);
    }

    /// Registers have no types on entry to a loop, so bets that one still holds the kind of value that it did.
    pub(super) fn expect_value_class(&mut self, value: Value, class: ClassId) -> Step {
        if self.host.class(class).leaves.is_none() || !self.may_bet(DeoptReason::ClassCheck) {
            return Ok(());
        }
        let is_not_null = self.is_not_null(value);
        self.guard(is_not_null, DeoptReason::ClassCheck)?;
        let is_expected = self.has_class(value, class);
        self.guard(is_expected, DeoptReason::ClassCheck)
    }

    /// Gives `==` its meaning for values, where both operands could be one.
    pub(super) fn compare_references(&mut self, comparison: Comparison) -> Step<Comparison> {
        let Comparison { test, left, right } = comparison;
        if self.graph.bits(left).is_some() || self.graph.bits(right).is_some() {
            return Ok(comparison);
        }
        if !self.may_be_value(left) || !self.may_be_value(right) {
            // A scalarized value is never an identity object, and neither is its handle.
            let [left, right] = [left, right].map(|operand| {
                if self.may_be_value(operand) { self.emit(Op::Handle, Kind::Ref, &[operand]) } else { operand }
            });
            return Ok(Comparison::new(left, test, right));
        }
        let same = self.are_substitutable(left, right, true)?;
        Ok(self.compare_with(same, test, 1))
    }

    fn are_substitutable(&mut self, left: Value, right: Value, expands: bool) -> Step<Value> {
        let [no, yes] = [0, 1].map(|answer| self.graph.int(answer));
        if left == right {
            return Ok(yes);
        }
        let known = [left, right].into_iter().find_map(|operand| self.class_type(operand).value_class(self.host));
        let answer = self.choose(|builder, arms| {
            if let Some(class) = known.filter(|_| expands) {
                return builder.compare_as(arms, class, left, right).map(Some);
            }
            builder.checkpoint();
            builder.when(arms, Comparison::new(left, Test::Eq, right), 0.4, |_| Ok(Some(yes)))?;
            builder.unless_null(arms, left, None, Some(no))?;
            let has_identity = builder.lacks_flags(left, ClassFlags::VALUE);
            builder.when(arms, has_identity, 0.9, |_| Ok(Some(no)))?;
            builder.unless_null(arms, right, None, Some(no))?;
            let classes_differ = Comparison::new(builder.class_of(left), Test::Ne, builder.class_of(right));
            builder.when(arms, classes_differ, 0.5, |_| Ok(Some(no)))?;
            Ok(Some(builder.call_helper(Helper::Substitutable, Some(Kind::Int), &[left, right], Progress::Before)))
        });
        answer?.ok_or(Dead)
    }

    /// One operand is null or of `class`.
    fn compare_as(&mut self, arms: &mut Vec<super::Arm>, class: ClassId, left: Value, right: Value) -> Step<Value> {
        let no = self.graph.int(0);
        let [left_is_null, right_is_null] = [left, right].map(|operand| self.compare_with(operand, Test::Eq, 0));
        self.when(arms, left_is_null, 0.1, |builder| Ok(Some(builder.truth(right_is_null))))?;
        self.when(arms, right_is_null, 0.1, |_| Ok(Some(no)))?;
        for operand in [left, right] {
            let is_other = self.has_class(operand, class).negated(&self.graph);
            self.when(arms, is_other, 0.1, |_| Ok(Some(no)))?;
        }
        let mut same = self.graph.int(1);
        for (a, b) in self.leaves(left, class).into_iter().zip(self.leaves(right, class)) {
            let differs = self.compare_with(same, Test::Eq, 0);
            self.when(arms, differs, 0.3, |_| Ok(Some(no)))?;
            let kind = self.graph.kind(a);
            same = if kind == Kind::Ref && self.may_be_value(a) && self.may_be_value(b) {
                self.are_substitutable(a, b, false)?
            } else {
                let as_bits = if kind == Kind::Float { Kind::Int } else { Kind::Long };
                let [a, b] = [a, b].map(|leaf| match kind {
                    Kind::Ref => self.emit(Op::Handle, kind, &[leaf]),
                    _ if is_float(kind) => self.emit(Op::Math(Math::Reinterpret), as_bits, &[leaf]),
                    _ => leaf,
                });
                self.truth(Comparison::new(a, Test::Eq, b))
            };
        }
        Ok(same)
    }

    /// The identity hash in the header, or 0 if it is not there.
    pub(super) fn header_hash(&mut self, object: Value) -> Value {
        self.checkpoint();
        let mark = self.load(Access::at(BasicType::Int, abi::MARK_OFFSET, Region::Any), &[object], RefType::ANY);
        let tag = self.binary_with(BinaryOp::And, mark, abi::mark::TAG.into());
        let hash = self.binary_with(BinaryOp::Ushr, mark, abi::mark::PAYLOAD_SHIFT.into());
        let [unlocked, none] = [abi::mark::UNLOCKED, 0].map(|number| self.graph.int(number as i32));
        self.emit(Op::Select(Test::Eq), Kind::Int, &[tag, unlocked, hash, none])
    }
}
