//! Loads, stores, card marks, atomics and allocation.

use std::mem::offset_of;

use classfile::{BasicType, BinaryOp, Kind};
use dynasm::dynasm;
use dynasmrt::DynasmApi;
use regalloc2::{OperandConstraint, OperandPos};

use super::assembler::{Alu, Cc, RAX, Rm, SCRATCH, Shift, Size, THREAD};
use super::emit::Emitter;
use super::lower::{Lowering, load_reference};
use super::machine::{Base, Source, general};
use super::zones::find_zone;
use crate::abi::{self, ClassId, ClassRecord, ThreadContext};
use crate::convention::Helper;
use crate::ir::{Access, Atomic, Op, Record, Region, Value, is_float};
use crate::metadata::Cause;
use crate::simplify::class_constant;

fn size_in_memory(ty: BasicType) -> Size {
    match abi::size_of_type(ty) {
        1 => Size::Byte,
        2 => Size::Word,
        4 => Size::Dword,
        _ => Size::Qword,
    }
}

fn compress(e: &mut Emitter, to: Rm, reference: Rm) {
    e.rotate_right(Size::Qword, to, reference, abi::REFERENCE_SHIFT);
}

/// One cache line has the cards of 32 KB of heap, so threads that always wrote them would fight over it.
fn mark_card(e: &mut Emitter, address: Rm, is_concurrent: bool) {
    e.lea(Size::Qword, SCRATCH, address);
    e.shift(Shift::Shr, Size::Qword, SCRATCH, abi::CARD_SHIFT);
    let (card, done) = (SCRATCH.at(abi::CARD_TABLE.start), e.label());
    if is_concurrent {
        e.test_bits(Size::Byte, card, abi::DIRTY_CARD.into());
        e.jump_if(Cc::NE, done);
    }
    e.store_immediate(Size::Byte, card, abi::DIRTY_CARD.into());
    e.bind(done);
}

