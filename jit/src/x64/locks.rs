//! Entering and leaving locks.
//!
//! Taking a free thin lock and giving it back are inline. A stub has the other cases that are too common for the
//! runtime: a lock that the thread already holds, and a monitor that nobody else wants.

use std::mem::offset_of;

use dynasm::dynasm;
use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler};

use super::assembler::{Alu, Cc, RAX, SCRATCH, Size, THREAD};
use super::lower::Lowering;
use super::machine::general;
use crate::abi::{MARK_OFFSET, MONITOR_REENTRIES_OFFSET, ThreadContext, mark};
use crate::ir::Value;
use crate::metadata::Cause;

const THIN_LOCK: usize = offset_of!(ThreadContext, thin_lock);

impl Lowering<'_> {
    pub fn monitor(&mut self, enters: bool, object: Value) {
        let object = self.reg_throughout(object);
        self.temporary(Some(general(0)));
        self.stop(Cause::Call { result: None });
        self.emit(move |e, r| {
            let (slow, done) = e.slow_lock(enters, r[object]);
            let header = r[object].at(MARK_OFFSET as usize);
            e.mov(Size::Dword, RAX, header);
            if !enters {
                e.alu(Alu::Xor, Size::Dword, RAX, THREAD.at(THIN_LOCK));
            }
            e.test_bits(Size::Dword, RAX, !mark::AGE as i32);
            e.jump_if(Cc::NE, slow);
            if enters {
                e.mov(Size::Dword, SCRATCH, THREAD.at(THIN_LOCK));
                e.alu(Alu::Or, Size::Dword, SCRATCH, RAX);
                e.locked_compare_exchange(Size::Dword, header, SCRATCH);
                e.jump_if(Cc::NE, slow);
            } else {
                e.mov(Size::Dword, header, RAX);
            }
            e.bind(done);
        });
    }
}

/// Gets the object in `r11`, changes only that and `rax`, and sets the zero flag if it has done the job.
pub fn lock_stub(enters: bool) -> Vec<u8> {
    const OWN: i32 = THIN_LOCK as i32;
    const MARK: i32 = MARK_OFFSET as i32;
    const REENTRIES: i32 = MONITOR_REENTRIES_OFFSET as i32;
    let step = if enters { 1 } else { -1 };
    let mut code = VecAssembler::<X64Relocation>::new(0);
    // A count that overflows or underflows would change the owner.
    dynasm!(code; .arch x64
        ; mov eax, [r11 + MARK]; xor eax, [r15 + OWN]; test eax, mark::THIN_OWNER as i32; jnz >not_thin
        ; add eax, step * mark::REENTRY as i32; test eax, mark::THIN_OWNER as i32; jnz >done
        ; xor eax, [r15 + OWN]; mov [r11 + MARK], eax
        ; xor eax, eax
        ; done:; ret
        ; not_thin:
        ; mov r11d, [r11 + MARK]; sub r11d, mark::INFLATED as i32; test r11d, mark::TAG as i32; jnz <done
        ; and r11d, -1 << mark::PAYLOAD_SHIFT
        ; mov eax, [r11]; xor eax, [r15 + OWN]; test eax, mark::THIN_OWNER as i32
    );
    if enters {
        dynasm!(code; .arch x64; jz >count; push rcx; xor eax, eax; mov ecx, [r15 + OWN]);
    } else {
        dynasm!(code; .arch x64
            ; jnz <done
            ; cmp DWORD [r11 + REENTRIES], 0; jne >count
            ; push rcx; mov eax, [r15 + OWN]; xor ecx, ecx
        );
    }
    dynasm!(code; .arch x64
        ; lock cmpxchg [r11], ecx; pop rcx; ret
        ; count:; add DWORD [r11 + REENTRIES], step; xor eax, eax; ret
    );
    code.finalize().expect("the labels are bound")
}
