//! Which nodes are paired, whether that is allowed, and what it saves.

use classfile::BinaryOp;
use cranelift_entity::SecondaryMap;
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::abi::size_of_type;
use crate::analysis::Cfg;
use crate::ir::{Access, Block, Graph, Math, Op, Paired, Region, Value, is_float};

/// What pairing two divisions or square roots saves, in ordinary instructions.
const COSTLY_SAVING: f32 = 6.0;
/// More than a join costs, so that a later load of the pair finds it in one store.
const STORE_SAVING: f32 = 1.2;
/// A shuffle also lengthens the chain that it is in.
const SHUFFLE_COST: f32 = 1.1;
const SPLIT_COST: f32 = 2.0;
const LOOKAHEAD: u32 = 3;
const DEEPEST: u32 = 32;
const FARTHEST: u32 = 200;

/// The lower lane and the upper.
pub type Two = [Value; 2];

pub fn is_costly(op: Op) -> bool {
    matches!(op, Op::Binary(BinaryOp::Div) | Op::Math(Math::Sqrt))
}

/// A load or store of a floating-point field that is stored along with its neighbours, and the operands that give its address.
fn field_access(graph: &Graph, node: Value) -> Option<(Access, &[Value])> {
    let (Op::Load(access) | Op::Store(access)) = graph[node].op else { return None };
    let is_field = matches!(
        access.region,
        Region::Final(_) | Region::Fresh | Region::FlatField { .. } | Region::FlatElement { .. }
    );
    (is_field && is_float(access.ty.kind())).then(|| (access, &graph[node].args[..1 + usize::from(access.scale != 0)]))
}

/// Whether the second accesses the field just after the first's.
pub fn are_neighbours(graph: &Graph, [lower, upper]: Two) -> bool {
    field_access(graph, lower).zip(field_access(graph, upper)).is_some_and(|((a, at), (b, also_at))| {
        (a.ty, a.scale, at) == (b.ty, b.scale, also_at) && a.offset + size_of_type(a.ty) as i32 == b.offset
    })
}

#[derive(Clone, Copy)]
struct Use {
    user: Value,
    /// A frame state reads either lane where it is.
    is_state: bool,
}

/// Where each node is, and what uses it.
pub struct Layout<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    positions: SecondaryMap<Value, u32>,
    uses: HashMap<Value, Vec<Use>>,
}

impl<'a> Layout<'a> {
    pub fn of(graph: &'a Graph, cfg: &'a Cfg) -> Self {
        let (mut positions, mut uses) = (SecondaryMap::new(), HashMap::<Value, Vec<Use>>::new());
        let mut note = |used: Value, user, is_state| {
            graph.each_placed(used, &mut |part| {
                if graph[part].kind.is_some_and(is_float) {
                    uses.entry(part).or_default().push(Use { user, is_state });
                }
            });
        };
        for &block in &cfg.order {
            for (position, &node) in (0..).zip(&graph[block].nodes) {
                positions[node] = position;
                graph.each_in_state(graph[node].state, |used| note(used, node, true));
            }
            for &user in graph[block].phis.iter().chain(&graph[block].nodes) {
                graph[user].args.iter().for_each(|&used| note(used, user, false));
            }
        }
        Self { graph, cfg, positions, uses }
    }

    fn frequency(&self, node: Value) -> f32 {
        self.graph[node].block.map_or(0.0, |block| self.graph[block].frequency)
    }

    /// The block before the one loop in which both scalars are used but not computed, if there is such a loop.
    pub fn preheader_for(&self, two: Two) -> Option<Block> {
        let variable = two.into_iter().find(|scalar| !self.graph[*scalar].op.floats())?;
        let users = || self.uses[&variable].iter().filter(|it| !it.is_state).filter_map(|it| self.graph[it.user].block);
        let index = self.cfg.loop_of(users().next()?)?;
        let is_invariant = two.iter().all(|&scalar| self.cfg.is_invariant(self.graph, scalar, index));
        let preheader = self.cfg.loops[index].entry(self.graph)?.0;
        (is_invariant && users().all(|block| self.cfg.is_in_loop(block, index))).then_some(preheader)
    }

