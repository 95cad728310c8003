//! The ways to start a program, and the ways in which that fails.

pub mod support;

use std::fs;

use tempfile::TempDir;

use support::{Classes, flatjvm, jdk_tool, run};

const ECHO: &str = r#"
    public class Echo {
        public static void main(String[] words) {
            System.out.println(System.getProperty("greeting", "hello").concat(" ").concat(String.join("|", words)));
        }
    }"#;

/// A folder with a space and non-ASCII letters in its name.
fn awkward_folder() -> TempDir {
    tempfile::Builder::new().prefix("größe 日本 ").tempdir().unwrap()
}

#[test]
fn help_goes_to_stdout_and_usage_to_stderr() {
    assert!(run(flatjvm().arg("--help")).success().contains("-XX:+PrintDeoptimization"));
    run(&mut flatjvm()).failure(&["Usage: flatjvm"]);
}

#[test]
fn a_missing_jdk_is_explained() {
    let empty = TempDir::new().unwrap();
    run(flatjvm().arg("--jdk").arg(empty.path()).arg("Main")).failure(&["not a JDK", "openjdk-25"]);
}

#[test]
fn an_unknown_option_gets_a_suggestion() {
    run(flatjvm().args(["-Xbacth", "Main"])).failure(&["Unrecognized option: -Xbacth", "Did you mean -Xbatch?"]);
}

#[test]
fn a_missing_main_class_is_named() {
    run(flatjvm().arg("Absent")).failure(&["Could not find or load main class Absent", "ClassNotFoundException"]);
}

#[test]
fn a_class_without_main_is_named() {
    Classes::from_source("Idle", "class Idle {}").run(&["Idle"]).failure(&["Main method not found in class Idle"]);
}

#[test]
fn a_broken_class_file_is_named() {
    let classes = Classes::from_source("Echo", ECHO);
    let file = classes.path().join("Echo.class");
    let whole = fs::read(&file).unwrap();
    let from_the_future = [&whole[..6], &[0, 99], &whole[8..]].concat();
    for (bytes, error) in [
        (&whole[..whole.len() / 2], "ClassFormatError"),
        (b"not a class file", "ClassFormatError"),
        (&from_the_future, "UnsupportedClassVersionError"),
    ] {
        fs::write(&file, bytes).unwrap();
        classes.run(&["Echo"]).failure(&["main class Echo", error]);
    }
}

#[test]
fn a_log_that_cannot_be_created_is_named() {
    run(flatjvm().args(["--events", "/dev/null/log", "Main"])).failure(&["cannot create /dev/null/log"]);
}

#[test]
fn the_version_is_the_librarys() {
    assert!(run(flatjvm().arg("--version")).success().starts_with("openjdk 25"));
    let outcome = run(flatjvm().arg("-version"));
    assert!(outcome.success().is_empty() && outcome.stderr.contains("version \"25"), "{outcome}");
}

#[test]
fn the_exit_code_is_the_programs() {
    let classes =
        Classes::from_source("Main", "void main(String[] words) { System.exit(Integer.parseInt(words[0])); }");
    assert_eq!(classes.run(&["Main", "42"]).code, Some(42));
    classes.run(&["Main", "x"]).failure(&["Exception in thread \"main\" java.lang.NumberFormatException"]);
}

#[test]
fn assertions_follow_their_options() {
    let classes = Classes::from_source("Main", "void main() { assert false : 42; }");
    classes.run(&["-ea", "Main"]).failure(&["AssertionError: 42"]);
    classes.run(&["-ea", "-da:Main", "Main"]).success();
}

#[test]
fn a_jar_runs_by_its_manifest_or_by_a_wildcard_in_an_argument_file() {
    let (classes, folder) = (Classes::from_source("Echo", ECHO), awkward_folder());
    let jar = folder.path().join("echo.jar");
    run(jdk_tool("jar").arg("cfe").arg(&jar).args(["Echo", "-C"]).arg(classes.path()).arg(".")).success();
    assert_eq!(run(flatjvm().arg("-jar").arg(&jar).args(["a b", "ü"])).success(), "hello a b|ü\n");

    fs::write(folder.path().join("words"), format!("-cp \"{}/*\"\r\nEcho a\r\n", folder.path().display())).unwrap();
    let mut command = flatjvm();
    command.current_dir(&folder).env("JDK_JAVA_OPTIONS", "-Dgreeting='grüß dich' -server").args(["@words", "b"]);
    assert_eq!(run(&mut command).success(), "grüß dich a|b\n");
}

#[test]
fn a_module_runs_from_the_module_path() {
    let folder = TempDir::new().unwrap();
    let sources = [("module-info.java", "module app {}".to_owned()), ("Echo.java", format!("package p; {ECHO}"))].map(
        |(name, text)| {
            fs::write(folder.path().join(name), text).unwrap();
            name
        },
    );
    run(jdk_tool("javac").current_dir(&folder).args(["-d", "mods/app"]).args(sources)).success();
    assert_eq!(
        run(flatjvm().current_dir(&folder).args(["-p", "mods", "-m", "app/p.Echo", "a"])).success(),
        "hello a\n"
    );
}

#[test]
fn a_source_file_is_compiled_and_run() {
    let folder = awkward_folder();
    let source = folder.path().join("Echo.java");
    fs::write(&source, ECHO).unwrap();
    assert_eq!(run(flatjvm().arg(&source).arg("a")).success(), "hello a\n");
}
