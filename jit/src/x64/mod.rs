//! The back end: instruction selection, register allocation, stack maps and encoding.
//!
//! r15 holds the thread. r11 and xmm15 are scratch within one instruction. A frame is just spill slots below the
//! return address, with no frame pointer. Every call is followed by a no-op whose displacement leads to where an
//! exception continues, so throwing is returning to a different address.

mod allocate;
mod arithmetic;
pub(crate) mod assembler;
mod calls;
mod control;
mod disassembly;
mod emit;
mod floats;
mod labels;
mod layout;
mod locks;
mod lower;
mod machine;
mod memory;
mod operands;
mod pairs;
mod stack_maps;
mod states;
pub mod stubs;
pub mod vectors;
mod zones;

pub use self::disassembly::disassemble;
use crate::analysis::Cfg;
use crate::host::Host;
use crate::ir::Graph;
use crate::metadata::FrameTable;

pub struct Code {
    pub code: Vec<u8>,
    pub instruction_bytes: u32,
    pub relocations: Vec<u32>,
    pub frames: FrameTable,
}

/// `finished` is told the name of each phase as it ends.
pub fn generate(
    graph: &Graph,
    host: &dyn Host,
    options: &crate::Options,

    finished: &mut dyn FnMut(&'static str),
) -> Result<Code, String> {
    let (function, frames) = lower::lower(graph, host, &Cfg::of(graph))?;
    finished("lower");
    let allocation = allocate::allocate(&function);
    if allocation.num_spillslots > usize::from(u16::MAX) {
        return Err("its frame is too big".into());
    }
    finished("allocate");
    if options.verifies || cfg!(test) {
        allocate::check(&function, &allocation);
        finished("check");
    }
    let code = emit::emit(&function, &allocation, frames, host.entries(), options);
    finished("emit");
    Ok(code)
}
