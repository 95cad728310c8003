//! Carries short-lived objects through merges and loops as their fields, so that `escape` can remove them.
//!
//! This is `scalarize` for objects that have an identity: a boxed accumulator, or an `Optional` that is either new
//! or the empty one. It is sound only if nothing can tell. So the phis must be used only to read fields, to test for
//! null and in frame states; each new object must be used only as itself and reach the merge by just that one name;
//! and if an object from elsewhere can arrive too, the fields that are read must be final.

use classfile::Kind;
use hashbrown::{HashMap, HashSet};

use super::compute_last;
use crate::abi::{self, ClassId};
use crate::analysis::{Cfg, add_field, blocks_that_use};
use crate::convention::UNBOXED;
use crate::host::Host;
use crate::ir::{Access, Block, Graph, Op, Region, Shape, Value};

/// Larger webs are rare, and would take quadratic time.
const MOST_MEMBERS: usize = 24;

fn is_new(graph: &Graph, value: Value) -> bool {
    matches!(graph[value].op, Op::New(_))
}

pub fn run(graph: &mut Graph, host: &dyn Host) -> bool {
    let phis = || graph.blocks.values().flat_map(|block| &block.phis).copied();
    let seeds: Vec<Value> = phis().filter(|&phi| graph[phi].args.iter().any(|&input| is_new(graph, input))).collect();
    if seeds.is_empty() {
        return false;
    }
    let mut users: HashMap<Value, Vec<Value>> = HashMap::new();
    for &user in graph.blocks.values().flat_map(|block| block.phis.iter().chain(&block.nodes)) {
        for &arg in &graph[user].args {
            graph.each_placed(arg, &mut |part| {
                if graph[part].kind == Some(Kind::Ref) && matches!(graph[part].op, Op::Phi | Op::New(_)) {
                    users.entry(part).or_default().push(user);
                }
            });
        }
    }
    let mut seen = HashSet::new();
    let mut webs: Vec<Web> = seeds.into_iter().filter_map(|seed| Web::around(graph, &users, seed, &mut seen)).collect();
    if webs.is_empty() {
        return false;
    }
    let cfg = Cfg::of(graph);
    let members: Vec<Value> = webs.iter().flat_map(|web| &web.members).copied().collect();
    let uses = blocks_that_use(graph, &cfg, &members);
    webs.retain(|web| cfg.is_reducible && web.has_one_name_at_a_time(graph, &uses));
    webs.iter().for_each(|web| web.split(graph, host, &users));
    !webs.is_empty()
}

/// Phis that feed one another, and the allocations that feed them.
struct Web {
    class: ClassId,
    members: Vec<Value>,
    fields: Vec<Access>,
}

impl Web {
    fn around(
        graph: &Graph,
        users: &HashMap<Value, Vec<Value>>,
        seed: Value,
        seen: &mut HashSet<Value>,
    ) -> Option<Self> {
        let class =
            graph[seed].args.iter().find_map(|&input| graph[input].ty.class.filter(|_| is_new(graph, input)))?;
        let mut web = Self { class, members: Vec::new(), fields: Vec::new() };
        let (mut work, mut has_strangers, mut reads_mutable) = (vec![seed], false, false);
        while let Some(member) = work.pop() {
            if web.members.contains(&member) {
                continue;
            }
            // One that an earlier search has met is in a web that is either taken or no good.
            if !seen.insert(member)
                || web.members.len() == MOST_MEMBERS
                || (is_new(graph, member) && graph[member].op != Op::New(class))
            {
                return None;
            }
            web.members.push(member);
            for &input in &graph[member].args {
                match graph[input].op {
                    Op::Phi | Op::New(_) => work.push(input),
                    Op::Const(_) => {}
                    Op::Value(_) => return None,
                    _ => has_strangers = (graph[input].ty.exact_class() == Some(class)).then_some(true)?,
                }
            }
            for &user in users.get(&member).into_iter().flatten() {
                let node = &graph[user];
                let mut others = false;
                node.args.iter().skip(1).for_each(|&arg| graph.each_placed(arg, &mut |part| others |= part == member));
                match node.op {
                    Op::Phi if node.args.iter().all(|&input| !matches!(graph[input].op, Op::Value(_))) => {
                        work.push(user)
                    }
                    _ if others || node.args[0] != member => return None,
                    Op::Store(access) if is_new(graph, member) => web.add(access)?,
                    Op::Load(access) => {
                        reads_mutable |= !is_new(graph, member) && !matches!(access.region, Region::Final(_));
                        web.add(access)?;
                    }
                    Op::ClassOf => {}
                    op if op.test().is_some() && graph.bits(node.args[1]) == Some(0) => {}
                    _ => return None,
                }
            }
        }
        (!(has_strangers && reads_mutable)).then_some(web)
    }

