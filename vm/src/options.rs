//! What the launcher asks of the VM.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A JDK 25, with symbolic links resolved.
    pub java_home: PathBuf,
    /// In order; a later one wins. Besides `-D`, these carry what the class library reads of the command line:
    /// `java.class.path`, `sun.java.command`, `jdk.module.*`, `sun.nio.MaxDirectMemorySize` and the like.
    pub properties: Vec<(String, String)>,
    /// The options as `RuntimeMXBean.getInputArguments` gives them.
    pub vm_arguments: Vec<String>,
    pub max_heap: Option<usize>,
    pub initial_heap: Option<usize>,
    /// The maximum heap as a share of memory, from 0 to 100. `max_heap` wins over it.
    pub max_ram_percentage: Option<f64>,
    pub stack_size: Option<usize>,
    /// In order. The name is empty for every class outside the boot loader, `pkg...` for a package and those below it
    /// (`...` for the unnamed one), or else a class's, with dots.
    pub assertions: Vec<(String, bool)>,
    pub system_assertions: bool,
    pub enable_preview: bool,
    pub exit_on_out_of_memory: bool,
    pub verbose_class: bool,
    pub mode: Mode,
    /// Compile on the thread that asks, so that runs repeat exactly.
    pub batch: bool,
    /// The patterns of `-XX:ValueClasses`.
    pub value_classes: Vec<String>,
    pub keep_values_boxed: bool,
    pub null_strategy: jit::NullStrategy,
    pub disabled_passes: Vec<String>,
    /// Calls after which a method is compiled.
    pub compile_threshold: Option<u32>,
    /// Iterations in one call after which a loop is compiled.
    pub loop_threshold: Option<u32>,
    /// Each is `exclude`, `compileonly`, `dontinline`, `print` or `log`, a comma, and a pattern of methods.
    pub compile_commands: Vec<String>,
    /// Name compiled code in `/tmp/perf-PID.map`.
    pub perf_map: bool,
    pub print_inlining: bool,
    pub code_cache_size: Option<usize>,
    /// A class or a source file, and a line.
    pub deoptimize_at: Vec<(String, u32)>,
    /// Where reports look for sources first.
    pub source_path: Vec<String>,
    pub stress_gc: bool,
    pub stress_deopt: bool,
    pub stress_seed: u64,
    pub stress_interval: Option<std::num::NonZeroU32>,
    pub verify_heap: bool,
    /// By default, only in builds with assertions.
    pub verify_ir: Option<bool>,
    pub events: report::SinkOptions,
    /// Print the library's version banner (`VersionProps.print`) before the program runs.
    pub show_version: Option<Stream>,
}

impl Options {
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().rfind(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    /// The folders and jars that `--patch-module` gives for a module.
    pub fn patches<'a>(&'a self, module: &'a str) -> impl Iterator<Item = &'a Path> {
        let patches = self.properties.iter().filter(|(name, _)| name.starts_with("jdk.module.patch."));
        let paths = patches.filter_map(move |(_, patch)| patch.strip_prefix(module)?.strip_prefix('='));
        paths.flat_map(|paths| paths.split(':')).map(Path::new)
    }
}

/// Which tiers run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Mixed,
    Interpreted,
    /// Every method is compiled at its first call.
    Compiled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// What to run. The text is what `sun.launcher.LauncherHelper.checkAndLoadMain` takes in the mode of the same name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Program {
    Class(String),
    Jar(String),
    /// `module` or `module/Main`.
    Module(String),
    /// The JDK's source launcher, as `module/Main`. The source file is the first of the program's arguments.
    Source(String),
    /// Nothing but the version banner.
    Version {
        to_stdout: bool,
    },
}
