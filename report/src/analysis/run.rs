//! A whole log, with its events tied to each other. The page is given this as JSON.
//!
//! Methods and compilations are named by their indexes here. Every index is checked as the log is read.

use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;

use serde::Serialize;

use super::{names, sum};
use crate::reader::visit_log;
use crate::{
    Activity, AllocationSample, Bytecode, Decisions, DeoptReason, Event, Evidence, Launch, Layout, LoopChecks,
    MethodName, Place, Position, ReadError, Record, Sample, SampleBatch, Stack,
};

/// A call can be turned back millions of times. After this many at one place, one is kept for each period.
const SEPARATE_REPEATS: u32 = 20;
const REPEAT_PERIOD_MICROS: u64 = 100_000;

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
    /// When it was queued, and when the compiler was done with it.
    #[serde(skip)]
    waits: Vec<(u64, u64)>,
}

#[derive(Serialize)]
pub struct Listing {
    calls: u32,
    iterations: u32,
    null_parameters: Vec<u32>,
    bytecode: Vec<Bytecode>,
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
    pub fn read(log: impl BufRead) -> Result<Run, ReadError> {
        let mut reader = Reader::default();
        let damage = visit_log(log, |record| reader.add(record))?;
        Ok(reader.finish(damage))
    }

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

/// A compilation, and the method, bytecode index and reason of one of its guards.
type LostBet = (Option<usize>, usize, u32, DeoptReason);

#[derive(Default)]
struct Reader {
    run: Run,
    overloads: HashMap<String, Vec<usize>>,
    compilations: HashMap<u32, usize>,
    /// By the numbers that samples give them.
    sampled_methods: Vec<usize>,
    /// Each method's compilations that were invalidated and have no successor.
    orphans: HashMap<usize, Vec<usize>>,
    /// For each bet, how many deoptimizations are kept, and the last of them.
    repeats: HashMap<LostBet, (u32, usize)>,
    has_broken_samples: bool,
}

impl Reader {
    /// Early logs give no descriptor in some events.
    fn method(&mut self, name: &str, descriptor: &str) -> usize {
        let methods = &mut self.run.methods;
        let is_it = |&&index: &&usize| descriptor.is_empty() || methods[index].descriptor == descriptor;
        if let Some(&index) = self.overloads.get(name).and_then(|overloads| overloads.iter().find(is_it)) {
            return index;
        }
        self.overloads.entry(name.into()).or_default().push(methods.len());
        let (is_library, is_plumbing) = (names::is_library(name), names::is_plumbing(name));
        methods.push(Method {
            name: name.into(),
            descriptor: descriptor.into(),
            is_library,
            is_plumbing,
            ..Method::default()
        });
        methods.len() - 1
    }

    fn described_method(&mut self, name: MethodName) -> usize {
        let index = self.method(&name.method, &name.descriptor);
        (self.run.methods[index].file, self.run.methods[index].lines) = (name.file, name.lines);
        index
    }

    fn line(&mut self, position: Position) -> Line {
        let method = self.method(&position.method, &position.descriptor);
        self.run.methods[method].file = position.file;
        Line { method, line: position.line }
    }

    fn update(&mut self, id: u32, change: impl FnOnce(&mut Compilation)) {
        if let Some(&index) = self.compilations.get(&id) {
            change(&mut self.run.compilations[index]);
        }
    }

    /// Gives the time at which it was queued.
    fn end_wait(&mut self, method: usize, now: u64) -> Option<u64> {
        let wait = self.run.methods[method].waits.last_mut().filter(|wait| wait.1 == u64::MAX)?;
        wait.1 = now;
        Some(wait.0)
    }

