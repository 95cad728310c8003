//! The launcher: a command line in, a VM started.

mod check_values;
mod class_path;
mod command_line;
mod help;
mod hotspot_flags;
mod jars;
mod option_values;
mod request;
mod spec;
mod table;
mod words;

use std::io::{self, Write};
use std::{env, process};

use anyhow::{Result, bail, ensure};
use jdk::{Environment, StandIn};
use vm::Stream;

use request::Action;

fn main() {
    process::exit(run().unwrap_or_else(|error| {
        print(Stream::Stderr, format!("Error: {error:#}\n"));
        1
    }))
}

fn run() -> Result<i32> {
    let environment = &|name: &str| env::var_os(name);
    let notify = &mut |notice| print(Stream::Stderr, notice + "\n");
    let mut request = command_line::parse(env::args_os().skip(1), environment, notify)?;
    let find_jdk = || jdk::find(request.jdk.as_deref(), environment);
    // A `java` belongs to its home, whatever `JAVA_HOME` says.
    let own_home = || match env::current_exe() {
        Ok(executable) if request.jdk.is_none() => StandIn::around(&executable),
        _ => Ok(None),
    };
    match request.action {
        None if !request.options.vm_arguments.is_empty() => {
            let options = request.options.vm_arguments.join(" ");
            bail!("no main class, jar or source file follows {options}\nflatjvm --help lists the options.");
        }
        None => {
            print(Stream::Stderr, help::text());
            return Ok(1);
        }
        Some(Action::Help(stream)) => print(stream, help::text()),
        Some(Action::PrintJdk) => {
            let jdk = own_home()?.map_or_else(find_jdk, |home| Ok(home.jdk))?;
            print(Stream::Stdout, [jdk.as_os_str().as_encoded_bytes(), b"\n"].concat());
        }
        Some(Action::MakeJavaHome(folder)) => {
            ensure!(request.arguments.is_empty(), "--make-java-home takes one folder. Put other options before it");
            StandIn { folder, jdk: find_jdk()? }.make(&env::current_exe()?)?;
        }
        Some(Action::CheckValues(class_path)) => print(Stream::Stdout, check_values::report(&class_path)?),
        Some(Action::WriteApi(jar)) => jars::write_api(&jar)?,
        Some(Action::Report(log)) => {
            let file = match &request.arguments[..] {
                [] => report::default_report(&log),
                [file] => option_values::output_file(file)?,
                _ => bail!("--report takes a log and at most one more file. Put other options before it"),
            };
            print(Stream::Stdout, report::write_report(&log, &file, &request.options.source_path)?);
        }
        Some(Action::Diff(before)) => {
            let [after] = &request.arguments[..] else { bail!("--diff takes two logs") };
            print(Stream::Stdout, report::compare_logs(&before, after.as_ref())?);
        }
        Some(Action::Run(program)) => {
            request.options.java_home = match own_home()? {
                Some(StandIn { folder, jdk }) => {
                    // Tools fork `${java.home}/bin/java`.
                    request.options.properties.insert(0, ("java.home".into(), folder.to_string_lossy().into()));
                    jdk
                }
                None => find_jdk()?,
            };
            return vm::launch(request.options, program, request.arguments).map_err(|error| anyhow::anyhow!("{error}"));
        }
    }
    Ok(0)
}

/// Unlike `print!`, does not panic when the reader has gone, as in `flatjvm --help | head`.
fn print(stream: Stream, text: impl AsRef<[u8]>) {
    let _ = match stream {
        Stream::Stdout => io::stdout().write_all(text.as_ref()),
        Stream::Stderr => io::stderr().write_all(text.as_ref()),
    };
}
