//! Casts and `instanceof`.

use classfile::{BinaryOp, Instruction, Kind, Operand, Pc, Reg};
use report::DeoptReason;

use super::{Arm, Builder, Dead, Step};
use crate::abi::{ClassFlags, ClassId};
use crate::convention::Helper;
use crate::host::{MethodFlags, Profile};
use crate::ir::{Comparison, Op, Record, RefType, Test, Value};

impl Builder<'_> {
    /// `object` is not null.
    pub(super) fn class_of(&mut self, object: Value) -> Value {
        match self.class_type(object).exact_class() {
            Some(class) => self.graph.class(class),
            None => self.emit(Op::ClassOf, Kind::Int, &[object]),
        }
    }

    pub(super) fn has_class(&mut self, object: Value, class: ClassId) -> Comparison {
        let could_be = self.class_type(object).class.is_none_or(|bound| self.host.is_subtype(class, bound));
        let actual = if could_be { self.class_of(object) } else { self.graph.int(0) };
        Comparison::new(actual, Test::Eq, self.graph.class(class))
    }

    pub(super) fn is_instance(&mut self, object: Value, class: ClassId) -> Comparison {
        if let Some(holds) = self.class_type(object).is_instance(self.host, class) {
            let holds = self.graph.int(holds.into());
            return self.compare_with(holds, Test::Ne, 0);
        }
        if self.host.class(class).is_final {
            return self.has_class(object, class);
        }
        let target = self.graph.class(class);
        self.is_instance_of_record(object, target)
    }

    pub(super) fn is_instance_of_record(&mut self, object: Value, target: Value) -> Comparison {
        let class = self.class_of(object);
        Comparison::new(self.emit(Op::Supertype, Kind::Int, &[class, target]), Test::Eq, target)
    }

    pub(super) fn lacks_flags(&mut self, object: Value, flags: ClassFlags) -> Comparison {
        let class = self.class_of(object);
        let all = self.emit(Op::Record(Record::Flags), Kind::Int, &[class]);
        let some = self.binary_with(BinaryOp::And, all, flags.bits().into());
        self.compare_with(some, Test::Eq, 0)
    }

    /// The profile of the current instruction, unless unrelated callers share it.
    pub(super) fn own_profile(&self) -> Profile {
        if self.scope().method.flags.contains(MethodFlags::LAMBDA_FORM) {
            return Profile { null_seen: true, ..Profile::default() };
        }
        self.host.profile(self.site())
    }

    /// The one class that the profile saw, if betting on it has not failed.
    pub(super) fn only_class(&self, profile: &Profile) -> Option<ClassId> {
        match profile.classes[..] {
            [(class, _)] if profile.other_classes == 0 && self.may_bet(DeoptReason::ClassCheck) => Some(class),
            _ => None,
        }
    }

    /// Continues where `object` is not null. If it may be, that is an arm with `result`.
    pub(super) fn unless_null(
        &mut self,
        arms: &mut Vec<Arm>,
        object: Value,
        bet: Option<DeoptReason>,
        result: Option<Value>,
    ) -> Step {
        let is_not_null = self.is_not_null(object);
        match bet.filter(|&reason| self.may_bet(reason) && self.graph.bits(object).is_none()) {
            Some(reason) => self.guard(is_not_null, reason),
            None => self.when(arms, is_not_null.negated(&self.graph), 0.1, |_| Ok(result)),
        }
    }

    /// The class that the current type test names. If it has only ever met null, it has not been resolved.
    fn tested_class(&mut self, object: Value) -> Step<Option<ClassId>> {
        let class = self.host.class_at(self.site());
        if class.is_none() {
            let is_null = self.compare_with(object, Test::Eq, 0);
            self.guard(is_null, DeoptReason::Unresolved)?;
        }
        Ok(class)
    }

    pub(super) fn check_cast(&mut self, object: Value) -> Step {
        let Some(class) = self.tested_class(object)? else { return Ok(()) };
        self.cast(object, class, &self.own_profile())
    }

    pub(super) fn cast(&mut self, object: Value, class: ClassId, profile: &Profile) -> Step {
        if self.class_type(object).is_instance(self.host, class) == Some(true) {
            return Ok(());
        }
        let expected =
            self.only_class(profile).filter(|&seen| self.host.is_subtype(seen, class) && !profile.has_thrown);
        let expected = expected.filter(|_| !self.class_type(object).exact);
        let null_bet = (!profile.null_seen).then(|| self.null_reason(RefType::within(self.host, Some(class))));
        self.choose(|builder, arms| {
            builder.unless_null(arms, object, null_bet, None)?;
            if let Some(expected) = expected {
                let is_expected = builder.has_class(object, expected);
                if builder.decide(&mut { is_expected }) != Some(false) {
                    return builder.guard(is_expected, DeoptReason::ClassCheck).map(|()| None);
                }
            }
            let (is_instance, record) = (builder.is_instance(object, class), builder.graph.class(class));
            builder.check(is_instance, DeoptReason::ClassCheck, Helper::ClassCast, &[object, record])?;
            Ok(None)
        })?;
        self.refine(object, Some(class));
        Ok(())
    }

    /// The arms in which the answer to `instanceof` is found.
    pub(super) fn instance_arms(&mut self, object: Value, class: ClassId, profile: &Profile) -> Vec<Arm> {
        let no = self.graph.int(0);
        self.arms(|builder, arms| {
            let known = builder.class_type(object).is_instance(builder.host, class);
            match known {
                Some(false) => return Ok(Some(no)),
                Some(true) => {
                    let is_not_null = builder.is_not_null(object);
                    return Ok(Some(builder.truth(is_not_null)));
                }
                None => builder.unless_null(
                    arms,
                    object,
                    (!profile.null_seen).then_some(DeoptReason::NullCheck),
                    Some(no),
                )?,
            }
            if let Some(expected) = builder.only_class(profile).filter(|_| !builder.host.class(class).is_final) {
                let is_expected = builder.has_class(object, expected);
                if builder.decide(&mut { is_expected }) != Some(false) {
                    builder.guard(is_expected, DeoptReason::ClassCheck)?;
                }
            }
            let is_instance = builder.is_instance(object, class);
            Ok(Some(builder.truth(is_instance)))
        })
    }

    pub(super) fn instance_of(&mut self, dst: Reg, object: Value) -> Step<Value> {
        let Some(class) = self.tested_class(object)? else { return Ok(self.graph.int(0)) };
        let arms = self.instance_arms(object, class, &self.own_profile());
        let scope = self.scope();
        let next = Pc(scope.pc.0 + 1);
        let following = &scope.body.decoded.instructions[next.0 as usize];
        let is_tested_at_once = next.0 < scope.flow.blocks[scope.flow_block].end
            && matches!(*following, Instruction::Branch { left, right: Operand::Immediate(0), .. } if left == dst);
        if !is_tested_at_once {
            return self.join(&arms)?.ok_or(Dead);
        }
        // Branching in each arm keeps what the test proved, which a merge would lose.
        for (block, answer) in arms {
            self.block = block;
            self.set(dst, answer.ok_or(Dead)?);
            self.move_to(next);
            let _ends_dead = self.translate(following);
        }
        Err(Dead)
    }
}
