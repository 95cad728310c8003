//! Each standard attribute has the right length and contents, and appears no more often than it may.

use super::{Checked, class_at, flags, names, require, utf8_at};
use crate::attributes::introduced_in;
use crate::pool::Entry;
use crate::reader::{Reader, Table};
use crate::{AccessFlags, Attributes, ClassFile, Code, Member, PoolIndex};
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub(super) enum Owner<'a> {
    Class,
    Field(&'a Member),
    Method { parameter_slots: usize },
    Code(&'a Code<'a>),
    RecordComponent,
}

pub(super) fn check(class: &ClassFile, list: Attributes, owner: Owner) -> Checked {
    let mut seen = SmallVec::<&str, 8>::new();
    for (name, contents) in class.attributes_in(list) {
        let name = utf8_at(class, name)?;
        if class.major >= introduced_in(name)
            && check_one(&mut Contents { class, name, reader: Reader::new(contents) }, owner)?
        {
            require!(!seen.contains(&name), "Multiple '{name}' attributes");
            seen.push(name);
        }
    }
    require!(
        !seen.contains(&"NestHost") || !seen.contains(&"NestMembers"),
        "Conflicting NestHost and NestMembers attributes"
    );
    Ok(())
}

struct Contents<'a> {
    class: &'a ClassFile,
    name: &'a str,
    reader: Reader<'a>,
}

impl<'a> Contents<'a> {
    fn wrong_length(&self) -> String {
        format!("Wrong {} attribute length", self.name)
    }

