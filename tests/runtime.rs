//! What the runtime does beyond stdout: signals, options that reach the library, and the features that it refuses.

pub mod support;

use std::fs;
use std::path::{Path, PathBuf};

use support::{Classes, flatjvm, jdk_tool, project, run};
use tempfile::TempDir;

/// Signals itself with `kill`, then waits for the signal to end it.
const SIGNALLED: &str = r#"
    void main(String[] signals) throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> IO.println("hook ran")));
        Thread sleeper = Thread.ofPlatform().name("sleeper").start(this::nap);
        while (sleeper.getState() != Thread.State.TIMED_WAITING) Thread.yield();
        for (String signal : signals) {
            new ProcessBuilder("sh", "-c", "kill -" + signal + " $PPID").start().waitFor();
        }
    }

    void nap() {
        for (;;) java.util.concurrent.locks.LockSupport.parkNanos(1L << 50);
    }
"#;

#[test]
fn sigquit_dumps_the_threads_and_sigterm_runs_the_hooks() {
    let outcome = Classes::from_source("Main", SIGNALLED).run(&["Main", "QUIT", "TERM"]);
    assert_eq!(outcome.code, Some(128 + 15), "{outcome}");
    let (_, sleeper) = outcome.stdout.split_once("\"sleeper\" #").unwrap_or_else(|| panic!("{outcome}"));
    let sleeper = sleeper.split("\n\n").next().unwrap();
    assert!(
        sleeper.contains("TIMED_WAITING (parking)") && sleeper.contains("\tat Main.nap(Main.java:12)"),
        "{outcome}"
    );
    assert!(outcome.stdout.ends_with("hook ran\n"), "{outcome}");
}

#[test]
fn ctrl_c_runs_the_hooks() {
    let classes = Classes::from_source("Main", SIGNALLED);
    // A shell starts background jobs with SIGINT ignored, which the VM would respect.
    let mut jvm = std::process::Command::new("env");
    jvm.arg("--default-signal=INT").arg(flatjvm().get_program());
    let outcome = run(&mut classes.command(jvm, &["Main", "INT"]));
    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(128 + 2), "hook ran\n"), "{outcome}");
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// Compiles the sources below `sources` as part of `java.base`.
fn compile_into_base(sources: &Path, output: &Path) {
    let patch = format!("--patch-module=java.base={}", sources.display());
    run(jdk_tool("javac").arg(patch).arg("-d").arg(output).args(files_below(sources))).success();
}

#[test]
fn the_embedded_classes_match_their_sources() {
    let (built, committed) = (TempDir::new().unwrap(), project("vm/java/classes"));
    let home = run(flatjvm().arg("--print-jdk"));
    let mut script = std::process::Command::new(project("scripts/compile-built-ins"));
    run(script.arg(built.path()).env("JAVA_HOME", home.success().trim_end())).success();
    let contents = |folder: &Path| {
        let read = |path: PathBuf| (path.strip_prefix(folder).unwrap().to_owned(), fs::read(&path).unwrap());
        files_below(folder).into_iter().map(read).collect::<Vec<_>>()
    };
    assert!(contents(built.path()) == contents(&committed), "rebuild them as vm/java/README.md says");
}

const RESTRICTED_ARRAY: &str = r#"
    @flatjvm.ValueClass record Point(int x, int y) {}

    void main() {
        Point[] points = flatjvm.Values.newNullRestrictedArray(Point.class, 2, new Point(1, 2));
        try {
            points[0] = null;
            IO.println("plain " + points[1]);
        } catch (NullPointerException e) {
            IO.println("restricted " + points[1]);
        }
    }
"#;

#[test]
fn the_built_in_api_wins_over_a_copy_that_also_works_on_hotspot() {
    let classes = Classes::from_source("Main", RESTRICTED_ARRAY);
    assert!(classes.path().join("flatjvm/Values.class").exists());
    assert_eq!(classes.run(&["Main"]).success(), "restricted Point[x=1, y=2]\n");
    assert_eq!(run(&mut classes.command(jdk_tool("java"), &["Main"])).success(), "plain Point[x=1, y=2]\n");
}

#[test]
fn a_boot_module_is_patched_from_a_folder_or_a_jar() {
    let (sources, patch) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let source = "package java.util; public class Stack<E> { public String toString() { return \"patched\"; } }";
    fs::write(sources.path().join("Stack.java"), source).unwrap();
    compile_into_base(sources.path(), patch.path());
    let jar = sources.path().join("patch.jar");
    run(jdk_tool("jar").arg("cf").arg(&jar).arg("-C").arg(patch.path()).arg(".")).success();
    let classes = Classes::from_source("Main", "void main() { IO.println(new Stack<String>()); }");
    for path in [patch.path(), &jar] {
        let option = format!("--patch-module=java.base={}", path.display());
        assert_eq!(classes.run(&[&option, "Main"]).success(), "patched\n");
    }
}

#[test]
fn the_librarys_own_assertions_hold() {
    let program = project("tests/programs/runtime/ReflectionCorners.java");
    Classes::from_file(&program).run(&["-esa", "ReflectionCorners"]).matches_recording(&program);
}

#[test]
fn the_vector_api_runs_on_its_java_fallback() {
    let folder = TempDir::new().unwrap();
    let source = folder.path().join("Main.java");
    let text = "import jdk.incubator.vector.*;
        void main() {
            var lanes = IntVector.fromArray(IntVector.SPECIES_PREFERRED, IntStream.range(0, 64).toArray(), 1);
            IO.println(lanes.mul(lanes).reduceLanes(VectorOperators.ADD));
            IO.println(DoubleVector.broadcast(DoubleVector.SPECIES_128, 4).pow(0.5));
        }";
    fs::write(&source, text).unwrap();
    assert_eq!(run(flatjvm().arg("--add-modules=jdk.incubator.vector").arg(source)).success(), "204\n[2.0, 2.0]\n");
}

#[test]
fn asking_for_the_jmx_agent_gets_a_notice() {
    let outcome = run(flatjvm().args(["-Dcom.sun.management.jmxremote", "--version"]));
    assert!(outcome.code == Some(0) && outcome.stderr.contains("-Dcom.sun.management.jmxremote"), "{outcome}");
}

#[test]
fn an_unsupported_feature_is_named() {
    let source = r#"
        import java.lang.foreign.*;

        void main(String[] words) throws Throwable {
            switch (words[0]) {
                case "downcalls" -> {
                    Linker linker = Linker.nativeLinker();
                    MemorySegment function = linker.defaultLookup().findOrThrow("getpid");
                    linker.downcallHandle(function, FunctionDescriptor.of(ValueLayout.JAVA_INT)).invoke();
                }
                case "Flight Recorder" -> new jdk.jfr.Recording().start();
                default -> java.lang.management.ManagementFactory
                        .getPlatformMXBean(com.sun.management.HotSpotDiagnosticMXBean.class).dumpHeap("x.hprof", true);
            }
        }"#;
    let classes = Classes::from_source("Main", source);
    for feature in ["downcalls", "Flight Recorder", "heap dumps"] {
        classes.run(&["Main", feature]).failure(&["not support", feature]);
    }
}
