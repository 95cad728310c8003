//! The constant pool.
//!
//! All of its text is converted once into one `String`, so that a look-up is a slice and needs no
//! validation. An accessor given an index of the wrong kind answers with empty text.

use crate::reader::Reader;
use crate::{BasicType, ClassFile, Error, Kind, PoolIndex, Trust, descriptor};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberRef<'a> {
    pub class: PoolIndex,
    pub name: &'a str,
    pub descriptor: &'a str,
    pub is_interface: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    Utf8(&'a str),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(&'a str),
    /// The index of its text, for [`ClassFile::utf16`].
    String(PoolIndex),
    Field(MemberRef<'a>),
    Method(MemberRef<'a>),
    NameAndType {
        name: &'a str,
        descriptor: &'a str,
    },
    MethodHandle {
        kind: u8,
        member: PoolIndex,
    },
    MethodType(&'a str),
    Dynamic {
        bootstrap: u16,
        name: &'a str,
        descriptor: &'a str,
    },
    InvokeDynamic {
        bootstrap: u16,
        name: &'a str,
        descriptor: &'a str,
    },
    Module(&'a str),
    Package(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    /// Entry 0, or the low half of the `Long` or `Double` before it.
    Unusable(u32),
    Utf8 {
        start: u32,
        length: u16,
    },
    Integer(u32),
    Float(u32),
    Long(u32),
    Double(u32),
    Class(PoolIndex),
    String(PoolIndex),
    Field {
        class: PoolIndex,
        signature: PoolIndex,
    },
    Method {
        class: PoolIndex,
        signature: PoolIndex,
        is_interface: bool,
    },
    NameAndType {
        name: PoolIndex,
        descriptor: PoolIndex,
    },
    MethodHandle {
        kind: u8,
        member: PoolIndex,
    },
    MethodType(PoolIndex),
    Dynamic {
        bootstrap: u16,
        signature: PoolIndex,
    },
    InvokeDynamic {
        bootstrap: u16,
        signature: PoolIndex,
    },
    Module(PoolIndex),
    Package(PoolIndex),
}

#[derive(Debug)]
pub(crate) struct Pool {
    pub entries: Vec<Entry>,
    text: String,
    /// Text with lone surrogates, which `text` can only hold as U+FFFD. Sorted by index.
    ill_formed: Vec<(u16, Vec<u16>)>,
}

pub(crate) fn truncated() -> Error {
    Error::format("Truncated class file")
}

impl Pool {
    pub fn parse(reader: &mut Reader, major: u16, trust: Trust) -> Result<Self, Error> {
        let count = usize::from(reader.u16().ok_or_else(truncated)?);
        let mut entries = Vec::with_capacity(count + 1);
        let mut text = Vec::with_capacity(reader.rest.len());
        let mut ill_formed = Vec::new();
        let illegal_text = || Error::format("Illegal UTF8 string in constant pool");
        entries.push(Entry::Unusable(0));
        while entries.len() < count {
            let tag = reader.u8().ok_or_else(truncated)?;
            if tag != 1 {
                let entry = Self::parse_entry(tag, reader).ok_or_else(truncated)??;
                entries.push(entry);
                if let Entry::Long(_) | Entry::Double(_) = entry {
                    entries.push(Entry::Unusable(reader.u32().ok_or_else(truncated)?));
                }
                continue;
            }
            let bytes = reader.u16().and_then(|length| reader.take(length.into())).ok_or_else(truncated)?;
            let start = text.len();
            if trust == Trust::Untrusted && bytes.contains(&0) {
                return Err(illegal_text());
            } else if bytes.is_ascii() {
                text.extend_from_slice(bytes);
            } else {
                let units = decode_modified_utf8(bytes, major).ok_or_else(illegal_text)?;
                text.extend_from_slice(String::from_utf16_lossy(&units).as_bytes());
                if char::decode_utf16(units.iter().copied()).any(|decoded| decoded.is_err()) {
                    ill_formed.push((entries.len() as u16, units));
                }
            }
            // Standard UTF-8 is never longer than the modified form.
            entries.push(Entry::Utf8 { start: start as u32, length: (text.len() - start) as u16 });
        }
        if entries.len() != count {
            return Err(Error::format(format!("Illegal constant pool size {count}")));
        }
        text.shrink_to_fit();
        Ok(Self { entries, text: String::from_utf8(text).map_err(|_| illegal_text())?, ill_formed })
    }

    fn parse_entry(tag: u8, reader: &mut Reader) -> Option<Result<Entry, Error>> {
        Some(Ok(match tag {
            3 => Entry::Integer(reader.u32()?),
            4 => Entry::Float(reader.u32()?),
            5 => Entry::Long(reader.u32()?),
            6 => Entry::Double(reader.u32()?),
            7 => Entry::Class(reader.index()?),
            8 => Entry::String(reader.index()?),
            9 => Entry::Field { class: reader.index()?, signature: reader.index()? },
            10 | 11 => Entry::Method { class: reader.index()?, signature: reader.index()?, is_interface: tag == 11 },
            12 => Entry::NameAndType { name: reader.index()?, descriptor: reader.index()? },
            15 => Entry::MethodHandle { kind: reader.u8()?, member: reader.index()? },
            16 => Entry::MethodType(reader.index()?),
            17 => Entry::Dynamic { bootstrap: reader.u16()?, signature: reader.index()? },
            18 => Entry::InvokeDynamic { bootstrap: reader.u16()?, signature: reader.index()? },
            19 => Entry::Module(reader.index()?),
            20 => Entry::Package(reader.index()?),
            _ => return Some(Err(Error::format(format!("Unknown constant tag {tag}")))),
        }))
    }
}

/// The `cesu8` crate refuses lone surrogates, which Java strings may hold.
fn decode_modified_utf8(bytes: &[u8], major: u16) -> Option<Vec<u16>> {
    let mut reader = Reader::new(bytes);
    let mut units = Vec::with_capacity(bytes.len());
    while let Some(first) = reader.u8() {
        let mut next = || reader.u8().filter(|byte| byte & 0xc0 == 0x80).map(|byte| u16::from(byte & 0x3f));
        let (unit, is_shortest) = match u16::from(first) {
            ascii @ 0..0x80 => (ascii, true),
            lead @ 0xc0..0xe0 => {
                let unit = (lead & 0x1f) << 6 | next()?;
                (unit, unit == 0 || unit >= 0x80)
            }
            lead @ 0xe0..0xf0 => {
                let unit = (lead & 0x0f) << 12 | next()? << 6 | next()?;
                (unit, unit >= 0x800)
            }
            _ => return None,
        };
        if !is_shortest && major > 47 {
            return None;
        }
        units.push(unit);
    }
    Some(units)
}

impl ClassFile {
    /// One more than the highest index.
    pub fn pool_len(&self) -> usize {
        self.pool.entries.len()
    }

    #[inline]
    pub(crate) fn entry(&self, index: PoolIndex) -> Entry {
        self.pool.entries.get(usize::from(index.0)).copied().unwrap_or(Entry::Unusable(0))
    }

    pub fn constant(&self, index: PoolIndex) -> Option<Constant<'_>> {
        let wide = |high: u32| match self.entry(PoolIndex(index.0.wrapping_add(1))) {
            Entry::Unusable(low) => Some(u64::from(high) << 32 | u64::from(low)),
            _ => None,
        };
        Some(match self.entry(index) {
            Entry::Unusable(_) => return None,
            Entry::Utf8 { .. } => Constant::Utf8(self.utf8(index)),
            Entry::Integer(bits) => Constant::Integer(bits as i32),
            Entry::Float(bits) => Constant::Float(f32::from_bits(bits)),
            Entry::Long(high) => Constant::Long(wide(high)? as i64),
            Entry::Double(high) => Constant::Double(f64::from_bits(wide(high)?)),
            Entry::Class(name) => Constant::Class(self.utf8(name)),
            Entry::String(text) => Constant::String(text),
            Entry::Field { .. } => Constant::Field(self.member_ref(index)),
            Entry::Method { .. } => Constant::Method(self.member_ref(index)),
            Entry::NameAndType { .. } => {
                let (name, descriptor) = self.name_and_type(index);
                Constant::NameAndType { name, descriptor }
            }
            Entry::MethodHandle { kind, member } => Constant::MethodHandle { kind, member },
            Entry::MethodType(descriptor) => Constant::MethodType(self.utf8(descriptor)),
            Entry::Dynamic { bootstrap, signature } => {
                let (name, descriptor) = self.name_and_type(signature);
                Constant::Dynamic { bootstrap, name, descriptor }
            }
            Entry::InvokeDynamic { bootstrap, signature } => {
                let (name, descriptor) = self.name_and_type(signature);
                Constant::InvokeDynamic { bootstrap, name, descriptor }
            }
            Entry::Module(name) => Constant::Module(self.utf8(name)),
            Entry::Package(name) => Constant::Package(self.utf8(name)),
        })
    }

    /// What `ldc` pushes for a constant, if it may name it.
    pub(crate) fn loadable_kind(&self, index: PoolIndex) -> Option<Kind> {
        match self.entry(index) {
            Entry::Integer(_) => Some(Kind::Int),
            Entry::Float(_) => Some(Kind::Float),
            Entry::Long(_) => Some(Kind::Long),
            Entry::Double(_) => Some(Kind::Double),
            Entry::Class(_) | Entry::String(_) | Entry::MethodHandle { .. } | Entry::MethodType(_) => Some(Kind::Ref),
            Entry::Dynamic { .. } => descriptor::basic_type(self.member_ref(index).descriptor).map(BasicType::kind),
            _ => None,
        }
    }

    /// Lone surrogates read as U+FFFD.
    #[inline]
    pub fn utf8(&self, index: PoolIndex) -> &str {
        match self.entry(index) {
            Entry::Utf8 { start, length } => &self.pool.text[start as usize..start as usize + usize::from(length)],
            _ => "",
        }
    }

    /// The exact code units of a `Utf8` entry.
    pub fn utf16(&self, index: PoolIndex) -> Vec<u16> {
        match self.pool.ill_formed.binary_search_by_key(&index.0, |(at, _)| *at) {
            Ok(found) => self.pool.ill_formed[found].1.clone(),
            Err(_) => self.utf8(index).encode_utf16().collect(),
        }
    }

    #[inline]
    pub fn class_name(&self, index: PoolIndex) -> &str {
        match self.entry(index) {
            Entry::Class(name) => self.utf8(name),
            _ => "",
        }
    }

    pub(crate) fn name_and_type(&self, index: PoolIndex) -> (&str, &str) {
        match self.entry(index) {
            Entry::NameAndType { name, descriptor } => (self.utf8(name), self.utf8(descriptor)),
            _ => ("", ""),
        }
    }

    /// A field or method. A dynamic constant or call site also has a name and descriptor, with class 0.
    pub fn member_ref(&self, index: PoolIndex) -> MemberRef<'_> {
        let (class, signature, is_interface) = match self.entry(index) {
            Entry::Field { class, signature } => (class, signature, false),
            Entry::Method { class, signature, is_interface } => (class, signature, is_interface),
            Entry::Dynamic { signature, .. } | Entry::InvokeDynamic { signature, .. } => {
                (PoolIndex(0), signature, false)
            }
            _ => (PoolIndex(0), PoolIndex(0), false),
        };
        let (name, descriptor) = self.name_and_type(signature);
        MemberRef { class, name, descriptor, is_interface }
    }
}
