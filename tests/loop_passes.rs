//! The loop passes on real Java: that each fires where it should, and that each can be turned off.

pub mod support;

use report::{Action, Event};

use support::Classes;

const PASSES: [(&str, Action); 12] = [
    ("guards", Action::MergedCheck),
    ("licm", Action::HoistedCheck),
    ("peel", Action::Peeled),
    ("cse", Action::RemovedArithmetic),
    ("pre", Action::Duplicated),
    ("unswitch", Action::Unswitched),
    ("stores", Action::HoistedCheck),
    ("strength", Action::ReducedStrength),
    ("select", Action::MadeSelect),
    ("polls", Action::MadeStrips),
    ("vectorize", Action::Vectorized),
    ("unroll", Action::Unrolled),
];

fn has_done(events: &[Event], method: &str, pass: &str, action: Action) -> bool {
    events.iter().any(|event| match event {
        Event::Compile { decisions, .. } => decisions
            .optimizations
            .iter()
            .any(|done| (done.method.as_str(), done.pass.as_str(), done.action) == (method, pass, action)),
        _ => false,
    })
}

#[test]
fn each_pass_fires_in_its_example() {
    let (outcome, events) = Classes::from_file("examples/Loops.java").run_logged(&["-Xbatch", "Loops"]);
    outcome.success();
    for (pass, action) in PASSES {
        assert!(has_done(&events, &format!("Loops.{pass}"), pass, action), "{pass} did not fire");
    }
}

#[test]
fn results_are_the_same_without_any_one_pass() {
    let classes = Classes::from_file("tests/programs/jit/LoopShapes.java");
    let expected = include_str!("programs/jit/LoopShapes.expected");
    for pass in PASSES.map(|entry| entry.0).into_iter().chain(["address", "divide"]) {
        let outcome = classes.run(&["-Xbatch", &format!("-XX:DisablePasses={pass}"), "LoopShapes"]);
        assert_eq!(outcome.success(), expected, "without {pass}");
    }
}
