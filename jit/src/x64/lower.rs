//! Chooses instructions, last node first, so that a node folded into all its users is never emitted.
//!
//! Constants have no register of their own: each use takes an immediate, reads memory or makes a fresh copy.

use classfile::Kind;
use cranelift_entity::{EntitySet, SecondaryMap};
use hashbrown::HashMap;
use regalloc2::{Operand, PRegSet, RegClass, VReg};

use super::assembler::{Rm, Shift, Size, THREAD};
use super::emit::Emitter;
use super::machine::{Assigned, Function, Instruction, MachineBlock, Slot, StopPlan};
use super::states::States;
use crate::abi::{self, Transfer};
use crate::analysis::Cfg;
use crate::host::Host;
use crate::ir::{Block, Graph, Op, StateId, Value, is_float};
use crate::metadata::FrameTable;

/// A block is cold if it runs less than this for each pass of its loop, or each entry to the method.
const COLD_SHARE: f32 = 0.01;

pub struct Lowering<'a> {
    pub graph: &'a Graph,
    pub host: &'a dyn Host,
    pub function: Function,
    pub states: States,
    /// Those of the instruction being put together.
    pub operands: Vec<Operand>,
    pub clobbers: PRegSet,
    pub stop: Option<Box<StopPlan>>,
    /// Those of the node being lowered, in order.
    pending: Vec<Instruction>,
    vregs: SecondaryMap<Value, Option<VReg>>,
    uses: SecondaryMap<Value, u32>,
    /// Equal for two nodes of a block with no store or safepoint between them.
    spans: SecondaryMap<Value, u32>,
    /// Stores into an object with no safepoint since its allocation.
    pub initializing: EntitySet<Value>,
    /// The words of each call's result that are used.
    pub results: HashMap<Value, Vec<(u16, Value)>>,
    pub node: Value,
}

pub fn size_of_kind(kind: Kind) -> Size {
    if matches!(kind, Kind::Int | Kind::Float) { Size::Dword } else { Size::Qword }
}

pub fn lower(graph: &Graph, host: &dyn Host, cfg: &Cfg) -> Result<(Function, FrameTable), String> {
    if graph.parameters.len() > Transfer::WORDS {
        return Err("too many registers are live at its entry".into());
    }
    let mut order = Vec::with_capacity(cfg.order.len());
    keep_loops_together(cfg, &cfg.order, None, &mut order);
    let mut numbers = SecondaryMap::with_default(regalloc2::Block::invalid());
    order.iter().enumerate().for_each(|(index, &block)| numbers[block] = regalloc2::Block::new(index));
    let mut lowering = Lowering {
        graph,
        host,
        function: Function { is_reducible: cfg.is_reducible, ..Function::default() },
        states: States::default(),
        operands: Vec::new(),
        clobbers: PRegSet::empty(),
        stop: None,
        pending: Vec::new(),
        vregs: SecondaryMap::with_capacity(graph.nodes.len()),
        uses: SecondaryMap::with_capacity(graph.nodes.len()),
        spans: SecondaryMap::with_capacity(graph.nodes.len()),
        initializing: EntitySet::new(),
        results: HashMap::new(),
        node: graph.terminator(graph.entry),
    };
    lowering.survey(&order);
    lowering.states.deferred = super::states::deferrable(graph, &order);
    for &block in order.iter().rev() {
        let scale = cfg.loop_of(block).map_or(1.0, |index| graph[cfg.loops[index].header].frequency);
        let lowered = MachineBlock {
            successors: graph[block].successors.iter().map(|&next| numbers[next]).collect(),
            predecessors: graph[block].predecessors.iter().map(|&from| numbers[from]).collect(),
            frequency: graph[block].frequency,
            loop_depth: cfg.loops_around(block).count() as u32,
            is_cold: graph[block].frequency < COLD_SHARE * scale.max(1.0),
            ..lowering.block(block)
        };
        lowering.function.blocks.push(lowered);
    }
    let mut function = lowering.function;
    function.instructions.reverse();
    function.blocks.reverse();
    let count = function.instructions.len();
    function.ends = vec![None; count];
    for block in &mut function.blocks {
        block.instructions = count - block.instructions.end..count - block.instructions.start;
        function.ends[block.instructions.end - 1] = Some(!block.successors.is_empty());
    }
    Ok((function, lowering.states.table))
}

