//! `java.lang.String` objects, and the table of interned ones.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use classfile::BasicType;
use hashbrown::{DefaultHashBuilder, HashTable};
use parking_lot::Mutex;

use crate::class::Class;
use crate::heap::{Handle, Obj, Root};
use crate::thread::Thread;
use crate::{Result, boot_class, offset};

const LATIN1: u8 = 0;
const UTF16: u8 = 1;

pub fn new(thread: &Thread, text: &str) -> Result<Handle> {
    if text.is_ascii() {
        from_bytes(thread, LATIN1, text.as_bytes())
    } else {
        from_utf16(thread, &text.encode_utf16().collect::<Vec<_>>())
    }
}

pub fn from_utf16(thread: &Thread, units: &[u16]) -> Result<Handle> {
    let (coder, bytes) = encode(units);
    from_bytes(thread, coder, &bytes)
}

/// The library relies on a string being Latin-1 whenever it can be.
fn encode(units: &[u16]) -> (u8, Vec<u8>) {
    match units.iter().all(|&unit| unit <= 0xff) {
        true => (LATIN1, units.iter().map(|&unit| unit as u8).collect()),
        false => (UTF16, units.iter().flat_map(|unit| unit.to_ne_bytes()).collect()),
    }
}

fn from_bytes(thread: &Thread, coder: u8, bytes: &[u8]) -> Result<Handle> {
    let string = thread.handle(thread.allocate_instance(boot_class!(thread, "java/lang/String")?)?);
    let value =
        thread.allocate_array(Class::primitive_array(BasicType::Byte), bytes.len().try_into().unwrap_or(i32::MAX))?;
    value.elements().copy_from_slice(bytes);
    string.obj().at(offset!("java/lang/String", "value")).store_ref(Some(value));
    string.set(offset!("java/lang/String", "coder"), coder);
    Ok(string)
}

/// The coder and the bytes, until the next safepoint.
fn contents<'a>(string: Obj) -> (u8, &'a [u8]) {
    let value = string.at(offset!("java/lang/String", "value")).load_ref();
    (string.at(offset!("java/lang/String", "coder")).load(), value.map_or(&[], |value| value.elements()))
}

pub fn length(string: Obj) -> usize {
    let (coder, bytes) = contents(string);
    bytes.len() >> coder
}

pub fn to_utf16(string: Obj) -> Vec<u16> {
    utf16_range(string, 0..length(string))
}

pub fn utf16_range(string: Obj, range: std::ops::Range<usize>) -> Vec<u16> {
    match contents(string) {
        (LATIN1, bytes) => bytes[range].iter().map(|&byte| byte.into()).collect(),
        (_, bytes) => bytes.as_chunks().0[range].iter().map(|&pair| u16::from_ne_bytes(pair)).collect(),
    }
}

pub fn to_rust(string: Obj) -> String {
    match contents(string) {
        (LATIN1, bytes) => bytes.iter().map(|&byte| char::from(byte)).collect(),
        _ => String::from_utf16_lossy(&to_utf16(string)),
    }
}

#[derive(Default)]
struct Interned {
    /// Weak roots, each with its string's hash.
    table: HashTable<(u32, Root)>,
    hasher: DefaultHashBuilder,
}

static INTERNED: LazyLock<Mutex<Interned>> = LazyLock::new(Mutex::default);

/// The table looks at both ends of a hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Interned {
    fn find(&self, wanted: (u8, &[u8])) -> Result<Obj, u32> {
        let hash = self.hasher.hash_one(wanted) as u32;
        let matches =
            |(other, root): &(u32, Root)| *other == hash && root.get().is_some_and(|it| contents(it) == wanted);
        self.table.find(spread(hash), matches).and_then(|(_, root)| root.get()).ok_or(hash)
    }
}

/// `String.intern`.
pub fn intern(string: Obj) -> Obj {
    let mut interned = INTERNED.lock();
    interned.find(contents(string)).unwrap_or_else(|hash| {
        interned.table.insert_unique(spread(hash), (hash, Root::weak(Some(string))), |entry| spread(entry.0));
        string
    })
}

fn intern_bytes(thread: &Thread, coder: u8, bytes: &[u8]) -> Result<Handle> {
    let found = INTERNED.lock().find((coder, bytes));
    let string = found.or_else(|_| thread.scope(|| Ok(intern(from_bytes(thread, coder, bytes)?.obj()))))?;
    Ok(thread.handle(string))
}

pub fn intern_utf16(thread: &Thread, units: &[u16]) -> Result<Handle> {
    let (coder, bytes) = encode(units);
    intern_bytes(thread, coder, &bytes)
}

pub fn intern_str(thread: &Thread, text: &str) -> Result<Handle> {
    if text.is_ascii() {
        intern_bytes(thread, LATIN1, text.as_bytes())
    } else {
        intern_utf16(thread, &text.encode_utf16().collect::<Vec<_>>())
    }
}

/// Drops the entries that a full collection cleared.
pub fn forget_dead() {
    INTERNED.lock().table.extract_if(|(_, root)| root.get().is_none()).for_each(|(_, root)| root.free());
}
