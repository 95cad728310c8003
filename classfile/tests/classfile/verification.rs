//! Tables of code that the verifier must refuse or accept.
//!
//! `p/T` extends `java/util/AbstractList`, whose `modCount`, `removeRange` and constructor are protected.

use crate::support::{Builder, Method, World, check_decoded, image_classes, parse};
use flatjvm_classfile::{ErrorKind, verify};
use std::sync::LazyLock;

const INFERRED: u16 = 49;
const CHECKED: u16 = 69;

pub fn world() -> &'static World {
    static WORLD: LazyLock<World> =
        LazyLock::new(|| World::new(&image_classes("/java.base/java/(lang|util|io)/.*class")));
    &WORLD
}

/// `{O}`, `{S}` and `{L}` abbreviate `Object`, `String` and the superclass.
fn build(major: u16, header: &str, body: &str) -> Vec<u8> {
    let expand = |text: &str| {
        text.replace("{O}", "java/lang/Object")
            .replace("{S}", "java/lang/String")
            .replace("{L}", "java/util/AbstractList")
    };
    let mut class = Builder::new(major);
    class.superclass = "java/util/AbstractList";
    class.declare("x:I", &[]);
    class.with(Method(&expand(header), &expand(body)))
}

/// The method's header and body, and how the message starts.
type Refusal = (&'static str, &'static str, &'static str);

const STACK: &str = "Bad type on operand stack";
const LOCAL: &str = "Bad local variable type";
const PROTECTED: &str = "Bad access to protected data";
const POOL: &str = "Illegal type at constant pool entry";
const FRAMES: &str = "Inconsistent stackmap frames";

#[rustfmt::skip]
const ALWAYS_REFUSED: &[Refusal] = &[
    // The shape of the code.
    ("static f()V", "bytes 202", "Bad instruction"),
    ("static f()V", "bytes 17 0", "Bad instruction"),
    ("static f()V", "bytes 196 0 0 0; return", "Bad instruction"),
    ("static f()V", "iconst_0; newarray 12; return", "Bad instruction"),
    ("static f()V", "iconst_0; tableswitch a 1 0; a: return", "Bad instruction"),
    ("static f()V", "iconst_0; tableswitch a -2147483648 2147483647; a: return", "Bad instruction"),
    ("static f()V", "iconst_0; lookupswitch a 2 5 a 5 a; a: frame; return", "Bad lookupswitch"),
    ("static f()V", "nop", "Control flow falls through code end"),
    ("static f()V", "goto 1", "Illegal target"),
    ("static f()V", "goto -1", "Illegal target"),
    ("static f()V", "goto end; end:", "Illegal target"),
    ("static f()V", "sipush 1; return; try 1 3 3", "Illegal exception table range"),
    ("static f()V", "sipush 1; return; try 0 3 1", "Illegal exception table handler"),
    ("static f()V", "nop; h: return; try 0 1 h {S}", "Catch type is not a subclass of Throwable"),
    // The stack.
    ("static f()V", "pop; return", "Operand stack underflow"),
    ("static f()V", "limits 1 0; lconst_0; return", "Operand stack overflow"),
    ("static f()V", "limits 0 0; nop; h: return; try 0 1 h", "Operand stack overflow"),
    ("static f()V", "lconst_0; pop; return", "Attempt to split"),
    ("static f()V", "lconst_0; dup; return", "Attempt to split"),
    ("static f()V", "lconst_0; iconst_0; swap; return", "Attempt to split"),
    ("static f()V", "lconst_0; iconst_0; dup_x1; return", "Attempt to split"),
    ("static f()V", "lconst_0; iconst_0; dup2; return", "Attempt to split"),
    ("static f()V", "iconst_0; fconst_0; iadd; return", STACK),
    ("static f()V", "iconst_0; iconst_0; l2i; return", STACK),
    ("static f()V", "dconst_0; lneg; return", STACK),
    ("static f()V", "lconst_0; lconst_0; lshl; return", STACK),
    ("static f()V", "aconst_null; ifeq a; a: frame; return", STACK),
    ("static f()V", "iconst_0; ifnull a; a: frame; return", STACK),
    ("static f()V", "iconst_0; monitorenter; return", STACK),
    ("static f()V", "iconst_0; checkcast {S}; return", STACK),
    ("static f()V", "ldc_w text; athrow", STACK),
    // Locals.
    ("static f()V", "iload_0; return", LOCAL),
    ("static f(I)V", "aload_0; return", LOCAL),
    ("static f(F)V", "iinc 0 1; return", LOCAL),
    ("static f(J)V", "iload_1; return", LOCAL),
    ("static f(J)V", "iconst_0; istore_1; lload_0; return", LOCAL),
    ("static f(II)V", "lconst_0; lstore_0; iload_1; return", LOCAL),
    ("static f()V", "iconst_0; astore_0; return", STACK),
    ("static f()V", "lconst_0; lstore 7; return", "Illegal local variable number"),
    // Returns.
    ("static f()I", "return", "Bad return type"),
    ("static f()V", "iconst_0; ireturn", "Bad return type"),
    ("static f()L{O};", "iconst_0; ireturn", "Bad return type"),
    ("static f(L{O};)L{S};", "aload_0; areturn", STACK),
    // Arrays.
    ("static f([F)V", "aload_0; iconst_0; iaload; return", STACK),
    ("static f([C)V", "aload_0; iconst_0; baload; return", STACK),
    ("static f([I)V", "aload_0; iconst_0; aaload; return", STACK),
    ("static f([[I)V", "aload_0; iconst_0; iconst_0; iastore; return", STACK),
    ("static f([L{O};)V", "aload_0; iconst_0; iconst_0; aastore; return", STACK),
    ("static f(L{O};)V", "aload_0; arraylength; return", STACK),
    ("static f([I)[L{O};", "aload_0; areturn", STACK),
    ("static f([B)[Z", "aload_0; areturn", STACK),
    ("static f([L{O};)[L{S};", "aload_0; areturn", STACK),
    ("static f([I)Ljava/lang/Runnable;", "aload_0; areturn", STACK),
    ("static f()V", "iconst_0; iconst_0; multianewarray [I 2; return", "Illegal dimension"),
    ("static f()V", "multianewarray [I 0; return", "Illegal dimension"),
    ("static f()V", "new [I; return", "Illegal new"),
    // Constants and members.
    ("static f()V", "ldc_w #1; return", "Invalid type in ldc"),
    ("static f()V", "ldc2_w 1; ldc_w #3; return", "Invalid type in ldc"),
    ("static f()V", "new #999; return", POOL),
    ("static f()V", "getstatic #1; return", POOL),
    ("static f()V", "aconst_null; invokevirtual interface p/I.g()V; return", POOL),
    ("static f()V", "aconst_null; invokeinterface p/I.g()V 2; return", "Inconsistent args count"),
    ("static f()V", "invokestatic p/T.<init>()V; return", "Illegal call to internal method"),
    ("static f(L{S};)V", "aload_0; getfield p/T.x:I; return", STACK),
    ("f()V", "aload_0; fconst_0; putfield p/T.x:I; return", STACK),
    ("f()V", "aload_0; invokestatic p/T.g(L{S};)V; return", STACK),
    ("f()V", "aload_0; invokevirtual {S}.length()I; return", STACK),
    ("f(L{L};)V", "aload_1; invokespecial {L}.clear()V; return", STACK),
    ("f()V", "aload_0; invokespecial {S}.length()I; return", "Bad invokespecial"),
    ("f(L{L};)V", "aload_1; getfield {L}.modCount:I; return", PROTECTED),
    ("f(L{L};)V", "aload_1; iconst_0; putfield {L}.modCount:I; return", PROTECTED),
    ("f(L{S};)V", "aload_1; invokevirtual {O}.finalize()V; return", PROTECTED),
    ("f()V", "new {L}; invokespecial {L}.<init>()V; return", PROTECTED),
    // Construction.
    ("static f()L{O};", "new {O}; areturn", STACK),
    ("static f()V", "new p/T; getfield p/T.x:I; return", STACK),
    ("static f()V", "new p/T; iconst_0; putfield p/T.x:I; return", STACK),
    ("static f()V", "new p/T; checkcast p/T; return", STACK),
    ("static f()V", "new p/T; invokespecial {O}.<init>()V; return", "Call to wrong <init>"),
    ("static f()V", "new {O}; dup; invokespecial {O}.<init>()V; invokespecial {O}.<init>()V; return", "Bad operand type"),
    ("<init>()V", "return", "Constructor must call"),
    ("<init>()V", "aload_0; invokespecial {O}.<init>()V; return", "Bad <init> method call"),
    ("<init>()V", "aload_0; invokevirtual p/T.g()V; return", STACK),
    ("<init>()V", "aload_0; iconst_0; putfield p/T.modCount:I; return", STACK),
];

#[rustfmt::skip]
const REFUSED_BY_CHECKING: &[Refusal] = &[
    ("static f()V", "goto a; a: return", "Expecting a stackmap frame"),
    ("static f()V", "nop; return; h: athrow; try 0 1 h", "Expecting a stackmap frame"),
    ("static f()V", "return; return", "Expecting a stack map frame"),
    ("static f()V", "return; frame; pop; return", "Operand stack underflow"),
    ("static f()V", "bytes 16; frame; bytes 0; return", "StackMapTable error: bad offset"),
    ("static f()V", "jsr a; a: frame | top; return", "Bad instruction"),
    ("static f(I)V", "nop; frame {O}; return", FRAMES),
    ("static f(L{O};)V", "goto a; a: frame {S}; return", FRAMES),
    ("static f()V", "iconst_0; goto a; a: frame; return", FRAMES),
    ("static f()V", "iconst_0; goto a; a: frame | top; pop; return", STACK),
    ("static f(J)V", "iconst_0; istore_1; frame long; return", FRAMES),
    ("static f(I)V", "a: fconst_0; fstore_0; b: nop; c: return; h: frame int | {O}; return; try a c h", FRAMES),
    ("static f()V", "nop; return; h: frame | java/lang/Error; athrow; try 0 1 h", FRAMES),
    ("<init>()V", "goto a; a: frame; return", FRAMES),
    ("<init>()V", "aload_0; invokespecial {L}.<init>()V; e: return; h: frame this | {O}; goto h; try 0 e h", FRAMES),
    ("<init>()V", "aload_0; invokespecial {L}.<init>()V; e: return; h: frame | {O}; return; try 0 e h", FRAMES),
    ("static f()V", "return; a: frame | new@a; new {O}; return", "Uninitialized object exists"),
    ("static f()V", "return; a: frame new@a; new {O}; aload_0; return", LOCAL),
    ("f()V", "aload_0; invokespecial interface java/util/List.clear()V; return", "Bad invokespecial"),
];

#[rustfmt::skip]
const REFUSED_BY_INFERENCE: &[Refusal] = &[
    ("static f()V", "a: iconst_0; goto a", "Inconsistent stack height"),
    ("static f(I)V", "iconst_0; iload_0; ifeq a; pop; aconst_null; a: return", "Mismatched stack types"),
    ("static f(I)V", "iload_0; ifeq a; aconst_null; astore_0; a: aload_0; return", LOCAL),
    ("static f(I)V", "a: iload_0; pop; fconst_0; fstore_0; goto a", LOCAL),
    ("f(I)L{S};", "ldc_w text; iload_1; ifeq a; pop; aload_0; a: areturn", STACK),
    ("static f([I[FI)V", "aload_0; iload_2; ifeq a; pop; aload_1; a: iconst_0; iaload; return", STACK),
    ("static f(I)V", "a: fconst_0; fstore_0; nop; b: return; h: iload_0; return; try a b h", LOCAL),
    ("<init>(I)V", "iload_1; ifeq a; aload_0; invokespecial {L}.<init>()V; a: return", "Constructor must call"),
    ("<init>()V", "aload_0; invokespecial {L}.<init>()V; e: return; h: return; try 0 e h", "Constructor must call"),
    ("static f()V", "new {O}; astore_0; s: aload_0; invokespecial {O}.<init>()V; e: return; h: aload_0; return; try s e h", LOCAL),
    ("static f()V", "invokestatic interface p/I.g()V; return", POOL),
    ("static f(I)V", "ret 0", LOCAL),
    ("static f()V", "jsr s; return; s: astore_0; aload_0; return", LOCAL),
    ("static f()V", "jsr s; return; s: areturn", "Bad return type"),
    ("static f()V", "jsr s; return; s: ifnull a; a: return", STACK),
    ("static f(I)V", "jsr s; iload_0; return; s: astore_1; aconst_null; astore_0; ret 1", LOCAL),
    ("static f()V", "s: jsr s", "Operand stack overflow"),
    ("static f()V", "goto a; s: astore_0; ret 0; a: jsr s", "Control flow falls through code end"),
];

/// Near misses of the refusals.
#[rustfmt::skip]
const ALWAYS_ACCEPTED: &[(&str, &str)] = &[
    ("static f(L{S};)Ljava/lang/Runnable;", "aload_0; areturn"),
    ("static f([[I)[Ljava/lang/Cloneable;", "aload_0; areturn"),
    ("static f([Lp/T;)[L{L};", "aload_0; areturn"),
    ("static f([Z)I", "aload_0; iconst_0; baload; ireturn"),
    ("static f()L{S};", "aconst_null; iconst_0; aaload; areturn"),
    ("static f(J)I", "iconst_0; istore_1; iload_1; ireturn"),
    ("f([I)V", "aload_1; invokevirtual {O}.clone()L{O};\n return"),
    ("f(Lp/T;)V", "aload_1; getfield {L}.modCount:I; return"),
    ("f()V", "aload_0; invokespecial {O}.hashCode()I; return"),
    ("<init>()V", "aload_0; iconst_0; putfield p/T.x:I; aload_0; invokespecial {L}.<init>()V; return"),
    ("static f()L{O};", "a: new {O}; astore_0; goto b; b: frame new@a; aload_0; invokespecial {O}.<init>()V; aload_0; areturn"),
    ("static f(I)V", "a: fconst_0; fstore_0; b: return; h: frame int | {O}; iload_0; return; try a b h"),
    ("f(Ljava/util/Vector;I)L{L};", "aload_0; iload_2; ifeq a; pop; aload_1; a: frame | {L}; areturn"),
    ("static f([[I[[FI)I", "aload_0; iload_2; ifeq a; pop; aload_1; a: frame | [L{O};\n iconst_0; aaload; instanceof [I; ireturn"),
];

pub fn accepted_classes() -> impl Iterator<Item = Vec<u8>> {
    ALWAYS_ACCEPTED.iter().flat_map(|(header, body)| [INFERRED, CHECKED].map(|major| build(major, header, body)))
}

fn assert_refused(major: u16, table: &[Refusal]) {
    for (header, body, expected) in table {
        let error = world().verify(&parse(&build(major, header, body))).expect_err(body);
        assert!(error.kind == ErrorKind::Verify && error.message.starts_with(expected), "{major}: {body}: {error}");
    }
}

#[test]
fn type_checking_refuses_ill_typed_code() {
    assert_refused(CHECKED, ALWAYS_REFUSED);
    assert_refused(CHECKED, REFUSED_BY_CHECKING);
}

#[test]
fn inference_refuses_ill_typed_code() {
    assert_refused(INFERRED, ALWAYS_REFUSED);
    assert_refused(INFERRED, REFUSED_BY_INFERENCE);
    assert_refused(50, REFUSED_BY_INFERENCE);
}

#[test]
fn well_typed_code_is_accepted() {
    for class in accepted_classes().map(|bytes| parse(&bytes)) {
        world().verify(&class).unwrap();
        check_decoded(&class, &class.methods[0], &class.decode(&class.methods[0]).unwrap());
    }
}

#[test]
fn only_version_50_falls_back_to_inference() {
    let verdict = |major| world().verify(&parse(&build(major, "static f()V", "goto a; a: return")));
    assert_eq!([49, 50, 51].map(|major| verdict(major).is_ok()), [true, true, false]);
}

#[test]
fn a_malformed_stack_map_is_a_format_error() {
    for body in ["limits 0 1; frame long; return", "frame new@0; return"] {
        assert_eq!(
            world().verify(&parse(&build(CHECKED, "static f()V", body))).unwrap_err().kind,
            ErrorKind::ClassFormat
        );
    }
}

#[test]
fn errors_say_where() {
    let error = world().verify(&parse(&build(CHECKED, "static f([I)L{S};", "nop; aload_0; areturn"))).unwrap_err();
    assert_eq!(
        error.message,
        "Bad type on operand stack: 'int[]' is not assignable to 'java/lang/String' \
         in p/T.f([I)Ljava/lang/String; at bytecode 2"
    );
}

#[test]
fn classes_are_loaded_only_when_names_differ() {
    let loaded = |header| {
        let class = parse(&build(CHECKED, header, "aload_0; areturn"));
        let mut view = world().view(&class);
        (verify(&class, &mut view).map_err(|error| error.kind), view.loaded.join(" "))
    };
    assert_eq!(loaded("static f(LAbsent;)LAbsent;"), (Ok(()), String::new()));
    assert_eq!(loaded("static f(LAbsent;)L{O};"), (Ok(()), String::new()));
    assert_eq!(loaded("static f(LAbsent;)Ljava/util/List;"), (Ok(()), "java/util/List".to_owned()));
    assert_eq!(
        loaded("static f(LAbsent;)L{S};"),
        (Err(ErrorKind::NoClassDefFound), "java/lang/String Absent".to_owned())
    );
}

#[test]
fn a_hidden_class_is_not_the_class_of_its_name() {
    let class = parse(&build(CHECKED, "f()Lp/T;", "aload_0; areturn"));
    let mut view = world().view(&class);
    assert_eq!(verify(&class, &mut view), Ok(()));
    view.is_hidden = true;
    assert_eq!(verify(&class, &mut view).unwrap_err().message, "p/T");
}
