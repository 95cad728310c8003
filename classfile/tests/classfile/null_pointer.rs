//! Helpful `NullPointerException` messages, against the JDK's own.

use crate::support::{Builder, Method, compile, method, parse, run_jdk_tool};
use flatjvm_classfile::Bci;

#[test]
fn messages_are_hotspots() {
    for debugging in ["-g", "-g:none"] {
        let folder = compile("Nulls.java", debugging);
        let class = parse(&std::fs::read(folder.path().join("Nulls.class")).unwrap());
        let output = run_jdk_tool("java", |java| java.arg("-cp").arg(folder.path()).arg("Nulls"));
        assert_eq!(output.lines().count(), 36);
        let mut differences = Vec::new();
        for (name, expected) in output.lines().filter_map(|line| line.split_once(' ')) {
            // A stack trace does not say which instruction threw.
            let method = method(&class, name);
            let bcis = class.decode(method).unwrap().bcis;
            let messages: Vec<_> = bcis.iter().filter_map(|&bci| class.null_pointer_message(method, bci)).collect();
            if !messages.iter().any(|message| message == expected) {
                differences.push(format!("{name}: {expected}\n{messages:#?}"));
            }
        }
        assert!(differences.is_empty(), "{}", differences.join("\n"));
    }
}

#[test]
fn an_explicit_exception_has_no_message() {
    let body =
        "new java/lang/NullPointerException; dup; invokespecial java/lang/NullPointerException.<init>()V; athrow";
    let class = parse(&Builder::new(69).with(Method("static f()V", body)));
    assert_eq!(class.null_pointer_message(&class.methods[0], Bci(4)), None);
}
