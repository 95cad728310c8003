//! Fields, and reading and writing them whatever their layout.

use std::sync::atomic::{
    AtomicU8,
    Ordering::{Relaxed, SeqCst},
    fence,
};

use classfile::{AccessFlags, BasicType, Member};
use jit::abi::{ClassId, FlatSlot};

use super::Class;
use crate::heap::{Address, Obj};
use crate::thread::Thread;
use crate::{Result, Thrown, values};

pub struct Field {
    pub(super) holder: ClassId,
    pub name: &'static str,
    pub descriptor: &'static str,
    pub flags: AccessFlags,
    pub ty: BasicType,
    /// From the start of the object. For a static field, its address.
    pub offset: u32,
    /// A flat field's `offset` is its payload's.
    pub flat: Option<FlatSlot>,
    pub is_null_restricted: bool,
    /// `None` for a field that the VM added, which programs do not see.
    pub member: Option<&'static Member>,
    /// What its class's initializer has done to a strict static field.
    pub(super) progress: AtomicU8,
}

const WRITTEN: u8 = 1;
const READ: u8 = 2;

impl Field {
    pub fn holder(&self) -> &'static Class {
        Class::from_id(self.holder)
    }

    pub fn is_static(&self) -> bool {
        self.flags.contains(AccessFlags::STATIC)
    }

    pub fn is_volatile(&self) -> bool {
        self.flags.contains(AccessFlags::VOLATILE)
    }

    pub fn static_address(&self) -> Address {
        Address(self.offset as usize)
    }

    fn address(&self, holder: Option<Obj>) -> Address {
        holder.filter(|_| !self.is_static()).map_or(self.static_address(), |holder| holder.at(self.offset))
    }

    /// As reflection tells it. However a class became a value, nothing sees its fields before they are set.
    pub fn is_strict_init(&self) -> bool {
        self.flags.contains(AccessFlags::STRICT_INIT) || !self.is_static() && self.holder().is_value
    }

    pub fn is_strict_static(&self) -> bool {
        self.flags.contains(AccessFlags::STATIC | AccessFlags::STRICT_INIT)
    }

    /// Holds a strict static field to JEP 539's rules while its class is being initialized.
    #[inline]
    pub fn note_strict_access(&self, thread: &Thread, is_store: bool) -> Result<()> {
        if !self.is_strict_static() || self.holder().is_initialized() {
            return Ok(());
        }
        let progress = self.progress.load(Relaxed);
        if !is_store && progress & WRITTEN == 0 {
            return Err(self.throw_strict(thread, "is read before it is set"));
        } else if is_store && progress & READ != 0 && self.flags.contains(AccessFlags::FINAL) {
            return Err(self.throw_strict(thread, "is set after it was read"));
        }
        self.progress.fetch_or(if is_store { WRITTEN } else { READ }, Relaxed);
        Ok(())
    }

    /// Runs once the class's initializer has returned.
    pub(super) fn check_strict_is_set(&self, thread: &Thread) -> Result<()> {
        match self.is_strict_static() && self.progress.load(Relaxed) & WRITTEN == 0 {
            true => Err(self.throw_strict(thread, "is unset after initialization")),
            false => Ok(()),
        }
    }

    #[cold]
    fn throw_strict(&self, thread: &Thread, fault: &str) -> Thrown {
        thread
            .throw("java/lang/IllegalStateException", format!("Strict static {}.{} {fault}", self.holder(), self.name))
    }

    /// The field's value as a register holds it. `holder` is `None` only for a static field.
    pub fn load(&self, thread: &Thread, holder: Option<Obj>) -> Result<u64> {
        self.note_strict_access(thread, false)?;
        match self.flat.zip(holder) {
            Some((slot, holder)) => values::load(thread, holder, 0, slot).map(Obj::to_bits),
            None => Ok(self.address(holder).load_bits(self.ty)),
        }
    }

    pub fn refuse_null(&self, thread: &Thread) -> Thrown {
        let message = format!("Cannot store null in the null-restricted field {}.{}", self.holder(), self.name);
        thread.throw("java/lang/NullPointerException", message)
    }

    pub fn store(&self, thread: &Thread, holder: Option<Obj>, bits: u64) -> Result<()> {
        if self.is_null_restricted && bits == 0 {
            return Err(self.refuse_null(thread));
        }
        self.note_strict_access(thread, true)?;
        match self.flat.zip(holder) {
            Some((slot, holder)) => values::store(thread, holder, 0, slot, Obj::from_bits(bits)),
            None => self.address(holder).store_bits(self.ty, bits),
        }
        if self.is_volatile() {
            fence(SeqCst);
        }
        Ok(())
    }
}
