//! The JDK's run-time image, read through its own `libjimage`.

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

type Open = unsafe extern "C" fn(*const c_char, *mut c_int) -> *mut c_void;

pub struct Image {
    /// A `JImageFile*`, which any thread may read.
    file: usize,
    find: unsafe extern "C" fn(usize, *const c_char, *const c_char, *const c_char, *mut i64) -> i64,
    read: unsafe extern "C" fn(usize, i64, *mut u8, i64) -> i64,
    _library: libloading::Library,
}

impl Image {
    pub fn open(java_home: &Path) -> Result<Image, Box<dyn std::error::Error>> {
        let path = java_home.join("lib/modules");
        // SAFETY: these are the signatures of the JDK's `jimage.hpp`.
        unsafe {
            let library = libloading::Library::new(java_home.join("lib/libjimage.so"))?;
            let open = *library.get::<Open>("JIMAGE_Open")?;
            let file = open(CString::new(path.as_os_str().as_bytes())?.as_ptr(), &mut 0) as usize;
            if file == 0 {
                return Err(format!("{} is not a readable run-time image", path.display()).into());
            }
            Ok(Image {
                file,
                find: *library.get("JIMAGE_FindResource")?,
                read: *library.get("JIMAGE_GetResource")?,
                _library: library,
            })
        }
    }

    pub fn class_file(&self, module: &str, class_name: &str) -> Option<Box<[u8]>> {
        let (module, name) = (CString::new(module).ok()?, CString::new(format!("{class_name}.class")).ok()?);
        let mut size = 0;
        // SAFETY: the strings are terminated, and the buffer has the size that the library gave.
        unsafe {
            let location = (self.find)(self.file, module.as_ptr(), c"25".as_ptr(), name.as_ptr(), &mut size);
            (location != 0).then(|| {
                let mut bytes = vec![0; size as usize].into_boxed_slice();
                (self.read)(self.file, location, bytes.as_mut_ptr(), size);
                bytes
            })
        }
    }
}
