//! Arithmetic, conversions and comparisons.

use super::Generator;
use super::types::PRIMITIVES;
use super::types::Type::{self, *};
use crate::code::{Code, code};

const INTEGER_EDGES: [i64; 22] = {
    let (max, min) = (i32::MAX as i64, i32::MIN as i64);
    [
        0,
        1,
        -1,
        7,
        10,
        31,
        32,
        33,
        63,
        64,
        127,
        -128,
        255,
        1000,
        0xffff,
        max,
        min,
        max - 1,
        min + 1,
        0xffff_ffff,
        i64::MAX,
        i64::MIN,
    ]
};

const REALS: [&str; 14] = [
    "0.0",
    "-0.0",
    "1.0",
    "-1.0",
    "2.0",
    "0.5",
    "0.1",
    "3.75",
    "-8.0",
    "1e10",
    "0x1p-126",
    "0x1p1023",
    "Double.NaN",
    "Double.POSITIVE_INFINITY",
];

/// In these, `#` stands for the wrapper class.
const INTEGER_UNARY: [&str; 13] = [
    "(- $)",
    "(~$)",
    "Math.abs($)",
    "#.bitCount($)",
    "#.numberOfLeadingZeros($)",
    "#.numberOfTrailingZeros($)",
    "#.reverseBytes($)",
    "#.reverse($)",
    "#.signum($)",
    "#.highestOneBit($)",
    "#.lowestOneBit($)",
    "#.hashCode($)",
    "Math.negateExact($)",
];
const INTEGER_BINARY: [&str; 6] = ["($ + $)", "($ - $)", "($ * $)", "($ & $)", "($ | $)", "($ ^ $)"];
const INTEGER_LIBRARY: [&str; 8] = [
    "Math.min($, $)",
    "Math.max($, $)",
    "#.compare($, $)",
    "#.compareUnsigned($, $)",
    "Math.addExact($ >> 1, $ >> 1)",
    "Math.multiplyExact($ >> 20, (byte) $)",
    "Math.multiplyHigh($, $)",
    "Math.unsignedMultiplyHigh($, $)",
];
const DIVISIONS: [&str; 10] = [
    "($ / $)",
    "($ / $)",
    "($ / $)",
    "($ % $)",
    "($ % $)",
    "($ % $)",
    "Math.floorMod($, $)",
    "Math.floorDiv($, $)",
    "#.divideUnsigned($, $)",
    "#.remainderUnsigned($, $)",
];
const SHIFTS: [&str; 5] = ["($ << $)", "($ >> $)", "($ >>> $)", "#.rotateLeft($, $)", "#.rotateRight($, $)"];
const REAL_UNARY: [&str; 8] = [
    "(- $)",
    "Math.abs($)",
    "Math.sqrt($)",
    "Math.floor($)",
    "Math.ceil($)",
    "Math.rint($)",
    "Math.signum($)",
    "Math.round($)",
];
const REAL_BINARY: [&str; 11] = [
    "($ + $)",
    "($ + $)",
    "($ - $)",
    "($ * $)",
    "($ * $)",
    "($ / $)",
    "($ / $)",
    "($ % $)",
    "Math.min($, $)",
    "Math.max($, $)",
    "#.compare($, $)",
];

impl Generator {
    fn literal(&mut self, ty: &Type) -> Code {
        let integer = match self.rng.u8(..6) {
            0 | 1 => self.pick(&INTEGER_EDGES),
            2 => (1i64 << self.rng.u32(..if *ty == Long { 64 } else { 32 })).wrapping_add(self.rng.i64(-1..=1)),
            3 => self.rng.i64(..) >> self.rng.u32(..64),
            _ => self.rng.i64(-4..12),
        };
        match ty {
            Boolean => self.rng.bool().into(),
            Int => code!("($)", integer as i32),
            Long => code!("($L)", integer),
            Float | Double => code!("(($) $)", ty.java(), self.pick(&REALS)),
            _ => code!("(($) $)", ty.java(), integer as i32),
        }
    }

    /// A constant, a loop's counter or one of the call's settings.
    pub(super) fn simple_number(&mut self, ty: &Type) -> Option<Code> {
        let counter =
            self.rng.choice(&self.scope.loops).filter(|it| it.counter_type == *ty).map(|it| it.counter.clone());
        Some(match (self.rng.u8(..3), ty, counter) {
            (0 | 1, _, Some(counter)) => counter.into(),
            (0, Int, _) => self.pick(&["lo", "hi", "off", "step", "base"]).into(),
            (0, Long, _) => "far".into(),
            (0, Boolean, _) => "cold".into(),
            (_, Boolean, _) => code!("($ > 4)", self.pick(&["step", "base"])),
            _ if ty.is_primitive() => self.literal(ty),
            _ => return None,
        })
    }

