//! Unloads the classes that nothing can reach: those of a dead loader, and hidden ones that are not tied to theirs.
//!
//! What such classes hold (mirrors, statics, constants, other loaders) is in weak cells, listed by their [`Unit`].
//! A full collection keeps a unit's cells if it meets the unit's loader, or a mirror, instance, frame or stack trace
//! of one of its classes. Of the other units it frees the cells and discards the compiled code. Their metadata
//! stays, so a stale id in a profile or an inline cache is harmless, and never names another class.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashSet;
use parking_lot::Mutex;

use super::loader::Loader;
use super::{Class, constraints};
use crate::heap::{Obj, Root};
use crate::thread::World;
use crate::{exceptions, offset, tier2};

/// The classes whose instances can keep a unit other than their own class's.
pub(super) const KEEPERS: [&str; 3] = ["java/lang/Class", "java/lang/ClassLoader", "java/lang/Throwable"];

/// Classes that are unloaded together.
#[derive(Default)]
pub struct Unit {
    cells: Mutex<Vec<Root>>,
    classes: Mutex<Vec<&'static Class>>,
    /// Set only during a full collection.
    is_reached: AtomicBool,
    is_unloaded: AtomicBool,
}

/// The units that a collection may unload. One that is still being built is not among them.
static UNITS: Mutex<Vec<&'static Unit>> = Mutex::new(Vec::new());

impl Unit {
    pub(super) fn new() -> &'static Unit {
        Box::leak(Box::default())
    }

    /// Its loader or mirror exists, and the caller holds that.
    pub(super) fn complete(&'static self) {
        UNITS.lock().push(self);
    }

    pub(super) fn add(&self, class: &'static Class) {
        self.classes.lock().push(class);
    }

    /// Gives `keep_alive` each of its cells, unless that has been done in this collection.
    fn reach(&self, keep_alive: &mut impl FnMut(Root)) {
        if !self.is_reached.load(Relaxed) {
            self.is_reached.store(true, Relaxed);
            self.cells.lock().iter().copied().for_each(keep_alive);
        }
    }
}

/// A root that lasts as long as `unit`, or for ever if there is none.
pub(super) fn keep(unit: Option<&Unit>, object: Option<Obj>) -> Root {
    let Some(unit) = unit else { return Root::new(object) };
    let cell = Root::weak(object);
    unit.cells.lock().push(cell);
    cell
}

impl Class {
    /// A root that lasts as long as the class is loaded, without keeping it so.
    pub fn keep(&self, object: Option<Obj>) -> Root {
        keep(self.unit, object)
    }

    /// Keeps `other` loaded for as long as this class is.
    pub fn depend_on(&self, other: &Class) {
        if other.unit.is_some() {
            self.keep(Some(other.mirror().obj()));
        }
    }

    pub fn can_be_unloaded(&self) -> bool {
        self.unit.is_some()
    }

    pub fn is_unloaded(&self) -> bool {
        self.unit.is_some_and(|unit| unit.is_unloaded.load(Relaxed))
    }

    fn reach(&self, keep_alive: &mut impl FnMut(Root)) {
        self.unit.inspect(|unit| unit.reach(keep_alive));
    }
}

impl Loader {
    pub fn keep(&self, object: Option<Obj>) -> Root {
        keep(self.unit, object)
    }

    pub(super) fn is_unloaded(&self) -> bool {
        self.unit.is_some_and(|unit| unit.is_unloaded.load(Relaxed))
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
            let frames = backtrace.into_iter().flat_map(exceptions::backtrace_frames);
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

/// Ends a full collection, which has cleared the cells that it did not keep.
pub fn unload_unreached(world: &World) {
    tier2::discard_code_of_dead_constants(world);
    let dead: Vec<_> = UNITS.lock().extract_if(.., |unit| !unit.is_reached.swap(false, Relaxed)).collect();
    if dead.is_empty() {
        return;
    }
    let mut supertypes = HashSet::new();
    for unit in dead {
        unit.is_unloaded.store(true, Relaxed);
        std::mem::take(&mut *unit.cells.lock()).into_iter().for_each(Root::free);
        let classes = std::mem::take(&mut *unit.classes.lock());
        supertypes.extend(classes.iter().flat_map(|class| class.superclass.iter().chain(&class.interfaces).copied()));
    }
    supertypes.into_iter().for_each(|class| class.subtypes.lock().retain(|subtype| !subtype.is_unloaded()));
    constraints::forget_unloaded();
}
