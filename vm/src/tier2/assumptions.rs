//! What compiled code takes to be true of the whole program, and what happens when it stops being so.
//!
//! Whoever breaks an assumption first makes the change visible and then looks here; the compiler checks and
//! records its assumptions under the same lock. So one of the two always sees the other.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;

use jit::abi::ClassId;
use parking_lot::Mutex;
use report::DeoptReason;

use super::version::Code;
use super::{frames, log};
use crate::class::{Body, Class, Method};
use crate::heap::{Handle, Obj, Root};
use crate::thread::{Thread, World};
use crate::values;

/// A hierarchy with more classes than this is not searched.
const MOST_SUBTYPES: usize = 200;
/// A call site that has changed more often is no longer taken for a constant.
const MOST_RETARGETINGS: u32 = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Assumption {
    /// Every subtype of `bound` that can have instances selects `target` for `method`.
    OnlyTarget {
        bound: &'static Class,
        method: &'static Method,
        target: &'static Method,
    },
    NoValues,
    /// The call sites with this identity hash have been retargeted just so many times.
    Target {
        hash: i32,
        changes: u32,
    },
    /// The `thin_lock` of the only thread that touches the class's flat values.
    Owner {
        class: &'static Class,
        owner: u32,
    },
}

impl Assumption {
    fn holds(self) -> bool {
        match self {
            Self::OnlyTarget { bound, method, target } => only_target(bound, method) == Some(target),
            Self::NoValues => !values::any_loaded(),
            Self::Target { hash, changes } => RETARGETINGS.lock().get(&hash).is_some_and(|it| it.changes == changes),
            Self::Owner { class, owner } => class.record().owner.load(SeqCst) == owner,
        }
    }

    /// What was expected, and what is so now that it is broken.
    fn describe(self) -> (String, String) {
        match self {
            Self::OnlyTarget { bound, method, target } => {
                let differs = |class: &&Class| {
                    class.is_instantiable() && class.is_subtype_of(bound) && method.select(class.id) != Some(target)
                };
                let newest =
                    Class::all().into_iter().rfind(differs).map_or("another class".into(), ToString::to_string);
                (format!("every {bound} runs {}", log::name_of(target)), format!("{newest} was linked, and does not"))
            }
            Self::Target { .. } => ("a call site keeps its target".into(), "it was given another".into()),
            Self::NoValues => ("no value class is loaded".into(), "the first one was".into()),
            Self::Owner { class, .. } => (format!("one thread uses flat {class} values"), "a second thread did".into()),
        }
    }

    /// The class under which it is filed.
    fn subject(self) -> Option<ClassId> {
        match self {
            Self::OnlyTarget { bound: class, .. } | Self::Owner { class, .. } => Some(class.id),
            Self::NoValues | Self::Target { .. } => None,
        }
    }
}

type Dependents = BTreeMap<Option<ClassId>, Vec<(Assumption, &'static Code)>>;
static DEPENDENTS: Mutex<Dependents> = Mutex::new(BTreeMap::new());

/// The call sites with one identity hash that the compiler has looked at, in weak cells.
#[derive(Default)]
struct Watched {
    sites: Vec<Root>,
    changes: u32,
}

static RETARGETINGS: Mutex<BTreeMap<i32, Watched>> = Mutex::new(BTreeMap::new());

/// What holds for as long as `site` keeps the target that it has after this call.
pub fn watch_call_site(thread: &Thread, site: Obj) -> Option<Assumption> {
    let hash = thread.try_identity_hash(site).ok()?;
    let mut all = RETARGETINGS.lock();
    let Watched { sites, changes } = all.entry(hash).or_default();
    if !sites.iter().any(|cell| cell.get() == Some(site)) {
        sites.push(Root::weak(Some(site)));
    }
    (*changes <= MOST_RETARGETINGS).then_some(Assumption::Target { hash, changes: *changes })
}

pub fn forget_dead_call_sites() {
    RETARGETINGS.lock().retain(|_, watched| {
        watched.sites.extract_if(.., |cell| cell.get().is_none()).for_each(Root::free);
        !watched.sites.is_empty()
    });
}

/// The new target is in place.
pub fn call_site_changed(thread: &Thread, site: Handle) {
    let changed = thread.identity_hash(site);
    let was_watched =
        RETARGETINGS.lock().get_mut(&changed).map(|it| it.changes = it.changes.saturating_add(1)).is_some();
    if was_watched {
        discard_if_any(
            thread,
            &[None],
            |assumption| matches!(assumption, Assumption::Target { hash, .. } if hash == changed),
        );
    }
}

pub fn only_target(bound: &'static Class, method: &'static Method) -> Option<&'static Method> {
    let (mut work, mut target) = (vec![bound], None);
    for _ in 0..MOST_SUBTYPES {
        let Some(class) = work.pop() else {
            return target.filter(|it: &&Method| matches!(it.body, Body::Bytecode | Body::Native));
        };
        if class.is_instantiable() {
            let selected = method.select(class.id)?;
            if *target.get_or_insert(selected) != selected {
                return None;
            }
        }
        work.extend(class.subtypes.lock().iter());
    }
    None
}

