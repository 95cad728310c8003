//! Allocates a heap copy of a scalarized value where something needs a pointer, and nowhere else.
//!
//! One box serves all the uses that it dominates, and a value that does not change in a loop is boxed before it.
//! The allocation takes the state of the latest checkpoint, from which the interpreter can redo the work because
//! nothing visible has happened since.

use classfile::Kind;
use cranelift_entity::SecondaryMap;

use super::escape::resumable_after;
use crate::analysis::{Cfg, Expression, Scoped};
use crate::convention::UNBOXED;
use crate::host::Host;
use crate::ir::{Access, Block, Graph, Node, Op, RefType, Region, StateId, Test, Value};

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
            (self.graph.site, self.graph.inlined) = (self.graph[node].site, self.graph[node].inlined);
            for index in 0..self.graph[node].args.len() {
                let arg = self.graph[node].args[index];
                self.graph[node].args[index] = match (op, self.graph[arg].op) {
                    (Op::Handle, Op::Value(_)) => self.graph[arg].args[0],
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

    fn pointer(&mut self, block: Block, value: Value) -> Value {
        let value = self.graph.resolve(value);
        if !matches!(self.graph[value].op, Op::Value(_)) {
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
        (graph.site, graph.inlined) = (graph[node].site, graph[node].inlined);
        let handle = graph.resolve(graph[graph[node].args[0]].args[0]);
        let pointer = match graph.bits(handle) {
            Some(UNBOXED) => allocate(graph, host, block, node),
            Some(_) => handle,
            None => {
                let [fresh, kept, rest] = [0.5, 0.5, 1.0].map(|share| graph.add_block(frequency * share));
                graph.move_successors(block, rest);
                let unboxed = graph.constant(Kind::Ref, UNBOXED);
                graph.append(block, graph.node(Op::Branch(Test::Eq), None, &[handle, unboxed]));
                let allocated = allocate(graph, host, fresh, node);
                for arm in [fresh, kept] {
                    graph.connect(block, arm);
                    graph.jump(arm, rest);
                }
                block = rest;
                let phi = graph.add_phi(rest, Kind::Ref, &[allocated, handle]);
                graph[phi].ty = graph[node].ty;
                phi
            }
        };
        graph.replace(node, pointer);
    }
}

fn allocate(graph: &mut Graph, host: &dyn Host, block: Block, boxed: Value) -> Value {
    let Node { op: Op::Value(class), args, .. } = graph[graph[boxed].args[0]].clone() else {
        unreachable!("only scalarized values are left to box")
    };
    let new = graph.node(Op::New(class), Some(Kind::Ref), &[]);
    let object = graph.append(block, Node { state: graph[boxed].state, ty: RefType::exactly(class), ..new });
    for (&leaf, &word) in host.class(class).leaves.iter().flatten().zip(&args[1..]) {
        if graph.bits(word) != Some(0) {
            let access = Access { region: Region::Fresh, ..Access::leaf(leaf) };
            graph.append(block, graph.node(Op::Store(access), None, &[object, word]));
        }
    }
    object
}
