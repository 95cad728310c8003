//! Every option. The parser, `--help` and `docs/options.md` all read this table.

use anyhow::Context;
use report::Destination;
use vm::{Mode, Program, Stream};

use crate::class_path;
use crate::option_values::{
    compile_command_file, log, max_heap, number, output_file, percentage, size, source_line, stack_size, stop_at_level,
};
use crate::request::{Action, Request};
use crate::spec::Form::{Flag, Joined, Qualified, Separate, Switch};
use crate::spec::Setter::{Any, Checked, Choice, Property, Repeated};
use crate::spec::{Spec, launcher_option, option};

pub fn all() -> impl Iterator<Item = &'static Spec> {
    SECTIONS.iter().flat_map(|(_, options)| *options)
}

pub const SECTIONS: [(&str, &[Spec]); 9] = [
    ("The program", PROGRAM),
    ("Modules", MODULES),
    ("Assertions", ASSERTIONS),
    ("Memory", MEMORY),
    ("Value classes", VALUES),
    ("Compilation", COMPILATION),
    ("Seeing what happens", TRACING),
    ("Testing the VM", TESTING),
    ("About flatjvm", ABOUT),
];

const PROGRAM: &[Spec] = &[
    launcher_option(
        "-cp -classpath --class-path",
        Separate("PATH", Any(Request::set_class_path)),
        "Folders, jars and `dir/*`, separated by colons. Default: `CLASSPATH`, or the current folder",
    ),
    launcher_option("-jar", Flag(|r| r.expects_jar = true), "Run the main class of the jar that follows"),
    launcher_option(
        "-m --module",
        Separate("MODULE[/CLASS]", Checked(Request::run_module)),
        "Run a module's main class",
    ),
    launcher_option(
        "--source",
        Separate("RELEASE", Any(Request::set_source_release)),
        "Run a source file of this Java release, whatever its name ends in",
    ),
    option("-D", Joined("NAME=VALUE", Any(Request::define)), "Set a system property"),
    option("--enable-preview", Flag(|r| r.options.enable_preview = true), "Allow preview features, JEP 401 among them"),
    option(
        "--jdk",
        Separate("DIR", Any(|r, folder| r.jdk = Some(folder.into()))),
        "Use this JDK 25, or the one in this conda prefix",
    ),
    launcher_option("--disable-@files", Flag(|r| r.argument_files_disabled = true), "Expand no more `@files`"),
    option(
        "-XX:+IgnoreUnrecognizedVMOptions",
        Switch(|r, on| r.ignore_unrecognized = on),
        "Pass over unknown options that start with `-X`",
    ),
];

const MODULES: &[Spec] = &[
    option(
        "-p --module-path",
        Separate("PATH", Property("jdk.module.path")),
        "Modules, and folders of modules, separated by colons",
    ),
    option(
        "--upgrade-module-path",
        Separate("PATH", Property("jdk.module.upgrade.path")),
        "Modules that replace the JDK's upgradeable ones",
    ),
    option("--add-modules", Separate("MODULE,...", Repeated("jdk.module.addmods")), "Resolve these modules too"),
    option(
        "--limit-modules",
        Separate("MODULE,...", Property("jdk.module.limitmods")),
        "Observe only these modules and those they need",
    ),
    option("--add-reads", Separate("MODULE=OTHER,...", Repeated("jdk.module.addreads")), "Let a module read others"),
    option(
        "--add-exports",
        Separate("MODULE/PACKAGE=OTHER,...", Repeated("jdk.module.addexports")),
        "Export a package. `ALL-UNNAMED` stands for the class path",
    ),
    option(
        "--add-opens",
        Separate("MODULE/PACKAGE=OTHER,...", Repeated("jdk.module.addopens")),
        "Open a package to reflection",
    ),
    option(
        "--patch-module",
        Separate("MODULE=PATH", Repeated("jdk.module.patch")),
        "Add classes to a module, or replace its own",
    ),
    option(
        "--enable-native-access",
        Separate("MODULE,...", Repeated("jdk.module.enable.native.access")),
        "Let these modules use native code",
    ),
    option(
        "--illegal-native-access",
        Separate("MODE", Choice("jdk.module.illegal.native.access", &["allow", "warn", "deny"])),
        "When other modules do: `allow`, `warn` or `deny`",
    ),
    option(
        "--sun-misc-unsafe-memory-access",
        Separate("MODE", Choice("sun.misc.unsafe.memory.access", &["allow", "warn", "debug", "deny"])),
        "When `sun.misc.Unsafe` touches memory: `allow`, `warn`, `debug` or `deny`",
    ),
    launcher_option(
        "--show-module-resolution",
        Flag(|r| r.set("jdk.module.showModuleResolution", "true")),
        "Print how modules are resolved at start-up",
    ),
];

