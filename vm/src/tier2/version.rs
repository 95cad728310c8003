//! The compiled forms of a method.
//!
//! A method has one *version* for each calling convention that compiled code has asked for, and one for each loop
//! that has been entered while running. A version outlives its code, which comes and goes as bets are lost.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};

use classfile::{Pc, Reg};
use jit::abi::{ClassId, MethodId, MethodRecord};
use jit::convention::{Convention, Passing};
use jit::metadata::FrameTable;
use parking_lot::Mutex;
use report::DeoptReason;

use super::{code_cache, log, reclaim, stubs};
use crate::class::{Class, Method};
use crate::heap::Address;

const PROFILED_LAYOUTS: usize = 8;

/// One compilation. A reference to it is good until the next safepoint, or while it has a frame or is pinned.
pub struct Code {
    pub id: u32,
    pub version: &'static Version,
    pub address: u32,
    /// Of the instructions, and of those with the constants that follow them.
    pub size: u32,
    pub reserved: u32,
    pub frames: FrameTable,
    /// While this is not zero, the code is not freed.
    pub(super) pins: AtomicU32,
    /// Whether the program asked for it to be discarded.
    pub(super) is_forced_out: AtomicBool,
}

impl Code {
    pub fn containing(address: usize) -> Option<&'static Code> {
        // SAFETY: the cache forgets an owner before that is freed.
        unsafe { (code_cache::owner_of(address) as *const Code).as_ref() }
    }

    pub fn is_current(&self) -> bool {
        self.version.code.get().is_some_and(|current| std::ptr::eq(current, self))
    }

    /// Makes this what its version's callers reach.
    pub fn publish(&'static self) {
        let Version { method, osr, .. } = self.version;
        let _guard = method.tier2.tiering().versions.lock();
        self.version.code.set(Some(self));
        if osr.is_none() {
            self.version.entry().store(self.address as usize, Release);
        }
        if self.version.suits_interpreter() {
            let entered = &method.tier2.tiering().entered;
            entered.set(entered.get().or(Some(self)));
            method.set_interpreted(false);
        }
    }

    /// Stops it from being entered. False if that was done before.
    pub fn invalidate(&self, reason: DeoptReason) -> bool {
        let (method, tiering) = (self.version.method, self.version.method.tier2.tiering());
        let versions = tiering.versions.lock();
        if !self.is_current() {
            return false;
        }
        self.version.code.set(None);
        if self.version.osr.is_none() {
            self.version.entry().store(stubs().interpret, Release);
            let other = versions
                .iter()
                .rev()
                .filter(|version| version.suits_interpreter())
                .find_map(|version| version.code.get());
            tiering.entered.set(other);
        }
        drop(versions);
        super::policy::start_over(method);
        reclaim::note_retired(self);
        log::invalidated(self, reason);
        true
    }
}

/// Holds only code that is current. It changes under the lock on its method's versions.
#[derive(Default)]
pub struct CodeCell(AtomicPtr<Code>);

impl CodeCell {
    #[inline]
    pub fn get(&self) -> Option<&'static Code> {
        // SAFETY: code is freed only after it has stopped being current.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    fn set(&self, code: Option<&'static Code>) {
        self.0.store(code.map_or(std::ptr::null(), std::ptr::from_ref).cast_mut(), Release);
    }
}

/// The conventions that have been given a number, which is one more than the index.
static CONVENTIONS: Mutex<Vec<Option<Convention>>> = Mutex::new(Vec::new());

pub fn number_of(convention: &Convention) -> u32 {
    let mut known = CONVENTIONS.lock();
    let index = known.iter().position(|other| other.as_ref() == Some(convention)).unwrap_or_else(|| {
        let index = known.iter().position(Option::is_none).unwrap_or(known.len());
        if index == known.len() {
            known.push(None);
        }
        known[index] = Some(convention.clone());
        index
    });
    index as u32 + 1
}

/// Frees the numbers of conventions that name unloaded classes. The methods that had them are gone too.
pub(super) fn forget_unloaded_conventions() {
    let is_dead = |passing: &Passing| passing.class().is_some_and(|class| Class::from_id(class).is_unloaded());
    for slot in CONVENTIONS.lock().iter_mut() {
        slot.take_if(|convention| convention.parameters.iter().chain(&convention.result).any(is_dead));
    }
}

pub struct Version {
    pub method: &'static Method,
    pub convention: Convention,
    /// What compiled callers call through. The method's own if the convention is plain.
    pub record: MethodId,
    /// The loop header, and the registers that are the arguments.
    pub osr: Option<(Pc, Box<[Reg]>)>,
    pub code: CodeCell,
    /// Calls from compiled code that found none here.
    pub calls: AtomicU32,
}

impl Version {
    /// The version that a record other than a method's own belongs to.
    pub fn of_record(record: MethodId) -> &'static Version {
        let address: usize = (Address(record.0 as usize) + size_of::<MethodRecord>()).load();
        // SAFETY: `Method::version` put the version's address after the record.
        unsafe { &*(address as *const Version) }
    }

    /// Whether it takes whatever the descriptor allows, nulls aside.
    pub fn suits_interpreter(&self) -> bool {
        self.osr.is_none() && !self.convention.is_specialized
    }

    fn entry(&self) -> &'static AtomicUsize {
        &Method::record_of(self.record).entry
    }
}

