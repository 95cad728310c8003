//! flatjvm away from its checkout: unpacked from the archive, and as a `JAVA_HOME`.

pub mod support;

use std::fs;
use std::path::{Path, PathBuf};

use support::{Classes, flatjvm, isolated, jdk_home, jdk_tool, project, run};
use tempfile::TempDir;

/// A path that needs quoting, in a temporary folder.
fn awkward_path() -> (TempDir, PathBuf) {
    let root = TempDir::new().unwrap();
    let path = root.path().canonicalize().unwrap().join("mon café");
    (root, path)
}

fn make_java_home(folder: &Path) -> support::Outcome {
    run(flatjvm().arg("--make-java-home").arg(folder))
}

#[test]
fn the_archive_runs_a_source_file_a_jar_and_the_profiler() {
    let (_root, folder) = awkward_path();
    let packed = run(isolated(project("scripts/dist")).arg(env!("CARGO_BIN_EXE_flatjvm")).arg(&folder));
    let archive = packed.success().trim_end();
    assert!(archive.ends_with(concat!("/flatjvm-", env!("CARGO_PKG_VERSION"), "-linux-x86_64.tar.gz")), "{archive}");
    run(isolated("tar").args(["--extract", "--strip-components=1", "--file", archive]).current_dir(&folder)).success();
    let unpacked = |words: &[&str]| run(isolated(folder.join("flatjvm")).args(words).current_dir(&folder));

    let source = "@flatjvm.ValueClass record Point(int x) {}
                  void main() { IO.println(new Point(1) == new Point(1)); }";
    fs::write(folder.join("Main.java"), source).unwrap();
    assert_eq!(unpacked(&["Main.java"]).success(), "true\n");

    let classes = Classes::from_source("Main", source);
    let mut jar = jdk_tool("jar");
    run(jar.args(["-cfe", "app.jar", "Main", "-C"]).arg(classes.path()).arg(".").current_dir(&folder)).success();
    assert_eq!(unpacked(&["--profile", "app.html", "-jar", "app.jar"]).success(), "true\n");
    assert!(fs::read_to_string(folder.join("app.html")).unwrap().contains("Main$Point"));
}

#[test]
fn a_fork_of_java_home_is_flatjvm() {
    let classes = Classes::from_source(
        "Forks",
        r#"void main(String[] args) throws Exception {
            String home = System.getProperty("java.home");
            IO.println(System.getProperty("java.vm.name") + " in " + home);
            if (args.length > 0) return;
            String classPath = System.getProperty("java.class.path");
            new ProcessBuilder(home + "/bin/java", "-cp", classPath, "Forks", "fork").inheritIO().start().waitFor();
        }"#,
    );
    let (_root, home) = awkward_path();
    for _made_then_updated in 0..2 {
        make_java_home(&home).success();
        let mut java = classes.command(isolated(home.join("bin/java")), &["Forks"]);
        let outcome = run(java.env("JAVA_HOME", jdk_home()));
        assert_eq!(outcome.success(), format!("flatjvm in {}\n", home.display()).repeat(2));
    }
}

#[test]
fn a_java_home_has_the_rest_of_the_jdk() {
    let (root, home) = awkward_path();
    make_java_home(&home).success();
    assert!(run(isolated(home.join("bin/javac")).arg("--version")).success().starts_with("javac 25"));

    // Source mode reads the library through `java.home`, and time zones and security settings are files there.
    let program = root.path().join("Main.java");
    let source = r#"void main() throws Exception {
        IO.println(ZoneId.of("Asia/Tokyo").getRules().getOffset(Instant.EPOCH) + " " + Security.getProperty("keystore.type"));
    }"#;
    fs::write(&program, source).unwrap();
    assert_eq!(run(isolated(home.join("bin/java")).arg(program)).success(), "+09:00 pkcs12\n");

    let behind = run(flatjvm().arg("--print-jdk").env("JAVA_HOME", &home));
    assert_eq!(Path::new(behind.success().trim_end()), jdk_home());
}

#[test]
fn a_folder_in_use_is_not_made_a_java_home() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("notes"), "mine").unwrap();
    make_java_home(folder.path()).failure(&["Cannot make", "the folder is not empty"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    make_java_home(&folder.path().join("notes")).failure(&["Cannot make", "notes"]);
}
