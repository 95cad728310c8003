//! Removes what a pass has left behind: unreachable blocks, phis with one input, needless jumps and unused nodes.

use cranelift_entity::{EntityRef, EntitySet};
use hashbrown::HashMap;

use crate::analysis::reverse_postorder;
use crate::ir::{Block, Graph, Op, StateId, Value};

/// Allocating a longer array may be meant to fail.
const LONGEST_REMOVABLE_ARRAY: i64 = 1 << 16;

pub fn clean(graph: &mut Graph) {
    let order = remove_unreachable(graph);
    remove_trivial_phis(graph, &order);
    graph.apply_replacements();
    order.iter().for_each(|&block| absorb_successors(graph, block));
    remove_unused(graph, &order);
}

/// Gives the blocks that remain, in reverse postorder.
pub fn remove_unreachable(graph: &mut Graph) -> Vec<Block> {
    let successor = |block: usize, n: usize| Some(graph[Block::new(block)].successors.get(n)?.index());
    let order = reverse_postorder(graph.blocks.len(), graph.entry.index(), successor);
    let order: Vec<Block> = order.into_iter().map(Block::new).collect();
    let mut reachable = EntitySet::<Block>::new();
    reachable.extend(order.iter().copied());
    for block in graph.blocks.keys().filter(|&block| !reachable.contains(block)) {
        for successor in std::mem::take(&mut graph[block]).successors {
            if reachable.contains(successor) {
                graph.remove_predecessor(successor, block);
            }
        }
    }
    order
}

/// The one value other than itself that a phi merges, if there is just one.
pub fn only_input(graph: &Graph, phi: Value) -> Option<Value> {
    let mut inputs = graph[phi].args.iter().map(|&input| graph.resolve(input)).filter(|&input| input != phi);
    let first = inputs.next()?;
    inputs.all(|input| input == first).then_some(first)
}

fn remove_trivial_phis(graph: &mut Graph, order: &[Block]) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in order {
            let mut phis = std::mem::take(&mut graph[block].phis);
            phis.retain(|&phi| {
                let only = only_input(graph, phi);
                only.inspect(|&only| graph.replace(phi, only));
                changed |= only.is_some();
                only.is_none()
            });
            graph[block].phis = phis;
        }
    }
}

fn absorb_successors(graph: &mut Graph, block: Block) {
    while let [next] = graph[block].successors[..]
        && graph[next].predecessors.len() == 1
        && graph[graph.terminator(block)].op == Op::Jump
    {
        graph[block].nodes.pop();
        // The loop that this led into no longer loops.
        for index in (0..graph[block].nodes.len()).rev() {
            let node = graph[block].nodes[index];
            match graph[node].op {
                Op::LoopEntry => graph[node].op = Op::Checkpoint,
                op if op.has_side_effect() || op == Op::Checkpoint => break,
                _ => {}
            }
        }
        graph.move_successors(next, block);
        for node in std::mem::take(&mut graph[next]).nodes {
            graph[node].block = Some(block);
            graph[block].nodes.push(node);
        }
    }
}

fn is_removable(graph: &Graph, value: Value) -> bool {
    match graph[value].op {
        Op::NewArray(_) => graph.integer(graph[value].args[0]).is_some_and(|length| length <= LONGEST_REMOVABLE_ARRAY),
        op => op.is_removable(),
    }
}

fn remove_unused(graph: &mut Graph, order: &[Block]) {
    let mut used = EntitySet::<Value>::with_capacity(graph.nodes.len());
    let mut seen_states = EntitySet::<StateId>::with_capacity(graph.states.len());
    // A store into an object matters only if something else uses the object.
    let mut initializers: HashMap<Value, Vec<Value>> = HashMap::new();
    let mut work = Vec::new();
    for &value in order.iter().flat_map(|&block| &graph[block].nodes) {
        let node = &graph[value];
        if matches!(node.op, Op::Store(_)) && matches!(graph[node.args[0]].op, Op::New(_)) {
            initializers.entry(node.args[0]).or_default().push(value);
        } else if !is_removable(graph, value) {
            work.push(value);
        }
    }
    while let Some(value) = work.pop() {
        if !used.insert(value) {
            continue;
        }
        let node = &graph[value];
        work.extend(&node.args);
        let mut next = node.state;
        while let Some(state) = next.filter(|&state| seen_states.insert(state)) {
            work.extend(graph[state].registers.iter().map(|entry| entry.1));
            next = graph[state].caller;
        }
        if matches!(node.op, Op::New(_)) {
            work.extend(initializers.remove(&value).into_iter().flatten());
        }
    }
    for &block in order {
        graph[block].phis.retain(|&phi| used.contains(phi));
        graph[block].nodes.retain(|&node| used.contains(node));
    }
}
