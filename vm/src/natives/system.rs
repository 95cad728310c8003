//! `System`, `Runtime`, references, and the small questions that the library asks about its VM.

use super::bind::{Env, Raw, Unused, bind};
use super::jni;
use crate::heap::{Address, Handle, Obj, limits, references};
use crate::{Mode, Result, arrays, clock, launch, strings, vm};

pub fn find(class: &str, name: &str) -> Option<Raw> {
    match (class, name) {
        ("java/lang/System", "arraycopy") => {
            bind(|thread: Env, from, start, to, target, length| arrays::copy(thread, from, start, to, target, length))
        }
        ("java/lang/System", "identityHashCode") => {
            bind(|thread: Env, object: Option<Handle>| object.map(|object| thread.identity_hash(object)))
        }
        ("java/lang/System", "nanoTime") | ("jdk/internal/perf/Perf", "highResCounter") => bind(clock::nano_time),
        ("java/lang/System", "currentTimeMillis") => bind(clock::epoch_millis),
        ("java/lang/String", "intern") => bind(strings::intern),
        ("java/lang/Float" | "java/lang/Double", _) => bind(|bits: u64| bits),
        ("java/lang/Runtime", "availableProcessors") => bind(processors),
        ("java/lang/Runtime", "maxMemory") => bind(|| vm().heap.statistics().maximum),
        ("java/lang/Runtime", "totalMemory") => bind(|| vm().heap.statistics().capacity),
        ("java/lang/Runtime", "freeMemory") => bind(|| {
            let statistics = vm().heap.statistics();
            statistics.capacity.saturating_sub(statistics.used)
        }),
        ("java/lang/Runtime", "gc") => bind(|thread: Env| vm().heap.collect(thread)),
        ("java/lang/Shutdown", "beforeHalt") => bind(|| ()),
        ("java/lang/Shutdown", "halt0") => bind(|code: i32| -> () { launch::halt(code) }),

        ("java/lang/ref/Reference" | "java/lang/ref/PhantomReference", _) => reference(name),
        ("java/lang/ref/Finalizer", "isFinalizationEnabled") => bind(|| true),
        ("java/lang/ref/Finalizer", "reportComplete") => bind(|| ()),

        ("jdk/internal/util/SystemProps$Raw", "vmProperties") => bind(properties),
        ("jdk/internal/misc/VM", "initialize") => bind(|| ()),
        ("jdk/internal/misc/VM", "getNanoTimeAdjustment") => bind(clock::nanos_since),
        ("jdk/internal/misc/VM", "getRuntimeArguments") => {
            bind(|thread: Env| thread.new_string_array(&vm().options.vm_arguments))
        }
        ("jdk/internal/misc/PreviewFeatures", "isPreviewEnabled") => bind(|| vm().options.enable_preview),
        // Unless this is zero it fixes the order of `Set.of` and `Map.of`, which a run that must repeat needs.
        ("jdk/internal/misc/CDS", "getRandomSeedForDumping") => bind(|| {
            let options = &vm().options;
            let must_repeat = options.batch || options.stress_gc || options.stress_deopt;
            if must_repeat { (options.stress_seed << 1 | 1) as i64 } else { 0 }
        }),
        // There is no class-data archive: every other answer is false, zero or null.
        ("jdk/internal/misc/CDS", _) => bind(|| 0),
        ("jdk/internal/vm/ContinuationSupport", "isSupported0") => bind(|| false),
        // The library's linker must exist for symbol lookups to work, and for a downcall to get the error below.
        ("jdk/internal/vm/ForeignLinkerSupport", "isSupported0") => bind(|| true),
        ("jdk/internal/foreign/abi/NativeEntryPoint" | "jdk/internal/foreign/abi/UpcallLinker", _) => {
            bind(|thread: Env| Err::<(), _>(thread.throw_unsupported("foreign-function downcalls and upcalls")))
        }
        ("jdk/jfr/internal/JVM", _) => bind(|thread: Env| Err::<(), _>(thread.throw_unsupported("Flight Recorder"))),
        ("jdk/internal/vm/VMSupport", "getVMTemporaryDirectory") => bind(|| "/tmp"),
        // The shapes that programs see match HotSpot's on AVX2, though every operation runs as Java.
        ("jdk/internal/vm/vector/VectorSupport", "getMaxLaneCount") => bind(|element: &'static crate::class::Class| {
            element.basic_type().map_or(-1, |ty| 32 / jit::abi::size_of_type(ty) as i32)
        }),
        ("jdk/internal/vm/vector/VectorSupport", "getCPUFeatures") => bind(|| ""),
        ("jdk/internal/platform/CgroupMetrics", "isUseContainerSupport") => bind(|| true),
        ("jdk/internal/platform/CgroupMetrics", "isContainerized0") => bind(|| limits::container_limit().is_some()),
        ("jdk/internal/perf/Perf", "highResFrequency") => bind(|| 1_000_000_000i64),
        ("jdk/internal/perf/Perf", "createLong") => {
            bind(|thread: Env, _: Unused, _: Unused, _: Unused, _: Unused, value| {
                let counter: &mut i64 = Box::leak(Box::new(value));
                jni::new_direct_buffer(thread, Address(&raw mut *counter as usize), size_of::<i64>() as i64)
            })
        }
        _ => None,
    }
}

fn reference(name: &str) -> Option<Raw> {
    match name {
        "refersTo0" => bind(|this: Obj, other: Option<Obj>| references::referent(this).load_ref() == other),
        "clear0" => bind(|this: Obj| references::referent(this).store_ref(None)),
        "hasReferencePendingList" => bind(references::has_pending),
        "getAndClearReferencePendingList" => bind(|thread: Env| references::take_pending(thread)),
        "waitForReferencePendingList" => bind(|thread: Env| references::wait_for_pending(thread)),
        _ => None,
    }
}

/// Within the process's affinity mask and its control group's quota.
pub fn processors() -> i32 {
    static COUNT: std::sync::OnceLock<i32> = std::sync::OnceLock::new();
    *COUNT.get_or_init(|| std::thread::available_parallelism().map_or(1, |count| count.get() as i32))
}

/// Names and values in turn. Of two with one name, the later wins.
fn properties(thread: Env) -> Result<Handle> {
    let options = &vm().options;
    let home = options.java_home.to_string_lossy();
    let inherited = std::env::var("LD_LIBRARY_PATH").map(|path| path + ":").unwrap_or_default();
    let mode = match options.mode {
        Mode::Mixed => "mixed mode",
        Mode::Interpreted => "interpreted mode",
        Mode::Compiled => "compiled mode",
    };
    let own = [
        ["java.home", &home],
        ["java.library.path", &format!("{inherited}/usr/java/packages/lib:/usr/lib64:/lib64:/lib:/usr/lib")],
        ["sun.boot.library.path", &format!("{home}/lib")],
        ["sun.java.launcher", "SUN_STANDARD"],
        ["java.vm.specification.name", "Java Virtual Machine Specification"],
        ["java.vm.specification.vendor", "Oracle Corporation"],
        ["java.vm.specification.version", "25"],
        ["java.vm.name", "flatjvm"],
        ["java.vm.vendor", "flatjvm"],
        ["java.vm.version", env!("CARGO_PKG_VERSION")],
        ["java.vm.info", mode],
        ["jdk.debug", "release"],
    ];
    let compiler = (options.mode != Mode::Interpreted).then_some(["sun.management.compiler", "flatjvm tier 2"]);
    let given = options.properties.iter().map(|(name, value)| [name.as_str(), value.as_str()]);
    thread.new_string_array(own.into_iter().chain(compiler).chain(given).flatten())
}