const ASSERTIONS: &[Spec] = &[
    option(
        "-ea -enableassertions",
        Qualified("NAME", Any(|r, name| r.options.assertions.push((name.into(), true)))),
        "Check assertions: all outside the JDK, one class's, or with `pkg...` a package's",
    ),
    option(
        "-da -disableassertions",
        Qualified("NAME", Any(|r, name| r.options.assertions.push((name.into(), false)))),
        "Do not check them",
    ),
    option("-esa -enablesystemassertions", Flag(|r| r.options.system_assertions = true), "Check the JDK's assertions"),
    option("-dsa -disablesystemassertions", Flag(|r| r.options.system_assertions = false), "Do not check the JDK's"),
];

const MEMORY: &[Spec] = &[
    option(
        "-Xmx -XX:MaxHeapSize=",
        Joined("SIZE", Checked(|r, text| max_heap(text).map(|bytes| r.options.max_heap = bytes))),
        "The largest heap, such as `512m` or `2g`",
    ),
    option(
        "-Xms -XX:InitialHeapSize=",
        Joined("SIZE", Checked(|r, text| size(text).map(|n| r.options.initial_heap = (n != 0).then_some(n)))),
        "The heap at start-up",
    ),
    option(
        "-XX:MaxRAMPercentage=",
        Joined("N", Checked(|r, share| percentage(share).map(|n| r.options.max_ram_percentage = Some(n)))),
        "Without `-Xmx`, the largest heap as a share of memory",
    ),
    option(
        "-XX:MaxDirectMemorySize=",
        Joined("SIZE", Checked(|r, text| size(text).map(|n| r.set("sun.nio.MaxDirectMemorySize", &n.to_string())))),
        "The most memory in direct buffers. Default: the largest heap",
    ),
    option(
        "-Xss",
        Joined("SIZE", Checked(|r, text| stack_size(size(text)?).map(|n| r.options.stack_size = n))),
        "Each thread's stack",
    ),
    option(
        "-XX:ThreadStackSize=",
        Joined(
            "KILOBYTES",
            Checked(|r, text| stack_size(size(text)?.saturating_mul(1024)).map(|bytes| r.options.stack_size = bytes)),
        ),
        "The same as `-Xss`, in other units",
    ),
    option(
        "-XX:+ExitOnOutOfMemoryError",
        Switch(|r, on| r.options.exit_on_out_of_memory = on),
        "Exit when the heap is full, instead of throwing",
    ),
];

const VALUES: &[Spec] = &[
    option(
        "-XX:ValueClasses=",
        Joined("PATTERN,...", Checked(Request::add_value_classes)),
        "Treat these classes as value classes. `*` stands for any text",
    ),
    launcher_option(
        "--check-values",
        Separate("JAR", Any(|r, path| r.action = Some(Action::CheckValues(class_path::expand_wildcards(path))))),
        "List the classes of a jar or class path that could be value classes, and what relies on their identity",
    ),
    launcher_option(
        "--write-api",
        Separate("JAR", Any(|r, jar| r.action = Some(Action::WriteApi(jar.into())))),
        "Write a jar of `@ValueClass`, `@NullRestricted` and `Values` to compile against",
    ),
    option(
        "-XX:-FlattenValues",
        Switch(|r, on| r.options.keep_values_boxed = !on),
        "Keep instances of value classes behind references",
    ),
];

