//! What the command line asks for, and its translation into the system properties that the class library reads.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use vm::{Options, Program, Stream};

use crate::class_path;

const SOURCE_LAUNCHER: &str = "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher";

/// Only the options of the same meaning may set `jdk.module.NAME` and `jdk.module.NAME.N`.
const RESERVED_MODULE_PROPERTIES: [&str; 10] = [
    "addexports",
    "addmods",
    "addopens",
    "addreads",
    "enable.native.access",
    "illegal.native.access",
    "limitmods",
    "patch",
    "path",
    "upgrade.path",
];

#[derive(Debug, PartialEq)]
pub enum Action {
    Run(Program),
    Help(Stream),
    PrintJdk,
    MakeJavaHome(PathBuf),
    /// These name the first log. The other file is in the arguments.
    Report(PathBuf),
    Diff(PathBuf),
    /// Holds a class path.
    CheckValues(String),
    WriteApi(PathBuf),
}

#[derive(Debug, Default)]
pub struct Request {
    /// Once this is known, the remaining words are the program's.
    pub action: Option<Action>,
    pub arguments: Vec<OsString>,
    pub options: Options,
    pub jdk: Option<PathBuf>,
    /// Options that were accepted and have no effect.
    pub ignored: Vec<String>,
    pub ignore_unrecognized: bool,
    pub argument_files_disabled: bool,
    /// `-jar` was seen, so the first word that is not an option names a jar.
    pub expects_jar: bool,
    source_release_given: bool,
    /// How many values each numbered property has.
    counts: HashMap<&'static str, usize>,
}

impl Request {
    pub fn set(&mut self, name: &str, value: &str) {
        self.options.properties.push((name.into(), value.into()));
    }

    /// Sets `name.0`, then `name.1` and so on, which is how a repeatable option reaches the module system.
    pub fn append(&mut self, name: &'static str, value: &str) {
        let count = self.counts.entry(name).or_default();
        let numbered = format!("{name}.{count}");
        *count += 1;
        self.set(&numbered, value);
    }

    /// `-Dname=value`.
    pub fn define(&mut self, definition: &str) {
        let (name, value) = definition.split_once('=').unwrap_or((definition, ""));
        let family = name.trim_end_matches(|letter: char| letter.is_ascii_digit()).trim_end_matches('.');
        if name == "com.sun.management.jmxremote" || name == "com.sun.management.jmxremote.port" {
            // HotSpot would start its JMX agent.
            self.ignored.push(format!("-D{name}"));
        }
        if family.strip_prefix("jdk.module.").is_some_and(|rest| RESERVED_MODULE_PROPERTIES.contains(&rest)) {
            self.ignored.push(format!("-D{name}"));
        } else {
            self.set(name, value);
        }
    }

    pub fn set_pass(&mut self, name: &str, is_enabled: bool) {
        self.options.disabled_passes.retain(|disabled| disabled != name);
        self.options.disabled_passes.extend((!is_enabled).then(|| name.into()));
    }

    pub fn set_class_path(&mut self, class_path: &str) {
        self.set("java.class.path", &class_path::expand_wildcards(class_path));
    }

    pub fn add_value_classes(&mut self, patterns: &str) -> Result<()> {
        ensure!(!patterns.split(',').any(str::is_empty), "expected class names or patterns, with commas between them");
        self.options.value_classes.extend(patterns.split(',').map(String::from));
        Ok(())
    }

    pub fn set_source_release(&mut self, release: &str) {
        self.source_release_given = true;
        self.set("jdk.internal.javac.source", release);
    }

    /// Takes the first word that is not an option.
    pub fn run(&mut self, word: String) -> Result<()> {
        let program = if self.expects_jar {
            ensure!(!self.source_release_given, "Option -jar is not allowed with --source");
            File::open(&word).with_context(|| format!("Unable to access jarfile {word}"))?;
            Program::Jar(word)
        } else if self.source_release_given || word.ends_with(".java") && Path::new(&word).exists() {
            self.arguments.push(word.into());
            Program::Source(SOURCE_LAUNCHER.into())
        } else {
            Program::Class(word)
        };
        self.action = Some(Action::Run(program));
        Ok(())
    }

    pub fn run_module(&mut self, module: &str) -> Result<()> {
        ensure!(!self.source_release_given, "not allowed with --source");
        self.action = Some(Action::Run(Program::Module(module.into())));
        Ok(())
    }

    /// Checks the options against each other, and sets the properties that depend on the program.
    pub fn finish(&mut self) -> Result<()> {
        if let (Some(initial), Some(max)) = (self.options.initial_heap, self.options.max_heap) {
            ensure!(initial <= max, "Initial heap size set to a larger value than the maximum heap size");
        }
        let Some(Action::Run(program)) = &self.action else {
            ensure!(self.action.is_some() || !self.expects_jar, "-jar requires jar file specification");
            return Ok(());
        };
        let (name, default_class_path) = match program.clone() {
            Program::Class(class) => (class, "."),
            Program::Jar(jar) => {
                self.set("java.class.path", &jar);
                (jar, "")
            }
            Program::Module(main) => {
                self.set("jdk.module.main", main.split_once('/').map_or(&main, |(module, _)| module));
                (main, "")
            }
            Program::Source(launcher) => {
                self.set("sun.java.launcher.mode", "source");
                self.options.events.awaits_main = true;
                self.options.source_path.extend(self.arguments.first().map(|file| file.to_string_lossy().into()));
                self.append("jdk.module.addmods", "ALL-DEFAULT");
                self.options.vm_arguments.push("--add-modules=ALL-DEFAULT".into());
                (launcher, ".")
            }
            Program::Version { .. } => (String::new(), ""),
        };
        self.options.properties.insert(0, ("java.class.path".into(), default_class_path.into()));
        let command = self.arguments.iter().fold(name, |command, word| command + " " + &word.to_string_lossy());
        self.set("sun.java.command", &command);
        self.set("sun.java.launcher", "SUN_STANDARD");
        Ok(())
    }
}
