//! Turns an access to a mapped file, beyond where it has been truncated, into an `InternalError`.
//!
//! Nothing can be thrown from the middle of compiled code or of a copy. So, as in HotSpot, the instruction is
//! skipped and the error comes later: as soon as a native or compiled method returns to the runtime. Compiled code
//! that loops instead is deoptimized at its next poll.

use std::sync::atomic::Ordering::Relaxed;

use iced_x86::{Decoder, DecoderOptions, Mnemonic, Register};
use jit::abi::{CARD_TABLE, HEAP};

use crate::Result;
use crate::heap::Address;
use crate::thread::Thread;

const LONGEST_INSTRUCTION: usize = 15;

/// Where a signal's context has each general register, in the order of their encodings.
const REGISTERS: [i32; 16] = {
    use libc::*;
    [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9, REG_R10, REG_R11,
        REG_R12, REG_R13, REG_R14, REG_R15,
    ]
};

/// For the handler of `SIGBUS`. False if the fault is not the Java program's.
pub fn recover(address: usize, context: &mut libc::ucontext_t) -> bool {
    let is_the_vms = (CARD_TABLE.start..HEAP.end).contains(&address);
    let Some(thread) = Thread::current().filter(|thread| thread.is_running() && !is_the_vms) else { return false };
    let registers = &mut context.uc_mcontext.gregs;
    let pc = Address(registers[libc::REG_RIP as usize] as usize);
    if (pc.0..pc.0 + LONGEST_INSTRUCTION).contains(&address) {
        return false;
    }
    let instruction = Decoder::new(64, pc.slice(LONGEST_INSTRUCTION), DecoderOptions::NONE).decode();
    if instruction.is_invalid() {
        return false;
    }
    // Compiled code relies on a narrow load giving a narrow number.
    let is_load =
        matches!(instruction.mnemonic(), Mnemonic::Mov | Mnemonic::Movzx | Mnemonic::Movsx | Mnemonic::Movsxd);
    if is_load && (Register::EAX..=Register::R15).contains(&instruction.op0_register()) {
        let number = (instruction.op0_register() as usize - Register::EAX as usize) % REGISTERS.len();
        registers[REGISTERS[number] as usize] = 0;
    }
    registers[libc::REG_RIP as usize] += instruction.len() as i64;
    thread.has_bus_error.store(true, Relaxed);
    thread.request_poll();
    true
}

impl Thread {
    /// Throws if an access has been skipped.
    #[inline]
    pub fn check_bus_error(&self) -> Result<()> {
        if !self.has_bus_error.load(Relaxed) {
            return Ok(());
        }
        self.has_bus_error.store(false, Relaxed);
        Err(self.throw("java/lang/InternalError", "a fault occurred in an unsafe memory access operation"))
    }
}
