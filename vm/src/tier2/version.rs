//! The compiled forms of a method.
//!
//! A method has one *version* for each calling convention that compiled code has asked for, and one for each loop
//! that has been entered while running. A version outlives its code, which comes and goes as bets are lost.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use classfile::{Pc, Reg};
use jit::abi::{MethodId, MethodRecord};
use jit::convention::Convention;
use parking_lot::Mutex;
use report::DeoptReason;

use super::{code_cache, log, reclaim, stubs};
use crate::class::Method;
use crate::heap::{Address, address};

/// Every compilation, by id. Only this record is left of one that has been reclaimed.
static ALL_CODE: boxcar::Vec<Code> = boxcar::Vec::new();

pub struct Code {
    pub id: u32,
    pub version: &'static Version,
    pub address: u32,
    /// Of the instructions, and of those with the constants that follow them.
    pub size: u32,
    pub reserved: u32,
    pub frames: reclaim::Frames,
}

impl Code {
    pub fn next_id() -> u32 {
        ALL_CODE.count() as u32 + 1
    }

    /// Only the compiler's thread adds code.
    pub fn register(self) -> &'static Code {
        &ALL_CODE[ALL_CODE.push(self)]
    }

    pub fn containing(address: usize) -> Option<&'static Code> {
        ALL_CODE.get((code_cache::owner_of(address) as usize).checked_sub(1)?)
    }

    pub fn is_current(&self) -> bool {
        self.version.code.0.load(Acquire) == self.id
    }

    /// Makes this what its version's callers reach.
    pub fn publish(&self) {
        let Version { method, osr, .. } = self.version;
        let _guard = method.tier2.tiering().versions.lock();
        self.version.code.0.store(self.id, Release);
        if osr.is_none() {
            self.version.entry().store(self.address as usize, Release);
            _ = method.tier2.tiering().entered.0.compare_exchange(0, self.id, Release, Relaxed);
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
        self.version.code.0.store(0, Release);
        self.version.calls.store(0, Relaxed);
        if self.version.osr.is_none() {
            self.version.entry().store(stubs().interpret, Release);
            let other =
                versions.iter().rev().filter(|version| version.osr.is_none()).find_map(|version| version.code.get());
            tiering.entered.0.store(other.map_or(0, |code| code.id), Release);
        }
        drop(versions);
        super::policy::start_over(method);
        reclaim::note_retired(self);
        log::invalidated(self, reason);
        true
    }
}

/// The id of some code, or 0.
#[derive(Default)]
pub struct CodeCell(AtomicU32);

impl CodeCell {
    #[inline]
    pub fn get(&self) -> Option<&'static Code> {
        ALL_CODE.get((self.0.load(Acquire) as usize).checked_sub(1)?)
    }
}

/// The conventions that have been given a number, which is one more than the index.
static CONVENTIONS: Mutex<Vec<Convention>> = Mutex::new(Vec::new());

pub fn number_of(convention: &Convention) -> u32 {
    let mut known = CONVENTIONS.lock();
    let index = known.iter().position(|other| other == convention).unwrap_or_else(|| {
        known.push(convention.clone());
        known.len() - 1
    });
    index as u32 + 1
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
        // SAFETY: `Method::version` put a leaked version's address after the record.
        unsafe { &*(address as *const Version) }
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

    pub fn find_code(&self, fits: impl Fn(&Version) -> bool) -> Option<&'static Code> {
        self.versions.lock().iter().filter(|version| fits(version)).find_map(|version| version.code.get())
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
        let convention = CONVENTIONS.lock()[number as usize - 1].clone();
        let record = self.version(&convention, None)?.record;
        Method::record_of(record).convention.store(number, Release);
        self.record().dispatched.store(record.0, Release);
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
        let record = match convention.is_plain() {
            true => self.id,
            false => MethodId(address::allocate_metadata(size_of::<MethodRecord>() + size_of::<usize>())?.0 as u32),
        };
        let (code, calls) = Default::default();
        let version =
            Box::leak(Box::new(Version { method: self, convention: convention.clone(), record, osr, code, calls }));
        if record != self.id {
            (Address(record.0 as usize) + size_of::<MethodRecord>()).store(std::ptr::from_ref(version) as usize);
            Method::record_of(record).method.store(std::ptr::from_ref(self) as usize, Release);
            version.entry().store(stubs().interpret, Release);
        }
        versions.push(version);
        Some(version)
    }
}
