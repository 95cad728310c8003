//! Allocates a heap copy of a scalarized value where something needs a pointer, and nowhere else.
//!
//! One box serves all the uses that it dominates, and a value that does not change in a loop is boxed before it.
//! The allocation takes the state of the latest checkpoint, from which the interpreter can redo the work because
//! nothing visible has happened since.

use classfile::Kind;
use cranelift_entity::SecondaryMap;

use crate::abi::ClassId;
use crate::analysis::{Cfg, Expression, Scoped, resumable_after};
use crate::convention::{Passing, UNBOXED};
use crate::host::Host;
use crate::ir::{Access, Block, Comparison, Graph, Node, Op, RefType, Region, StateId, Test, Value};

pub fn run(graph: &mut Graph, host: &dyn Host) -> bool {
    let cfg = Cfg::of(graph);
    let mut placer = Placer { graph, cfg: &cfg, boxes: Scoped::default(), nodes: Vec::new(), resumable: None };
    let mut at_exit: SecondaryMap<Block, Option<StateId>> = SecondaryMap::new();
    for &block in &cfg.order {
        placer.resumable = if let [only] = placer.graph[block].predecessors[..] { at_exit[only] } else { None };
        placer.block(block);
        at_exit[block] = placer.resumable;
    }
    cfg.order.iter().for_each(|&block| expand(graph, host, block));
    true
}

struct Placer<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    boxes: Scoped<Expression, Value>,
    nodes: Vec<Value>,
    resumable: Option<StateId>,
}

impl Placer<'_> {
    fn block(&mut self, block: Block) {
        for node in std::mem::take(&mut self.graph[block].nodes) {
            self.graph.resolve_args(node);
            let op = self.graph[node].op;
            self.graph.work_at(node);
            if op == Op::Return {
                self.spread_result(node);
            }
            for index in 0..self.graph[node].args.len() {
                let arg = self.graph[node].args[index];
                self.graph[node].args[index] = match (op, self.graph[arg].op) {
                    (Op::Handle, Op::Value(_) | Op::OneOf(_)) => self.graph[arg].args[0],
                    _ => self.pointer(block, arg),
                };
            }
            if let (Op::Jump, &[successor]) = (op, &self.graph[block].successors[..]) {
                let index = self.graph.predecessor_index(successor, block);
                for phi in self.graph[successor].phis.clone() {
                    self.graph[phi].args[index] = self.pointer(block, self.graph[phi].args[index]);
                }
            }
            self.resumable = resumable_after(self.graph, node, self.resumable);
            match op {
                Op::Handle | Op::Boxed => self.graph.replace(node, self.graph[node].args[0]),
                Op::Checkpoint => {}
                _ => self.nodes.push(node),
            }
        }
        self.graph[block].nodes = std::mem::take(&mut self.nodes);
    }

    /// Returns a value of the expected class as its leaves, and anything else as a pointer.
    fn spread_result(&mut self, leave: Value) {
        let Some(Passing::LeavesOrPointer { class, kinds }) = self.graph.result.clone() else { return };
        let result = self.graph[self.graph[leave].args[0]].clone();
        if result.op == Op::Value(class) {
            self.graph[leave].args = result.args;
        } else {
            let zeroes: Vec<Value> = kinds.iter().map(|&kind| self.graph.constant(kind, 0)).collect();
            self.graph[leave].args.extend(zeroes);
        }
    }

    fn pointer(&mut self, block: Block, value: Value) -> Value {
        let value = self.graph.resolve(value);
        if !self.graph[value].op.is_scalarized() {
            return value;
        }
        self.graph.resolve_args(value);
        let key = Expression::of(&self.graph[value]);
        if let Some(earlier) = self.boxes.get(&self.cfg.dominators, block, &key) {
            return earlier;
        }
        let args = key.args.iter().map(|&word| self.pointer(block, word)).collect();
        let flat = self.graph.nodes.push(Node { args, ..self.graph[value].clone() });
        let node = Node { ty: self.graph[value].ty, ..self.graph.node(Op::Boxed, Some(Kind::Ref), &[flat]) };
        let invariant =
            self.cfg.loops_around(block).take_while(|&index| self.cfg.is_invariant(self.graph, flat, index));
        let entries = invariant.filter_map(|index| self.cfg.loops[index].entry(self.graph));
        let outside = entries.filter(|entry| self.graph[entry.0].frequency < self.graph[block].frequency).last();
        let (home, boxed) = if let Some((preheader, state)) = outside {
            (preheader, self.graph.insert_last(preheader, Node { state: Some(state), ..node }))
        } else {
            let state = self.resumable.expect("a checkpoint precedes every use that needs a pointer");
            let boxed = self.graph.adopt(block, Node { state: Some(state), ..node });
            self.nodes.push(boxed);
            (block, boxed)
        };
        self.boxes.insert(home, key, boxed);
        boxed
    }
}

