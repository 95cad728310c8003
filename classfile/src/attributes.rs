//! The standard attributes, each read when it is asked for.

use crate::reader::{Reader, Table};
use crate::{AccessFlags, Attributes, Bci, ClassFile, Member, PoolIndex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InnerClass<'a> {
    pub inner: PoolIndex,
    /// `None` for a local or anonymous class.
    pub outer: Option<PoolIndex>,
    /// `None` for an anonymous class.
    pub name: Option<&'a str>,
    pub flags: AccessFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnclosingMethod<'a> {
    pub class: PoolIndex,
    /// Name and descriptor; `None` in an initializer.
    pub method: Option<(&'a str, &'a str)>,
}

/// Unchecked, because reflection is what reports a malformed one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodParameter {
    pub name: Option<PoolIndex>,
    pub flags: AccessFlags,
}

/// A method's body.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytecode: &'a [u8],
    pub attributes: Attributes,
    handlers: Table<'a, 4>,
    class: &'a ClassFile,
}

/// A row of a method's exception table, in bytecode offsets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TryRange {
    pub start: usize,
    pub end: usize,
    pub target: usize,
    pub class: Option<PoolIndex>,
}

impl TryRange {
    pub fn covers(&self, bci: usize) -> bool {
        (self.start..self.end).contains(&bci)
    }
}

fn optional(index: u16) -> Option<PoolIndex> {
    (index != 0).then_some(PoolIndex(index))
}

/// The first class-file version in which an attribute of this name means anything.
pub(crate) fn introduced_in(name: &str) -> u16 {
    match name {
        "Signature" | "EnclosingMethod" | "LocalVariableTypeTable" => 49,
        "StackMapTable" => 50,
        "BootstrapMethods" => 51,
        "NestHost" | "NestMembers" => 55,
        "Record" => 60,
        "PermittedSubclasses" => 61,
        "LoadableDescriptors" => *crate::VALUE_VERSIONS.start(),
        _ if name.starts_with("Runtime") => 49,
        _ => 45,
    }
}

impl<'a> Code<'a> {
    /// Also gives the bytes that are left over.
    pub(crate) fn parse(class: &'a ClassFile, contents: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let mut reader = Reader::new(contents);
        let (max_stack, max_locals, length) = (reader.u16()?, reader.u16()?, reader.u32()?);
        let bytecode = reader.take(length as usize)?;
        let handlers = reader.table()?;
        let attributes = Attributes::parse(&mut reader, class.bytes_beyond(contents))?;
        Some((Self { max_stack, max_locals, bytecode, attributes, handlers, class }, reader.rest))
    }

    pub(crate) fn try_ranges(&self) -> impl ExactSizeIterator<Item = TryRange> + Clone + use<'a> {
        self.handlers.rows().map(|[start, end, target, class]| TryRange {
            start: start.into(),
            end: end.into(),
            target: target.into(),
            class: optional(class),
        })
    }

    /// The rows of all the debugging tables of one name.
    fn rows<const N: usize>(&self, name: &'static str) -> impl Iterator<Item = [u16; N]> {
        let tables =
            self.class.attributes_in(self.attributes).filter(move |(index, _)| self.class.utf8(*index) == name);
        tables.flat_map(|(_, contents)| Table::of(Some(contents)).rows())
    }

    /// The first and the last source line.
    pub fn line_range(&self) -> Option<(u16, u16)> {
        let lines = || self.rows("LineNumberTable").map(|[_, line]| line);
        lines().min().zip(lines().max())
    }

    pub fn line_at(&self, bci: Bci) -> Option<u16> {
        let mut best: Option<[u16; 2]> = None;
        for [start, line] in self.rows("LineNumberTable") {
            if start == bci.0 {
                return Some(line);
            } else if start < bci.0 && best.is_none_or(|[best_start, _]| start >= best_start) {
                best = Some([start, line]);
            }
        }
        best.map(|[_, line]| line)
    }

    pub fn local_name(&self, slot: u16, bci: Bci) -> Option<&'a str> {
        self.rows("LocalVariableTable")
            .find(|&[start, length, _, _, at]| at == slot && bci.0 >= start && bci.0 - start <= length)
            .map(|[_, _, name, _, _]| self.class.utf8(PoolIndex(name)))
    }
}