impl Lowering<'_> {
    /// The one memory access that computes `value`, if there is one.
    fn as_load(&self, value: Value) -> Option<Access> {
        let node = &self.graph[value];
        let offset = match node.op {
            Op::Load(access) => return Some(access),
            Op::ClassOf => abi::CLASS_OFFSET as usize,
            Op::Length => abi::ARRAY_LENGTH_OFFSET as usize,
            Op::Record(Record::Flags) => offset_of!(ClassRecord, flags),
            Op::Record(Record::Element) => offset_of!(ClassRecord, element),
            Op::Supertype => {
                let depth = self.host.class(class_constant(self.graph, node.args[1])?).display_depth?;
                offset_of!(ClassRecord, display) + depth as usize * size_of::<ClassId>()
            }
            _ => return None,
        };
        Some(Access::at(BasicType::Int, offset as u32, Region::Constant))
    }

    /// The type of `value`, if it is a load that the current node can make for itself.
    pub fn absorbable_type(&self, value: Value) -> Option<BasicType> {
        self.can_absorb(value)
            .then(|| self.as_load(value))?
            .filter(|access| !access.region.is_ordered())
            .map(|access| access.ty)
    }

    /// Whether it can also be an ordinary memory operand.
    pub fn is_absorbable_load(&self, value: Value) -> bool {
        self.absorbable_type(value).is_some_and(|ty| ty != BasicType::Ref && abi::size_of_type(ty) >= 4)
    }

    pub fn absorbed_load(&mut self, value: Value) -> Option<Source> {
        self.is_absorbable_load(value).then(|| self.absorbed_low_part(value, Size::Dword))?
    }

    /// The memory that `value` would be loaded from, if at least `size` of it is.
    pub fn absorbed_low_part(&mut self, value: Value, size: Size) -> Option<Source> {
        self.absorbable_type(value).filter(|&ty| size_in_memory(ty) as u8 >= size as u8)?;
        Some(self.address(self.as_load(value)?, &self.graph[value].args))
    }

    pub fn address(&mut self, access: Access, args: &[Value]) -> Source {
        let graph = self.graph;
        let mut offset = access.offset;
        let absolute = graph.bits(args[0]).and_then(|address| offset.checked_add(i32::try_from(address).ok()?));
        let base = match absolute {
            Some(address) => {
                offset = address;
                Base::Absolute
            }
            None if graph[args[0]].op == Op::Thread => Base::Thread,
            None => Base::Slot(self.reg(args[0])),
        };
        let index = (access.scale != 0).then(|| {
            let mut index = args[1];
            // If `i - 1` is in range then `i`, as an unsigned number, is one more.
            if let (Op::Binary(BinaryOp::Add), &[rest, step]) = (graph[index].op, &graph[index].args[..])
                && let Some(step @ -0xffff..=0xffff) = graph.integer(step)
                && (step < 0 || graph.kind(index) == Kind::Long)
                && let Some(moved) = offset.checked_add(step as i32 * i32::from(access.scale))
            {
                (index, offset) = (rest, moved);
            }
            (self.reg(self.without_widening(index)), access.scale)
        });
        Source::Memory { base, index, offset }
    }

    pub fn load(&mut self, value: Value) {
        let node = &self.graph[value];
        let Some(access) = self.as_load(value) else { return self.load_from_record(value) };
        let (address, d, ty) = (self.address(access, &node.args), self.def(), access.ty);
        self.emit(move |e, r| {
            let (address, size) = (r.get(e, address), size_in_memory(ty));
            match ty {
                BasicType::Ref => load_reference(e, r[d], address),
                BasicType::Float | BasicType::Double => e.mov_float(size, r[d], address),
                BasicType::Int | BasicType::Long => e.mov(size, r[d], address),
                _ => e.extend_from(size, matches!(ty, BasicType::Byte | BasicType::Short), r[d], address),
            }
        });
    }

    fn load_from_record(&mut self, value: Value) {
        let node = &self.graph[value];
        let (op, class) = (node.op, self.reg(node.args[0]));
        let (target, d) = (node.args.get(1).map(|&target| self.reg(target)), self.def());
        self.emit(move |e, r| {
            let Some(target) = target else {
                e.mov(Size::Dword, r[d], r[class].at(offset_of!(ClassRecord, mirror)));
                return load_reference(e, r[d], r[d].at(0));
            };
            e.mov(Size::Dword, SCRATCH, r[class].at(offset_of!(ClassRecord, supertype_multiplier)));
            e.multiply(Size::Qword, SCRATCH, r[target]);
            e.shift(Shift::Shr, Size::Qword, SCRATCH, 32);
            e.alu(Alu::And, Size::Dword, SCRATCH, r[class].at(offset_of!(ClassRecord, supertype_mask)));
            e.alu(Alu::Add, Size::Dword, SCRATCH, r[class].at(offset_of!(ClassRecord, supertype_table)));
            e.mov(Size::Dword, r[d], if op == Op::Supertype { SCRATCH.at(0) } else { SCRATCH });
        });
    }

    pub fn store(&mut self, access: Access, args: &[Value]) {
        let (mut value, size) = (args[args.len() - 1], size_in_memory(access.ty));
        if self.graph[value].op == Op::Convert(access.ty)
            && matches!(access.ty, BasicType::Byte | BasicType::Char | BasicType::Short)
        {
            value = self.graph[value].args[0];
        }
        let address = self.address(access, args);
        if let Some(immediate) = self.immediate(value) {
            return self.emit(move |e, r| {
                let address = r.get(e, address);
                e.store_immediate(size, address, immediate);
            });
        }
        let (kind, value, needs_mark) = (access.ty.kind(), self.reg(value), !self.initializing.contains(self.node));
        let is_concurrent = self.host.is_concurrent();
        self.emit(move |e, r| {
            let address = r.get(e, address);
            match kind {
                Kind::Ref => {
                    compress(e, SCRATCH, r[value]);
                    e.mov(size, address, SCRATCH);
                    if needs_mark {
                        mark_card(e, address, is_concurrent);
                    }
                }
                _ if is_float(kind) => e.mov_float(size, address, r[value]),
                _ => e.mov(size, address, r[value]),
            }
        });
    }

    pub fn atomic(&mut self, atomic: Atomic, ty: BasicType, args: &[Value]) {
        let (base, offset) = (self.reg_throughout(args[0]), self.reg_throughout(args[1]));
        let (first, second) = (self.reg_throughout(args[2]), args.get(3).map(|&new| self.reg_throughout(new)));
        self.def_fixed(general(0), OperandPos::Late);
        let (size, is_reference) = (size_in_memory(ty), ty == BasicType::Ref);
        let is_concurrent = self.host.is_concurrent();
        self.emit(move |e, r| {
            let address = r[base].indexed(r[offset], 1);
            let mut fetch = |to: Rm, from: Rm| if is_reference { compress(e, to, from) } else { e.mov(size, to, from) };
            fetch(RAX, r[first]);
            second.inspect(|&second| fetch(SCRATCH, r[second]));
            match atomic {
                Atomic::CompareExchange => e.locked_compare_exchange(size, address, SCRATCH),
                Atomic::Exchange => e.exchange(size, address, RAX),
                Atomic::Add => e.locked_exchange_add(size, address, RAX),
            }
            if is_reference {
                e.shift(Shift::Shl, Size::Qword, RAX, abi::REFERENCE_SHIFT);
                mark_card(e, address, is_concurrent);
            }
        });
    }

    /// Nodes that are about when and where memory is accessed, not what it holds.
    pub fn ordering(&mut self, value: Value) {
        let (op, args) = (self.graph[value].op, &self.graph[value].args);
        match op {
            Op::Fence(true) => self.emit(|e, _| dynasm!(e; .arch x64; lock add DWORD [rsp - 64], 0)),
            Op::KeepAlive if !self.graph[args[0]].op.floats() => {
                self.input(args[0], OperandConstraint::Any, OperandPos::Early);
                self.emit(|_, _| {});
            }
            Op::Interior | Op::SequenceLock => {
                let address =
                    self.address(Access { ty: BasicType::Byte, offset: 0, scale: 1, region: Region::Any }, args);
                let d = self.def();
                self.emit(move |e, r| {
                    let address = r.get(e, address);
                    e.lea(Size::Qword, r[d], address);
                    if op == Op::SequenceLock {
                        find_zone(e, r[d]);
                    }
                });
            }
            Op::SequenceAcquire => self.acquire_zone(args[0], args[1]),
            _ => {}
        }
    }

    pub fn allocate(&mut self, class: ClassId, length: Option<Value>) {
        const TOP: usize = offset_of!(ThreadContext, buffer_top);
        let unit = self.host.class(class).size as usize;
        let known_bytes = match length.map(|length| self.graph.integer(length)) {
            None => Some(unit),
            Some(length) => {
                length.map(|n| abi::ARRAY_BASE as usize + n as usize * unit).filter(|&bytes| bytes < 1 << 30)
            }
        };
        let (length, d) = (length.map(|length| self.reg_throughout(length)), self.def_early());
        self.stop(Cause::Call { result: None });
        self.emit(move |e, r| {
            let (object, length) = (r[d], length.map(|length| r[length]));
            let helper = if length.is_some() { Helper::NewArray } else { Helper::New };
            let (slow, done) = e.slow_path(helper, Some(object), move |e| {
                e.store_immediate(Size::Qword, Emitter::transfer(0), class.0 as i32);
                length.inspect(|&length| e.mov(Size::Qword, Emitter::transfer(1), length));
            });
            e.mov(Size::Qword, object, THREAD.at(TOP));
            if let (None, Some(length)) = (known_bytes, length) {
                e.multiply_immediate(Size::Qword, SCRATCH, length, unit as i32);
                let offset = (abi::ARRAY_BASE as usize + abi::OBJECT_ALIGNMENT - 1) as i32;
                e.lea(
                    Size::Qword,
                    SCRATCH,
                    Rm::Memory { base: Some(object.number()), index: Some((SCRATCH.number(), 1)), offset },
                );
                e.alu_immediate(Alu::And, Size::Qword, SCRATCH, -(abi::OBJECT_ALIGNMENT as i32));
            } else {
                e.lea(
                    Size::Qword,
                    SCRATCH,
                    object.at(known_bytes.unwrap_or(unit).next_multiple_of(abi::OBJECT_ALIGNMENT)),
                );
            }
            e.alu(Alu::Cmp, Size::Qword, SCRATCH, THREAD.at(offset_of!(ThreadContext, buffer_end)));
            e.jump_if(Cc::ABOVE, slow);
            e.mov(Size::Qword, THREAD.at(TOP), SCRATCH);
            e.store_immediate(Size::Dword, object.at(abi::CLASS_OFFSET as usize), class.0 as i32);
            length.inspect(|&length| e.mov(Size::Dword, object.at(abi::ARRAY_LENGTH_OFFSET as usize), length));
            e.bind(done);
        });
    }
}
