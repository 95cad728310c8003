//! JEP 401 and 539 class files, and the editor that gives the class library their API.

use crate::support::{Builder, Method, image_classes, parse};
use crate::verification::world;
use flatjvm_classfile::edit::{self, Edit, Observed};
use flatjvm_classfile::{AccessFlags, ClassFile, Error, ErrorKind, Trust, verify};

const VALUE: u16 = 0x10;
const IDENTITY: u16 = 0x20;
const NULL_RESTRICTED: &str = "Ljdk/internal/vm/annotation/NullRestricted;";

fn load(bytes: Vec<u8>) -> Result<(), Error> {
    let class = ClassFile::parse(bytes.into(), Trust::Untrusted)?;
    verify(&class, &mut world().view(&class))
}

#[test]
fn only_newer_preview_files_declare_values() {
    for (major, minor, expected) in [(69, 0, false), (69, 0xffff, false), (70, 0xffff, true), (73, 0xffff, true)] {
        let mut class = Builder::preview("p/T", VALUE);
        (class.major, class.minor) = (major, minor);
        class.declare("final strict x:I", &[]);
        class.class_attribute("LoadableDescriptors", &[0]);
        let class = parse(&class.finish());
        assert_eq!(class.declares_value_class(), expected);
        assert_eq!(class.fields[0].flags.contains(AccessFlags::STRICT_INIT), expected);
    }
    for (major, minor) in [(72, 0), (74, 0xffff)] {
        let mut class = Builder::new(major);
        class.minor = minor;
        assert_eq!(load(class.finish()).unwrap_err().kind, ErrorKind::UnsupportedClassVersion);
    }
    assert!(!parse(&Builder::preview("p/T", IDENTITY).finish()).declares_value_class());
    assert!(!parse(&Builder::preview("p/T", 0x600).finish()).declares_value_class());
}

#[test]
fn malformed_value_classes() {
    type Case = (&'static str, fn(&mut Builder));
    let cases: [Case; _] = [
        ("Value class is neither", |class| class.flags = 0),
        ("Field x of a value", |class| class.declare("final x:I", &[])),
        ("Field x of a value", |class| class.declare("strict x:I", &[])),
        ("Method f of a value", |class| class.declare("synchronized native f()V", &[])),
        ("Wrong LoadableDescriptors", |class| class.class_attribute("LoadableDescriptors", &[1])),
        ("Field \"LoadableDescriptors\"", |class| {
            let name = class.utf8("p/Point");
            class.class_attribute("LoadableDescriptors", &[1, name]);
        }),
        ("Field x of type [I", |class| {
            let annotation = class.annotation(NULL_RESTRICTED);
            class.declare("final x:[I", &[annotation]);
        }),
        ("Only a value class", |class| {
            let annotation = class.annotation("Ljdk/internal/vm/annotation/LooselyConsistentValue;");
            class.attributes.push(annotation);
            class.flags = IDENTITY;
        }),
    ];
    for (expected, spoil) in cases {
        let mut class = Builder::preview("p/T", VALUE);
        spoil(&mut class);
        let error = load(class.finish()).unwrap_err();
        assert!(error.kind == ErrorKind::ClassFormat && error.message.starts_with(expected), "{expected}: {error}");
    }
}

#[test]
fn strict_fields_are_set_before_super() {
    const EDGE: &str = "Inconsistent stackmap frames";
    for (body, expected) in [
        ("X; Y; SUPER; return", ""),
        ("X; X; Y; SUPER; Y; return", ""),
        ("aload_0; invokespecial p/T.<init>()V; goto a; a: frame p/T; return", ""),
        ("iload_1; ifeq a; X; a: frame this; X; Y; SUPER; return", ""),
        ("X; goto a; a: unset y:I; frame this; goto b; b: frame this; Y; SUPER; return", ""),
        ("X; Y; goto a; a: unset; frame this; SUPER; return", ""),
        ("X; SUPER; return", "Strict field y is unset"),
        ("X; Y; goto a; a: frame this; SUPER; return", "Strict field x is unset"),
        ("X; Y; SUPER; X; return", "Strict final field x is set after"),
        ("iload_1; ifeq a; X; a: unset y:I; frame this; Y; SUPER; return", EDGE),
        ("s: X; Y; e: SUPER; return; h: unset; frame this | java/lang/Throwable; athrow; try s e h", EDGE),
        ("goto a; a: unset z:I; frame this; return", "StackMapTable error: an unset field is not"),
        ("goto a; a: unset; unset; frame this; return", "StackMapTable error: an early_larval"),
        ("X; Y; SUPER; a: unset x:I; frame p/T; return", "StackMapTable error: a frame has unset"),
        ("aload_0; ifnull a; a: frame this; X; Y; SUPER; return", "Bad type on operand stack"),
    ] {
        let body = body
            .replace("SUPER", "aload_0; invokespecial java/lang/Object.<init>()V")
            .replace('X', "aload_0; iconst_0; putfield p/T.x:I")
            .replace('Y', "aload_0; iconst_0; putfield p/T.y:I");
        let mut class = Builder::preview("p/T", IDENTITY);
        ["final strict x:I", "strict y:I", "z:I", "static strict s:I"].iter().for_each(|it| class.declare(it, &[]));
        let message = load(class.with(Method("<init>(I)V", &body))).err().map(|it| it.message).unwrap_or_default();
        assert!(message.starts_with(expected) && message.is_empty() == expected.is_empty(), "{body}: {message}");
    }
    let old = Builder::new(69).with(Method("static f()V", "goto a; a: unset; frame; return"));
    assert_eq!(load(old).unwrap_err().kind, ErrorKind::ClassFormat);
}

#[test]
fn an_edited_class_still_verifies() {
    let original = &image_classes("/java.base/java/io/ObjectInputStream.class")[0];
    let edits = [
        Edit::Add { is_static: false, name: "mix", descriptor: "(JF[I)D", signature: None },
        Edit::Redirect { method: "hasReadResolveMethod" },
        Edit::Observe { member: "newInstance", subject: Observed::Result, hook: "made" },
        Edit::Observe { member: "curContext", subject: Observed::Operand(1), hook: "stored" },
    ];
    let edited = edit::apply(original, "p/Hooks", &edits).unwrap();
    let class = parse(&edited);
    let called: Vec<_> =
        (0..class.pool_len() as u16).map(|at| class.member_ref(flatjvm_classfile::PoolIndex(at))).collect();
    for hook in ["mix", "hasReadResolveMethod", "made", "stored"] {
        assert!(called.iter().any(|it| it.name == hook && class.class_name(it.class) == "p/Hooks"), "{hook}");
    }
    load(edited.into()).unwrap();
}