impl ClassFile {
    /// As [`Self::attribute`], but blind to one that is newer than the file.
    #[inline]
    pub(crate) fn standard_attribute(&self, list: &Attributes, name: &str) -> Option<&[u8]> {
        if self.major >= introduced_in(name) { self.attribute(list, name) } else { None }
    }

    fn index_attribute(&self, list: &Attributes, name: &str) -> Option<PoolIndex> {
        Reader::new(self.standard_attribute(list, name)?).index()
    }

    pub fn code(&self, method: &Member) -> Option<Code<'_>> {
        Code::parse(self, self.attribute(&method.attributes, "Code")?).map(|(code, _)| code)
    }

    pub fn source_file(&self) -> Option<&str> {
        self.index_attribute(&self.attributes, "SourceFile").map(|index| self.utf8(index))
    }

    /// The generic signature of a class or member.
    pub fn signature(&self, list: &Attributes) -> Option<&str> {
        self.index_attribute(list, "Signature").map(|index| self.utf8(index))
    }

    pub fn nest_host(&self) -> Option<PoolIndex> {
        self.index_attribute(&self.attributes, "NestHost")
    }

    pub fn nest_members(&self) -> impl ExactSizeIterator<Item = PoolIndex> {
        Table::of(self.standard_attribute(&self.attributes, "NestMembers")).indices()
    }

    /// The field descriptors whose classes may be loaded early.
    pub fn loadable_descriptors(&self) -> impl Iterator<Item = &str> {
        Table::of(self.standard_attribute(&self.attributes, "LoadableDescriptors")).indices().map(|it| self.utf8(it))
    }

    /// `None` unless the class is sealed.
    pub fn permitted_subclasses(&self) -> Option<impl ExactSizeIterator<Item = PoolIndex>> {
        let contents = self.standard_attribute(&self.attributes, "PermittedSubclasses")?;
        Some(Table::of(Some(contents)).indices())
    }

    pub fn inner_classes(&self) -> impl ExactSizeIterator<Item = InnerClass<'_>> {
        Table::of(self.attribute(&self.attributes, "InnerClasses")).rows().map(|[inner, outer, name, flags]| {
            let flags = AccessFlags::from_bits_retain(flags) & AccessFlags::OF_NESTED_CLASS;
            let flags = flags.with_implied_abstract(self.major);
            let name = optional(name).map(|name| self.utf8(name));
            InnerClass { inner: PoolIndex(inner), outer: optional(outer), name, flags }
        })
    }

    pub fn enclosing_method(&self) -> Option<EnclosingMethod<'_>> {
        let mut reader = Reader::new(self.standard_attribute(&self.attributes, "EnclosingMethod")?);
        let class = reader.index()?;
        Some(EnclosingMethod { class, method: optional(reader.u16()?).map(|method| self.name_and_type(method)) })
    }

    /// `None` unless the class has a `Record` attribute. Components have no flags.
    pub fn record_components(&self) -> Option<Vec<Member>> {
        self.parse_record(self.standard_attribute(&self.attributes, "Record")?).map(|(components, _)| components)
    }

    /// Also gives the bytes that are left over.
    pub(crate) fn parse_record<'a>(&self, contents: &'a [u8]) -> Option<(Vec<Member>, &'a [u8])> {
        let mut reader = Reader::new(contents);
        let components = (0..reader.u16()?).map(|_| {
            let (name, descriptor) = (reader.index()?, reader.index()?);
            let attributes = Attributes::parse(&mut reader, self.bytes_beyond(contents))?;
            Some(Member { flags: AccessFlags::empty(), name, descriptor, attributes })
        });
        Some((components.collect::<Option<_>>()?, reader.rest))
    }

    pub(crate) fn find_bootstrap_methods(&self) -> Option<Vec<u32>> {
        let contents = self.standard_attribute(&self.attributes, "BootstrapMethods")?;
        let mut reader = Reader::new(contents);
        let offsets = (0..reader.u16()?).map(|_| {
            let offset = (contents.len() - reader.rest.len()) as u32;
            reader.index()?;
            reader.table::<1>().map(|_| offset)
        });
        offsets.collect()
    }

    /// The method handle and its static arguments.
    pub fn bootstrap_method(&self, index: u16) -> (PoolIndex, Vec<PoolIndex>) {
        let read = || {
            let offset = *self.bootstrap_offsets.get(usize::from(index))? as usize;
            let mut reader = Reader::new(self.attribute(&self.attributes, "BootstrapMethods")?.get(offset..)?);
            Some((reader.index()?, reader.table()?.indices().collect()))
        };
        read().unwrap_or((PoolIndex(0), Vec::new()))
    }

    /// The initial value of a static field. The attribute means nothing on any other.
    pub fn constant_value(&self, field: &Member) -> Option<PoolIndex> {
        field.flags.contains(AccessFlags::STATIC).then(|| self.index_attribute(&field.attributes, "ConstantValue"))?
    }

    /// The classes in a method's `throws` clause.
    pub fn exceptions(&self, method: &Member) -> impl ExactSizeIterator<Item = PoolIndex> + use<'_> {
        Table::of(self.attribute(&method.attributes, "Exceptions")).indices()
    }

    pub fn method_parameters(&self, method: &Member) -> Option<Vec<MethodParameter>> {
        let mut reader = Reader::new(self.attribute(&method.attributes, "MethodParameters")?);
        let count = reader.u8()?;
        let parameter = |[name, flags]: [u16; 2]| MethodParameter {
            name: optional(name),
            flags: AccessFlags::from_bits_retain(flags),
        };
        Some(reader.rows(count.into())?.rows().map(parameter).collect())
    }

    pub fn is_annotated(&self, list: &Attributes, descriptor: &str) -> bool {
        self.annotation_types(list).any(|it| it == descriptor)
    }

    /// The descriptors of the visible annotations, then of the invisible ones. A malformed annotation ends its list.
    pub fn annotation_types(&self, list: &Attributes) -> impl Iterator<Item = &str> + use<'_> {
        let list = *list;
        ["RuntimeVisibleAnnotations", "RuntimeInvisibleAnnotations"].into_iter().flat_map(move |name| {
            let mut reader = Reader::new(self.attribute(&list, name).unwrap_or_default());
            (0..reader.u16().unwrap_or(0)).map_while(move |_| skip_annotation(&mut reader, 0).map(|ty| self.utf8(ty)))
        })
    }
}

/// Keeps nested annotations from overflowing the stack.
const DEEPEST_ANNOTATION: u32 = 64;

/// Gives the annotation's type.
fn skip_annotation(reader: &mut Reader, depth: u32) -> Option<PoolIndex> {
    let ty = reader.index()?;
    for _ in 0..reader.u16()? {
        reader.index()?;
        skip_element(reader, depth)?;
    }
    Some(ty)
}

fn skip_element(reader: &mut Reader, depth: u32) -> Option<()> {
    match reader.u8().filter(|_| depth < DEEPEST_ANNOTATION)? {
        b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z' | b's' | b'c' => reader.u16().map(drop),
        b'e' => reader.u32().map(drop),
        b'@' => skip_annotation(reader, depth + 1).map(drop),
        b'[' => (0..reader.u16()?).try_for_each(|_| skip_element(reader, depth + 1)),
        _ => None,
    }
}
