//! The launcher: a command line in, a VM started.

mod check_values;
mod class_path;
mod command_line;
mod help;
mod hotspot_flags;
mod jars;
mod jdk;
mod request;
mod table;
mod values;
mod words;

use std::ffi::OsString;
use std::io::{self, Write};
use std::{env, process};

use anyhow::{Result, bail};
use vm::Stream;

use request::Action;

/// Looks up an environment variable. Tests pass their own.
type Environment<'a> = &'a dyn Fn(&str) -> Option<OsString>;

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
    match request.action {
        None => {
            print(Stream::Stderr, help::text());
            return Ok(1);
        }
        Some(Action::Help(stream)) => print(stream, help::text()),
        Some(Action::PrintJdk) => print(Stream::Stdout, [find_jdk()?.as_os_str().as_encoded_bytes(), b"\n"].concat()),
        Some(Action::CheckValues(class_path)) => print(Stream::Stdout, check_values::report(&class_path)?),
        Some(Action::WriteApi(jar)) => jars::write_api(&jar)?,
        Some(Action::Report(log)) => {
            let file = match &request.arguments[..] {
                [] => report::default_report(&log),
                [file] => file.into(),
                _ => bail!("--report takes a log and at most one more file. Put other options before it"),
            };
            print(Stream::Stdout, report::write_report(&log, &file, &request.options.source_path)?);
        }
        Some(Action::Diff(before)) => {
            let [after] = &request.arguments[..] else { bail!("--diff takes two logs") };
            print(Stream::Stdout, report::compare_logs(&before, after.as_ref())?);
        }
        Some(Action::Run(program)) => {
            request.options.java_home = find_jdk()?;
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
