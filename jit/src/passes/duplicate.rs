//! Copies of code, for the passes that peel, unroll, unswitch and split it.

use hashbrown::HashMap;

use crate::analysis::{Definitions, Loop};
use crate::ir::{Block, Graph, Op, Substitution, Value};

/// One copy of some nodes, each made after those that it uses.
#[derive(Default)]
pub struct Copier {
    values: HashMap<Value, Value>,
    substitution: Substitution,
}

impl Copier {
    pub fn set(&mut self, original: Value, copy: Value) {
        self.values.insert(original, copy);
    }

    /// What plays the part of `value` in the copy.
    pub fn get(&self, graph: &mut Graph, value: Value) -> Value {
        Substitution::value(graph, value, &mut |_, part| self.values.get(&part).copied().unwrap_or(part))
    }

    pub fn node(&mut self, graph: &mut Graph, block: Block, original: Value) {
        let copy = graph.append(block, graph[original].clone());
        self.substitution.node(graph, copy, &mut |_, part| self.values.get(&part).copied().unwrap_or(part));
        self.set(original, copy);
    }

    pub fn phi(&mut self, graph: &mut Graph, block: Block, original: Value, inputs: &[Value]) {
        let inputs: Vec<Value> = inputs.iter().map(|&input| self.get(graph, input)).collect();
        self.set(original, phi_like(graph, block, original, &inputs));
    }

    /// Notes that what was copied stands in for its original from the end of `block` on.
    pub fn define(&self, graph: &Graph, definitions: &mut Definitions, block: Block) {
        let results = self.values.iter().filter(|(original, _)| graph[**original].kind.is_some());
        results.for_each(|(&original, &copy)| definitions.add(original, block, copy));
    }
}

/// A new phi with the kind and type of `model`.
pub fn phi_like(graph: &mut Graph, block: Block, model: Value, inputs: &[Value]) -> Value {
    let phi = graph.add_phi(block, graph.kind(model), inputs);
    graph[phi].ty = graph[model].ty;
    phi
}

/// What the phis of `block` take from `predecessor`.
pub fn inputs_at(graph: &Graph, block: Block, predecessor: Block) -> Vec<Value> {
    let index = graph.predecessor_index(block, predecessor);
    graph[block].phis.iter().map(|&phi| graph[phi].args[index]).collect()
}

/// Moves the nodes from `position` on into a new block that follows. The marker of a loop that it leads into goes too.
pub fn split_block(graph: &mut Graph, block: Block, position: usize) -> Block {
    let rest = graph.add_block(graph[block].frequency);
    graph[rest].nodes = graph[block].nodes.split_off(position);
    if let Some(marker) = graph[block].nodes.iter().rposition(|&node| graph[node].op == Op::LoopEntry) {
        let marker = graph[block].nodes.remove(marker);
        graph[rest].nodes.insert(0, marker);
    }
    graph[rest].nodes.clone().into_iter().for_each(|node| graph[node].block = Some(rest));
    graph.move_successors(block, rest);
    graph.jump(block, rest);
    rest
}

/// The number of nodes, unless one of them cannot be copied: a handler has a single way in.
pub fn size(graph: &Graph, blocks: &[Block]) -> Option<usize> {
    let size = |&block: &Block| (graph[graph.terminator(block)].op != Op::Catch).then(|| graph[block].nodes.len());
    blocks.iter().map(size).sum()
}

/// Takes the marker out of a block that no longer leads straight into its loop.
pub fn take_entry(graph: &mut Graph, preheader: Block) -> Value {
    let position = graph[preheader].nodes.iter().rposition(|&node| graph[node].op == Op::LoopEntry);
    graph[preheader].nodes.remove(position.expect("the loop has an entry"))
}

/// Moves the marker from `old` to the block that now leads into the loop. If the loop polls, the marker gets the state
/// in which it now starts; nothing is hoisted out of one that does not.
pub fn move_entry(graph: &mut Graph, body: &Loop, old: Block) {
    let (marker, header) = (take_entry(graph, old), body.header);
    if let Some(top) = body.top_state(graph) {
        let mut on_entry = |graph: &mut Graph, value: Value| {
            if graph[header].phis.contains(&value) { graph[value].args[0] } else { value }
        };
        graph[marker].state = Some(Substitution::default().state(graph, top, &mut on_entry));
    }
    graph.place_last(graph[header].predecessors[0], marker);
}

/// An unfinished block that is about to start a pass of a loop, with these values for its phis.
pub struct Start {
    pub block: Block,
    pub inputs: Vec<Value>,
}

impl Start {
    /// Opens the end of the block that leads into the loop. [`Self::enter`] connects the loop again.
    pub fn before(graph: &mut Graph, header: Block) -> Self {
        let block = graph[header].predecessors[0];
        graph[block].nodes.pop();
        graph[block].successors.clear();
        Self { block, inputs: inputs_at(graph, header, block) }
    }

