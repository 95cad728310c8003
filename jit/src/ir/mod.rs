//! SSA over a control-flow graph.
//!
//! A block holds phis, then nodes in order, the last of which is its terminator. A block with several successors
//! is the only predecessor of each, so there is always a place on an edge. The first predecessor of a loop header
//! is the way in. An `Int` is kept with its upper half zero.

mod edit;
mod kernel;
mod op;
mod print;
mod types;
mod verify;

use std::ops::{Index, IndexMut};

use classfile::{Kind, Reg};
use cranelift_entity::{PrimaryMap, entity_impl};
pub use edit::Substitution;
use hashbrown::HashMap;
pub use kernel::*;
pub use op::*;
pub use print::print;
use report::Action;
use smallvec::SmallVec;
pub use types::RefType;
pub use verify::verify;

use crate::abi::{ClassId, Leaf};
use crate::convention::Passing;
use crate::host::{Constant, Host, ObjectId, Site};
use crate::metadata::{Origin, Progress};

macro_rules! indices {
    ($($name:ident $prefix:literal),*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}
indices!(Value "v", Block "b", StateId "s", CallId "call", ShapeId "object", TableId "table", KernelId "kernel", UnionId "union");

pub type Args = SmallVec<Value, 4>;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub args: Args,
    /// `None` if it has no result.
    pub kind: Option<Kind>,
    /// What is true of a reference wherever it is available.
    pub ty: RefType,
    pub state: Option<StateId>,
    pub block: Option<Block>,
    /// The instruction that it came from.
    pub site: Site,
    /// See [`Origin::inlined`].
    pub inlined: u32,
}

impl Node {
    pub fn origin(&self) -> Origin {
        Origin { site: self.site, inlined: self.inlined }
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub phis: Vec<Value>,
    pub nodes: Vec<Value>,
    pub predecessors: SmallVec<Block, 2>,
    pub successors: SmallVec<Block, 2>,
    /// Expected runs for each entry to the method.
    pub frequency: f32,
}

/// The live registers of one interpreter frame.
#[derive(Clone, Debug)]
pub struct State {
    pub caller: Option<StateId>,
    pub site: Site,
    pub progress: Progress,
    /// Whether this frame or a caller has a handler here.
    pub is_covered: bool,
    pub registers: Vec<(Reg, Value)>,
}

/// The fields of one virtual object that the code touches. The rest are zero.
#[derive(Clone, Debug)]
pub struct Shape {
    pub class: ClassId,
    pub length: Option<u32>,
    pub fields: Vec<Access>,
    /// Whether it stands for a phi, and so has a handle like a value's in place of a count of locks.
    pub is_merged: bool,
}

/// Value classes whose payloads are laid over one another. Leaves of the same place and type are one.
#[derive(Clone, Debug)]
pub struct Union {
    pub classes: Vec<ClassId>,
    pub leaves: Vec<Leaf>,
}

/// A test with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Comparison {
    pub test: Test,
    pub left: Value,
    pub right: Value,
}

impl Comparison {
    pub fn new(left: Value, test: Test, right: Value) -> Self {
        Self { test, left, right }
    }

    pub fn negated(self, graph: &Graph) -> Self {
        Self { test: self.test.negated(graph.kind(self.left)), ..self }
    }

    pub fn swapped(self) -> Self {
        Self::new(self.right, self.test.swapped(), self.left)
    }
}

pub struct Graph {
    pub nodes: PrimaryMap<Value, Node>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub states: PrimaryMap<StateId, State>,
    /// How each call's result comes back.
    pub calls: PrimaryMap<CallId, Option<Passing>>,
    pub shapes: PrimaryMap<ShapeId, Shape>,
    /// The index of a successor for each key.
    pub tables: PrimaryMap<TableId, Vec<u32>>,
    pub kernels: PrimaryMap<KernelId, Kernel>,
    pub unions: PrimaryMap<UnionId, Union>,
    /// Whether it was built with a loop that the loop passes can work on.
    pub has_loops: bool,
    /// Phis that their loop's exit test keeps from overflowing.
    pub bounded_counters: Vec<Value>,
    /// The headers of counted loops that have lost their poll, being sure to end soon.
    pub tight_loops: Vec<Block>,
    /// What the current pass has done, for reports.
    pub remarks: Vec<(Action, Site)>,
    pub entry: Block,
    /// The kind of each parameter word.
    pub parameters: Vec<Kind>,
    pub result: Option<Passing>,
    /// Constant arrays whose elements are stable, to this many dimensions.
    pub stable_arrays: HashMap<ObjectId, u8>,
    /// The site of new nodes.
    pub site: Site,
    pub inlined: u32,
    constants: HashMap<(Op, Kind), Value>,
    /// What each replaced value became; shorter than `nodes`.
    replacements: Vec<Option<Value>>,
}

impl Graph {
    pub fn new(site: Site) -> Self {
        let mut blocks = PrimaryMap::new();
        let entry = blocks.push(BlockData { frequency: 1.0, ..BlockData::default() });
        Self {
            nodes: PrimaryMap::with_capacity(256),
            blocks,
            states: PrimaryMap::new(),
            calls: PrimaryMap::new(),
            shapes: PrimaryMap::new(),
            tables: PrimaryMap::new(),
            kernels: PrimaryMap::new(),
            unions: PrimaryMap::new(),
            has_loops: false,
            bounded_counters: Vec::new(),
            tight_loops: Vec::new(),
            remarks: Vec::new(),
            entry,
            parameters: Vec::new(),
            result: None,
            stable_arrays: HashMap::new(),
            site,
            inlined: 0,
            constants: HashMap::new(),
            replacements: Vec::new(),
        }
    }

