//! Compiles Java with the JDK's javac and runs it on the `flatjvm` binary.
//!
//! A test crate takes this in as `pub mod support`, and then needs only a few lines:
//!
//! ```text
//! let classes = Classes::from_source("Main", "void main() { IO.println(6 * 7); }");
//! assert_eq!(classes.run(&["-Xint", "Main"]).success(), "42\n");
//! ```

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use report::Event;
use tempfile::{NamedTempFile, TempDir};
use wait_timeout::ChildExt;

/// Wrong compiled code may hang rather than print. This is far above what any test needs.
const TIMEOUT: Duration = Duration::from_secs(300);

/// A path in the repository.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The Java programs in a folder of the repository, sorted.
pub fn programs_in(folder: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(project(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut programs: Vec<_> = files.filter(|path| path.extension() == Some("java".as_ref())).collect();
    programs.sort();
    programs
}

pub fn main_class(program: &Path) -> &str {
    program.file_stem().unwrap().to_str().unwrap()
}

/// A command that the developer's own Java settings and locale do not reach.
pub fn isolated(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    for variable in ["CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "JDK_JAVAC_OPTIONS", "_JAVA_OPTIONS"] {
        command.env_remove(variable);
    }
    command.env("LC_ALL", "C.UTF-8").stdin(Stdio::null());
    command
}

pub fn flatjvm() -> Command {
    isolated(env!("CARGO_BIN_EXE_flatjvm"))
}

/// The JDK that flatjvm uses.
pub fn jdk_home() -> &'static Path {
    static HOME: OnceLock<PathBuf> = OnceLock::new();
    HOME.get_or_init(|| run(flatjvm().arg("--print-jdk")).success().trim_end().into())
}

/// That JDK's `java`, `javac` or `jar`.
pub fn jdk_tool(name: &str) -> Command {
    isolated(jdk_home().join("bin").join(name))
}

/// What a process left behind.
#[derive(Debug)]
pub struct Outcome {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// The command and its status, for messages.
    summary: String,
}

impl Outcome {
    /// Asserts exit code 0, and gives stdout.
    #[track_caller]
    pub fn success(&self) -> &str {
        assert!(self.code == Some(0), "{self}");
        &self.stdout
    }

    /// Asserts exit code 1, with each of `causes` on stderr and no Rust panic.
    #[track_caller]
    pub fn failure(&self, causes: &[&str]) {
        let explained = causes.iter().all(|cause| self.stderr.contains(cause)) && !self.stderr.contains("panicked at");
        assert!(self.code == Some(1) && explained, "expected exit code 1 and {causes:?} from {self}");
    }

    /// Asserts exit code 0, and that stdout is the `.expected` file beside `program`.
    #[track_caller]
    pub fn matches_recording(&self, program: &Path) {
        let expected = fs::read_to_string(program.with_extension("expected")).expect("an .expected file");
        let same = self.success().lines().zip(expected.lines()).take_while(|(ours, theirs)| ours == theirs).count();
        let (number, line) = (same + 1, expected.lines().nth(same).unwrap_or("the end of the output"));
        assert!(self.stdout == expected, "line {number} should be: {line}\n{self}");
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}\n--- stdout\n{}--- stderr\n{}", self.summary, self.stdout, self.stderr)
    }
}

/// Runs a command to its end, or kills it after [`TIMEOUT`].
pub fn run(command: &mut Command) -> Outcome {
    // Files, unlike pipes, need no reader while the process runs.
    let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
    command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
    let mut child = command.spawn().unwrap_or_else(|cause| panic!("cannot start {command:?}: {cause}"));
    let timed_out = child.wait_timeout(TIMEOUT).unwrap().is_none();
    if timed_out {
        child.kill().unwrap();
    }
    let status = child.wait().unwrap();
    let ending = if timed_out { format!("no answer in {TIMEOUT:?}") } else { status.to_string() };
    let [stdout, stderr] = [stdout, stderr].map(|file| String::from_utf8_lossy_owned(fs::read(file).unwrap()));
    Outcome { code: status.code(), stdout, stderr, summary: format!("{command:?}: {ending}") }
}

/// A temporary folder of class files.
pub struct Classes(TempDir);

impl Classes {
    /// The sources may use flatjvm's API and the workloads' round loop. The error is javac's output.
    pub fn compile(sources: &[PathBuf]) -> Result<Classes, String> {
        let classes = Classes(TempDir::new().unwrap());
        let source_path = std::env::join_paths([project("vm/java"), project("benches/workloads/api")]).unwrap();
        let mut javac = jdk_tool("javac");
        javac.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-nowarn", "-sourcepath"]).arg(source_path);
        let outcome = run(javac.arg("-d").arg(classes.path()).args(sources));
        if outcome.code == Some(0) { Ok(classes) } else { Err(outcome.to_string()) }
    }

    /// Compiles one file of the repository.
    pub fn from_file(path: impl AsRef<Path>) -> Classes {
        Classes::compile(&[project("").join(path)]).unwrap_or_else(|errors| panic!("{errors}"))
    }

    /// Compiles `source` as the file `name.java`.
    pub fn from_source(name: &str, source: &str) -> Classes {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join(format!("{name}.java"));
        fs::write(&file, source).unwrap();
        Classes::from_file(file)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Gives `jvm` these classes and `words`: options, the main class and its arguments.
    pub fn command(&self, mut jvm: Command, words: &[&str]) -> Command {
        jvm.arg("-cp").arg(self.path()).args(words);
        jvm
    }

    pub fn run(&self, words: &[&str]) -> Outcome {
        run(&mut self.command(flatjvm(), words))
    }

    /// Like [`Classes::run`], with the event log.
    pub fn run_logged(&self, words: &[&str]) -> (Outcome, Vec<Event>) {
        let log = NamedTempFile::new().unwrap();
        let outcome = self.run(&[&["--events", log.path().to_str().unwrap()], words].concat());
        let records = report::read(BufReader::new(File::open(&log).unwrap())).unwrap();
        (outcome, records.into_iter().map(|record| record.event).collect())
    }
}
