//! Signals. A handler only writes the signal's number to a pipe, and a thread of the VM acts on it.

use std::ffi::c_int;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use super::bind::{Env, Raw, bind};
use super::threads;
use crate::thread::Thread;
use crate::{Result, Value, strings};

/// In order of number, from one.
const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP \
                     TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
/// How `Signal.handle0` names a handler written in Java.
const JAVA_HANDLER: i64 = 2;
const REFUSED: i64 = -1;

static PIPE: AtomicI32 = AtomicI32::new(-1);

pub fn find(class: &str, name: &str) -> Option<Raw> {
    match name {
        _ if class != "jdk/internal/misc/Signal" => None,
        "findSignal0" => bind(|name: String| (1..).zip(NAMES.split(' ')).find(|it| it.1 == name).map_or(-1, |it| it.0)),
        "handle0" => bind(handle),
        // SAFETY: raising a signal touches no memory.
        "raise0" => bind(|signal: i32| _ = unsafe { libc::raise(signal) }),
        _ => None,
    }
}

pub fn initialize() -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    PIPE.store(writer.into_raw_fd(), Relaxed);
    Thread::spawn("Signal Dispatcher", |thread| dispatch(thread, reader))?;
    install(libc::SIGQUIT, Some(forward as *const () as usize));
    // These must fail a write rather than end the process. Unlike `SIG_IGN`, a handler is not inherited by children.
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        install(signal, Some(discard as *const () as usize));
    }
    Ok(())
}

extern "C" fn forward(signal: c_int) {
    // SAFETY: `write` may be called in a handler, and the interrupted code gets its `errno` back.
    unsafe {
        let errno = *libc::__errno_location();
        libc::write(PIPE.load(Relaxed), [signal as u8].as_ptr().cast(), 1);
        *libc::__errno_location() = errno;
    }
}

extern "C" fn discard(_: c_int) {}

/// Gives the former handler, or `None` if the signal cannot be handled.
fn install(signal: c_int, handler: Option<usize>) -> Option<usize> {
    // SAFETY: zeroes are a valid `sigaction`, and the handler is one of ours or one that this function gave.
    unsafe {
        let [mut new, mut old]: [libc::sigaction; 2] = std::mem::zeroed();
        (new.sa_sigaction, new.sa_flags) = (handler.unwrap_or_default(), libc::SA_RESTART);
        let new = if handler.is_some() { &raw const new } else { std::ptr::null() };
        (libc::sigaction(signal, new, &mut old) == 0).then_some(old.sa_sigaction)
    }
}

fn handle(signal: i32, handler: i64) -> i64 {
    let forward = forward as *const () as usize;
    match signal {
        libc::SIGQUIT | libc::SIGFPE | libc::SIGILL | libc::SIGSEGV => REFUSED,
        // As under `nohup`.
        libc::SIGHUP | libc::SIGINT | libc::SIGTERM if install(signal, None) == Some(libc::SIG_IGN) => {
            libc::SIG_IGN as i64
        }
        _ => match install(signal, Some(if handler == JAVA_HANDLER { forward } else { handler as usize })) {
            Some(former) if former == forward => JAVA_HANDLER,
            former => former.map_or(REFUSED, |former| former as i64),
        },
    }
}

fn dispatch(thread: Env, mut pipe: PipeReader) {
    let mut signal = [0];
    while thread.blocking(|| pipe.read_exact(&mut signal)).is_ok() {
        match c_int::from(signal[0]) {
            libc::SIGQUIT => {
                let dump = threads::dump(thread);
                _ = thread.blocking(|| io::stdout().write_all(dump.as_bytes()));
            }
            signal => _ = thread.scope(|| call_java(thread, signal)),
        }
        if let Some(exception) = thread.exception() {
            eprintln!("flatjvm: {} was thrown while dispatching signal {}", exception.class(), signal[0]);
            thread.set_exception(None);
        }
    }
}

/// The thread gets its `java.lang.Thread` only now, so a program that is never signalled does not pay for it.
fn call_java(thread: Env, signal: c_int) -> Result<Value> {
    if thread.object.get().is_none() {
        thread.create_object(crate::boot::main_group(), Some(strings::new(thread, "Signal Dispatcher")?), true)?;
    }
    thread.call_static("jdk/internal/misc/Signal", "dispatch", "(I)V", &[signal.into()])
}
