//! The natives behind `java.lang.management`.

mod memory;
mod threads;

use std::sync::LazyLock;

use super::bind::{Env, Raw, bind};
use super::exports;
use crate::class::{Class, unloading};
use crate::heap::Obj;
use crate::{Result, vm};

pub fn find(class: &str, name: &str) -> Option<Raw> {
    match (class.trim_prefix("com/").strip_prefix("sun/management/")?, name) {
        ("VMManagementImpl", _) => runtime(name),
        ("ThreadImpl", _) => threads::find(name),
        // HotSpot's flags do not exist here, so the list of them is empty.
        ("internal/Flag", "getFlags" | "getInternalFlagCount") => bind(|| 0),
        ("internal/GcInfoBuilder", "getNumGcExtAttributes" | "getLastGcInfo0") => bind(|| None::<Obj>),
        ("internal/HotSpotDiagnostic", "dumpHeap0") => {
            bind(|thread: Env| Err::<(), _>(thread.throw_unsupported("heap dumps")))
        }
        (class, _) => memory::find(class, name),
    }
}

fn runtime(name: &str) -> Option<Raw> {
    match name {
        "getVersion0" => bind(|| "4.0"),
        "initOptionalSupportFields" => bind(declare_support),
        "getProcessId" => bind(|| std::process::id() as i32),
        "getVmArguments0" => bind(|thread: Env| thread.new_string_array(&vm().options.vm_arguments)),
        "getUptime0" => bind(|| vm().started.elapsed().as_millis() as i64),
        "getStartupTime" => bind(|| {
            static START: LazyLock<i64> =
                LazyLock::new(|| crate::clock::epoch_nanos() - vm().started.elapsed().as_nanos() as i64);
            *START / 1_000_000
        }),
        "getTotalClassCount" => {
            bind(|| Class::all().iter().filter(|class| class.file().is_some()).count() + unloading::count())
        }
        "getUnloadedClassCount" => bind(unloading::count),
        "getVerboseGC" | "isThreadContentionMonitoringEnabled" => bind(|| 0),
        "getVerboseClass" => bind(|| vm().options.verbose_class),
        _ => threads::find(name),
    }
}

fn declare_support(thread: Env) -> Result<()> {
    let class = thread.boot_class("sun/management/VMManagementImpl")?;
    let features = [
        "currentThreadCpuTime",
        "otherThreadCpuTime",
        "objectMonitorUsage",
        "synchronizerUsage",
        "threadAllocatedMemory",
    ];
    let mut fields = features.iter().filter_map(|feature| class.declared_field(&format!("{feature}Support")));
    fields.try_for_each(|field| field.store(thread, None, 1))
}

/// The table through which `libmanagement` would serve the natives that are not implemented here.
#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement() -> &'static [extern "C" fn() -> usize; 64] {
    extern "C" fn missing() -> usize {
        exports::throw_missing("this operation of the management beans")
    }
    extern "C" fn version() -> usize {
        0x2004_0000
    }
    static TABLE: [extern "C" fn() -> usize; 64] = {
        let mut table = [missing as extern "C" fn() -> usize; 64];
        table[2] = version;
        table
    };
    &TABLE
}
