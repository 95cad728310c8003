//! Checks a range of seeds, and saves each failing program, shrunk.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use flatjvm_differential::{MODES, Tester, generate};
use lexopt::prelude::*;

const USAGE: &str = "\
usage: flatjvm-differential [options] FLATJVM FIRST..END

  --mode FLAGS      run with these flags, not in the usual modes; may be repeated
  --shrink SECONDS  the most time to spend on making one failure smaller (default 120)
  --save FOLDER     where failing programs go (default target/differential)";

/// Programs for each start of a JVM.
const BATCH: usize = 20;

struct Request {
    flatjvm: PathBuf,
    seeds: Range<u64>,
    modes: Vec<String>,
    patience: Duration,
    folder: PathBuf,
}

fn parse() -> Result<Request> {
    let (mut modes, mut seconds, mut folder, mut words) = (Vec::new(), 120, "target/differential".into(), Vec::new());
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("mode") => modes.push(parser.value()?.string()?),
            Long("shrink") => seconds = parser.value()?.parse()?,
            Long("save") => folder = parser.value()?.into(),
            Value(word) => words.push(word),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let [flatjvm, seeds] = words.try_into().ok().context("give the binary and the seeds")?;
    let (first, end) = seeds.to_str().and_then(|seeds| seeds.split_once("..")).context("seeds are like 0..100")?;
    if modes.is_empty() {
        modes.extend(MODES.iter().map(|&flags| flags.to_owned()));
    }
    let seeds = first.parse()?..end.parse()?;
    Ok(Request { flatjvm: flatjvm.into(), seeds, modes, patience: Duration::from_secs(seconds), folder })
}

fn main() -> Result<ExitCode> {
    let Request { flatjvm, seeds, modes, patience, folder } = parse().context(USAGE)?;
    let modes: Vec<_> = modes.iter().map(String::as_str).collect();
    let mut tester = Tester::new(&flatjvm)?;
    let mut failed = 0;
    for first in seeds.clone().step_by(BATCH) {
        let batch = first..seeds.end.min(first + BATCH as u64);
        for failure in tester.check(&batch.clone().map(generate).collect::<Vec<_>>(), &modes)? {
            failed += 1;
            println!("{failure}");
            let small = tester.shrink(&failure, patience);
            let source = small.as_ref().unwrap_or(&failure).program.source();
            let file = folder.join(&failure.program.name).with_extension("java");
            fs::create_dir_all(&folder)?;
            fs::write(&file, &source)?;
            let note = if small.is_some() { "" } else { "; it did not fail again by itself" };
            println!("saved {} lines as {}{note}\n", source.lines().count(), file.display());
        }
        println!("seeds {}..{}: {failed} failed", seeds.start, batch.end);
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
