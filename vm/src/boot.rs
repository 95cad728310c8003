//! Starts the VM and boots the class library.

use std::sync::LazyLock;
use std::time::Instant;

use crate::class::Class;
use crate::class::image::Image;
use crate::heap::{Handle, Heap, Root, pages};
use crate::thread::Thread;
use crate::{Options, Result, VM, Value, Vm, natives, offset, strings, tier2};

/// Why the VM could not start.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BootError(pub(crate) String);

static MAIN_GROUP: LazyLock<Root> = LazyLock::new(|| Root::new(None));

/// The `ThreadGroup` that attached threads join.
pub(crate) fn main_group() -> Handle {
    MAIN_GROUP.handle().expect("the library has booted")
}

/// Sets up all that needs no Java thread.
pub(crate) fn create_vm(options: Options) -> Result<(), String> {
    const ONLY_ONE: &str = "a process can hold only one VM";
    if VM.get().is_some() {
        return Err(ONLY_ONE.into());
    }
    let started = Instant::now();
    natives::require_libjvm()?;
    // Otherwise the C library grows a thread's arena a page at a time: two thousand system calls in a boot.
    // SAFETY: this only changes a setting.
    unsafe { libc::mallopt(libc::M_TOP_PAD, 16 << 20) };
    if crate::heap::limits::address_space_limit().is_some() {
        // Each arena reserves 64 MB, and there can be eight for each core: they would leave no room for stacks.
        // SAFETY: as above.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 2) };
    }
    let events = report::Sink::open(&options.events).map_err(|error| error.to_string())?;
    let heap = Heap::reserve(&options)?;
    let image = Image::open(&options.java_home).map_err(|error| error.to_string())?;
    VM.set(Vm { options, started, events, heap, image }).map_err(|_| ONLY_ONE)?;
    crate::crash::install_handlers();
    tier2::initialize()?;
    crate::profiler::start()
}

/// Makes `thread` Java's main thread.
pub(crate) fn boot(thread: &'static Thread) -> Result<(), String> {
    natives::initialize(thread)?;
    thread
        .scope(|| boot_library(thread))
        .map_err(|_| format!("Error occurred during initialization of VM\n{}", describe_exception(thread)))?;
    tier2::booted(thread);
    Ok(())
}

fn boot_library(thread: &'static Thread) -> Result<()> {
    thread.boot_class("java/lang/Class")?;
    Class::all().into_iter().try_for_each(|class| class.create_mirror(thread, None, None))?;
    Class::create_primitives(thread)?;

    let string = thread.initialized_class("java/lang/String")?;
    set_static(string, "COMPACT_STRINGS", 1);
    for name in ["java/lang/System", "java/lang/Class"] {
        thread.initialized_class(name)?;
    }
    let unsafe_constants = thread.initialized_class("jdk/internal/misc/UnsafeConstants")?;
    for (name, value) in
        [("ADDRESS_SIZE0", size_of::<usize>()), ("PAGE_SIZE", pages::PAGE_SIZE), ("UNALIGNED_ACCESS", 1)]
    {
        set_static(unsafe_constants, name, value as u64);
    }

    let system_group = thread.construct("java/lang/ThreadGroup", "()V", &[])?;
    let main = strings::new(thread, "main")?;
    let arguments = [system_group.into(), main.into()];
    let main_group =
        thread.construct("java/lang/ThreadGroup", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V", &arguments)?;
    MAIN_GROUP.set(Some(main_group.obj()));
    thread.boot_class("java/lang/Thread$FieldHolder")?;
    thread.create_object(main_group, Some(main), false)?;

    for name in ["java/lang/Module", "java/lang/reflect/Method", "java/lang/ref/Finalizer"] {
        thread.initialized_class(name)?;
    }
    thread.prepare_errors()?;
    thread.call_static("java/lang/System", "initPhase1", "()V", &[])?;
    if !matches!(
        thread.call_static("java/lang/System", "initPhase2", "(ZZ)I", &[false.into(), false.into()])?,
        Value::Int(0)
    ) {
        // The library has said why.
        crate::launch::halt(1);
    }
    // Until this is initialized, the library refuses to reflect on fields.
    thread.initialized_class("java/lang/invoke/MethodHandleNatives")?;
    thread.call_static("java/lang/System", "initPhase3", "()V", &[]).map(drop)
}

fn set_static(class: &'static Class, name: &str, bits: u64) {
    let field = class.declared_field(name).expect("JDK 25 has the field");
    field.static_address().store_bits(field.ty, bits);
}

/// The pending exception and its causes, without running Java code, which may not work yet.
fn describe_exception(thread: &Thread) -> String {
    let cause = |it: &Handle| {
        thread.nullable(it.get_ref(offset!("java/lang/Throwable", "cause")).filter(|&cause| cause != it.obj()))
    };
    let describe = |exception: Handle| {
        let message = exception.get_ref(offset!("java/lang/Throwable", "detailMessage")).map(strings::to_rust);
        let backtrace = exception.get_ref(offset!("java/lang/Throwable", "backtrace"));
        let frames = backtrace.into_iter().flat_map(crate::exceptions::backtrace::frames);
        let lines: String =
            frames.map(|frame| format!("\n\tat {}.{}", frame.method.holder(), frame.method.name)).collect();
        format!("{}{}{lines}", exception.class(), message.map(|it| format!(": {it}")).unwrap_or_default())
    };
    std::iter::successors(thread.take_exception(), cause)
        .take(16)
        .map(describe)
        .collect::<Vec<_>>()
        .join("\nCaused by: ")
}
