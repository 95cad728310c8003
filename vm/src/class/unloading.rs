//! Unloads the classes that nothing can reach: those of a dead loader, and hidden ones that are not tied to theirs.
//!
//! What such classes hold (mirrors, statics, constants, other loaders) is in weak cells of their [`Storage`]. A full
//! collection keeps the cells of a [`Unit`] if it meets the unit's loader, or a mirror, instance, frame or stack
//! trace of one of its classes. The other units are freed, and their ids and addresses are used again.
//!
//! That is sound because each holder of an id or a `&'static` does one of three things:
//!
//! - It keeps the class loaded. So do a class that has resolved it, a `MemberName`, a reflective object, running
//!   code, and [`Thread::keeping_loaded`], which Rust code needs across a safepoint if nothing else does.
//! - It forgets the class in [`unload_unreached`]: profiles, subtype lists, constraints, compiled code and its queue.
//! - It is a [`deferred::Reader`], which puts off the freeing.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use hashbrown::HashSet;
use jit::abi::METADATA;
use parking_lot::Mutex;

use super::loader::Loader;
use super::storage::{self, Lifespan, Storage};
use super::{Class, LOADED, constraints, layout_log};
use crate::heap::{Obj, Root, metadata};
use crate::thread::{Thread, World};
use crate::{deferred, exceptions, offset, tier2};

/// The classes whose instances can keep a unit other than their own class's.
pub(super) const KEEPERS: [&str; 3] = ["java/lang/Class", "java/lang/ClassLoader", "java/lang/Throwable"];

/// How much the classes that can be unloaded may always grow between full collections.
const SMALLEST_GROWTH: usize = 16 << 20;
const LEAST_WORTH_RETURNING: usize = 1 << 20;

/// Classes that are unloaded together.
pub struct Unit {
    /// Holds the classes themselves, and whatever is their loader's.
    pub(super) storage: Storage,
    classes: Mutex<Vec<&'static Class>>,
    /// Set only during a full collection.
    is_reached: AtomicBool,
    /// Until then, no collection could tell that it is in use.
    is_complete: AtomicBool,
    is_unloaded: AtomicBool,
}

#[expect(clippy::vec_box, reason = "classes point to their units")]
static UNITS: Mutex<Vec<Box<Unit>>> = Mutex::new(Vec::new());
/// The weight at which to look for classes to unload.
static THRESHOLD: AtomicUsize = AtomicUsize::new(SMALLEST_GROWTH);
static UNLOADED: AtomicUsize = AtomicUsize::new(0);

impl Unit {
    pub(super) fn new() -> &'static Unit {
        let (classes, is_reached, is_complete, is_unloaded) = Default::default();
        let storage = Storage::new(Lifespan::Unloadable);
        let mut units = UNITS.lock();
        units.push(Box::new(Unit { storage, classes, is_reached, is_complete, is_unloaded }));
        // SAFETY: the box is dropped only once the unit is complete, and none of its classes can be reached.
        unsafe { &*std::ptr::from_ref(&*units[units.len() - 1]) }
    }

    /// From now on it is unloaded unless its loader or a mirror is held.
    pub(super) fn complete(&self) {
        self.is_complete.store(true, Relaxed);
    }

    pub(super) fn adopt(&self, class: Class) -> &'static Class {
        let class = self.storage.own(Box::new(class));
        self.classes.lock().push(class);
        class
    }

    pub(super) fn is_unloaded(&self) -> bool {
        self.is_unloaded.load(Relaxed)
    }

    fn for_each_storage(&self, mut visit: impl FnMut(&Storage)) {
        visit(&self.storage);
        self.classes.lock().iter().for_each(|class| visit(&class.storage));
    }

    /// Gives `keep_alive` each of its cells, unless that has been done in this collection.
    fn reach(&self, keep_alive: &mut impl FnMut(Root)) {
        if !self.is_reached.load(Relaxed) {
            self.is_reached.store(true, Relaxed);
            self.for_each_storage(|storage| storage.visit_cells(keep_alive));
        }
    }
}

impl Class {
    /// Keeps `other` loaded for as long as this class is.
    pub fn depend_on(&self, other: &Class) {
        if other.can_be_unloaded() {
            self.storage.keep(Some(other.mirror().obj()));
        }
    }

    /// Whether this class stays loaded for as long as `other` does; with no other, for good.
    pub fn outlasts(&'static self, other: Option<&Class>) -> bool {
        let shares_loader = |other: &Class| std::ptr::eq(other.loader, self.loader);
        !self.can_be_unloaded() || (!self.innermost().is_hidden && other.is_some_and(shares_loader))
    }

    #[inline]
    pub fn can_be_unloaded(&self) -> bool {
        self.unit.is_some()
    }

    /// Only a collection or a [`deferred::Reader`] can find that it is.
    pub fn is_unloaded(&self) -> bool {
        self.unit.is_some_and(Unit::is_unloaded)
    }

