//! Translates decoded methods to the IR, inlining as it goes.
//!
//! Nodes are folded and numbered as they are made, and what each test proves is known in the blocks that it
//! dominates. A call therefore sees constant and exactly typed arguments, which is what lets inlining pass through
//! lambdas and method handles.

mod arms;
mod array_copy;
mod arrays;
mod branches;
mod calls;
mod control;
mod exceptions;
mod fields;
mod flat;
mod flow;
mod inlining;
mod instructions;
mod intrinsics;
mod mirrors;
mod passing;
mod raw_memory;
mod routines;
mod switch;
mod type_tests;
mod values;

use std::rc::Rc;

use classfile::{BinaryOp, Kind, Pc, Reg};
use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use report::DeoptReason;

use self::control::{Edge, OpenHeader};
use self::flow::Flow;
use crate::abi::{ClassId, MethodId};
use crate::analysis::{Conditions, Dominators, Expression, Scoped};
use crate::convention::Passing;
use crate::host::{Body, Host, MethodFlags, MethodInfo, Site};
use crate::ir::{Block, Comparison, Graph, Node, Op, RefType, State, StateId, Test, Value};
use crate::metadata::{InlineDecision, Progress};
use crate::simplify::{class_constant, decide, simplify};
use crate::{Options, Request};

/// Control does not get past this point: the current block has been ended.
struct Dead;
type Step<T = ()> = Result<T, Dead>;

/// An unfinished block, and the result that it offers.
type Arm = (Block, Option<Value>);

pub struct Built {
    pub graph: Graph,
    pub bytecodes: u32,
    pub inlining: Vec<InlineDecision>,
    /// How many checks of each block were found redundant, or shared a guard, as it was built.
    pub folded_checks: SecondaryMap<Block, u32>,
}

/// A method being translated: the root, or a callee being inlined.
struct Scope<'a> {
    method: Rc<MethodInfo>,
    body: Body<'a>,
    flow: Rc<Flow>,
    registers: Vec<Option<Value>>,
    /// The receiver or first argument, as it was on entry.
    first_argument: Option<Value>,
    pc: Pc,
    /// See [`Origin::inlined`](crate::metadata::Origin::inlined).
    inlined: u32,
    flow_block: usize,
    /// The state before the current instruction, and during it, once made.
    states: [Option<StateId>; 2],
    pending: Vec<Vec<Edge>>,
    headers: HashMap<usize, OpenHeader>,
    entry: Block,
    returns: Vec<Arm>,
    /// Exceptions that no handler of this method takes.
    throws: Vec<(Block, Value)>,
}

struct Builder<'a> {
    host: &'a dyn Host,
    options: &'a Options,
    request: &'a Request,
    graph: Graph,
    block: Block,
    scopes: Vec<Scope<'a>>,
    dominators: Dominators,
    numbering: Scoped<Expression, Value>,
    conditions: Conditions,
    classes: Scoped<Value, RefType>,
    /// What the final fields of objects allocated here were set to.
    finals: Scoped<(Value, i32), Value>,
    /// A boolean that is about to be tested, and how often it has been true and false.
    outcomes: Option<(Value, [u32; 2])>,

    flows: HashMap<MethodId, Rc<Flow>>,
    bytecodes: u32,
    inlining: Vec<InlineDecision>,
    folded_checks: SecondaryMap<Block, u32>,
}

pub fn build(host: &dyn Host, options: &Options, request: &Request) -> Result<Built, String> {
    let body = host.body(request.method).ok_or("it has no bytecode")?;
    let start = request.osr.as_ref().map_or(Pc(0), |osr| osr.pc);
    let graph = Graph::new(Site { method: request.method, pc: start });
    let mut builder = Builder {
        host,
        options,
        request,
        block: graph.entry,
        dominators: Dominators::new(graph.entry),
        graph,
        scopes: Vec::new(),
        numbering: Scoped::default(),
        conditions: Conditions::default(),
        classes: Scoped::default(),
        finals: Scoped::default(),
        outcomes: None,

        flows: HashMap::new(),
        bytecodes: 0,
        inlining: Vec::new(),
        folded_checks: SecondaryMap::new(),
    };
    builder.translate_root(body, start);
    let Builder { graph, bytecodes, inlining, folded_checks, .. } = builder;
    Ok(Built { graph, bytecodes, inlining, folded_checks })
}

