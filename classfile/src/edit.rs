//! Ties a class to a class of hooks, whose static methods do the real work.
//!
//! No instruction moves and the code that is added has no branches, so stack maps and line numbers stay right.

use crate::bytecode::{self, FieldAccess, Op};
use crate::class::parse_members;
use crate::reader::Reader;
use crate::{AccessFlags, ClassFile, Error, InvokeKind, Kind, PoolIndex, Trust, descriptor};

#[derive(Clone, Copy, Debug)]
pub enum Edit {
    /// Adds a public method that passes its receiver, if any, and its arguments to the hook of the same name.
    Add { is_static: bool, name: &'static str, descriptor: &'static str, signature: Option<&'static str> },
    /// Sends virtual calls of the methods so named to the hooks so named, which also take the receiver.
    Redirect { method: &'static str },
    /// After each virtual call of the methods so named, or store to the field, shows one reference to
    /// `void hook(Object)`.
    Observe { member: &'static str, subject: Observed, hook: &'static str },
}

#[derive(Clone, Copy, Debug)]
pub enum Observed {
    Result,
    /// The receiver is operand 0.
    Operand(usize),
}

const DUP: u8 = 89;
const INVOKE_STATIC: u8 = 184;
const RETURN: u8 = 177;
/// The first opcodes of two families, each in the order of [`family_member`].
const LOAD: u8 = 21;
const RETURN_VALUE: u8 = 172;

fn family_member(family: u8, kind: Kind) -> u8 {
    match kind {
        Kind::Int => family,
        Kind::Long => family + 1,
        Kind::Float => family + 2,
        Kind::Double => family + 3,
        Kind::Ref => family + 4,
    }
}

/// The class file with the edits made. Its constant pool must have room for a few more entries.
pub fn apply(bytes: &[u8], hooks: &str, edits: &[Edit]) -> Result<Box<[u8]>, Error> {
    let class = &ClassFile::parse(bytes.into(), Trust::Trusted)?;
    let mut editor =
        Editor { class, hooks, bytes: bytes.into(), pool: Vec::new(), pool_len: class.pool_len(), methods: Vec::new() };
    edits.iter().for_each(|&edit| editor.edit(edit));
    editor.finish().ok_or_else(|| Error::format(format!("No room to extend class file {}", class.name())))
}

struct Editor<'a> {
    class: &'a ClassFile,
    hooks: &'a str,
    /// The original file, with instructions replaced.
    bytes: Vec<u8>,
    /// The new entries.
    pool: Vec<u8>,
    pool_len: usize,
    /// The new methods.
    methods: Vec<Vec<u8>>,
}

type Word = [u8; 2];

fn word(value: usize) -> Word {
    (value as u16).to_be_bytes()
}

/// Loads each parameter of a static method.
fn load_parameters(descriptor: &str) -> Vec<[u8; 2]> {
    let load = |slot: &mut usize, kind: Kind| {
        Some([family_member(LOAD, kind), std::mem::replace(slot, *slot + kind.slots()) as u8])
    };
    descriptor::parameter_kinds(descriptor).scan(0, load).collect()
}

fn with_receiver(class: &str, descriptor: &str) -> String {
    format!("(L{class};{}", &descriptor[1..])
}

impl Editor<'_> {
    fn edit(&mut self, edit: Edit) {
        match edit {
            Edit::Add { is_static, name, descriptor, signature } => {
                let (flags, full) = match is_static {
                    true => (AccessFlags::PUBLIC | AccessFlags::STATIC, descriptor.to_owned()),
                    false => (AccessFlags::PUBLIC, with_receiver(self.class.name(), descriptor)),
                };
                let call = self.call(self.hooks, name, &full);
                let signature = signature.map(|signature| {
                    let text = self.utf8(signature);
                    self.attribute("Signature", &text)
                });
                self.add_method(flags, name, descriptor, &call, signature);
            }
            Edit::Redirect { method } => {
                self.replace_uses(method, |editor, _, descriptor| editor.call(editor.hooks, method, descriptor));
            }
            Edit::Observe { member, subject, hook } => self.replace_uses(member, |editor, original, descriptor| {
                let subject = match subject {
                    Observed::Result => vec![DUP],
                    Observed::Operand(position) => load_parameters(descriptor)[position].into(),
                };
                let body = [original, &subject, &editor.call(editor.hooks, hook, "(Ljava/lang/Object;)V")].concat();
                let name = format!("{member}${}", editor.methods.len());
                // Stack traces leave out a method with this annotation.
                let hidden = [word(1), editor.utf8("Ljdk/internal/vm/annotation/Hidden;"), word(0)];
                let hidden = editor.attribute("RuntimeVisibleAnnotations", hidden.as_flattened());
                let flags = AccessFlags::PRIVATE | AccessFlags::STATIC | AccessFlags::SYNTHETIC;
                editor.add_method(flags, &name, descriptor, &body, Some(hidden));
                editor.call(editor.class.name(), &name, descriptor)
            }),
        }
    }

