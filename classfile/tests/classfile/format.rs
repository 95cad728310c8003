//! Parsing, and the format checks.

use crate::support::{Builder, Method, compile, method, parse};
use flatjvm_classfile::{Bci, ClassFile, Constant, Error, ErrorKind, PoolIndex, Trust, descriptor};

fn refusal(bytes: &[u8]) -> Error {
    ClassFile::parse(bytes.into(), Trust::Untrusted).unwrap_err()
}

type Damage = fn(&mut Builder);

#[rustfmt::skip]
const MALFORMED: &[(&str, Damage)] = &[
    ("Unknown constant tag 2", |class| _ = class.constant(2, &[])),
    ("Illegal UTF8", |class| _ = class.utf8([0])),
    ("Illegal UTF8", |class| _ = class.utf8("😀")),
    ("Illegal UTF8", |class| _ = class.utf8([0xc1, 0x81])),
    ("Illegal UTF8", |class| _ = class.utf8([0xe2, 0x82])),
    ("Invalid constant pool index 999", |class| _ = class.reference(8, &[999])),
    ("Invalid constant pool index 1", |class| _ = class.reference(7, &[1])),
    ("Illegal class name", |class| _ = class.class("a//b")),
    ("Illegal class name", |class| _ = class.class("[V")),
    ("Illegal class name", |class| _ = class.class(&format!("{}I", "[".repeat(256)))),
    ("Field \"m\" has illegal signature", |class| _ = class.member(9, "C.m()V")),
    ("Method \"<init>\" has illegal signature", |class| _ = class.member(10, "C.<init>()I")),
    ("Bad method name", |class| _ = class.member(10, "C.<clinit>()V")),
    ("Bad method handle", |class| _ = class.constant(15, &[5, 0, 1])),
    ("Class file version does not support", |class| { class.major = 50; class.reference(16, &[1]); }),
    ("Missing bootstrap method", |class| { let method = class.member(10, "C.m()V"); class.reference(18, &[0, method - 1]); }),
    ("Illegal class modifiers", |class| class.flags = 0x411),
    ("Illegal class modifiers", |class| class.flags = 0x201),
    ("Bad superclass name", |class| class.superclass = "[I"),
    ("Interfaces must have", |class| (class.flags, class.superclass) = (0x601, "C")),
    ("Duplicate interface", |class| class.interfaces = vec!["I", "I"]),
    ("Illegal field name", |class| class.declare("a.b:I", &[])),
    ("Field \"f\" has illegal signature", |class| class.declare("f:L;", &[])),
    ("Illegal field modifiers", |class| class.declare("final volatile f:I", &[])),
    ("Illegal field modifiers", |class| class.declare("public private f:I", &[])),
    ("Duplicate field", |class| (0..2).for_each(|_| class.declare("f:I", &[]))),
    ("Inconsistent constant value", |class| { let value = class.attribute("ConstantValue", &[0, 1]); class.declare("static f:I", &[value]); }),
    ("Illegal method name", |class| class.declare("native <m>()V", &[])),
    ("Method \"m\" has illegal signature", |class| class.declare("native m(V)V", &[])),
    ("Method \"m\" has illegal signature", |class| class.declare("native m(IXV", &[])),
    ("Method \"m\" has illegal signature", |class| class.declare("native m()II", &[])),
    ("Method m has illegal modifiers", |class| class.declare("private abstract m()V", &[])),
    ("Method <init> has illegal modifiers", |class| class.define(Method("static <init>()V", "return"))),
    ("Method <clinit> is not static", |class| class.define(Method("<clinit>()V", "return"))),
    ("Too many arguments", |class| class.declare(&format!("native m(I{})V", "J".repeat(127)), &[])),
    ("Duplicate method", |class| (0..2).for_each(|_| class.declare("native m()V", &[]))),
    ("Absent Code attribute", |class| class.declare("m()V", &[])),
    ("Code attribute in native", |class| class.define(Method("native m()V", "return"))),
    ("Invalid method Code length", |class| class.define(Method("m()V", ""))),
    ("Arguments can't fit", |class| class.define(Method("m(J)V", "limits 0 2; return"))),
    ("Illegal exception table range", |class| class.define(Method("m()V", "return; try 0 2 0"))),
    ("Wrong SourceFile attribute length", |class| class.class_attribute("SourceFile", &[1, 1])),
    ("Multiple 'SourceFile'", |class| (0..2).for_each(|_| class.class_attribute("SourceFile", &[1]))),
    ("Wrong NestMembers attribute length", |class| class.class_attribute("NestMembers", &[1])),
    ("Invalid constant pool index 1", |class| class.class_attribute("InnerClasses", &[1, 1, 0, 0, 0])),
    ("Illegal class modifiers", |class| { let inner = class.class("C"); class.class_attribute("InnerClasses", &[1, inner, 0, 0, 0x410]); }),
    ("Bootstrap method 1 is no method handle", |class| class.class_attribute("BootstrapMethods", &[1, 1, 0])),
    ("PermittedSubclasses attribute in final", |class| { class.flags = 0x31; class.class_attribute("PermittedSubclasses", &[0]); }),
];

