//! `--profile`: samples threads wherever they are, and logs the code that the samples fall in.
//!
//! Each thread has a timer on its own processor time. [`capture`] has [`walk`] copy the interrupted stack as raw
//! words, and the recorder's thread turns those into events. `docs/profiling.md` is the tour.

mod capture;
mod listings;
mod recorder;
mod walk;

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::Duration;

use report::{Activity, Event, Launch};

pub use self::capture::{take_owed_sample, thread_ends, thread_starts};
pub use self::listings::{compiled, deoptimized};
use self::recorder::Recorder;
use crate::class::Class;
use crate::thread::Thread;
use crate::vm;

/// How much of a killed run is lost, at most.
const FLUSH_PERIOD: Duration = Duration::from_millis(50);

static RECORDER: OnceLock<Recorder> = OnceLock::new();

thread_local! {
    static ACTIVITY: Cell<Option<Activity>> = const { Cell::new(None) };
}

/// While this lives, the thread's samples count towards an activity, whichever code they fall in.
pub struct Doing(Option<Activity>);

#[inline]
pub fn doing(activity: Activity) -> Doing {
    Doing(ACTIVITY.replace(Some(activity)))
}

impl Drop for Doing {
    #[inline]
    fn drop(&mut self) {
        ACTIVITY.set(self.0);
    }
}

pub fn is_on() -> bool {
    RECORDER.get().is_some()
}

/// Runs before there is any VM thread.
pub fn start() -> Result<(), String> {
    if vm().options.events.has_log() {
        vm().events.emit(Event::Launch(launch()));
    }
    if vm().events.profile.is_none() {
        return Ok(());
    }
    let recorder = RECORDER.get_or_init(Recorder::new);
    let flush = move || {
        while recorder.flush() {
            std::thread::sleep(FLUSH_PERIOD);
        }
    };
    let started =
        capture::install_handler().and_then(|()| std::thread::Builder::new().name("profiler".into()).spawn(flush));
    started.map_err(|error| format!("could not start the profiler: {error}"))?;
    // SAFETY: the function may run on any thread, while the others go on.
    unsafe { libc::atexit(write_report) };
    Ok(())
}

fn launch() -> Launch {
    let options = &vm().options;
    let class_path = options.property("java.class.path").into_iter().flat_map(|path| path.split(':'));
    let command = options.property("sun.java.command").unwrap_or_default();
    let source_command = command.split_once(' ').filter(|_| options.events.awaits_main).map(|words| words.1);
    Launch {
        command: source_command.unwrap_or(command).into(),
        options: options.vm_arguments.clone(),
        folder: std::env::current_dir().unwrap_or_default().to_string_lossy().into(),
        java_home: options.java_home.to_string_lossy().into(),
        source_path: options.source_path.iter().map(String::as_str).chain(class_path).map(String::from).collect(),
    }
}

/// Logs what is left. Nothing is sampled afterwards.
pub fn stop() {
    RECORDER.get().map(Recorder::finish);
}

pub fn class_loaded(class: &'static Class) {
    if let Some(recorder) = RECORDER.get() {
        recorder.new_classes.lock().push(class);
    }
}

/// The thread has had to go to the heap for an object of this class.
#[inline]
pub fn allocated(thread: &Thread, class: &Class) {
    if let Some(recorder) = RECORDER.get() {
        recorder.note_allocation(thread, class);
    }
}

extern "C" fn write_report() {
    let write = || {
        stop();
        let files = vm().events.profile.as_ref().expect("a profile was asked for");
        let text =
            report::write_report(&files.log, &files.report, &[]).unwrap_or_else(|error| format!("flatjvm: {error}\n"));
        _ = io::stderr().write_all(text.as_bytes());
    };
    // The thread that exits may have little stack left.
    _ = std::thread::Builder::new().spawn(write).map(std::thread::JoinHandle::join);
}
