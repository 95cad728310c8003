//! The outline of a class file. Attributes, method bodies among them, stay as bytes until asked for.

use std::ops::RangeInclusive;

use crate::pool::{Pool, truncated};
use crate::reader::{Reader, Table};
use crate::{Error, ErrorKind, MemberRef, PoolIndex, format};

pub const OLDEST_VERSION: u16 = 45;
pub const NEWEST_VERSION: u16 = 69;
/// The minor version of a class that depends on preview features.
pub const PREVIEW_MINOR: u16 = 65535;
/// The versions whose preview features are value classes and strict fields (JEP 401 and 539).
pub const VALUE_VERSIONS: RangeInclusive<u16> = 70..=73;
/// In such a file, this annotation keeps null out of a field, and makes the field strict.
const INTERNAL_NULL_RESTRICTED: &str = "Ljdk/internal/vm/annotation/NullRestricted;";

/// Whether the format checks of JVMS 4.8 can be skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    Trusted,
    Untrusted,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct AccessFlags: u16 {
        const PUBLIC = 0x0001;
        const PRIVATE = 0x0002;
        const PROTECTED = 0x0004;
        const STATIC = 0x0008;
        const FINAL = 0x0010;
        const SUPER = 0x0020;
        const IDENTITY = 0x0020;
        const SYNCHRONIZED = 0x0020;
        const VOLATILE = 0x0040;
        const BRIDGE = 0x0040;
        const TRANSIENT = 0x0080;
        const VARARGS = 0x0080;
        const NATIVE = 0x0100;
        const INTERFACE = 0x0200;
        const ABSTRACT = 0x0400;
        const STRICT = 0x0800;
        const STRICT_INIT = 0x0800;
        const SYNTHETIC = 0x1000;
        const ANNOTATION = 0x2000;
        const ENUM = 0x4000;
        const MODULE = 0x8000;
    }
}

impl AccessFlags {
    /// The flags that mean something on each kind of declaration, in every version. Other bits are ignored.
    pub const OF_CLASS: Self = Self::from_bits_retain(0x7631);
    pub const OF_NESTED_CLASS: Self = Self::from_bits_retain(0x763f);
    pub const OF_FIELD: Self = Self::from_bits_retain(0x50df);
    pub const OF_METHOD: Self = Self::from_bits_retain(0x1dff);

    fn with_if(self, condition: bool, more: Self) -> Self {
        if condition { self | more } else { self }
    }

    /// Old compilers left `ABSTRACT` off interfaces.
    pub(crate) fn with_implied_abstract(self, major: u16) -> Self {
        self.with_if(major < 50 && self.contains(Self::INTERFACE), Self::ABSTRACT)
    }
}

/// Where a list of attributes lies in its class file. The default is an empty list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    /// Counted back from the end of the file, which does not move when the pool is cut off.
    from_end: u32,
    count: u16,
}

impl Attributes {
    /// Skips a list. `beyond` bytes of the file follow the end of `reader`.
    pub(crate) fn parse(reader: &mut Reader, beyond: usize) -> Option<Self> {
        let count = reader.u16()?;
        let from_end = (reader.rest.len() + beyond) as u32;
        for _ in 0..count {
            reader.attribute()?;
        }
        Some(Self { from_end, count })
    }
}

/// A field, a method or a record component.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    pub flags: AccessFlags,
    pub name: PoolIndex,
    pub descriptor: PoolIndex,
    pub attributes: Attributes,
}

#[derive(Debug)]
pub struct ClassFile {
    pub major: u16,
    pub minor: u16,
    pub flags: AccessFlags,
    pub this_class: PoolIndex,
    /// 0 for `java/lang/Object`.
    pub super_class: PoolIndex,
    pub fields: Vec<Member>,
    pub methods: Vec<Member>,
    pub attributes: Attributes,
    pub(crate) pool: Pool,
    /// The offset of each entry of the `BootstrapMethods` attribute.
    pub(crate) bootstrap_offsets: Vec<u32>,
    /// The file from its list of interfaces on.
    pub(crate) body: Box<[u8]>,
}

