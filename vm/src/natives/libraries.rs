//! Native libraries, and finding a native method's C function in them.

use std::fmt::Write;
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_LAZY};

use crate::class::Method;
use crate::thread::Thread;
use crate::{Result, Value, strings, vm};

static LIBJAVA: OnceLock<Library> = OnceLock::new();

pub fn open_in_jdk(name: &str) -> Result<Library, String> {
    // SAFETY: the JDK's libraries have no initializers that could harm the process.
    unsafe { Library::open(Some(vm().options.java_home.join("lib").join(name)), RTLD_LAZY) }.map_err(|error| {
        format!("could not load the JDK's {name}: {}", std::error::Error::source(&error).unwrap_or(&error))
    })
}

/// None of the JDK's libraries may be opened before this holds.
pub fn require_libjvm() -> Result<(), String> {
    // SAFETY: with RTLD_NOLOAD nothing is loaded, and the symbol is only compared.
    let stands_in = unsafe { Library::open(Some("libjvm.so"), RTLD_LAZY | libc::RTLD_NOLOAD) }
        .is_ok_and(|jvm| symbol(&jvm, "JVM_NativePath") == Some(super::exports::JVM_NativePath as *const () as usize));
    if !stands_in {
        return Err("libjvm.so does not resolve to this executable, which needs flatjvm's link arguments".into());
    }
    Ok(())
}

pub fn load_libjava() -> Result<(), String> {
    let library = open_in_jdk("libjava.so")?;
    LIBJAVA.get_or_init(|| library);
    Ok(())
}

fn symbol(library: &Library, name: &str) -> Option<usize> {
    // SAFETY: only the symbol's address is taken.
    unsafe { library.get::<*const ()>(name) }.ok().map(|symbol| symbol.into_raw() as usize)
}

fn mangle(text: &str) -> String {
    let mut mangled = String::new();
    for unit in text.encode_utf16() {
        match char::from_u32(unit.into()).unwrap_or_default() {
            '/' => mangled.push('_'),
            '_' => mangled.push_str("_1"),
            ';' => mangled.push_str("_2"),
            '[' => mangled.push_str("_3"),
            plain if plain.is_ascii_alphanumeric() => mangled.push(plain),
            _ => _ = write!(mangled, "_0{unit:04x}"),
        }
    }
    mangled
}

/// Looks in the libraries of the method's loader, by the short name and then by the long one.
pub fn find_native(thread: &Thread, method: &'static Method) -> Result<usize> {
    let holder = method.holder();
    let short = format!("Java_{}_{}", mangle(holder.name), mangle(method.name));
    let long =
        format!("{short}__{}", classfile::descriptor::parameters(method.descriptor).map(mangle).collect::<String>());
    let libjava = LIBJAVA.get().filter(|_| holder.loader.is_boot());
    if let Some(address) = libjava.and_then(|library| symbol(library, &short).or_else(|| symbol(library, &long))) {
        return Ok(address);
    }
    for name in [short, long] {
        let [name, java_name] = [strings::new(thread, &name)?, strings::new(thread, method.name)?];
        let arguments = [holder.loader.object().into(), holder.into(), name.into(), java_name.into()];
        let descriptor = "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J";
        if let Value::Long(address @ 1..) =
            thread.call_static("java/lang/ClassLoader", "findNative", descriptor, &arguments)?
        {
            return Ok(address as usize);
        }
    }
    Err(thread.throw("java/lang/UnsatisfiedLinkError", format!("'{method}'")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_mangled_as_jni_specifies() {
        assert_eq!(super::mangle("[Lp/a_b$é;"), "_3Lp_a_1b_00024_000e9_2");
    }
}
