//! Makes the executable stand in for `libjvm.so`.
//!
//! The JDK's native libraries need a library of that name, and import versioned symbols from it. The dynamic loader
//! accepts any loaded object with the right soname, so they bind to the `#[unsafe(no_mangle)]` functions of the `vm`
//! crate, and HotSpot is never mapped.

use std::path::PathBuf;
use std::{env, fs, io};

const EXPORTS: [&str; 3] = ["JVM_*", "jio_*", "JNI_*"];

fn main() -> io::Result<()> {
    let script = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join("libjvm.map");
    fs::write(&script, format!("SUNWprivate_1.1 {{ global: {}; }};\n", EXPORTS.join("; ")))?;

    pass_to_linker("-soname=libjvm.so");
    pass_to_linker(&format!("--version-script={}", script.display()));
    for pattern in EXPORTS {
        pass_to_linker(&format!("--export-dynamic-symbol={pattern}"));
    }
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

/// `-Wl,` would split a path at its commas.
fn pass_to_linker(argument: &str) {
    println!("cargo::rustc-link-arg=-Xlinker\ncargo::rustc-link-arg={argument}");
}