impl ClassFile {
    pub fn parse(bytes: Box<[u8]>, trust: Trust) -> Result<Self, Error> {
        if u32::try_from(bytes.len()).is_err() {
            return Err(Error::format("Class file is larger than 4 GB"));
        }
        let mut reader = Reader::new(&bytes);
        let (magic, minor, major) = (|| Some((reader.u32()?, reader.u16()?, reader.u16()?)))().ok_or_else(truncated)?;
        if magic != 0xcafe_babe {
            return Err(Error::format(format!("Incompatible magic value {magic} in class file")));
        }
        let outline = Pool::parse(&mut reader, major, trust)
            .and_then(|pool| Self::parse_outline(&mut reader, major, minor, pool).ok_or_else(truncated));
        check_version(major, minor, outline.as_ref().map_or("The class", Self::name))?;
        let mut class = outline?;
        if !reader.rest.is_empty() {
            return Err(Error::format(format!("Extra bytes at the end of class file {}", class.name())));
        }
        class.bootstrap_offsets = class.find_bootstrap_methods().unwrap_or_default();
        class.drop_meaningless_flags();
        class.add_implied_flags();
        if trust == Trust::Untrusted {
            format::check(&class)?;
        }
        Ok(class)
    }

    fn parse_outline(reader: &mut Reader, major: u16, minor: u16, pool: Pool) -> Option<Self> {
        let flags = AccessFlags::from_bits_retain(reader.u16()?);
        let (this_class, super_class) = (reader.index()?, reader.index()?);
        let body = reader.rest.into();
        reader.table::<1>()?;
        let field_flags = AccessFlags::OF_FIELD.with_if(has_value_features(major, minor), AccessFlags::STRICT_INIT);
        let fields = parse_members(reader, field_flags)?;
        let methods = parse_members(reader, AccessFlags::OF_METHOD)?;
        let attributes = Attributes::parse(reader, 0)?;
        let bootstrap_offsets = Vec::new();
        Some(Self {
            major,
            minor,
            flags,
            this_class,
            super_class,
            fields,
            methods,
            attributes,
            pool,
            bootstrap_offsets,
            body,
        })
    }

    /// Leaves the flags that the specification says to heed.
    fn drop_meaningless_flags(&mut self) {
        self.flags &= AccessFlags::OF_CLASS.with_if(self.major >= 53, AccessFlags::MODULE);
        self.flags = self.flags.with_implied_abstract(self.major);
        for at in 0..self.methods.len() {
            if self.utf8(self.methods[at].name) == "<clinit>" {
                let flags = &mut self.methods[at].flags;
                *flags = if self.major < 51 { AccessFlags::STATIC } else { *flags & AccessFlags::STATIC };
            }
        }
    }

    fn add_implied_flags(&mut self) {
        for at in 0..self.fields.len() {
            if self.declares_null_restricted(&self.fields[at]) {
                self.fields[at].flags |= AccessFlags::STRICT_INIT;
            }
        }
    }

    /// Whether the file can declare value classes and strict fields.
    pub fn has_value_features(&self) -> bool {
        has_value_features(self.major, self.minor)
    }

    /// Whether the flags make this a value class, concrete or abstract.
    pub fn declares_value_class(&self) -> bool {
        self.has_value_features() && !self.flags.intersects(AccessFlags::IDENTITY | AccessFlags::INTERFACE)
    }

    /// Whether the field has the JDK's own `@NullRestricted`.
    pub fn declares_null_restricted(&self, field: &Member) -> bool {
        self.has_value_features() && self.is_annotated(&field.attributes, INTERNAL_NULL_RESTRICTED)
    }

    /// A field that has the JDK's own `@NullRestricted` in a file that cannot make it strict.
    pub fn misplaced_null_restriction(&self) -> Option<&Member> {
        let fields = if self.has_value_features() { &[] } else { &self.fields[..] };
        fields.iter().find(|field| self.is_annotated(&field.attributes, INTERNAL_NULL_RESTRICTED))
    }

