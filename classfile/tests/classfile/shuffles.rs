//! Random loads, stores, shuffles and block ends leave the same values in registers as on a plain stack.

use crate::support::{Builder, Method, check_decoded, parse};
use flatjvm_classfile::{Decoded, Instruction, Operand, arithmetic};

const ARGUMENTS: [i32; 3] = [101, -7, 5003];

/// A program and, worked out beside it, the stack and locals that it passes to a call at its end.
fn generate(random: &mut fastrand::Rng) -> (String, Vec<i32>) {
    let (mut text, mut stack, mut locals) = ("limits 99 3\n".to_owned(), Vec::new(), ARGUMENTS);
    for label in 0..random.usize(..40) {
        let (slot, depth) = (random.usize(..3), stack.len());
        let (slots, under) = (random.usize(1..3), random.usize(..3));
        text += &match random.u8(..12) {
            0 => {
                stack.push(label as i32);
                format!("bipush {label}")
            }
            1 => {
                locals[slot] = locals[slot].wrapping_add(3);
                format!("iinc {slot} 3")
            }
            2 | 3 if depth > 0 => {
                locals[slot] = stack.pop().unwrap();
                format!("istore {slot}")
            }
            4 if depth > 1 => {
                stack.swap(depth - 1, depth - 2);
                "swap".to_owned()
            }
            5 | 6 if depth >= slots + under => {
                for copied in 0..slots {
                    stack.insert(depth - slots - under + copied, stack[stack.len() - slots + copied]);
                }
                ["dup", "dup2"][slots - 1].to_owned() + ["", "_x1", "_x2"][under]
            }
            7 | 8 if depth > 1 => {
                let (right, left) = (stack.pop().unwrap(), stack.pop().unwrap());
                stack.push([left.wrapping_sub(right), left.wrapping_mul(right), left ^ right][slot]);
                ["isub", "imul", "ixor"][slot].to_owned()
            }
            9 if depth > 1 => {
                let (right, left) = (stack.pop().unwrap(), stack.pop().unwrap());
                locals[slot] = locals[slot].wrapping_add((left >= right).into());
                format!("if_icmplt l{label}; iinc {slot} 1; l{label}:")
            }
            10 => format!("goto l{label}; l{label}:"),
            _ => {
                stack.push(locals[slot]);
                format!("iload {slot}")
            }
        };
        text.push('\n');
    }
    stack.extend(locals);
    (format!("{text}iload_0; iload_1; iload_2; invokestatic p/T.g({})V; return", "I".repeat(stack.len())), stack)
}

fn arguments_of_first_call(decoded: &Decoded) -> Vec<i32> {
    let mut registers = ARGUMENTS.map(|argument| argument as u64).to_vec();
    registers.resize(decoded.register_count.into(), 0xdead);
    let mut pc = 0;
    loop {
        let read = |operand| match operand {
            Operand::Reg(reg) => registers[usize::from(reg.0)],
            Operand::Immediate(value) => value as u64,
        };
        let instruction = &decoded.instructions[pc];
        pc += 1;
        let (dst, value) = match *instruction {
            Instruction::Constant { dst, bits, .. } => (dst, bits),
            Instruction::Move { dst, src, .. } => (dst, read(Operand::Reg(src))),
            Instruction::Binary { dst, kind, op, left, right } => {
                (dst, arithmetic::binary(op, kind, read(Operand::Reg(left)), read(right)).unwrap())
            }
            Instruction::Branch { kind, condition, left, right, .. }
                if !arithmetic::holds(condition, kind, read(Operand::Reg(left)), read(right)) =>
            {
                continue;
            }
            Instruction::Jump { target } | Instruction::Branch { target, .. } => {
                pc = target.0 as usize;
                continue;
            }
            Instruction::Invoke(ref call) => {
                return call.arguments.iter().map(|&(reg, _)| read(Operand::Reg(reg)) as i32).collect();
            }
            _ => panic!("unexpected {instruction}"),
        };
        registers[usize::from(dst.0)] = value;
    }
}

#[test]
fn registers_agree_with_the_stack() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let (text, expected) = generate(&mut random);
        let class = parse(&Builder::new(49).with(Method("static f(III)V", &text)));
        let decoded = class.decode(&class.methods[0]).unwrap();
        check_decoded(&class, &class.methods[0], &decoded);
        assert_eq!(arguments_of_first_call(&decoded), expected, "{text}\n{decoded}");
    }
}
