//! Turns frame states into the tables that deoptimization reads.
//!
//! A frame is described once, in terms of variables, however many stops share it. Each stop then says only where
//! its variables are. Constants are in the description, so they take no register.

use std::rc::Rc;

use classfile::BinaryOp;
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use hashbrown::HashMap;
use regalloc2::{OperandConstraint, OperandPos};

use super::lower::Lowering;
use super::machine::{Landing, StopPlan};
use crate::abi::HEADER_SIZE;
use crate::convention::UNBOXED;
use crate::host::Host;
use crate::ir::{Block, Graph, Op, StateId, Value};
use crate::metadata::{Cause, Formula, FrameLayout, FrameTable, Identity, Source, Variable, VirtualObject};

const DEEPEST_FORMULA: u8 = 4;

/// The frame of a state, and the variables of it and its callers, sorted.
type Described = (u32, Rc<[Variable]>);

#[derive(Default)]
pub struct States {
    pub table: FrameTable,
    /// The nodes that get a [`Formula`] and no code.
    pub deferred: EntitySet<Value>,
    described: SecondaryMap<StateId, Option<Described>>,
    objects: HashMap<Value, (u32, Vec<Variable>)>,
}

/// The cheap nodes that only frame states use, and whose operands take no more room than they would.
pub fn deferrable(graph: &Graph, order: &[Block]) -> EntitySet<Value> {
    let nodes = || order.iter().flat_map(|&block| graph[block].phis.iter().chain(&graph[block].nodes)).copied();
    let mut uses = SecondaryMap::<Value, u32>::with_capacity(graph.nodes.len());
    nodes().flat_map(|node| &graph[node].args).for_each(|&arg| uses[arg] += 1);
    let (mut deferred, mut depths) = (EntitySet::new(), SecondaryMap::<Value, u8>::new());
    for value in nodes().rev() {
        let node = &graph[value];
        let compares = matches!(node.op, Op::Test(_) | Op::Binary(BinaryOp::Compare | BinaryOp::CompareNanGreater));
        let variables = || node.args.iter().filter(|&&arg| !graph[arg].op.floats()).count();
        if uses[value] == 0
            && Formula::allows(node.op)
            && depths[value] < DEEPEST_FORMULA
            && (compares || variables() == 1)
        {
            deferred.insert(value);
            for &arg in &node.args {
                uses[arg] -= 1;
                depths[arg] = depths[arg].max(depths[value] + 1);
            }
        }
    }
    deferred
}

impl States {
    fn frame(&mut self, graph: &Graph, host: &dyn Host, state: StateId) -> Described {
        if let Some(described) = &self.described[state] {
            return described.clone();
        }
        let data = &graph[state];
        let caller = data.caller.map(|caller| self.frame(graph, host, caller));
        let mut variables = caller.as_ref().map_or(Vec::new(), |caller| caller.1.to_vec());
        let registers =
            data.registers.iter().map(|&(reg, value)| (reg, self.source(graph, host, value, &mut variables))).collect();
        variables.sort_unstable();
        variables.dedup();
        self.table.frames.push(FrameLayout {
            caller: caller.map(|caller| caller.0),
            site: data.site,
            progress: data.progress,
            registers,
        });
        self.described[state].insert((self.table.frames.len() as u32 - 1, variables.into())).clone()
    }

    fn source(&mut self, graph: &Graph, host: &dyn Host, value: Value, variables: &mut Vec<Variable>) -> Source {
        match graph[value].op {
            Op::Const(bits) => Source::Bits(bits),
            Op::Object(object) => {
                self.table.constants.push(object);
                Source::Object(object)
            }
            Op::Value(_) | Op::OneOf(_) | Op::Virtual(_) => {
                if !self.objects.contains_key(&value) {
                    let mut own = Vec::new();
                    let object = self.object(graph, host, value, &mut own);
                    self.objects.insert(value, (self.table.objects.len() as u32, own));
                    self.table.objects.push(object);
                }
                variables.extend(&self.objects[&value].1);
                Source::Virtual(self.objects[&value].0)
            }
            Op::Lane { is_upper } => {
                let (pair, kind) = (Variable(graph[value].args[0].as_u32()), graph.kind(value));
                variables.push(pair);
                if is_upper { Source::UpperLane(pair, kind) } else { Source::Variable(pair, kind) }
            }
            op if self.deferred.contains(value) => {
                let args = &graph[value].args;
                let operands = args.iter().map(|&arg| self.source(graph, host, arg, variables)).collect();
                self.table.formulas.push(Formula { op, kind: graph.kind(args[0]), operands });
                Source::Computed(self.table.formulas.len() as u32 - 1)
            }
            _ => {
                variables.push(Variable(value.as_u32()));
                Source::Variable(Variable(value.as_u32()), graph.kind(value))
            }
        }
    }

    fn object(&mut self, graph: &Graph, host: &dyn Host, value: Value, variables: &mut Vec<Variable>) -> VirtualObject {
        let node = &graph[value];
        let mut source = |part: Value| self.source(graph, host, part, variables);
        let Op::Virtual(id) = node.op else {
            // Boxing again after a deoptimization is cheaper than keeping the handle alive.
            let handle = if graph[node.args[0]].ty.non_null { Source::Bits(UNBOXED) } else { source(node.args[0]) };
            let class =
                if let Op::Value(class) = node.op { Source::Bits(class.0.into()) } else { source(node.args[1]) };
            let leaves = graph.leaves_of(host, value).into_iter();
            let fields = leaves.map(|(leaf, word)| (HEADER_SIZE + leaf.offset, leaf.ty, source(word))).collect();
            return VirtualObject { class, length: None, fields, handle, identity: None };
        };
        let (shape, first) = (&graph.shapes[id], source(node.args[0]));
        let (handle, locks) = if shape.is_merged { (first, Source::Bits(0)) } else { (Source::Bits(UNBOXED), first) };
        let fields = shape.fields.iter().zip(&node.args[1..]);
        VirtualObject {
            class: Source::Bits(shape.class.0.into()),
            length: shape.length,
            fields: fields.map(|(access, &part)| (access.offset as u32, access.ty, source(part))).collect(),
            handle,
            identity: Some(Identity { number: id.as_u32(), locks }),
        }
    }
}

impl Lowering<'_> {
    /// Gives the instruction being put together the state of the current node. Must follow its other operands.
    pub fn stop(&mut self, cause: Cause) {
        let graph = self.graph;
        let state = graph[self.node].state.expect("the verifier demands a state");
        let (frame, variables) = self.states.frame(graph, self.host, state);
        // After a call the frame may be deoptimized, so its variables must outlive the call.
        let is_call = matches!(cause, Cause::Call { .. });
        for variable in variables.iter() {
            let position = if is_call { OperandPos::Late } else { OperandPos::Early };
            self.input(Value::new(variable.0 as usize), OperandConstraint::Any, position);
        }
        let landing = match () {
            () if self.is_caught() => Landing::SecondSuccessor,
            () if graph[state].is_covered => Landing::Interpreter,
            () => Landing::Caller,
        };
        self.stop = Some(Box::new(StopPlan { frame, variables, cause, landing }));
    }

    /// Whether the current node ends its block, with an edge for its exceptions.
    pub fn is_caught(&self) -> bool {
        let nodes = self.graph[self.node].block.map_or(&[][..], |block| &self.graph[block].nodes);
        matches!(*nodes, [.., call, last] if call == self.node && self.graph[last].op == Op::Catch)
    }
}
