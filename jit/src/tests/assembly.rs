//! A notation for decoded methods, one instruction to a line.
//!
//! A register's letter gives its kind: `i0`, `l1`, `d2` and `r3` are an int, a long, a double and a reference. A
//! line may start with `label:`, and a branch may end with how often it was taken and how often not.

use classfile::{BasicType, BinaryOp, Call, Condition, Instruction, InvokeKind, Kind, Operand, Pc, PoolIndex, Reg};

pub struct Line {
    pub instruction: Instruction,
    /// The class, field or method that it names.
    pub name: &'static str,
    pub counts: [u32; 2],
}

pub fn register(word: &str) -> (Reg, Kind) {
    let kind = match &word[..1] {
        "i" => Kind::Int,
        "l" => Kind::Long,
        "d" => Kind::Double,
        _ => Kind::Ref,
    };
    (Reg(word[1..].parse().unwrap_or_else(|_| panic!("{word} is not a register"))), kind)
}

fn reg(word: &str) -> Reg {
    register(word).0
}

fn operand(word: &str) -> Operand {
    word.replace("null", "0").parse().map_or_else(|_| Operand::Reg(reg(word)), Operand::Immediate)
}

fn pick<T: Copy, const N: usize>(word: &str, words: [&str; N], meanings: [T; N]) -> T {
    meanings[words.iter().position(|&known| known == word).unwrap_or_else(|| panic!("{word} is not an operator"))]
}

pub fn parse(text: &'static str) -> Vec<Line> {
    let lines: Vec<Vec<&str>> =
        text.lines().map(|line| line.split_whitespace().collect()).filter(|words: &Vec<_>| !words.is_empty()).collect();
    let find =
        |label: &str| Pc(lines.iter().position(|words| words[0].strip_suffix(':') == Some(label)).unwrap() as u32);
    lines.iter().map(|words| line(&words[usize::from(words[0].ends_with(':'))..], find)).collect()
}

fn line(words: &[&'static str], find: impl Fn(&str) -> Pc) -> Line {
    use Instruction as I;
    let (pool, ty) = (PoolIndex(0), |word| -> BasicType { register(word).1.basic_type() });
    let call = |arguments: &[&str], result| {
        let arguments = arguments.iter().map(|word| register(word)).collect();
        I::Invoke(Box::new(Call { kind: InvokeKind::Static, method: pool, arguments, result }))
    };
    let mut counts = [50, 50];
    let (instruction, name) = match *words {
        ["goto", label] => (I::Jump { target: find(label) }, ""),
        ["if", left, test, right, "goto", label, ref seen @ ..] => {
            use Condition::*;
            seen.iter().zip(&mut counts).for_each(|(word, count)| *count = word.parse().unwrap());
            let condition = pick(test, ["==", "!=", "<", ">=", ">", "<="], [Eq, Ne, Lt, Ge, Gt, Le]);
            (
                I::Branch {
                    kind: register(left).1,
                    condition,
                    left: reg(left),
                    right: operand(right),
                    target: find(label),
                },
                "",
            )
        }
        ["return", ref value @ ..] => (I::Return { value: value.first().map(|word| register(word)) }, ""),
        ["lock", object] => (I::MonitorEnter { object: reg(object) }, ""),
        ["unlock", object] => (I::MonitorExit { object: reg(object) }, ""),
        ["cast", object, class] => (I::CheckCast { object: reg(object), class: pool }, class),
        ["call", method, ref arguments @ ..] => (call(arguments, None), method),
        [dst, "=", "call", method, ref arguments @ ..] => (call(arguments, Some(register(dst))), method),
        [dst, "=", "new", class] => (I::New { dst: reg(dst), class: pool }, class),
        [dst, "=", "length", array] => (I::ArrayLength { dst: reg(dst), array: reg(array) }, ""),
        [dst, "=", object, ".", field] => {
            (I::GetField { dst: reg(dst), ty: ty(dst), object: reg(object), field: pool }, field)
        }
        [object, ".", field, "=", src] => {
            (I::PutField { src: reg(src), ty: ty(src), object: reg(object), field: pool }, field)
        }
        [dst, "=", array, "@", index] => {
            (I::ArrayLoad { dst: reg(dst), ty: ty(dst), array: reg(array), index: reg(index) }, "")
        }
        [array, "@", index, "=", src] => {
            (I::ArrayStore { src: reg(src), ty: ty(src), array: reg(array), index: reg(index) }, "")
        }
        [dst, "=", left, op, right] => {
            use BinaryOp::*;
            let op = pick(op, ["+", "-", "*", "/", "&", "|", "^", ">>>"], [Add, Sub, Mul, Div, And, Or, Xor, Ushr]);
            (I::Binary { dst: reg(dst), kind: register(dst).1, op, left: reg(left), right: operand(right) }, "")
        }
        [dst, "=", source] => match (register(dst), operand(source)) {
            ((dst, kind), Operand::Reg(src)) => (I::Move { dst, kind, src }, ""),
            ((dst, kind @ Kind::Double), Operand::Immediate(n)) => {
                (I::Constant { dst, kind, bits: f64::from(n).to_bits() }, "")
            }
            ((dst, kind), Operand::Immediate(n)) => (I::Constant { dst, kind, bits: n as u64 }, ""),
        },
        _ => panic!("cannot read {words:?}"),
    };
    Line { instruction, name, counts }
}
