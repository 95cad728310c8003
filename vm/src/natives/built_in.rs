//! flatjvm's own Java classes, and the one change that it makes to the JDK's.

use std::fs;
use std::sync::LazyLock;

use classfile::{ClassFile, Trust};
use jit::abi::ClassFlags;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::bind::{Env, Raw, bind};
use crate::class::Class;
use crate::heap::{Handle, Obj};
use crate::{Result, arrays, vm};

const IDENTITY_EXCEPTION: &str = "java/lang/IdentityException";

macro_rules! embed {
    ($($name:literal),*) => {
        [$(($name, include_bytes!(concat!("../../java/classes/", $name, ".class")))),*]
    };
}

const CLASSES: [(&str, &[u8]); 4] =
    embed!("flatjvm/NullRestricted", "flatjvm/ValueClass", "flatjvm/Values", "java/lang/IdentityException");

/// One of flatjvm's own Java classes, which the boot loader defines.
pub fn built_in_class(name: &str) -> Option<&'static [u8]> {
    CLASSES.iter().find(|class| class.0 == name).map(|class| class.1)
}

/// In source mode, the options that show the built-in classes to javac, which reads only files. Otherwise none.
pub fn source_mode_options() -> &'static [String] {
    static FOLDER: Mutex<Option<TempDir>> = Mutex::new(None);
    extern "C" fn remove_folder() {
        FOLDER.lock().take();
    }
    fn extract() -> Option<Vec<String>> {
        let options = &vm().options;
        options.property("sun.java.launcher.mode").filter(|&mode| mode == "source")?;
        let folder = TempDir::with_prefix("flatjvm-").ok()?;
        let [api, base] = ["api", "base"].map(|name| folder.path().join(name));
        for (name, bytes) in CLASSES {
            let path = if name.starts_with("java/") { &base } else { &api }.join(format!("{name}.class"));
            fs::create_dir_all(path.parent()?).and_then(|()| fs::write(&path, bytes)).ok()?;
        }
        *FOLDER.lock() = Some(folder);
        // SAFETY: the function only removes files.
        unsafe { libc::atexit(remove_folder) };
        let mut words = vec![format!("--class-path={}:{}", options.property("java.class.path")?, api.display())];
        // javac patches a module only once, and not when it compiles for a given release.
        let has_release = options.enable_preview || options.property("jdk.internal.javac.source").is_some();
        if !has_release && options.patches("java.base").next().is_none() {
            words.push(format!("--patch-module=java.base={}", base.display()));
        }
        Some(words)
    }
    static OPTIONS: LazyLock<Vec<String>> = LazyLock::new(|| extract().unwrap_or_default());
    &OPTIONS
}

pub fn find(class: &str, name: &str) -> Option<Raw> {
    match (class, name) {
        (IDENTITY_EXCEPTION, "requireIdentity") => bind(require_identity),
        ("flatjvm/Values", "newFlatArray") => {
            bind(|thread: Env, element: &'static Class, length: i32, initial: Handle| {
                element.value.as_ref().map(|_| arrays::new_null_restricted(thread, element, length, initial))
            })
        }
        _ => None,
    }
}

pub fn require_identity(thread: Env, object: Option<Obj>) -> Result<()> {
    match object.filter(|object| object.has(ClassFlags::VALUE)) {
        Some(value) => Err(thread.throw(IDENTITY_EXCEPTION, format!("{} is not an identity class", value.class()))),
        None => Ok(()),
    }
}

/// A class file of the boot image, as flatjvm runs it.
pub fn amend_class(name: &str, bytes: Box<[u8]>) -> Box<[u8]> {
    if name == "java/lang/ref/Reference" { refuse_value_referents(&bytes).unwrap_or(bytes) } else { bytes }
}

/// Ends `Reference(referent, queue)` with a call of `IdentityException.requireIdentity(referent)`. Being bytecode,
/// the check holds in both tiers, and at the end it moves no other instruction.
fn refuse_value_referents(bytes: &[u8]) -> Option<Box<[u8]>> {
    const ALOAD_1: u8 = 0x2b;
    const INVOKESTATIC: u8 = 0xb8;
    let file = ClassFile::parse(bytes.into(), Trust::Trusted).ok()?;
    let descriptor = "(Ljava/lang/Object;Ljava/lang/ref/ReferenceQueue;)V";
    let constructor =
        file.methods.iter().find(|it| file.utf8(it.name) == "<init>" && file.utf8(it.descriptor) == descriptor)?;
    let bytecode = file.code(constructor)?.bytecode;
    let code_start = memchr::memmem::find(bytes, bytecode)?;
    let after_pool = [file.flags.bits(), file.this_class.0, file.super_class.0, 0, file.fields.len() as u16];
    let pool_end = memchr::memmem::find(bytes, after_pool.map(u16::to_be_bytes).as_flattened())?;

    let index = |added: usize| ((file.pool_len() + added) as u16).to_be_bytes();
    let text = |text: &str| [&[1], &(text.len() as u16).to_be_bytes()[..], text.as_bytes()].concat();
    let entries = [
        text(IDENTITY_EXCEPTION),
        text("requireIdentity"),
        text("(Ljava/lang/Object;)V"),
        [&[7], &index(0)[..]].concat(),
        [&[12], &index(1)[..], &index(2)].concat(),
        [&[10], &index(3)[..], &index(4)].concat(),
    ];
    let call = [&[ALOAD_1, INVOKESTATIC], &index(5)[..]].concat();

    let mut amended = bytes.to_vec();
    // The lengths of the attribute and of its code.
    for position in [code_start - 12, code_start - 4] {
        let length = amended[position..].first_chunk_mut()?;
        *length = (u32::from_be_bytes(*length) + call.len() as u32).to_be_bytes();
    }
    amended[8..10].copy_from_slice(&index(entries.len()));
    let last = code_start + bytecode.len() - 1;
    Some([&amended[..pool_end], &entries.concat(), &amended[pool_end..last], &call, &amended[last..]].concat().into())
}
