//! Writes class files, legal or not.

use super::assembler;
use std::collections::HashMap;

/// A class, which is `p/T` unless it is given another name.
pub struct Builder {
    pub major: u16,
    pub minor: u16,
    pub flags: u16,
    pub name: &'static str,
    pub superclass: &'static str,
    pub interfaces: Vec<&'static str>,
    pub attributes: Vec<Vec<u8>>,
    pool: Vec<Vec<u8>>,
    known: HashMap<Vec<u8>, u16>,
    fields: Vec<Vec<u8>>,
    methods: Vec<Vec<u8>>,
}

/// A header such as `static f(I)V`, and a body for the [`assembler`].
pub struct Method<'a>(pub &'a str, pub &'a str);

pub fn words(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

pub fn counted(items: &[Vec<u8>]) -> Vec<u8> {
    [words(&[items.len() as u16]), items.concat()].concat()
}

impl Builder {
    pub fn new(major: u16) -> Self {
        Self {
            major,
            minor: 0,
            flags: 0x21,
            name: "p/T",
            superclass: "java/lang/Object",
            interfaces: Vec::new(),
            attributes: Vec::new(),
            pool: Vec::new(),
            known: HashMap::new(),
            fields: Vec::new(),
            methods: Vec::new(),
        }
    }

    /// A JEP 401 file. The flags 0x10, 0x400 and 0x20 make a value class, an abstract one and an identity class.
    pub fn preview(name: &'static str, flags: u16) -> Self {
        Self { name, flags, minor: 0xffff, ..Self::new(72) }
    }

    pub fn constant(&mut self, tag: u8, contents: &[u8]) -> u16 {
        *self.known.entry([&[tag], contents].concat()).or_insert_with_key(|entry| {
            self.pool.push(entry.clone());
            let index = self.pool.len() as u16;
            self.pool.extend(matches!(tag, 5 | 6).then(Vec::new));
            index
        })
    }

    pub fn reference(&mut self, tag: u8, indices: &[u16]) -> u16 {
        self.constant(tag, &words(indices))
    }

    pub fn utf8(&mut self, text: impl AsRef<[u8]>) -> u16 {
        self.constant(1, &[&words(&[text.as_ref().len() as u16]), text.as_ref()].concat())
    }

    pub fn class(&mut self, name: &str) -> u16 {
        let name = self.utf8(name);
        self.reference(7, &[name])
    }

    /// `Owner.field:I` or `Owner.method()V`.
    pub fn member(&mut self, tag: u8, text: &str) -> u16 {
        let (owner, rest) = text.split_once('.').unwrap();
        let (owner, signature) = (self.class(owner), self.name_and_type(rest));
        self.reference(tag, &[owner, signature])
    }

    pub fn name_and_type(&mut self, text: &str) -> u16 {
        let signature = self.signature(text);
        self.reference(12, &signature)
    }

    /// The attribute that holds one annotation with no elements.
    pub fn annotation(&mut self, descriptor: &str) -> Vec<u8> {
        let contents = words(&[1, self.utf8(descriptor), 0]);
        self.attribute("RuntimeVisibleAnnotations", &contents)
    }

    fn signature(&mut self, text: &str) -> [u16; 2] {
        let (name, descriptor) = text.split_at(text.find([':', '(']).unwrap());
        [self.utf8(name), self.utf8(descriptor.trim_start_matches(':'))]
    }

    pub fn attribute(&mut self, name: &str, contents: &[u8]) -> Vec<u8> {
        [&words(&[self.utf8(name)])[..], &(contents.len() as u32).to_be_bytes(), contents].concat()
    }

    pub fn class_attribute(&mut self, name: &str, contents: &[u16]) {
        let attribute = self.attribute(name, &words(contents));
        self.attributes.push(attribute);
    }

    /// Adds `static f:I` to the fields, or `static f()V` to the methods.
    pub fn declare(&mut self, header: &str, attributes: &[Vec<u8>]) {
        const FLAGS: &str =
            "public private protected static final synchronized volatile transient native - abstract strict";
        let (modifiers, signature) = header.rsplit_once(' ').unwrap_or(("", header));
        let bit = |word| 1 << FLAGS.split(' ').position(|flag| flag == word).unwrap();
        let [name, descriptor] = self.signature(signature);
        let member = [words(&[modifiers.split_whitespace().map(bit).sum(), name, descriptor]), counted(attributes)];
        if signature.contains(':') { &mut self.fields } else { &mut self.methods }.push(member.concat());
    }

    pub fn define(&mut self, Method(header, body): Method) {
        let code = assembler::assemble(self, body);
        let code = self.attribute("Code", &code);
        self.declare(header, &[code]);
    }

    pub fn with(mut self, method: Method) -> Vec<u8> {
        self.define(method);
        self.finish()
    }

    pub fn finish(mut self) -> Vec<u8> {
        let header = [self.flags, self.class(self.name), self.class(self.superclass)];
        let interfaces: Vec<_> = self.interfaces.clone().iter().map(|name| words(&[self.class(name)])).collect();
        let start = words(&[0xcafe, 0xbabe, self.minor, self.major, self.pool.len() as u16 + 1]);
        let lists = [interfaces, self.fields, self.methods, self.attributes].map(|list| counted(&list));
        [start, self.pool.concat(), words(&header), lists.concat()].concat()
    }
}
