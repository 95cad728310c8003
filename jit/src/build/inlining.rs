//! Which calls are inlined, and how.

use std::rc::Rc;

use classfile::{Instruction, InvokeKind, Pc};

use super::flow::Flow;
use super::{Builder, Step};
use crate::abi::MethodId;
use crate::host::{Body, MethodFlags, MethodInfo};
use crate::ir::{Op, Value};
use crate::metadata::{InlineDecision, Verdict};

// Sizes of callees are in bytes of bytecode.
const TRIVIAL_SIZE: u32 = 12;
const SMALL_SIZE: u32 = 35;
const HOT_SIZE: u32 = 325;
const VALUE_SIZE: u32 = 700;
/// Runs for each entry to the root.
const SMALL_FREQUENCY: f32 = 0.01;
const HOT_FREQUENCY: f32 = 0.2;
/// Calls in loops get a larger budget, so that the code before a loop cannot use it up.
const LOOP_FREQUENCY: f32 = 4.0;
const BIG_MACHINE_CODE: u32 = 2000;
/// In nodes.
const BUDGET: usize = 1500;
const LARGEST_GRAPH: usize = 20_000;
const DEEPEST: usize = 14;
const DEEPEST_OVERRIDES: usize = 1;
const DEEPEST_FORCED: usize = 80;

fn is_adapter(flags: MethodFlags) -> bool {
    flags.intersects(MethodFlags::FORCE_INLINE | MethodFlags::LAMBDA_FORM)
}