    pub fn enter(self, graph: &mut Graph, header: Block) {
        graph.append(self.block, graph.node(Op::Jump, None, &[]));
        graph[self.block].successors.push(header);
        graph[header].predecessors[0] = self.block;
        for (phi, input) in graph[header].phis.clone().into_iter().zip(self.inputs) {
            graph[phi].args[0] = input;
        }
    }

    /// Makes the header of a new loop, with phis like those of `model`.
    pub fn open_loop(self, graph: &mut Graph, model: Block, frequency: f32) -> Self {
        let block = graph.add_block(frequency);
        graph.jump(self.block, block);
        let phis = graph[model].phis.clone().into_iter().zip(self.inputs);
        Self { block, inputs: phis.map(|(phi, input)| phi_like(graph, block, phi, &[input])).collect() }
    }

    /// Jumps back to a header from [`Self::open_loop`].
    pub fn close_loop(self, graph: &mut Graph, header: Block) {
        graph.jump(self.block, header);
        graph[header].phis.clone().into_iter().zip(self.inputs).for_each(|(phi, input)| graph[phi].args.push(input));
    }
}

/// Copies passes of a loop, or their first blocks.
pub struct PassCopier<'a> {
    /// The header, then in order every block on a way from it to the last. None of them is in an inner loop.
    pub blocks: &'a [Block],
    /// How often a copy runs, for each run of its original.
    pub share: f32,
    /// Where the header's branch is known to go.
    pub known: Option<Block>,
    /// Collects the stand-ins for the code after the loop.
    pub definitions: &'a mut Definitions,
}

impl PassCopier<'_> {
    /// Gives the blocks that jump back to the header or on into the rest of the loop, each with its copy, which is
    /// left unfinished. Branches out of the loop are joined to where the originals go.
    pub fn copy(&mut self, graph: &mut Graph, start: Start) -> (Copier, Vec<(Block, Block)>) {
        let (blocks, header) = (self.blocks, self.blocks[0]);
        let mut copier = Copier::default();
        graph[header].phis.iter().zip(start.inputs).for_each(|(&phi, input)| copier.set(phi, input));
        let mut copies = vec![start.block];
        copies.extend(blocks[1..].iter().map(|&block| graph.add_block(graph[block].frequency * self.share)));
        let copy_of = |block: Block| blocks.iter().position(|&other| other == block).map(|index| copies[index]);
        let mut ends = Vec::new();
        for (&block, &copy) in blocks.iter().zip(&copies) {
            if block != header {
                graph[copy].predecessors = graph[block].predecessors.iter().filter_map(|&from| copy_of(from)).collect();
                for phi in graph[block].phis.clone() {
                    copier.phi(graph, copy, phi, &graph[phi].args.clone());
                }
            }
            graph[block].nodes.clone().into_iter().for_each(|node| copier.node(graph, copy, node));
            let mut successors = graph[block].successors.clone();
            if let Some(known) = self.known.filter(|_| block == header) {
                graph[copy].nodes.pop();
                graph.append(copy, graph.node(Op::Jump, None, &[]));
                successors = [known][..].into();
            }
            for &successor in &successors {
                match copy_of(successor).filter(|_| successor != header) {
                    Some(next) => graph[copy].successors.push(next),
                    None if successors.len() == 1 => {
                        graph[copy].nodes.pop();
                        ends.push((block, copy));
                    }
                    None => self.leave(graph, &copier, copy, successor),
                }
            }
        }
        (copier, ends)
    }

    fn leave(&mut self, graph: &mut Graph, copier: &Copier, copy: Block, target: Block) {
        let frequency = graph[target].frequency;
        // The target stays the original's own edge, and the two meet after it.
        let meeting = split_block(graph, target, 0);
        let edge = graph.add_block(frequency * self.share);
        graph.connect(copy, edge);
        graph.jump(edge, meeting);
        copier.define(graph, self.definitions, edge);
    }

    /// Copies a whole pass, and gives the start of the next.
    pub fn pass(&mut self, graph: &mut Graph, start: Start) -> Start {
        let header = self.blocks[0];
        let (copier, ends) = self.copy(graph, start);
        let block = graph.add_block(ends.iter().map(|end| graph[end.1].frequency).sum());
        ends.iter().for_each(|end| graph.jump(end.1, block));
        let phis = graph[header].phis.clone();
        let merge = |phi: Value| {
            let input = |&(latch, _): &(Block, Block)| {
                let next = graph[phi].args[graph.predecessor_index(header, latch)];
                copier.get(graph, next)
            };
            match ends.iter().map(input).collect::<Vec<_>>()[..] {
                [only] => only,
                ref inputs => phi_like(graph, block, phi, inputs),
            }
        };
        Start { block, inputs: phis.into_iter().map(merge).collect() }
    }
}
