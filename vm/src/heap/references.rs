//! Soft, weak, final and phantom references, for both collectors, and the list that hands them to Java.

use std::sync::LazyLock;

use parking_lot::{Condvar, Mutex};

use super::{Address, Handle, Obj, Root};
use crate::class::loader::Loader;
use crate::offset;
use crate::thread::Thread;

/// From strongest to weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    Soft,
    Weak,
    Final,
    Phantom,
}

impl Strength {
    pub fn declared_by(class_name: &str) -> Option<Self> {
        match class_name.strip_prefix("java/lang/ref/")? {
            "SoftReference" => Some(Self::Soft),
            "WeakReference" => Some(Self::Weak),
            "FinalReference" => Some(Self::Final),
            "PhantomReference" => Some(Self::Phantom),
            _ => None,
        }
    }
}

pub fn referent(reference: Obj) -> Address {
    reference.at(offset!("java/lang/ref/Reference", "referent"))
}

fn next(reference: Obj) -> Address {
    reference.at(offset!("java/lang/ref/Reference", "next"))
}

/// What reference processing needs of a collector.
pub(super) trait Tracer {
    fn is_live(&self, object: Obj) -> bool;
    /// Keeps the slot's object and all that it reaches, and updates the slot if the object moved.
    fn keep_alive(&mut self, slot: Address);
    fn discovered(&mut self) -> &mut Discovered;
}

/// The references met in one collection, whose referents were not traced.
pub(super) struct Discovered {
    by_strength: [Vec<Obj>; 4],
    /// Soft references last used before this time on `SoftReference.clock` count as weak.
    soft_deadline: i64,
}

impl Discovered {
    pub fn keeping_soft_references() -> Self {
        Self { by_strength: Default::default(), soft_deadline: i64::MIN }
    }

    pub fn clearing_soft_references() -> Self {
        Self { by_strength: Default::default(), soft_deadline: i64::MAX }
    }

    /// Lets a soft reference go unused for a second per free megabyte, as programs expect from HotSpot.
    pub fn ageing_soft_references(free_bytes: usize) -> Self {
        let now = soft_clock().map_or(0, Address::load::<i64>);
        Self { by_strength: Default::default(), soft_deadline: now - (free_bytes >> 20) as i64 * 1000 }
    }

    /// Returns false if the referent is to be traced like any other field.
    pub fn discover(&mut self, reference: Obj) -> bool {
        let strength = match reference.class().strength {
            _ if referent(reference).load_ref().is_none() => return false,
            Some(Strength::Soft) => {
                let last_used: i64 = reference.at(offset!("java/lang/ref/SoftReference", "timestamp")).load();
                if last_used >= self.soft_deadline {
                    return false;
                }
                Strength::Weak
            }
            Some(Strength::Final) if next(reference).load_ref().is_some() => return false,
            Some(strength) => strength,
            None => return false,
        };
        self.by_strength[strength as usize].push(reference);
        true
    }

    pub fn process(tracer: &mut impl Tracer) {
        // Reviving objects for their finalizers can discover more references of any strength.
        while let Some(strength) = tracer.discovered().by_strength.iter().position(|list| !list.is_empty()) {
            let references = std::mem::take(&mut tracer.discovered().by_strength[strength]);
            let is_live = |&reference: &Obj| referent(reference).load_ref().is_none_or(|object| tracer.is_live(object));
            let (live, dead): (Vec<_>, Vec<_>) = references.into_iter().partition(is_live);
            live.into_iter().for_each(|reference| tracer.keep_alive(referent(reference)));
            for reference in dead {
                if strength == Strength::Final as usize {
                    tracer.keep_alive(referent(reference));
                    next(reference).store_ref(Some(reference));
                } else {
                    referent(reference).store_ref(None);
                }
                reference.at(offset!("java/lang/ref/Reference", "discovered")).store_ref(PENDING.get());
                PENDING.set(Some(reference));
            }
        }
    }
}

static PENDING: LazyLock<Root> = LazyLock::new(|| Root::new(None));
static HAS_PENDING: Mutex<bool> = Mutex::new(false);
static BECAME_PENDING: Condvar = Condvar::new();

fn soft_clock() -> Option<Address> {
    Some(Loader::boot().find("java/lang/ref/SoftReference")?.declared_field("clock")?.static_address())
}

pub(super) fn finish_collection() {
    if let Some(clock) = soft_clock() {
        clock.store(crate::vm().started.elapsed().as_millis() as i64);
    }
    if PENDING.get().is_some() {
        *HAS_PENDING.lock() = true;
        BECAME_PENDING.notify_all();
    }
}

pub fn has_pending() -> bool {
    *HAS_PENDING.lock()
}

pub fn take_pending(thread: &Thread) -> Option<Handle> {
    *HAS_PENDING.lock() = false;
    let list = thread.nullable(PENDING.get());
    PENDING.set(None);
    list
}

pub fn wait_for_pending(thread: &Thread) {
    thread.blocking(|| {
        BECAME_PENDING.wait_while(&mut HAS_PENDING.lock(), |pending| !*pending);
    });
}
