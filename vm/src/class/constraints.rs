//! Loader constraints (JVMS 5.3.4): loaders that pass a type between them must mean the same class by it.

use std::sync::LazyLock;

use classfile::descriptor;
use hashbrown::{HashMap, HashSet};
use parking_lot::Mutex;

use super::Class;
use super::loader::Loader;
use crate::thread::Thread;
use crate::{Result, Thrown};

/// Loaders that must agree on one name, and the class that any of them has found for it.
#[derive(Default)]
struct Group {
    loaders: HashSet<&'static Loader>,
    class: Option<&'static Class>,
}

/// Also held while a loader records a class, so that a check and an insertion cannot interleave.
static GROUPS: LazyLock<Mutex<HashMap<Box<str>, Vec<Group>>>> = LazyLock::new(Mutex::default);

/// Only the JDK's own loaders can define these, so each name has one class.
fn is_unique(name: &str) -> bool {
    name.starts_with("java/")
}

fn throw_violation(thread: &Thread, name: &str, first: &Loader, second: &Loader) -> Thrown {
    let name = name.replace('/', ".");
    let message =
        format!("loader constraint violation: loaders {first} and {second} have different classes for the type {name}");
    thread.throw("java/lang/LinkageError", message)
}

/// Constrains every class that a field or method descriptor names.
pub(super) fn require_same_types(
    thread: &Thread,
    descriptor: &str,
    first: &'static Loader,
    second: &'static Loader,
) -> Result<()> {
    if first == second {
        return Ok(());
    }
    let require = |ty: &str| match descriptor::class_name(ty.trim_start_matches('[')) {
        Some(name) if !is_unique(name) && !join(name, [first, second]) => {
            Err(throw_violation(thread, name, first, second))
        }
        _ => Ok(()),
    };
    if !descriptor.starts_with('(') {
        return require(descriptor);
    }
    descriptor::parameters(descriptor).chain([descriptor::result(descriptor)]).try_for_each(require)
}

fn join(name: &str, loaders: [&'static Loader; 2]) -> bool {
    let mut all = GROUPS.lock();
    let groups = all.entry(name.into()).or_default();
    let is_involved = |group: &Group| loaders.iter().any(|loader| group.loaders.contains(loader));
    let required = groups.iter().filter(|group| is_involved(group)).map(|group| group.class);
    let mut classes = required.chain(loaders.map(|loader| loader.find(name))).flatten();
    let class = classes.next();
    if classes.any(|other| Some(other) != class) {
        return false;
    }
    let mut involved: Vec<_> = groups.extract_if(.., |group| is_involved(group)).collect();
    involved.sort_by_key(|group| group.loaders.len());
    let mut joined = involved.pop().unwrap_or_default();
    joined.loaders.extend(involved.into_iter().flat_map(|group| group.loaders).chain(loaders));
    groups.push(Group { class, ..joined });
    true
}

/// Runs `insert`, which records `class` in `loader` unless one is there, if no constraint forbids it.
pub(super) fn checked_insert(
    thread: &Thread,
    loader: &'static Loader,
    class: &'static Class,
    insert: impl FnOnce() -> &'static Class,
) -> Result<&'static Class> {
    let mut all = GROUPS.lock();
    let group = all.get_mut(class.name).and_then(|groups| groups.iter_mut().find(|it| it.loaders.contains(loader)));
    match group.map(|group| *group.class.get_or_insert(class)) {
        Some(required) if required != class && loader.find(class.name).is_none() => {
            drop(all);
            Err(throw_violation(thread, class.name, loader, required.loader))
        }
        _ => Ok(insert()),
    }
}

pub(super) fn forget_unloaded() {
    GROUPS.lock().retain(|_, groups| {
        groups.retain_mut(|group| {
            group.loaders.retain(|loader| !loader.is_unloaded());
            group.class = group.class.filter(|class| !class.is_unloaded());
            group.loaders.len() > 1
        });
        !groups.is_empty()
    });
}
