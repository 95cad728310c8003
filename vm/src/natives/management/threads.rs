//! The thread bean: counts, CPU times, who waits for whom, and deadlocks.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use classfile::BasicType;
use hashbrown::HashMap;

use crate::heap::{Handle, Obj};
use crate::natives::bind::{Env, Raw, bind};
use crate::natives::threads::{frames_of, platform_threads};
use crate::natives::{reflection, stack};
use crate::thread::lifecycle;
use crate::thread::{Status, Thread, ThreadObject, World};
use crate::{Result, Value, vm};

const THREAD: &str = "java/lang/Thread";
const OBJECT: &str = "java/lang/Object";
const SYNCHRONIZER: &str = "java/util/concurrent/locks/AbstractOwnableSynchronizer";

static MEASURES_TIME: AtomicBool = AtomicBool::new(true);
static MEASURES_ALLOCATION: AtomicBool = AtomicBool::new(true);

pub fn find(name: &str) -> Option<Raw> {
    match name {
        "getThreads" => bind(|thread: Env| thread.collect_array(THREAD, platform_threads(thread), |it| it)),
        "getLiveThreadCount" => bind(|thread: Env| platform_threads(thread).len()),
        "getDaemonThreadCount" => {
            bind(|thread: Env| platform_threads(thread).iter().filter(|it| ThreadObject(it.obj()).is_daemon()).count())
        }
        "getTotalThreadCount" => bind(|| lifecycle::census().started),
        "getPeakThreadCount" => bind(|| lifecycle::census().peak),
        "resetPeakThreadCount0" => bind(|| {
            let mut census = lifecycle::census();
            census.peak = census.live;
        }),

        "isThreadCpuTimeEnabled" => bind(|| MEASURES_TIME.load(Relaxed)),
        "setThreadCpuTimeEnabled0" => bind(|enabled| MEASURES_TIME.store(enabled, Relaxed)),
        "isThreadAllocatedMemoryEnabled" => bind(|| MEASURES_ALLOCATION.load(Relaxed)),
        "setThreadAllocatedMemoryEnabled0" => bind(|enabled| MEASURES_ALLOCATION.store(enabled, Relaxed)),
        "getThreadTotalCpuTime0" => bind(|thread, id| measure(thread, id, cpu_time::<true>)),
        "getThreadUserCpuTime0" => bind(|thread, id| measure(thread, id, cpu_time::<false>)),
        "getThreadAllocatedMemory0" => bind(|thread, id| measure(thread, id, allocated)),
        "getThreadTotalCpuTime1" => bind(|thread, ids, results| measure_all(thread, ids, results, cpu_time::<true>)),
        "getThreadUserCpuTime1" => bind(|thread, ids, results| measure_all(thread, ids, results, cpu_time::<false>)),
        "getThreadAllocatedMemory1" => bind(|thread, ids, results| measure_all(thread, ids, results, allocated)),
        "getTotalThreadAllocatedMemory" => bind(|| vm().heap.statistics().allocated),

        "getThreadInfo1" => bind(|thread: Env, ids: Handle, depth: i32, results: Handle| {
            let infos = describe_all(thread, Some(ids), Detail { depth, monitors: false, synchronizers: false })?;
            crate::arrays::copy(thread, Some(infos.obj()), 0, Some(results.obj()), 0, infos.obj().length() as i32)
        }),
        "dumpThreads0" => bind(|thread, ids, monitors, synchronizers, depth| {
            describe_all(thread, ids, Detail { depth, monitors, synchronizers })
        }),
        "findMonitorDeadlockedThreads0" => bind(|thread| deadlocked(thread, false)),
        "findDeadlockedThreads0" => bind(|thread| deadlocked(thread, true)),
        _ => None,
    }
}

/// Zero is the current thread.
fn measure(thread: Env, id: i64, quantity: fn(&Thread) -> i64) -> i64 {
    let has_id = |other: &&Thread| other.java_object().is_some_and(|object| object.id() == id);
    if id == 0 {
        quantity(thread)
    } else {
        thread.stop_world(|world| world.threads().find(has_id).map_or(-1, quantity))
    }
}

fn measure_all(thread: Env, ids: Handle, results: Handle, quantity: fn(&Thread) -> i64) {
    thread.stop_world(|world| {
        let by_id = threads_by_id(world);
        for (result, id) in results.obj().elements().iter_mut().zip(ids.obj().elements::<i64>()) {
            *result = by_id.get(id).map_or(-1, |other| quantity(other));
        }
    });
}

fn threads_by_id(world: &World) -> HashMap<i64, Env> {
    world.threads().filter_map(|thread| Some((thread.java_object()?.id(), thread))).collect()
}

fn cpu_time<const WITH_SYSTEM: bool>(thread: &Thread) -> i64 {
    // How Linux numbers the clocks of a thread.
    let clock = !thread.activity.os_id.get() << 3 | if WITH_SYSTEM { 6 } else { 5 };
    crate::clock::read(clock).unwrap_or(-1)
}

