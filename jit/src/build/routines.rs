//! Calls of the host's routines, which stand in for library methods.

use classfile::{BasicType, Kind};

use super::arms::ALMOST_ALWAYS;
use super::{Builder, Step};
use crate::host::{LeafFunction, MethodInfo, ROUTINE_DECLINED};
use crate::ir::{Math, Op, RefType, Test, Value};
use crate::metadata::Verdict;

impl Builder<'_> {
    /// `call` makes the real call, for when `method` has no routine or the routine declines.
    pub(super) fn call_routine_or(
        &mut self,
        method: &MethodInfo,
        args: &[Value],
        call: impl FnOnce(&mut Self) -> Step<Option<Value>>,
    ) -> Step<Option<Value>> {
        let Some(routine) = method.routine else { return call(self) };
        self.note(method.id, Verdict::Intrinsic);
        self.checkpoint();
        let as_word = |&arg| match self.graph.kind(arg) {
            Kind::Double => self.emit(Op::Math(Math::Reinterpret), Kind::Long, &[arg]),
            _ => arg,
        };
        let words: Vec<Value> = args.iter().map(as_word).collect();
        let op = Op::Leaf(LeafFunction::Routine(routine));
        let result = method.result.map(|result| result.ty.kind());
        let word = match method.result.filter(|_| result == Some(Kind::Ref)) {
            Some(declared) => self.emit_reference(op, RefType::within(self.host, declared.class), &words),
            None => self.emit(op, Kind::Long, &words),
        };
        let is_done = match result {
            Some(Kind::Long) => return Ok(Some(word)),
            Some(Kind::Double) => return Ok(Some(self.emit(Op::Math(Math::Reinterpret), Kind::Double, &[word]))),
            Some(Kind::Ref) => self.is_not_null(word),
            _ => self.compare_with(word, Test::Ne, ROUTINE_DECLINED as i64),
        };
        let arms = self.arms(|builder, arms| {
            builder.when(arms, is_done, ALMOST_ALWAYS, |builder| {
                Ok(result.map(|kind| if kind == Kind::Ref { word } else { builder.convert(word, BasicType::Int) }))
            })?;
            call(builder)
        });
        self.join_completed(&arms)
    }
}
