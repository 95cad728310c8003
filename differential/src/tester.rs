//! Runs batches of programs in several modes, and compares what they print.

use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use wait_timeout::ChildExt;

use crate::code::Program;
use crate::oracle::{Oracle, SUPPORT, is_javac_crash};
use crate::shrink::shrink;

/// The flags of each mode. With a low threshold a method is compiled anew between the wild calls of a `Trial`.
pub const MODES: &[&str] = &[
    "-Xint",
    "-XX:CompileThreshold=100",
    "-Xbatch -XX:CompileThreshold=100",
    "-Xbatch -XX:CompileThreshold=100 -XX:+StressDeopt",
    "-Xbatch -XX:CompileThreshold=100 -XX:+StressGC -XX:DisablePasses=inline",
    "-Xbatch -XX:CompileThreshold=100 -XX:+StressGC -XX:+StressDeopt",
    "-Xcomp",
];

/// Wrong code can hang. This is far above what one program needs.
const TIMEOUT: Duration = Duration::from_secs(30);

/// A program that went wrong in one mode.
pub struct Failure {
    pub program: Program,
    pub flags: String,
    /// The first difference, or how the JVM died.
    pub symptom: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} fails with {}\n{}", self.program.name, self.flags, self.symptom)
    }
}

pub struct Tester {
    flatjvm: PathBuf,
    oracle: Oracle,
    folder: TempDir,
}

/// What a program printed, or how it failed to finish.
type Output = Result<String, String>;

impl Tester {
    pub fn new(flatjvm: &Path) -> Result<Tester> {
        let flatjvm = flatjvm.canonicalize().with_context(|| format!("cannot find {}", flatjvm.display()))?;
        let jdk = Command::new(&flatjvm).arg("--print-jdk").stderr(Stdio::inherit()).output()?;
        ensure!(jdk.status.success(), "flatjvm found no JDK");
        let folder = TempDir::new()?;
        let oracle = Oracle::start(Path::new(String::from_utf8(jdk.stdout)?.trim_end()), folder.path())?;
        Ok(Tester { flatjvm, oracle, folder })
    }

    /// The first failure of each program. The programs share one JVM for each mode.
    pub fn check(&mut self, programs: &[Program], modes: &[&str]) -> Result<Vec<Failure>> {
        let mut pending = Vec::new();
        let mut failures = Vec::new();
        for program in programs {
            let compiled = self.oracle.compile(program);
            if compiled.as_ref().is_err_and(is_javac_crash) {
                eprintln!("{} is left out: javac crashes on it", program.name);
                continue;
            }
            let expected = match compiled? {
                Some(output) => Ok(output),
                None => self.run(&[program], "-Xint")?.remove(0),
            };
            match expected {
                Ok(expected) => pending.push((program, expected)),
                Err(symptom) => failures.push(Failure { program: program.clone(), flags: "-Xint".into(), symptom }),
            }
        }
        for &flags in modes {
            let programs: Vec<_> = pending.iter().map(|entry| entry.0).collect();
            let outputs = self.run(&programs, flags)?;
            for ((program, expected), output) in pending.iter_mut().zip(&outputs) {
                if !program.observes_values && output.as_ref().is_ok_and(|actual| actual != expected) {
                    *expected = self.oracle.interpret(program)?;
                }
            }
            let mut outputs = outputs.into_iter();
            pending.retain(|(program, expected)| {
                let output = outputs.next().expect("each program has an output");
                let Some(symptom) = output.map_or_else(Some, |actual| difference(expected, &actual)) else {
                    return true;
                };
                failures.push(Failure { program: (*program).clone(), flags: flags.into(), symptom });
                false
            });
        }
        Ok(failures)
    }

    /// The same kind of failure in a smaller program, as far as `patience` allows. `None` if the program does not
    /// fail in a JVM of its own.
    pub fn shrink(&mut self, failure: &Failure, patience: Duration) -> Option<Failure> {
        let deadline = Instant::now() + patience;
        let mut check = |program: &Program| self.check(std::slice::from_ref(program), &[&failure.flags]).ok()?.pop();
        let mut smallest = check(&failure.program)?;
        let kind = |failure: &Failure| failure.symptom.split(':').next().map(str::to_owned);
        shrink(failure.program.clone(), |candidate| {
            let found = (Instant::now() < deadline).then(|| check(candidate)).flatten();
            found.filter(|found| kind(found) == kind(&smallest)).map(|found| smallest = found).is_some()
        });
        Some(smallest)
    }

    /// Starts another JVM for the programs that follow one that dies.
    fn run(&self, programs: &[&Program], flags: &str) -> Result<Vec<Output>> {
        let mut outputs = Vec::new();
        while let rest @ [_, ..] = &programs[outputs.len()..] {
            let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.folder.path().join(name));
            let mut command = Command::new(&self.flatjvm);
            command.current_dir(&self.folder).env_remove("RUST_BACKTRACE").args(flags.split_whitespace());
            command
                .args(["-Xmx256m", "-XX:+VerifyIR", "-cp", &format!(".:{SUPPORT}"), "Batch"])
                .args(rest.iter().map(|it| &it.name));
            let mut child = command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?).spawn()?;
            let mut printed = 0;
            let status = loop {
                let status = child.wait_timeout(TIMEOUT)?;
                if status.is_some() || std::mem::replace(&mut printed, stdout.metadata()?.len()) == printed {
                    break status;
                }
            };
            if status.is_none() {
                child.kill()?;
                child.wait()?;
            }
            let [stdout, stderr] =
                [fs::read(stdout)?, fs::read(stderr)?].map(|it| String::from_utf8_lossy(&it).into_owned());
            let mut finished = split_outputs(&stdout);
            let is_clean = status.is_some_and(|status| status.success()) && finished.len() == rest.len();
            finished.truncate(rest.len() - usize::from(!is_clean));
            outputs.extend(finished.into_iter().map(Ok));
            if !is_clean {
                let ending = status.map_or("no end".to_owned(), |status| status.to_string());
                outputs.push(Err(format!("{ending}:\n{stderr}")));
            }
        }
        Ok(outputs)
    }
}

/// The text before each empty line.
fn split_outputs(stdout: &str) -> Vec<String> {
    let (mut outputs, mut current) = (Vec::new(), String::new());
    for line in stdout.split_inclusive('\n') {
        if line == "\n" { outputs.push(std::mem::take(&mut current)) } else { current += line }
    }
    outputs
}

fn difference(expected: &str, actual: &str) -> Option<String> {
    let same = expected.lines().zip(actual.lines()).take_while(|(left, right)| left == right).count();
    let [wanted, found] = [expected, actual].map(|text| text.lines().nth(same).unwrap_or("the end of the output"));
    (expected != actual).then(|| format!("expected: {wanted}\n   found: {found}"))
}
