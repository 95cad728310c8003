//! Checks a range of seeds, and saves each failing program, shrunk.

use std::fs;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};
use flatjvm_differential::{Failure, MODES, Setup, Tester, generate};
use lexopt::prelude::*;

const USAGE: &str = "\
usage: flatjvm-differential [options] FLATJVM FIRST..END

  --mode FLAGS      run with these flags, not in the usual modes; may be repeated
  --modes-each N    run each program in only N of the modes, taken in turn; 0 only fills the cache
  --jobs N          how many JVMs run at once (default: one for each processor)
  --cache FOLDER    keep compiled programs and HotSpot's outputs there, for later runs of the same seeds
  --shrink SECONDS  the most time to spend on making one failure smaller (default 120)
  --save FOLDER     where failing programs go (default target/differential)";

/// Programs for each start of a JVM.
const BATCH: u64 = 100;

struct Request {
    flatjvm: PathBuf,
    seeds: Range<u64>,
    modes: Vec<String>,
    modes_each: usize,
    jobs: NonZeroUsize,
    cache: Option<PathBuf>,
    patience: Duration,
    folder: PathBuf,
}

fn parse() -> Result<Request> {
    let (mut modes, mut seconds, mut folder, mut words) = (Vec::new(), 120, "target/differential".into(), Vec::new());
    let (mut modes_each, mut jobs, mut cache) = (usize::MAX, std::thread::available_parallelism()?, None);
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("mode") => modes.push(parser.value()?.string()?),
            Long("modes-each") => modes_each = parser.value()?.parse()?,
            Long("jobs") => jobs = parser.value()?.parse()?,
            Long("cache") => cache = Some(parser.value()?.into()),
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
    let (seeds, patience) = (first.parse()?..end.parse()?, Duration::from_secs(seconds));
    let modes_each = modes_each.min(modes.len());
    Ok(Request { flatjvm: flatjvm.into(), seeds, modes, modes_each, jobs, cache, patience, folder })
}

/// What the jobs have done between them.
#[derive(Default)]
struct Progress {
    batches_taken: AtomicU64,
    checked: AtomicU64,
    failed: AtomicU64,
    /// A job met an error. The others stop too, or it would be told only at the end of a long run.
    is_broken: AtomicBool,
}

impl Request {
    /// Takes batches until there are none left.
    fn work(&self, setup: &Setup, progress: &Progress) -> Result<()> {
        let mut tester = Tester::new(setup)?;
        loop {
            let number = progress.batches_taken.fetch_add(1, Relaxed);
            let first = self.seeds.start + number * BATCH;
            let batch = first..self.seeds.end.min(first + BATCH);
            let programs: Vec<_> = batch.clone().map(generate).collect();
            let turn = self.modes.iter().cycle().skip(number as usize * self.modes_each % self.modes.len());
            let modes: Vec<_> = turn.take(self.modes_each).map(String::as_str).collect();
            if programs.is_empty() || progress.is_broken.load(Relaxed) {
                return Ok(());
            } else if modes.is_empty() {
                tester.prepare(&programs)?;
                println!("seeds {batch:?} are in the cache");
                continue;
            }
            for failure in tester.check(&programs, &modes)? {
                progress.failed.fetch_add(1, Relaxed);
                self.report(&mut tester, &failure)?;
            }
            let checked = progress.checked.fetch_add(programs.len() as u64, Relaxed) + programs.len() as u64;
            println!("seeds {batch:?} are done: {} of {checked} have failed", progress.failed.load(Relaxed));
        }
    }

    fn report(&self, tester: &mut Tester, failure: &Failure) -> Result<()> {
        println!("{failure}");
        let small = tester.shrink(failure, self.patience);
        let source = small.as_ref().unwrap_or(failure).program.source();
        let file = self.folder.join(&failure.program.name).with_extension("java");
        fs::create_dir_all(&self.folder)?;
        fs::write(&file, &source)?;
        let note = if small.is_some() { "" } else { "; it did not fail again by itself" };
        println!("saved {} lines as {}{note}\n", source.lines().count(), file.display());
        Ok(())
    }
}

fn main() -> Result<ExitCode> {
    let request = parse().context(USAGE)?;
    let (temporary, progress) = (tempfile::tempdir()?, Progress::default());
    let setup = Setup::new(&request.flatjvm, request.cache.as_deref().unwrap_or(temporary.path()))?;
    let job = || request.work(&setup, &progress).inspect_err(|_| progress.is_broken.store(true, Relaxed));
    std::thread::scope(|scope| {
        let jobs: Vec<_> = (0..request.jobs.get()).map(|_| scope.spawn(job)).collect();
        jobs.into_iter().try_for_each(|job| job.join().expect("a job reports its errors"))
    })?;
    Ok(if progress.failed.into_inner() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