impl<'a> Builder<'a> {
    fn translate_root(&mut self, body: Body<'a>, start: Pc) {
        let request = self.request;
        let method = self.host.method(request.method);
        self.graph.result = request.convention.result.clone();
        let mut arguments: Vec<Value> = request.convention.parameters.iter().map(|p| self.parameter(p)).collect();
        let flow = Rc::new(Flow::of(self.host, request.method, body, start));
        self.enter(method.clone(), body, flow, start);
        if let Some(osr) = &request.osr {
            osr.registers.iter().zip(&arguments).for_each(|(live, &argument)| self.set(live.0, argument));
            let observed = osr.registers.iter().zip(&arguments).filter_map(|(live, &value)| Some((value, live.1?)));
            if observed.into_iter().try_for_each(|(value, class)| self.expect_value_class(value, class)).is_err() {
                return;
            }
        } else {
            for (index, (argument, declared)) in arguments.iter_mut().zip(&method.parameters).enumerate() {
                let passed = self.graph[*argument].ty;
                if declared.class.is_some_and(|class| passed.is_instance(self.host, class) == Some(false)) {
                    // The caller knew it to be of two unrelated classes, which only null is.
                    *argument = self.graph.null();
                } else if matches!(self.graph[*argument].op, Op::Parameter(_)) {
                    let non_null = index == 0 && !method.flags.contains(MethodFlags::STATIC);
                    let declared = RefType { non_null, ..RefType::within(self.host, declared.class) };
                    self.graph[*argument].ty = declared.and(self.host, passed);
                }
            }
            self.bind_arguments(&arguments);
            self.stateful(Op::Poll, None, &[], Progress::Before);
        }
        self.translate_scope();
    }

    fn parameter(&mut self, passing: &Passing) -> Value {
        let word = |kind| {
            self.graph.parameters.push(kind);
            self.emit(Op::Parameter(self.graph.parameters.len() as u16 - 1), kind, &[])
        };
        let words = passing.words().map(word).collect();
        self.receive(passing, words).ok().flatten().expect("a parameter takes no control flow")
    }

    fn enter(&mut self, method: Rc<MethodInfo>, body: Body<'a>, flow: Rc<Flow>, pc: Pc) {
        self.bytecodes += body.bytecodes;
        self.scopes.push(Scope {
            method,
            body,
            registers: vec![None; body.decoded.register_count.into()],
            first_argument: None,
            pc,
            inlined: self.inlining.len() as u32,
            flow_block: 0,
            states: [None; 2],
            pending: std::iter::repeat_with(Vec::new).take(flow.blocks.len()).collect(),
            flow,
            headers: HashMap::new(),
            entry: self.block,
            returns: Vec::new(),
            throws: Vec::new(),
        });
        self.move_to(pc);
    }

    fn bind_arguments(&mut self, arguments: &[Value]) {
        self.scope_mut().first_argument = arguments.first().copied();
        arguments.iter().enumerate().for_each(|(index, &argument)| self.set(Reg(index as u16), argument));
    }

