//! The report of a crash: a Rust panic, or a fault in machine code.
//!
//! Nothing can be trusted by then, so each part goes to stderr as soon as it is known, the safest first. A second
//! fault, or a wait for a lock that the crashed thread holds, ends the report early.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::io::Write;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::heap::Address;
use crate::thread::Thread;
use crate::thread::stack::JavaFrame;
use crate::{tier2, vm};

const MOST_FRAMES: usize = 30;
const SECONDS_TO_REPORT: u32 = 10;
const FAULTS: [(c_int, &str); 4] =
    [(libc::SIGSEGV, "SIGSEGV"), (libc::SIGBUS, "SIGBUS"), (libc::SIGILL, "SIGILL"), (libc::SIGFPE, "SIGFPE")];

static HAS_HOST: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_IN_HOST: Cell<bool> = const { Cell::new(false) };
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
    static LAST_PANIC: Cell<String> = const { Cell::new(String::new()) };
}

/// Unlike `eprintln`, this does not panic if stderr is closed.
macro_rules! say {
    ($($argument:tt)*) => { _ = writeln!(std::io::stderr(), $($argument)*) };
}

pub fn install_handlers() {
    let describe = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if IS_CONTAINED.get() {
            return LAST_PANIC.set(panic.to_string());
        }
        describe(panic);
        if HAS_HOST.load(SeqCst) && (IS_IN_HOST.get() || Thread::current().is_none()) {
            return;
        }
        begin("a panic");
        finish(Thread::current(), Vec::new())
    }));
    // SAFETY: zeroes are a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        for (signal, _) in FAULTS {
            // Recovering takes more than the small stack for signals, which only an overflow needs.
            action.sa_flags = libc::SA_SIGINFO | if signal == libc::SIGBUS { 0 } else { libc::SA_ONSTACK };
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// The VM is part of another program, whose own panics unwind as usual.
pub fn spare_the_host() {
    HAS_HOST.store(true, SeqCst);
}

/// Whether this thread, though it is one of the VM's, is running that program's code.
pub fn set_in_host(is_in_host: bool) {
    IS_IN_HOST.set(is_in_host);
}

/// Runs `work`, which has no Java or C frames, and gives the place and message of its panic if it has one.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    IS_CONTAINED.set(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(false);
    outcome.map_err(|_| LAST_PANIC.take())
}

extern "C" fn on_fault(signal: c_int, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    let [pc, stack] = [libc::REG_RIP, libc::REG_RSP].map(|index| context.uc_mcontext.gregs[index as usize] as usize);
    // SAFETY: these signals all have an address.
    let address = unsafe { info.si_addr() } as usize;
    if (signal, info.si_code) == (libc::SIGBUS, libc::BUS_ADRERR) && crate::bus_errors::recover(address, context) {
        return;
    }
    let name = FAULTS.iter().find(|fault| fault.0 == signal).map_or("a signal", |fault| fault.1);
    let thread = Thread::current();
    begin(format_args!("{name} at {pc:#x}, accessing {address:#x}"));
    // The stack that signals are handled on is too small for the rest.
    let reporter = std::thread::Builder::new().spawn(move || {
        let (place, callers) =
            tier2::describe_fault(pc, Address(stack)).unwrap_or_else(|| (library_of(pc), Vec::new()));
        say!("{place}");
        finish(thread, callers)
    });
    _ = reporter.map(std::thread::JoinHandle::join);
    std::process::abort()
}

fn begin(cause: impl std::fmt::Display) {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    if HAS_BEGUN.swap(true, SeqCst) {
        // The first report may be another thread's, and able to finish.
        std::thread::sleep(std::time::Duration::from_secs(1));
        std::process::abort();
    }
    // SAFETY: this only sets a timer, whose signal ends the process.
    unsafe { libc::alarm(SECONDS_TO_REPORT) };
    say!("\nflatjvm {} has crashed: {cause}", env!("CARGO_PKG_VERSION"));
}

fn library_of(pc: usize) -> String {
    // SAFETY: zeroes are a valid `Dl_info`. `dladdr` fills it with pointers to names that stay loaded, or to none.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(pc as *const c_void, &mut info);
        let name = (!info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname).to_string_lossy());
        format!("in {}+{:#x}", name.unwrap_or_default(), pc - info.dli_fbase as usize)
    }
}

/// `innermost` are the frames that the thread's own stack does not know of.
fn finish(thread: Option<&Thread>, innermost: Vec<JavaFrame>) -> ! {
    say!("\nRecent events:");
    vm().events.recent().iter().for_each(|line| say!("  {line}"));
    say!("\nJava stack:");
    let mut count = 0;
    let mut print = |JavaFrame { method, bci }| {
        let line = method.line_at(bci).map(|line| format!(":{line}")).unwrap_or_default();
        say!("  at {}.{}{line}", method.holder(), method.name);
        count += 1;
        if count < MOST_FRAMES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    if let (ControlFlow::Continue(()), Some(thread)) = (innermost.into_iter().try_for_each(&mut print), thread) {
        thread.walk(print);
    }
    std::process::abort()
}
