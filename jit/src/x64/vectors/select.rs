//! Chooses the instructions for each step of a kernel.
//!
//! Lanes are in the order of memory, so if all pointers go down, the first pass is in the last. Eight lanes of eight
//! bytes take two vectors.

use classfile::{BasicType, BinaryOp};
use smallvec::SmallVec;

use super::arithmetic::{by_size, packed};
use super::program::{Instruction, Operand, Phase, Program, Vector};
use super::shuffle::{BLEND, LOAD, Picks, SLOTS, STORE};
use crate::abi::size_of_type;
use crate::ir::{Kernel, Lanes, Math, Place, Step, VECTOR_BYTES, VectorOp, is_float};
use crate::x64::assembler::{Prefix, Vex};

const STORE_QWORD: Vex = Vex::new(Prefix::P66, 1, 0xd6);
const FROM_GENERAL: Vex = Vex::new(Prefix::P66, 1, 0x6e);
const TO_GENERAL: Vex = Vex::new(Prefix::P66, 1, 0x7e);
const INSERT_HALF: Vex = packed(3, 0x38);
const SHUFFLE_INTS: Vex = packed(1, 0x70);

type Vectors = SmallVec<Vector, 2>;

struct Selector<'a> {
    kernel: &'a Kernel,
    program: Program,
    results: Vec<Vectors>,
    /// Each variable, and what it becomes for the next passes.
    updates: Vec<(Vector, Vector)>,
    partials: Vec<Vectors>,
}

pub fn select(kernel: &Kernel) -> Program {
    let program = Program::new(&kernel.streams);
    let mut selector = Selector { kernel, program, results: Vec::new(), updates: Vec::new(), partials: Vec::new() };
    for step in &kernel.steps {
        let result = selector.step(step);
        selector.results.push(result);
    }
    selector.finish()
}

fn halves(ty: BasicType) -> usize {
    if size_of_type(ty) == 8 { 2 } else { 1 }
}

