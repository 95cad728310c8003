//! Values in flat fields and elements: one access for each leaf, made atomic as the slot requires.

use classfile::{BasicType, BinaryOp, Kind};
use report::DeoptReason;
use smallvec::SmallVec;

use super::arms::ALMOST_ALWAYS;
use super::{Builder, Step};
use crate::abi::{self, Atomicity, FlatSlot, Leaf, ThreadContext};
use crate::convention::UNBOXED;
use crate::host::{Field, Ownership};
use crate::ir::{Access, Math, Op, RefType, Region, Test, Value};
use crate::metadata::Progress;

pub struct FlatPlace {
    /// The holder, and the index if there is one.
    address: SmallVec<Value, 2>,
    scale: u8,
    /// What the slot's offsets count from.
    origin: u32,
    slot: FlatSlot,
    field: Option<Field>,
}

impl FlatPlace {
    pub fn field(holder: Value, field: &Field, slot: FlatSlot) -> Self {
        Self { address: [holder][..].into(), scale: 0, origin: 0, slot, field: Some(*field) }
    }

    pub fn element(array: Value, index: Value, scale: u8, slot: FlatSlot) -> Self {
        Self { address: [array, index].into(), scale, origin: abi::ARRAY_BASE, slot, field: None }
    }

    fn access(&self, part: Leaf) -> Access {
        let region = match &self.field {
            Some(field) => field.region(part.offset),
            None => Region::FlatElement { class: self.slot.class, offset: part.offset },
        };
        Access { ty: part.ty, offset: (self.origin + part.offset) as i32, scale: self.scale, region }
    }

    /// The one integer that covers a slot of [`Atomicity::Word`].
    fn word(&self, bytes: u8) -> Leaf {
        let ty = match bytes {
            1 => BasicType::Byte,
            2 => BasicType::Char,
            4 => BasicType::Int,
            _ => BasicType::Long,
        };
        Leaf { offset: self.slot.marker.map_or(self.slot.payload, |marker| marker.min(self.slot.payload)), ty }
    }
}

/// How one access is kept whole.
enum Protection {
    None,
    Word(Leaf),
    /// By a sequence lock, with the offset of the payload in its holder.
    Sequence(Value),
}

const LOCK: Access = Access { ty: BasicType::Int, offset: 0, scale: 0, region: Region::Guarded };