/// The allocator finishes a loop before it goes on to what follows.
fn keep_loops_together(cfg: &Cfg, blocks: &[Block], within: Option<usize>, order: &mut Vec<Block>) {
    for &block in blocks {
        match cfg.loop_of(block) {
            innermost if innermost == within => order.push(block),
            Some(inner) if cfg.loops[inner].header == block && cfg.loops[inner].parent == within => {
                keep_loops_together(cfg, &cfg.loops[inner].blocks, Some(inner), order);
            }
            _ => {}
        }
    }
}

impl Lowering<'_> {
    fn survey(&mut self, order: &[Block]) {
        let graph = self.graph;
        let mut seen_states = EntitySet::<StateId>::new();
        let mut span = 0;
        for &block in order {
            let mut newest = None;
            span += 1;
            for &value in graph[block].phis.iter().chain(&graph[block].nodes) {
                let node = &graph[value];
                node.args.iter().for_each(|&arg| self.uses[arg] += 1);
                let mut next = node.state.filter(|_| node.op != Op::LoopEntry);
                while let Some(state) = next.filter(|&state| seen_states.insert(state)) {
                    graph[state]
                        .registers
                        .iter()
                        .for_each(|entry| graph.each_placed(entry.1, &mut |part| self.uses[part] += 1));
                    next = graph[state].caller;
                }
                self.spans[value] = span;
                span += u32::from(
                    node.op.is_safepoint() || node.op.overwrites().is_some() || matches!(node.op, Op::Store(_)),
                );
                if node.op.is_safepoint() {
                    newest = matches!(node.op, Op::New(_)).then_some(value);
                } else if matches!(node.op, Op::Store(_)) && newest == Some(node.args[0]) {
                    self.initializing.insert(value);
                }
            }
        }
    }

    fn block(&mut self, block: Block) -> MachineBlock {
        let graph = self.graph;
        let start = self.function.instructions.len();
        let mut arguments = Vec::new();
        if let [successor] = graph[block].successors[..] {
            let index = graph.predecessor_index(successor, block);
            arguments.extend(graph[successor].phis.iter().map(|&phi| self.vreg_of(graph[phi].args[index])));
        }
        for &value in graph[block].nodes.iter().rev() {
            if self.vregs[value].is_some() || !graph[value].op.is_removable() || graph[value].op.is_safepoint() {
                self.node = value;
                self.lower_node(value);
                self.function.instructions.extend(self.pending.drain(..).rev());
            }
        }
        if block == graph.entry {
            self.receive_parameters();
            self.function.instructions.append(&mut self.pending);
        }
        let instructions = start..self.function.instructions.len();
        MachineBlock {
            is_only_a_jump: instructions.len() == 1 && graph[graph.terminator(block)].op == Op::Jump,
            parameters: graph[block].phis.iter().map(|&phi| self.vreg_of(phi)).collect(),
            instructions,
            arguments,
            ..MachineBlock::default()
        }
    }

    fn lower_node(&mut self, value: Value) {
        let node = &self.graph[value];
        let args = &node.args[..];
        let is_on_floats = args.first().is_some_and(|&first| self.graph[first].kind.is_some_and(is_float));
        match node.op {
            Op::Binary(op) if is_on_floats => self.float_binary(op, args[0], args[1]),
            Op::Binary(op) => self.binary(op, args[0], args[1]),
            Op::Math(op) if is_on_floats || node.kind.is_some_and(is_float) => self.float_math(op, args),
            Op::Math(op) => self.math(op, args),
            Op::Convert(to) if is_on_floats || is_float(to.kind()) => self.float_convert(args[0], to.kind()),
            Op::Convert(to) => self.convert(args[0], to),
            Op::MarkerHandle => self.copy_low_half(args[0]),
            Op::OrZeroes => self.or_zeroes(args[0]),
            Op::Select(test) if node.kind.is_some_and(is_float) => self.float_select(test, args),
            Op::Test(_) | Op::Select(_) | Op::Guard(..) | Op::Branch(_) => self.conditional(value),
            Op::Jump | Op::Switch(_) | Op::Deopt(_) | Op::Unreachable | Op::Catch | Op::LoopEntry => {
                self.transfer(value)
            }
            Op::ClassOf | Op::Length | Op::Record(_) | Op::Supertype | Op::SupertypeEntry | Op::Load(_) => {
                self.load(value)
            }
            Op::Store(access) => self.store(access, args),
            Op::Atomic(atomic, ty) => self.atomic(atomic, ty, args),
            Op::Fence(_) | Op::SequenceLock | Op::SequenceAcquire | Op::KeepAlive | Op::Interior => {
                self.ordering(value)
            }
            Op::New(class) => self.allocate(class, None),
            Op::NewArray(class) => self.allocate(class, Some(args[0])),
            Op::MonitorEnter | Op::MonitorExit => self.monitor(node.op == Op::MonitorEnter, args[0]),
            Op::Poll => self.poll(),
            Op::Paired(op) => self.paired(op, args),
            Op::Lane { .. } => self.upper_lane(args[0]),
            Op::Vector(id) => self.kernel(id, args),
            Op::Checkpoint => {}
            Op::Parameter(index) => self.parameter(index),
            Op::Result(index) => self.result(args[0], index),
            Op::Exception => self.take_exception(),
            Op::Call(id) => self.call(id, args),
            Op::Helper(helper) => self.helper(helper, args),
            Op::Leaf(function) => self.leaf(function, args),
            Op::Return => self.leave(args),
            Op::Throw => self.throw(args[0]),
            op => unreachable!("{op:?} does not last until lowering"),
        }
    }

    pub fn kind(&self) -> Kind {
        self.graph.kind(self.node)
    }

    pub fn size_of(&self, value: Value) -> Size {
        size_of_kind(self.graph.kind(value))
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.vregs[value].is_some()
    }

    /// Whether the current node is the only user of `value`, and could compute it without changing its meaning.
    pub fn can_absorb(&self, value: Value) -> bool {
        self.uses[value] == 1 && self.graph[value].block.is_some() && self.spans[value] == self.spans[self.node]
    }

    pub fn has_one_use(&self, value: Value) -> bool {
        self.uses[value] == 1
    }

    pub(super) fn new_vreg(&mut self, kind: Kind) -> VReg {
        self.function.holds_reference.push(kind == Kind::Ref);
        VReg::new(self.function.holds_reference.len() - 1, if is_float(kind) { RegClass::Float } else { RegClass::Int })
    }

    pub fn vreg_of(&mut self, value: Value) -> VReg {
        let (op, kind) = (self.graph[value].op, self.graph.kind(value));
        if let Some(vreg) = self.vregs[value] {
            return vreg;
        }
        if op == (Op::Lane { is_upper: false }) {
            return self.vreg_of(self.graph[value].args[0]);
        }
        let vreg = self.new_vreg(kind);
        if !op.floats() {
            self.vregs[value] = Some(vreg);
            return vreg;
        }
        if let Op::Object(object) = op {
            self.states.table.constants.push(object);
        }
        let start = self.function.operands.len() as u32;
        self.function.operands.push(Operand::reg_def(vreg));
        let encode = Box::new(move |e: &mut Emitter, r: &Assigned| materialize(e, op, kind, r[Slot(0)]));
        self.pending.push(Instruction {
            operands: start..start + 1,
            clobbers: PRegSet::empty(),
            encode,
            stop: None,
            origin: self.graph[self.node].origin(),
        });
        vreg
    }

    /// Completes an instruction with the operands asked for since the last one.
    pub fn emit(&mut self, encode: impl Fn(&mut Emitter, &Assigned) + 'static) {
        let start = self.function.operands.len() as u32;
        self.function.operands.append(&mut self.operands);
        self.pending.push(Instruction {
            operands: start..self.function.operands.len() as u32,
            clobbers: std::mem::take(&mut self.clobbers),
            encode: Box::new(encode),
            stop: self.stop.take(),
            origin: self.graph[self.node].origin(),
        });
    }
}

fn materialize(e: &mut Emitter, op: Op, kind: Kind, to: Rm) {
    match op {
        Op::Const(0) if is_float(kind) => e.zero_float(to),
        Op::Const(0) => e.zero(to),
        Op::Const(bits) if is_float(kind) => {
            let constant = e.constant(bits);
            e.mov_float(size_of_kind(kind), to, constant);
        }
        Op::Const(bits) => e.mov_immediate(to, bits),
        Op::Object(object) => load_reference(e, to, Rm::absolute(object.0)),
        Op::Thread => e.mov(Size::Qword, to, THREAD),
        _ => unreachable!("{op:?} has been boxed"),
    }
}

pub fn load_reference(e: &mut Emitter, to: Rm, from: Rm) {
    e.mov(Size::Dword, to, from);
    e.shift(Shift::Shl, Size::Qword, to, abi::REFERENCE_SHIFT);
}
