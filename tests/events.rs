//! What the tiers do, as the event log and the printing flags tell it.

pub mod support;

use report::{DeoptReason, Event};

use support::Classes;

const LATE_NULL: &str = "tests/programs/values/LateNull.java";

/// Asserts that compiled code met a null value, and that the same method was compiled again afterwards.
fn assert_recovers_from_a_null(events: &[Event]) {
    let compiled = |events: &[Event], wanted: &dyn Fn(u32, &str) -> bool| {
        events.iter().find_map(|event| match event {
            Event::Compile { id, method, .. } if wanted(*id, method) => Some(method.clone()),
            _ => None,
        })
    };
    let recovered = events.iter().enumerate().any(|(index, event)| {
        let Event::Deopt { reason: DeoptReason::NullValue, compile_id, line: Some(_), .. } = event else {
            return false;
        };
        let failed = compiled(&events[..index], &|id, _| id == *compile_id).expect("a deopt names earlier code");
        compiled(&events[index..], &|_, method| method == failed).is_some()
    });
    assert!(recovered, "no recompilation after a null_value deopt in {events:#?}");
}

#[test]
fn a_late_null_deoptimizes_and_the_method_is_compiled_again() {
    let (outcome, events) = Classes::from_file(LATE_NULL).run_logged(&["-Xbatch", "LateNull"]);
    outcome.matches_recording(&support::project(LATE_NULL));
    assert_eq!(events.first(), Some(&Event::Start { format: 1 }));
    std::assert_matches!(events.last(), Some(Event::Exit { allocated_bytes: 1.. }));
    assert_recovers_from_a_null(&events);
}

#[test]
fn the_demo_falls_back_and_recovers() {
    let classes = Classes::compile(&support::programs_in("examples")).unwrap();
    let (outcome, events) = classes.run_logged(&["-Xbatch", "Demo"]);
    assert_eq!(outcome.success().matches("ns per point").count(), 4, "{outcome}");
    assert_recovers_from_a_null(&events);
}

#[test]
fn an_unrolled_fill_goes_from_seven_checks_to_one() {
    let classes = Classes::from_file("benches/workloads/loops/ArrayFill.java");
    let (outcome, events) = classes.run_logged(&["-Xbatch", "ArrayFill", "1"]);
    outcome.success();
    let loops = events.iter().rev().find_map(|event| match event {
        Event::Compile { method, loops, .. } if method == "ArrayFill.clear" => Some(loops),
        _ => None,
    });
    let checks: Vec<_> = loops.expect("clear is compiled").iter().map(|it| (it.checks_before, it.checks)).collect();
    assert_eq!(checks, [(7, 1)]);
}

#[test]
fn xint_compiles_nothing() {
    let (outcome, events) = Classes::from_file(LATE_NULL).run_logged(&["-Xint", "LateNull"]);
    outcome.success();
    assert!(!events.is_empty() && !events.iter().any(|event| matches!(event, Event::Compile { .. })), "{events:#?}");
}

#[test]
fn compilations_go_to_stdout_and_deoptimizations_to_stderr() {
    let flags = ["-Xbatch", "-XX:+PrintCompilation", "-XX:+PrintDeoptimization", "LateNull"];
    let outcome = Classes::from_file(LATE_NULL).run(&flags);
    assert!(outcome.success().contains("LateNull::byElement"), "{outcome}");
    let names_its_line = |line: &str| line.contains("deoptimized: null_value") && line.contains("(LateNull.java:");
    assert!(outcome.stderr.lines().any(names_its_line), "{outcome}");
}

#[test]
fn collections_are_printed() {
    let classes = Classes::from_source("Main", "void main() { System.gc(); }");
    let outcome = classes.run(&["-Xlog:gc", "Main"]);
    assert!(outcome.success().contains("Pause Full"), "{outcome}");
}
