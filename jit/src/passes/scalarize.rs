//! Carries values through merges and loops as their leaves.
//!
//! A phi that merges a scalarized value with others of its class, with null or with copies on the heap becomes one
//! phi for the handle and one for each leaf. A value has no identity and never changes, so reading its leaves early
//! cannot be observed; and the handle keeps any heap copy, so nothing is boxed twice. In erased code, it bets that
//! an input of unknown class is of the same class as the others. Where that is not so, it leaves the phi to `unions`.

use classfile::Kind;
use hashbrown::{HashMap, HashSet};
use report::DeoptReason;

use super::{clean, compute_last, cse};
use crate::abi::ClassId;
use crate::convention::Passing;
use crate::host::Host;
use crate::ir::{Access, Block, Graph, Node, Op, Test, Value};

/// A leaf can itself refer to a value, whose phi then needs another round.
const ROUNDS: usize = 3;

pub fn run(graph: &mut Graph, host: &dyn Host) -> bool {
    for round in 0..ROUNDS {
        let phis = graph.blocks.values().flat_map(|block| &block.phis).copied();
        let phis: Vec<Value> = phis.filter(|&phi| graph.kind(phi) == Kind::Ref).collect();
        let classes = classify(graph, host, &phis);
        if classes.is_empty() {
            return round > 0;
        }
        split(graph, host, &classes);
        clean(graph);
        cse::fold(graph, host);
        clean(graph);
    }
    true
}

/// The phis to split, with their classes.
fn classify(graph: &Graph, host: &dyn Host, phis: &[Value]) -> Vec<(Value, ClassId)> {
    let mut classes: HashMap<Value, ClassId> = HashMap::new();
    let scalarized = |classes: &HashMap<Value, ClassId>, value: Value| match graph[value].op {
        Op::Value(class) => Some(class),
        _ => classes.get(&value).copied(),
    };
    let mut count = usize::MAX;
    while std::mem::replace(&mut count, classes.len()) != count {
        for &phi in phis {
            if let Some(class) = graph[phi].args.iter().find_map(|&input| scalarized(&classes, input)) {
                classes.entry(phi).or_insert(class);
            }
        }
    }
    let read = if classes.is_empty() { HashSet::new() } else { taken_apart_later(graph) };
    count = usize::MAX;
    while std::mem::replace(&mut count, classes.len()) != count {
        for &phi in phis {
            let Some(&class) = classes.get(&phi) else { continue };

            let fits = |(index, &input): (usize, &Value)| match scalarized(&classes, input) {
                Some(other) => other == class,
                None if is_known(graph, phi, input, class) => true,
                None => {
                    let is_other = |&part: &Value| matches!(graph[part].op, Op::Value(other) if other != class);
                    let is_mixed = graph[input].op == Op::Phi && graph[input].args.iter().any(is_other);
                    read.contains(&phi)
                        && !is_mixed
                        && graph[input].ty.is_instance(host, class) != Some(false)
                        && place_to_bet(graph, host, phi, index).is_some()
                }
            };
            if !graph[phi].args.iter().enumerate().all(fits) {
                classes.remove(&phi);
            }
        }
    }
    phis.iter().filter_map(|&phi| Some((phi, *classes.get(&phi)?))).collect()
}

/// The phis that something may want the leaves of. A bet is wasted on one that is only stored or passed on.
fn taken_apart_later(graph: &Graph) -> HashSet<Value> {
    let returns_leaves = matches!(graph.result, Some(Passing::LeavesOrPointer { .. }));
    let readers = graph.blocks.values().flat_map(|block| block.phis.iter().chain(&block.nodes)).filter(|&&node| {
        let op = graph[node].op;
        matches!(op, Op::ClassOf | Op::Load(_) | Op::Handle | Op::OrZeroes | Op::Phi)
            || (op == Op::Return && returns_leaves)
    });
    readers.flat_map(|&node| &graph[node].args).copied().filter(|&arg| graph[arg].op == Op::Phi).collect()
}

/// Whether an input of `phi` is certainly null or of `class`.
fn is_known(graph: &Graph, phi: Value, input: Value, class: ClassId) -> bool {
    graph.bits(input) == Some(0) || [phi, input].iter().any(|&value| graph[value].ty.exact_class() == Some(class))
}

