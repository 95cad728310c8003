//! The example, and the API from inside this test's own process.

use std::process::Command;

use vm::Options;
use vm::embed::{Event, Jvm, Outcome, Value};

#[test]
fn the_example_prints_what_the_manual_shows() {
    let classes = tempfile::tempdir().unwrap();
    let javac = jdk::find(None, &|name| std::env::var_os(name)).unwrap().join("bin/javac");
    assert!(Command::new(javac).arg("-d").arg(classes.path()).arg("../Fares.java").status().unwrap().success());
    let output = Command::new(env!("CARGO_BIN_EXE_flatjvm-embed")).arg(classes.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let manual = include_str!("../../../docs/embedding.md");
    let shown = manual.split("```text\n").nth(1).and_then(|rest| rest.split("```").next());
    assert_eq!(String::from_utf8(output.stdout).ok().as_deref(), shown);
}

/// One test, because a process has one VM.
#[test]
fn a_rust_program_hosts_the_vm() {
    let not_a_jdk = Jvm::start(Options { java_home: env!("CARGO_MANIFEST_DIR").into(), ..Options::default() });
    assert!(not_a_jdk.err().unwrap().to_string().contains("not a JDK"));

    let (jvm, events) = Jvm::start_with_events(Options::default()).unwrap();
    assert_eq!(Jvm::start(Options::default()).err().unwrap().to_string(), "a process can hold only one VM");
    every_type_crosses(&jvm);
    objects_outlive_collections(&jvm);
    mistakes_are_exceptions(&jvm);
    assert!(std::panic::catch_unwind(|| panic!("the host's own")).is_err());
    assert!(std::thread::spawn(|| panic!("the host's own")).join().is_err());
    drop(jvm);

    let events: Vec<_> = events.try_iter().map(|record| record.event).collect();
    std::assert_matches!(events[0], Event::Start { .. });
    assert!(events.iter().any(|event| matches!(event, Event::Collection { full: true, .. })));
    assert!(events.iter().any(|event| matches!(event, Event::Exit { .. })));
}

fn text(text: &str) -> Value<'static> {
    Value::String(text.into())
}

fn every_type_crosses(jvm: &Jvm) {
    const PROPERTY: &str = "(Ljava/lang/String;)Ljava/lang/String;";
    for (class, name, descriptor, argument, result) in [
        ("Boolean", "hashCode", "(Z)I", Value::Boolean(true), Value::Int(1231)),
        ("Byte", "toUnsignedLong", "(B)J", Value::Byte(-1), Value::Long(255)),
        ("Byte", "parseByte", "(Ljava/lang/String;)B", text("-7"), Value::Byte(-7)),
        ("Character", "toUpperCase", "(C)C", Value::Char(0xFF41), Value::Char(0xFF21)),
        ("Short", "reverseBytes", "(S)S", Value::Short(-256), Value::Short(255)),
        ("Float", "isNaN", "(F)Z", Value::Float(f32::NAN), Value::Boolean(true)),
        ("Float", "intBitsToFloat", "(I)F", Value::Int(0x3FC0_0000), Value::Float(1.5)),
        ("Math", "sqrt", "(D)D", Value::Double(6.25), Value::Double(2.5)),
        ("Thread", "sleep", "(J)V", Value::Long(0), Value::Void),
        ("String", "valueOf", "(Ljava/lang/Object;)Ljava/lang/String;", text("é😀"), text("é😀")),
        ("String", "valueOf", "(Ljava/lang/Object;)Ljava/lang/String;", Value::Null, text("null")),
        ("System", "getProperty", PROPERTY, text("java.vm.name"), text("flatjvm")),
        ("System", "getProperty", PROPERTY, text("unset"), Value::Null),
    ] {
        assert_eq!(jvm.call_static(&format!("java.lang.{class}"), name, descriptor, &[argument]), Ok(result), "{name}");
    }
}

fn objects_outlive_collections(jvm: &Jvm) {
    let list = jvm.construct("java.util.ArrayList", "()V", &[]).unwrap();
    let word = jvm.construct("java.lang.StringBuilder", "(Ljava/lang/String;)V", &[text("kept")]).unwrap();
    list.call("add", "(Ljava/lang/Object;)Z", &[Value::Object(word.clone())]).unwrap();
    jvm.call_static("java.lang.System", "gc", "()V", &[]).unwrap();
    assert_ne!(list, word);
    assert_eq!(list.call("getFirst", "()Ljava/lang/Object;", &[]), Ok(Value::Object(word)));
    assert_eq!(list.call("toString", "()Ljava/lang/String;", &[]), Ok(text("[kept]")));

    let weak = jvm.construct("java.lang.ref.WeakReference", "(Ljava/lang/Object;)V", &[Value::Object(list)]).unwrap();
    jvm.call_static("java.lang.System", "gc", "()V", &[]).unwrap();
    assert_eq!(weak.call("get", "()Ljava/lang/Object;", &[]), Ok(Value::Null));
}

fn mistakes_are_exceptions(jvm: &Jvm) {
    #[track_caller]
    fn throws(outcome: Outcome, expected: &str) {
        let exception = outcome.unwrap_err().to_string();
        assert!(exception.contains(expected), "{exception}");
    }
    let integer =
        |name, descriptor, arguments: &[Value]| jvm.call_static("java.lang.Integer", name, descriptor, arguments);
    let parse = |arguments: &[Value]| integer("parseInt", "(Ljava/lang/String;)I", arguments);
    let object = jvm.construct("java.lang.Object", "()V", &[]).unwrap();
    throws(parse(&[text("x")]), "java.lang.NumberFormatException: For input string: \"x\"");
    throws(parse(&[]), "wrong number of arguments: 0");
    throws(parse(&[Value::Int(1)]), "argument 1 is not of type java.lang.String");
    throws(parse(&[Value::Object(object.clone())]), "argument 1 is not of type java.lang.String");
    throws(integer("parseInt", "(Lé", &[]), "NoSuchMethodError");
    throws(integer("intValue", "()I", &[]), "cannot be called as a static method");
    throws(object.call("<init>", "()V", &[]), "cannot be called as an instance method");
    throws(jvm.call_static("no.Such", "main", "()V", &[]), "NoClassDefFoundError: no/Such");
    throws(jvm.construct("java.lang.Integer", "()V", &[]).map(Value::Object), "NoSuchMethodError");
    throws(jvm.construct("java.lang.Number", "()V", &[]).map(Value::Object), "InstantiationError");
    assert_eq!(parse(&[text("42")]), Ok(Value::Int(42)));
}