impl Selector<'_> {
    fn step(&mut self, &Step { op, ty, ref args }: &Step) -> Vectors {
        let everywhere = |vector: Vector| -> Vectors { std::iter::repeat_n(vector, halves(ty)).collect() };
        match op {
            VectorOp::Constant(bits) => everywhere(self.program.constant(ty, bits)),
            VectorOp::Input(operand) => {
                let mut source = Operand::Input(operand);
                if !is_float(ty.kind()) {
                    let vex = Vex { wide: ty == BasicType::Long, ..FROM_GENERAL };
                    source = Operand::Vector(self.program.unary(vex, source));
                }
                everywhere(self.broadcast(ty, source))
            }
            VectorOp::Counter(stride) => self.counter(ty, args[0], stride),
            VectorOp::Partial(reduction) => self.partial(ty, args[0], self.kernel.reductions[reduction].identity),
            VectorOp::Scale(factor) => {
                let factor = factor.wrapping_pow(SLOTS as u32).into();
                Vectors::from([self.program.with_constant(BinaryOp::Mul, ty, self.results[args[0]][0], factor)])
            }
            VectorOp::Load(place) => self.load(place, ty, args.first().copied()),
            VectorOp::Store(place) => {
                self.store(place, ty, args);
                Vectors::new()
            }
            VectorOp::Leave => {
                let either =
                    self.results[args[0]].iter().copied().reduce(|a, b| self.program.binary(BinaryOp::Or, ty, a, b));
                either.map(|mask| self.program.add(Instruction::Leave(mask))).into_iter().collect()
            }
            VectorOp::Convert(to) => self.convert(self.results[args[0]].clone(), self.kernel.steps[args[0]].ty, to),
            VectorOp::Math(Math::ZeroExtend) => self.widen(packed(2, 0x35), self.results[args[0]][0]),
            VectorOp::Binary(BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Ushr) | VectorOp::Math(Math::RotateLeft) => {
                self.shift(op, ty, args[0], args[1])
            }
            _ => {
                let operand_type = self.kernel.steps[args[0]].ty;
                let half = |half: usize| {
                    let operands: Vec<Vector> = args.iter().map(|&arg| self.results[arg][half]).collect();
                    self.program.lanewise(op, operand_type, &operands)
                };
                (0..halves(ty)).map(half).collect()
            }
        }
    }

    fn broadcast(&mut self, ty: BasicType, source: Operand) -> Vector {
        self.program.unary(packed(2, by_size(ty, [0x78, 0x79, 0x58, 0x59])), source)
    }

    /// Variables that start as what `initial` computes from constants.
    fn variables(&mut self, initial: impl FnOnce(&mut Self) -> Vectors) -> Vectors {
        self.program.phase = Phase::Always;
        let variables = initial(self).into_iter().map(|first| self.program.add(Instruction::Variable(first))).collect();
        self.program.phase = Phase::Loop;
        variables
    }

    fn descends(&self) -> bool {
        let moves = |sign: i32| self.kernel.streams.iter().any(|step| step.signum() == sign);
        moves(-1) && !moves(1)
    }

    /// Which of the passes a lane makes.
    fn pass_of(&self, lane: usize) -> usize {
        if self.descends() { SLOTS - 1 - lane } else { lane }
    }

    /// Which record in memory belongs to a lane, and so which lane to a record.
    fn record_of(&self, place: Place, lane: usize) -> usize {
        if self.kernel.streams[place.stream] < 0 { SLOTS - 1 - self.pass_of(lane) } else { lane }
    }

    fn needs_shuffling(&self, place: Place) -> bool {
        self.record_bytes(place) > size_of_type(place.ty) || self.record_of(place, 0) != 0
    }

    /// The first value starts in the lane of the last pass, which is where a polynomial needs it.
    fn partial(&mut self, ty: BasicType, first: Lanes, identity: u64) -> Vectors {
        let slot = self.pass_of(SLOTS - 1) * halves(ty);
        let partial = self.variables(|selector| {
            let first = Operand::Vector(selector.step(&selector.kernel.steps[first])[0]);
            let identity = selector.program.constant(ty, identity);
            let mut vectors: Vectors = std::iter::repeat_n(identity, halves(ty)).collect();
            let slots = ((1 << halves(ty)) - 1) << (slot % SLOTS);
            vectors[slot / SLOTS] = selector.program.with_immediate(BLEND, Some(identity), first, slots);
            vectors
        });
        self.partials.push(partial.clone());
        partial
    }

    fn counter(&mut self, ty: BasicType, first: Lanes, stride: i64) -> Vectors {
        let passes = std::array::from_fn(|lane| self.pass_of(lane) as u8);
        let distances = self.variables(|selector| {
            let passes = selector.program.small_numbers(passes);
            let distances = selector.program.with_constant(BinaryOp::Mul, BasicType::Int, passes, stride as u64);
            selector.convert(Vectors::from([distances]), BasicType::Int, ty)
        });
        let count = |distance: Vector| {
            let next = self.program.with_constant(BinaryOp::Add, ty, distance, (stride * SLOTS as i64) as u64);
            self.updates.push((distance, next));
            self.program.binary(BinaryOp::Add, ty, distance, self.results[first][0])
        };
        distances.into_iter().map(count).collect()
    }

    fn shift(&mut self, op: VectorOp, ty: BasicType, value: Lanes, distance: Lanes) -> Vectors {
        let (values, most) = (self.results[value].clone(), 8 * u64::from(size_of_type(ty)) - 1);
        if let (VectorOp::Binary(op), VectorOp::Constant(by)) = (op, self.kernel.steps[distance].op) {
            return values.into_iter().map(|half| self.program.shift(op, ty, half, (by & most) as u32)).collect();
        }
        let distances = self.program.with_constant(BinaryOp::And, BasicType::Int, self.results[distance][0], most);
        let distances = self.convert(Vectors::from([distances]), BasicType::Int, ty);
        values.into_iter().zip(distances).map(|(half, by)| self.program.lanewise(op, ty, &[half, by])).collect()
    }

    fn widen(&mut self, vex: Vex, vector: Vector) -> Vectors {
        let upper = self.program.add(Instruction::UpperHalf(vector));
        [vector, upper].into_iter().map(|half| self.program.unary(vex, Operand::Vector(half))).collect()
    }

    fn convert(&mut self, vectors: Vectors, from: BasicType, to: BasicType) -> Vectors {
        use BasicType::*;
        let (first, program) = (vectors[0], &mut self.program);
        let result = match (from, to) {
            _ if from == to || size_of_type(from) < 4 => return vectors,
            (Int, Long) => return self.widen(packed(2, 0x25), first),
            (Int, Double) => return self.widen(Vex::new(Prefix::F3, 1, 0xe6).on_ymm(), first),
            (Float, Double) => return self.widen(Vex::new(Prefix::None, 1, 0x5a).on_ymm(), first),
            (Int, Float) => program.unary(Vex::new(Prefix::None, 1, 0x5b).on_ymm(), Operand::Vector(first)),
            (Int, Boolean) => program.with_constant(BinaryOp::And, Int, first, 1),
            (Int, _) => program.part(first, 0, to),
            (Float, Int) => program.truncate(from, first),
            (Long, Int) => {
                let shuffle = Vex::new(Prefix::None, 1, 0xc6).on_ymm();
                let evens = program.with_immediate(shuffle, Some(first), Operand::Vector(vectors[1]), 0b10_00_10_00);
                program.with_immediate(Vex { wide: true, ..packed(3, 0) }, None, Operand::Vector(evens), 0b11_01_10_00)
            }
            (Double, Int | Float) => {
                let [lower, upper] = [first, vectors[1]].map(|half| match to {
                    Int => program.truncate(from, half),
                    _ => program.unary(packed(1, 0x5a), Operand::Vector(half)),
                });
                program.with_immediate(INSERT_HALF, Some(lower), Operand::Vector(upper), 1)
            }
            _ => unreachable!("the conversion of {from:?} to {to:?} is not vectorized"),
        };
        Vectors::from([result])
    }

    fn record_bytes(&self, place: Place) -> u32 {
        self.kernel.streams[place.stream].unsigned_abs()
    }

    /// The `position`th vector of the records that these passes go through.
    fn memory(&self, place: Place, position: usize) -> Operand {
        let behind = self.kernel.streams[place.stream].min(0) * (self.kernel.width as i32 - 1);
        Operand::Memory { stream: place.stream, offset: place.record + behind + position as i32 * VECTOR_BYTES as i32 }
    }

    fn load(&mut self, place: Place, ty: BasicType, mask: Option<Lanes>) -> Vectors {
        let (size, length) = (size_of_type(place.ty), self.record_bytes(place));
        if length == 0 {
            let source = Operand::Memory { stream: place.stream, offset: place.record + place.offset as i32 };
            let all = self.broadcast(place.ty, source);
            return std::iter::repeat_n(if size < 4 { self.program.part(all, 0, place.ty) } else { all }, halves(ty))
                .collect();
        }
        let half = |half: usize| {
            if self.needs_shuffling(place) {
                return self.load_field(place, half);
            }
            let vex = match place.ty {
                _ if mask.is_some() => packed(2, 0x8c),
                _ if size == size_of_type(ty) => LOAD,
                BasicType::Byte => packed(2, 0x21),
                BasicType::Short => packed(2, 0x23),
                BasicType::Char => packed(2, 0x33),
                _ => packed(2, 0x31),
            };
            let (first, second) = (mask.map(|mask| self.results[mask][half]), self.memory(place, half));
            self.program.add(Instruction::Compute { vex, first, second, immediate: None })
        };
        (0..halves(ty)).map(half).collect()
    }

    fn load_field(&mut self, place: Place, half: usize) -> Vector {
        let (per_lane, per_record) = (halves(place.ty), self.record_bytes(place) as usize / 4);
        let picks: Picks = std::array::from_fn(|slot| {
            let slot = half * SLOTS + slot;
            let source =
                self.record_of(place, slot / per_lane) * per_record + place.offset as usize / 4 + slot % per_lane;
            (self.memory(place, source / SLOTS), (source % SLOTS) as u8)
        });
        let slots = self.program.shuffle(&picks, &[]);
        if size_of_type(place.ty) < 4 { self.program.part(slots, place.offset % 4, place.ty) } else { slots }
    }

    fn store(&mut self, place: Place, ty: BasicType, args: &[Lanes]) {
        let size = size_of_type(place.ty);
        if self.needs_shuffling(place) {
            return self.store_record(place);
        }
        for (half, mut source) in self.results[args[0]].clone().into_iter().enumerate() {
            let mask = args.get(1).map(|&mask| self.results[mask][half]);
            let mut vex = if mask.is_some() { packed(2, 0x8e) } else { STORE.on_ymm() };
            if size < size_of_type(ty) {
                // Packing saturates, which changes nothing once the lanes are in range.
                let signed = self.program.part(source, 0, if size == 1 { BasicType::Byte } else { BasicType::Short });
                let upper = self.program.add(Instruction::UpperHalf(signed));
                (source, vex) = (self.program.pair(packed(1, 0x6b), signed, upper), STORE);
                if size == 1 {
                    (source, vex) = (self.program.pair(packed(1, 0x63), source, source), STORE_QWORD);
                }
            }
            self.program.add(Instruction::Store { vex, source, mask, to: self.memory(place, half) });
        }
    }

    /// Stores whole records, if this is the last store to them. What no store covers is padding, and becomes zero.
    fn store_record(&mut self, place: Place) {
        let field = |step: &Step| match step.op {
            VectorOp::Store(field) if (field.stream, field.record) == (place.stream, place.record) => {
                Some((field, step.args[0]))
            }
            _ => None,
        };
        if self.kernel.steps[self.results.len() + 1..].iter().any(|step| field(step).is_some()) {
            return;
        }
        // For each slot of a record, the vectors that hold it, and its place within a lane.
        let zero = self.program.constant(BasicType::Int, 0);
        let mut slots: Vec<(Vectors, usize)> = vec![(Vectors::from([zero]), 0); self.record_bytes(place) as usize / 4];
        let mut splats = vec![zero];
        for (field, value) in self.kernel.steps.iter().filter_map(field) {
            let (slot, size, mut vectors) =
                (field.offset as usize / 4, size_of_type(field.ty), self.results[value].clone());
            let mut is_splat = matches!(self.kernel.steps[value].op, VectorOp::Constant(_) | VectorOp::Input(_));
            if size < 4 {
                let (int, others) = (BasicType::Int, slots[slot].0[0]);
                let bits = self.program.with_constant(BinaryOp::And, int, vectors[0], (1 << (8 * size)) - 1);
                let placed = self.program.shift(BinaryOp::Shl, int, bits, field.offset % 4 * 8);
                vectors[0] =
                    if others == zero { placed } else { self.program.binary(BinaryOp::Or, int, others, placed) };
                is_splat &= splats.contains(&others);
            }
            splats.extend((is_splat && size <= 4).then_some(vectors[0]));
            (0..vectors.len()).for_each(|part| slots[slot + part] = (vectors.clone(), part));
        }
        let picks = |position: usize| -> Picks {
            std::array::from_fn(|slot| {
                let target = position * SLOTS + slot;
                let (vectors, part) = &slots[target % slots.len()];
                let source = self.record_of(place, target / slots.len()) * vectors.len() + part;
                let vector = vectors[source / SLOTS];
                (Operand::Vector(vector), if splats.contains(&vector) { slot } else { source % SLOTS } as u8)
            })
        };
        let all: Vec<Picks> = (0..slots.len()).map(picks).collect();
        for (position, picks) in all.iter().enumerate() {
            let (source, to) = (self.program.shuffle(picks, &all), self.memory(place, position));
            self.program.add(Instruction::Store { vex: STORE.on_ymm(), source, mask: None, to });
        }
    }

    fn finish(self) -> Program {
        let later_passes: [u32; SLOTS] = std::array::from_fn(|lane| (SLOTS - 1 - self.pass_of(lane)) as u32);
        let Self { kernel, mut program, results, mut updates, partials } = self;
        for (reduction, partial) in kernel.reductions.iter().zip(&partials) {
            updates.extend(partial.iter().copied().zip(results[reduction.next].iter().copied()));
        }
        for (variable, source) in updates {
            program.add(Instruction::Assign { variable, source });
        }
        program.phase = Phase::After;
        for (position, (reduction, partial)) in kernel.reductions.iter().zip(partials).enumerate() {
            let combine = |program: &mut Program, a, b| program.lanewise(reduction.op, reduction.ty, &[a, b]);
            let mut total = partial[1..].iter().fold(partial[0], |a, &b| combine(&mut program, a, b));
            if reduction.factor != 1 {
                let weights = program.numbers(later_passes.map(|passes| reduction.factor.wrapping_pow(passes)));
                total = program.binary(BinaryOp::Mul, reduction.ty, total, weights);
            }
            let upper = program.add(Instruction::UpperHalf(total));
            total = combine(&mut program, total, upper);
            for &pattern in &[0b01_00_11_10, 0b10_11_00_01][..3 - partial.len()] {
                let others = program.with_immediate(SHUFFLE_INTS, None, Operand::Vector(total), pattern);
                total = combine(&mut program, total, others);
            }
            let vex = Vex { wide: reduction.ty == BasicType::Long, ..TO_GENERAL };
            program.add(Instruction::Output { vex, source: total, reduction: position });
        }
        program
    }
}