impl Builder<'_> {
    fn verdict(&self, method: &MethodInfo, args: &[Value], frequency: f32) -> Verdict {
        let Some(body) = self.host.body(method.id) else { return Verdict::NoBody };
        let (size, nodes) = (body.bytecodes, self.graph.nodes.len());

        if method.flags.contains(MethodFlags::DONT_INLINE) || !self.options.inlines() {
            return Verdict::Forbidden;
        }
        if nodes > LARGEST_GRAPH {
            return Verdict::BudgetSpent;
        }
        if self.scopes.len() > DEEPEST_FORCED {
            return Verdict::TooDeep;
        }
        if self.recursions(method, args) > usize::from(size <= SMALL_SIZE * 2) {
            return Verdict::Recursive;
        }
        if is_adapter(method.flags) {
            return Verdict::Forced;
        }
        if size <= TRIVIAL_SIZE {
            return Verdict::Trivial;
        }
        if size > SMALL_SIZE && self.walks_a_tree(method, args) {
            return Verdict::Recursive;
        }
        let deepest = if size <= SMALL_SIZE * 2 && frequency >= LOOP_FREQUENCY { DEEPEST * 2 } else { DEEPEST };
        if self.scopes.iter().filter(|scope| !is_adapter(scope.method.flags)).count() > deepest {
            return Verdict::TooDeep;
        }
        let budget = if frequency >= LOOP_FREQUENCY { BUDGET * 2 } else { BUDGET };
        if self.handles_values(method, args) && self.suits_value_budget(method, body, frequency, budget) {
            return Verdict::HandlesValues;
        }
        // Seeing an allocation's uses may remove it, and seeing a constant function removes its calls.
        let is_promising = args.iter().any(|&arg| matches!(self.graph[arg].op, Op::New(_)));
        let needed = if size <= SMALL_SIZE { SMALL_FREQUENCY } else { HOT_FREQUENCY };
        match () {
            () if size > HOT_SIZE => Verdict::TooBig,
            () if frequency < needed / if is_promising { 4.0 } else { 1.0 } => Verdict::TooCold,
            () if nodes > budget * if size <= SMALL_SIZE { 2 } else { 1 } => Verdict::BudgetSpent,
            () if self.is_compiled_big(method, if is_promising { 2 } else { 1 }) => Verdict::AlreadyCompiledBig,
            () => Verdict::Hot,
        }
    }

    /// A lambda form legitimately calls itself, for a different handle.
    fn recursions(&self, method: &MethodInfo, args: &[Value]) -> usize {
        let own = self.scopes.iter().filter(|scope| scope.method.id == method.id);
        own.filter(|scope| !is_adapter(method.flags) || scope.first_argument == args.first().copied()).count()
    }

    /// A walk over a tree recurses through many overrides of one method. Inlining it has no natural end, unless the
    /// receiver is known, as the stages of a stream can be.
    fn walks_a_tree(&self, method: &MethodInfo, args: &[Value]) -> bool {
        let callers = self.scopes.iter().map(|scope| &scope.method);
        let overrides = callers.filter(|caller| (caller.name, caller.descriptor) == (method.name, method.descriptor));
        let is_known = |&receiver: &Value| matches!(self.graph[receiver].op, Op::New(_) | Op::Object(_));
        overrides.count() > DEEPEST_OVERRIDES && !args.first().is_some_and(is_known)
    }

    /// A method that takes or returns values may be larger and colder than others.
    fn suits_value_budget(&self, method: &MethodInfo, body: Body, frequency: f32, budget: usize) -> bool {
        let calls = |it: &Instruction| matches!(it, Instruction::Invoke(call) if call.kind != InvokeKind::Special);
        let (size, is_leaf) = (body.bytecodes, !body.decoded.instructions.iter().any(calls));
        let has_room =
            size <= VALUE_SIZE && (self.graph.nodes.len() < budget * 3 || (is_leaf && size <= SMALL_SIZE * 2));
        let is_cheap = size <= SMALL_SIZE * 3 && (is_leaf || frequency >= SMALL_FREQUENCY);
        has_room && (is_cheap || (frequency >= HOT_FREQUENCY / 4.0 && !self.is_compiled_big(method, 2)))
    }

    fn is_compiled_big(&self, method: &MethodInfo, allowance: u32) -> bool {
        self.host.compiled_size(method.id).is_some_and(|size| size > BIG_MACHINE_CODE * allowance)
    }

    fn handles_values(&self, method: &MethodInfo, args: &[Value]) -> bool {
        let mut declared = method.parameters.iter().chain(&method.result).filter_map(|declared| declared.class);
        args.iter().any(|&arg| matches!(self.graph[arg].op, Op::Value(_)))
            || declared.any(|class| self.host.class(class).leaves.is_some())
    }

    /// Whether it is worth a type test to call `method` directly for this `share` of the calls.
    pub(super) fn gains_from_knowing(&self, method: MethodId, args: &[Value], share: f32) -> bool {
        let info = self.host.method(method);
        self.verdict(&info, args, self.frequency() * share).inlines() || self.host.class(info.holder).leaves.is_some()
    }

    pub(super) fn note(&mut self, callee: MethodId, verdict: Verdict) {
        self.inlining.push(InlineDecision {
            site: self.site(),
            caller: self.scope().inlined,
            callee,
            depth: self.scopes.len() as u32 - 1,
            verdict,
        });
    }

    pub(super) fn inline_or_call(&mut self, method: MethodId, args: &[Value]) -> Step<Option<Value>> {
        let info = self.host.method(method);
        let verdict = self.verdict(&info, args, self.frequency());
        self.note(method, verdict);
        let Some(body) = self.host.body(method).filter(|_| verdict.inlines()) else {
            return self.call_out_of_line(method, args);
        };
        let is_constructor = info.flags.contains(MethodFlags::CONSTRUCTOR);
        let result = self.inline(info, body, args)?;
        if is_constructor {
            self.finish_construction(args[0]);
        }
        Ok(result)
    }
}

impl<'a> Builder<'a> {
    fn inline(&mut self, method: Rc<MethodInfo>, body: Body<'a>, args: &[Value]) -> Step<Option<Value>> {
        for (&arg, declared) in args.iter().zip(&method.parameters) {
            self.refine(arg, declared.class);
        }
        let host = self.host;
        let flow =
            self.flows.entry(method.id).or_insert_with(|| Rc::new(Flow::of(host, method.id, body, Pc(0)))).clone();
        self.enter(method, body, flow, Pc(0));
        self.bind_arguments(args);
        self.translate_scope();
        let callee = self.scopes.pop().expect("the callee was entered");
        (self.graph.site, self.graph.inlined) = (self.site(), self.scope().inlined);
        for (block, exception) in callee.throws {
            self.block = block;
            let _ends_dead = self.throw(exception);
        }
        self.join_completed(&callee.returns)
    }
}
