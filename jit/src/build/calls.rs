//! Finds out where a call goes, and makes those that are not inlined.

use std::mem::{offset_of, size_of};

use classfile::{BasicType, Call, Kind, Pc};
use report::DeoptReason;

use super::arms::ALMOST_ALWAYS;
use super::{Builder, Dead, Step};
use crate::NullStrategy;
use crate::abi::{ClassId, ClassRecord, MethodId, MethodRecord, SupertypeEntry};
use crate::convention::{Convention, Helper, Passing};
use crate::host::{Callee, Dispatch, LeafFunction, MethodFlags};
use crate::ir::{Access, Comparison, Op, RefType, Region, Test, Value};
use crate::metadata::Progress;

/// A receiver class with a smaller share of the calls than this is left to the dispatch table.
const SMALLEST_SHARE: f32 = 0.08;
const VERSIONS_SEARCHED_INLINE: usize = 3;

impl Builder<'_> {
    pub(super) fn invoke(&mut self, call: &Call) -> Step<Option<Value>> {
        let site = self.resolved(self.host.call_at(self.site()))?;
        let mut args: Vec<Value> = call.arguments.iter().map(|argument| self.get(argument.0)).collect();
        args.extend(site.appendix.map(|appendix| self.graph.object(self.host, appendix)));
        let kind = call.result.map(|result| result.1);
        let result = match site.callee {
            Callee::Method(method, dispatch) => self.call_method(method, dispatch, &args)?,
            Callee::InvokeBasic => self.invoke_basic(&args, kind)?,
            Callee::LinkTo { has_receiver, dispatches } => self.link_to(has_receiver, dispatches, &args, kind)?,
        };
        if let Some(((dst, Kind::Ref), result)) = call.result.zip(result) {
            self.bet_on_result(dst, result)?;
        }
        Ok(result)
    }

    /// A value that came back from a call, where the profile saw no null.
    fn bet_on_result(&mut self, dst: classfile::Reg, result: Value) -> Step {
        let is_returned = matches!(self.graph[result].op, Op::Value(_))
            && matches!(self.graph[self.graph[result].args[0]].op, Op::Result(_));
        if !is_returned || self.own_profile().null_seen || !self.may_bet(DeoptReason::NullValue) {
            return Ok(());
        }
        let site = self.site();
        self.set(dst, result);
        self.move_to(Pc(site.pc.0 + 1));
        self.graph.site = site;
        let is_not_null = self.is_not_null(result);
        self.guard(is_not_null, DeoptReason::NullValue)
    }

    fn call_method(&mut self, method: MethodId, dispatch: Dispatch, args: &[Value]) -> Step<Option<Value>> {
        let info = self.host.method(method);
        if info.flags.contains(MethodFlags::STATIC) {
            self.initialize(info.holder);
            return self.call_directly(method, args);
        }
        let receiver = args[0];
        self.null_check_as(receiver, info.holder)?;
        if dispatch == Dispatch::Direct {
            return self.call_directly(method, args);
        }
        let ty = self.class_type(receiver);
        let target = match (ty.exact_class(), dispatch) {
            (Some(class), _) => self.host.select(class, method),
            (None, Dispatch::Interface { interface, .. }) => ty
                .class
                .filter(|&bound| self.host.is_subtype(bound, interface))
                .and_then(|bound| self.host.assume_only_target(bound, method)),
            (None, _) => {
                let bound = ty.class.filter(|&bound| self.host.is_subtype(bound, info.holder));
                self.host.assume_only_target(bound.unwrap_or(info.holder), method)
            }
        };
        match target {
            Some(target) => self.call_directly(target, args),
            None => self.call_by_profile(method, dispatch, args),
        }
    }

    fn call_by_profile(&mut self, method: MethodId, dispatch: Dispatch, args: &[Value]) -> Step<Option<Value>> {
        let (receiver, profile) = (args[0], self.own_profile());
        let bound = self.class_type(receiver).class;
        let possible =
            profile.classes.iter().filter(|seen| bound.is_none_or(|bound| self.host.is_subtype(seen.0, bound)));
        let possible: Vec<(ClassId, f32)> = possible.map(|&(class, count)| (class, count.max(1) as f32)).collect();
        let total = possible.iter().map(|seen| seen.1).sum::<f32>() + profile.other_classes as f32;
        let is_complete = profile.other_classes == 0 && self.may_bet(DeoptReason::ClassCheck);
        let is_narrow = is_complete && possible.len() <= 2;
        let mut cases: Vec<(ClassId, f32, MethodId)> = Vec::new();
        for &(class, count) in &possible {
            let Some(target) = self.host.select(class, method) else { continue };
            let share = count / total;
            let is_common = share >= if is_complete { SMALLEST_SHARE / 4.0 } else { SMALLEST_SHARE };
            if is_narrow || (is_common && self.gains_from_knowing(target, args, share)) {
                cases.push((class, count, target));
            }
        }
        if cases.iter().map(|case| case.1).sum::<f32>() < total * 0.4 {
            cases.clear();
        }
        let last = cases.len().checked_sub(1).filter(|_| is_complete && cases.len() == possible.len());
        let arms = self.arms(|builder, arms| {
            let mut remaining = total + 0.5;
            for (index, &(class, count, target)) in cases.iter().enumerate() {
                let is_expected = builder.has_class(receiver, class);
                if Some(index) == last {
                    builder.guard(is_expected, DeoptReason::ClassCheck)?;
                    return builder.call_directly(target, args);
                }
                builder.when(arms, is_expected, count / remaining, |builder| builder.call_directly(target, args))?;
                remaining = (remaining - count).max(1.0);
            }
            builder.call_through_table(method, dispatch, args)
        });
        self.join_completed(&arms)
    }

    fn call_through_table(&mut self, method: MethodId, dispatch: Dispatch, args: &[Value]) -> Step<Option<Value>> {
        let info = self.host.method(method);
        let result = self.call_intrinsic_unless_overridden(&info, dispatch, args, |builder| {
            let target = builder.look_up(dispatch, args[0])?;
            let convention = builder.dispatched_convention(&info, args);
            let record = if convention.is_plain() { target } else { builder.version_of(target, &convention)? };
            builder.call_record(method, record, convention, args)
        })?;
        self.declare_result(result, method);
        Ok(result)
    }

    /// The record for calling `method`, known only at run time, under `convention`.
    fn version_of(&mut self, method: Value, convention: &Convention) -> Step<Value> {
        let number = self.graph.int(self.host.convention_number(convention) as i32);
        let word = |offset: usize| Access::at(BasicType::Int, offset as u32, Region::Any);
        let found = self.choose(|builder, arms| {
            let mut record = method;
            for _ in 0..VERSIONS_SEARCHED_INLINE {
                record = builder.load(word(offset_of!(MethodRecord, dispatched)), &[record], RefType::ANY);
                let convention = builder.load(word(offset_of!(MethodRecord, convention)), &[record], RefType::ANY);
                builder
                    .when(arms, Comparison::new(convention, Test::Eq, number), ALMOST_ALWAYS, |_| Ok(Some(record)))?;
            }
            Ok(Some(builder.call_helper(Helper::Version, Some(Kind::Int), &[method, number], Progress::Before)))
        });
        found?.ok_or(Dead)
    }

    pub(super) fn look_up(&mut self, dispatch: Dispatch, receiver: Value) -> Step<Value> {
        let class = self.class_of(receiver);
        let word = |builder: &mut Self, base: Value, offset: usize| {
            builder.load(Access::at(BasicType::Int, offset as u32, Region::Constant), &[base], RefType::ANY)
        };
        let (table, offset, slot) = match dispatch {
            Dispatch::Direct => unreachable!("a direct call has no table"),
            Dispatch::Virtual { slot } => (class, size_of::<ClassRecord>(), slot),
            Dispatch::Interface { interface, slot } => {
                let interface = self.graph.class(interface);
                let entry = self.emit(Op::SupertypeEntry, Kind::Int, &[class, interface]);
                let implements =
                    Comparison::new(word(self, entry, offset_of!(SupertypeEntry, supertype)), Test::Eq, interface);
                self.check(
                    implements,
                    DeoptReason::InterfaceCheck,
                    Helper::ThrowNotImplemented,
                    &[receiver, interface],
                )?;
                (word(self, entry, offset_of!(SupertypeEntry, methods)), 0, slot)
            }
        };
        Ok(word(self, table, offset + slot as usize * size_of::<MethodId>()))
    }

    fn invoke_basic(&mut self, args: &[Value], kind: Option<Kind>) -> Step<Option<Value>> {
        self.null_check(args[0])?;
        if let Op::Object(handle) = self.graph[args[0]].op
            && let Some(target) = self.host.handle_target(handle)
        {
            return self.call_directly(target, args);
        }

        let [form, member, method] = self.host.path_to_handle_target();
        let steps = [(BasicType::Ref, form), (BasicType::Ref, member), (BasicType::Int, method)];
        let target = steps.into_iter().try_fold(args[0], |holder, (ty, offset)| {
            let is_there = self.is_not_null(holder);
            self.guard(is_there, DeoptReason::Unresolved)?;
            Ok(self.load(Access::at(ty, offset, Region::Any), &[holder], RefType::ANY))
        })?;
        self.call_found(target, args, kind)
    }

    fn link_to(
        &mut self,
        has_receiver: bool,
        dispatches: bool,
        args: &[Value],
        kind: Option<Kind>,
    ) -> Step<Option<Value>> {
        let (&member, args) = args.split_last().ok_or(Dead)?;
        if let Op::Object(member) = self.graph[member].op
            && let Some((target, dispatch)) = self.host.member_target(member)
        {
            return self.call_method(target, if dispatches { dispatch } else { Dispatch::Direct }, args);
        }
        let receiver = if dispatches { args[0] } else { self.graph.null() };
        if has_receiver {
            self.null_check(args[0])?;
            self.checkpoint();
        }
        let target = self.emit(Op::Leaf(LeafFunction::MemberTarget), Kind::Int, &[member, receiver]);
        self.call_found(target, args, kind)
    }

    /// If the runtime found no target, the interpreter knows what to do.
    fn call_found(&mut self, target: Value, args: &[Value], kind: Option<Kind>) -> Step<Option<Value>> {
        let was_found = self.compare_with(target, Test::Ne, 0);
        self.guard(was_found, DeoptReason::Unresolved)?;
        self.call(&[&[target], args].concat(), kind.map(Passing::Plain))
    }

    fn call_directly(&mut self, method: MethodId, args: &[Value]) -> Step<Option<Value>> {
        let info = self.host.method(method);
        let result = self.call_intrinsic_or(&info, args, |builder| builder.inline_or_call(method, args))?;
        self.declare_result(result, method);
        Ok(result)
    }

    fn declare_result(&mut self, result: Option<Value>, method: MethodId) {
        if let Some((result, declared)) = result.zip(self.host.method(method).result) {
            self.refine(result, declared.class);
        }
    }

    pub(super) fn call_out_of_line(&mut self, method: MethodId, args: &[Value]) -> Step<Option<Value>> {
        let has_null = args.iter().any(|&arg| self.graph.kind(arg) == Kind::Ref && self.graph.bits(arg).is_some());
        let tolerates_null = has_null || !self.may_bet(DeoptReason::NullValue);
        let convention = self.direct_convention(&self.host.method(method), args, tolerates_null);
        let null_free = convention.null_free();
        if self.options.null_strategy != NullStrategy::Versions || null_free == convention {
            return self.call_version(method, convention, args);
        }
        let (mut arms, mut with_null) = (Vec::new(), Vec::new());
        let scalarized = null_free.parameters.iter().zip(args).filter(|entry| entry.0.refuses_null());
        let none_is_null =
            scalarized.map(|entry| *entry.1).try_for_each(|arg| self.unless_null(&mut with_null, arg, None, None));
        self.arm(&mut arms, none_is_null.ok().map(|()| self.block), |builder| {
            builder.call_version(method, null_free, args)
        });
        let some_is_null = self.join(&with_null).ok().map(|_| self.block);
        self.arm(&mut arms, some_is_null, |builder| builder.call_version(method, convention, args));
        self.join_completed(&arms)
    }

    fn call_version(&mut self, method: MethodId, convention: Convention, args: &[Value]) -> Step<Option<Value>> {
        let record = self.graph.constant(Kind::Int, self.host.version(method, &convention).0.into());
        self.call_record(method, record, convention, args)
    }

    /// `method` is the one that the call names.
    fn call_record(
        &mut self,
        method: MethodId,
        record: Value,
        convention: Convention,
        args: &[Value],
    ) -> Step<Option<Value>> {
        let mut words = vec![record];
        for (passing, &arg) in convention.parameters.iter().zip(args) {
            if passing.refuses_null() {
                let is_not_null = self.is_not_null(arg);
                self.guard(is_not_null, DeoptReason::NullValue)?;
            }
            self.send(passing, arg, &mut words);
        }
        let result = self.call(&words, convention.result)?;
        if let Some((result, declared)) = result.zip(self.host.method(method).result)
            && matches!(self.graph[result].op, Op::Result(_))
        {
            self.graph[result].ty = RefType::within(self.host, declared.class);
        }
        Ok(result)
    }

    fn call(&mut self, words: &[Value], result: Option<Passing>) -> Step<Option<Value>> {
        if words.iter().any(|&word| self.graph.kind(word) == Kind::Ref) {
            self.checkpoint();
        }
        let id = self.graph.calls.push(result.clone());
        let call = self.stateful(Op::Call(id), None, words, Progress::During);
        self.catch_if_thrown(call);
        let Some(result) = result else { return Ok(None) };
        let words =
            (0..).zip(result.words()).map(|(index, kind)| self.emit(Op::Result(index), kind, &[call])).collect();
        self.receive(&result, words)
    }
}
