//! Moves arguments and results between the interpreter's form and that of a calling convention.

use classfile::Kind;
use jit::abi::HEADER_SIZE;
use jit::convention::{Passing, Place, Places, UNBOXED};
use jit::stubs::Registers;
use smallvec::SmallVec;

use super::frames::object_in;
use crate::class::Class;
use crate::heap::Obj;
use crate::thread::Thread;
use crate::{Result, Value};

pub type Arguments = SmallVec<u64, 8>;

/// A word that stays right across a collection.
pub fn hold(thread: &Thread, kind: Kind, word: u64) -> Value {
    match object_in(word).filter(|_| kind == Kind::Ref) {
        Some(object) => thread.handle(object).into(),
        None => Value::Long(word as i64),
    }
}

/// The successive words of one call or return.
pub struct Words<'a> {
    thread: &'a Thread,
    registers: &'a mut Registers,
    places: Places,
}

impl<'a> Words<'a> {
    #[inline]
    pub fn new(thread: &'a Thread, registers: &'a mut Registers) -> Self {
        Self { thread, registers, places: Places::default() }
    }

    #[inline]
    pub fn read(&mut self, kind: Kind) -> u64 {
        match self.places.next(kind) {
            Place::General(number) => self.registers.general[usize::from(number)],
            Place::Float(number) => self.registers.float[usize::from(number)][0],
            Place::Transfer(index) => self.thread.context.transfer.0[usize::from(index)].get(),
        }
    }

    #[inline]
    pub fn write(&mut self, kind: Kind, bits: u64) {
        let word = if kind == Kind::Int { u64::from(bits as u32) } else { bits };
        match self.places.next(kind) {
            Place::General(number) => self.registers.general[usize::from(number)] = word,
            Place::Float(number) => self.registers.float[usize::from(number)][0] = word,
            Place::Transfer(index) => self.thread.context.transfer.0[usize::from(index)].set(word),
        }
    }

    /// Reaches no safepoint.
    #[inline]
    pub fn send(&mut self, passing: &Passing, bits: u64) {
        if let Passing::Plain(kind) = *passing {
            return self.write(kind, bits);
        }
        self.write(Kind::Ref, bits);
        let Some(class) = passing.value_class() else { return };
        let value = Obj::from_bits(bits).filter(|value| value.class_id() == class);
        for leaf in Class::from_id(class).value.iter().flat_map(|layout| &layout.leaves) {
            self.write(leaf.ty.kind(), value.map_or(0, |value| value.at(HEADER_SIZE + leaf.offset).load_bits(leaf.ty)));
        }
    }

    /// Reads every word before anything else happens. The result goes to [`assemble`].
    pub fn hold_all<'p>(&mut self, passings: impl IntoIterator<Item = &'p Passing>) -> SmallVec<Value, 16> {
        passings.into_iter().flat_map(Passing::words).map(|kind| hold(self.thread, kind, self.read(kind))).collect()
    }

    /// What was passed, as registers hold it. Values with no heap copy get one.
    pub fn receive(&mut self, passings: &[Passing]) -> Result<Arguments> {
        let thread = self.thread;
        thread.scope(|| {
            let words = self.hold_all(passings);
            Ok(assemble(thread, passings, &words)?.into_iter().map(Value::bits).collect())
        })
    }
}

pub fn assemble(thread: &Thread, passings: &[Passing], mut words: &[Value]) -> Result<SmallVec<Value, 8>> {
    let assemble_one = |passing: &Passing| {
        let own = words.split_off(..passing.words().count()).expect("there are words for every passing");
        match passing.value_class() {
            Some(class) if own[0].bits() == UNBOXED => {
                let class = Class::from_id(class);
                let value = thread.allocate_instance(class)?;
                for (leaf, word) in class.value.iter().flat_map(|layout| &layout.leaves).zip(&own[1..]) {
                    value.at(HEADER_SIZE + leaf.offset).store_bits(leaf.ty, word.bits());
                }
                Ok(thread.handle(value).into())
            }
            _ => Ok(own[0]),
        }
    };
    passings.iter().map(assemble_one).collect()
}
