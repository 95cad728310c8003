//! Runs the commands in `examples/README.md`, and looks for what it says to look for.

pub mod support;

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, fs};

use libtest_mimic::{Arguments, Trial};
use support::{isolated, programs_in, project, run};

fn main() {
    let guide = fs::read_to_string(project("examples/README.md")).unwrap();
    let mut trials = Vec::new();
    for section in guide.split("\n## ").skip(1) {
        let title = section.lines().next().unwrap();
        let [commands, outputs] = ["sh", "text"].map(|language| blocks(section, language));
        assert_eq!(commands.len(), outputs.len(), "each command under {title} is followed by its output");
        for (number, (command, output)) in (1..).zip(commands.into_iter().zip(outputs)) {
            trials.push(Trial::test(format!("{title} {number}"), move || Ok(check(&command, &output)?)));
        }
    }
    trials.push(Trial::test("every_example_is_listed", move || {
        let is_missing = |program: &_| !guide.contains(&format!("({}.java)", support::main_class(program)));
        let missing = programs_in("examples").into_iter().find(|program| is_missing(program));
        missing.map_or(Ok(()), |program| Err(format!("no link to {}", program.display()).into()))
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn blocks(section: &str, language: &str) -> Vec<String> {
    let fenced = section.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}

/// The text between one `…` or line break of `expected` and the next must be printed, in order.
fn check(command: &str, expected: &str) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    symlink(project("examples"), folder.path().join("examples")).unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_flatjvm")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), env::var("PATH").unwrap());
    let mut shell = isolated("bash");
    shell.args(["-eo", "pipefail", "-c", &format!("exec 2>&1\n{command}")]);
    let outcome = run(shell.env("PATH", path).current_dir(&folder));

    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let printed = squeezed(outcome.success());
    let mut rest = printed.as_str();
    for piece in expected.split(['\n', '…']).map(squeezed) {
        rest = rest.split_once(&piece).ok_or_else(|| format!("`{piece}` is missing from {outcome}"))?.1;
    }
    Ok(())
}