    /// Makes new nodes come from where `node` did.
    pub fn work_at(&mut self, node: Value) {
        (self.site, self.inlined) = (self[node].site, self[node].inlined);
    }

    pub fn remark(&mut self, action: Action, site: Site) {
        self.remarks.push((action, site));
    }

    /// A node that is not yet in the graph.
    pub fn node(&self, op: Op, kind: Option<Kind>, args: &[Value]) -> Node {
        Node {
            op,
            args: args.into(),
            kind,
            ty: RefType::ANY,
            state: None,
            block: None,
            site: self.site,
            inlined: self.inlined,
        }
    }

    fn intern(&mut self, op: Op, kind: Kind, ty: impl FnOnce() -> RefType) -> Value {
        if let Some(&value) = self.constants.get(&(op, kind)) {
            return value;
        }
        let value = self.nodes.push(Node { ty: ty(), ..self.node(op, Some(kind), &[]) });
        self.constants.insert((op, kind), value);
        value
    }

    pub fn constant(&mut self, kind: Kind, bits: u64) -> Value {
        let bits = if matches!(kind, Kind::Int | Kind::Float) { u64::from(bits as u32) } else { bits };
        self.intern(Op::Const(bits), kind, || RefType { non_null: bits != 0, ..RefType::ANY })
    }

    pub fn int(&mut self, number: i32) -> Value {
        self.constant(Kind::Int, number as u64)
    }

    pub fn long(&mut self, number: i64) -> Value {
        self.constant(Kind::Long, number as u64)
    }

    pub fn null(&mut self) -> Value {
        self.constant(Kind::Ref, 0)
    }

    pub fn class(&mut self, class: ClassId) -> Value {
        self.constant(Kind::Int, class.0.into())
    }

    pub fn thread(&mut self) -> Value {
        self.intern(Op::Thread, Kind::Long, || RefType::ANY)
    }

    pub fn object(&mut self, host: &dyn Host, object: ObjectId) -> Value {
        self.intern(Op::Object(object), Kind::Ref, || RefType::exactly(host.class_of(object)))
    }

    pub fn literal(&mut self, host: &dyn Host, kind: Kind, constant: Constant) -> Value {
        match constant {
            Constant::Bits(bits) => self.constant(kind, bits),
            Constant::Object(object) => self.object(host, object),
        }
    }

    /// A scalarized value, from its handle and then its leaves.
    pub fn scalarized(&mut self, class: ClassId, words: &[Value]) -> Value {
        let ty = RefType { non_null: self[words[0]].ty.non_null, ..RefType::exactly(class) };
        self.nodes.push(Node { ty, ..self.node(Op::Value(class), Some(Kind::Ref), words) })
    }

    /// Each leaf of a scalarized value, with what it holds.
    pub fn leaves_of(&self, host: &dyn Host, value: Value) -> Vec<(Leaf, Value)> {
        let words = self[value].args.iter().copied();
        match self[value].op {
            Op::Value(class) => host.class(class).leaves.iter().flatten().copied().zip(words.skip(1)).collect(),
            Op::OneOf(union) => self.unions[union].leaves.iter().copied().zip(words.skip(2)).collect(),
            op => unreachable!("{op:?} is not a scalarized value"),
        }
    }

    pub fn kind(&self, value: Value) -> Kind {
        self[value].kind.expect("an operand has a result")
    }

    pub fn bits(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The number that an `Int` or `Long` constant stands for.
    pub fn integer(&self, value: Value) -> Option<i64> {
        match (self[value].op, self[value].kind) {
            (Op::Const(bits), Some(Kind::Int)) => Some(i64::from(bits as i32)),
            (Op::Const(bits), Some(Kind::Long)) => Some(bits as i64),
            _ => None,
        }
    }

    pub fn terminator(&self, block: Block) -> Value {
        *self[block].nodes.last().expect("a block ends in a terminator")
    }

    pub fn comparison(&self, value: Value) -> Option<Comparison> {
        let node = &self[value];
        node.op.test().map(|test| Comparison::new(node.args[0], test, node.args[1]))
    }

    pub fn predecessor_index(&self, block: Block, predecessor: Block) -> usize {
        self[block].predecessors.iter().position(|&p| p == predecessor).expect("edges are recorded at both ends")
    }

    /// Calls `visit` on each value in a state and its callers.
    pub fn each_in_state(&self, state: Option<StateId>, mut visit: impl FnMut(Value)) {
        for state in std::iter::successors(state, |&state| self.states[state].caller) {
            self.states[state].registers.iter().for_each(|&(_, value)| visit(value));
        }
    }

    /// Calls `visit` on `value` if it is in a block, and otherwise on those of its parts that are.
    pub fn each_placed(&self, value: Value, visit: &mut impl FnMut(Value)) {
        if self[value].op.floats() {
            self[value].args.iter().for_each(|&part| self.each_placed(part, visit));
        } else {
            visit(value);
        }
    }
}

macro_rules! index_by {
    ($($index:ty => $output:ty, $field:ident);*) => {$(
        impl Index<$index> for Graph {
            type Output = $output;
            fn index(&self, index: $index) -> &$output {
                &self.$field[index]
            }
        }
        impl IndexMut<$index> for Graph {
            fn index_mut(&mut self, index: $index) -> &mut $output {
                &mut self.$field[index]
            }
        }
    )*};
}
index_by!(Value => Node, nodes; Block => BlockData, blocks; StateId => State, states);
