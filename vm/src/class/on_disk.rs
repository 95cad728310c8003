//! Reads class files from folders and jars, without running a class loader.

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hashbrown::{HashMap, HashSet};
use parking_lot::Mutex;

use crate::thread::Thread;
use crate::vm;

/// The class file that `--patch-module` puts in the place of a boot module's own.
pub(super) fn patched_class(thread: &Thread, module: &str, name: &str) -> Option<Box<[u8]>> {
    let read = |path| thread.blocking(|| class_file(path, name));
    vm().options.patches(module).find_map(read).map(Vec::into_boxed_slice)
}

enum Container {
    Folder,
    /// A `jzfile*` of the JDK's zip library.
    Jar(usize),
    Missing,
}

impl Drop for Container {
    fn drop(&mut self) {
        if let Container::Jar(jar) = *self
            && let Some(zip) = &*ZIP
        {
            // SAFETY: the jar is open, and this was its only user.
            unsafe { (zip.close)(jar as _) };
        }
    }
}

/// How many folders and jars stay open besides the class path's. Loaders that come and go may each have their own.
const MOST_OTHER_CONTAINERS: usize = 64;

/// `path` is a folder or a jar. This blocks.
pub(super) fn class_file(path: &Path, name: &str) -> Option<Vec<u8>> {
    static CONTAINERS: LazyLock<Mutex<HashMap<PathBuf, Container>>> = LazyLock::new(Mutex::default);
    let open = || match path.is_dir() {
        true => Container::Folder,
        false => ZIP.as_ref().and_then(|zip| zip.open(path)).map_or(Container::Missing, Container::Jar),
    };
    let file_name = format!("{name}.class");
    let mut containers = CONTAINERS.lock();
    if !containers.contains_key(path) {
        let class_path = vm().options.property("java.class.path").unwrap_or_default().split(':').map(Path::new);
        if containers.len() >= class_path.clone().count() + MOST_OTHER_CONTAINERS {
            let lasting: HashSet<_> = class_path.collect();
            containers.retain(|path, _| lasting.contains(path.as_path()));
        }
    }
    match containers.entry(path.into()).or_insert_with(open) {
        Container::Folder => std::fs::read(path.join(file_name)).ok(),
        Container::Jar(jar) => ZIP.as_ref()?.read(*jar, &file_name),
        Container::Missing => None,
    }
}

/// The JDK's `libzip`, which its own class loaders have loaded already.
struct Zip {
    open: unsafe extern "C" fn(*const c_char, *mut *const c_char) -> *mut c_void,
    find_entry: unsafe extern "C" fn(*mut c_void, *const c_char, *mut c_int, *mut c_int) -> *mut c_void,
    read_entry: unsafe extern "C" fn(*mut c_void, *mut c_void, *mut u8, *mut u8) -> u8,
    close: unsafe extern "C" fn(*mut c_void),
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
            close: *library.get("ZIP_Close").ok()?,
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
