//! The assembler's output, read back by a disassembler.

use insta::assert_snapshot;

use crate::disassemble;
use crate::x64::assembler::{Alu, Assembler, Cc, RAX, RSP, Rm, Size};

fn listing(assembler: Assembler) -> String {
    disassemble(&assembler.finish().code, 0, |_| None)
}

#[test]
fn registers_that_encode_specially_as_a_base_or_an_index() {
    let mut a = Assembler::default();
    for base in [4, 5, 12, 13] {
        a.mov(Size::Dword, RAX, Rm::Reg(base).at(0));
    }
    a.mov(Size::Qword, Rm::Reg(13).indexed(Rm::Reg(12), 8), Rm::Reg(9));
    a.mov(Size::Byte, RSP.at(128), Rm::Reg(6));
    a.mov(Size::Dword, RAX, Rm::absolute(0x1400_0000));
    a.mov_float(Size::Qword, Rm::Reg(9), Rm::Reg(10).indexed(RAX, 2));
    a.alu_immediate(Alu::Add, Size::Qword, RAX, 127);
    a.alu_immediate(Alu::Add, Size::Qword, RAX, 128);
    a.mov_immediate(Rm::Reg(8), u64::MAX);
    assert_snapshot!(listing(a), @"
    0x0  mov eax, [rsp]
    0x3  mov eax, [rbp]
    0x6  mov eax, [r12]
    0xa  mov eax, [r13]
    0xe  mov [r13+r12*8], r9
    0x13  mov [rsp+0x80], sil
    0x1b  mov eax, [0x14000000]
    0x22  vmovsd xmm9, [r10+rax*2]
    0x28  add rax, 0x7f
    0x2c  add rax, 0x80
    0x33  mov r8, 0xffffffffffffffff
    ");
}

#[test]
fn a_jump_is_short_exactly_when_it_can_be() {
    let length_of_jump_over = |bytes: usize| {
        let mut a = Assembler::default();
        let target = a.label();
        a.jump_if(Cc::EQ, target);
        a.extend(vec![0x90; bytes]);
        a.bind(target);
        a.finish().code.len() - bytes
    };
    assert_eq!([127, 128].map(length_of_jump_over), [2, 6]);
}

#[test]
fn lengthening_one_jump_can_lengthen_another() {
    let mut a = Assembler::default();
    let (near, far) = (a.label(), a.label());
    a.jump(near);
    a.jump(far);
    a.extend(vec![0x90; 125]);
    a.bind(near);
    a.extend(vec![0x90; 10]);
    a.bind(far);
    assert_eq!(listing(a).lines().take(2).collect::<Vec<_>>(), ["0x0  jmp 0x87", "0x5  jmp 0x91"]);
}
