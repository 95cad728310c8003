//! A whole log, with its events tied to each other. The page is given this as JSON.
//!
//! Methods and compilations are named by their indexes here. Every index is checked as `assemble` reads the log.

use std::collections::BTreeMap;

use serde::Serialize;

use super::sum;
use crate::{
    Activity, AllocationSample, Bytecode, Decisions, DeoptReason, Evidence, Launch, Layout, LoopChecks, Place, Sample,
    Stack,
};

#[derive(Default, Serialize)]
pub struct Run {
    pub launch: Launch,
    pub notices: Vec<String>,
    /// All times are in microseconds since the VM started.
    pub start: u64,
    pub end: u64,
    /// `None` if the run had not ended.
    pub allocated_bytes: Option<u64>,
    pub methods: Vec<Method>,
    pub compilations: Vec<Compilation>,
    pub deopts: Vec<Deopt>,
    pub collections: Vec<Collection>,
    pub layouts: BTreeMap<String, Layout>,
    pub threads: Vec<String>,
    pub stacks: Vec<Stack>,
    /// Their `code` names a compilation by its id.
    #[serde(skip)]
    pub samples: Vec<Sample>,
    #[serde(skip)]
    pub allocations: Vec<AllocationSample>,
}

#[derive(Default, Serialize)]
pub struct Method {
    pub name: String,
    pub descriptor: String,
    pub label: String,
    pub file: Option<String>,
    pub lines: Option<(u32, u32)>,
    pub is_library: bool,
    pub is_plumbing: bool,
    /// Why the compiler gave up on it.
    pub bailout: Option<String>,
    pub compilations: Vec<usize>,
    #[serde(skip)]
    pub listing: Option<Listing>,
}

#[derive(Serialize)]
pub struct Listing {
    pub calls: u32,
    pub iterations: u32,
    pub null_parameters: Vec<u32>,
    pub bytecode: Vec<Bytecode>,
}

#[derive(Default, Serialize)]
pub struct Compilation {
    pub id: u32,
    pub method: usize,
    pub osr_bci: Option<u32>,
    pub queued: Option<u64>,
    pub start: u64,
    pub end: u64,
    pub bytecodes: u32,
    pub code_bytes: u32,
    pub loop_entries: u32,
    pub invalidated: Option<(u64, DeoptReason)>,
    /// What was expected, and what was so.
    pub broken_assumption: Option<(String, String)>,
    /// The compilation of the same method that followed its invalidation.
    pub successor: Option<usize>,
    #[serde(skip)]
    pub contents: Contents,
}

/// What the page loads only when it is asked for.
#[derive(Default, Serialize)]
pub struct Contents {
    /// The method of each [`Place::frame`].
    pub frames: Vec<usize>,
    pub loops: Vec<LoopChecks>,
    #[serde(flatten)]
    pub decisions: Decisions,
    pub ir: Vec<(String, String)>,
    #[serde(skip)]
    pub code: Option<MachineCode>,
}

impl Contents {
    pub fn line_of(&self, place: &Place) -> Option<Line> {
        Some(Line { method: *self.frames.get(place.frame as usize)?, line: place.line })
    }
}

pub struct MachineCode {
    pub address: u32,
    pub bytes: String,
    pub places: Vec<(u32, Place)>,
    pub notes: Vec<(u32, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Line {
    pub method: usize,
    pub line: Option<u32>,
}

#[derive(Serialize)]
pub struct Deopt {
    pub at: u64,
    /// More than 1 if it stands for repeats that came just after it.
    pub count: u64,
    pub compilation: Option<usize>,
    pub reason: DeoptReason,
    pub bci: u32,
    pub place: Line,
    pub inlined_into: Vec<Line>,
    pub evidence: Evidence,
}

#[derive(Serialize)]
pub struct Collection {
    pub end: u64,
    pub pause: u64,
    pub full: bool,
    pub cause: String,
    pub before_bytes: u64,
    pub after_bytes: u64,
}

impl Run {
    pub fn deopt_count(&self) -> u64 {
        sum(self.deopts.iter().map(|deopt| deopt.count))
    }

    pub fn cpu_micros(&self) -> u64 {
        sum(self.samples.iter().map(|sample| sample.cpu_micros.into()))
    }

    /// Innermost first.
    pub fn frames(&self, stack: Option<u32>) -> impl Iterator<Item = Stack> {
        let frame = |index: Option<u32>| Some(self.stacks[index? as usize]);
        std::iter::successors(frame(stack), move |inner| frame(inner.0))
    }

    /// Innermost first.
    pub fn lines(&self, stack: Option<u32>) -> impl Iterator<Item = Line> {
        self.frames(stack).map(|Stack(_, method, line, _)| Line { method: method as usize, line })
    }

    /// The line that each sample fell on, with its time. A collection is no fault of the line that started it.
    pub fn own_times(&self) -> impl Iterator<Item = (Line, &Sample)> {
        let samples = self.samples.iter().filter(|sample| sample.activity != Activity::Collecting);
        samples.filter_map(|sample| Some((self.lines(sample.stack).next()?, sample)))
    }

    /// As in a stack trace, which editors and terminals turn into a link.
    pub fn spell(&self, Line { method, line }: Line) -> String {
        let Method { label, file, .. } = &self.methods[method];
        match (file, line) {
            (Some(file), Some(line)) => format!("{label} ({file}:{line})"),
            (None, Some(line)) => format!("{label} (line {line})"),
            (_, None) => label.clone(),
        }
    }
}
