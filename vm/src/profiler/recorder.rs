//! Turns raw samples into events.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ops::ControlFlow;

use classfile::Bci;
use crossbeam_queue::ArrayQueue;
use hashbrown::HashMap;
use jit::abi::{ClassId, MethodId};
use parking_lot::Mutex;
use report::{Activity, AllocationSample, Event, Sample, SampleBatch, Stack, Tier};

use super::capture::RawSample;
use super::listings::{self, Listings, Wanted};
use super::walk::RawFrame;
use crate::class::{Body, Class, Method, opt_in};
use crate::thread::Thread;
use crate::thread::stack::JavaFrame;
use crate::tier2::{explain, java_frame};
use crate::vm;

/// A thread notes what it is allocating each time it has allocated this much.
const BYTES_PER_SAMPLE: usize = 256 << 10;
const WAITING_SAMPLES_PER_PROCESSOR: usize = 128;

type AllocationSite = (ClassId, Option<(MethodId, Bci, Tier)>);

pub struct Recorder {
    pub samples: ArrayQueue<RawSample>,
    pub wanted: Mutex<Vec<Wanted>>,
    pub new_classes: Mutex<Vec<&'static Class>>,
    /// A sample can name any class or compilation that there has been, so none is freed.
    _reader: crate::deferred::Reader,
    allocations: Mutex<HashMap<AllocationSite, u64>>,
    /// `None` once finished.
    tables: Mutex<Option<Tables>>,
}

impl Recorder {
    pub fn new() -> Self {
        let processors = std::thread::available_parallelism().map_or(1, usize::from).min(32);
        let samples = ArrayQueue::new(processors * WAITING_SAMPLES_PER_PROCESSOR);
        Self {
            samples,
            wanted: Mutex::default(),
            new_classes: Mutex::default(),
            _reader: crate::deferred::Reader::new(),
            allocations: Mutex::default(),
            tables: Mutex::new(Some(Tables::default())),
        }
    }

    #[cold]
    pub fn note_allocation(&self, thread: &Thread, class: &Class) {
        thread_local!(static NOTED: Cell<usize> = const { Cell::new(0) });
        let bytes = thread.activity.allocated.get().saturating_sub(NOTED.get());
        if bytes < BYTES_PER_SAMPLE {
            return;
        }
        NOTED.set(NOTED.get() + bytes);
        if vm().events.beginning().is_none() {
            return;
        }
        let is_compiled = thread.frames().next().is_some_and(|frame| frame.method().is_none());
        let mut site = None;
        thread.walk(|frame| {
            site = Some((frame.method.id, frame.bci, if is_compiled { Tier::Compiled } else { Tier::Interpreted }));
            ControlFlow::Break(())
        });
        *self.allocations.lock().entry((class.id, site)).or_default() += bytes as u64;
    }

    /// False once finished.
    pub fn flush(&self) -> bool {
        self.tables.lock().as_mut().map(|tables| self.flush_to(tables)).is_some()
    }

    pub fn finish(&self) {
        let mut guard = self.tables.lock();
        if let Some(mut tables) = guard.take() {
            self.flush_to(&mut tables);
            tables.listings.update_profiles();
        }
    }

    fn flush_to(&self, tables: &mut Tables) {
        // Counted first, so that every class that they mention is indexed.
        let waiting = self.samples.len();
        let wanted = std::mem::take(&mut *self.wanted.lock());
        wanted.into_iter().for_each(|wanted| tables.listings.take(wanted));
        let classes = std::mem::take(&mut *self.new_classes.lock());
        tables.declared.extend(classes.into_iter().map(|class| (class.methods.as_ptr() as usize, class.methods)));
        let samples = std::iter::from_fn(|| self.samples.pop()).take(waiting);
        let allocations = std::mem::take(&mut *self.allocations.lock());
        let Some(beginning) = vm().events.beginning() else { return samples.for_each(drop) };
        samples.filter(|sample| sample.at >= beginning).for_each(|sample| tables.add_sample(&sample));
        allocations.into_iter().for_each(|(site, bytes)| tables.add_allocation(site, bytes));
        if !tables.batch.samples.is_empty() || !tables.batch.allocations.is_empty() {
            vm().events.emit(Event::Samples(std::mem::take(&mut tables.batch)));
        }
    }
}