    /// The one operation that does both, if they are alike and the earlier could wait for the later.
    fn pairing(&self, two @ [a, b]: Two) -> Option<Paired> {
        use BinaryOp::{Add, Div, Mul, Sub};
        let (graph, block) = (self.graph, self.graph[a].block?);
        let (first, last) = (self.positions[a].min(self.positions[b]), self.positions[a].max(self.positions[b]));
        if a == b || graph[b].block != Some(block) || graph[a].kind != graph[b].kind || last - first > FARTHEST {
            return None;
        }
        let between = || graph[block].nodes[first as usize + 1..last as usize].iter().map(|&node| graph[node].op);
        match (graph[a].op, graph[b].op) {
            (Op::Store(access), Op::Store(_)) => {
                (are_neighbours(graph, two) && between().all(Op::is_pure)).then_some(Paired::Store(access))
            }
            _ if !graph[a].kind.is_some_and(is_float) => None,
            (Op::Load(access), Op::Load(_)) => {
                let is_undisturbed = between()
                    .all(|op| op.is_pure() || matches!(op, Op::Load(_) | Op::Guard(..)) && op.overwrites().is_none());
                (are_neighbours(graph, two) && is_undisturbed && self.starts_a_pair(a)).then_some(Paired::Load(access))
            }
            (Op::Binary(Sub), Op::Binary(Add)) => Some(Paired::SubAdd),
            (Op::Binary(op @ (Add | Sub | Mul | Div)), other) if other == graph[a].op => Some(Paired::Binary(op)),
            (Op::Math(op @ (Math::Sqrt | Math::Negate | Math::Abs)), other) if other == graph[a].op => {
                Some(Paired::Math(op))
            }
            _ => None,
        }
    }

    /// Fields are stored in pairs from the lowest on, and a load that straddles two recent stores stalls.
    fn starts_a_pair(&self, load: Value) -> bool {
        let nodes = self.graph[load].block.map_or(&[][..], |block| &self.graph[block].nodes);
        let position = self.positions[load] as usize;
        let near = &nodes[position.saturating_sub(FARTHEST as usize)..nodes.len().min(position + FARTHEST as usize)];
        let below = |&upper: &Value| near.iter().copied().find(|&lower| are_neighbours(self.graph, [lower, upper]));
        std::iter::successors(Some(load), below).count() % 2 == 1
    }

    /// The operands of each lane side by side, in the order that makes them most alike.
    fn operands(&self, [a, b]: Two, depth: u32) -> SmallVec<Two, 2> {
        let (lower, upper) = (&self.graph[a], &self.graph[b]);
        let commutes = |op| matches!(op, Op::Binary(op) if op.is_commutative());
        match (lower.op, &lower.args[..], &upper.args[..]) {
            (Op::Load(_), ..) => SmallVec::new(),
            (Op::Binary(_), &[w, x], &[y, z]) => {
                let (straight, crossed) = ([[w, y], [x, z]], [[w, z], [x, y]]);
                let score = |twos: [Two; 2]| twos.map(|two| self.likeness(two, depth)).iter().sum::<u32>();
                if commutes(upper.op) && score(crossed) > score(straight) { crossed } else { straight }.into()
            }
            (_, &[.., x], &[.., y]) => [[x, y]][..].into(),
            _ => SmallVec::new(),
        }
    }

    fn likeness(&self, two @ [a, b]: Two, depth: u32) -> u32 {
        match self.pairing(two) {
            _ if a == b || two.iter().all(|&scalar| self.graph.bits(scalar).is_some()) => 2,
            Some(Paired::Load(_)) => 4,
            Some(_) if depth > 0 => {
                2 + self.operands(two, depth - 1).into_iter().map(|two| self.likeness(two, depth - 1)).sum::<u32>()
            }
            Some(_) => 2,
            None => u32::from(self.pairing([b, a]).is_some()),
        }
    }
}

