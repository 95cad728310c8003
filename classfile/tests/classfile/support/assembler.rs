//! Assembles a `Code` attribute from statements separated by `; ` or new lines.
//!
//! A statement is `label:`, an instruction with its operands, or one of:
//! - `limits STACK LOCALS`, which are otherwise 8 each;
//! - `try START END HANDLER [CLASS]`;
//! - `frame LOCAL... [| STACK...]`, of `top int float double long null this`, `new@LABEL` and class names;
//! - `unset FIELD:TYPE...`, which wraps the next frame in an `early_larval` one;
//! - `bytes BYTE...`.

use super::builder::{Builder, counted, words};
use std::collections::HashMap;

const OPCODES: &str =
    "nop aconst_null iconst_m1 iconst_0 iconst_1 iconst_2 iconst_3 iconst_4 iconst_5 lconst_0 lconst_1
    fconst_0 fconst_1 fconst_2 dconst_0 dconst_1 bipush sipush ldc ldc_w ldc2_w iload lload fload dload aload iload_0
    iload_1 iload_2 iload_3 lload_0 lload_1 lload_2 lload_3 fload_0 fload_1 fload_2 fload_3 dload_0 dload_1 dload_2
    dload_3 aload_0 aload_1 aload_2 aload_3 iaload laload faload daload aaload baload caload saload istore lstore fstore
    dstore astore istore_0 istore_1 istore_2 istore_3 lstore_0 lstore_1 lstore_2 lstore_3 fstore_0 fstore_1 fstore_2
    fstore_3 dstore_0 dstore_1 dstore_2 dstore_3 astore_0 astore_1 astore_2 astore_3 iastore lastore fastore dastore
    aastore bastore castore sastore pop pop2 dup dup_x1 dup_x2 dup2 dup2_x1 dup2_x2 swap iadd ladd fadd dadd isub lsub
    fsub dsub imul lmul fmul dmul idiv ldiv fdiv ddiv irem lrem frem drem ineg lneg fneg dneg ishl lshl ishr lshr iushr
    lushr iand land ior lor ixor lxor iinc i2l i2f i2d l2i l2f l2d f2i f2l f2d d2i d2l d2f i2b i2c i2s lcmp fcmpl fcmpg
    dcmpl dcmpg ifeq ifne iflt ifge ifgt ifle if_icmpeq if_icmpne if_icmplt if_icmpge if_icmpgt if_icmple if_acmpeq
    if_acmpne goto jsr ret tableswitch lookupswitch ireturn lreturn freturn dreturn areturn return getstatic putstatic
    getfield putfield invokevirtual invokespecial invokestatic invokeinterface invokedynamic new newarray anewarray
    arraylength athrow checkcast instanceof monitorenter monitorexit wide multianewarray ifnull ifnonnull goto_w jsr_w";

struct Assembler<'a> {
    class: &'a mut Builder,
    labels: HashMap<&'a str, i32>,
    code: Vec<u8>,
}

pub fn assemble(class: &mut Builder, body: &str) -> Vec<u8> {
    let mut assembler = Assembler { class, labels: HashMap::new(), code: Vec::new() };
    // The first pass only places the labels.
    assembler.pass(body);
    assembler.pass(body)
}

impl<'a> Assembler<'a> {
    fn label(&self, name: &str) -> i32 {
        name.parse().unwrap_or_else(|_| self.labels.get(name).copied().unwrap_or(0))
    }