pub fn publish_if_true(code: &'static Code, assumptions: Vec<Assumption>) {
    let mut dependents = DEPENDENTS.lock();
    if let Some(broken) = assumptions.iter().find(|assumption| !assumption.holds()) {
        super::reclaim::note_retired(code);
        log::assumption_broken(code, || broken.describe());
        return log::invalidated(code, DeoptReason::Assumption);
    }
    for assumption in assumptions {
        dependents.entry(assumption.subject()).or_default().push((assumption, code));
    }
    code.publish();
}

/// Drops what the compilations with these ids assumed.
pub fn forget(ids: &hashbrown::HashSet<u32>) {
    DEPENDENTS.lock().retain(|_, list| {
        list.retain(|entry| !ids.contains(&entry.1.id));
        !list.is_empty()
    });
}

/// Invalidates the code that made a broken assumption about one of `subjects`, and its frames in every thread.
fn discard(world: &World, subjects: &[Option<ClassId>], is_broken: impl Fn(Assumption) -> bool) {
    let mut dependents = DEPENDENTS.lock();
    let mut doomed = Vec::new();
    for subject in subjects {
        let broken =
            dependents.get_mut(subject).into_iter().flat_map(|list| list.extract_if(.., |entry| is_broken(entry.0)));
        doomed.extend(
            broken.inspect(|entry| log::assumption_broken(entry.1, || entry.0.describe())).map(|entry| entry.1),
        );
    }
    drop(dependents);
    doomed.iter().for_each(|code| _ = code.invalidate(DeoptReason::Assumption));
    let mut ids: Vec<u32> = doomed.iter().map(|code| code.id).collect();
    ids.sort_unstable();
    frames::deoptimize_on_return(world, |code| ids.binary_search(&code.id).is_ok());
}

/// Stops the world only if there is something to discard. Until that is done, a racing thread finds it too.
fn discard_if_any(thread: &Thread, subjects: &[Option<ClassId>], is_broken: impl Fn(Assumption) -> bool) {
    let dependents = DEPENDENTS.lock();
    let is_needed =
        subjects.iter().filter_map(|subject| dependents.get(subject)).flatten().any(|entry| is_broken(entry.0));
    drop(dependents);
    if is_needed {
        thread.stop_world(|world| discard(world, subjects, is_broken));
    }
}

/// `class` is in its supertypes' `subtypes` and has no instance yet. Racing threads may each call this.
pub fn class_linked(thread: &Thread, class: &'static Class) {
    if !class.is_instantiable() || DEPENDENTS.lock().is_empty() {
        return;
    }
    let subjects: Vec<_> = class.supertypes.iter().map(|supertype| Some(supertype.id)).collect();
    discard_if_any(
        thread,
        &subjects,
        |assumption| matches!(assumption, Assumption::OnlyTarget { method, target, .. } if method.select(class.id) != Some(target)),
    );
}

/// `values::any_loaded` is true, and nothing has used the new class yet. Called for every value class.
pub fn value_class_loaded(thread: &Thread) {
    discard_if_any(thread, &[None], |assumption| assumption == Assumption::NoValues);
}

/// The class's owner has just become `SHARED`.
pub fn ownership_revoked(_: &Thread, world: &World, class: &'static Class) {
    discard(world, &[Some(class.id)], |assumption| matches!(assumption, Assumption::Owner { .. }));
}
