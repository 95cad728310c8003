//! JNI, through C libraries that are built here. `Calls.expected` is recorded on HotSpot.

pub mod support;

use std::process::Command;

use support::{Classes, jdk_home, project, run};

fn check(main_class: &str, library: &str) {
    let program = project(&format!("tests/jni/{main_class}.java"));
    let classes = Classes::from_file(&program);
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-pthread", "-O2", "-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror"]);
    for folder in ["include", "include/linux"] {
        compiler.arg("-I").arg(jdk_home().join(folder));
    }
    compiler.arg("-o").arg(classes.path().join(format!("lib{library}.so")));
    run(compiler.arg(project(&format!("tests/jni/{library}.c")))).success();

    let path = format!("-Djava.library.path={}", classes.path().display());
    for mode in ["-Xint", "-Xbatch"] {
        classes.run(&[mode, "-Xmx32m", &path, main_class]).matches_recording(&program);
    }
}

#[test]
fn every_kind_of_function_behaves_as_on_hotspot() {
    check("Calls", "calls");
}

#[test]
fn flat_fields_and_elements_are_reached_like_any_others() {
    check("FlatValues", "flat_values");
}