    pub fn name(&self) -> &str {
        self.class_name(self.this_class)
    }

    pub fn super_name(&self) -> Option<&str> {
        (self.super_class.0 != 0).then(|| self.class_name(self.super_class))
    }

    pub fn interfaces(&self) -> impl ExactSizeIterator<Item = PoolIndex> {
        Table::of(Some(&self.body)).indices()
    }

    pub fn interface_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.interfaces().map(|index| self.class_name(index))
    }

    /// The field of that name and descriptor, whichever class the reference names.
    pub(crate) fn declared_field(&self, reference: MemberRef) -> Option<&Member> {
        let wanted = (reference.name, reference.descriptor);
        self.fields.iter().find(|field| (self.utf8(field.name), self.utf8(field.descriptor)) == wanted)
    }

    /// The names and contents in a list.
    pub(crate) fn attributes_in(&self, list: Attributes) -> impl Iterator<Item = (PoolIndex, &[u8])> {
        let mut reader = Reader::new(&self.body[self.body.len().saturating_sub(list.from_end as usize)..]);
        (0..list.count).map_while(move |_| reader.attribute())
    }

    /// The contents of the first attribute of that name.
    pub fn attribute(&self, list: &Attributes, name: &str) -> Option<&[u8]> {
        self.attributes_in(*list).find(|(index, _)| self.utf8(*index) == name).map(|(_, contents)| contents)
    }

    /// How many bytes of the file follow `part`, which is the contents of one of its attributes.
    pub(crate) fn bytes_beyond(&self, part: &[u8]) -> usize {
        self.body.as_ptr_range().end.addr() - part.as_ptr_range().end.addr()
    }
}

/// [`ClassFile::has_value_features`], from the first bytes alone.
pub fn may_declare_values(class_file: &[u8]) -> bool {
    let mut reader = Reader::new(class_file);
    reader.u32().and(reader.u16().zip(reader.u16())).is_some_and(|(minor, major)| has_value_features(major, minor))
}

fn has_value_features(major: u16, minor: u16) -> bool {
    minor == PREVIEW_MINOR && VALUE_VERSIONS.contains(&major)
}

pub(crate) fn parse_members(reader: &mut Reader, known_flags: AccessFlags) -> Option<Vec<Member>> {
    let count = reader.u16()?;
    let mut members = Vec::with_capacity(count.into());
    for _ in 0..count {
        members.push(Member {
            flags: AccessFlags::from_bits_retain(reader.u16()?) & known_flags,
            name: reader.index()?,
            descriptor: reader.index()?,
            attributes: Attributes::parse(reader, 0)?,
        });
    }
    Some(members)
}

fn check_version(major: u16, minor: u16, name: &str) -> Result<(), Error> {
    let message = if major < OLDEST_VERSION {
        format!("{name} (class file version {major}.{minor}) was compiled with an invalid major version")
    } else if has_value_features(major, minor) {
        return Ok(());
    } else if major > NEWEST_VERSION {
        format!(
            "{name} has been compiled by a more recent version of the Java Runtime (class file version \
             {major}.{minor}), this version of the Java Runtime only recognizes class file versions up to \
             {NEWEST_VERSION}.0"
        )
    } else if major < 56 || minor == 0 || (major, minor) == (NEWEST_VERSION, PREVIEW_MINOR) {
        return Ok(());
    } else if minor == PREVIEW_MINOR {
        format!(
            "{name} (class file version {major}.{minor}) was compiled with preview features that are unsupported. \
             This version of the Java Runtime only recognizes preview features for class file version \
             {NEWEST_VERSION}.{PREVIEW_MINOR}"
        )
    } else {
        format!("{name} (class file version {major}.{minor}) was compiled with an invalid non-zero minor version")
    };
    Err(Error { kind: ErrorKind::UnsupportedClassVersion, message })
}
