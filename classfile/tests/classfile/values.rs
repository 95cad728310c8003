//! JEP 401 and 539 class files, and the editor that gives the class library their API.

use crate::support::{Builder, Method, image_classes, parse};
use crate::verification::world;
use flatjvm_classfile::edit::{self, Edit, Observed, Use};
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

/// Without preview, these are HotSpot 25's verdicts.
#[test]
fn uninitialized_objects_are_compared_only_where_hotspot_25_allows_it() {
    for (test, is_allowed_in_49) in [("ifnull a", true), ("dup; if_acmpeq a", false)] {
        for (major, is_preview_enabled) in [(49, false), (49, true), (69, false), (69, true)] {
            let body = format!("new java/lang/Object; {test}; a: frame; return");
            let class = parse(&Builder::new(major).with(Method("static f()V", &body)));
            let mut view = world().view(&class);
            view.is_preview_enabled = is_preview_enabled;
            let is_allowed = !is_preview_enabled && (major > 49 || is_allowed_in_49);
            assert_eq!(verify(&class, &mut view).is_ok(), is_allowed, "{test} in {major}");
        }
    }
}

#[test]
fn a_superclass_may_use_a_value_whose_fields_are_set() {
    const SUPER: &str = "aload_0; invokespecial p/Base.<init>()V";
    const SET: &str = "aload_0; iconst_0; putfield p/T.x:I";
    let mut base = Builder::new(69);
    (base.name, base.flags) = ("p/Base", 0x420);
    let leak = "aload_0; invokespecial java/lang/Object.<init>()V; aload_0; invokevirtual p/Base.f()V; return";
    let base = parse(&base.with(Method("<init>()V", leak)));
    for (body, expected) in [
        (format!("{SET}; {SUPER}"), ""),
        (format!("{SUPER}; {SET}"), "in its superclass p.Base, its constructor Base() lets `this` escape"),
        (format!("{SET}; {SUPER}; {SET}"), "its constructor T() writes the field x of a finished value"),
    ] {
        let mut class = Builder::new(69);
        (class.superclass, class.flags) = ("p/Base", 0x30);
        class.declare("final x:I", &[]);
        let class = parse(&class.with(Method("<init>()V", &(body + "; return"))));
        assert_eq!(class.check_value_class(&[&base]).err().unwrap_or_default(), expected);
    }
}

#[test]
fn checking_a_constructor_takes_bounded_memory() {
    let mut class = Builder::new(69);
    class.flags = 0x30;
    (0..10_000).for_each(|n| class.declare(&format!("final f{n}:I"), &[]));
    let class = parse(&class.with(Method("<init>()V", &("iinc 1 1; ".repeat(10_000) + "return"))));
    assert!(class.check_value_class(&[]).unwrap_err().ends_with("cannot be checked (Method is too complex)"));
}

#[test]
fn an_edited_class_still_verifies() {
    let original = &image_classes("/java.base/java/io/ObjectInputStream.class")[0];
    let edits = [
        Edit::Add { is_static: false, name: "mix", descriptor: "(JF[I)D", signature: None },
        Edit::AddConstant { name: "EXTRA" },
        Edit::Redirect(Use::VirtualCall("hasReadResolveMethod")),
        Edit::Redirect(Use::StaticCall("cloneArray")),
        Edit::Observe { member: Use::VirtualCall("newInstance"), subject: Observed::Result, hook: "made" },
        Edit::Observe { member: Use::Store("curContext"), subject: Observed::Operand(1), hook: "stored" },
        Edit::Filter { member: Use::Load("curContext"), hook: "loaded" },
    ];
    let edited = edit::apply(original, "p/Hooks", &edits).unwrap();
    let class = parse(&edited);
    assert_eq!(class.utf8(class.fields.last().unwrap().name), "EXTRA");
    let called: Vec<_> =
        (0..class.pool_len() as u16).map(|at| class.member_ref(flatjvm_classfile::PoolIndex(at))).collect();
    for hook in ["mix", "hasReadResolveMethod", "cloneArray", "made", "stored", "loaded"] {
        assert!(called.iter().any(|it| it.name == hook && class.class_name(it.class) == "p/Hooks"), "{hook}");
    }
    load(edited.into()).unwrap();
}
