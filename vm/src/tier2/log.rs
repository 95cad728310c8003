//! What tier 2 reports.

use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use classfile::Pc;
use jit::host::Site;
use jit::metadata::Compiled;
use report::{Activity, DeoptReason, Event, Evidence, Position};

use super::commands::Command;
use super::frames::{CompiledFrame, java_frame};
use super::listing::{inlining, listing};
use super::version::Code;
use super::{entry, evidence, explain};
use crate::class::{Class, Method};
use crate::heap::Obj;
use crate::interpreter::RebuiltFrame;
use crate::thread::Thread;
use crate::thread::stack::Frame;
use crate::{profiler, vm};

/// Printing the IR takes longer than compiling, so a profile keeps only this many bytes of it unasked.
const IR_BUDGET: usize = 2 << 20;

static LOGGED_IR: AtomicUsize = AtomicUsize::new(0);

pub fn name_of(method: &Method) -> String {
    format!("{}.{}", method.holder(), method.name)
}

pub fn position(site: Site) -> Position {
    let frame = java_frame(site);
    Position {
        method: name_of(frame.method),
        descriptor: frame.method.descriptor.into(),
        bci: frame.bci.0.into(),
        file: frame.method.holder().file().and_then(|file| file.source_file()).map(String::from),
        line: frame.method.line_at(frame.bci).map(u32::from),
    }
}

fn is_observed() -> bool {
    has_log() || vm().options.events.print_deoptimization
}

fn has_log() -> bool {
    vm().options.events.has_log()
}

pub fn queued(method: &'static Method, at_loop: Option<Pc>) {
    if has_log() || vm().options.events.awaits_main {
        vm().events.emit(Event::Queue {
            method: name_of(method),
            descriptor: method.descriptor.into(),
            osr_bci: at_loop.map(|pc| java_frame(Site { method: method.id, pc }).bci.0.into()),
            calls: method.calls.load(Relaxed),
            iterations: method.running_code().iterations.load(Relaxed),
        });
    }
}

pub fn loop_entered(code: &Code) {
    if has_log() {
        vm().events.emit(Event::Osr { compile_id: code.id });
    }
}

fn emit_deoptimization(
    code: &Code,
    at: Position,
    reason: DeoptReason,
    inlined_into: Vec<Position>,
    evidence: Evidence,
) {
    let (Position { method, descriptor, bci, file, line }, evidence) = (at, Box::new(evidence));
    vm().events.emit(Event::Deopt {
        compile_id: code.id,
        method,
        descriptor,
        bci,
        file,
        line,
        reason,
        inlined_into,
        evidence,
    });
}

/// One that is under way.
pub(super) struct Deoptimization {
    code: &'static Code,
    callers: Vec<Site>,
    site: Site,
    reason: DeoptReason,
    started: Instant,
    /// The classes of the objects allocated for it.
    pub objects: Vec<&'static Class>,
    _doing: profiler::Doing,
}

/// `site` is in the innermost method.
pub(super) fn deoptimizing(frame: CompiledFrame, site: Site, reason: DeoptReason) -> Deoptimization {
    let _doing = profiler::doing(Activity::Deoptimizing);
    let callers = frame.code.frames.frames_at(frame.stop).skip(1).map(|layout| layout.site).collect();
    Deoptimization { code: frame.code, callers, site, reason, started: Instant::now(), objects: Vec::new(), _doing }
}

impl Deoptimization {
    /// `rebuilt` is outermost first, and empty if there was no memory for it.
    pub fn finish(self, thread: &Thread, rebuilt: &[RebuiltFrame]) {
        if !is_observed() {
            return;
        }
        let (code, deopt_micros) = (self.code, self.started.elapsed().as_micros() as u64);
        let is_forced = self.reason == DeoptReason::Assumption && code.is_forced_out.load(Relaxed);
        let reason = if is_forced { DeoptReason::Forced } else { self.reason };
        let evidence = Evidence {
            frames: rebuilt.len() as u32,
            objects: self.objects.into_iter().map(explain::class_name).collect(),
            deopt_micros,
            ..evidence::gather(self.site, reason, rebuilt.last(), thread.exception().map(Obj::class))
        };
        let callers = self.callers.into_iter().map(position);
        emit_deoptimization(code, position(self.site), reason, callers.collect(), evidence);
        profiler::deoptimized(code, Method::from_id(self.site.method));
    }
}

