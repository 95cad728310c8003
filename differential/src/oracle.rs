//! The HotSpot process that compiles programs and records what they print. Its other half is `Oracle.java`.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::code::Program;

/// The programs, and the folder beside them of the classes that they all use.
pub const CLASS_PATH: &str = ".:support";

const SUPPORT: [(&str, &str); 6] = [
    ("ValueClass.java", include_str!("../../vm/java/flatjvm/ValueClass.java")),
    ("NullRestricted.java", include_str!("../../vm/java/flatjvm/NullRestricted.java")),
    ("Values.java", include_str!("../../vm/java/flatjvm/Values.java")),
    ("Oracle.java", include_str!("../java/Oracle.java")),
    ("Batch.java", include_str!("../java/Batch.java")),
    ("Trial.java", include_str!("../java/Trial.java")),
];

/// HotSpot's second compiler would take the core that the tests need.
const LIGHT: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

/// Whether compiling failed through a fault of javac, which says nothing about the program or about flatjvm.
pub fn is_javac_crash(error: &anyhow::Error) -> bool {
    error.to_string().contains("An exception has occurred in the compiler")
}

/// A folder of compiled programs and their outputs, which later runs use again if the source is the same.
pub struct Library {
    pub folder: PathBuf,
    java: PathBuf,
}

impl Library {
    /// Within `cache`, each JDK and each version of the shared classes has its own folder.
    pub fn open(jdk: &Path, cache: &Path) -> Result<Library> {
        let mut key = DefaultHasher::new();
        (jdk, SUPPORT).hash(&mut key);
        let folder = std::path::absolute(cache)?.join(format!("{:016x}", key.finish()));
        if !folder.join("support").exists() {
            fs::create_dir_all(&folder)?;
            let scratch = tempfile::tempdir_in(&folder)?;
            SUPPORT.iter().try_for_each(|(name, text)| fs::write(scratch.path().join(name), text))?;
            let mut javac = Command::new(jdk.join("bin/javac"));
            javac.args(LIGHT.map(|flag| format!("-J{flag}"))).args(["-d", "support"]).args(SUPPORT.map(|file| file.0));
            ensure!(javac.current_dir(&scratch).status()?.success(), "javac failed");
            fs::rename(scratch.path().join("support"), folder.join("support"))?;
        }
        Ok(Library { folder, java: jdk.join("bin/java") })
    }

    /// What a compiled program prints in HotSpot's interpreter, which is slower but has been right where HotSpot's
    /// own compiler was not.
    pub fn interpret(&self, program: &Program) -> Result<String> {
        let mut java = Command::new(&self.java);
        let output = java.args(["-Xint", "-cp", CLASS_PATH, &program.name]).current_dir(&self.folder).output()?;
        ensure!(output.status.success(), "HotSpot did not run {}", program.name);
        Ok(String::from_utf8(output.stdout)?)
    }
}

/// Fills a library. Several may do so at once, with different programs.
pub struct Oracle<'a> {
    library: &'a Library,
    /// Started for the first program that the library lacks.
    hotspot: Option<HotSpot>,
}

impl<'a> Oracle<'a> {
    pub fn new(library: &'a Library) -> Self {
        Self { library, hotspot: None }
    }

    /// Compiles the program into the library. Gives its output, unless that depends on having value classes.
    pub fn compile(&mut self, program: &Program) -> Result<Option<String>> {
        let file = |extension| self.library.folder.join(&program.name).with_extension(extension);
        let source = program.source();
        // The source gets this name only once the classes and the output are complete.
        if !fs::read_to_string(file("compiled")).is_ok_and(|compiled| compiled == source) {
            _ = fs::remove_file(file("compiled"));
            fs::write(file("java"), source)?;
            if !self.survives(program, !program.observes_values)? {
                eprintln!("HotSpot crashes on {}, so its interpreter is the reference", program.name);
                ensure!(self.survives(program, false)?, "HotSpot crashes while compiling {}", program.name);
                fs::write(file("expected"), self.library.interpret(program)?)?;
            }
            fs::rename(file("java"), file("compiled"))?;
        }
        Ok((!program.observes_values).then(|| fs::read_to_string(file("expected"))).transpose()?)
    }

    /// Has HotSpot compile the program, and perhaps run it. After a crash, the next request starts another HotSpot.
    fn survives(&mut self, program: &Program, runs: bool) -> Result<bool> {
        let hotspot = self.hotspot.take().map_or_else(|| HotSpot::start(self.library), Ok)?;
        let answer = self.hotspot.insert(hotspot).ask(&program.name, runs)?;
        // Each line of its crash report starts so.
        if answer.starts_with('#') {
            self.hotspot = None;
            return Ok(false);
        }
        ensure!(answer.trim_end() == "ok", "HotSpot did not take {}: {}", program.name, answer.replace('\t', "\n"));
        Ok(true)
    }
}

struct HotSpot {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl HotSpot {
    fn start(library: &Library) -> Result<HotSpot> {
        let mut java = Command::new(&library.java);
        java.args(LIGHT).args(["-cp", "support", "Oracle"]).current_dir(&library.folder);
        let mut process = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot start HotSpot")?;
        let answers = BufReader::new(process.stdout.take().expect("stdout is a pipe"));
        Ok(HotSpot { process, answers })
    }

    fn ask(&mut self, name: &str, runs: bool) -> Result<String> {
        let request = format!("{name}{}\n", if runs { " run" } else { "" });
        self.process.stdin.as_mut().expect("stdin is a pipe").write_all(request.as_bytes())?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        Ok(answer)
    }
}

impl Drop for HotSpot {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        _ = self.process.wait();
    }
}
