//! Recognizes the carry of an addition and the borrow of a subtraction, written with bitwise operators.
//!
//! Java has no way to ask for either, so multi-word arithmetic computes them from the top bits of the operands and
//! the result, in many spellings. Rather than match those, this compares truth tables.

use classfile::BinaryOp;

use crate::ir::{Graph, Op, Value};

const DEPTH: u32 = 4;
/// The truth tables of the left operand, the right operand and the result.
const VARIABLES: [u8; 3] = [0b1111_0000, 0b1100_1100, 0b1010_1010];

/// Two values, the first of which is below the second, unsigned, exactly when the top bit of `bits` is set.
pub fn top_bit_as_comparison(graph: &Graph, bits: Value) -> Option<[Value; 2]> {
    let [a, b, r] = VARIABLES;
    let mut found = None;
    each_operand(graph, bits, DEPTH, &mut |result| {
        let (Op::Binary(op), &[left, right]) = (graph[result].op, &graph[result].args[..]) else { return };
        let (wanted, comparison) = match op {
            BinaryOp::Add => (a & b | (a | b) & !r, [result, left]),
            BinaryOp::Sub => (!a & b | (!a | b) & r, [left, right]),
            _ => return,
        };
        if truth_table(graph, bits, [left, right, result], DEPTH) == Some(wanted) {
            found = Some(comparison);
        }
    });
    found
}

fn each_operand(graph: &Graph, value: Value, depth: u32, visit: &mut impl FnMut(Value)) {
    match graph[value].op {
        Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) if depth > 0 => {
            graph[value].args.iter().for_each(|&operand| each_operand(graph, operand, depth - 1, visit));
        }
        _ => visit(value),
    }
}

fn truth_table(graph: &Graph, value: Value, variables: [Value; 3], depth: u32) -> Option<u8> {
    if let Some(index) = variables.iter().position(|&variable| variable == value) {
        return Some(VARIABLES[index]);
    }
    let operand = |index: usize| truth_table(graph, graph[value].args[index], variables, depth.checked_sub(1)?);
    match graph[value].op {
        Op::Const(_) => graph.integer(value).map(|number| (number >> 63) as u8),
        Op::Binary(BinaryOp::And) => Some(operand(0)? & operand(1)?),
        Op::Binary(BinaryOp::Or) => Some(operand(0)? | operand(1)?),
        Op::Binary(BinaryOp::Xor) => Some(operand(0)? ^ operand(1)?),
        _ => None,
    }
}