/// The null filter has kept a call in the interpreter.
pub fn null_argument(code: &'static Code, frame: Frame) {
    if let Some(parameter) = is_observed().then(|| entry::refused_null(code.version, frame)).flatten() {
        let method = code.version.method;
        let start = Position { bci: 0, ..position(Site { method: method.id, pc: Pc(0) }) };
        emit_deoptimization(
            code,
            start,
            DeoptReason::NullValue,
            Vec::new(),
            evidence::of_null_parameter(method, parameter),
        );
        profiler::deoptimized(code, method);
    }
}

/// `describe` gives what was expected and what is so.
pub fn assumption_broken(code: &Code, describe: impl FnOnce() -> (String, String)) {
    if let Some((expected, actual)) = has_log().then(describe) {
        vm().events.emit(Event::BrokenAssumption { compile_id: code.id, expected, actual });
    }
}

/// Whether the user has asked for this method's IR.
pub fn keeps_ir_of(method: &Method) -> bool {
    Command::Print.names(method) || profiler::is_on() && Command::Log.names(method)
}

pub fn wants_ir_of(method: &Method) -> bool {
    keeps_ir_of(method) || profiler::is_on() && method.holder().is_the_programs() && LOGGED_IR.load(Relaxed) < IR_BUDGET
}

pub fn invalidated(code: &Code, reason: DeoptReason) {
    vm().events.emit(Event::Invalidate { compile_id: code.id, method: name_of(code.version.method), reason });
}

pub fn bailed_out(method: &Method, reason: String) {
    vm().events.emit(Event::Bailout { method: name_of(method), descriptor: method.descriptor.into(), reason });
}

pub fn compiled(code: &'static Code, mut compiled: Compiled, took: Duration) {
    let (method, options) = (code.version.method, &vm().options);
    let osr_bci = code.version.osr.as_ref().map(|osr| java_frame(Site { method: method.id, pc: osr.0 }).bci.0.into());
    vm().events.emit(Event::Compile {
        id: code.id,
        method: name_of(method),
        descriptor: method.descriptor.into(),
        osr_bci,
        compile_micros: took.as_micros() as u64,
        bytecodes: compiled.bytecodes,
        decisions: Box::new(if has_log() { explain::decisions(&compiled) } else { Default::default() }),
        loops: std::mem::take(&mut compiled.loops),
    });
    let mut text = String::new();
    if options.print_inlining {
        text += &inlining(&compiled);
    }
    if Command::Print.names(method) {
        text += &listing(code, &compiled);
    }
    if profiler::is_on() && !compiled.dumps.is_empty() {
        LOGGED_IR.fetch_add(compiled.dumps.iter().map(|(_, ir)| ir.len()).sum(), Relaxed);
        let passes = compiled.dumps.drain(..).map(|(pass, ir)| (pass.into(), ir)).collect();
        vm().events.emit(Event::Ir { compile_id: code.id, passes });
    }
    profiler::compiled(code, compiled);
    // A closed pipe is no reason to stop compiling.
    _ = std::io::stdout().write_all(text.as_bytes());
    if options.perf_map {
        static MAP: LazyLock<Option<File>> =
            LazyLock::new(|| File::create(format!("/tmp/perf-{}.map", std::process::id())).ok());
        let line = format!("{:x} {:x} {}#{}\n", code.address, code.size, name_of(method), code.id);
        MAP.as_ref().map(|mut file| file.write_all(line.as_bytes()));
    }
}
