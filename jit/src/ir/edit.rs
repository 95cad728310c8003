//! Changes to a graph that keep its invariants.

use classfile::Kind;
use cranelift_entity::EntityRef;
use hashbrown::HashMap;

use super::{Args, Block, BlockData, Graph, Node, Op, State, StateId, Value};

impl Graph {
    pub fn add_block(&mut self, frequency: f32) -> Block {
        self.blocks.push(BlockData { frequency, ..BlockData::default() })
    }

    /// Adds a node that the caller will put in the list of `block`.
    pub fn adopt(&mut self, block: Block, node: Node) -> Value {
        self.nodes.push(Node { block: Some(block), ..node })
    }

    pub fn append(&mut self, block: Block, node: Node) -> Value {
        let value = self.adopt(block, node);
        self[block].nodes.push(value);
        value
    }

    /// Adds a node just before the terminator.
    pub fn insert_last(&mut self, block: Block, node: Node) -> Value {
        let value = self.adopt(block, node);
        self.place_last(block, value);
        value
    }

    /// Puts a node that is in no list just before the terminator.
    pub fn place_last(&mut self, block: Block, value: Value) {
        self[value].block = Some(block);
        let nodes = &mut self[block].nodes;
        nodes.insert(nodes.len() - 1, value);
    }

    pub fn add_phi(&mut self, block: Block, kind: Kind, inputs: &[Value]) -> Value {
        let phi = self.adopt(block, self.node(Op::Phi, Some(kind), inputs));
        self[block].phis.push(phi);
        phi
    }

    pub fn connect(&mut self, from: Block, to: Block) {
        self[from].successors.push(to);
        self[to].predecessors.push(from);
    }

    /// Ends `from` with a jump. The caller extends the phis of `to`.
    pub fn jump(&mut self, from: Block, to: Block) {
        self.append(from, self.node(Op::Jump, None, &[]));
        self.connect(from, to);
    }

    /// Forgets the edge at its far end, with its phi inputs.
    pub fn remove_predecessor(&mut self, block: Block, predecessor: Block) {
        let index = self.predecessor_index(block, predecessor);
        self[block].predecessors.remove(index);
        for &phi in &self.blocks[block].phis {
            self.nodes[phi].args.remove(index);
        }
    }

    /// Turns the terminator into a jump to one of its successors.
    pub fn keep_successor(&mut self, block: Block, kept: Block) {
        for successor in std::mem::take(&mut self[block].successors) {
            if successor != kept {
                self.remove_predecessor(successor, block);
            }
        }
        self[block].successors.push(kept);
        self[kept].frequency = self[block].frequency;
        let terminator = self.terminator(block);
        self[terminator].op = Op::Jump;
        self[terminator].args.clear();
    }

    /// Makes `to` the source of all the edges that leave `from`.
    pub fn move_successors(&mut self, from: Block, to: Block) {
        let successors = std::mem::take(&mut self[from].successors);
        for &successor in &successors {
            let index = self.predecessor_index(successor, from);
            self[successor].predecessors[index] = to;
        }
        self[to].successors = successors;
    }

    /// Puts an empty block on an edge.
    pub fn split_edge(&mut self, from: Block, to: Block, frequency: f32) -> Block {
        let middle = self.add_block(frequency);
        self.append(middle, self.node(Op::Jump, None, &[]));
        let index = self.predecessor_index(to, from);
        self[to].predecessors[index] = middle;
        *self[from].successors.iter_mut().find(|s| **s == to).expect("edges are recorded at both ends") = middle;
        self[middle].predecessors.push(from);
        self[middle].successors.push(to);
        middle
    }

    /// Notes that uses of `old` mean `new`. They change at [`Self::apply_replacements`].
    pub fn replace(&mut self, old: Value, new: Value) {
        debug_assert_ne!(old, self.resolve(new));
        if self.replacements.len() <= old.index() {
            self.replacements.resize(self.nodes.len(), None);
        }
        self.replacements[old.index()] = Some(new);
    }

    pub fn resolve(&self, value: Value) -> Value {
        follow(&self.replacements, value)
    }

    /// Brings the operands of one node up to date, through the parts of scalarized values.
    pub fn resolve_args(&mut self, value: Value) {
        for index in 0..self[value].args.len() {
            let arg = self.resolve(self[value].args[index]);
            self[value].args[index] = arg;
            if self[arg].op.is_scalarized() {
                self.resolve_args(arg);
            }
        }
    }

    pub fn apply_replacements(&mut self) {
        let replacements = std::mem::take(&mut self.replacements);
        if replacements.is_empty() {
            return;
        }
        let args = self.nodes.values_mut().flat_map(|node| &mut node.args);
        let registers = self.states.values_mut().flat_map(|state| &mut state.registers).map(|entry| &mut entry.1);
        for value in args.chain(registers) {
            *value = follow(&replacements, *value);
        }
    }
}

fn follow(replacements: &[Option<Value>], mut value: Value) -> Value {
    while let Some(&Some(next)) = replacements.get(value.index()) {
        value = next;
    }
    value
}

/// Replaces values at some uses only. States and floating nodes are shared, so those that change are copied.
///
/// Copies are remembered, so use one `Substitution` only as long as the mapping stays the same.
#[derive(Default)]
pub struct Substitution {
    states: HashMap<StateId, StateId>,
}

impl Substitution {
    pub fn reset(&mut self) {
        self.states.clear();
    }

    pub fn value(graph: &mut Graph, value: Value, map: &mut impl FnMut(&mut Graph, Value) -> Value) -> Value {
        let value = graph.resolve(value);
        if !graph[value].op.floats() {
            return map(graph, value);
        }
        if graph[value].args.is_empty() {
            return value;
        }
        let args: Args = graph[value].args.clone().into_iter().map(|part| Self::value(graph, part, map)).collect();
        if args == graph[value].args { value } else { graph.nodes.push(Node { args, ..graph[value].clone() }) }
    }

    pub fn state(
        &mut self,
        graph: &mut Graph,
        state: StateId,
        map: &mut impl FnMut(&mut Graph, Value) -> Value,
    ) -> StateId {
        if let Some(&copy) = self.states.get(&state) {
            return copy;
        }
        let caller = graph[state].caller.map(|caller| self.state(graph, caller, map));
        let mut copy = (caller != graph[state].caller).then(|| State { caller, ..graph[state].clone() });
        for index in 0..graph[state].registers.len() {
            let old = graph[state].registers[index].1;
            let new = Self::value(graph, old, map);
            if new != old {
                copy.get_or_insert_with(|| graph[state].clone()).registers[index].1 = new;
            }
        }
        let result = copy.map_or(state, |copy| graph.states.push(copy));
        self.states.insert(state, result);
        result
    }

    /// Rewrites the operands and the state of a node that is not a phi.
    pub fn node(&mut self, graph: &mut Graph, node: Value, map: &mut impl FnMut(&mut Graph, Value) -> Value) {
        for index in 0..graph[node].args.len() {
            graph[node].args[index] = Self::value(graph, graph[node].args[index], map);
        }
        if let Some(state) = graph[node].state {
            graph[node].state = Some(self.state(graph, state, map));
        }
    }
}