fn allocated(thread: &Thread) -> i64 {
    (thread.activity.allocated.get() - (thread.context.buffer_end.get() - thread.context.buffer_top.get())) as i64
}

/// The monitor or the park blocker that a stopped thread is waiting for, and the thread that owns it.
fn awaited(world: &World, waiter: &Thread) -> Option<(Obj, Option<Obj>)> {
    if let Some(monitor) = waiter.activity.awaited.get() {
        return Some((monitor, world.threads().find(|it| it.holds_lock(monitor)).and_then(|it| it.object.get())));
    }
    let blocker = waiter.java_object()?.park_blocker()?;
    let synchronizer = blocker.class().ancestry().find(|class| class.name == SYNCHRONIZER);
    let owner =
        synchronizer.and_then(|class| blocker.at(class.declared_field("exclusiveOwnerThread")?.offset).load_ref());
    Some((blocker, owner))
}

/// The threads that are in a cycle of waiting.
fn deadlocked(thread: Env, includes_synchronizers: bool) -> Result<Option<Handle>> {
    let found: Vec<_> = thread.stop_world(|world| {
        let edge = |waiter: Env| {
            let object = waiter.java_object()?;
            let is_parked = matches!(object.status(), Status::Parked | Status::TimedParked);
            let counts = object.status() == Status::Blocked || is_parked && includes_synchronizers;
            Some((object.0, awaited(world, waiter).filter(|_| counts)?.1?))
        };
        let owners: HashMap<_, _> = world.threads().filter_map(edge).collect();
        let is_in_cycle = |start: &Obj| {
            std::iter::successors(owners.get(start), |&it| owners.get(it)).take(owners.len()).any(|it| it == start)
        };
        world.threads().filter_map(|it| thread.nullable(it.object.get().filter(is_in_cycle))).collect()
    });
    (!found.is_empty()).then(|| thread.collect_array(THREAD, found, |it| it)).transpose()
}

#[derive(Clone, Copy)]
struct Detail {
    /// Negative for the whole stack.
    depth: i32,
    monitors: bool,
    synchronizers: bool,
}

/// What a `ThreadInfo` is made from, once the world runs again.
struct Observation {
    /// The constructor's arguments up to the stack trace.
    state: [Value; 8],
    frames: Vec<crate::thread::stack::JavaFrame>,
    monitors: Vec<Handle>,
    synchronizers: Vec<Handle>,
}

/// A `ThreadInfo[]`, with null for each id that no live thread has. Without ids, of all threads.
fn describe_all(thread: Env, ids: Option<Handle>, detail: Detail) -> Result<Handle> {
    let class = thread.boot_class("java/lang/management/ThreadInfo")?;
    let ids = match ids {
        Some(ids) => ids.obj().elements::<i64>().to_vec(),
        None => platform_threads(thread).iter().map(|it| ThreadObject(it.obj()).id()).collect(),
    };
    let observations: Vec<_> = thread.stop_world(|world| {
        let by_id = threads_by_id(world);
        ids.iter().map(|id| observe(thread, world, by_id.get(id)?, detail)).collect()
    });
    thread.collect_array(class.name, observations, |observation| {
        observation.map(|Observation { state, frames, monitors, synchronizers }| {
            // No frame records its locks, and -1 is how `MonitorInfo` says that the depth is unknown.
            let locks = [
                stack::new_trace(thread, &frames)?,
                thread.collect_array(OBJECT, &monitors, |&it| it)?,
                thread.new_primitive_array(BasicType::Int, &vec![-1; monitors.len()])?,
                thread.collect_array(OBJECT, &synchronizers, |&it| it)?,
            ];
            reflection::construct_reflected(thread, class, &[&state[..], &locks.map(Value::from)].concat())
        })
    })
}

fn observe(thread: Env, world: &World, target: &Thread, detail: Detail) -> Option<Observation> {
    let object = target.object.get()?;
    let mut frames = frames_of(object)?;
    frames.truncate(detail.depth as usize);
    let (lock, owner) = awaited(world, target).unzip();
    let count = |count: &std::cell::Cell<u64>| Value::Long(count.get() as i64);
    let state = [
        thread.handle(object).into(),
        Value::Int(ThreadObject(object).status() as i32),
        thread.nullable(lock).into(),
        thread.nullable(owner.flatten()).into(),
        count(&target.activity.blocks),
        Value::Long(-1),
        count(&target.activity.waits),
        Value::Long(-1),
    ];
    // Only a walk of the heap could find the synchronizers that nobody is waiting for.
    let parked = world.threads().filter(|it| detail.synchronizers && it.activity.awaited.get().is_none());
    let owned = parked.filter_map(|it| awaited(world, it)).filter(|it| it.1 == Some(object));
    let synchronizers: hashbrown::HashSet<_> = owned.map(|it| it.0).collect();
    let monitors = if detail.monitors { target.held_locks() } else { Vec::new() };
    Some(Observation {
        state,
        frames,
        monitors: monitors.into_iter().map(|it| thread.handle(it)).collect(),
        synchronizers: synchronizers.into_iter().map(|it| thread.handle(it)).collect(),
    })
}