#[derive(Default)]
pub struct MethodState(OnceLock<Box<Tiering>>);

impl MethodState {
    /// `None` until tier 2 has had anything to do with the method.
    #[inline]
    pub fn existing(&self) -> Option<&Tiering> {
        self.0.get().map(|tiering| &**tiering)
    }

    pub fn tiering(&self) -> &Tiering {
        self.0.get_or_init(Box::default)
    }
}

#[derive(Default)]
pub struct Tiering {
    versions: Mutex<Vec<&'static Version>>,
    /// What interpreted callers run.
    pub entered: CodeCell,
    failures: Mutex<Vec<(Pc, DeoptReason, u32)>>,
    /// The flat arrays met by instructions that have seen arrays of several classes.
    layouts: Mutex<Vec<(Pc, ClassId)>>,
    pub is_queued: AtomicBool,
    pub is_refused: AtomicBool,
    pub counters: super::policy::Counters,
}

impl Tiering {
    pub fn failures(&self, pc: Pc, reason: DeoptReason) -> u32 {
        self.failures.lock().iter().find(|entry| (entry.0, entry.1) == (pc, reason)).map_or(0, |entry| entry.2)
    }

    pub fn note_failure(&self, pc: Pc, reason: DeoptReason) {
        let mut failures = self.failures.lock();
        match failures.iter_mut().find(|entry| (entry.0, entry.1) == (pc, reason)) {
            Some(entry) => entry.2 += 1,
            None => failures.push((pc, reason, 1)),
        }
    }

    pub fn layouts_at(&self, pc: Pc) -> Vec<ClassId> {
        self.layouts.lock().iter().filter(|entry| entry.0 == pc).map(|entry| entry.1).collect()
    }

    pub fn note_layout(&self, pc: Pc, class: ClassId) {
        let mut layouts = self.layouts.lock();
        if !layouts.contains(&(pc, class)) && layouts.iter().filter(|entry| entry.0 == pc).count() < PROFILED_LAYOUTS {
            layouts.push((pc, class));
        }
    }

    pub fn find_code(&self, fits: impl Fn(&Version) -> bool) -> Option<&'static Code> {
        self.versions.lock().iter().filter(|version| fits(version)).find_map(|version| version.code.get())
    }

    /// Starts again to count the calls that find a version without code.
    pub fn forget_calls(&self) {
        self.versions.lock().iter().for_each(|version| version.calls.store(0, Relaxed));
    }

    pub fn all_code(&self) -> Vec<&'static Code> {
        self.versions.lock().iter().filter_map(|version| version.code.get()).collect()
    }

    pub fn loop_code(&self, pc: Pc) -> Option<&'static Code> {
        self.find_code(|version| version.osr.as_ref().is_some_and(|osr| osr.0 == pc))
    }
}

impl Method {
    pub(super) fn plain_convention(&self) -> Convention {
        Convention::plain(self.parameters().iter().map(|ty| ty.kind()), self.result().map(|ty| ty.kind()))
    }

    pub(super) fn plain_version(&'static self) -> &'static Version {
        let is_plain = |version: &&Version| version.record == self.id && version.osr.is_none();
        let found = self.tier2.tiering().versions.lock().iter().copied().find(is_plain);
        found.unwrap_or_else(|| self.version(&self.plain_convention(), None).expect("a plain version needs no record"))
    }

    /// The record for the convention with this number, which later dispatching callers will find by themselves.
    pub(super) fn dispatched_version(&'static self, number: u32) -> Option<MethodId> {
        let convention = CONVENTIONS.lock()[number as usize - 1].clone().expect("running code keeps its classes");
        let record = self.version(&convention, None)?.record;
        let _guard = self.tier2.tiering().versions.lock();
        let (first, joining) = (&self.record().dispatched, Method::record_of(record));
        if joining.convention.load(Acquire) == 0 {
            joining.dispatched.store(first.load(Acquire), Release);
            joining.convention.store(number, Release);
            first.store(record.0, Release);
        }
        Some(record)
    }

    /// `None` if there is no room for its record.
    pub(super) fn version(
        &'static self,
        convention: &Convention,
        osr: Option<(Pc, Box<[Reg]>)>,
    ) -> Option<&'static Version> {
        let mut versions = self.tier2.tiering().versions.lock();
        if let Some(version) = versions.iter().find(|version| version.convention == *convention && version.osr == osr) {
            return Some(version);
        }
        let storage = &self.holder().storage;
        let record = match convention.is_plain() {
            true => self.id,
            false => MethodId(storage.try_allocate(size_of::<MethodRecord>() + size_of::<usize>())?.0 as u32),
        };
        let (code, calls) = Default::default();
        let version =
            storage.own(Box::new(Version { method: self, convention: convention.clone(), record, osr, code, calls }));
        if record != self.id {
            (Address(record.0 as usize) + size_of::<MethodRecord>()).store(std::ptr::from_ref(version) as usize);
            Method::record_of(record).method.store(std::ptr::from_ref(self) as usize, Release);
            version.entry().store(stubs().interpret, Release);
        }
        versions.push(version);
        Some(version)
    }
}