impl Builder<'_> {
    /// The leaves and then the marker, with offsets as the slot counts them.
    fn parts(&self, slot: FlatSlot) -> Vec<Leaf> {
        let info = self.host.class(slot.class);
        let leaves = info.leaves.iter().flatten().map(|leaf| Leaf { offset: slot.payload + leaf.offset, ty: leaf.ty });
        leaves.chain(slot.marker.map(|offset| Leaf { offset, ty: BasicType::Boolean })).collect()
    }

    fn protection(&mut self, place: &FlatPlace) -> Step<Protection> {
        match place.slot.atomicity {
            Atomicity::Plain => Ok(Protection::None),
            Atomicity::Word(bytes) => Ok(Protection::Word(place.word(bytes))),
            Atomicity::Owned => match self.host.assume_owner(place.slot.class) {
                Ownership::Unclaimed => self.deoptimize(DeoptReason::Unresolved),
                Ownership::Thread(owner) => {
                    let offset = std::mem::offset_of!(ThreadContext, thin_lock) as u32;
                    let thread = self.graph.thread();
                    let current =
                        self.load(Access::at(BasicType::Int, offset, Region::Constant), &[thread], RefType::ANY);
                    let is_owner = self.compare_with(current, Test::Eq, owner.into());
                    self.guard(is_owner, DeoptReason::ValueOwner).map(|()| Protection::None)
                }
                Ownership::Shared => {
                    let mut offset = self.graph.long((place.origin + place.slot.payload).into());
                    if let Some(&index) = place.address.get(1) {
                        let index = self.widen(index);
                        let scaled = self.binary_with(BinaryOp::Mul, index, place.scale.into());
                        offset = self.binary(BinaryOp::Add, scaled, offset);
                    }
                    Ok(Protection::Sequence(offset))
                }
            },
        }
    }

    pub(super) fn widen(&mut self, natural: Value) -> Value {
        if self.graph.kind(natural) == Kind::Long {
            natural
        } else {
            self.emit(Op::Math(Math::ZeroExtend), Kind::Long, &[natural])
        }
    }

    pub(super) fn load_flat(&mut self, place: &FlatPlace) -> Step<Value> {
        let parts = self.parts(place.slot);
        let mut words: Vec<Value> = match self.protection(place)? {
            Protection::None => {
                parts.iter().map(|&part| self.load(place.access(part), &place.address, RefType::ANY)).collect()
            }
            Protection::Word(whole) => {
                let word = self.load(place.access(whole), &place.address, RefType::ANY);
                parts.iter().map(|part| self.extract(word, part.offset - whole.offset, part.ty)).collect()
            }
            Protection::Sequence(offset) => {
                let lock = self.emit(Op::SequenceLock, Kind::Int, &[place.address[0], offset]);
                self.load_under(lock, place, &parts)
            }
        };
        let bets = !self.own_profile().null_seen && self.may_bet(DeoptReason::NullValue);
        let mut marker = place.slot.marker.and_then(|_| words.pop());
        if bets && marker.is_none_or(|marker| self.graph.bits(marker).is_none()) {
            // Checking nested values now, rather than where they are used, keeps unused leaves out of frame states.
            // A null is all zeroes, so a nested value that is present also vouches for this one.
            let nested = &self.host.class(place.slot.class).markers;
            let is_vouched_for = nested.iter().any(|&index| self.graph.bits(words[index]).is_none());
            for &index in nested {
                words[index] = self.expect_present(words[index])?;
            }
            if let Some(own) = marker.take().filter(|_| !is_vouched_for) {
                self.expect_present(own)?;
            }
        }
        let handle = match marker {
            Some(marker) => self.emit(Op::MarkerHandle, Kind::Ref, &[marker]),
            None => self.graph.constant(Kind::Ref, UNBOXED),
        };
        words.insert(0, handle);
        Ok(self.graph.scalarized(place.slot.class, &words))
    }

    /// Bets that a null marker is set, and gives what it is then.
    fn expect_present(&mut self, marker: Value) -> Step<Value> {
        if self.graph.bits(marker).is_some() {
            return Ok(marker);
        }
        let is_present = self.compare_with(marker, Test::Ne, 0);
        self.guard(is_present, DeoptReason::NullValue).map(|()| self.graph.int(1))
    }

    /// Reads until the lock was even, and the same, before and after.
    fn load_under(&mut self, lock: Value, place: &FlatPlace, parts: &[Leaf]) -> Vec<Value> {
        let attempt = self.graph.add_block(self.frequency());
        self.graph.jump(self.block, attempt);
        self.dominators.add(attempt, self.block);
        self.block = attempt;
        let before = self.load(LOCK, &[lock], RefType::ANY);
        let ordered = |part| Access { region: Region::Guarded, ..place.access(part) };
        let words = parts.iter().map(|&part| self.load(ordered(part), &place.address, RefType::ANY)).collect();
        let after = self.load(LOCK, &[lock], RefType::ANY);
        let even = self.binary_with(BinaryOp::And, before, !1);
        self.effect(Op::Branch(Test::Eq), &[even, after]);
        let (done, again) = (self.successor(ALMOST_ALWAYS), self.successor(1.0 - ALMOST_ALWAYS));
        self.graph.jump(again, attempt);
        self.block = done;
        words
    }

    pub(super) fn store_flat(&mut self, place: &FlatPlace, value: Value) -> Step {
        let parts = self.parts(place.slot);
        let mut words = self.leaves(value, place.slot.class);
        for word in &mut words {
            // Boxing may collect, which it must not do between the stores.
            if self.graph.kind(*word) == Kind::Ref && self.may_be_value(*word) {
                self.checkpoint();
                *word = self.emit_reference(Op::Boxed, self.graph[*word].ty, &[*word]);
            }
        }
        if place.slot.marker.is_some() {
            let is_not_null = self.is_not_null(value);
            words.push(self.truth(is_not_null));
        }
        let protection = self.protection(place)?;
        if let Protection::Word(whole) = protection {
            let mut word = self.graph.constant(whole.ty.kind(), 0);
            for (part, &value) in parts.iter().zip(&words) {
                word = self.deposit(word, part.offset - whole.offset, part.ty, value);
            }
            self.store(place.access(whole), &place.address, word);
            return Ok(());
        }
        let lock = match protection {
            Protection::Sequence(offset) => Some(self.begin_writing(place.address[0], offset)),
            _ => None,
        };
        parts.iter().zip(words).for_each(|(&part, word)| self.store(place.access(part), &place.address, word));
        if let Some((lock, odd)) = lock {
            let even = self.binary_with(BinaryOp::Add, odd, 1);
            self.store(LOCK, &[lock], even);
        }
        Ok(())
    }

    /// Gives the sequence lock and its odd count. Counting on from a register keeps a loop of stores from waiting for
    /// the lock's own round trips through memory.
    fn begin_writing(&mut self, holder: Value, offset: Value) -> (Value, Value) {
        let lock = self.stateful(Op::SequenceAcquire, Some(Kind::Int), &[holder, offset], Progress::Before);
        let count = self.load(LOCK, &[lock], RefType::ANY);
        let odd = self.binary_with(BinaryOp::Or, count, 1);
        self.store(LOCK, &[lock], odd);
        (lock, odd)
    }

    fn extract(&mut self, word: Value, offset: u32, ty: BasicType) -> Value {
        let mut bits = self.binary_with(BinaryOp::Ushr, word, (offset * 8).into());
        if abi::size_of_type(ty) < 8 {
            bits = self.convert(bits, BasicType::Int);
        }
        match ty {
            BasicType::Float | BasicType::Double => self.emit(Op::Math(Math::Reinterpret), ty.kind(), &[bits]),
            _ => self.narrow(bits, ty),
        }
    }

    fn deposit(&mut self, word: Value, offset: u32, ty: BasicType, value: Value) -> Value {
        let mut bits = match ty {
            BasicType::Float => self.emit(Op::Math(Math::Reinterpret), Kind::Int, &[value]),
            BasicType::Double => self.emit(Op::Math(Math::Reinterpret), Kind::Long, &[value]),
            BasicType::Byte | BasicType::Short => {
                self.binary_with(BinaryOp::And, value, (1 << (8 * abi::size_of_type(ty))) - 1)
            }
            _ => value,
        };
        if self.graph.kind(word) == Kind::Long {
            bits = self.widen(bits);
        }
        let shifted = self.binary_with(BinaryOp::Shl, bits, (offset * 8).into());
        self.binary(BinaryOp::Or, word, shifted)
    }
}
