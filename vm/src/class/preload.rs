//! Finds out whether a field's type is a value class, without the program noticing if it is not.
//!
//! A flat field needs its class's layout before the holder's. Loading every field type early would run
//! class loaders at times that programs can observe, so the class file is first looked for on disk, and
//! the class is loaded only if that file, or something else that the program opted into, hints at a value
//! class. What counts is the class that the loader then returns.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use classfile::{ClassFile, PREVIEW_MINOR, Trust, VALUE_VERSIONS};
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::loader::Loader;
use super::{Class, Field, opt_in};
use crate::thread::Thread;
use crate::vm;

/// The value classes that source mode has compiled.
static EXPECTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub fn expect_value_class(name: String) {
    EXPECTED.lock().insert(name);
}

/// The type of an instance field, if it is a concrete value class that can be loaded now.
pub(super) fn value_class(
    thread: &Thread,
    holder: &Class,
    field: &Field,
    source: Option<&str>,
) -> Option<&'static Class> {
    let name = field.descriptor.strip_prefix('L')?.strip_suffix(';').filter(|_| !field.is_static())?;
    let is_library_type = name.starts_with("java/");
    // The JDK's identity classes keep the layout that the VM's natives expect.
    if holder.is_trusted && !holder.is_value || is_library_type && !opt_in::is_migrating(name) {
        return None;
    }
    let loader = if is_library_type { Loader::boot() } else { holder.loader };
    let file = holder.pool();
    let is_likely = || {
        is_library_type
            || field.is_null_restricted
            || field.member.is_some_and(|member| file.declares_null_restricted(member))
            || file.loadable_descriptors().any(|descriptor| descriptor == field.descriptor)
            || opt_in::is_named_by_option(name)
            || EXPECTED.lock().contains(name)
            || thread.blocking(|| FILES.lock().hints_at_value(name, source))
    };
    let may_load = || !thread.is_defining(loader, name) && is_likely();
    let class = loader.find(name).or_else(|| may_load().then(|| load_early(thread, loader, file.name(), name))?);
    class.filter(|class| class.value.is_some())
}

/// The class file that `--patch-module` puts in the place of a boot module's own.
pub(super) fn patched_class(thread: &Thread, module: &str, name: &str) -> Option<Box<[u8]>> {
    let read = |path| thread.blocking(|| FILES.lock().read(path, &format!("{name}.class")));
    vm().options.patches(module).find_map(read).map(Vec::into_boxed_slice)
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
    let is_newer_preview = class_file.get(4..8).is_some_and(|version| {
        version[..2] == PREVIEW_MINOR.to_be_bytes() && version[2..] >= VALUE_VERSIONS.start().to_be_bytes()[..]
    });
    let declares_value =
        || ClassFile::parse(class_file.into(), Trust::Trusted).is_ok_and(|it| it.declares_value_class());
    is_newer_preview && declares_value() || memchr::memmem::find(class_file, opt_in::VALUE_CLASS.as_bytes()).is_some()
}

enum Container {
    Folder(PathBuf),
    /// A `jzfile*` of the JDK's zip library.
    Jar(usize),
    Missing,
}

#[derive(Default)]
struct Files {
    containers: HashMap<PathBuf, Container>,
    verdicts: HashMap<(String, PathBuf), bool>,
}

static FILES: LazyLock<Mutex<Files>> = LazyLock::new(Mutex::default);

impl Files {
    /// Looks beside the holder's own class file, then along the class path.
    fn hints_at_value(&mut self, name: &str, source: Option<&str>) -> bool {
        let path = source.and_then(|url| url.strip_prefix("file:")).unwrap_or_default();
        let beside: Vec<u8> = percent_encoding::percent_decode_str(path).collect();
        let key = (name.to_owned(), PathBuf::from(std::ffi::OsStr::from_bytes(&beside)));
        if let Some(&verdict) = self.verdicts.get(&key) {
            return verdict;
        }
        let class_path = vm().options.property("java.class.path");
        let entries = class_path.into_iter().flat_map(|value| value.split(':')).map(Path::new);
        let file_name = format!("{name}.class");
        let bytes = std::iter::once(key.1.as_path()).chain(entries).find_map(|path| self.read(path, &file_name));
        let verdict = bytes.is_some_and(|bytes| hints_at_value(&bytes));
        self.verdicts.insert(key, verdict);
        verdict
    }

    fn read(&mut self, path: &Path, file_name: &str) -> Option<Vec<u8>> {
        let open = || match path.is_dir() {
            true => Container::Folder(path.into()),
            false => ZIP.as_ref().and_then(|zip| zip.open(path)).map_or(Container::Missing, Container::Jar),
        };
        match self.containers.entry(path.into()).or_insert_with(open) {
            Container::Folder(folder) => std::fs::read(folder.join(file_name)).ok(),
            Container::Jar(jar) => ZIP.as_ref()?.read(*jar, file_name),
            Container::Missing => None,
        }
    }
}

/// The JDK's `libzip`, which its own class loaders have loaded already.
struct Zip {
    open: unsafe extern "C" fn(*const c_char, *mut *const c_char) -> *mut c_void,
    find_entry: unsafe extern "C" fn(*mut c_void, *const c_char, *mut c_int, *mut c_int) -> *mut c_void,
    read_entry: unsafe extern "C" fn(*mut c_void, *mut c_void, *mut u8, *mut u8) -> u8,
    _library: libloading::Library,
}

static ZIP: LazyLock<Option<Zip>> = LazyLock::new(|| {
    // SAFETY: these are the signatures of the JDK's `zip_util.h`.
    unsafe {
        let library = libloading::Library::new(vm().options.java_home.join("lib/libzip.so")).ok()?;
        Some(Zip {
            open: *library.get("ZIP_Open").ok()?,
            find_entry: *library.get("ZIP_FindEntry").ok()?,
            read_entry: *library.get("ZIP_ReadEntry").ok()?,
            _library: library,
        })
    }
});

impl Zip {
    fn open(&self, path: &Path) -> Option<usize> {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: the path is terminated, and the message is only written.
        let jar = unsafe { (self.open)(path.as_ptr(), &mut std::ptr::null()) };
        (!jar.is_null()).then_some(jar as usize)
    }

    fn read(&self, jar: usize, file_name: &str) -> Option<Vec<u8>> {
        let (name, mut size, mut name_length) = (CString::new(file_name).ok()?, 0, 0);
        // SAFETY: the jar is open, and the buffers have the sizes that the library asked for.
        unsafe {
            let entry = (self.find_entry)(jar as _, name.as_ptr(), &mut size, &mut name_length).as_mut()?;
            let mut bytes = vec![0; usize::try_from(size).ok()?];
            let mut name = vec![0; usize::try_from(name_length).ok()? + 1];
            ((self.read_entry)(jar as _, entry, bytes.as_mut_ptr(), name.as_mut_ptr()) != 0).then_some(bytes)
        }
    }
}