    pub(super) fn number(&mut self, ty: &Type, depth: u32) -> Option<Code> {
        match ty {
            Boolean => self.boolean(depth),
            Byte | Char | Short => {
                let (left, right) = (self.expression(ty, depth), self.expression(ty, depth));
                let wide = if self.rng.bool() {
                    code!(self.pick(&INTEGER_BINARY), left, right)
                } else {
                    self.expression(&Int, depth + 1)
                };
                Some(code!("(($) $)", ty.java(), wide))
            }
            Int | Long => self.integer(ty, depth),
            _ => self.produce(&[
                (6, &|g| Some(g.apply(ty, &REAL_BINARY, depth))),
                (2, &|g| Some(g.apply(ty, &REAL_UNARY, depth))),
                (2, &|g| Some(g.conversion(ty, depth))),
                (1, &|g| Some(g.apply(ty, &["Math.fma($, $, $)"], depth))),
            ]),
        }
    }

    /// One of the templates, with operands and a result of type `ty`.
    fn apply(&mut self, ty: &Type, templates: &[&str], depth: u32) -> Code {
        let template = self.pick(templates);
        let operands = template.matches('$').map(|_| self.expression(ty, depth)).collect();
        instantiate(ty, template, operands)
    }

    fn conversion(&mut self, ty: &Type, depth: u32) -> Code {
        let from = self.type_where(|ty| ty.is_primitive() && *ty != Boolean).filter(|_| self.rng.bool());
        let from = from.unwrap_or_else(|| self.pick(&PRIMITIVES[1..]));
        code!("(($) $)", ty.java(), self.expression(&from, depth))
    }

    fn integer(&mut self, ty: &Type, depth: u32) -> Option<Code> {
        let is_int = u32::from(*ty == Int && !self.scope.is_kernel);
        self.produce(&[
            (10, &|g| Some(g.apply(ty, &INTEGER_BINARY, depth))),
            (3, &|g| Some(code!(g.pick(&INTEGER_BINARY), g.expression(ty, depth), g.literal(ty)))),
            (2, &|g| Some(g.apply(ty, &INTEGER_UNARY, depth))),
            (2, &|g| Some(g.apply(ty, &INTEGER_LIBRARY, depth))),
            (4, &|g| Some(g.conversion(ty, depth))),
            (3, &|g| {
                let distance = if g.rng.bool() { g.literal(&Int) } else { g.expression(&Int, depth) };
                Some(instantiate(ty, g.pick(&SHIFTS), vec![g.expression(ty, depth), distance]))
            }),
            (3, &|g| Some(instantiate(ty, g.pick(&DIVISIONS), vec![g.expression(ty, depth), g.divisor(ty, depth)]))),
            (1, &|g| g.place(ty, depth, true).map(|place| code!(g.pick(&["($++)", "(--$)"]), place))),
            (2 * is_int, &|g| {
                let holder = g.type_where(|ty| matches!(ty, Array(_) | Text | Integer | Cell))?;
                let template = match holder {
                    Text => g.pick(&["$.length()", "((int) $.charAt(off))", "$.hashCode()", "$.indexOf('e')"]),
                    Integer => "$.intValue()",
                    Cell => "$.bump(step)",
                    _ => "$.length",
                };
                Some(code!(template, g.expression(&holder, depth)))
            }),
            (is_int, &|g| Some(code!("Objects.checkIndex($, hi + 5)", g.index(depth)))),
        ])
    }

    fn divisor(&mut self, ty: &Type, depth: u32) -> Code {
        match self.rng.u8(..4) {
            0 => "step".into(),
            1 => code!("($ | 1)", self.expression(ty, depth)),
            _ => Some(self.literal(ty)).filter(|literal| !literal.flatten().starts_with("(0")).unwrap_or("3".into()),
        }
    }

    fn boolean(&mut self, depth: u32) -> Option<Code> {
        self.produce(&[
            (8, &|g| {
                let ty = g.pick(&[Int, Int, Int, Long, Float, Double, Char, Byte]);
                let test = g.pick(&["<", "<=", ">", ">=", "==", "!="]);
                let negation = if ty.is_real() && g.rng.bool() { "!" } else { "" };
                Some(code!("($($ $ $))", negation, g.expression(&ty, depth), test, g.expression(&ty, depth)))
            }),
            (3, &|g| Some(code!("(($ & $) == 0)", g.expression(&Int, depth), g.pick(&[1, 1, 3, 4])))),
            (3, &|g| Some(g.apply(&Boolean, &["($ && $)", "($ || $)", "($ ^ $)", "($ & $)", "(!$)"], depth))),
            (4, &|g| g.reference_test(depth)),
            (2, &|g| Some(g.rarity())),
        ])
    }
}

fn instantiate(ty: &Type, template: &str, operands: Vec<Code>) -> Code {
    let wrapper = if *ty == Int { Integer.java() } else { ty.tag() };
    let code = Code::fill(&template.replace('#', &wrapper), operands);
    if template.starts_with('(') { code } else { code!("(($) $)", ty.java(), code) }
}