    /// `replace` gets each instruction, and the descriptor of a static method with the same effect on the stack.
    fn replace_uses(&mut self, name: &str, mut replace: impl FnMut(&mut Self, &[u8], &str) -> [u8; 3]) {
        let class = self.class;
        for code in class.methods.iter().filter_map(|method| class.code(method)) {
            let start = self.bytes.len() - class.bytes_beyond(code.bytecode) - code.bytecode.len();
            for (bci, op, next) in bytecode::operations(code.bytecode) {
                let (Op::Invoke { kind: InvokeKind::Virtual, index, .. } | Op::Field(FieldAccess::PutField, index)) =
                    op
                else {
                    continue;
                };
                if class.member_ref(index).name == name {
                    let replacement = replace(self, &code.bytecode[bci..next], &self.as_static(index));
                    self.bytes[start + bci..start + next].copy_from_slice(&replacement);
                }
            }
        }
    }

    fn as_static(&self, member: PoolIndex) -> String {
        let member = self.class.member_ref(member);
        let owner = self.class.class_name(member.class);
        match member.descriptor {
            method if method.starts_with('(') => with_receiver(owner, method),
            field => format!("(L{owner};{field})V"),
        }
    }

    fn constant(&mut self, tag: u8, parts: &[&[u8]]) -> Word {
        self.pool.push(tag);
        self.pool.extend(parts.concat());
        self.pool_len += 1;
        word(self.pool_len - 1)
    }

    fn utf8(&mut self, ascii: &str) -> Word {
        self.constant(1, &[&word(ascii.len()), ascii.as_bytes()])
    }

    fn call(&mut self, class: &str, name: &str, descriptor: &str) -> [u8; 3] {
        let [class, name, descriptor] = [class, name, descriptor].map(|text| self.utf8(text));
        let (class, signature) = (self.constant(7, &[&class]), self.constant(12, &[&name, &descriptor]));
        let [high, low] = self.constant(10, &[&class, &signature]);
        [INVOKE_STATIC, high, low]
    }

    fn attribute(&mut self, name: &str, contents: &[u8]) -> Vec<u8> {
        [&self.utf8(name)[..], &(contents.len() as u32).to_be_bytes(), contents].concat()
    }

    /// The method loads its parameters, runs `body` and returns what that leaves.
    fn add_method(&mut self, flags: AccessFlags, name: &str, descriptor: &str, body: &[u8], extra: Option<Vec<u8>>) {
        let full = match flags.contains(AccessFlags::STATIC) {
            true => descriptor.to_owned(),
            false => with_receiver(self.class.name(), descriptor),
        };
        let result = descriptor::basic_type(descriptor::result(descriptor));
        let exit = result.map_or(RETURN, |ty| family_member(RETURN_VALUE, ty.kind()));
        let bytecode = [load_parameters(&full).as_flattened(), body, &[exit]].concat();
        let slots = descriptor::parameter_slots(&full);
        let limits = [word(slots + 3), word(slots), word(0), word(bytecode.len())];
        let code = self.attribute("Code", &[limits.as_flattened(), &bytecode, &word(0), &word(0)].concat());
        let header = [flags.bits().to_be_bytes(), self.utf8(name), self.utf8(descriptor), word(1 + extra.iter().len())];
        self.methods.push([header.as_flattened(), &code, &extra.unwrap_or_default()].concat());
    }

    fn finish(self) -> Option<Box<[u8]>> {
        const POOL_COUNT: usize = 8;
        // The flags, the class and its superclass lie between the pool and the body.
        let pool_end = self.bytes.len() - self.class.body.len() - 6;
        let mut reader = Reader::new(&self.class.body);
        reader.table::<1>()?;
        parse_members(&mut reader, 0)?;
        let method_count = self.bytes.len() - reader.rest.len();
        parse_members(&mut reader, 0)?;
        let methods_end = self.bytes.len() - reader.rest.len();
        let parts: [&[u8]; _] = [
            &self.bytes[..POOL_COUNT],
            &u16::try_from(self.pool_len).ok()?.to_be_bytes(),
            &self.bytes[POOL_COUNT + 2..pool_end],
            &self.pool,
            &self.bytes[pool_end..method_count],
            &u16::try_from(self.class.methods.len() + self.methods.len()).ok()?.to_be_bytes(),
            &self.bytes[method_count + 2..methods_end],
            &self.methods.concat(),
            &self.bytes[methods_end..],
        ];
        Some(parts.concat().into())
    }
}
