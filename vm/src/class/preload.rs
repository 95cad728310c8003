//! Finds out whether a field's type is a value class, without the program noticing if it is not.
//!
//! A flat field needs its class's layout before the holder's. Loading every field type early would run
//! class loaders at times that programs can observe, so the class file is first looked for on disk, and
//! the class is loaded only if that file, or something else that the program opted into, hints at a value
//! class. What counts is the class that the loader then returns.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use classfile::{AccessFlags, ClassFile, Trust, descriptor};
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::loader::Loader;
use super::{Class, Field, on_disk, opt_in};
use crate::thread::Thread;
use crate::vm;

/// The value classes that source mode has compiled.
static EXPECTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub fn expect_value_class(name: String) {
    EXPECTED.lock().insert(name);
}

/// Whether a field's type is the class that is being defined, and that is a concrete value class.
pub(super) fn is_of_own_value_class(holder: &Class, field: &Field) -> bool {
    let is_concrete_value = holder.is_value && !holder.flags.contains(AccessFlags::ABSTRACT);
    is_concrete_value && descriptor::class_name(field.descriptor) == Some(holder.name)
}

/// The type of an instance field or a null-restricted static one, if it is a concrete value class that can be loaded
/// now.
pub(super) fn value_class(
    thread: &Thread,
    holder: &Class,
    field: &Field,
    source: Option<&str>,
) -> Option<&'static Class> {
    let file = holder.pool();
    let declares_null_restricted = field.member.is_some_and(|member| file.declares_null_restricted(member));
    let name = field.descriptor.strip_prefix('L')?.strip_suffix(';');
    let name = name.filter(|_| !field.is_static() || declares_null_restricted)?;
    let is_library_type = name.starts_with("java/");
    // The JDK's identity classes keep the layout that the VM's natives expect.
    if holder.is_trusted && !holder.is_value || is_library_type && !opt_in::is_migrating(name) {
        return None;
    }
    let loader = if is_library_type { Loader::boot() } else { holder.loader };
    let is_likely = || {
        is_library_type
            || field.is_null_restricted
            || declares_null_restricted
            || file.loadable_descriptors().any(|descriptor| descriptor == field.descriptor)
            || opt_in::is_named_by_option(name)
            || EXPECTED.lock().contains(name)
            || thread.blocking(|| is_hinted_on_disk(name, source))
    };
    let may_load = || !thread.is_defining(loader, name) && is_likely();
    let class = loader.find(name).or_else(|| may_load().then(|| load_early(thread, loader, file.name(), name))?);
    class.filter(|class| class.value.is_some())
}

/// Each class whose definition is waiting for a field's type, with that type.
static WAITING: Mutex<BTreeMap<(usize, &str), &str>> = Mutex::new(BTreeMap::new());

/// Gives up if the type is waiting for the holder on another thread, since each has the loader's lock for its class.
fn load_early(
    thread: &Thread,
    loader: &'static Loader,
    holder: &'static str,
    name: &'static str,
) -> Option<&'static Class> {
    let key = |name| (std::ptr::from_ref(loader).addr(), name);
    {
        let mut waiting = WAITING.lock();
        if std::iter::successors(Some(name), |&name| waiting.get(&key(name)).copied()).any(|name| name == holder) {
            return None;
        }
        waiting.insert(key(holder), name);
    }
    let class = loader.load(thread, name).map_err(|_| thread.set_exception(None));
    WAITING.lock().remove(&key(holder));
    class.ok()
}

fn hints_at_value(class_file: &[u8]) -> bool {
    let declares_value =
        || ClassFile::parse(class_file.into(), Trust::Trusted).is_ok_and(|it| it.declares_value_class());
    classfile::may_declare_values(class_file) && declares_value()
        || memchr::memmem::find(class_file, opt_in::VALUE_CLASS.as_bytes()).is_some()
}

/// Looks beside the holder's own class file, then along the class path.
fn is_hinted_on_disk(name: &str, source: Option<&str>) -> bool {
    const MOST_VERDICTS: usize = 10_000;
    static VERDICTS: LazyLock<Mutex<HashMap<(String, PathBuf), bool>>> = LazyLock::new(Mutex::default);
    let path = source.and_then(|url| url.strip_prefix("file:")).unwrap_or_default();
    let beside = OsString::from_vec(percent_encoding::percent_decode_str(path).collect());
    let mut verdicts = VERDICTS.lock();
    // A program may make up class names for ever.
    if verdicts.len() >= MOST_VERDICTS {
        verdicts.clear();
    }
    *verdicts.entry((name.to_owned(), beside.into())).or_insert_with_key(|(_, beside)| {
        let class_path = vm().options.property("java.class.path");
        let entries = class_path.into_iter().flat_map(|value| value.split(':')).map(Path::new);
        let bytes = std::iter::once(beside.as_path()).chain(entries).find_map(|path| on_disk::class_file(path, name));
        bytes.is_some_and(|bytes| hints_at_value(&bytes))
    })
}