    fn scope(&self) -> &Scope<'a> {
        self.scopes.last().expect("a method is being translated")
    }

    fn scope_mut(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("a method is being translated")
    }

    fn site(&self) -> Site {
        Site { method: self.scope().method.id, pc: self.scope().pc }
    }

    fn move_to(&mut self, pc: Pc) {
        let scope = self.scope_mut();
        scope.pc = pc;
        scope.states = [None; 2];
        (self.graph.site, self.graph.inlined) = (self.site(), self.scope().inlined);
    }

    fn get(&self, reg: Reg) -> Value {
        self.scope().registers[usize::from(reg.0)].expect("verified code sets a register before reading it")
    }

    fn set(&mut self, reg: Reg, value: Value) {
        self.scope_mut().registers[usize::from(reg.0)] = Some(value);
    }

    fn frequency(&self) -> f32 {
        self.graph[self.block].frequency
    }

    fn state(&mut self, progress: Progress) -> StateId {
        self.state_of(self.scopes.len() - 1, progress)
    }

    fn state_of(&mut self, depth: usize, progress: Progress) -> StateId {
        if let Some(state) = self.scopes[depth].states[progress as usize] {
            return state;
        }
        let registers = std::mem::take(&mut self.scopes[depth].registers);
        let state = self.make_state(depth, self.scopes[depth].pc, progress, &registers);
        self.scopes[depth].registers = registers;
        self.scopes[depth].states[progress as usize] = Some(state);
        state
    }

    fn make_state(&mut self, depth: usize, pc: Pc, progress: Progress, registers: &[Option<Value>]) -> StateId {
        let caller = depth.checked_sub(1).map(|caller| self.state_of(caller, Progress::During));
        let Scope { body, ref method, .. } = self.scopes[depth];
        let value_of = |(reg, _): (Reg, Kind)| Some((reg, registers[usize::from(reg.0)]?));
        let registers = match progress {
            Progress::Before => body.liveness.live_before(pc).filter_map(value_of).collect(),
            Progress::During => body.liveness.live_across(pc).filter_map(value_of).collect(),
        };
        let is_covered =
            body.decoded.handlers_at(pc).next().is_some() || caller.is_some_and(|caller| self.graph[caller].is_covered);
        self.graph.states.push(State { caller, site: Site { method: method.id, pc }, progress, is_covered, registers })
    }

    /// Folds and numbers a node, and appends it if it is still needed.
    fn add(&mut self, mut node: Node) -> Value {
        if let Some(simpler) = simplify(&mut self.graph, self.host, &mut node) {
            return simpler;
        }
        if !node.op.is_pure() {
            return self.graph.append(self.block, node);
        }
        let expression = Expression::of(&node);
        self.numbering.get(&self.dominators, self.block, &expression).unwrap_or_else(|| {
            let value = self.graph.append(self.block, node);
            self.numbering.insert(self.block, expression, value);
            value
        })
    }

    fn emit(&mut self, op: Op, kind: Kind, args: &[Value]) -> Value {
        self.add(self.graph.node(op, Some(kind), args))
    }

    fn emit_reference(&mut self, op: Op, ty: RefType, args: &[Value]) -> Value {
        self.add(Node { ty, ..self.graph.node(op, Some(Kind::Ref), args) })
    }

    fn effect(&mut self, op: Op, args: &[Value]) {
        self.add(self.graph.node(op, None, args));
    }

    fn stateful(&mut self, op: Op, kind: Option<Kind>, args: &[Value], progress: Progress) -> Value {
        let state = Some(self.state(progress));
        self.graph.append(self.block, Node { state, ..self.graph.node(op, kind, args) })
    }

    /// Lets later passes allocate here what the current instruction is about to publish.
    fn checkpoint(&mut self) {
        self.stateful(Op::Checkpoint, None, &[], Progress::Before);
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.emit(Op::Binary(op), op.result_kind(self.graph.kind(left)), &[left, right])
    }

    fn binary_with(&mut self, op: BinaryOp, left: Value, right: i64) -> Value {
        let right = self.graph.constant(op.right_kind(self.graph.kind(left)), right as u64);
        self.binary(op, left, right)
    }

    fn compare_with(&mut self, left: Value, test: Test, right: i64) -> Comparison {
        Comparison::new(left, test, self.graph.constant(self.graph.kind(left), right as u64))
    }

    fn is_not_null(&mut self, reference: Value) -> Comparison {
        self.compare_with(reference, Test::Ne, 0)
    }

    fn truth(&mut self, mut comparison: Comparison) -> Value {
        match self.decide(&mut comparison) {
            Some(holds) => self.graph.int(holds.into()),
            None => self.emit(Op::Test(comparison.test), Kind::Int, &[comparison.left, comparison.right]),
        }
    }

    fn decide(&mut self, comparison: &mut Comparison) -> Option<bool> {
        decide(&mut self.graph, comparison)
            .or_else(|| self.conditions.decide(&self.graph, &self.dominators, self.block, *comparison))
    }

    /// Notes that `comparison` holds from here on in `block`.
    fn learn(&mut self, block: Block, comparison: Comparison) {
        self.conditions.assume(block, comparison);
        let Some(class) = class_constant(&self.graph, comparison.right).filter(|_| comparison.test == Test::Eq) else {
            return;
        };
        let tested = &self.graph[comparison.left];
        let (class_of, ty) = match tested.op {
            Op::ClassOf => (tested, RefType::exactly(class)),
            Op::Supertype => (&self.graph[tested.args[0]], RefType::within(self.host, Some(class))),
            _ => return,
        };
        if class_of.op == Op::ClassOf {
            self.classes.insert(block, class_of.args[0], ty);
        }
    }

    /// Notes a class that the verifier or a cast vouches for. The null constant is shared by unrelated uses, so it
    /// gets none.
    fn refine(&mut self, value: Value, class: Option<ClassId>) {
        if class.is_some() && !self.graph[value].ty.exact && self.graph.bits(value).is_none() {
            self.classes.insert(self.block, value, RefType::within(self.host, class));
        }
    }

    /// What is known here of the class of `value`.
    fn class_type(&self, value: Value) -> RefType {
        let facts = self.classes.visible(&self.dominators, self.block, &value);
        facts.fold(self.graph[value].ty, |known, fact| known.and(self.host, fact))
    }

    fn type_of(&mut self, value: Value) -> RefType {
        let mut is_not_null = self.is_not_null(value);
        RefType { non_null: self.decide(&mut is_not_null) == Some(true), ..self.class_type(value) }
    }

    fn may_bet(&self, reason: DeoptReason) -> bool {
        self.host.failures(self.site(), reason) == 0
    }

    fn guard(&mut self, mut comparison: Comparison, reason: DeoptReason) -> Step {
        match self.decide(&mut comparison) {
            Some(true) => {}
            Some(false) => return self.deoptimize(reason),
            None => {
                let operands = [comparison.left, comparison.right];
                self.stateful(Op::Guard(comparison.test, reason), None, &operands, Progress::Before);
                self.learn(self.block, comparison);
            }
        }
        Ok(())
    }

    fn deoptimize<T>(&mut self, reason: DeoptReason) -> Step<T> {
        self.stateful(Op::Deopt(reason), None, &[], Progress::Before);
        Err(Dead)
    }

    /// Leaves it to the interpreter to resolve what has never run.
    fn resolved<T>(&mut self, resolution: Option<T>) -> Step<T> {
        resolution.map_or_else(|| self.deoptimize(DeoptReason::Unresolved), Ok)
    }
}