/// The numbers that the log has given so far.
#[derive(Default)]
struct Tables {
    batch: SampleBatch,
    methods: HashMap<MethodId, u32>,
    stacks: HashMap<Stack, u32>,
    threads: HashMap<[u8; 16], u32>,
    lines: HashMap<(MethodId, Bci), Option<u32>>,
    could_be_values: HashMap<ClassId, bool>,
    /// The methods of each class, by the address of the first.
    declared: BTreeMap<usize, &'static [Method]>,
    listings: Listings,
}

impl Tables {
    fn method_at(&self, address: usize) -> Option<&'static Method> {
        let (start, methods) = self.declared.range(..=address).next_back()?;
        methods
            .get((address - start) / size_of::<Method>())
            .filter(|&method| std::ptr::from_ref(method) as usize == address)
    }

    /// Innermost first.
    fn resolve(&self, raw: RawFrame, frames: &mut Vec<(JavaFrame, Tier)>) {
        match raw {
            RawFrame::Interpreted { method, op } => frames.extend(self.method_at(method).map(|method| {
                let bci = method.code.get().and_then(|code| code.bci_at_address(op)).unwrap_or(Bci(0));
                (JavaFrame { method, bci }, if method.body == Body::Native { Tier::Native } else { Tier::Interpreted })
            })),
            RawFrame::Compiled { code, offset } => {
                let Some(stretch) = code.stretch_at(offset) else { return };
                let sites = stretch.origin.chain(&code.inlining);
                frames.extend(sites.map(|site| (java_frame(site), Tier::Inlined)));
                if let Some(outermost) = frames.last_mut() {
                    outermost.1 = Tier::Compiled;
                }
            }
        }
    }

    fn stack(&mut self, caller: Option<u32>, JavaFrame { method, bci }: JavaFrame, tier: Tier) -> u32 {
        let number = number_of(&mut self.methods, method.id, || self.batch.methods.push(listings::name(method)));
        let line = *self.lines.entry((method.id, bci)).or_insert_with(|| method.line_at(bci).map(u32::from));
        let stack = Stack(caller, number, line, tier);
        number_of(&mut self.stacks, stack, || self.batch.stacks.push(stack))
    }

    fn add_sample(&mut self, raw: &RawSample) {
        let mut frames = Vec::new();
        raw.frames.iter().for_each(|&frame| self.resolve(frame, &mut frames));
        let stack = frames.iter().rev().fold(None, |caller, &(frame, tier)| Some(self.stack(caller, frame, tier)));
        let code = match raw.frames.first() {
            Some(&RawFrame::Compiled { code, offset }) => Some((code, offset)),
            _ => None,
        };
        code.inspect(|(code, _)| self.listings.list_code(code));
        frames.first().inspect(|(frame, _)| self.listings.list_method(frame.method));
        let activity = raw.activity.unwrap_or(match frames.first().map(|frame| frame.1) {
            Some(Tier::Interpreted) => Activity::Interpreted,
            Some(Tier::Compiled | Tier::Inlined) => Activity::Compiled,
            Some(Tier::Native) => Activity::Native,
            None => Activity::Runtime,
        });
        let name = || CStr::from_bytes_until_nul(&raw.thread_name).unwrap_or_default().to_string_lossy().into();
        let thread = number_of(&mut self.threads, raw.thread_name, || self.batch.threads.push(name()));
        let code = code.map(|(code, offset)| (code.code.id, offset));
        self.batch.samples.push(Sample { at: raw.at, cpu_micros: raw.cpu_micros, thread, activity, stack, code });
    }

    fn add_allocation(&mut self, (class, site): AllocationSite, bytes: u64) {
        let class = Class::from_id(class);
        let stack =
            site.map(|(method, bci, tier)| self.stack(None, JavaFrame { method: Method::from_id(method), bci }, tier));
        let could_be_value = *self.could_be_values.entry(class.id).or_insert_with(|| could_be_value(class));
        let (class, is_value) = (explain::class_name(class), class.value.is_some());
        self.batch.allocations.push(AllocationSample { class, is_value, could_be_value, stack, bytes });
    }
}

/// Numbers keys in order, and calls `introduce` for a new one.
fn number_of<K: std::hash::Hash + Eq>(numbers: &mut HashMap<K, u32>, key: K, introduce: impl FnOnce()) -> u32 {
    let next = numbers.len() as u32;
    *numbers.entry(key).or_insert_with(|| {
        introduce();
        next
    })
}

fn could_be_value(class: &Class) -> bool {
    class.is_the_programs() && !class.is_value && opt_in::qualifies(class).is_ok()
}
