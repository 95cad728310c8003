//! Ties the events of a log together into a [`Run`], checking every index that they give.

use std::collections::HashMap;
use std::io::BufRead;

use super::names;
use super::run::{Collection, Compilation, Contents, Deopt, Line, Listing, MachineCode, Method, Run};
use crate::reader::visit_log;
use crate::{Activity, DeoptReason, Event, MethodName, Position, ReadError, Record, SampleBatch, Stack};

/// A call can be turned back millions of times. After this many at one place, one is kept for each period.
const SEPARATE_REPEATS: u32 = 20;
const REPEAT_PERIOD_MICROS: u64 = 100_000;

pub fn read(log: impl BufRead) -> Result<Run, ReadError> {
    let mut assembler = Assembler::default();
    let damage = visit_log(log, |record| assembler.add(record))?;
    Ok(assembler.finish(damage))
}

/// A compilation, and the method, bytecode index and reason of one of its guards.
type LostBet = (Option<usize>, usize, u32, DeoptReason);

#[derive(Default)]
struct Assembler {
    run: Run,
    /// By name and descriptor. An empty descriptor gives the first method of that name.
    methods: HashMap<(String, String), usize>,
    /// When each method was queued, and when the compiler was done with it.
    waits: HashMap<usize, Vec<(u64, u64)>>,
    compilations: HashMap<u32, usize>,
    /// By the numbers that samples give them.
    sampled_methods: Vec<usize>,
    /// Each method's compilations that were invalidated and have no successor.
    orphans: HashMap<usize, Vec<usize>>,
    /// For each bet, how many deoptimizations are kept, and the last of them.
    repeats: HashMap<LostBet, (u32, usize)>,
    has_broken_samples: bool,
}

impl Assembler {
    /// Early logs give no descriptor in some events.
    fn method(&mut self, name: &str, descriptor: &str) -> usize {
        let methods = &mut self.run.methods;
        let index = *self.methods.entry((name.into(), descriptor.into())).or_insert(methods.len());
        if index < methods.len() {
            return index;
        }
        self.methods.entry((name.into(), String::new())).or_insert(index);
        let (is_library, is_plumbing) = (names::is_library(name), names::is_plumbing(name));
        methods.push(Method {
            name: name.into(),
            descriptor: descriptor.into(),
            is_library,
            is_plumbing,
            ..Method::default()
        });
        index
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
        let wait = self.waits.get_mut(&method)?.last_mut().filter(|wait| wait.1 == u64::MAX)?;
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
                self.waits.entry(method).or_default().push((micros, u64::MAX));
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

    /// A method that is interpreted while it is in the compiler's queue counts as waiting.
    fn mark_waiting_samples(&mut self) {
        let Run { samples, stacks, .. } = &mut self.run;
        for sample in samples.iter_mut().filter(|sample| sample.activity == Activity::Interpreted) {
            let method = sample.stack.map(|stack| stacks[stack as usize].1 as usize);
            let Some(waits) = method.and_then(|method| self.waits.get(&method)) else { continue };
            let earlier = &waits[..waits.partition_point(|&(queued, _)| queued <= sample.at)];
            if earlier.last().is_some_and(|&(_, done)| sample.at < done) {
                sample.activity = Activity::Waiting;
            }
        }
    }

    fn finish(mut self, damage: Option<String>) -> Run {
        self.mark_waiting_samples();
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
        run
    }
}
