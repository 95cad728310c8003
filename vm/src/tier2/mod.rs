//! Tier 2's side of the VM: when to compile, what the compiler is told, and everything that compiled code needs
//! while it runs. `docs/compiler.md` is the tour.

mod assumptions;
mod code_cache;
mod commands;
mod compilation;
mod compiler;
pub mod control;
mod deoptimize;
mod describe;
mod entry;
mod evidence;
pub mod explain;
mod frames;
mod helpers;
mod host;
mod listing;
pub mod log;
mod marshal;
mod policy;
mod profile;
mod reclaim;
mod version;

use std::sync::OnceLock;

use jit::stubs::{self, Arrival};

pub use self::assumptions::{call_site_changed, class_linked, ownership_revoked, value_class_loaded};
pub use self::entry::{LoopEnd, run, run_loop};
pub use self::frames::{deoptimize_nearest, describe_fault, forget_loads, java_frame, visit_roots, walk};
pub use self::policy::{booted, loop_entry, method_decoded, method_entry};
pub use self::reclaim::{forget_dead, running_constants};
pub use self::version::{Code, MethodState};
use crate::{Mode, vm};

/// The addresses of the code between compiled methods and the runtime.
struct Stubs {
    enter: usize,
    lock: usize,
    unlock: usize,
    interpret: usize,
    helper: usize,
    deoptimize: usize,
    /// Replaces the return address into a frame whose code has been found wrong.
    deoptimize_on_return: usize,
}

/// Set if anything is to be compiled.
static STUBS: OnceLock<Stubs> = OnceLock::new();

fn stubs() -> &'static Stubs {
    STUBS.get().expect("compiled code exists only if the stubs do")
}

/// Runs once, before any class is loaded.
pub fn initialize() -> Result<(), String> {
    let options = &vm().options;
    let known = jit::optional_passes();
    if let Some(name) = options.disabled_passes.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("-XX:DisablePasses: there is no pass '{name}'; the passes are {}", known.join(", ")));
    }
    commands::parse(&options.compile_commands)?;
    if options.mode == Mode::Interpreted {
        return Ok(());
    }
    let is_capable = is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("lzcnt");
    if !is_capable {
        eprintln!("flatjvm: this processor lacks AVX2 or BMI2, so nothing will be compiled");
        return Ok(());
    }
    code_cache::reserve(options.code_cache_size)
        .map_err(|error| format!("could not reserve the code cache: {error}"))?;
    let place = |code: Vec<u8>| {
        let address = code_cache::allocate(code.len() as u32).expect("the cache is empty");
        code_cache::write(address, &code, 0);
        address as usize
    };
    let exit = |arrival, handler: entry::Handler| place(stubs::exit(arrival, handler as usize));
    STUBS.get_or_init(|| Stubs {
        enter: place(stubs::enter()),
        lock: place(stubs::lock_stub(true)),
        unlock: place(stubs::lock_stub(false)),
        interpret: exit(Arrival::JavaCall, entry::interpret),
        helper: exit(Arrival::HelperCall, helpers::serve),
        deoptimize: exit(Arrival::HelperCall, deoptimize::now),
        deoptimize_on_return: exit(Arrival::Return, deoptimize::on_return),
    });
    Ok(())
}

/// Whether a run of compiled frames returns to `address`.
pub fn is_in_entry_stub(address: usize) -> bool {
    STUBS.get().is_some_and(|stubs| (stubs.enter..stubs.interpret).contains(&address))
}

/// The first `MethodRecord::entry` of every method.
pub fn interpreter_adapter() -> usize {
    STUBS.get().map_or(0, |stubs| stubs.interpret)
}
