//! What tier 2 reports.

use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;
use std::time::Duration;

use classfile::Pc;
use jit::host::Site;
use jit::metadata::{Cause, Compiled};
use report::{DeoptReason, Event, Position};

use super::describe::bytecode_length;
use super::frames::{CompiledFrame, java_frame};
use super::version::Code;
use crate::class::Method;
use crate::vm;

pub fn name_of(method: &Method) -> String {
    format!("{}.{}", method.holder(), method.name)
}

pub fn position(site: Site) -> Position {
    let frame = java_frame(site);
    Position {
        method: name_of(frame.method),
        bci: frame.bci.0.into(),
        file: frame.method.holder().file().and_then(|file| file.source_file()).map(String::from),
        line: frame.method.line_at(frame.bci).map(u32::from),
    }
}

fn is_observed() -> bool {
    let events = &vm().options.events;
    events.log.is_some() || events.print_deoptimization
}

fn emit_deoptimization(code: &Code, at: Position, reason: DeoptReason, inlined_into: Vec<Position>) {
    let Position { method, bci, file, line } = at;
    vm().events.emit(Event::Deopt { compile_id: code.id, method, bci, file, line, reason, inlined_into });
}

/// `site` is in the innermost method.
pub fn deoptimized(frame: CompiledFrame, site: Site, reason: DeoptReason) {
    if is_observed() {
        let callers = frame.code.frames.frames_at(frame.stop).skip(1).map(|layout| position(layout.site));
        emit_deoptimization(frame.code, position(site), reason, callers.collect());
    }
}

/// The null filter has kept a call in the interpreter.
pub fn null_argument(code: &Code) {
    if is_observed() {
        let start = position(Site { method: code.version.method.id, pc: Pc(0) });
        emit_deoptimization(code, Position { bci: 0, ..start }, DeoptReason::NullValue, Vec::new());
    }
}

pub fn invalidated(code: &Code, reason: DeoptReason) {
    vm().events.emit(Event::Invalidate { compile_id: code.id, method: name_of(code.version.method), reason });
}

pub fn bailed_out(method: &Method, reason: String) {
    vm().events.emit(Event::Bailout { method: name_of(method), descriptor: method.descriptor.into(), reason });
}

pub fn compiled(code: &Code, mut compiled: Compiled, took: Duration) {
    let (method, options) = (code.version.method, &vm().options);
    let osr_bci = code.version.osr.as_ref().map(|osr| java_frame(Site { method: method.id, pc: osr.0 }).bci.0.into());
    vm().events.emit(Event::Compile {
        id: code.id,
        method: name_of(method),
        descriptor: method.descriptor.into(),
        osr_bci,
        compile_micros: took.as_micros() as u64,
        bytecodes: compiled.bytecodes,
        loops: std::mem::take(&mut compiled.loops),
    });
    let mut text = String::new();
    if options.print_inlining {
        text += &inlining(&compiled);
    }
    if !compiled.dumps.is_empty() {
        text += &listing(code, &compiled);
    }
    // A closed pipe is no reason to stop compiling.
    _ = std::io::stdout().write_all(text.as_bytes());
    if options.perf_map {
        static MAP: LazyLock<Option<File>> =
            LazyLock::new(|| File::create(format!("/tmp/perf-{}.map", std::process::id())).ok());
        let line = format!("{:x} {:x} {}#{}\n", code.address, code.size, name_of(method), code.id);
        MAP.as_ref().map(|mut file| file.write_all(line.as_bytes()));
    }
}

/// In the columns of HotSpot's `-XX:+PrintInlining`.
fn inlining(compiled: &Compiled) -> String {
    let lines = compiled.inlining.iter().map(|decision| {
        let (callee, indent) = (Method::from_id(decision.callee), 28 + 2 * decision.depth as usize);
        let (bci, size) = (java_frame(decision.site).bci.0, bytecode_length(callee));
        let outcome = if decision.verdict.inlines() { "" } else { "failed to inline: " };
        let verdict = decision.verdict.describe();
        format!("{:indent$}@ {bci}   {}::{} ({size} bytes)   {outcome}{verdict}\n", "", callee.holder(), callee.name)
    });
    lines.collect()
}

/// The IR after each pass that changed it, the assembly, and where the time went.
fn listing(code: &Code, compiled: &Compiled) -> String {
    let title = format!("{} {}{}", code.id, name_of(code.version.method), code.version.method.descriptor);
    let note = |offset| {
        let stop = code.frames.stop_at(offset)?;
        let Position { method, line, .. } = position(code.frames.frames[stop.frame as usize].site);
        let what = match stop.cause {
            Cause::Guard(bet) => format!("deoptimize: {}", bet.reason),
            Cause::Call { .. } => "call".into(),
            Cause::Exception => "deoptimize: exception".into(),
        };
        Some(format!("{what} in {method}:{}", line.unwrap_or(0)))
    };
    let mut text: String = compiled.dumps.iter().map(|(pass, ir)| format!("== {title}: after {pass}\n{ir}")).collect();
    text += &format!(
        "== {title}: assembly\n{}",
        jit::disassemble(&compiled.code[..code.size as usize], code.address, note)
    );
    let times: Vec<String> =
        compiled.pass_times.iter().map(|(pass, time)| format!("{pass} {}", time.as_micros())).collect();
    text + &format!("== {title}: microseconds: {}\n", times.join(", "))
}