    fn read<T>(&mut self, read: impl FnOnce(&mut Reader<'a>) -> Option<T>) -> Checked<T> {
        read(&mut self.reader).ok_or_else(|| self.wrong_length())
    }

    /// For a parser that gives back the bytes that it left.
    fn read_with<T>(&mut self, parse: impl FnOnce(&'a [u8]) -> Option<(T, &'a [u8])>) -> Checked<T> {
        let (parsed, rest) = parse(self.reader.rest).ok_or_else(|| self.wrong_length())?;
        self.reader.rest = rest;
        Ok(parsed)
    }

    fn classes(&mut self) -> Checked {
        self.read(Reader::table)?.indices().try_for_each(|index| class_at(self.class, index).map(drop))
    }
}

/// Says whether its owner may have only one.
fn check_one(contents: &mut Contents, owner: Owner) -> Checked<bool> {
    let (class, name) = (contents.class, contents.name);
    match (name, owner) {
        ("LineNumberTable" | "LocalVariableTable" | "LocalVariableTypeTable", Owner::Code(code)) => {
            check_debugging_table(contents, code)?;
        }
        ("StackMapTable", Owner::Code(_)) | ("SourceDebugExtension", Owner::Class) => return Ok(true),
        (_, Owner::Code(_)) => return Ok(false),
        ("RuntimeVisibleAnnotations" | "RuntimeVisibleTypeAnnotations", _) => return Ok(true),
        ("RuntimeVisibleParameterAnnotations" | "AnnotationDefault", Owner::Method { .. }) => return Ok(true),
        ("Synthetic" | "Deprecated", Owner::Class | Owner::Field(_) | Owner::Method { .. }) => {}
        ("Signature", _) | ("SourceFile", Owner::Class) => _ = utf8_at(class, contents.read(Reader::index)?)?,
        ("ConstantValue", Owner::Field(field)) if field.flags.contains(AccessFlags::STATIC) => {
            let is_consistent = matches!(
                (class.utf8(field.descriptor), class.entry(contents.read(Reader::index)?)),
                ("Z" | "B" | "C" | "S" | "I", Entry::Integer(_))
                    | ("J", Entry::Long(_))
                    | ("F", Entry::Float(_))
                    | ("D", Entry::Double(_))
                    | ("Ljava/lang/String;", Entry::String(_))
            );
            require!(is_consistent, "Inconsistent constant value type");
        }
        ("Code", Owner::Method { parameter_slots }) => {
            check_code(class, &contents.read_with(|bytes| Code::parse(class, bytes))?, parameter_slots)?;
        }
        ("Exceptions", Owner::Method { .. }) | ("NestMembers", Owner::Class) => contents.classes()?,
        ("MethodParameters", Owner::Method { .. }) => {
            let count = contents.read(Reader::u8)?;
            contents.read(|reader| reader.rows::<2>(count.into()))?;
        }
        ("NestHost", Owner::Class) => _ = class_at(class, contents.read(Reader::index)?)?,
        ("PermittedSubclasses", Owner::Class) => {
            require!(!class.flags.contains(AccessFlags::FINAL), "PermittedSubclasses attribute in final class");
            contents.classes()?;
        }
        ("InnerClasses", Owner::Class) => check_inner_classes(class, contents.read(Reader::table)?)?,
        ("EnclosingMethod", Owner::Class) => {
            class_at(class, contents.read(Reader::index)?)?;
            let method = contents.read(Reader::index)?;
            require!(
                method.0 == 0 || matches!(class.entry(method), Entry::NameAndType { .. }),
                "Invalid or out-of-range method index in EnclosingMethod attribute"
            );
        }
        ("LoadableDescriptors", Owner::Class) => {
            for descriptor in contents.read(Reader::table)?.indices() {
                names::check_field(name, utf8_at(class, descriptor)?)?;
            }
        }
        ("BootstrapMethods", Owner::Class) => check_bootstrap_methods(contents)?,
        ("Record", Owner::Class) => {
            for component in contents.read_with(|bytes| class.parse_record(bytes))? {
                names::check_field(utf8_at(class, component.name)?, utf8_at(class, component.descriptor)?)?;
                check(class, component.attributes, Owner::RecordComponent)?;
            }
        }
        _ => return Ok(false),
    }
    if !contents.reader.rest.is_empty() {
        return Err(contents.wrong_length());
    }
    Ok(!matches!(name, "Synthetic" | "Deprecated") && !matches!(owner, Owner::Code(_)))
}

fn check_code(class: &ClassFile, code: &Code, parameter_slots: usize) -> Checked {
    let length = code.bytecode.len();
    require!((1..=65535).contains(&length), "Invalid method Code length {length}");
    require!(parameter_slots <= code.max_locals.into(), "Arguments can't fit into locals");
    for range in code.try_ranges() {
        require!(range.start < range.end && range.end <= length, "Illegal exception table range");
        require!(range.target < length, "Illegal exception table handler");
        range.class.map(|caught| class_at(class, caught)).transpose()?;
    }
    check(class, code.attributes, Owner::Code(code))
}

fn check_debugging_table(contents: &mut Contents, code: &Code) -> Checked {
    let (class, table, length) = (contents.class, contents.name, code.bytecode.len());
    if table == "LineNumberTable" {
        let mut rows = contents.read(Reader::table)?.rows();
        require!(rows.all(|[start, _]| usize::from(start) < length), "Invalid pc in {table}");
        return Ok(());
    }
    for [start, span, name, descriptor, slot] in contents.read(Reader::table)?.rows() {
        let start = usize::from(start);
        require!(start < length && start + usize::from(span) <= length, "Invalid range in {table}");
        let (name, descriptor) = (utf8_at(class, PoolIndex(name))?, utf8_at(class, PoolIndex(descriptor))?);
        let mut last_slot = slot;
        if table == "LocalVariableTable" {
            names::check_field(name, descriptor)?;
            last_slot = slot.saturating_add(matches!(descriptor, "J" | "D").into());
        }
        require!(last_slot < code.max_locals, "Invalid index {slot} in {table}");
    }
    Ok(())
}

fn check_inner_classes(class: &ClassFile, table: Table<4>) -> Checked {
    for [inner, outer, name, _] in table.rows() {
        class_at(class, PoolIndex(inner))?;
        require!(outer == 0 || !class_at(class, PoolIndex(outer))?.starts_with('['), "Outer class is an array class");
        require!(inner != outer, "Class is both outer and inner class");
        if name != 0 {
            utf8_at(class, PoolIndex(name))?;
        }
    }
    class.inner_classes().try_for_each(|inner| flags::check_class(inner.flags, class.major))?;
    let mut rows: Vec<_> = table.rows().collect();
    rows.sort_unstable();
    require!(class.major < 49 || rows.is_sorted_by(|a, b| a < b), "Duplicate entry in InnerClasses attribute");
    Ok(())
}

fn check_bootstrap_methods(contents: &mut Contents) -> Checked {
    let class = contents.class;
    for _ in 0..contents.read(Reader::u16)? {
        let method = contents.read(Reader::index)?;
        require!(
            matches!(class.entry(method), Entry::MethodHandle { .. }),
            "Bootstrap method {} is no method handle",
            method.0
        );
        for argument in contents.read(Reader::table)?.indices() {
            require!(class.loadable_kind(argument).is_some(), "Bootstrap argument {} is not loadable", argument.0);
        }
    }
    Ok(())
}
