//! Arithmetic on two floats or two doubles at once.
//!
//! The unused half of a register of floats holds zeroes or copies of the pair, never stale bits: those could be
//! subnormal, which some processors handle slowly.

use classfile::BinaryOp;

use super::assembler::{Prefix, Rm, Size, Vex};
use super::emit::Emitter;
use super::floats::{AND, SQRT, XOR, opcode_of};
use super::lower::Lowering;
use super::machine::{Assigned, Source};
use crate::ir::{Math, Op, Paired, Value};

const UNPACK_LOWER: u8 = 0x14;
const INSERT_FLOAT: Vex = Vex::new(Prefix::P66, 3, 0x21);
const SHUFFLE: u8 = 0xc6;
const SUB_ADD: u8 = 0xd0;

fn packed(size: Size, opcode: u8) -> Vex {
    Vex::new(if size == Size::Qword { Prefix::P66 } else { Prefix::None }, 1, opcode)
}

fn constant(e: &mut Emitter, size: Size, [lower, upper]: [u64; 2]) -> Rm {
    e.wide_constant(if size == Size::Qword { [lower, upper] } else { [lower | upper << 32; 2] })
}

fn shuffle(e: &mut Emitter, size: Size, to: Rm, from: Rm, are_upper: [bool; 2]) {
    let [lower, upper] = are_upper.map(u8::from);
    let order = if size == Size::Qword { lower | upper << 1 } else { (lower | upper << 2) * 0x11 };
    e.vex(packed(size, SHUFFLE), to, Some(from), from, &[order]);
}

/// The last operand of an instruction.
#[derive(Clone, Copy)]
enum Operand {
    Source(Source),
    Constant([u64; 2]),
}

impl Operand {
    fn get(self, e: &mut Emitter, r: &Assigned, size: Size) -> Rm {
        match self {
            Self::Source(source) => r.get(e, source),
            Self::Constant(lanes) => constant(e, size, lanes),
        }
    }
}

impl Lowering<'_> {
    fn constant_lanes(&self, pair: Value) -> Option<[u64; 2]> {
        let args = (self.graph[pair].op == Op::Paired(Paired::Join)).then_some(&self.graph[pair].args)?;
        Some([self.graph.bits(args[0])?, self.graph.bits(args[1])?])
    }

    fn pair_operand(&mut self, pair: Value) -> Operand {
        match (self.constant_lanes(pair), self.graph[pair].op) {
            (Some(lanes), _) => Operand::Constant(lanes),
            // An instruction reads sixteen bytes, which is more than two floats.
            (_, Op::Paired(Paired::Load(access))) if self.can_absorb(pair) && self.size_of(pair) == Size::Qword => {
                Operand::Source(self.address(access, &self.graph[pair].args))
            }
            _ => Operand::Source(self.source(pair)),
        }
    }

    pub fn paired(&mut self, op: Paired, args: &[Value]) {
        self.function.has_pairs = true;
        if let Paired::Store(access) = op {
            let pair = args[args.len() - 1];
            let (address, size, pair) = (self.address(access, args), self.size_of(pair), self.reg(pair));
            return self.emit(move |e, r| {
                let address = r.get(e, address);
                e.mov_pair(size, address, r[pair]);
            });
        }
        let size = self.size_of(self.node);
        match op {
            Paired::Load(access) | Paired::Store(access) => {
                let address = self.address(access, args);
                self.load_pair(Operand::Source(address));
            }
            Paired::Binary(op) => self.combine(packed(size, opcode_of(op).expect("it is arithmetic")), Some(op), args),
            Paired::SubAdd => self.combine(
                Vex::new(if size == Size::Qword { Prefix::P66 } else { Prefix::F2 }, 1, SUB_ADD),
                None,
                args,
            ),
            Paired::Math(op) => {
                let (a, d, sign) = (self.reg(args[0]), self.def(), 1u64 << if size == Size::Qword { 63 } else { 31 });
                self.emit(move |e, r| {
                    if op == Math::Sqrt {
                        return e.vex(packed(size, SQRT), r[d], None, r[a], &[]);
                    }
                    let (vex, mask) = if op == Math::Negate { (XOR, sign) } else { (AND, sign - 1) };
                    let mask = constant(e, size, [mask; 2]);
                    e.vex(vex, r[d], Some(r[a]), mask, &[]);
                });
            }
            Paired::Join => self.join(args[0], args[1]),
            Paired::Shuffle(are_upper) => {
                let (a, d) = (self.reg(args[0]), self.def());
                self.emit(move |e, r| shuffle(e, size, r[d], r[a], are_upper));
            }
        }
    }

    fn load_pair(&mut self, from: Operand) {
        let (size, d) = (self.size_of(self.node), self.def());
        self.emit(move |e, r| {
            let from = from.get(e, r, size);
            e.mov_pair(size, r[d], from);
        });
    }

    fn combine(&mut self, vex: Vex, op: Option<BinaryOp>, args: &[Value]) {
        let is_in_memory = |pair: Value| {
            let is_load = matches!(self.graph[pair].op, Op::Paired(Paired::Load(_)));
            self.constant_lanes(pair).is_some() || (is_load && self.can_absorb(pair))
        };
        let swaps = op.is_some_and(BinaryOp::is_commutative) && is_in_memory(args[0]) && !is_in_memory(args[1]);
        let (left, right) = if swaps { (args[1], args[0]) } else { (args[0], args[1]) };
        let (size, a, b, d) = (self.size_of(left), self.reg(left), self.pair_operand(right), self.def());
        self.emit(move |e, r| {
            let b = b.get(e, r, size);
            e.vex(vex, r[d], Some(r[a]), b, &[]);
        });
    }

    fn join(&mut self, lower: Value, upper: Value) {
        if let Some(lanes) = self.constant_lanes(self.node) {
            return self.load_pair(Operand::Constant(lanes));
        }
        let (size, a, b, d) = (self.size_of(lower), self.reg(lower), self.reg(upper), self.def());
        self.emit(move |e, r| match size {
            Size::Qword => e.vex(packed(size, UNPACK_LOWER), r[d], Some(r[a]), r[b], &[]),
            // Into the second lane, clearing the third and the fourth.
            _ => e.vex(INSERT_FLOAT, r[d], Some(r[a]), r[b], &[0b01_1100]),
        });
    }

    /// The lower lane needs no instruction: it is the register itself.
    pub fn upper_lane(&mut self, pair: Value) {
        let (size, a, d) = (self.size_of(pair), self.reg(pair), self.def());
        self.emit(move |e, r| shuffle(e, size, r[d], r[a], [true; 2]));
    }
}
