//! Where a running VM sends its events.
//!
//! Each line goes out in one unbuffered write, so the log is whole up to the moment of a crash.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf, absolute};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use parking_lot::Mutex;

use crate::source_mode::LauncherFilter;
use crate::{Event, FORMAT, Record, text};

const RECENT_EVENTS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SinkOptions {
    /// `--events`. `%p` in the path stands for the process id.
    pub log: Option<PathBuf>,
    /// `--profile`. `%p` in the path stands for the process id.
    pub profile: Option<PathBuf>,
    /// Whether a source file is launched, so that nothing counts until [`Event::Main`].
    pub awaits_main: bool,
    /// Whether [`Sink::subscribe`] will be called.
    pub has_subscriber: bool,
    pub print_compilation: bool,
    pub print_deoptimization: bool,
    /// `-verbose:gc` and `-Xlog:gc`.
    pub gc_log: Option<Destination>,
}

impl SinkOptions {
    pub fn has_log(&self) -> bool {
        self.log.is_some() || self.profile.is_some() || self.has_subscriber
    }
}

/// The files of `--profile`, which stay the same if the program changes its folder.
pub struct ProfileFiles {
    pub log: PathBuf,
    pub report: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    Stdout,
    Stderr,
    /// `%p` in the path stands for the process id.
    File(PathBuf),
}

/// Timestamps events and writes them in the forms asked for. Any thread may use it.
pub struct Sink {
    start: Instant,
    beginning: OnceLock<u64>,
    outputs: Mutex<Outputs>,
    pub profile: Option<ProfileFiles>,
}

struct Outputs {
    log: Output,
    /// The log of a profile, unless that is `log`.
    second_log: Output,
    subscriber: Option<Sender<Record>>,
    launcher: Option<LauncherFilter>,
    compilations: Output,
    deoptimizations: Output,
    collections: Output,
    collection_count: u64,
    recent: VecDeque<Record>,
}

impl Sink {
    /// Starts the clock, creates the files and writes [`Event::Start`]. An error names its file.
    pub fn open(options: &SinkOptions) -> io::Result<Sink> {
        let log = Output::open(options.log.clone().map(Destination::File))?;
        let report = options.profile.as_deref().map(with_process_id);
        Output::open(report.clone().map(Destination::File))?;
        // A pipe or a terminal cannot be read back.
        let is_readable = |path: &PathBuf| path.symlink_metadata().is_ok_and(|file| file.is_file());
        let own_log = options.log.as_deref().map(with_process_id).filter(is_readable);
        if own_log.is_some() && own_log == report {
            return Err(io::Error::other("--events and --profile name the same file"));
        }
        let second_log = report.as_ref().filter(|_| own_log.is_none()).map(|path| path.with_added_extension("jsonl"));
        let profile = match own_log.or(second_log.clone()).zip(report) {
            Some((log, report)) => Some(ProfileFiles { log: absolute(log)?, report: absolute(report)? }),
            None => None,
        };
        let outputs = Outputs {
            log,
            second_log: Output::open(second_log.map(Destination::File))?,
            subscriber: None,
            launcher: options.awaits_main.then(LauncherFilter::default),
            compilations: Output::open(options.print_compilation.then_some(Destination::Stdout))?,
            deoptimizations: Output::open(options.print_deoptimization.then_some(Destination::Stderr))?,
            collections: Output::open(options.gc_log.clone())?,
            collection_count: 0,
            recent: VecDeque::new(),
        };
        let beginning = if options.awaits_main { OnceLock::new() } else { OnceLock::from(0) };
        let sink = Sink { start: Instant::now(), beginning, outputs: Mutex::new(outputs), profile };
        sink.emit(Event::Start { format: FORMAT });
        Ok(sink)
    }

    /// The time that an event would be given now.
    pub fn micros(&self) -> u64 {
        self.start.elapsed().as_micros() as u64
    }

    /// When the program began. `None` while events are held back for [`Event::Main`].
    pub fn beginning(&self) -> Option<u64> {
        self.beginning.get().copied()
    }

    pub fn emit(&self, event: Event) {
        let outputs = &mut *self.outputs.lock();
        // The clock is read under the lock, so that times never decrease down the log.
        let record = Record { event, micros: self.micros() };
        if record.event == Event::Main {
            _ = self.beginning.set(record.micros);
        }
        if outputs.launcher.as_mut().is_none_or(|filter| filter.admits(&record.event)) {
            outputs.log.write(|| serde_json::to_string(&record).ok());
            outputs.second_log.write(|| serde_json::to_string(&record).ok());
            outputs.subscriber.take_if(|subscriber| subscriber.send(record.clone()).is_err());
            outputs.compilations.write(|| text::compilation(&record));
            outputs.deoptimizations.write(|| text::deoptimization(&record));
        }
        // Other threads go on for a moment, and the process would end in the middle of their lines.
        if matches!(record.event, Event::Exit { .. }) {
            (outputs.log, outputs.second_log) = (Output::Closed, Output::Closed);
        }
        outputs.collections.write(|| text::collection(&record, outputs.collection_count));
        outputs.collection_count += u64::from(matches!(record.event, Event::Collection { .. }));
        if matches!(record.event, Event::Samples(_) | Event::Method { .. } | Event::Ir { .. } | Event::Code { .. }) {
            return;
        }
        if outputs.recent.len() == RECENT_EVENTS {
            outputs.recent.pop_front();
        }
        outputs.recent.push_back(record);
    }

