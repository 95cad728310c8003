//! Translates the blocks of a method in order, with phis where they merge and loop.

use classfile::{Instruction, Kind, Pc};

use super::{Builder, Dead, Step};
use crate::ir::{Block, Node, Op, RefType, Value};
use crate::metadata::Progress;

/// An unfinished block that continues at some instruction.
pub struct Edge {
    block: Block,
    registers: Vec<Option<Value>>,
}

/// With what is known of it on its edge.
type Input = (Value, RefType);

/// A header whose phis get their inputs when the method is done, so that nothing is concluded from some of them.
pub struct OpenHeader {
    block: Block,
    /// Each with its register and its inputs so far.
    phis: Vec<(usize, Value, Vec<Input>)>,
}

impl Builder<'_> {
    /// Translates the current method from its entry, with its registers set.
    pub(super) fn translate_scope(&mut self) {
        let registers = std::mem::take(&mut self.scope_mut().registers);
        let entry = Edge { block: self.block, registers };
        self.scope_mut().pending[0].push(entry);
        let flow = self.scope().flow.clone();
        let mut next = 0;
        while let Some(index) = (next..flow.blocks.len()).find(|&index| !self.scope().pending[index].is_empty()) {
            let edges = std::mem::take(&mut self.scope_mut().pending[index]);
            self.scope_mut().flow_block = index;
            self.move_to(self.resume_point(index));
            self.merge(edges);
            if flow.blocks[index].header.is_some() {
                self.open_header(index);
            }
            let _ends_dead = self.translate_block(flow.blocks[index].end);
            next = if flow.is_reducible { index + 1 } else { 0 };
        }
        self.close_headers();
    }

    /// A handler's `Catch` is done by the thrower, so the block starts after it.
    fn resume_point(&self, flow_block: usize) -> Pc {
        let start = self.scope().flow.blocks[flow_block].start;
        Pc(start
            + u32::from(matches!(self.scope().body.decoded.instructions[start as usize], Instruction::Catch { .. })))
    }

    fn translate_block(&mut self, end: u32) -> Step {
        for pc in self.scope().pc.0..end {
            self.move_to(Pc(pc));
            self.translate(&self.scope().body.decoded.instructions[pc as usize])?;
        }
        self.go_to(Pc(end))
    }

    pub(super) fn go_to(&mut self, target: Pc) -> Step {
        self.go_to_with(target, self.scope().registers.clone())
    }

    pub(super) fn go_to_with(&mut self, target: Pc, registers: Vec<Option<Value>>) -> Step {
        let scope = self.scope();
        let index = scope.flow.blocks[scope.flow_block].successor(target);
        let edge = Edge { block: self.block, registers };
        if scope.headers.contains_key(&index) {
            self.checkpoint_at(self.resume_point(index), &edge.registers, Op::Checkpoint);
            self.enter_header(index, &edge.registers);
        } else {
            self.scope_mut().pending[index].push(edge);
        }
        Err(Dead)
    }

    pub(super) fn checkpoint_at(&mut self, pc: Pc, registers: &[Option<Value>], op: Op) {
        let state = Some(self.make_state(self.scopes.len() - 1, pc, Progress::Before, registers));
        self.graph.append(self.block, Node { state, ..self.graph.node(op, None, &[]) });
    }

    fn merge(&mut self, mut edges: Vec<Edge>) {
        if edges.len() == 1 {
            let Edge { block, registers } = edges.remove(0);
            self.block = block;
            self.scope_mut().registers = registers;
            return;
        }
        let pc = self.scope().pc;
        for edge in &edges {
            self.block = edge.block;
            self.checkpoint_at(pc, &edge.registers, Op::Checkpoint);
        }
        let merged = self.meet(edges.iter().map(|edge| edge.block));
        let mut registers = vec![None; edges[0].registers.len()];
        for (reg, _) in self.scope().body.liveness.live_before(pc) {
            let index = usize::from(reg.0);
            let inputs: Option<Vec<_>> = edges.iter().map(|edge| Some((edge.block, edge.registers[index]?))).collect();
            registers[index] = inputs.map(|inputs| self.phi(merged, &inputs));
        }
        self.block = merged;
        self.scope_mut().registers = registers;
    }

    /// A block to which all of `blocks` jump.
    pub(super) fn meet(&mut self, blocks: impl Iterator<Item = Block>) -> Block {
        let merged = self.graph.add_block(0.0);
        let mut dominator = None;
        for block in blocks {
            self.graph[merged].frequency += self.graph[block].frequency;
            self.graph.jump(block, merged);
            dominator = Some(dominator.map_or(block, |other| self.dominators.common(other, block)));
        }
        self.dominators.add(merged, dominator.expect("a merge has a predecessor"));
        merged
    }

    pub(super) fn phi(&mut self, merged: Block, inputs: &[(Block, Value)]) -> Value {
        let first = inputs[0].1;
        if inputs.iter().all(|input| input.1 == first) {
            return first;
        }
        let values: Vec<Value> = inputs.iter().map(|input| input.1).collect();
        let phi = self.graph.add_phi(merged, self.graph.kind(first), &values);
        if self.graph.kind(first) == Kind::Ref {
            let mut typed = Vec::new();
            for &(block, value) in inputs {
                self.block = block;
                typed.push((value, self.type_of(value)));
            }
            self.graph[phi].ty = self.common_type(phi, &typed);
        }
        phi
    }

    fn common_type(&self, phi: Value, inputs: &[Input]) -> RefType {
        let inputs = || inputs.iter().filter(|input| input.0 != phi);
        let objects = inputs().filter(|input| self.graph.bits(input.0).is_none()).map(|input| input.1);
        let ty = objects.reduce(|a, b| a.or(self.host, b)).unwrap_or(RefType::ANY);
        RefType { non_null: inputs().all(|input| input.1.non_null), ..ty }
    }

    fn open_header(&mut self, index: usize) {
        let (flow, pc) = (self.scope().flow.clone(), self.scope().pc);
        let Some(header) = &flow.blocks[index].header else { return };
        let entering = self.scope().registers.clone();
        self.checkpoint_at(pc, &entering, if flow.is_reducible { Op::LoopEntry } else { Op::Checkpoint });
        self.graph.has_loops |= flow.is_reducible;
        let block = self.graph.add_block(self.frequency() * header.trips);
        self.dominators.add(block, if flow.is_reducible { self.block } else { self.scope().entry });
        let mut phis = Vec::new();
        for (reg, kind) in self.scope().body.liveness.live_before(pc) {
            if header.assigns(reg) && entering[usize::from(reg.0)].is_some() {
                let phi = self.graph.add_phi(block, kind, &[]);
                phis.push((usize::from(reg.0), phi, Vec::new()));
                self.set(reg, phi);
            }
        }
        self.scope_mut().headers.insert(index, OpenHeader { block, phis });
        self.enter_header(index, &entering);
        self.block = block;
        self.move_to(pc);
        self.stateful(Op::Poll, None, &[], Progress::Before);
    }

    fn enter_header(&mut self, index: usize, registers: &[Option<Value>]) {
        let mut header = self.scope_mut().headers.remove(&index).expect("the header is open");
        for (reg, phi, inputs) in &mut header.phis {
            let value = registers[*reg].unwrap_or(*phi);
            inputs.push((value, if self.graph.kind(value) == Kind::Ref { self.type_of(value) } else { RefType::ANY }));
        }
        self.graph.jump(self.block, header.block);
        self.scope_mut().headers.insert(index, header);
    }

    fn close_headers(&mut self) {
        let mut headers: Vec<_> = self.scope_mut().headers.drain().collect();
        headers.sort_by_key(|header| header.0);
        for (_, phi, mut inputs) in headers.into_iter().flat_map(|header| header.1.phis) {
            inputs.iter_mut().for_each(|(value, ty)| *ty = ty.and(self.host, self.graph[*value].ty));
            self.graph[phi].ty = self.common_type(phi, &inputs);
            self.graph[phi].args = inputs.into_iter().map(|input| input.0).collect();
        }
    }

    pub(super) fn return_from_method(&mut self, result: Option<Value>) -> Step {
        if self.scopes.len() > 1 {
            let block = self.block;
            self.scope_mut().returns.push((block, result));
            return Err(Dead);
        }
        let mut words = Vec::new();
        if let Some((result, passing)) = result.zip(self.request.convention.result.as_ref()) {
            self.send(passing, result, &mut words);
            if self.graph.kind(result) == Kind::Ref {
                self.checkpoint();
            }
        }
        self.effect(Op::Return, &words);
        Err(Dead)
    }
}
