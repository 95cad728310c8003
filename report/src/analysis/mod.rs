//! Everything that is made from a saved log. It is read once, into a [`Run`].

mod assemble;
mod diff;
mod export;
mod findings;
mod names;
mod page;
mod run;
mod sources;
mod summary;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use self::findings::Finding;
use self::run::Run;
use crate::ReadError;

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error("cannot read {}: {cause}", .path.display())]
    Read { path: PathBuf, cause: ReadError },
    #[error("cannot write {}: {cause}", .path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("{} is the log itself: name another file for the report", .0.display())]
    SameFile(PathBuf),
}

#[derive(Clone, Copy)]
pub enum Form<'a> {
    /// With no `source_path` it shows no source, and no file is looked for.
    Page {
        source_path: Option<&'a [String]>,
    },
    Trace,
    CollapsedStacks,
}

/// A log that has been read and examined.
pub struct Report {
    run: Run,
    findings: Vec<Finding>,
}

impl Report {
    pub fn read(log: impl BufRead) -> Result<Report, ReadError> {
        let run = assemble::read(log)?;
        Ok(Report { findings: findings::find(&run), run })
    }

    fn open(path: &Path) -> Result<Report, ReportError> {
        let read = || Report::read(BufReader::new(File::open(path)?));
        read().map_err(|cause| ReportError::Read { path: path.into(), cause })
    }

    pub fn write(&self, form: Form, out: &mut impl Write) -> io::Result<()> {
        match form {
            Form::Page { source_path } => page::write(&self.run, &self.findings, source_path, out),
            Form::Trace => export::chrome_trace(&self.run, out),
            Form::CollapsedStacks => export::collapsed_stacks(&self.run, out),
        }?;
        out.flush()
    }

    pub fn summary(&self) -> String {
        printable(&summary::text(&self.run, &self.findings))
    }

    pub fn changes_since(&self, before: &Report) -> String {
        printable(&diff::text(&before.run, &self.run))
    }
}

/// `run.html` for `run.jsonl`, and for the `run.html.jsonl` that `--profile` leaves.
pub fn default_report(log: &Path) -> PathBuf {
    let stem = log.with_extension("");
    if stem.extension() == Some("html".as_ref()) { stem } else { log.with_extension("html") }
}

/// Writes the form that the extension of `file` asks for, and gives the summary for a terminal.
pub fn write_report(log: &Path, file: &Path, source_path: &[String]) -> Result<String, ReportError> {
    let report = Report::open(log)?;
    let identity = |path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    if identity(log) == identity(file) {
        return Err(ReportError::SameFile(file.into()));
    }
    let form = match file.extension().and_then(|extension| extension.to_str()) {
        Some("json") => Form::Trace,
        Some("collapsed" | "folded") => Form::CollapsedStacks,
        _ => Form::Page { source_path: Some(source_path) },
    };
    let written = File::create(file).and_then(|out| report.write(form, &mut BufWriter::new(out)));
    written.map_err(|cause| ReportError::Write { path: file.into(), cause })?;
    Ok(report.summary() + &printable(&format!("\nReport: {}\nLog:    {}\n", file.display(), log.display())))
}

pub fn compare_logs(before: &Path, after: &Path) -> Result<String, ReportError> {
    let header = printable(&format!("Before: {}\nAfter:  {}\n", before.display(), after.display()));
    let [before, after] = [Report::open(before)?, Report::open(after)?];
    Ok(header + &after.changes_since(&before))
}

/// A class's name may hold what a terminal would take for a command.
fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && letter != '\n', "\u{fffd}")
}

fn totals<K: Ord>(amounts: impl IntoIterator<Item = (K, u64)>) -> BTreeMap<K, u64> {
    let mut totals = BTreeMap::<K, u64>::new();
    for (key, amount) in amounts {
        let total = totals.entry(key).or_default();
        *total = total.saturating_add(amount);
    }
    totals
}

/// The total of each key, largest first.
fn ranked<K: Ord>(amounts: impl IntoIterator<Item = (K, u64)>) -> Vec<(K, u64)> {
    let mut ranked: Vec<_> = totals(amounts).into_iter().collect();
    ranked.sort_by_key(|entry| std::cmp::Reverse(entry.1));
    ranked
}

fn sum(amounts: impl Iterator<Item = u64>) -> u64 {
    amounts.fold(0, u64::saturating_add)
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// An empty section is left out.
fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let body: String = lines.into_iter().map(|line| format!("  {line}\n")).collect();
    if body.is_empty() { body } else { format!("\n{title}\n{body}") }
}