pub struct Pack {
    pub lanes: Two,
    /// The later of the two, whose place it takes.
    pub last: Value,
    pub op: Paired,
    pub operands: SmallVec<Two, 2>,
}

#[derive(Default)]
pub struct Plan {
    pub packs: Vec<Pack>,
    members: HashMap<Value, usize>,
    saving: f32,
}

impl Plan {
    pub fn pack_of(&self, node: Value) -> Option<&Pack> {
        self.members.get(&node).map(|&index| &self.packs[index])
    }

    /// The pack that has both scalars, in whichever lanes.
    pub fn source_of(&self, [a, b]: Two) -> Option<Two> {
        self.pack_of(a).map(|pack| pack.lanes).filter(|lanes| lanes.contains(&b))
    }

    pub fn try_seed(&mut self, layout: &Layout, seed: Two) {
        let count = self.packs.len();
        self.grow(layout, seed, DEEPEST);
        if self.packs.len() == count {
            return;
        }
        match self.weigh(layout).filter(|&saving| saving > self.saving) {
            Some(saving) => self.saving = saving,
            None => {
                self.packs.drain(count..).flat_map(|pack| pack.lanes).for_each(|node| _ = self.members.remove(&node))
            }
        }
    }

    fn grow(&mut self, layout: &Layout, two @ [a, b]: Two, depth: u32) {
        if depth == 0 || two.iter().any(|node| self.members.contains_key(node)) {
            return;
        }
        let reversed = || layout.pairing([b, a]).map(|op| ([b, a], op));
        let Some((lanes, op)) = layout.pairing(two).map(|op| (two, op)).or_else(reversed) else { return };
        let operands = layout.operands(lanes, LOOKAHEAD);
        self.members.extend(lanes.map(|node| (node, self.packs.len())));
        let last = if layout.positions[a] > layout.positions[b] { a } else { b };
        self.packs.push(Pack { lanes, last, op, operands: operands.clone() });
        operands.into_iter().for_each(|two| self.grow(layout, two, depth - 1));
    }

    /// The instructions saved for each entry to the method. `None` if some pair would come after a use of it.
    fn weigh(&self, layout: &Layout) -> Option<f32> {
        let graph = layout.graph;
        let (mut saving, mut shuffled, mut split) = (0.0, HashSet::new(), HashSet::new());
        for pack in &self.packs {
            let (block, frequency) = (graph[pack.last].block, layout.frequency(pack.last));
            saving += frequency
                * match graph[pack.last].op {
                    op if is_costly(op) => COSTLY_SAVING,
                    Op::Store(_) => STORE_SAVING,
                    _ => 1.0,
                };
            for &two in pack.operands.iter().filter(|&&two| self.source_of(two) != Some(two)) {
                let is_joined = self.source_of(two).is_none();
                let is_free =
                    two.iter().all(|&scalar| graph.bits(scalar).is_some()) || layout.preheader_for(two).is_some();
                if shuffled.insert((two, block)) && !(is_joined && is_free) {
                    saving -= frequency * SHUFFLE_COST;
                }
                split.extend(two.into_iter().filter(|_| is_joined));
            }
            for &scalar in &pack.lanes {
                for &Use { user, is_state } in layout.uses.get(&scalar).into_iter().flatten() {
                    let place = self.pack_of(user).map_or(user, |pack| pack.last);
                    let is_early =
                        graph[place].block == block && layout.positions[place] <= layout.positions[pack.last];
                    if is_early && graph[place].op != Op::Phi {
                        return None;
                    }
                    split.extend((!is_state && self.pack_of(user).is_none()).then_some(scalar));
                }
            }
        }
        let uppers = self.packs.iter().filter(|pack| split.contains(&pack.lanes[1]));
        Some(saving - uppers.map(|pack| layout.frequency(pack.last) * SPLIT_COST).sum::<f32>())
    }
}
