//! The ways to ask for value classes. What values then do is in `tests/programs/values`.

#[path = "../../classfile/tests/classfile/support/assembler.rs"]
mod assembler;
#[path = "../../classfile/tests/classfile/support/builder.rs"]
pub mod builder;
#[path = "../support/mod.rs"]
pub mod support;

mod class_files;
mod compiled;
mod library;
mod source_mode;
mod unchanged_jars;

use support::Classes;

/// A method for a test program: prints what an action gives or throws.
const ATTEMPT: &str = r#"
    interface Action { Object run() throws Throwable; }
    static void attempt(Action action) {
        try { IO.println(action.run()); } catch (Throwable e) { IO.println(e.getCause() == null ? e : e.getCause()); }
    }"#;

/// The settings that must not change what a program prints.
const MODES: [&str; 3] = ["-Xint", "-Xbatch", "-XX:-FlattenValues"];

#[track_caller]
fn assert_lines(output: &str, expected: &[&str]) {
    assert_eq!(output.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn an_element_costs_little_more_than_its_payload() {
    let outcome = Classes::from_file("examples/Footprint.java").run(&["Footprint"]);
    let rows: Vec<_> = outcome.success().lines().skip(1).collect();
    assert_eq!(rows.len(), 8);
    for row in rows {
        let sizes: Vec<u32> = row.split_whitespace().skip(1).map(|size| size.parse().unwrap()).collect();
        let (payload, nullable, restricted) = (sizes[0], sizes[1], sizes[2]);
        assert!(nullable <= payload + 8 && (payload..=payload.next_multiple_of(8)).contains(&restricted), "{row}");
    }
}
