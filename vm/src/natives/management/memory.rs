//! The memory beans. The heap is one pool, because its spaces share one reservation and trade room.

use std::sync::OnceLock;

use jit::abi::METADATA;

use crate::heap::{Collections, Handle, Obj, Root, metadata};
use crate::natives::bind::{Env, Raw, Unused, bind};
use crate::{Result, Value, offset, strings, vm};

const POOL: &str = "java/lang/management/MemoryPoolMXBean";
const MANAGER: &str = "java/lang/management/MemoryManagerMXBean";
const YOUNG_COLLECTOR: &str = "Scavenge";
const FULL_COLLECTOR: &str = "Compact";

pub fn find(class: &str, name: &str) -> Option<Raw> {
    match (class, name) {
        ("MemoryImpl", "getMemoryPools0") => bind(|thread: Env| list(thread, POOL, &beans(thread)?.pools)),
        ("MemoryImpl", "getMemoryManagers0") => bind(|thread: Env| list(thread, MANAGER, &beans(thread)?.collectors)),
        ("MemoryImpl", "getMemoryUsage0") => bind(|thread: Env, _: Unused, is_heap: bool| usage(thread, is_heap, None)),
        ("MemoryManagerImpl", "getMemoryPools0") => bind(|thread: Env| list(thread, POOL, &beans(thread)?.pools[..1])),
        ("MemoryPoolImpl", "getMemoryManagers0") => bind(|thread: Env, this: Handle| {
            list(thread, MANAGER, if is_heap(this) { &beans(thread)?.collectors } else { &[] })
        }),
        ("MemoryPoolImpl", "getUsage0") => bind(|thread: Env, this: Handle| usage(thread, is_heap(this), None)),
        ("MemoryPoolImpl", "getPeakUsage0") => {
            bind(|thread: Env, this: Handle| usage(thread, is_heap(this), Some(vm().heap.statistics().peak)))
        }
        ("MemoryPoolImpl", "resetPeakUsage0") => bind(|this: Handle| is_heap(this).then(|| vm().heap.reset_peak())),
        ("MemoryPoolImpl", "getCollectionUsage0") => bind(|thread: Env, this: Handle| {
            is_heap(this).then(|| usage(thread, true, Some(vm().heap.statistics().survived)))
        }),
        ("GarbageCollectorImpl", "getCollectionCount") => bind(|this: Obj| collections(this).count),
        ("GarbageCollectorImpl", "getCollectionTime") => bind(|this: Obj| collections(this).time.as_millis() as i64),
        // Monitoring libraries add these listeners unasked, and work without notifications.
        ("internal/GarbageCollectorExtImpl", "setNotificationEnabled") => bind(|| ()),
        _ => None,
    }
}

struct Beans {
    /// The heap, then class metadata.
    pools: [Root; 2],
    collectors: [Root; 2],
}

fn beans(thread: Env) -> Result<&'static Beans> {
    static BEANS: OnceLock<Beans> = OnceLock::new();
    if let Some(beans) = BEANS.get() {
        return Ok(beans);
    }
    let keep = |bean: Handle| Root::new(Some(bean.obj()));
    let pool = |name, is_heap: bool| {
        // Negative thresholds say that the pool supports none.
        let arguments = [strings::new(thread, name)?.into(), is_heap.into(), Value::Long(-1), Value::Long(-1)];
        thread.construct("sun/management/MemoryPoolImpl", "(Ljava/lang/String;ZJJ)V", &arguments).map(keep)
    };
    let extended =
        crate::class::loader::Loader::boot().try_load(thread, "com/sun/management/internal/GarbageCollectorExtImpl")?;
    let class = extended.map_or("sun/management/GarbageCollectorImpl", |class| class.name);
    let collector =
        |name| thread.construct(class, "(Ljava/lang/String;)V", &[strings::new(thread, name)?.into()]).map(keep);
    let pools = [pool("Heap", true)?, pool("Metaspace", false)?];
    let collectors = [collector(YOUNG_COLLECTOR)?, collector(FULL_COLLECTOR)?];
    Ok(BEANS.get_or_init(|| Beans { pools, collectors }))
}

fn list(thread: Env, element: &str, beans: &[Root]) -> Result<Handle> {
    thread.collect_array(element, beans, |bean| bean.get())
}

fn is_heap(pool: Handle) -> bool {
    pool.get::<u8>(offset!("sun/management/MemoryPoolImpl", "isHeap")) != 0
}

fn collections(collector: Obj) -> Collections {
    let name = collector.at(offset!("sun/management/MemoryManagerImpl", "name")).load_ref().map(strings::to_rust);
    let statistics = vm().heap.statistics();
    if name.as_deref() == Some(YOUNG_COLLECTOR) { statistics.young } else { statistics.full }
}

/// A `MemoryUsage`. `heap_used` stands in for the heap's present use; metadata has no such past.
fn usage(thread: Env, is_heap: bool, heap_used: Option<usize>) -> Result<Handle> {
    let heap = vm().heap.statistics();
    let (used, capacity, maximum) = match is_heap {
        true => (heap_used.unwrap_or(heap.used), heap.capacity, heap.maximum),
        false => (metadata::usage().used, metadata::usage().committed, METADATA.len()),
    };
    let initial = vm().options.initial_heap.filter(|_| is_heap).unwrap_or(0);
    let arguments = [initial, used, capacity.max(used), maximum].map(|bytes| Value::Long(bytes as i64));
    thread.construct("java/lang/management/MemoryUsage", "(JJJJ)V", &arguments)
}