    fn reach(&self, keep_alive: &mut impl FnMut(Root)) {
        self.unit.inspect(|unit| unit.reach(keep_alive));
    }
}

impl Thread {
    /// Keeps `class` loaded until the enclosing scope ends.
    #[inline]
    pub fn keep_loaded(&self, class: &Class) {
        if class.can_be_unloaded() {
            self.nullable(Root::at(class.record().mirror).get());
        }
    }

    /// Runs `work`, which gives no handle, with `class` kept loaded.
    #[inline]
    pub fn keeping_loaded<T>(&self, class: &Class, work: impl FnOnce() -> T) -> T {
        self.scope(|| {
            self.keep_loaded(class);
            work()
        })
    }
}

/// Gives `keep_alive` the cells that a live object with `ClassFlags::KEEPS_CLASSES` leads to.
pub fn trace_object(object: Obj, keep_alive: &mut impl FnMut(Root)) {
    let class = object.class();
    class.reach(keep_alive);
    // Each keeper extends `Object`.
    let keeper = Some(object.record().display[1]).filter(|id| id.0 != 0 && class.file().is_some()).map(Class::from_id);
    match keeper.map_or("", |keeper| keeper.name) {
        "java/lang/Class" => Class::from_mirror(object).reach(keep_alive),
        "java/lang/ClassLoader" => {
            Loader::existing(object).and_then(|loader| loader.unit).inspect(|unit| unit.reach(keep_alive));
        }
        "java/lang/Throwable" => {
            let backtrace = object.at(offset!("java/lang/Throwable", "backtrace")).load_ref();
            let frames = backtrace.into_iter().flat_map(exceptions::backtrace::frames);
            frames.for_each(|frame| frame.method.holder().reach(keep_alive));
        }
        _ => {}
    }
}

/// The same for the methods that are running.
pub fn trace_threads(world: &World, keep_alive: &mut impl FnMut(Root)) {
    let frames = world.threads().flat_map(|thread| thread.frames());
    frames.filter_map(|frame| frame.method()).for_each(|method| method.holder().reach(keep_alive));
    tier2::running_constants(world).into_iter().for_each(keep_alive);
}

/// Whether so many classes have been defined that a full collection should look for dead ones.
pub fn is_due() -> bool {
    storage::unloadable_bytes() >= THRESHOLD.load(Relaxed)
}

/// How many classes and interfaces have been unloaded.
pub fn count() -> usize {
    UNLOADED.load(Relaxed)
}

/// Ends a full collection, which has cleared the cells that it did not keep, and left `live_bytes` in the heap.
pub fn unload_unreached(world: &World, live_bytes: usize) {
    let is_dead = |unit: &mut Box<Unit>| !unit.is_reached.swap(false, Relaxed) && unit.is_complete.load(Relaxed);
    let dead: Vec<_> = UNITS.lock().extract_if(.., is_dead).collect();
    dead.iter().for_each(|unit| unit.is_unloaded.store(true, Relaxed));
    // This looks at the cells, so it comes before any is used again.
    tier2::forget_dead(world);
    if !dead.is_empty() {
        let weight_before = storage::unloadable_bytes();
        forget_unloaded();
        dead.iter().for_each(|unit| unit.for_each_storage(Storage::release_cells));
        deferred::free(Remains { units: dead, weight: weight_before.saturating_sub(storage::unloadable_bytes()) });
    }
    // A collection takes time in proportion to what is live, so the wait for the next one does too.
    let weight = storage::unloadable_bytes();
    let growth = SMALLEST_GROWTH.max(weight).max(live_bytes / 4);
    let room = METADATA.len() - metadata::usage().used;
    THRESHOLD.store(weight + growth.min(room / 2).max(SMALLEST_GROWTH / 16), Relaxed);
}

struct Remains {
    #[expect(clippy::vec_box, reason = "classes point to their units")]
    units: Vec<Box<Unit>>,
    weight: usize,
}

impl Drop for Remains {
    fn drop(&mut self) {
        self.units.clear();
        // Each thread's arena would otherwise keep the most pages that it has ever needed.
        if self.weight >= LEAST_WORTH_RETURNING {
            // SAFETY: this only gives the allocator's free pages back to the system.
            unsafe { libc::malloc_trim(0) };
        }
    }
}

fn forget_unloaded() {
    constraints::forget_unloaded();
    layout_log::forget_unloaded();
    let mut loaded = LOADED.lock();
    let mut supertypes = HashSet::new();
    for class in loaded.extract_if(.., |class| class.is_unloaded()).filter(|class| class.file().is_some()) {
        UNLOADED.fetch_add(1, Relaxed);
        supertypes.extend(class.superclass.iter().chain(&class.interfaces).copied());
    }
    supertypes.into_iter().for_each(|class| class.subtypes.lock().retain(|subtype| !subtype.is_unloaded()));
    let has_run = loaded.iter().flat_map(|class| class.methods).filter_map(|method| method.code.get());
    has_run.for_each(|code| code.forget_classes(|id| Class::from_id(id).is_unloaded()));
}