#[test]
fn malformed_classes_are_refused() {
    for (expected, damage) in MALFORMED {
        let mut class = Builder::new(69);
        damage(&mut class);
        let error = refusal(&class.finish());
        assert!(error.kind == ErrorKind::ClassFormat && error.message.starts_with(expected), "{expected}: {error}");
    }
}

#[test]
fn the_length_must_be_exact() {
    let bytes = Builder::new(69).with(Method("f()V", "return"));
    (0..bytes.len()).for_each(|length| assert_eq!(refusal(&bytes[..length]).message, "Truncated class file"));
    assert_eq!(refusal(&[&bytes[..], &[0]].concat()).message, "Extra bytes at the end of class file p/T");
    assert!(refusal(&bytes[1..]).message.starts_with("Incompatible magic value"));
}

#[test]
fn versions() {
    let kind = |(major, minor)| {
        let mut class = Builder::new(major);
        class.minor = minor;
        ClassFile::parse(class.finish().into(), Trust::Untrusted).err().map(|error| error.kind)
    };
    assert_eq!([(45, 3), (55, 7), (69, 0), (69, 65535)].map(kind), [None; 4]);
    assert_eq!([(44, 0), (56, 1), (68, 65535), (70, 0)].map(kind), [Some(ErrorKind::UnsupportedClassVersion); 4]);
}

#[test]
fn an_attribute_newer_than_its_file_is_ignored() {
    let mut class = Builder::new(54);
    class.class_attribute("NestHost", &[999]);
    assert_eq!(parse(&class.finish()).nest_host(), None);
}

#[test]
fn text_keeps_nul_and_surrogates() {
    let mut class = Builder::new(69);
    let pair = PoolIndex(class.utf8([0xc0, 0x80, 0xc3, 0xa9, 0xed, 0xa0, 0xbd, 0xed, 0xb8, 0x80]));
    let lone = PoolIndex(class.utf8([b'a', 0xed, 0xa0, 0xbd]));
    let class = parse(&class.finish());
    assert_eq!((class.utf8(pair), class.utf16(pair)), ("\0é😀", vec![0, 0xe9, 0xd83d, 0xde00]));
    assert_eq!((class.utf8(lone), class.utf16(lone)), ("a\u{fffd}", vec![0x61, 0xd83d]));
}

#[test]
fn descriptors() {
    let method = "(La)b;[[JZ)[Lp/C;";
    assert_eq!(descriptor::parameters(method).collect::<Vec<_>>(), ["La)b;", "[[J", "Z"]);
    assert_eq!(descriptor::external_name(descriptor::result(method)), "p.C[]");
    assert_eq!(["Lp/C;", "[I", "I"].map(descriptor::class_name), [Some("p/C"), Some("[I"), None]);
}

#[test]
fn attributes_read_as_javac_wrote_them() {
    let folder = compile("Shapes.java", "-g");
    let load = |name: &str| parse(&std::fs::read(folder.path().join(format!("{name}.class"))).unwrap());
    let (outer, record) = (load("Shapes"), load("Shapes$Box"));
    assert_eq!(outer.source_file(), Some("Shapes.java"));
    assert!(outer.permitted_subclasses().unwrap().map(|it| outer.class_name(it)).eq(["Shapes$Box"]));
    assert_eq!(outer.nest_members().len(), 3);
    let limit = outer.constant_value(&outer.fields[0]).and_then(|index| outer.constant(index));
    assert_eq!(limit, Some(Constant::Long(-5_000_000_000)));

    assert_eq!(record.nest_host().map(|host| record.class_name(host)), Some("Shapes"));
    assert!(record.interface_names().eq(["Shapes"]));
    assert!(record.annotation_types(&record.attributes).eq(["Ljava/lang/Deprecated;", "LShapes$Mark;"]));
    let [item] = record.record_components().unwrap()[..] else { panic!("one component") };
    assert_eq!((record.utf8(item.name), record.signature(&item.attributes)), ("item", Some("TT;")));
    let parameters = record.method_parameters(method(&record, "<init>")).unwrap();
    assert_eq!(parameters[0].name.map(|name| record.utf8(name)), Some("item"));
    assert_eq!(record.bootstrap_method(0).1.len(), 3);

    let make = method(&outer, "make");
    assert!(outer.exceptions(make).map(|it| outer.class_name(it)).eq(["java/lang/Exception"]));
    let code = outer.code(make).unwrap();
    assert_eq!((code.line_at(Bci(1)), code.local_name(0, Bci(0))), (Some(13), Some("size")));
    let anonymous = load("Shapes$1");
    assert_eq!(anonymous.enclosing_method().unwrap().method, Some(("make", "(I)Ljava/lang/Object;")));
    assert!(anonymous.inner_classes().any(|it| it.inner == anonymous.this_class && it.name.is_none()));
}
