//! Finds and takes the sequence lock of a flat value that several threads use.

use std::mem::offset_of;

use dynasm::dynasm;
use dynasmrt::DynasmApi;

use super::assembler::{Alu, Cc, RAX, Rm, SCRATCH, Shift, Size, THREAD};
use super::emit::Emitter;
use super::lower::Lowering;
use super::machine::general;
use crate::abi::{SHARED, ThreadContext, ZONE_SHIFT, ZONES, Zone};
use crate::convention::Helper;
use crate::ir::Value;
use crate::metadata::Cause;

/// Turns the address of a payload into that of its zone.
pub fn find_zone(e: &mut Emitter, address: Rm) {
    e.shift(Shift::Shr, Size::Qword, address, ZONE_SHIFT);
    let index = Some((address.number(), size_of::<Zone>() as u8));
    e.lea(Size::Dword, address, Rm::Memory { base: None, index, offset: ZONES.start as i32 });
}

impl Lowering<'_> {
    pub fn acquire_zone(&mut self, holder: Value, offset: Value) {
        let (holder, offset) = (self.reg_throughout(holder), self.reg_throughout(offset));
        self.temporary(Some(general(0)));
        let d = self.def_early();
        self.stop(Cause::Call { result: None });
        self.emit(move |e, r| {
            let (holder, offset, zone) = (r[holder], r[offset], r[d]);
            let [sequence, writer] = [offset_of!(Zone, sequence), offset_of!(Zone, writer)].map(|part| zone.at(part));
            let (claim, start) = e.slow_path(Helper::ClaimZone, None, move |e| {
                e.mov(Size::Qword, Emitter::transfer(0), holder);
                e.mov(Size::Qword, Emitter::transfer(1), offset);
            });
            let done = e.label();
            let contested = e.out_of_line(move |e| {
                e.alu_immediate(Alu::Cmp, Size::Dword, writer, SHARED as i32);
                e.jump_if(Cc::NE, claim);
                let attempt = e.here();
                e.mov(Size::Dword, RAX, sequence);
                dynasm!(e; .arch x64; and eax, -2; lea r11d, [rax + 1]);
                e.locked_compare_exchange(Size::Dword, sequence, SCRATCH);
                e.jump_if(Cc::EQ, done);
                dynasm!(e; .arch x64; pause);
                e.jump(attempt);
            });
            e.bind(start);
            e.lea(Size::Qword, zone, holder.indexed(offset, 1));
            find_zone(e, zone);
            e.mov(Size::Dword, SCRATCH, THREAD.at(offset_of!(ThreadContext, thin_lock)));
            e.alu(Alu::Cmp, Size::Dword, SCRATCH, writer);
            e.jump_if(Cc::NE, contested);

            e.bind(done);
        });
    }
}
