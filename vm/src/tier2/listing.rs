//! A compilation as text, for the options that print one.

use jit::metadata::Compiled;
use report::Position;

use super::describe::bytecode_length;
use super::explain;
use super::frames::java_frame;
use super::log::{name_of, position};
use super::version::Code;
use crate::class::Method;

/// In the columns of HotSpot's `-XX:+PrintInlining`.
pub(super) fn inlining(compiled: &Compiled) -> String {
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
pub(super) fn listing(code: &Code, compiled: &Compiled) -> String {
    let title = format!("{} {}{}", code.id, name_of(code.version.method), code.version.method.descriptor);
    let note = |offset| {
        let stop = code.frames.stop_at(offset)?;
        let site = code.frames.frames[stop.frame as usize].site;
        let Position { method, line, .. } = position(site);
        let what = explain::stop(stop.cause, site).unwrap_or("call".into());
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