const COMPILATION: &[Spec] = &[
    option(
        "-XX:NullStrategy=",
        Joined(
            "interpret|profile|versions",
            Checked(|r, name| {
                name.parse()
                    .map(|it| r.options.null_strategy = it)
                    .context("expected one of interpret, profile, versions")
            }),
        ),
        "What follows a null where compiled code had bet on a value. The default is `profile`",
    ),
    option("-Xmixed", Flag(|r| r.options.mode = Mode::Mixed), "Interpret, and compile what is hot. The default"),
    option("-Xint", Flag(|r| r.options.mode = Mode::Interpreted), "Never compile"),
    option("-Xcomp", Flag(|r| r.options.mode = Mode::Compiled), "Compile each method at its first call"),
    option("-Xbatch", Flag(|r| r.options.batch = true), "Compile synchronously, so that runs repeat exactly"),
    option("-XX:-BackgroundCompilation", Switch(|r, on| r.options.batch = !on), "The same as `-Xbatch`"),
    option(
        "-XX:DisablePasses=",
        Joined(
            "NAME,...",
            Any(|r, names| r.options.disabled_passes.extend(names.split_terminator(',').map(String::from))),
        ),
        "Leave out these optimizations",
    ),
    option(
        "-XX:CompileThreshold=",
        Joined("N", Checked(|r, count| number(count).map(|n| r.options.compile_threshold = Some(n)))),
        "Compile a method after this many calls",
    ),
    option(
        "-XX:BackEdgeThreshold= -XX:Tier4BackEdgeThreshold=",
        Joined("N", Checked(|r, count| number(count).map(|n| r.options.loop_threshold = Some(n)))),
        "Compile a running loop after this many iterations",
    ),
    option(
        "-XX:CompileCommand=",
        Joined("COMMAND,PATTERN", Any(|r, command| r.options.compile_commands.push(command.into()))),
        "`exclude`, `compileonly`, `dontinline`, `print` or `log` the methods that match, as in `print,pkg.Class::name*`. `panic` makes the compiler fail on them, for tests",
    ),
    option("-XX:CompileCommandFile=", Joined("FILE", Checked(compile_command_file)), "Such commands, one on each line"),
    option(
        "-XX:ReservedCodeCacheSize=",
        Joined("SIZE", Checked(|r, text| size(text).map(|bytes| r.options.code_cache_size = Some(bytes)))),
        "The most machine code to keep. Default and limit: `192m`",
    ),
    option(
        "-XX:DeoptimizeAt=",
        Joined("FILE:LINE", Checked(|r, place| source_line(place).map(|at| r.options.deoptimize_at.push(at)))),
        "Deoptimize when compiled code first reaches this line of `Name.java` or `pkg.Class`",
    ),
    option("-XX:TieredStopAtLevel=", Joined("N", Checked(stop_at_level)), "With 0, the same as `-Xint`"),
    option(
        "-XX:-DoEscapeAnalysis -XX:-EliminateAllocations",
        Switch(|r, on| r.set_pass("escape", on)),
        "The same as `-XX:DisablePasses=escape`",
    ),
    option("-XX:-Inline", Switch(|r, on| r.set_pass("inline", on)), "The same as `-XX:DisablePasses=inline`"),
    option("-XX:+PerfMap", Switch(|r, on| r.options.perf_map = on), "Name compiled methods for Linux's `perf`"),
];

const TESTING: &[Spec] = &[
    option(
        "-XX:+StressGC",
        Switch(|r, on| r.options.stress_gc = on),
        "Collect often, at allocations and compiled polls",
    ),
    option(
        "-XX:+StressDeopt",
        Switch(|r, on| r.options.stress_deopt = on),
        "Deoptimize often, at guards, polls and returns",
    ),
    option(
        "-XX:StressSeed=",
        Joined("N", Checked(|r, seed| number(seed).map(|n| r.options.stress_seed = n))),
        "Choose other points for those two",
    ),
    option(
        "-XX:StressInterval=",
        Joined(
            "N",
            Checked(|r, gap| {
                gap.parse().map(|n| r.options.stress_interval = Some(n)).context("expected a positive number")
            }),
        ),
        "The mean gap between the first such points. Default: 100",
    ),
    option("-XX:+VerifyHeap", Switch(|r, on| r.options.verify_heap = on), "Check the heap before each collection"),
    option(
        "-XX:+VerifyIR",
        Switch(|r, on| r.options.verify_ir = Some(on)),
        "Check the IR after each pass, and crash on any fault of the compiler",
    ),
];

