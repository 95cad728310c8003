//! The fixed pieces of machine code between compiled methods and the runtime.

use std::mem::offset_of;

use dynasm::dynasm;
use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, VecAssembler};

pub use super::locks::lock_stub;
use crate::convention::Place;

/// Every call is followed by these bytes and a 32-bit distance, from the return address to where an exception
/// continues. Together they are one no-op.
pub const LANDING_NOP: [u8; 3] = [0x0f, 0x1f, 0x80];

/// The processor's registers, as a stub saved them or will load them.
#[derive(Default)]
#[repr(C)]
pub struct Registers {
    pub general: [u64; 16],
    /// A scalar is in the first word.
    pub float: [[u64; 2]; 16],
}

impl Registers {
    /// The record of the method being called.
    pub const CALLEE: usize = 0;
    /// On leaving compiled code, the address of the return address. The stub returns through whatever it is then.
    pub const STACK: usize = 4;
    /// Which helper is wanted, and then its result.
    pub const HELPER: usize = 11;
    const THREAD: u8 = 15;
}

type Assembler = VecAssembler<X64Relocation>;

const FLOATS: i32 = offset_of!(Registers, float) as i32;

/// Every register that compiled code may be using, or only those that carry arguments and results.
fn places(all: bool) -> Vec<Place> {
    if !all {
        return crate::convention::Places::registers().collect();
    }
    let general = (0..Registers::THREAD).filter(|&number| usize::from(number) != Registers::STACK);
    general.map(Place::General).chain((0..15).map(Place::Float)).collect()
}

#[expect(clippy::useless_conversion, reason = "dynasm converts every register number")]
fn save(code: &mut Assembler, base: u8, places: &[Place]) {
    for &place in places {
        match place {
            Place::General(n) => dynasm!(code; .arch x64; mov [Rq(base) + i32::from(n) * 8], Rq(n)),
            Place::Float(n) => dynasm!(code; .arch x64; vmovups [Rq(base) + FLOATS + i32::from(n) * 16], Rx(n)),
            Place::Transfer(_) => {}
        }
    }
}

#[expect(clippy::useless_conversion, reason = "dynasm converts every register number")]
fn restore(code: &mut Assembler, base: u8, places: &[Place]) {
    for &place in places {
        match place {
            Place::General(n) => dynasm!(code; .arch x64; mov Rq(n), [Rq(base) + i32::from(n) * 8]),
            Place::Float(n) => dynasm!(code; .arch x64; vmovups Rx(n), [Rq(base) + FLOATS + i32::from(n) * 16]),
            Place::Transfer(_) => {}
        }
    }
}

fn finish(code: Assembler) -> Vec<u8> {
    code.finalize().expect("stubs have no labels")
}

/// `extern "C" fn(thread, registers: &mut Registers, code)`: calls compiled code with the arguments in `registers`,
/// and leaves the result there. An exception is left pending.
pub fn enter() -> Vec<u8> {
    let mut code = Assembler::new(0);
    dynasm!(code; .arch x64
        ; push rbx; push rbp; push r12; push r13; push r14; push r15; push rsi
        ; mov r15, rdi; mov r11, rsi; mov r14, rdx
    );
    restore(&mut code, 11, &places(false));
    dynasm!(code; .arch x64; call r14);
    code.extend(LANDING_NOP);
    dynasm!(code; .arch x64; .i32 0; pop r11);
    save(&mut code, 11, &places(false));
    dynasm!(code; .arch x64; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; ret);
    finish(code)
}

/// How compiled code gets to an [`exit`] stub.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// In place of a method.
    JavaCall,
    /// By a call that keeps every register.
    HelperCall,
    /// By a return whose address was replaced. The handler finds the slot of that address, but not the address.
    Return,
}

/// Saves the registers, calls `extern "C" fn(thread, &mut Registers)` at `handler`, and returns with them reloaded.
pub fn exit(arrival: Arrival, handler: usize) -> Vec<u8> {
    const SIZE: i32 = size_of::<Registers>() as i32;
    const STACK: i32 = Registers::STACK as i32 * 8;
    let mut code = Assembler::new(0);
    let places = places(arrival != Arrival::JavaCall);
    if arrival == Arrival::Return {
        code.extend(LANDING_NOP);
        dynasm!(code; .arch x64; .i32 0; sub rsp, 8);
    }
    dynasm!(code; .arch x64; sub rsp, SIZE; mov [rsp], rax);
    save(&mut code, 4, &places);
    dynasm!(code; .arch x64
        ; lea rax, [rsp + SIZE]; mov [rsp + STACK], rax
        ; mov rbx, rsp; and rsp, -16
        ; mov rdi, r15; mov rsi, rbx; mov rax, QWORD handler as i64; call rax
        ; mov rsp, rbx
    );
    restore(&mut code, 4, &places);
    dynasm!(code; .arch x64; mov rsp, [rsp + STACK]; ret);
    finish(code)
}
