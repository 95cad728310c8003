//! Bytecode as text, in the mnemonics of the specification.

use crate::bytecode::{self, Op};
use crate::{Bci, ClassFile, Code, Constant, PoolIndex};

const MNEMONICS: &str = "nop aconst_null iconst_m1 iconst_0 iconst_1 iconst_2 iconst_3 iconst_4 iconst_5 lconst_0 \
    lconst_1 fconst_0 fconst_1 fconst_2 dconst_0 dconst_1 bipush sipush ldc ldc_w ldc2_w iload lload fload dload aload \
    iload_0 iload_1 iload_2 iload_3 lload_0 lload_1 lload_2 lload_3 fload_0 fload_1 fload_2 fload_3 dload_0 dload_1 \
    dload_2 dload_3 aload_0 aload_1 aload_2 aload_3 iaload laload faload daload aaload baload caload saload istore \
    lstore fstore dstore astore istore_0 istore_1 istore_2 istore_3 lstore_0 lstore_1 lstore_2 lstore_3 fstore_0 \
    fstore_1 fstore_2 fstore_3 dstore_0 dstore_1 dstore_2 dstore_3 astore_0 astore_1 astore_2 astore_3 iastore lastore \
    fastore dastore aastore bastore castore sastore pop pop2 dup dup_x1 dup_x2 dup2 dup2_x1 dup2_x2 swap iadd ladd fadd \
    dadd isub lsub fsub dsub imul lmul fmul dmul idiv ldiv fdiv ddiv irem lrem frem drem ineg lneg fneg dneg ishl lshl \
    ishr lshr iushr lushr iand land ior lor ixor lxor iinc i2l i2f i2d l2i l2f l2d f2i f2l f2d d2i d2l d2f i2b i2c i2s \
    lcmp fcmpl fcmpg dcmpl dcmpg ifeq ifne iflt ifge ifgt ifle if_icmpeq if_icmpne if_icmplt if_icmpge if_icmpgt \
    if_icmple if_acmpeq if_acmpne goto jsr ret tableswitch lookupswitch ireturn lreturn freturn dreturn areturn return \
    getstatic putstatic getfield putfield invokevirtual invokespecial invokestatic invokeinterface invokedynamic new \
    newarray anewarray arraylength athrow checkcast instanceof monitorenter monitorexit wide multianewarray ifnull \
    ifnonnull goto_w jsr_w";

impl ClassFile {
    /// Each instruction of one of the class's methods.
    pub fn listing(&self, code: &Code) -> impl Iterator<Item = (Bci, String)> {
        let mnemonics: Vec<&str> = MNEMONICS.split(' ').collect();
        bytecode::operations(code.bytecode).map(move |(bci, op, next)| {
            let name = |at: usize| mnemonics[usize::from(code.bytecode[at])];
            let mnemonic = if name(bci) == "wide" { name(bci + 1) } else { name(bci) };
            let text = match op {
                _ if next == bci + 1 => mnemonic.into(),
                _ => format!("{mnemonic} {}", self.operands(op)),
            };
            (Bci(bci as u16), text)
        })
    }

    fn operands(&self, op: Op) -> String {
        match op {
            Op::Constant(_, bits) => (bits as i32).to_string(),
            Op::Load(_, slot) | Op::Store(_, slot) | Op::Ret(slot) => slot.to_string(),
            Op::Increment(slot, by) => format!("{slot}, {by}"),
            Op::If { target, .. } | Op::Goto(target) | Op::Jsr(target) => target.to_string(),
            Op::Switch(table) => {
                let cases: String = table.cases().map(|(key, target)| format!("{key}: {target}, ")).collect();
                format!("{cases}default: {}", table.default)
            }
            Op::NewPrimitiveArray(element) => format!("{element:?}").to_lowercase(),
            Op::LoadConstant { index, .. }
            | Op::Field(_, index)
            | Op::Invoke { index, .. }
            | Op::New(index)
            | Op::NewReferenceArray(index)
            | Op::NewMultiArray(index, _)
            | Op::CheckCast(index)
            | Op::InstanceOf(index) => self.spell_constant(index),
            _ => String::new(),
        }
    }

    /// A pool entry in a few words. Classes have no package.
    pub fn spell_constant(&self, index: PoolIndex) -> String {
        let simple = |name: &str| name.rsplit('/').next().unwrap_or(name).to_owned();
        match self.constant(index) {
            Some(Constant::Integer(number)) => number.to_string(),
            Some(Constant::Long(number)) => format!("{number}L"),
            Some(Constant::Float(number)) => format!("{number:?}f"),
            Some(Constant::Double(number)) => format!("{number:?}"),
            Some(Constant::String(text)) => format!("{:?}", self.utf8(text)),
            Some(Constant::Class(name)) if !name.starts_with('[') => simple(name),
            Some(Constant::Class(name) | Constant::MethodType(name)) => name.into(),
            Some(Constant::Field(member) | Constant::Method(member)) => {
                format!("{}.{}", simple(self.class_name(member.class)), member.name)
            }
            Some(Constant::Dynamic { name, .. } | Constant::InvokeDynamic { name, .. }) => name.into(),
            _ => index.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_opcode_has_its_mnemonic() {
        let mnemonics: Vec<_> = super::MNEMONICS.split(' ').collect();
        assert_eq!(
            [0x2a, 0x84, 0xb6, 0xc9].map(|opcode| mnemonics[opcode]),
            ["aload_0", "iinc", "invokevirtual", "jsr_w"]
        );
    }
}
