//! Partial escape analysis: an object's fields live in SSA values until something needs its address.
//!
//! One allocation is handled at a time. Up to the first use that is not a load, a store or a lock of the object
//! itself, nobody else can see it, so its memory traffic and its locks can go, and frame states describe it
//! instead. It is allocated just before such a use, and on edges into blocks that another path reaches with it
//! already allocated. It gives up unless that runs less often than the original did, and on an object that is both
//! locked and escapes. An object that was only stored in a removed one is found in the next round.

use classfile::{BasicType, BinaryOp, Kind};
use hashbrown::{HashMap, HashSet};

use super::clean;
use crate::abi;
use crate::analysis::{Cfg, add_field, blocks_that_use, resumable_after};
use crate::host::Host;
use crate::ir::{Access, Block, Graph, Node, Op, Region, Shape, ShapeId, StateId, Substitution, Value};
use crate::simplify::simplify;

const ROUNDS: usize = 5;
const LONGEST_ARRAY: i64 = 16;
const MOST_NODES_SCANNED: usize = 40;

pub fn run(graph: &mut Graph, host: &dyn Host) -> bool {
    let mut changed = false;
    for _ in 0..ROUNDS {
        if !round(graph, host) {
            break;
        }
        changed = true;
        clean(graph);
        super::cse::fold(graph, host);
        clean(graph);
    }
    changed
}

fn round(graph: &mut Graph, host: &dyn Host) -> bool {
    let placed = graph.blocks.values().flat_map(|block| &block.nodes).copied();
    let mut objects: Vec<Value> = placed.filter(|&value| shape_of(graph, value).is_some()).collect();
    if objects.is_empty() {
        return false;
    }
    let was_split = objects.len() > MOST_NODES_SCANNED && split_long_blocks(graph);
    let cfg = Cfg::of(graph);
    objects.retain(|_| cfg.is_reducible);
    objects.sort();
    let mut uses = blocks_that_use(graph, &cfg, &objects);
    let mut changed = false;
    for object in objects {
        let Some(plan) = uses.remove(&object).and_then(|blocks| Plan::of(graph, &cfg, object, blocks)) else {
            continue;
        };
        // What was stored in it is now used in other places.
        for value in Rewrite::run(graph, host, &plan) {
            graph.each_placed(value, &mut |part| drop(uses.remove(&part)));
        }
        changed = true;
    }
    if was_split && !changed {
        clean(graph);
    }
    changed
}

/// Each object is followed through whole blocks, so many objects in one long block would take quadratic time.
/// Cleaning joins the pieces again.
fn split_long_blocks(graph: &mut Graph) -> bool {
    let count = graph.blocks.len();
    for first in graph.blocks.keys() {
        let mut block = first;
        for node in std::mem::take(&mut graph[first].nodes) {
            if graph[block].nodes.len() >= MOST_NODES_SCANNED && matches!(graph[node].op, Op::New(_) | Op::NewArray(_))
            {
                let rest = graph.add_block(graph[block].frequency);
                graph.move_successors(block, rest);
                graph.jump(block, rest);
                block = rest;
            }
            graph[node].block = Some(block);
            graph[block].nodes.push(node);
        }
    }
    graph.blocks.len() != count
}

fn shape_of(graph: &Graph, value: Value) -> Option<Shape> {
    let (class, length) = match graph[value].op {
        Op::New(class) => (class, None),
        Op::NewArray(class) => {
            (class, Some(graph.integer(graph[value].args[0]).filter(|n| (0..=LONGEST_ARRAY).contains(n))? as u32))
        }
        _ => return None,
    };
    Some(Shape { class, length, fields: Vec::new(), is_merged: false })
}

enum Use {
    None,
    Access(Access),
    Lock,
    Escape,
}

fn mentions(graph: &Graph, value: Value, object: Value) -> bool {
    let value = graph.resolve(value);
    value == object || (graph[value].op.floats() && graph[value].args.iter().any(|&part| mentions(graph, part, object)))
}

fn use_of(graph: &Graph, user: Value, object: Value) -> Use {
    let node = &graph[user];
    let Some(last) = node.args.iter().rposition(|&arg| mentions(graph, arg, object)) else { return Use::None };
    match node.op {
        _ if last != 0 || node.args[0] != object => Use::Escape,
        Op::Load(access) | Op::Store(access) if access.scale == 0 && access.offset >= abi::HEADER_SIZE as i32 => {
            let is_raw = access.region == Region::Any && matches!(graph[object].op, Op::NewArray(_));
            // A short copy moves several elements at once.
            let is_aligned = access.offset % abi::size_of_type(access.ty) as i32 == 0;
            if is_raw || !is_aligned { Use::Escape } else { Use::Access(access) }
        }
        Op::MonitorEnter | Op::MonitorExit => Use::Lock,
        _ => Use::Escape,
    }
}

