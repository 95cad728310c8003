//! Removes the locking of an object that the method has already locked, and keeps a lock that is about to be taken
//! again.
//!
//! Both leave the thread holding a lock a different number of times than the program thinks, but never fewer than
//! once. Nothing can tell, except the interpreter, so each frame state in between says how to put the count right.
//! Keeping a lock only moves the code in between into the critical section; that code is straight and neither
//! blocks nor throws, so no deadlock is added. Objects are told apart as SSA values, and the pass gives up on a method
//! in which those do not pair up. It runs last, because no state may move once it depends on what is held.

use cranelift_entity::SecondaryMap;
use hashbrown::HashSet;

use crate::analysis::Cfg;
use crate::host::Host;
use crate::ir::{Block, Graph, Op, Value};
use crate::metadata::LOCK_CORRECTION;

/// An object for each entry that the program has made, sorted.
type Held = Vec<Value>;

#[derive(Default)]
struct Plan {
    removed: HashSet<Value>,
    /// A node, an object, and how many more times the program has locked it there than the code has.
    corrections: Vec<(Value, Value, i32)>,
}

pub fn run(graph: &mut Graph, _: &dyn Host) -> bool {
    let nodes = graph.blocks.values().flat_map(|block| &block.nodes);
    let has_several = nodes.filter(|&&node| graph[node].op == Op::MonitorEnter).nth(1).is_some();
    let Some(Plan { removed, corrections }) = has_several.then(|| Plan::of(graph)).flatten() else { return false };
    for (node, object, count) in corrections {
        let mut state = graph[graph[node].state.expect("only a state is corrected")].clone();
        state.registers.extend([object, graph.int(count)].map(|value| (LOCK_CORRECTION, value)));
        graph[node].state = Some(graph.states.push(state));
    }
    graph.blocks.values_mut().for_each(|block| block.nodes.retain(|node| !removed.contains(node)));
    !removed.is_empty()
}

impl Plan {
    fn of(graph: &Graph) -> Option<Self> {
        let mut plan = Self::default();
        let mut at_entry: SecondaryMap<Block, Option<Held>> = SecondaryMap::new();
        for block in Cfg::of(graph).order {
            let mut held = at_entry[block].get_or_insert_default().clone();
            plan.follow(graph, &graph[block].nodes, &mut held)?;
            for &successor in &graph[block].successors {
                (*at_entry[successor].get_or_insert_with(|| held.clone()) == held).then_some(())?;
            }
        }
        Some(plan)
    }

    /// Takes `held` from the start of a block to its end.
    fn follow(&mut self, graph: &Graph, nodes: &[Value], held: &mut Held) -> Option<()> {
        // What the program has unlocked, and the code has not.
        let mut kept = None;
        for (index, &value) in nodes.iter().enumerate() {
            let node = &graph[value];
            let is_removed = match (node.op, &node.args[..]) {
                (Op::MonitorEnter, &[object]) => {
                    let is_held = kept.take().is_some() || held.contains(&object);
                    held.insert(held.partition_point(|&other| other < object), object);
                    is_held
                }
                (Op::MonitorExit, &[object]) => {
                    held.remove(held.binary_search(&object).ok()?);
                    let is_held = held.contains(&object);
                    kept = (!is_held && is_locked_next(graph, &nodes[index + 1..], object)).then_some(object);
                    is_held || kept.is_some()
                }
                (Op::Return | Op::Throw, _) if node.state.is_none() && !held.is_empty() => return None,
                _ => false,
            };
            if is_removed {
                self.removed.insert(value);
            } else if let Some(state) = node.state {
                for entries in held.chunk_by(Value::eq).filter(|entries| entries.len() > 1) {
                    // An exception that no handler covers would leave the method without the correction.
                    (graph[state].is_covered || !node.op.is_safepoint()).then_some(())?;
                    self.corrections.push((value, entries[0], entries.len() as i32 - 1));
                }
                self.corrections.extend(kept.map(|object| (value, object, -1)));
            }
        }
        Some(())
    }
}

/// Whether `nodes` lock `object` before they do anything that can wait, throw or take long.
fn is_locked_next(graph: &Graph, nodes: &[Value], object: Value) -> bool {
    let ends_gap = |op: Op| op.is_safepoint() || matches!(op, Op::Leaf(_) | Op::Vector(_) | Op::SequenceAcquire);
    let end = nodes.iter().map(|&node| &graph[node]).find(|node| ends_gap(node.op));
    end.is_some_and(|node| node.op == Op::MonitorEnter && node.args[0] == object)
}
