//! The compiler's thread and its queue.
//!
//! The thread counts as stopped while it compiles, so it never delays a collection.

use std::cell::Cell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::Instant;

use classfile::{Kind, Pc, Reg};
use jit::abi::ClassId;
use jit::convention::Convention;
use jit::metadata::Compiled;
use parking_lot::{Condvar, Mutex};

use super::commands::Command;
use super::compilation::Compilation;
use super::describe::Descriptions;
use super::version::{Code, Version};
use super::{assumptions, code_cache, commands, log, policy, reclaim};
use crate::class::{Class, Method};
use crate::deferred::Reader;
use crate::thread::Thread;
use crate::{Mode, crash, vm};

/// Larger methods take too long to compile for what they gain, as HotSpot also judges.
const LARGEST_METHOD: usize = 12_000;

pub enum Job {
    /// Under whichever convention suits its profile.
    Method,
    Version(&'static Version),
    /// With the live registers and the classes of their objects.
    Loop(Pc, Vec<(Reg, Kind, Option<ClassId>)>),
}

struct Waiting {
    method: &'static Method,
    job: Job,
    heat_when_queued: u32,
}

struct Queue {
    waiting: Vec<Waiting>,
    has_thread: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { waiting: Vec::new(), has_thread: false });
static QUEUED: Condvar = Condvar::new();
static FINISHED: Condvar = Condvar::new();

/// A method has at most one job at a time. Under `-Xbatch` this waits for it, at a safepoint.
pub fn request(thread: &Thread, method: &'static Method, job: Job) {
    let tiering = method.tier2.tiering();
    if tiering.is_refused.load(Relaxed) || tiering.is_queued.load(Relaxed) || tiering.is_queued.swap(true, AcqRel) {
        return;
    }
    log::queued(method, if let Job::Loop(pc, _) = job { Some(pc) } else { None });
    let mut queue = QUEUE.lock();
    if !queue.has_thread && Thread::spawn("compiler", serve).is_err() {
        return tiering.is_queued.store(false, Release);
    }
    queue.has_thread = true;
    queue.waiting.push(Waiting { method, job, heat_when_queued: policy::heat(method) });
    drop(queue);
    QUEUED.notify_one();
    if vm().options.batch || vm().options.mode == Mode::Compiled {
        wait_for(thread, method);
    }
}

/// Returns once the method has no job. A safepoint.
pub fn wait_for(thread: &Thread, method: &Method) {
    thread.blocking(|| FINISHED.wait_while(&mut QUEUE.lock(), |_| method.tier2.tiering().is_queued.load(Acquire)));
}

/// Drops the jobs of unloaded classes, and what other jobs say of them.
pub fn forget_unloaded() {
    QUEUE.lock().waiting.retain_mut(|waiting| {
        if let Job::Loop(_, live) = &mut waiting.job {
            live.iter_mut().for_each(|live| _ = live.2.take_if(|&mut class| Class::from_id(class).is_unloaded()));
        }
        !waiting.method.holder().is_unloaded()
    });
}

fn serve(thread: &'static Thread) {
    thread.leave_java();
    let _doing = crate::profiler::doing(report::Activity::Compiling);
    let mut compiler = Compiler { thread, descriptions: Descriptions::default(), compilations: Cell::new(0) };
    let mut epoch = 0;
    loop {
        let (Waiting { method, job, .. }, reader) = take_hottest();
        if std::mem::replace(&mut epoch, reader.epoch) != reader.epoch {
            compiler.descriptions = Descriptions::default();
        }
        let outcome = crash::contain(|| compiler.compile(method, job)).unwrap_or_else(|message| {
            assert!(!verifies(), "compiling {}{}: {message}", log::name_of(method), method.descriptor);
            thread.leave_java();
            Err(format!("the compiler failed: {message}"))
        });
        if let Err(reason) = outcome {
            method.tier2.tiering().is_refused.store(true, Relaxed);
            policy::update_entry(method);
            log::bailed_out(method, reason);
        }
        let _queue = QUEUE.lock();
        method.tier2.tiering().is_queued.store(false, Release);
        FINISHED.notify_all();
    }
}

fn verifies() -> bool {
    vm().options.verify_ir.unwrap_or(cfg!(debug_assertions))
}

/// The method that the interpreter has spent most on while it waited. Its class is not freed before the reader is.
fn take_hottest() -> (Waiting, Reader) {
    let mut queue = QUEUE.lock();
    QUEUED.wait_while(&mut queue, |queue| queue.waiting.is_empty());
    let gain = |waiting: &Waiting| policy::heat(waiting.method).wrapping_sub(waiting.heat_when_queued);
    let hottest = queue.waiting.iter().enumerate().max_by_key(|entry| gain(entry.1)).map_or(0, |entry| entry.0);
    (queue.waiting.swap_remove(hottest), Reader::new())
}

/// The error says why the method stays interpreted.
fn check_eligible(method: &'static Method) -> Result<(), String> {
    if !commands::may_compile(method) {
        return Err("excluded by -XX:CompileCommand".into());
    }
    if super::describe::may_fill_a_value(method) {
        return Err("it deserializes a value".into());
    }
    if method.running_code().decoded.instructions.len() > LARGEST_METHOD {
        return Err("it is too big".into());
    }
    Ok(())
}

fn options_for(method: &Method) -> jit::Options {
    jit::Options {
        disabled_passes: vm().options.disabled_passes.clone(),
        null_strategy: vm().options.null_strategy,
        dumps: log::wants_ir_of(method),
        dumps_briefly: !log::keeps_ir_of(method),
        explains: vm().options.events.has_log(),
        notes_origins: crate::profiler::is_on(),
        forces_deoptimizations: !vm().options.deoptimize_at.is_empty(),
        verifies: verifies(),
        stresses_guards: vm().options.stress_deopt,
        stresses_polls: vm().options.stress_deopt || vm().options.stress_gc,
    }
}

struct Compiler {
    thread: &'static Thread,
    descriptions: Descriptions,
    compilations: Cell<u32>,
}

impl Compiler {
    fn compile(&self, method: &'static Method, job: Job) -> Result<(), String> {
        check_eligible(method)?;
        let (started, options) = (Instant::now(), options_for(method));
        let host = Compilation::new(self.thread, &self.descriptions);
        if !host.rely_on(method.holder()) {
            return Ok(());
        }
        let (version, osr) = match job {
            Job::Version(version) => (Some(version), None),
            Job::Method if options.scalarizes() => {
                (method.version(&Convention::scalarized(&host, method.id, false), None), None)
            }
            Job::Method => (Some(method.plain_version()), None),
            Job::Loop(pc, live) => {
                let convention = Convention::plain(live.iter().map(|live| live.1), method.result().map(|ty| ty.kind()));
                let version = method.version(&convention, Some((pc, live.iter().map(|live| live.0).collect())));
                let is_loaded = |&class: &ClassId| host.rely_on(Class::from_id(class));
                let registers = live.iter().map(|live| (live.0, live.2.filter(is_loaded))).collect();
                (version, Some(jit::Osr { pc, registers }))
            }
        };
        let version = version.ok_or("there is no room for more metadata")?;
        if version.code.get().is_some() {
            return Ok(());
        }
        let request = jit::Request { method: method.id, convention: version.convention.clone(), osr };
        let compiled = jit::compile(&host, &options, &request)?;
        assert!(!Command::Panic.names(method), "-XX:CompileCommand asked for this");
        if !host.is_stale.get() {
            self.install(&host, version, compiled, started);
        }
        Ok(())
    }

    fn install(&self, host: &Compilation, version: &'static Version, mut compiled: Compiled, started: Instant) {
        let (size, reserved) = (compiled.instruction_bytes, compiled.code.len() as u32);
        let make_room = |is_full| {
            reclaim::sweep_if_worthwhile(self.thread, is_full);
            code_cache::allocate(reserved)
        };
        let Some(address) = make_room(false).or_else(|| make_room(true)) else {
            if policy::found_no_room(version.method) {
                log::bailed_out(version.method, "the code cache is full".into());
            }
            return;
        };
        policy::found_room(version.method);
        compiled.link(address);
        self.compilations.update(|count| count + 1);
        let (assumptions, constants) = host.finish(&compiled.frames.constants);
        let (id, frames) = (self.compilations.get(), std::mem::take(&mut compiled.frames));
        let (pins, is_forced_out) = Default::default();
        reclaim::adopt(Code { id, version, address, size, reserved, frames, pins, is_forced_out }, constants, |code| {
            code_cache::write(address, &compiled.code, std::ptr::from_ref(code) as usize);
            // The event comes first, so that no deoptimization is logged before it.
            log::compiled(code, compiled, started.elapsed());
            assumptions::publish_if_true(code, assumptions);
        });
    }
}