    fn add(&mut self, Record { event, micros }: Record) {
        self.run.end = self.run.end.max(micros);
        match event {
            Event::Launch(launch) => self.run.launch = launch,
            Event::Main => self.run.start = micros,
            Event::Exit { allocated_bytes } => self.run.allocated_bytes = Some(allocated_bytes),
            Event::Queue { method, descriptor, .. } => {
                let method = self.method(&method, &descriptor);
                self.end_wait(method, micros);
                self.run.methods[method].waits.push((micros, u64::MAX));
            }
            Event::Compile { id, method, descriptor, osr_bci, compile_micros, bytecodes, loops, decisions, .. } => {
                let method = self.method(&method, &descriptor);
                let callees = decisions.inlining.iter().map(|call| self.method(&call.method, &call.descriptor));
                let frames = std::iter::once(method).chain(callees).collect();
                let (queued, start, code_bytes) =
                    (self.end_wait(method, micros), micros.saturating_sub(compile_micros), decisions.code_bytes);
                let contents = Contents { frames, loops, decisions: *decisions, ..Contents::default() };
                self.add_compilation(Compilation {
                    id,
                    method,
                    osr_bci,
                    queued,
                    start,
                    end: micros,
                    bytecodes,
                    code_bytes,
                    contents,
                    ..Compilation::default()
                });
            }
            Event::Bailout { method, descriptor, reason } => {
                let method = self.method(&method, &descriptor);
                self.end_wait(method, micros);
                self.run.methods[method].bailout = Some(reason);
            }
            Event::Osr { compile_id } => {
                self.update(compile_id, |it| it.loop_entries = it.loop_entries.saturating_add(1))
            }
            Event::Deopt { compile_id, method, descriptor, bci, file, line, reason, inlined_into, evidence } => {
                let place = self.line(Position { method, descriptor, bci, file, line });
                let inlined_into = inlined_into.into_iter().map(|call| self.line(call)).collect();
                let compilation = self.compilations.get(&compile_id).copied();
                self.add_deopt(Deopt {
                    at: micros,
                    count: 1,
                    compilation,
                    reason,
                    bci,
                    place,
                    inlined_into,
                    evidence: *evidence,
                });
            }
            Event::BrokenAssumption { compile_id, expected, actual } => {
                self.update(compile_id, |it| it.broken_assumption = Some((expected, actual)));
            }
            Event::Invalidate { compile_id, reason, .. } => {
                let Some(&index) = self.compilations.get(&compile_id) else { return };
                self.run.compilations[index].invalidated = Some((micros, reason));
                self.orphans.entry(self.run.compilations[index].method).or_default().push(index);
            }
            Event::Collection { full, cause, before_bytes, after_bytes, pause_micros: pause, .. } => {
                self.run.collections.push(Collection { end: micros, pause, full, cause, before_bytes, after_bytes });
            }
            Event::Layout(layout) => _ = self.run.layouts.insert(layout.class.clone(), layout),
            Event::Samples(batch) => {
                self.has_broken_samples = self.has_broken_samples || self.add_samples(batch).is_none()
            }
            Event::Method { name, calls, iterations, null_parameters, bytecode } => {
                let method = self.described_method(name);
                self.run.methods[method].listing = Some(Listing { calls, iterations, null_parameters, bytecode });
            }
            Event::Ir { compile_id, passes } => self.update(compile_id, |it| it.contents.ir = passes),
            Event::Code { compile_id, address, bytes, places, notes } => {
                self.update(compile_id, |it| it.contents.code = Some(MachineCode { address, bytes, places, notes }));
            }
            Event::Start { .. } | Event::Unknown => {}
        }
    }

    fn add_deopt(&mut self, deopt: Deopt) {
        let deopts = &mut self.run.deopts;
        let (kept, last) =
            self.repeats.entry((deopt.compilation, deopt.place.method, deopt.bci, deopt.reason)).or_default();
        if *kept >= SEPARATE_REPEATS && deopt.at.saturating_sub(deopts[*last].at) < REPEAT_PERIOD_MICROS {
            deopts[*last].count += 1;
        } else {
            (*kept, *last) = (*kept + 1, deopts.len());
            deopts.push(deopt);
        }
    }

    fn add_compilation(&mut self, compilation: Compilation) {
        let index = self.run.compilations.len();
        for orphan in self.orphans.remove(&compilation.method).unwrap_or_default() {
            self.run.compilations[orphan].successor = Some(index);
        }
        self.compilations.insert(compilation.id, index);
        self.run.methods[compilation.method].compilations.push(index);
        self.run.compilations.push(compilation);
    }

    /// `None` if they refer to something that the log has not introduced.
    fn add_samples(&mut self, batch: SampleBatch) -> Option<()> {
        for name in batch.methods {
            let method = self.described_method(name);
            self.sampled_methods.push(method);
        }
        let run = &mut self.run;
        let is_within =
            |index: Option<u32>, length: usize| index.is_none_or(|index| (index as usize) < length).then_some(());
        run.threads.extend(batch.threads);
        for Stack(caller, method, line, tier) in batch.stacks {
            is_within(caller, run.stacks.len())?;
            run.stacks.push(Stack(caller, *self.sampled_methods.get(method as usize)? as u32, line, tier));
        }
        for sample in batch.samples {
            is_within(sample.stack, run.stacks.len()).and(is_within(Some(sample.thread), run.threads.len()))?;
            run.samples.push(sample);
        }
        for allocation in batch.allocations {
            is_within(allocation.stack, run.stacks.len())?;
            run.allocations.push(allocation);
        }
        Some(())
    }

    fn finish(self, damage: Option<String>) -> Run {
        let mut run = self.run;
        let is_unfinished = run.allocated_bytes.is_none();
        run.notices.extend(damage);
        run.notices
            .extend(is_unfinished.then(|| "The log has no end: the program is still running, or was killed.".into()));
        run.notices.extend(
            self.has_broken_samples.then(|| "A line of samples is missing, so later ones were left out.".into()),
        );
        run.methods.iter_mut().for_each(|it| it.label = names::label(&it.name, it.lines.map(|lines| lines.0)));
        let class_of = |method: &Method| method.name.rsplit_once('.').map(|(class, _)| class.to_owned());
        let files: HashMap<_, _> = run.methods.iter().filter_map(|it| Some((class_of(it), it.file.clone()?))).collect();
        run.methods.iter_mut().for_each(|it| it.file = files.get(&class_of(it)).cloned());
        run.samples.sort_by_key(|sample| sample.at);
        for sample in run.samples.iter_mut().filter(|sample| sample.activity == Activity::Interpreted) {
            let waits = sample.stack.map_or(&[][..], |stack| &run.methods[run.stacks[stack as usize].1 as usize].waits);
            if waits[..waits.partition_point(|wait| wait.0 <= sample.at)].last().is_some_and(|wait| sample.at < wait.1)
            {
                sample.activity = Activity::Waiting;
            }
        }
        run
    }
}