fn flows_into_phi(graph: &Graph, block: Block, object: Value) -> bool {
    let [successor] = graph[block].successors[..] else { return false };
    let index = graph.predecessor_index(successor, block);
    graph[successor].phis.iter().any(|&phi| mentions(graph, graph[phi].args[index], object))
}

struct Plan {
    object: Value,
    shape: Shape,
    /// From the allocation to its last uses, in order.
    blocks: Vec<Block>,
    /// Those that it must be allocated by the end of.
    real_at_exit: HashSet<Block>,
    real_at_entry: HashSet<Block>,
}

impl Plan {
    fn of(graph: &Graph, cfg: &Cfg, object: Value, mut work: Vec<Block>) -> Option<Self> {
        let home = graph[object].block?;
        let escapes_in = |block: Block| {
            graph[block].nodes.iter().any(|&node| matches!(use_of(graph, node, object), Use::Escape))
                || flows_into_phi(graph, block, object)
        };
        if escapes_in(home) {
            return None;
        }
        let mut escaping: Vec<Block> = work.iter().copied().filter(|&block| escapes_in(block)).collect();
        let mut live: HashSet<Block> = [home].into();
        while let Some(block) = work.pop() {
            if live.insert(block) {
                work.extend(&graph[block].predecessors);
            }
        }
        let (mut real_at_exit, mut real_at_entry) = (HashSet::new(), HashSet::new());
        while let Some(block) = escaping.pop() {
            if !real_at_exit.insert(block) {
                continue;
            }
            for &next in &graph[block].successors {
                if next != home && live.contains(&next) && real_at_entry.insert(next) {
                    escaping.push(next);
                    escaping.extend(&graph[next].predecessors);
                }
            }
        }
        let mut blocks: Vec<Block> = live.into_iter().collect();
        blocks.sort_by_key(|&block| cfg.position(block));
        let allocating = blocks.iter().filter(|&block| real_at_exit.contains(block) && !real_at_entry.contains(block));
        if allocating.map(|&block| graph[block].frequency).sum::<f32>() > 0.8 * graph[home].frequency {
            return None;
        }
        let mut plan = Self { object, shape: shape_of(graph, object)?, blocks, real_at_exit, real_at_entry };
        plan.find_fields(graph).then_some(plan)
    }

    /// Also tells whether every use can be dealt with.
    fn find_fields(&mut self, graph: &Graph) -> bool {
        for &block in self.blocks.iter().filter(|&block| !self.real_at_entry.contains(block)) {
            let mut resumable = None;
            for &node in &graph[block].nodes {
                let usage = use_of(graph, node, self.object);
                if matches!(usage, Use::Escape)
                    || (graph[node].op.is_terminator() && self.real_at_exit.contains(&block))
                {
                    if resumable.is_none() {
                        return false;
                    }
                    break;
                }
                match usage {
                    Use::Access(access) if !add_field(&mut self.shape.fields, access) => return false,
                    Use::Lock if !self.real_at_exit.is_empty() => return false,
                    _ => resumable = resumable_after(graph, node, resumable),
                }
            }
        }
        true
    }
}

/// The lock count and the fields; or, once it is allocated, just the object.
type Contents = Vec<Value>;

struct Rewrite<'a> {
    graph: &'a mut Graph,
    host: &'a dyn Host,
    plan: &'a Plan,
    shape: ShapeId,
    contents: Contents,
    is_real: bool,
    /// What stands for the object with these contents.
    stand_in: Option<Value>,
    substitution: Substitution,
    nodes: Vec<Value>,
    stored: Vec<Value>,
}

