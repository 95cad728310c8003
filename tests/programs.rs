//! Runs each `Name.java` of the folders below, which must print `Name.expected` and exit with 0.
//!
//! Tests are named like `jit::RepeatedDeopt::Xbatch`, so any part of that selects them.

pub mod support;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use libtest_mimic::{Arguments, Trial};

use support::Classes;

/// A folder, the flags to run its programs with, and their arguments.
type Suite = (&'static str, &'static [Option<&'static str>], &'static [&'static str]);

const ONE_ROUND: &[&str] = &["1"];

const STRESS: Option<&str> = Some("-XX:+StressGC -XX:+StressDeopt -XX:CompileThreshold=100");

const SUITES: &[Suite] = &[
    ("tests/programs/jit", &[None, Some("-Xint"), Some("-Xbatch"), STRESS], &[]),
    ("tests/programs/runtime", &[None, Some("-Xint"), STRESS], &[]),
    (
        "tests/programs/values",
        &[
            None,
            Some("-Xint"),
            Some("-Xbatch"),
            Some("-XX:-FlattenValues"),
            Some("-XX:NullStrategy=interpret"),
            Some("-XX:NullStrategy=versions"),
            STRESS,
        ],
        &[],
    ),
    ("tests/programs/threads", &[None, Some("-Xbatch"), STRESS], &[]),
    ("benches/workloads/general", &[None], ONE_ROUND),
    ("benches/workloads/library", &[None], ONE_ROUND),
    ("benches/workloads/loops", &[None], ONE_ROUND),
    ("benches/workloads/values", &[None], ONE_ROUND),
    ("benches/workloads/startup", &[None], &[]),
];

/// A folder's programs, compiled together when the first of them runs.
struct Folder {
    programs: Vec<PathBuf>,
    /// `None` if two programs declare the same class, or one does not compile. Each is then compiled alone.
    classes: OnceLock<Option<Classes>>,
}

impl Folder {
    fn check(&self, index: usize, flag: Option<&str>, arguments: &[&str]) {
        let program = &self.programs[index];
        let flags: Vec<_> = flag.unwrap_or_default().split_whitespace().collect();
        let words = [&flags[..], &[support::main_class(program)], arguments].concat();
        let outcome = match self.classes.get_or_init(|| Classes::compile(&self.programs).ok()) {
            Some(classes) => classes.run(&words),
            None => Classes::from_file(program).run(&words),
        };
        outcome.matches_recording(program);
    }
}

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for &(path, flags, arguments) in SUITES {
        let folder = Arc::new(Folder { programs: support::programs_in(path), classes: OnceLock::new() });
        let suite = path.trim_start_matches("tests/programs/").trim_start_matches("benches/").replace('/', "::");
        for (index, program) in folder.programs.iter().enumerate() {
            for &flag in flags {
                let mode =
                    if flag == STRESS { "stress" } else { flag.map_or("default", |flag| flag.trim_start_matches('-')) };
                let folder = Arc::clone(&folder);
                trials.push(Trial::test(format!("{suite}::{}::{mode}", support::main_class(program)), move || {
                    folder.check(index, flag, arguments);
                    Ok(())
                }));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
