//! What the tests share.

mod assembler;
mod builder;
mod invariants;
mod world;

pub use builder::{Builder, Method};
pub use invariants::{check_decoded, exercise};
pub use world::World;

use flatjvm_classfile::{ClassFile, Member, Trust};
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// Runs a tool of the JDK, and gives its output.
pub fn run_jdk_tool(name: &str, configure: impl FnOnce(&mut Command) -> &mut Command) -> String {
    let output = configure(&mut Command::new(java_home().join("bin").join(name))).output().unwrap();
    assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn java_home() -> PathBuf {
    std::env::var_os("JAVA_HOME").expect("JAVA_HOME must name a JDK 25, as it does under `make test`").into()
}

/// The bytes of the JDK's classes whose paths match a regular expression.
pub fn image_classes(pattern: &str) -> Vec<Vec<u8>> {
    let folder = TempDir::new().unwrap();
    run_jdk_tool("jimage", |jimage| {
        jimage.args(["extract", "--include", &format!("regex:{pattern}"), "--dir"]).arg(folder.path());
        jimage.arg(java_home().join("lib/modules"))
    });
    classes_under(folder.path())
}

/// In order of their paths, without module descriptors.
pub fn classes_under(folder: &Path) -> Vec<Vec<u8>> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut classes = Vec::new();
    for path in paths {
        if path.is_dir() {
            classes.extend(classes_under(&path));
        } else if path.extension().is_some_and(|it| it == "class") && !path.ends_with("module-info.class") {
            classes.push(std::fs::read(path).unwrap());
        }
    }
    classes
}

/// Compiles a file of `tests/classfile/java`.
pub fn compile(file: &str, debugging: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/classfile/java").join(file);
    run_jdk_tool("javac", |javac| javac.arg(debugging).arg("-d").arg(folder.path()).arg(source));
    folder
}

pub fn parse(bytes: &[u8]) -> ClassFile {
    ClassFile::parse(bytes.into(), Trust::Untrusted).unwrap()
}

pub fn method<'a>(class: &'a ClassFile, name: &str) -> &'a Member {
    class.methods.iter().find(|method| class.utf8(method.name) == name).unwrap()
}
