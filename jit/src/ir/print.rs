//! The IR as text. Blocks and values are renumbered in order and addresses are named, so it is the same on every
//! run.

use std::fmt::Write;

use classfile::Kind;
use hashbrown::HashMap;

use super::{Block, Graph, Kernel, Op, Paired, Region, StateId, Step, Value, VectorOp};
use crate::abi::{self, ClassId};
use crate::analysis::Cfg;
use crate::host::Host;

/// Prints the graph, with frame states and frequencies if `in_full`.
pub fn print(graph: &Graph, host: &dyn Host, in_full: bool) -> String {
    let cfg = Cfg::of(graph);
    let listed = || cfg.order.iter().flat_map(|&block| graph[block].phis.iter().chain(&graph[block].nodes));
    let has_name = |value: &&Value| graph[**value].kind.is_some() || matches!(graph[**value].op, Op::Call(_));
    let numbers = listed().filter(has_name).enumerate().map(|(number, &value)| (value, number)).collect();
    let mut printer = Printer { graph, host, cfg: &cfg, numbers, addresses: HashMap::new(), in_full };
    cfg.order.iter().map(|&block| printer.block(block)).collect()
}

fn kernel(kernel: &Kernel) -> String {
    let line = |(position, step): (usize, &Step)| {
        let op = match step.op {
            VectorOp::Load(place) | VectorOp::Store(place) => {
                let verb = if matches!(step.op, VectorOp::Load(_)) { "Load" } else { "Store" };
                let (offset, step) = (place.record + place.offset as i32, kernel.streams[place.stream]);
                format!("{verb}({:?} p{} {offset:+} step {step})", place.ty, place.stream)
            }
            VectorOp::Binary(op) => format!("{op:?}"),
            VectorOp::Math(op) => format!("{op:?}"),
            op => format!("{op:?}"),
        };
        let args: Vec<String> = step.args.iter().map(|arg| format!(" y{arg}")).collect();
        format!("\n        y{position} = {op}{}", args.join(","))
    };
    kernel.steps.iter().enumerate().map(line).collect()
}

struct Printer<'a> {
    graph: &'a Graph,
    host: &'a dyn Host,
    cfg: &'a Cfg,
    numbers: HashMap<Value, usize>,
    addresses: HashMap<u64, usize>,
    in_full: bool,
}

impl Printer<'_> {
    fn block(&mut self, block: Block) -> String {
        let data = &self.graph[block];
        let mut text = format!("b{}:", self.cfg.position(block));
        if data.predecessors.len() > 1 {
            text += &format!(" from {}", self.blocks(&data.predecessors));
        }
        if self.in_full {
            text += &format!(" frequency {:.3}", data.frequency);
        }
        for &value in data.phis.iter().chain(&data.nodes) {
            text += "\n    ";
            text += &self.node(value);
        }
        if !data.successors.is_empty() {
            text += &format!(" -> {}", self.blocks(&data.successors));
        }
        text + "\n"
    }

    fn blocks(&self, blocks: &[Block]) -> String {
        blocks.iter().map(|&block| format!("b{}", self.cfg.position(block))).collect::<Vec<_>>().join(", ")
    }

    fn node(&mut self, value: Value) -> String {
        let node = &self.graph[value];
        let mut text = self.numbers.get(&value).map_or(String::new(), |number| format!("v{number} = "));
        text += &self.op(node.op);
        if !node.args.is_empty() {
            text += &format!(" {}", self.operands(&node.args));
        }
        if let Some(state) = node.state.filter(|_| self.in_full) {
            text += &self.state(state);
        }
        if let Op::Vector(id) = node.op {
            text += &kernel(&self.graph.kernels[id]);
        }
        text
    }

    fn op(&mut self, op: Op) -> String {
        match op {
            Op::Binary(op) => format!("{op:?}"),
            Op::Math(op) => format!("{op:?}"),
            Op::Guard(test, reason) => format!("Guard({test:?}, {reason})"),
            Op::Deopt(reason) => format!("Deopt({reason})"),
            Op::New(class) => format!("New({})", self.class(class)),
            Op::NewArray(class) => format!("NewArray({})", self.class(class)),
            Op::Call(_) => "Call".into(),
            Op::Vector(id) => format!("Vector({} at a time)", self.graph.kernels[id].width),
            Op::Paired(Paired::Load(access)) => format!("Paired({})", self.op(Op::Load(access))),
            Op::Paired(Paired::Store(access)) => format!("Paired({})", self.op(Op::Store(access))),
            Op::Load(access) | Op::Store(access) => {
                let verb = if matches!(op, Op::Load(_)) { "Load" } else { "Store" };
                let scale = if access.scale == 0 { String::new() } else { format!(" *{}", access.scale) };
                let offset = match access.region {
                    Region::Static(address) => self.address(address.into()),
                    _ => format!("{:+}", access.offset),
                };
                format!("{verb}({:?}{scale} {offset})", access.ty)
            }
            other => format!("{other:?}"),
        }
    }

    fn class(&self, class: ClassId) -> String {
        self.host.class(class).name.clone()
    }

    fn address(&mut self, address: u64) -> String {
        let next = self.addresses.len();
        format!("@{}", self.addresses.entry(address).or_insert(next))
    }

    fn operands(&mut self, values: &[Value]) -> String {
        values.iter().map(|&value| self.operand(value)).collect::<Vec<_>>().join(", ")
    }

    fn operand(&mut self, value: Value) -> String {
        let value = self.graph.resolve(value);
        let node = &self.graph[value];
        match (node.op, node.kind) {
            (Op::Const(bits), Some(Kind::Int)) if abi::METADATA.contains(&(bits as usize)) => self.address(bits),
            (Op::Const(bits), Some(Kind::Int)) => (bits as i32).to_string(),
            (Op::Const(bits), Some(Kind::Long)) => format!("{}L", bits as i64),
            (Op::Const(bits), Some(Kind::Float)) => format!("{:?}f", f32::from_bits(bits as u32)),
            (Op::Const(bits), Some(Kind::Double)) => format!("{:?}", f64::from_bits(bits)),
            (Op::Const(0), _) => "null".into(),
            (Op::Const(_), _) => "unboxed".into(),
            (Op::Thread, _) => "thread".into(),
            (Op::Object(object), _) => self.class(self.host.class_of(object)) + &self.address(object.0.into()),
            (Op::Value(class), _) => format!("{}{{{}}}", self.class(class), self.operands(&node.args)),
            (Op::OneOf(union), _) => format!("{union}{{{}}}", self.operands(&node.args)),
            (Op::Virtual(shape), _) => format!("{shape}{{{}}}", self.operands(&node.args)),
            _ => self.numbers.get(&value).map_or_else(|| format!("lost {value}"), |number| format!("v{number}")),
        }
    }

    fn state(&mut self, state: StateId) -> String {
        let mut text = String::from("    ;");
        for state in std::iter::successors(Some(&self.graph[state]), |state| Some(&self.graph[state.caller?])) {
            let _ = write!(text, " {}:{}[", self.host.method(state.site.method).name, state.site.pc.0);
            let name = |reg: classfile::Reg| {
                if reg == crate::metadata::LOCK_CORRECTION { "lock".into() } else { format!("r{}", reg.0) }
            };
            let registers: Vec<_> =
                state.registers.iter().map(|&(reg, value)| format!("{}={}", name(reg), self.operand(value))).collect();
            text += &(registers.join(" ") + "]");
        }
        text
    }
}
