//! The checks on value classes and null-restricted fields.

use crate::support::{Builder, Method, compile, parse};

#[test]
fn constructors_from_javac() {
    let folder = compile("Constructors.java", "-g:none");
    let load = |name: &str| parse(&std::fs::read(folder.path().join(format!("Constructors${name}.class"))).unwrap());
    let text = |verdict: Result<(), String>| verdict.err().unwrap_or_default().replace("Constructors$", "");
    for (name, expected) in [
        ("Checked", ""),
        ("Careful", ""),
        ("Open", "it is not final"),
        ("Mutable", "its field count is not final"),
        ("Locked", "its method touch(int[]) is synchronized"),
        ("Leaks", "its constructor Leaks(boolean) lets `this` escape before setting the field x"),
        ("Calls", "its constructor Calls() lets `this` escape before setting the field hash"),
        ("Peeks", "its constructor Peeks() reads the field x before setting it"),
    ] {
        assert_eq!(text(load(name).check_value_class(&[])), expected, "{name}");
    }
    for (name, expected) in [
        ("SetsLate", ""),
        ("Calls", ""),
        ("Leaks", "its constructor Leaks(boolean) lets `this` escape before setting the field x"),
        ("Peeks", "its constructor Peeks() reads the field x before setting it"),
        ("Forgets", "its constructor Forgets() returns without setting the field value"),
        ("SetsAnother", "its constructor SetsAnother(SetsAnother) returns without setting the field value"),
    ] {
        let class = load(name);
        assert_eq!(
            text(class.check_null_restricted(&class.fields[0])).replace("(Constructors.", "("),
            expected,
            "{name}"
        );
    }
    assert_eq!(text(load("Forgets").constructors_keep_this()), "");
    assert_eq!(text(load("SetsLate").constructors_keep_this()), "its constructor SetsLate(int) lets `this` escape");
}

#[test]
fn a_finished_value_is_never_written() {
    let refusal = |header, body: &str| {
        let mut class = Builder::new(52);
        class.flags = 0x31;
        class.declare("final x:I", &[]);
        let body = body.replace("SET", "iconst_0; putfield p/T.x:I");
        parse(&class.with(Method(header, &body))).check_value_class(&[]).unwrap_err()
    };
    let finished = "writes the field x of a finished value";
    assert_eq!(refusal("reset()V", "aload_0; SET; return"), "its method reset() writes the field x");
    assert!(refusal("<init>(Lp/T;)V", "aload_1; SET; return").ends_with(finished));
    assert!(
        refusal("<init>()V", "aload_0; SET; aload_0; putstatic p/T.seen:[I; aload_0; SET; return").ends_with(finished)
    );
    assert!(refusal("<init>(I)V", "aload_0; invokespecial p/T.<init>()V; aload_0; SET; return").ends_with(finished));
}