    fn add(&mut self, access: Access) -> Option<()> {
        let is_field = access.scale == 0 && access.offset >= abi::HEADER_SIZE as i32 && !access.region.is_ordered();
        (is_field && add_field(&mut self.fields, access)).then_some(())
    }

    fn phis<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = (Value, Block)> {
        self.members
            .iter()
            .filter(|&&member| graph[member].op == Op::Phi)
            .filter_map(|&phi| Some((phi, graph[phi].block?)))
    }

    /// Otherwise a deoptimization would make two objects of one.
    fn has_one_name_at_a_time(&self, graph: &Graph, uses: &HashMap<Value, Vec<Block>>) -> bool {
        let outlives = |input: Value, merge: Block| {
            let (mut work, mut live) = (uses[&input].clone(), HashSet::new());
            while let Some(block) = work.pop() {
                if Some(block) != graph[input].block && live.insert(block) {
                    work.extend(&graph[block].predecessors);
                }
            }
            live.contains(&merge)
        };
        self.phis(graph).all(|(phi, block)| {
            graph[phi].args.iter().enumerate().filter(|input| self.members.contains(input.1)).all(|(index, &input)| {
                let has_twin = graph[block].phis.iter().any(|&other| other != phi && graph[other].args[index] == input);
                !has_twin && !outlives(input, block)
            })
        })
    }

    fn split(&self, graph: &mut Graph, host: &dyn Host, users: &HashMap<Value, Vec<Value>>) {
        let phis: Vec<(Value, Block)> = self.phis(graph).collect();
        let kinds = || [Kind::Ref].into_iter().chain(self.fields.iter().map(|field| field.ty.kind()));
        let parts: HashMap<Value, Vec<Value>> = phis
            .iter()
            .map(|&(phi, block)| (phi, kinds().map(|kind| graph.add_phi(block, kind, &[])).collect()))
            .collect();
        for &(phi, block) in &phis {
            let words = &parts[&phi];
            for index in 0..graph[phi].args.len() {
                let (input, from) = (graph[phi].args[index], graph[block].predecessors[index]);
                let inputs = parts.get(&input).cloned().unwrap_or_else(|| self.take_apart(graph, host, from, input));
                words.iter().zip(inputs).for_each(|(&word, input)| graph[word].args.push(input));
            }
            graph[words[0]].ty.non_null = graph[phi].ty.non_null;
            for &user in users.get(&phi).into_iter().flatten() {
                let field = |access: Access| self.fields.iter().position(|field| field.offset == access.offset);
                let known = match graph[user].op {
                    Op::Phi => continue,
                    Op::Load(access) => field(access).map(|index| words[1 + index]),
                    Op::ClassOf => Some(graph.class(self.class)),
                    _ => None,
                };
                known.inspect(|&known| graph.replace(user, known));
                graph[user].args[0] = words[0];
            }
        }
        // Only frame states still name the phis.
        for (phi, block) in phis {
            let shape = graph.shapes.push(Shape {
                class: self.class,
                length: None,
                fields: self.fields.clone(),
                is_merged: true,
            });
            let described = graph.nodes.push(graph.node(Op::Virtual(shape), Some(Kind::Ref), &parts[&phi]));
            graph.replace(phi, described);
            graph[block].phis.retain(|&other| other != phi);
        }
    }

    /// The handle and the fields of `object`, at the end of `block`.
    fn take_apart(&self, graph: &mut Graph, host: &dyn Host, block: Block, object: Value) -> Vec<Value> {
        let handle = if is_new(graph, object) { graph.constant(Kind::Ref, UNBOXED) } else { object };
        let base = compute_last(graph, host, block, Op::OrZeroes, Kind::Ref, &[object]);
        let fields = self
            .fields
            .iter()
            .map(|&field| compute_last(graph, host, block, Op::Load(field), field.ty.kind(), &[base]));
        [handle].into_iter().chain(fields).collect()
    }
}