/// The node whose state a guard on an input of `phi` can take, unless a bet on classes has failed there.
fn place_to_bet(graph: &Graph, host: &dyn Host, phi: Value, index: usize) -> Option<Value> {
    let nodes = graph[graph[graph[phi].block?].predecessors[index]].nodes.iter().rev().copied();
    let mut repeatable = nodes.take_while(|&node| !graph[node].op.has_side_effect());
    let place = repeatable.find(|&node| matches!(graph[node].op, Op::LoopEntry | Op::Checkpoint))?;
    (host.failures(graph[place].site, DeoptReason::ValueClass) == 0).then_some(place)
}

/// Guards that an input of `phi` is of `class`. It may be null too, except on the way into a loop.
fn bet_on_input(graph: &mut Graph, host: &dyn Host, phi: Value, index: usize, class: ClassId) {
    let (input, place) = (graph[phi].args[index], place_to_bet(graph, host, phi, index).expect("it was classified"));
    let (model, block) = (graph[place].clone(), graph[place].block.expect("it is in a block"));
    let guard = |graph: &mut Graph, left: Value, test: Test, right: Value| {
        let op = Op::Guard(test, DeoptReason::ValueClass);
        graph.insert_last(block, Node { op, args: [left, right][..].into(), ..model.clone() });
    };
    let (null, expected) = (graph.null(), graph.class(class));
    let actual = if model.op == Op::LoopEntry {
        guard(graph, input, Test::Ne, null);
        compute_last(graph, host, block, Op::ClassOf, Kind::Int, &[input])
    } else {
        let readable = compute_last(graph, host, block, Op::OrZeroes, Kind::Ref, &[input]);
        let found = compute_last(graph, host, block, Op::ClassOf, Kind::Int, &[readable]);
        compute_last(graph, host, block, Op::Select(Test::Eq), Kind::Int, &[input, null, expected, found])
    };
    guard(graph, actual, Test::Eq, expected);
}

fn split(graph: &mut Graph, host: &dyn Host, phis: &[(Value, ClassId)]) {
    let block_of = |graph: &Graph, phi: Value| graph[phi].block.expect("a phi is in a block");
    let mut parts: HashMap<Value, Vec<Value>> = HashMap::new();
    for &(phi, class) in phis {
        let info = host.class(class);
        let kinds = [Kind::Ref].into_iter().chain(info.leaves.iter().flatten().map(|leaf| leaf.ty.kind()));
        let words: Vec<Value> = kinds.map(|kind| graph.add_phi(block_of(graph, phi), kind, &[])).collect();
        graph[words[0]].ty.non_null = true;
        parts.insert(phi, words);
    }
    for &(phi, class) in phis {
        for index in 0..graph[phi].args.len() {
            let (input, from) = (graph[phi].args[index], graph[block_of(graph, phi)].predecessors[index]);
            if !parts.contains_key(&input) && graph[input].op != Op::Value(class) && !is_known(graph, phi, input, class)
            {
                bet_on_input(graph, host, phi, index, class);
            }
            let non_null = graph[phi].ty.non_null;
            let words =
                parts.get(&input).cloned().unwrap_or_else(|| take_apart(graph, host, from, input, class, non_null));
            parts[&phi].iter().zip(words).for_each(|(&part, word)| graph[part].args.push(word));
        }
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &(phi, _) in phis {
            let handle = parts[&phi][0];
            let non_null = graph[phi].ty.non_null || graph[handle].args.iter().all(|&input| graph[input].ty.non_null);
            changed |= std::mem::replace(&mut graph[handle].ty.non_null, non_null) != non_null;
        }
    }
    for &(phi, class) in phis {
        let value = graph.scalarized(class, &parts[&phi]);
        graph.replace(phi, value);
        let block = block_of(graph, phi);
        graph[block].phis.retain(|&other| other != phi);
    }
}

/// The handle and leaves of `value`, at the end of `block`.
pub fn take_apart(
    graph: &mut Graph,
    host: &dyn Host,
    block: Block,
    value: Value,
    class: ClassId,
    non_null: bool,
) -> Vec<Value> {
    let handle = compute_last(graph, host, block, Op::Handle, Kind::Ref, &[value]);
    if graph[handle].op == Op::Handle {
        graph[handle].ty.non_null |= graph[value].ty.non_null;
    }
    let base = if non_null { value } else { compute_last(graph, host, block, Op::OrZeroes, Kind::Ref, &[value]) };
    let info = host.class(class);
    let load = |&leaf: &crate::abi::Leaf| {
        compute_last(graph, host, block, Op::Load(Access::leaf(leaf)), leaf.ty.kind(), &[base])
    };
    let leaves: Vec<Value> = info.leaves.iter().flatten().map(load).collect();
    [handle].into_iter().chain(leaves).collect()
}