const TRACING: &[Spec] = &[
    option(
        "--events",
        Separate("FILE", Checked(|r, file| output_file(file).map(|path| r.options.events.log = Some(path)))),
        "Write the event log. `%p` stands for the process id",
    ),
    option(
        "--profile",
        Separate("FILE", Checked(|r, file| output_file(file).map(|path| r.options.events.profile = Some(path)))),
        "Sample the program, and at its end write a report and print a summary",
    ),
    launcher_option(
        "--report",
        Separate("LOG [FILE]", Any(|r, log| r.action = Some(Action::Report(log.into())))),
        "Write the report of a saved log: `.html`, `.json` for Perfetto, or `.collapsed` stacks",
    ),
    launcher_option(
        "--diff",
        Separate("LOG LOG", Any(|r, log| r.action = Some(Action::Diff(log.into())))),
        "Compare two saved logs",
    ),
    option(
        "--source-path",
        Separate("PATH", Any(|r, path| r.options.source_path.extend(path.split(':').map(String::from)))),
        "Folders and source jars in which reports look for sources first",
    ),
    option(
        "-XX:+PrintAssembly",
        Switch(|r, on| r.options.compile_commands.extend(on.then(|| "print,*".into()))),
        "The same as `-XX:CompileCommand=print,*`",
    ),
    option(
        "-XX:+PrintCompilation",
        Switch(|r, on| r.options.events.print_compilation = on),
        "Print each compilation on stdout",
    ),
    option("-XX:+PrintInlining", Switch(|r, on| r.options.print_inlining = on), "Print inlining decisions on stdout"),
    option(
        "-XX:+PrintDeoptimization -XX:+TraceDeoptimization",
        Switch(|r, on| r.options.events.print_deoptimization = on),
        "Print each deoptimization and its source line on stderr",
    ),
    option("-verbose -verbose:class", Flag(|r| r.options.verbose_class = true), "Print each loaded class on stdout"),
    option(
        "-verbose:gc -XX:+PrintGC",
        Flag(|r| r.options.events.gc_log = Some(Destination::Stdout)),
        "Print each collection on stdout",
    ),
    option(
        "-Xloggc:",
        Joined("FILE", Any(|r, file| r.options.events.gc_log = Some(Destination::File(file.into())))),
        "Write each collection to a file",
    ),
    option(
        "-Xlog",
        Qualified("TAGS[:OUTPUT]", Checked(log)),
        "Log `gc` to `stdout`, `stderr` or `file=FILE`, or `class+load` to `stdout`",
    ),
    option(
        "-Xdiag",
        Flag(|r| r.set("sun.java.launcher.diag", "true")),
        "Print a stack trace when the main class cannot be loaded",
    ),
];

const ABOUT: &[Spec] = &[
    launcher_option(
        "-version",
        Flag(|r| r.action = Some(Action::Run(Program::Version { to_stdout: false }))),
        "Print the version on stderr",
    ),
    launcher_option(
        "--version",
        Flag(|r| r.action = Some(Action::Run(Program::Version { to_stdout: true }))),
        "Print the version on stdout",
    ),
    launcher_option(
        "-showversion",
        Flag(|r| r.options.show_version = Some(Stream::Stderr)),
        "Print the version on stderr, then run",
    ),
    launcher_option(
        "--show-version",
        Flag(|r| r.options.show_version = Some(Stream::Stdout)),
        "Print the version on stdout, then run",
    ),
    launcher_option("--print-jdk", Flag(|r| r.action = Some(Action::PrintJdk)), "Print the home of the JDK in use"),
    launcher_option(
        "--make-java-home",
        Separate("DIR", Any(|r, folder| r.action = Some(Action::MakeJavaHome(folder.into())))),
        "Make a folder to use as `JAVA_HOME`, whose `bin/java` is flatjvm",
    ),
    launcher_option(
        "-h -help -? -X",
        Flag(|r| r.action = Some(Action::Help(Stream::Stderr))),
        "Print this list on stderr",
    ),
    launcher_option(
        "--help --help-extra",
        Flag(|r| r.action = Some(Action::Help(Stream::Stdout))),
        "Print this list on stdout",
    ),
];