impl Rewrite<'_> {
    /// Gives the values that were stored in the object.
    fn run(graph: &mut Graph, host: &dyn Host, plan: &Plan) -> Vec<Value> {
        let shape = graph.shapes.push(plan.shape.clone());
        let (contents, nodes, stored) = Default::default();
        let substitution = Substitution::default();
        let mut rewrite =
            Rewrite { graph, host, plan, shape, contents, is_real: false, stand_in: None, substitution, nodes, stored };
        let mut at_exit: HashMap<Block, Contents> = HashMap::new();
        let mut merges = Vec::new();
        for &block in &plan.blocks {
            rewrite.is_real = plan.real_at_entry.contains(&block);
            let contents = match rewrite.graph[block].predecessors[..] {
                _ if block == plan.blocks[0] => rewrite.kinds().map(|kind| rewrite.graph.constant(kind, 0)).collect(),
                [only] => at_exit[&only].clone(),
                _ => {
                    let phis: Contents = rewrite.kinds().map(|kind| rewrite.graph.add_phi(block, kind, &[])).collect();
                    merges.push((block, phis.clone()));
                    phis
                }
            };
            if rewrite.is_real {
                rewrite.graph[contents[0]].ty = rewrite.graph[plan.object].ty;
            }
            rewrite.contents = contents;
            rewrite.changed();
            rewrite.block(block, &merges);
            at_exit.insert(block, std::mem::take(&mut rewrite.contents));
        }
        for (block, phis) in merges {
            for (index, phi) in phis.into_iter().enumerate() {
                rewrite.graph[phi].args = rewrite.graph[block].predecessors.iter().map(|p| at_exit[p][index]).collect();
            }
        }
        rewrite.stored
    }

    fn kinds(&self) -> std::vec::IntoIter<Kind> {
        let fields = self.plan.shape.fields.iter().map(|field| field.ty.kind());
        if self.is_real { vec![Kind::Ref] } else { [Kind::Int].into_iter().chain(fields).collect() }.into_iter()
    }

    fn changed(&mut self) {
        self.stand_in = self.is_real.then(|| self.contents[0]);
        self.substitution.reset();
    }

    fn block(&mut self, block: Block, merges: &[(Block, Contents)]) {
        let object = self.plan.object;
        let mut resumable = None;
        for node in std::mem::take(&mut self.graph[block].nodes) {
            let usage = if self.is_real { Use::None } else { use_of(self.graph, node, object) };
            match usage {
                _ if node == object => {}
                Use::Access(access) => self.access(block, node, access),
                Use::Lock => {
                    let step = self.graph.int(if self.graph[node].op == Op::MonitorEnter { 1 } else { -1 });
                    self.contents[0] = self.compute(block, Op::Binary(BinaryOp::Add), &[self.contents[0], step]);
                    self.changed();
                }
                Use::None | Use::Escape => {
                    let is_last = self.graph[node].op.is_terminator() && self.plan.real_at_exit.contains(&block);
                    if !self.is_real && (is_last || matches!(usage, Use::Escape)) {
                        self.allocate(block, resumable);
                    }
                    self.substitute(node);
                    self.nodes.push(node);
                }
            }
            resumable = resumable_after(self.graph, node, resumable);
        }
        self.graph[block].nodes = std::mem::take(&mut self.nodes);
        if let [successor] = self.graph[block].successors[..]
            && self.is_real
        {
            let (index, real) = (self.graph.predecessor_index(successor, block), self.contents[0]);
            let is_mine = |phi: &Value| merges.iter().any(|merge| merge.1.contains(phi));
            for phi in self.graph[successor].phis.clone().into_iter().filter(|phi| !is_mine(phi)) {
                let mut map = |_: &mut Graph, value| if value == object { real } else { value };
                self.graph[phi].args[index] = Substitution::value(self.graph, self.graph[phi].args[index], &mut map);
            }
        }
    }

    fn substitute(&mut self, node: Value) {
        let Self { graph, plan, shape, contents, stand_in, substitution, .. } = self;
        substitution.node(graph, node, &mut |graph, value| {
            if value != plan.object {
                return value;
            }
            *stand_in
                .get_or_insert_with(|| graph.nodes.push(graph.node(Op::Virtual(*shape), Some(Kind::Ref), contents)))
        });
    }

    fn place(&mut self, block: Block, node: Node) -> Value {
        let value = self.graph.adopt(block, node);
        self.nodes.push(value);
        value
    }

    fn compute(&mut self, block: Block, op: Op, args: &[Value]) -> Value {
        let mut node = self.graph.node(op, Some(Kind::Int), args);
        simplify(self.graph, self.host, &mut node).unwrap_or_else(|| self.place(block, node))
    }

    fn access(&mut self, block: Block, node: Value, access: Access) {
        let fields = &self.plan.shape.fields;
        let index =
            1 + fields.iter().position(|field| field.offset == access.offset).expect("the plan has every field");
        let Some(&value) = self.graph[node].args.get(1) else { return self.graph.replace(node, self.contents[index]) };
        let value = self.graph.resolve(value);
        let is_narrow = access.ty.kind() == Kind::Int && access.ty != BasicType::Int;
        self.contents[index] = if is_narrow { self.compute(block, Op::Convert(access.ty), &[value]) } else { value };
        self.stored.push(value);
        self.changed();
    }

    fn allocate(&mut self, block: Block, state: Option<StateId>) {
        let real = self.place(block, Node { state, ..self.graph[self.plan.object].clone() });
        for (index, &field) in self.plan.shape.fields.iter().enumerate() {
            let value = self.contents[1 + index];
            if self.graph.bits(value) != Some(0) {
                self.place(block, self.graph.node(Op::Store(field), None, &[real, value]));
                // Nobody has seen that store, so what comes next can still allocate with the same state.
                self.place(block, Node { state, ..self.graph.node(Op::Checkpoint, None, &[]) });
            }
        }
        self.contents = vec![real];
        self.is_real = true;
        self.changed();
    }
}
