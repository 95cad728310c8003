//! A run in other tools' formats.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::run::Run;
use super::totals;
use crate::{Activity, Sample, Stack, Tier};

/// The trace's first two tracks. Each sampled thread has one after them.
const COMPILER: usize = 1;
const COLLECTOR: usize = 2;

/// Outermost first. An activity of the VM ends the stack as a frame of its own.
fn named_frames(run: &Run, sample: &Sample) -> Vec<(String, Tier)> {
    let name = |Stack(_, method, _, tier)| (run.methods[method as usize].name.clone(), tier);
    let mut frames: Vec<_> = run.frames(sample.stack).map(name).collect();
    frames.reverse();
    if frames.is_empty() || matches!(sample.activity, Activity::Collecting | Activity::Deoptimizing | Activity::Runtime)
    {
        frames.push((format!("[{}]", sample.activity.describe()), Tier::Native));
    }
    frames
}

/// One line for each stack, with its microseconds. The suffixes are those that flame graph tools colour by.
pub fn collapsed_stacks(run: &Run, out: &mut impl Write) -> io::Result<()> {
    let frame = |(name, tier): (String, Tier)| {
        let suffix = match tier {
            Tier::Interpreted => "_[0]",
            Tier::Compiled => "_[j]",
            Tier::Inlined => "_[i]",
            Tier::Native => "",
        };
        name.replace(['\n', '\r', ';'], "?") + suffix
    };
    let line = |sample| named_frames(run, sample).into_iter().map(frame).collect::<Vec<_>>().join(";");
    let stacks = totals(run.samples.iter().map(|sample| (line(sample), sample.cpu_micros.into())));
    stacks.iter().try_for_each(|(stack, micros)| writeln!(out, "{stack} {micros}"))
}

/// The Trace Event format, which Perfetto and Chrome open.
pub fn chrome_trace(run: &Run, out: &mut impl Write) -> io::Result<()> {
    let mut separator = "{\"traceEvents\":[\n";
    let mut write = |track: usize, mut event: Value| {
        (event["pid"], event["tid"]) = (1.into(), track.into());
        write!(out, "{}{event}", std::mem::replace(&mut separator, ",\n"))
    };
    let tracks = ["compilations", "collections"].into_iter().chain(run.threads.iter().map(String::as_str));
    for (track, name) in (COMPILER..).zip(tracks) {
        write(track, json!({"ph": "M", "name": "thread_name", "args": {"name": name}}))?;
    }
    for it in &run.compilations {
        let (name, args) =
            (&run.methods[it.method].label, json!({"id": it.id, "osr_bci": it.osr_bci, "bytecodes": it.bytecodes}));
        write(
            COMPILER,
            json!({"ph": "X", "cat": "compile", "name": name, "ts": it.start, "dur": it.end - it.start, "args": args}),
        )?;
    }
    for it in &run.deopts {
        let name = format!("{} at {}", it.reason, run.spell(it.place));
        write(COMPILER, json!({"ph": "i", "s": "p", "cat": "deopt", "name": name, "ts": it.at, "args": it.evidence}))?;
    }
    for it in &run.collections {
        let (name, start) =
            (if it.full { "full collection" } else { "young collection" }, it.end.saturating_sub(it.pause));
        write(
            COLLECTOR,
            json!({"ph": "X", "cat": "gc", "name": name, "ts": start, "dur": it.pause, "args": {"cause": it.cause}}),
        )?;
        for (at, bytes) in [(start, it.before_bytes), (it.end, it.after_bytes)] {
            write(COLLECTOR, json!({"ph": "C", "name": "heap", "ts": at, "args": {"bytes": bytes}}))?;
        }
    }
    // For each thread, its open frames and the time of its last sample.
    let mut threads = vec![(Vec::new(), 0); run.threads.len()];
    for sample in &run.samples {
        let (track, (open, last)) = (COLLECTOR + 1 + sample.thread as usize, &mut threads[sample.thread as usize]);
        let (frames, start) =
            (named_frames(run, sample), sample.at.saturating_sub(sample.cpu_micros.into()).max(*last));
        let was_idle = start - *last > sample.cpu_micros.into();
        let kept = if was_idle { 0 } else { open.iter().zip(&frames).take_while(|(old, new)| old == new).count() };
        (kept..open.len()).try_for_each(|_| write(track, json!({"ph": "E", "ts": *last})))?;
        frames[kept..]
            .iter()
            .try_for_each(|(name, tier)| write(track, json!({"ph": "B", "cat": tier, "name": name, "ts": start})))?;
        (*open, *last) = (frames, sample.at);
    }
    for (track, (open, last)) in (COLLECTOR + 1..).zip(threads) {
        open.iter().try_for_each(|_| write(track, json!({"ph": "E", "ts": last})))?;
    }
    writeln!(out, "\n]}}")
}
