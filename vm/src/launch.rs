//! Runs a program from start to exit, through the library's own launcher.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use classfile::BasicType;

use crate::boot::{self, BootError};
use crate::class::Class;
use crate::heap::Handle;
use crate::thread::Thread;
use crate::{Options, Program, Result, Stream, Value, boot_class, vm};

const HELPER: &str = "sun/launcher/LauncherHelper";

/// Boots the VM, runs the program to its end and gives the exit code.
pub fn launch(options: Options, program: Program, arguments: Vec<OsString>) -> Result<i32, BootError> {
    boot::create_vm(options).map_err(BootError)?;
    // The first thread's stack has no size of our choosing.
    let main = Thread::spawn("main", move |thread| {
        boot::boot(thread)?;
        let code = i32::from(thread.scope(|| run(thread, &program, &arguments)).is_err());
        shut_down(thread);
        Ok(code)
    });
    let main = main.map_err(|error| BootError(format!("could not start the main thread: {error}")))?;
    let code = main.join().expect("a panic aborts the process").map_err(BootError)?;
    report_exit();
    Ok(code)
}

/// Ends the process at once.
pub(crate) fn halt(code: i32) -> ! {
    report_exit();
    std::process::exit(code)
}

pub(crate) fn report_exit() {
    crate::class::opt_in::report_unmatched_patterns();
    if let Some(thread) = Thread::current() {
        vm().heap.retire_buffer(thread);
    }
    crate::profiler::stop();
    vm().events.emit(report::Event::Exit { allocated_bytes: vm().heap.statistics().allocated });
}

fn run(thread: &Thread, program: &Program, arguments: &[OsString]) -> Result<()> {
    let print_version =
        |to_stdout: bool| thread.call_static("java/lang/VersionProps", "print", "(Z)V", &[(!to_stdout).into()]);
    // `LauncherHelper`'s launch modes.
    let (mode, what) = match program {
        Program::Class(name) => (1, name),
        Program::Jar(path) => (2, path),
        Program::Module(name) => (3, name),
        Program::Source(name) => (4, name),
        Program::Version { to_stdout } => return print_version(*to_stdout).map(drop),
    };
    vm().options.show_version.map(|stream| print_version(stream == Stream::Stdout)).transpose()?;

    let what = platform_string(thread, what.as_bytes())?;
    let descriptor = "(ZILjava/lang/String;)Ljava/lang/Class;";
    let mirror =
        thread.call_static(HELPER, "checkAndLoadMain", descriptor, &[true.into(), mode.into(), what.into()])?;
    let class = Class::from_mirror(mirror.handle().expect("the helper returns a class or exits").obj());
    let arguments = arguments.iter().map(|it| platform_string(thread, it.as_bytes())).collect::<Result<Vec<_>>>()?;
    call_main(thread, class, thread.new_array(boot_class!(thread, "java/lang/String")?, &arguments)?)
}

/// Decodes a command-line word in the locale's encoding.
fn platform_string(thread: &Thread, bytes: &[u8]) -> Result<Option<Handle>> {
    let array = thread.new_primitive_array(BasicType::Byte, bytes)?;
    Ok(thread
        .call_static(HELPER, "makePlatformString", "(Z[B)Ljava/lang/String;", &[true.into(), array.into()])?
        .handle())
}

fn call_main(thread: &Thread, class: &'static Class, arguments: Handle) -> Result<()> {
    let takes_none =
        thread.boot_class(HELPER)?.declared_field("noArgMain").is_some_and(|it| it.static_address().load::<u8>() != 0);
    let (descriptor, arguments): (_, &[Value]) =
        if takes_none { ("()V", &[]) } else { ("([Ljava/lang/String;)V", &[arguments.into()]) };
    class.initialize(thread)?;
    let main = thread.method(class, "main", descriptor)?;
    if main.is_static() {
        return thread.call(main, arguments).map(drop);
    }
    let instance = thread.construct_with(thread.method(class, "<init>", "()V")?, &[])?;
    thread.call_method(instance, "main", descriptor, arguments).map(drop)
}

/// Ends the main thread, waits for the others, and runs the shutdown hooks on a new `Thread` as `java` does.
pub(crate) fn shut_down(thread: &'static Thread) {
    let group = thread.scope(|| {
        let exception = thread.take_exception();
        let main = thread.object.handle().expect("the main thread has an object");
        let group =
            thread.call_method(main, "getThreadGroup", "()Ljava/lang/ThreadGroup;", &[]).ok().and_then(Value::handle);
        thread.set_exception(exception.map(Handle::obj));
        group.map(Handle::obj)
    });
    let group = thread.nullable(group);
    thread.end_object();
    let name = crate::strings::new(thread, "DestroyJavaVM").ok();
    let is_attached = group.is_some_and(|group| thread.create_object(group, name, false).is_ok());
    thread.set_exception(None);
    thread.wait_for_non_daemons(is_attached.into());
    _ = thread.call_static("java/lang/Shutdown", "shutdown", "()V", &[]);
}