/// Turns each `Boxed` into an allocation, under a test if the value may be null or have a copy.
fn expand(graph: &mut Graph, host: &dyn Host, first: Block) {
    let mut block = first;
    let frequency = graph[first].frequency;
    for node in std::mem::take(&mut graph[first].nodes) {
        if graph[node].op != Op::Boxed {
            graph[node].block = Some(block);
            graph[block].nodes.push(node);
            continue;
        }
        graph.work_at(node);
        let value = graph[node].args[0];
        let (handle, unboxed) = (graph.resolve(graph[value].args[0]), graph.constant(Kind::Ref, UNBOXED));
        let mut arms = Vec::new();
        if handle != unboxed {
            let is_there = Comparison::new(handle, Test::Ne, unboxed);
            arms.push((if graph.bits(handle).is_some() { block } else { fork(graph, &mut block, is_there) }, handle));
        }
        let classes = match graph[value].op {
            _ if handle != unboxed && graph.bits(handle).is_some() => Vec::new(),
            Op::OneOf(union) => graph.unions[union].classes.clone(),
            _ => graph[value].ty.class.into_iter().collect(),
        };
        for (index, &class) in classes.iter().enumerate() {
            let arm = if index + 1 == classes.len() {
                block
            } else {
                let is_class = Comparison::new(graph[value].args[1], Test::Eq, graph.class(class));
                fork(graph, &mut block, is_class)
            };
            arms.push((arm, allocate(graph, host, arm, node, class)));
        }
        let pointer = if let [(_, only)] = arms[..] {
            only
        } else {
            let rest = graph.add_block(frequency);
            graph.move_successors(block, rest);
            arms.iter().for_each(|arm| graph.jump(arm.0, rest));
            block = rest;
            let phi = graph.add_phi(rest, Kind::Ref, &arms.iter().map(|arm| arm.1).collect::<Vec<_>>());
            graph[phi].ty = graph[node].ty;
            phi
        };
        graph.replace(node, pointer);
    }
}

/// Ends `block` with a branch. Gives the block in which `test` holds, and moves on to the other, which takes over the
/// successors.
fn fork(graph: &mut Graph, block: &mut Block, test: Comparison) -> Block {
    let [holds, fails] = [(); 2].map(|()| graph.add_block(graph[*block].frequency / 2.0));
    graph.move_successors(*block, fails);
    graph.append(*block, graph.node(Op::Branch(test.test), None, &[test.left, test.right]));
    graph.connect(*block, holds);
    graph.connect(*block, fails);
    *block = fails;
    holds
}

fn allocate(graph: &mut Graph, host: &dyn Host, block: Block, boxed: Value, class: ClassId) -> Value {
    let info = host.class(class);
    let new = graph.node(Op::New(class), Some(Kind::Ref), &[]);
    let object = graph.append(block, Node { state: graph[boxed].state, ty: RefType::exactly(class), ..new });
    for (leaf, word) in graph.leaves_of(host, graph[boxed].args[0]) {
        if graph.bits(word) != Some(0) && info.leaves.iter().flatten().any(|&own| own == leaf) {
            let access = Access { region: Region::Fresh, ..Access::leaf(leaf) };
            graph.append(block, graph.node(Op::Store(access), None, &[object, word]));
        }
    }
    object
}
