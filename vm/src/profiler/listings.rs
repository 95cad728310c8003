//! Logs bytecode and machine code, for the program's own methods and for those that samples or deoptimizations
//! have fallen in. Most of the library's are never looked at.

use std::sync::atomic::Ordering::Relaxed;

use base64::prelude::{BASE64_STANDARD, Engine};
use classfile::{BasicType, Bci, Pc};
use hashbrown::{HashMap, HashSet};
use jit::abi::MethodId;
use jit::host::Site;
use jit::metadata::{Cause, Compiled, InlineDecision, Stretch};
use parking_lot::Mutex;
use report::{Bytecode, Event, MethodName};

use super::RECORDER;
use crate::class::Method;
use crate::tier2::{Code, explain, log};
use crate::vm;

/// By id, from 1. These are copies, since the code itself may be reclaimed before a sample of it is looked at.
static SNAPSHOTS: boxcar::Vec<Snapshot> = boxcar::Vec::new();

/// What the profiler knows of one compilation.
pub struct Snapshot {
    pub code: &'static Code,
    pub frame_size: usize,
    stretches: Vec<Stretch>,
    pub inlining: Vec<InlineDecision>,
    /// Taken when it is logged.
    unlisted: Mutex<Option<Instructions>>,
}

struct Instructions {
    bytes: Vec<u8>,
    stops: Vec<(u32, Cause, Site)>,
}

impl Snapshot {
    fn of(code: &Code) -> Option<&'static Snapshot> {
        SNAPSHOTS.get(code.id as usize - 1).filter(|snapshot| snapshot.code.id == code.id)
    }

    /// The compilation whose instructions include an address, and the offset of that. Safe in a signal handler.
    pub fn at(address: usize) -> Option<(&'static Snapshot, u32)> {
        let snapshot = Self::of(Code::containing(address)?)?;
        let offset = (address as u32).checked_sub(snapshot.code.address)?;
        (offset <= snapshot.code.size).then_some((snapshot, offset))
    }

    pub fn stretch_at(&self, offset: u32) -> Option<&Stretch> {
        self.stretches[..self.stretches.partition_point(|stretch| stretch.offset <= offset)].last()
    }
}

pub enum Wanted {
    Compiled(&'static Snapshot),
    /// With the method in which it happened.
    Deoptimized(&'static Snapshot, &'static Method),
}

/// Must be told of every compilation, in order, before it can run.
pub fn compiled(code: &'static Code, compiled: Compiled) {
    let Some(recorder) = RECORDER.get() else { return };
    let table = &code.frames;
    let stops = table.stops.iter().map(|stop| (stop.offset, stop.cause, table.frames[stop.frame as usize].site));
    let index = SNAPSHOTS.push(Snapshot {
        code,
        frame_size: table.frame_size as usize,
        stretches: table.stretches.clone(),
        inlining: compiled.inlining,
        unlisted: Mutex::new(Some(Instructions { bytes: compiled.code, stops: stops.collect() })),
    });
    recorder.wanted.lock().push(Wanted::Compiled(&SNAPSHOTS[index]));
}

pub fn deoptimized(code: &Code, method: &'static Method) {
    if let Some((recorder, snapshot)) = RECORDER.get().zip(Snapshot::of(code)) {
        recorder.wanted.lock().push(Wanted::Deoptimized(snapshot, method));
    }
}

#[derive(Default)]
pub struct Listings {
    /// Each with its counts when it was listed.
    listed_methods: HashMap<MethodId, (u32, u32)>,
    deoptimized: HashSet<MethodId>,
}

impl Listings {
    pub fn take(&mut self, wanted: Wanted) {
        match wanted {
            Wanted::Compiled(snapshot) => {
                let method = snapshot.code.version.method;
                if method.holder().is_the_programs()
                    || self.deoptimized.contains(&method.id)
                    || log::keeps_ir_of(method)
                {
                    self.list_code(snapshot);
                }
            }
            Wanted::Deoptimized(snapshot, method) => {
                self.deoptimized.insert(snapshot.code.version.method.id);
                self.list_code(snapshot);
                self.list_method(method);
            }
        }
    }

    pub fn list_code(&mut self, snapshot: &Snapshot) {
        let (code, Some(Instructions { bytes, stops })) = (snapshot.code, snapshot.unlisted.lock().take()) else {
            return;
        };
        self.list_method(code.version.method);
        let mut places = explain::Places::new(&snapshot.inlining);
        let mut places: Vec<_> = snapshot.stretches.iter().map(|it| (it.offset, places.of(it.origin))).collect();
        places.dedup_by(|next, kept| next.1 == kept.1);
        vm().events.emit(Event::Code {
            compile_id: code.id,
            address: code.address,
            bytes: BASE64_STANDARD.encode(&bytes[..code.size as usize]),
            places,
            notes: stops
                .into_iter()
                .filter_map(|(offset, cause, site)| Some((offset, explain::stop(cause, site)?)))
                .collect(),
        });
    }

    pub fn list_method(&mut self, method: &'static Method) {
        self.listed_methods.entry(method.id).or_insert_with(|| log_method(method));
    }

    /// Lists again the methods that the interpreter has run since.
    pub fn update_profiles(&self) {
        let methods = self.listed_methods.iter().map(|(&id, &listed)| (Method::from_id(id), listed));
        methods.filter(|&(method, listed)| counts(method) != listed).for_each(|(method, _)| _ = log_method(method));
    }
}

pub fn name(method: &'static Method) -> MethodName {
    MethodName {
        method: log::name_of(method),
        descriptor: method.descriptor.into(),
        file: method.holder().file().and_then(|file| file.source_file()).map(String::from),
        lines: method.bytecode().and_then(|code| code.line_range()).map(|(first, last)| (first.into(), last.into())),
    }
}

fn counts(method: &Method) -> (u32, u32) {
    (method.calls.load(Relaxed), method.code.get().map_or(0, |code| code.iterations.load(Relaxed)))
}

fn log_method(method: &'static Method) -> (u32, u32) {
    let mut profiles: HashMap<Bci, String> = HashMap::new();
    for (pc, &bci) in (0..).zip(method.code.get().into_iter().flat_map(|code| code.decoded.bcis.iter())) {
        *profiles.entry(bci).or_default() += &explain::profile(Site { method: method.id, pc: Pc(pc) });
    }
    let body = method.bytecode();
    let listing = body.iter().flat_map(|body| method.holder().pool().listing(body)).map(|(bci, text)| Bytecode {
        bci: bci.0.into(),
        line: body.as_ref().and_then(|body| body.line_at(bci)).map(u32::from),
        text,
        profile: profiles.remove(&bci).unwrap_or_default(),
    });
    let (nulls, (calls, iterations)) = (method.null_arguments.load(Relaxed), counts(method));
    let was_null = |&(index, &ty): &(u32, &BasicType)| ty == BasicType::Ref && nulls >> index.min(31) & 1 != 0;
    let null_parameters = (0..).zip(method.parameters()).filter(was_null).map(|(index, _)| index).collect();
    vm().events.emit(Event::Method {
        name: name(method),
        calls,
        iterations,
        null_parameters,
        bytecode: listing.collect(),
    });
    (calls, iterations)
}