    fn pass(&mut self, body: &'a str) -> Vec<u8> {
        let (mut limits, mut handlers, mut frames, mut earliest_frame) = ([8, 8], Vec::new(), Vec::new(), 0);
        let mut wrappers = Vec::new();
        self.code.clear();
        for statement in body.lines().flat_map(|line| line.split("; ")) {
            let mut parts: Vec<_> = statement.split_whitespace().collect();
            if let Some(label) = parts.first().and_then(|first| first.strip_suffix(':')) {
                self.labels.insert(label, self.code.len() as i32);
                parts.remove(0);
            }
            match parts[..] {
                [] => {}
                ["limits", stack, locals] => limits = [stack, locals].map(|limit| limit.parse().unwrap()),
                ["try", start, end, handler, ref class @ ..] => {
                    let [start, end, handler] = [start, end, handler].map(|label| self.label(label) as u16);
                    handlers.push(words(&[
                        start,
                        end,
                        handler,
                        class.first().map_or(0, |name| self.class.class(name)),
                    ]));
                }
                ["frame", ref types @ ..] => {
                    let mut halves = types.split(|&word| word == "|");
                    let [locals, stack] = [(); 2].map(|()| self.types(halves.next().unwrap_or_default()));
                    let offset = words(&[self.code.len() as u16 - earliest_frame]);
                    frames.push([std::mem::take(&mut wrappers), vec![255], offset, locals, stack].concat());
                    earliest_frame = self.code.len() as u16 + 1;
                }
                ["unset", ref fields @ ..] => {
                    let fields: Vec<_> = fields.iter().map(|field| words(&[self.class.name_and_type(field)])).collect();
                    wrappers.extend([vec![246], counted(&fields)].concat());
                }
                ["bytes", ref bytes @ ..] => self.code.extend(bytes.iter().map(|byte| byte.parse::<u8>().unwrap())),
                [name, ref operands @ ..] => self.instruction(name, operands),
            }
        }
        let table = (!frames.is_empty()).then(|| self.class.attribute("StackMapTable", &counted(&frames)));
        let length = (self.code.len() as u32).to_be_bytes().to_vec();
        [words(&limits), length, self.code.clone(), counted(&handlers), counted(table.as_slice())].concat()
    }

    fn types(&mut self, names: &[&str]) -> Vec<u8> {
        let encode = |name: &&str| {
            let simple = ["top", "int", "float", "double", "long", "null", "this"].iter().position(|it| it == name);
            match (simple, name.strip_prefix("new@")) {
                (Some(tag), _) => vec![tag as u8],
                (_, Some(label)) => [vec![8], words(&[self.label(label) as u16])].concat(),
                _ => [vec![7], words(&[self.class.class(name)])].concat(),
            }
        };
        counted(&names.iter().map(encode).collect::<Vec<_>>())
    }

    fn instruction(&mut self, name: &str, operands: &[&str]) {
        let opcode = OPCODES.split_whitespace().position(|known| known == name).expect(name) as u8;
        let bci = self.code.len() as i32;
        let number = |text: &str| text.parse::<i64>().expect(name);
        let encoded = match (opcode, operands) {
            (_, [index]) if index.starts_with('#') => words(&[number(&index[1..]) as u16]),
            (17, [value]) => words(&[number(value) as u16]),
            (19, [text]) => {
                let text = self.class.utf8(text);
                words(&[self.class.reference(8, &[text])])
            }
            (20, [value]) => words(&[self.class.constant(5, &number(value).to_be_bytes())]),
            (153..=168 | 198 | 199, [label]) => words(&[(self.label(label) - bci) as u16]),
            (200 | 201, [label]) => (self.label(label) - bci).to_be_bytes().to_vec(),
            // The default, then the numbers and labels of the table as they are encoded.
            (170 | 171, _) => {
                let value = |text: &&str| text.parse().unwrap_or_else(|_| self.label(text) - bci).to_be_bytes();
                vec![0; 3 - bci as usize % 4].into_iter().chain(operands.iter().flat_map(value)).collect()
            }
            (178..=181, [field]) => words(&[self.class.member(9, field)]),
            (182..=184, [method]) => words(&[self.class.member(10, method)]),
            (182..=184, ["interface", method]) => words(&[self.class.member(11, method)]),
            (185, [method, count]) => words(&[self.class.member(11, method), (number(count) as u16) << 8]),
            (187 | 189 | 192 | 193, [class]) => words(&[self.class.class(class)]),
            (197, [class, dimensions]) => [words(&[self.class.class(class)]), vec![number(dimensions) as u8]].concat(),
            _ => operands.iter().map(|operand| number(operand) as u8).collect(),
        };
        self.code.push(opcode);
        self.code.extend(encoded);
    }
}