    /// Gives the last few events, and then each new one. A channel, unlike a callback, runs none of the subscriber's code
    /// while the world is stopped.
    pub fn subscribe(&self) -> Receiver<Record> {
        let (sender, receiver) = mpsc::channel();
        let outputs = &mut *self.outputs.lock();
        outputs.recent.iter().for_each(|record| _ = sender.send(record.clone()));
        outputs.subscriber = Some(sender);
        receiver
    }

    /// The last few events, as lines of the log.
    pub fn recent(&self) -> Vec<String> {
        self.outputs.lock().recent.iter().filter_map(|record| serde_json::to_string(record).ok()).collect()
    }
}

/// A stream of lines, which is closed by its first error.
enum Output {
    Closed,
    Open { name: String, writer: Box<dyn Write + Send> },
}

impl Output {
    fn open(destination: Option<Destination>) -> io::Result<Output> {
        let (name, writer): (String, Box<dyn Write + Send>) = match destination {
            None => return Ok(Output::Closed),
            Some(Destination::Stdout) => ("standard output".into(), Box::new(io::stdout())),
            Some(Destination::Stderr) => ("standard error".into(), Box::new(io::stderr())),
            Some(Destination::File(pattern)) => {
                let path = with_process_id(&pattern);
                let name = path.display().to_string();
                let file = File::create(&path)
                    .map_err(|cause| io::Error::new(cause.kind(), format!("cannot create {name}: {cause}")))?;
                (name, Box::new(file))
            }
        };
        Ok(Output::Open { name, writer })
    }

    fn write(&mut self, line: impl FnOnce() -> Option<String>) {
        let Output::Open { name, writer } = self else { return };
        let Some(line) = line() else { return };
        if let Err(cause) = writer.write_all((line + "\n").as_bytes()) {
            // Losing the log must not stop the program, even if stderr is gone too.
            let _ = writeln!(io::stderr(), "flatjvm: no more events are written to {name}: {cause}");
            *self = Output::Closed;
        }
    }
}

fn with_process_id(pattern: &Path) -> PathBuf {
    let mut path = Vec::new();
    for &byte in pattern.as_os_str().as_encoded_bytes() {
        if byte == b'p' && path.pop_if(|last| *last == b'%').is_some() {
            path.extend(std::process::id().to_string().bytes());
        } else {
            path.push(byte);
        }
    }
    OsString::from_vec(path).into()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn logging_to(path: PathBuf) -> io::Result<Sink> {
        Sink::open(&SinkOptions { log: Some(path), ..SinkOptions::default() })
    }

    #[test]
    fn racing_threads_write_whole_lines_in_time_order() {
        let folder = tempfile::tempdir().unwrap();
        let sink = logging_to(folder.path().join("run %p.jsonl")).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..100).for_each(|compile_id| sink.emit(Event::Osr { compile_id })));
            }
        });
        sink.emit(Event::Exit { allocated_bytes: 0 });
        sink.emit(Event::Osr { compile_id: 0 });
        let log = fs::read_to_string(folder.path().join(format!("run {}.jsonl", std::process::id()))).unwrap();
        assert!(log.starts_with(r#"{"event":"start","format":1,"micros":"#), "{log}");
        let records = crate::read(log.as_bytes()).unwrap();
        assert_eq!(records.len(), 402, "nothing follows the exit");
        assert!(records.is_sorted_by_key(|record| record.micros));
    }

    #[test]
    fn collections_are_numbered() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let gc_log = Some(Destination::File(file.path().into()));
        let sink = Sink::open(&SinkOptions { gc_log, ..SinkOptions::default() }).unwrap();
        for (full, cause) in [(false, "Allocation Failure"), (true, "System.gc()")] {
            sink.emit(Event::Collection {
                full,
                cause: cause.into(),
                before_bytes: 17 << 20,
                after_bytes: 1 << 20,
                capacity_bytes: 61 << 20,
                pause_micros: 1250,
            });
        }
        let log = fs::read_to_string(file.path()).unwrap();
        assert_eq!(
            log.lines().map(|line| line.split_once("s]").unwrap().1).collect::<Vec<_>>(),
            [
                "[info][gc] GC(0) Pause Young (Allocation Failure) 17M->1M(61M) 1.250ms",
                "[info][gc] GC(1) Pause Full (System.gc()) 17M->1M(61M) 1.250ms"
            ]
        );
    }

    #[test]
    fn a_full_disk_closes_the_log() {
        let sink = logging_to("/dev/full".into()).unwrap();
        assert!(matches!(sink.outputs.lock().log, Output::Closed));
    }

    #[test]
    fn a_log_that_cannot_be_created_is_named() {
        let error = logging_to("/dev/null/log".into()).err().unwrap();
        assert!(error.to_string().starts_with("cannot create /dev/null/log: "), "{error}");
    }
}
