//! The cases of locking that are too long to be inline and too common for the runtime: taking a thin lock
//! again, and a monitor that nobody else wants.
//!
//! A stub gets the mark in `eax` and the object in the first transfer word. It changes only `rax` and `r11`,
//! and sets the zero flag if it has done the job.

use std::mem::offset_of;

use dynasm::dynasm;
use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler};

use crate::abi::{ThreadContext, mark};

pub fn lock_stub(enters: bool) -> Vec<u8> {
    const THIN_LOCK: i32 = offset_of!(ThreadContext, thin_lock) as i32;
    const OBJECT: i32 = offset_of!(ThreadContext, transfer) as i32;
    let mut code = VecAssembler::<X64Relocation>::new(0);
    let step = if enters { mark::REENTRY as i32 } else { -(mark::REENTRY as i32) };
    // A count that overflows or underflows changes the owner.
    dynasm!(code; .arch x64
        ; push rcx
        ; lea r11d, [rax + step]
        ; mov ecx, eax; xor ecx, r11d; test ecx, mark::THIN_OWNER as i32; jnz >inflated
        ; mov ecx, eax; and ecx, mark::THIN_OWNER as i32; cmp ecx, [r15 + THIN_LOCK]; jne >inflated
        ; mov rcx, [r15 + OBJECT]
        ; jmp >swap
        ; inflated:
        ; mov ecx, eax; and eax, mark::TAG as i32; cmp eax, mark::INFLATED as i32; jne >done
        ; and ecx, -1 << mark::PAYLOAD_SHIFT
    );
    if enters {
        dynasm!(code; .arch x64; xor eax, eax; mov r11d, [r15 + THIN_LOCK]);
    } else {
        dynasm!(code; .arch x64; mov eax, [r15 + THIN_LOCK]; xor r11d, r11d);
    }
    dynasm!(code; .arch x64; swap:; lock cmpxchg [rcx], r11d; done:; pop rcx; ret);
    code.finalize().expect("the labels are bound")
}
