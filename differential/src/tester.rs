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
use crate::oracle::{CLASS_PATH, Library, Oracle, is_javac_crash};
use crate::shrink::shrink;

const INTERPRETED: &str = "-Xint";

/// The flags of each mode. With a low threshold a method is compiled anew between the wild calls of a `Trial`.
pub const MODES: &[&str] = &[
    INTERPRETED,
    "-XX:CompileThreshold=100",
    "-Xbatch -XX:CompileThreshold=100",
    "-Xbatch -XX:CompileThreshold=100 -XX:+StressDeopt",
    "-Xbatch -XX:CompileThreshold=100 -XX:+StressGC -XX:DisablePasses=inline",
    "-Xbatch -XX:CompileThreshold=100 -XX:+StressGC -XX:+StressDeopt",
    "-Xcomp",
];

/// The gaps between stress events widen as a JVM runs, so later programs would meet too few.
const MOST_PROGRAMS_UNDER_STRESS: usize = 20;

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

/// What testers share: the binary under test, and the compiled programs.
pub struct Setup {
    flatjvm: PathBuf,
    library: Library,
}

impl Setup {
    /// Compiled programs and HotSpot's outputs are kept in `cache`.
    pub fn new(flatjvm: &Path, cache: &Path) -> Result<Setup> {
        let flatjvm = flatjvm.canonicalize().with_context(|| format!("cannot find {}", flatjvm.display()))?;
        let jdk = Command::new(&flatjvm).arg("--print-jdk").stderr(Stdio::inherit()).output()?;
        ensure!(jdk.status.success(), "flatjvm found no JDK");
        let library = Library::open(Path::new(String::from_utf8(jdk.stdout)?.trim_end()), cache)?;
        Ok(Setup { flatjvm, library })
    }
}

pub struct Tester<'a> {
    setup: &'a Setup,
    oracle: Oracle<'a>,
    scratch: TempDir,
}

/// What a program printed, or how it failed to finish.
type Output = Result<String, String>;

impl<'a> Tester<'a> {
    pub fn new(setup: &'a Setup) -> Result<Self> {
        Ok(Tester { setup, oracle: Oracle::new(&setup.library), scratch: TempDir::new()? })
    }

    /// Compiles the programs, and pairs them with HotSpot's output where that applies.
    pub fn prepare<'p>(&mut self, programs: &'p [Program]) -> Result<Vec<(&'p Program, Option<String>)>> {
        let mut prepared = Vec::new();
        for program in programs {
            match self.oracle.compile(program) {
                Err(error) if is_javac_crash(&error) => eprintln!("{} is left out: javac crashes on it", program.name),
                expected => prepared.push((program, expected?)),
            }
        }
        Ok(prepared)
    }

    /// The first failure of each program. The programs share a JVM, since each JVM compiles the library anew.
    pub fn check(&mut self, programs: &[Program], modes: &[&str]) -> Result<Vec<Failure>> {
        let mut pending = self.prepare(programs)?;
        let mut failures = Vec::new();
        let unknown: Vec<_> = pending.extract_if(.., |entry| entry.1.is_none()).map(|entry| entry.0).collect();
        let mut pending: Vec<_> =
            pending.into_iter().filter_map(|(program, output)| Some((program, output?))).collect();
        if modes.contains(&INTERPRETED) {
            self.compare(&mut pending, INTERPRETED, &mut failures)?;
        }
        for (&program, output) in unknown.iter().zip(self.run(&unknown, INTERPRETED)?) {
            match output {
                Ok(expected) => pending.push((program, expected)),
                Err(symptom) => failures.push(Failure { program: program.clone(), flags: INTERPRETED.into(), symptom }),
            }
        }
        for flags in modes.iter().filter(|&&flags| flags != INTERPRETED) {
            self.compare(&mut pending, flags, &mut failures)?;
        }
        Ok(failures)
    }

    /// Moves the programs that do not print what is expected of them to `failures`.
    fn compare(&self, pending: &mut Vec<(&Program, String)>, flags: &str, failures: &mut Vec<Failure>) -> Result<()> {
        let programs: Vec<_> = pending.iter().map(|entry| entry.0).collect();
        for ((program, mut expected), output) in std::mem::take(pending).into_iter().zip(self.run(&programs, flags)?) {
            if !program.observes_values && output.as_ref().is_ok_and(|actual| *actual != expected) {
                expected = self.setup.library.interpret(program)?;
            }
            match output.map_or_else(Some, |actual| difference(&expected, &actual)) {
                Some(symptom) => failures.push(Failure { program: program.clone(), flags: flags.into(), symptom }),
                None => pending.push((program, expected)),
            }
        }
        Ok(())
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
            let rest =
                if flags.contains("Stress") { &rest[..rest.len().min(MOST_PROGRAMS_UNDER_STRESS)] } else { rest };
            let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.scratch.path().join(name));
            let mut command = Command::new(&self.setup.flatjvm);
            command
                .current_dir(&self.setup.library.folder)
                .env_remove("RUST_BACKTRACE")
                .arg("-XX:+VerifyIR")
                .args(flags.split_whitespace());
            command.args(["-Xmx256m", "-cp", CLASS_PATH, "Batch"]).args(rest.iter().map(|it| &it.name));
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
            let [stdout, stderr] = [fs::read(stdout)?, fs::read(stderr)?].map(String::from_utf8_lossy_owned);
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
