//! Tier 2: a decoded method and its profile in, x86-64 and frame metadata out.
//!
//! The compiler sees the VM only through [`host::Host`]. `docs/compiler.md` is the tour.

#![forbid(unsafe_code)]

pub mod abi;
mod analysis;
mod build;
mod checks;
pub mod convention;
pub mod host;
mod ir;
pub mod metadata;
mod passes;
pub mod remains;
mod simplify;
#[cfg(test)]
mod tests;
mod x64;

use std::time::{Duration, Instant};

use classfile::{Pc, Reg};
use report::Action;

pub use self::x64::{disassemble, stubs};
use crate::abi::{ClassId, MethodId};
use crate::convention::Convention;
use crate::host::{Host, Site};
use crate::ir::Graph;
use crate::metadata::Compiled;

/// In nodes.
const LARGE_GRAPH: usize = 400;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Names from [`optional_passes`].
    pub disabled_passes: Vec<String>,
    pub null_strategy: NullStrategy,
    /// Whether to keep the IR after each pass.
    pub dumps: bool,
    /// Whether a large graph is dumped without its frame states, which are most of its text.
    pub dumps_briefly: bool,
    /// Whether to list the guards, allocations and dispatched calls that are left, and what each pass did.
    pub explains: bool,
    /// Whether to note where each machine instruction came from.
    pub notes_origins: bool,
    /// Whether to ask [`Host::forces_deoptimization`].
    pub forces_deoptimizations: bool,
    /// Whether to check the IR after each pass, and panic if it is broken.
    pub verifies: bool,
    /// Whether guards, and whether polls, count down `ThreadContext::stress_countdown`.
    pub stresses_guards: bool,
    pub stresses_polls: bool,
}

/// What follows a null where compiled code had bet on a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum NullStrategy {
    /// The code is kept, and every null falls back to the interpreter.
    Interpret,
    /// The method is compiled again without that bet.
    #[default]
    Profile,
    /// As `Profile`, but null arguments get a second version of the method, and each call picks one.
    Versions,
}

impl Options {
    fn enables(&self, pass: &str) -> bool {
        !self.disabled_passes.iter().any(|name| name == pass)
    }

    fn inlines(&self) -> bool {
        self.enables("inline")
    }

    pub fn scalarizes(&self) -> bool {
        self.enables("scalarize")
    }
}

/// The names of everything that can be turned off.
pub fn optional_passes() -> Vec<&'static str> {
    let optional = passes::PIPELINE.iter().filter(|pass| pass.is_optional).map(|pass| pass.name);
    let mut names: Vec<_> = optional.chain(["inline"]).collect();
    names.sort_unstable();
    names.dedup();
    names
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: MethodId,
    pub convention: Convention,
    pub osr: Option<Osr>,
}

/// An entry into a running loop. Its arguments are the live registers.
#[derive(Clone, Debug)]
pub struct Osr {
    pub pc: Pc,
    /// Each with the class of the object that it held when the loop became hot.
    pub registers: Vec<(Reg, Option<ClassId>)>,
}

/// Compiles a method, or says why it cannot be.
pub fn compile(host: &dyn Host, options: &Options, request: &Request) -> Result<Compiled, String> {
    let mut log = Log::new(host, options);
    let build::Built { mut graph, bytecodes, inlining, folded_checks } = build::build(host, options, request)?;
    let checks_before = if options.explains { checks::count(&graph, &folded_checks) } else { Vec::new() };
    optimize(&mut graph, &mut log);
    let loops = checks::compare(&graph, host, &checks_before);
    let x64::Code { code, instruction_bytes, relocations, frames } =
        x64::generate(&graph, host, options, &mut |phase| log.time(phase))?;
    Ok(Compiled {
        code,
        instruction_bytes,
        relocations,
        frames,
        bytecodes,
        loops,
        optimizations: if options.explains { checks::summarize(host, &log.remarks) } else { Vec::new() },
        inlining,
        remains: if options.explains { remains::find(&graph, host) } else { Vec::new() },
        pass_times: log.times,
        dumps: log.dumps,
    })
}

fn optimize(graph: &mut Graph, log: &mut Log) {
    passes::clean(graph);
    log.finish("build", graph);
    let (mut settled, mut has_news) = (None, false);
    for pass in passes::PIPELINE {
        has_news &= pass.is_follow_up;
        let is_idle =
            settled == Some(pass.name) || (pass.needs_loops && !graph.has_loops) || (pass.is_follow_up && !has_news);
        if is_idle || (pass.is_optional && !log.options.enables(pass.name)) {
            continue;
        }
        let changed = (pass.run)(graph, log.host);
        has_news |= changed;
        let remarks = graph.remarks.drain(..).filter(|_| log.options.explains);
        log.remarks.extend(remarks.map(|(action, site)| (pass.name, action, site)));
        if changed {
            passes::clean(graph);
            log.finish(pass.name, graph);
        } else {
            log.time(pass.name);
        }
        settled = if pass.is_idempotent { Some(pass.name) } else { settled.filter(|_| !changed) };
    }
}

struct Log<'a> {
    host: &'a dyn Host,
    options: &'a Options,
    since: Instant,
    times: Vec<(&'static str, Duration)>,
    dumps: Vec<(&'static str, String)>,
    remarks: Vec<(&'static str, Action, Site)>,
}

impl<'a> Log<'a> {
    fn new(host: &'a dyn Host, options: &'a Options) -> Self {
        Self { host, options, since: Instant::now(), times: Vec::new(), dumps: Vec::new(), remarks: Vec::new() }
    }

    fn time(&mut self, phase: &'static str) {
        let now = Instant::now();
        self.times.push((phase, now - std::mem::replace(&mut self.since, now)));
    }

    fn finish(&mut self, phase: &'static str, graph: &Graph) {
        self.time(phase);
        if self.options.dumps {
            let in_full = !self.options.dumps_briefly || graph.nodes.len() <= LARGE_GRAPH;
            self.dumps.push((phase, ir::print(graph, self.host, in_full)));
        }
        if (self.options.verifies || cfg!(test))
            && let Err(problem) = ir::verify(graph)
        {
            let listing = if self.options.dumps { ir::print(graph, self.host, true) } else { String::new() };
            panic!("after {phase}: {problem}\n{listing}");
        }
        self.since = Instant::now();
    }
}
