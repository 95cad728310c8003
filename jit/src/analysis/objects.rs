//! What the passes that remove or place allocations need to know of objects.

use hashbrown::HashMap;

use crate::abi;
use crate::analysis::Cfg;
use crate::ir::{Access, Block, Graph, Op, StateId, Value};
use crate::metadata::Progress;

/// `objects` are allocations or phis. A phi's input is used at the end of its predecessor.
pub fn blocks_that_use(graph: &Graph, cfg: &Cfg, objects: &[Value]) -> HashMap<Value, Vec<Block>> {
    let mut uses: HashMap<Value, Vec<Block>> = objects.iter().map(|&object| (object, Vec::new())).collect();
    let mut note = |value: Value, block: Block| {
        graph.each_placed(value, &mut |part| {
            if matches!(graph[part].op, Op::New(_) | Op::NewArray(_) | Op::Phi)
                && let Some(blocks) = uses.get_mut(&part).filter(|blocks| blocks.last() != Some(&block))
            {
                blocks.push(block);
            }
        });
    };
    let mut seen_in = vec![None; graph.states.len()];
    for &block in &cfg.order {
        for &phi in &graph[block].phis {
            graph[phi].args.iter().zip(&graph[block].predecessors).for_each(|(&input, &from)| note(input, from));
        }
        for &node in &graph[block].nodes {
            graph[node].args.iter().for_each(|&arg| note(arg, block));
            let mut next = graph[node].state;
            while let Some(state) = next.filter(|state| seen_in[state.as_u32() as usize].replace(block) != Some(block))
            {
                graph[state].registers.iter().for_each(|entry| note(entry.1, block));
                next = graph[state].caller;
            }
        }
    }
    uses
}

/// Follows which state execution could go back to, as the nodes of a block go by.
pub fn resumable_after(graph: &Graph, node: Value, before: Option<StateId>) -> Option<StateId> {
    let node = &graph[node];
    if node.op.has_side_effect() {
        return None;
    }
    node.state.filter(|&state| graph[state].progress == Progress::Before).or(before)
}

/// Fails if the access overlaps a field without being it.
pub fn add_field(fields: &mut Vec<Access>, access: Access) -> bool {
    let end = |access: &Access| access.offset + abi::size_of_type(access.ty) as i32;
    match fields.iter().find(|field| field.offset < end(&access) && access.offset < end(field)) {
        Some(field) => (field.offset, field.ty) == (access.offset, access.ty),
        None => {
            fields.push(access);
            true
        }
    }
}
