//! Ties a class to a class of hooks, whose static methods do the real work.
//!
//! No instruction moves and the code that is added has no branches, so stack maps and line numbers stay right.

use crate::bytecode::{self, FieldAccess, Op};
use crate::class::parse_members;
use crate::reader::Reader;
use crate::{AccessFlags, ClassFile, Error, InvokeKind, Kind, Trust, descriptor};

#[derive(Clone, Copy, Debug)]
pub enum Edit {
    /// Adds a public method that passes its receiver, if any, and its arguments to the hook of the same name.
    Add { is_static: bool, name: &'static str, descriptor: &'static str, signature: Option<&'static str> },
    /// Adds the field of an enum's constant. A hook must set it.
    AddConstant { name: &'static str },
    /// Replaces each use with a call of the hook of the member's name, which takes the same operands.
    Redirect(Use),
    /// After each use, shows one reference to `void hook(Object)`.
    Observe { member: Use, subject: Observed, hook: &'static str },
    /// Passes the result of each use through `T hook(T)`.
    Filter { member: Use, hook: &'static str },
}

/// The instructions of one kind that name a member, whatever its class and descriptor.
#[derive(Clone, Copy, Debug)]
pub enum Use {
    VirtualCall(&'static str),
    StaticCall(&'static str),
    Load(&'static str),
    Store(&'static str),
}

impl Use {
    fn name(self) -> &'static str {
        let (Self::VirtualCall(name) | Self::StaticCall(name) | Self::Load(name) | Self::Store(name)) = self;
        name
    }

    /// If `op` is such a use, the descriptor of a static method with the same effect on the stack.
    fn effect_of(self, op: Op, class: &ClassFile) -> Option<String> {
        let (Op::Invoke { index, .. } | Op::Field(_, index)) = op else { return None };
        let member = Some(class.member_ref(index)).filter(|member| member.name == self.name())?;
        let (owner, descriptor) = (class.class_name(member.class), member.descriptor);
        match (self, op) {
            (Self::VirtualCall(_), Op::Invoke { kind: InvokeKind::Virtual, .. }) => {
                Some(with_receiver(owner, descriptor))
            }
            (Self::StaticCall(_), Op::Invoke { kind: InvokeKind::Static, .. }) => Some(descriptor.to_owned()),
            (Self::Load(_), Op::Field(FieldAccess::GetField, _)) => Some(format!("(L{owner};){descriptor}")),
            (Self::Store(_), Op::Field(FieldAccess::PutField, _)) => Some(format!("(L{owner};{descriptor})V")),
            _ => None,
        }
    }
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
    let (pool, fields, methods) = Default::default();
    let mut editor = Editor { class, hooks, bytes: bytes.into(), pool, pool_len: class.pool_len(), fields, methods };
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
    /// The new members.
    fields: Vec<Vec<u8>>,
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
            Edit::AddConstant { name } => {
                let flags = AccessFlags::PUBLIC | AccessFlags::STATIC | AccessFlags::FINAL | AccessFlags::ENUM;
                let descriptor = format!("L{};", self.class.name());
                let field = [flags.bits().to_be_bytes(), self.utf8(name), self.utf8(&descriptor), word(0)];
                self.fields.push(field.concat());
            }
            Edit::Redirect(member) => {
                self.replace_uses(member, |editor, _, effect| editor.call(editor.hooks, member.name(), effect));
            }
            Edit::Observe { member, subject, hook } => self.follow_uses(member, |editor, effect| {
                let subject = match subject {
                    Observed::Result => vec![DUP],
                    Observed::Operand(position) => load_parameters(effect)[position].into(),
                };
                [subject, editor.call(editor.hooks, hook, "(Ljava/lang/Object;)V").into()].concat()
            }),
            Edit::Filter { member, hook } => self.follow_uses(member, |editor, effect| {
                let result = descriptor::result(effect);
                editor.call(editor.hooks, hook, &format!("({result}){result}")).into()
            }),
        }
    }

    /// Moves each use into a new method, where the code that `sequel` gives for its effect comes after it.
    fn follow_uses(&mut self, member: Use, sequel: impl Fn(&mut Self, &str) -> Vec<u8>) {
        self.replace_uses(member, |editor, original, effect| {
            let body = [original, &sequel(editor, effect)].concat();
            let name = format!("{}${}", member.name(), editor.methods.len());
            // Stack traces leave out a method with this annotation.
            let hidden = [word(1), editor.utf8("Ljdk/internal/vm/annotation/Hidden;"), word(0)];
            let hidden = editor.attribute("RuntimeVisibleAnnotations", hidden.as_flattened());
            let flags = AccessFlags::PRIVATE | AccessFlags::STATIC | AccessFlags::SYNTHETIC;
            editor.add_method(flags, &name, effect, &body, Some(hidden));
            editor.call(editor.class.name(), &name, effect)
        });
    }

    /// `replace` gets each instruction and its [effect](Use::effect_of).
    fn replace_uses(&mut self, member: Use, mut replace: impl FnMut(&mut Self, &[u8], &str) -> [u8; 3]) {
        let class = self.class;
        for code in class.methods.iter().filter_map(|method| class.code(method)) {
            let start = self.bytes.len() - class.bytes_beyond(code.bytecode) - code.bytecode.len();
            for (bci, op, next) in bytecode::operations(code.bytecode) {
                if let Some(effect) = member.effect_of(op, class) {
                    let replacement = replace(self, &code.bytecode[bci..next], &effect);
                    self.bytes[start + bci..start + next].copy_from_slice(&replacement);
                }
            }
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
        let mut edited = self.bytes[..POOL_COUNT].to_vec();
        edited.extend(u16::try_from(self.pool_len).ok()?.to_be_bytes());
        edited.extend([&self.bytes[POOL_COUNT + 2..pool_end], &self.pool].concat());
        let position = |reader: &Reader| self.bytes.len() - reader.rest.len();
        edited.extend(&self.bytes[pool_end..position(&reader)]);
        for added in [&self.fields, &self.methods] {
            let first = position(&reader) + 2;
            let count = parse_members(&mut reader, AccessFlags::empty())?.len() + added.len();
            edited.extend(u16::try_from(count).ok()?.to_be_bytes());
            edited.extend([&self.bytes[first..position(&reader)], &added.concat()].concat());
        }
        edited.extend(reader.rest);
        Some(edited.into())
    }
}
