//! The HotSpot process that compiles programs and records what they print. Its other half is `Oracle.java`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::code::Program;

/// The folder, beside the programs, of the classes that they all use.
pub const SUPPORT: &str = "support";

/// HotSpot's second compiler would take the core that the tests need.
const LIGHT: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

/// Whether compiling failed through a fault of javac, which says nothing about the program or about flatjvm.
pub fn is_javac_crash(error: &anyhow::Error) -> bool {
    error.to_string().contains("An exception has occurred in the compiler")
}

pub struct Oracle {
    process: Child,
    answers: BufReader<ChildStdout>,
    folder: PathBuf,
    java: PathBuf,
}

impl Oracle {
    pub fn start(jdk: &Path, folder: &Path) -> Result<Oracle> {
        let sources = Path::new(env!("CARGO_MANIFEST_DIR"));
        let api = ["ValueClass", "NullRestricted", "Values"].map(|name| format!("../vm/java/flatjvm/{name}.java"));
        let own = ["Oracle", "Batch", "Trial"].map(|name| format!("java/{name}.java"));
        let mut javac = Command::new(jdk.join("bin/javac"));
        javac.args(LIGHT.map(|flag| format!("-J{flag}"))).arg("-d").arg(folder.join(SUPPORT));
        ensure!(javac.args(api.iter().chain(&own).map(|file| sources.join(file))).status()?.success(), "javac failed");

        let mut java = Command::new(jdk.join("bin/java"));
        java.args(LIGHT).args(["-cp", SUPPORT, "Oracle"]).current_dir(folder);
        let mut process = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot start HotSpot")?;
        let answers = BufReader::new(process.stdout.take().expect("stdout is a pipe"));
        Ok(Oracle { process, answers, folder: folder.to_owned(), java: jdk.join("bin/java") })
    }

    /// What a compiled program prints in HotSpot's interpreter, which is slower but has been right where HotSpot's
    /// own compiler was not.
    pub fn interpret(&self, program: &Program) -> Result<String> {
        let mut java = Command::new(&self.java);
        let output =
            java.args(["-Xint", "-cp", &format!(".:{SUPPORT}"), &program.name]).current_dir(&self.folder).output()?;
        ensure!(output.status.success(), "HotSpot did not run {}", program.name);
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Compiles the program into the folder. Gives its output, unless that depends on having value classes.
    pub fn compile(&mut self, program: &Program) -> Result<Option<String>> {
        let file = self.folder.join(&program.name);
        fs::write(file.with_extension("java"), program.source())?;
        let request = format!("{}{}\n", program.name, if program.observes_values { "" } else { " run" });
        self.process.stdin.as_mut().expect("stdin is a pipe").write_all(request.as_bytes())?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        ensure!(answer.trim_end() == "ok", "HotSpot did not take {}: {}", program.name, answer.replace('\t', "\n"));
        Ok(if program.observes_values { None } else { Some(fs::read_to_string(file.with_extension("expected"))?) })
    }
}

impl Drop for Oracle {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        _ = self.process.wait();
    }
}
