//! Chooses how a call that is not inlined passes values, and turns operands into the words of a convention.
//!
//! Where a descriptor says `Object`, an interface or an array of those, but the caller knows of a value class, the call
//! goes to a version of the callee that is compiled for that class. So generic code neither boxes its arguments nor
//! mixes up the types of its callers.

use classfile::{Instruction, Kind};

use super::{Builder, Step};
use crate::abi::{ClassId, MethodId};
use crate::convention::{Convention, Passing, UNBOXED};
use crate::host::{Declared, MethodFlags, MethodInfo, Site};
use crate::ir::{Op, RefType, Test, Value};

impl Builder<'_> {
    /// For a call whose target is known.
    pub(super) fn direct_convention(
        &mut self,
        method: &MethodInfo,
        args: &[Value],
        tolerates_null: bool,
    ) -> Convention {
        if !self.options.scalarizes() || self.host.body(method.id).is_none() {
            return Convention::of_descriptor(method);
        }
        let declared = Convention::scalarized(self.host, method.id, tolerates_null);
        self.specialize(declared, method, Some(method.id), args)
    }

    pub(super) fn dispatched_convention(&mut self, method: &MethodInfo, args: &[Value]) -> Convention {
        if !self.options.scalarizes() {
            return Convention::of_descriptor(method);
        }
        self.specialize(Convention::dispatched(self.host, method), method, None, args)
    }

    /// `target` is `None` for a call through a dispatch table.
    fn specialize(
        &mut self,
        declared: Convention,
        method: &MethodInfo,
        target: Option<MethodId>,
        args: &[Value],
    ) -> Convention {
        let (host, mut convention) = (self.host, declared.clone());
        let keeps_receiver = target.is_none() || method.flags.contains(MethodFlags::CONSTRUCTOR);
        let parameters = convention.parameters.iter_mut().zip(&method.parameters).zip(args);
        for ((passing, &declared), &arg) in parameters.skip(keeps_receiver.into()) {
            let is_lasting = |class: &ClassId| host.outlasts(*class, target);
            if *passing == Passing::Plain(Kind::Ref) && self.class_type(arg).class.filter(is_lasting).is_some() {
                *passing = self.narrower_passing(arg, declared, target.is_none()).unwrap_or(Passing::Plain(Kind::Ref));
            }
        }
        if convention.result == Some(Passing::Plain(Kind::Ref))
            && let Some(class) = self.expected_result().filter(|&class| host.outlasts(class, target))
            && let Some(passing) = Passing::leaves_or_pointer(host, class)
        {
            convention.result = Some(passing);
        }
        if convention == declared || convention.is_too_long() {
            return declared;
        }
        Convention { is_specialized: true, ..convention }
    }

    fn narrower_passing(&mut self, arg: Value, declared: Declared, is_dispatched: bool) -> Option<Passing> {
        let ty = self.type_of(arg);
        if let Some(class) = ty.value_class(self.host) {
            return Passing::leaves(self.host, class, is_dispatched || !ty.non_null);
        }
        let element = self.element_type(arg).value_class(self.host)?;
        let array = self.host.array_of_mirror(self.host.mirror(element))?;
        (declared.class != Some(array)).then_some(Passing::Within(array))
    }

    /// The class that the current call's result is cast to at once, here or by the callers that it is returned to.
    fn expected_result(&self) -> Option<ClassId> {
        for scope in self.scopes.iter().rev() {
            let instructions = &scope.body.decoded.instructions;
            let (result, _) = instructions[scope.pc.0 as usize].def()?;
            let next = Site { method: scope.method.id, pc: classfile::Pc(scope.pc.0 + 1) };
            match *instructions.get(next.pc.0 as usize)? {
                Instruction::CheckCast { object, .. } if object == result => return self.host.class_at(next),
                Instruction::Return { value: Some((returned, _)) } if returned == result => {}
                _ => return None,
            }
        }
        self.request.convention.result.as_ref()?.value_class()
    }

    /// Adds the words in which `value` is passed.
    pub(super) fn send(&mut self, passing: &Passing, value: Value, words: &mut Vec<Value>) {
        match *passing {
            Passing::Leaves { class, .. } => {
                words.push(self.emit(Op::Handle, Kind::Ref, &[value]));
                words.extend(self.leaves(value, class));
            }
            // Which form an expected result has is not known until `box`.
            Passing::Plain(_) | Passing::Within(_) | Passing::LeavesOrPointer { .. } => words.push(value),
        }
    }

    /// Puts together what was passed in `words`. Only a result can take control flow, which completes its call.
    pub(super) fn receive(&mut self, passing: &Passing, mut words: Vec<Value>) -> Step<Option<Value>> {
        let first = words[0];
        match *passing {
            Passing::Plain(_) => Ok(Some(first)),
            Passing::Within(class) => {
                self.graph[first].ty = RefType::within(self.host, Some(class));
                Ok(Some(first))
            }
            Passing::Leaves { class, nullable, .. } => {
                self.graph[first].ty.non_null = !nullable;
                Ok(Some(self.graph.scalarized(class, &words)))
            }
            Passing::LeavesOrPointer { class, .. } => {
                let is_unboxed = self.compare_with(first, Test::Eq, UNBOXED as i64);
                words[0] = is_unboxed.right;
                let value = self.graph.scalarized(class, &words);
                let arms = self.arms(|builder, arms| {
                    builder.when(arms, is_unboxed, 0.7, |_| Ok(Some(value)))?;
                    Ok(Some(first))
                });
                self.join_completed(&arms)
            }
        }
    }
}
