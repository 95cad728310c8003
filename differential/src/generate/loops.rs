//! Counted loops, and array indexes that are linear in their counters.
//!
//! Bounds can be anything in a wild call, so a loop cannot count on its own test to end it. It has an array access
//! that the counter soon takes out of bounds, or else a limit on its passes.

use super::Generator;
use super::inputs::hash;
use super::types::Type::{self, *};
use crate::code::{Code, code};

#[derive(Clone)]
pub struct Loop {
    pub label: String,
    pub counter: String,
    pub counter_type: Type,
    /// An `int` that moves with the counter, and in a tame call is an index of every array.
    position: String,
    /// How much can be taken from and added to `position` with that still so.
    slack: (i32, i32),
    /// `continue` must not skip what ends the loop.
    pub can_continue: bool,
}

impl Generator {
    pub(super) fn counted_loop(&mut self, depth: u32) -> Code {
        let (counter, label) = (self.name("i"), self.name("loop"));
        let counter_type = if self.one_in(5) { Long } else { Int };
        let origin = match (&counter_type, self.one_in(3)) {
            (Long, true) => "far",
            (_, true) => "base",
            _ => "",
        };
        let shifted = |bound: String| if origin.is_empty() { bound } else { format!("{origin} + {bound}") };
        let position = match (&counter_type, origin) {
            (Int, "") => counter.clone(),
            (Int, _) => format!("{counter} - {origin}"),
            (_, "") => format!("(int) {counter}"),
            _ => format!("(int) ({counter} - {origin})"),
        };
        let ((low, below), (high, above)) = (self.low_bound(), self.high_bound());
        let is_upward = !self.one_in(3);
        let stride = self.pick(&[1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 4, 7, 1 << 29, i32::MAX]);
        let (start, limit) = if is_upward { (low, high) } else { (high, low) };
        let (start, limit) = (shifted(start), shifted(limit));
        let tests = if is_upward { [("<", ">"), ("<=", ">=")] } else { [(">", "<"), (">=", "<=")] };
        let (test, mirrored) = if stride == 1 && self.one_in(6) { ("!=", "!=") } else { self.pick(&tests) };
        let test =
            if self.one_in(5) { format!("{limit} {mirrored} {counter}") } else { format!("{counter} {test} {limit}") };
        let advance = format!("{counter} {}= {stride}", if is_upward { '+' } else { '-' });

        let passes = self.scope.passes;
        self.scope.passes *= self.length.div_ceil(stride as u32);
        let (shape, ends_first) = (self.rng.u8(..8), self.rng.bool());
        let (slack, can_continue) = ((below, above), ends_first && shape > 2);
        let (name, ty) = (counter.clone(), counter_type.clone());
        self.scope.loops.push(Loop {
            label: label.clone(),
            counter: name,
            counter_type: ty,
            position,
            slack,
            can_continue,
        });
        let (declarations, ending) = self.ending(&label);
        let count = self.rng.usize(..4);
        let statements = self.statements(count, depth - 1);
        let body = if ends_first { code!("$$", ending, statements) } else { code!("$$", statements, ending) };
        let looped = match shape {
            0 => code!("do {\n$$;\n} while ($);\n", body, advance, test),
            1 => code!("while (true) {\n$$;\nif (!($)) break;\n}\n", body, advance, test),
            // Unrolled by hand, so that the counter changes in the middle of the body.
            2 if stride == 1 && below.min(above) > 0 && !test.contains("!=") => {
                let innermost = self.scope.loops.last_mut().expect("it was just added");
                innermost.slack = (below - 1, above - 1);
                code!("while ($) {\n$$;\n$$;\n}\n", test, body, &advance, self.element_statement(), &advance)
            }
            _ => code!("for (; $; $) {\n$}\n", test, advance, body),
        };
        self.scope.loops.pop();
        let around = self.scope.loops.len();
        self.scope.repeatable.retain(|expression| expression.2 <= around);
        self.scope.passes = passes;
        let after = if self.one_in(3) { code!("sum += $;\n", &counter).statement() } else { Code::default() };
        code!("{\n$ $ = $;\n$$: $$}\n", counter_type.java(), counter, start, declarations, label, looped, after)
    }

    /// With the least that it is in a tame call.
    fn low_bound(&mut self) -> (String, i32) {
        let (bound, least) =
            self.pick(&[("lo", 2), ("lo", 2), ("lo - 1", 1), ("0", 0), ("1", 1), ("2", 2), ("off", 0)]);
        match self.scope.loops.last() {
            Some(outer) if self.rng.u8(..4) == 0 => (format!("({} >> 2)", outer.position), 0),
            _ => (bound.to_owned(), least),
        }
    }

    /// With how far it is from the last index in a tame call.
    fn high_bound(&mut self) -> (String, i32) {
        let slack = self.rng.i32(0..3);
        match (self.rng.u8(..6), self.array_variable()) {
            (0..3, Some((array, _))) => (format!("{array}.length - {}", slack + 1), slack),
            (3, _) => ((self.length as i32 - 1 - slack).to_string(), slack),
            (4, _) => ("hi + off".to_owned(), 1),
            _ => ("hi".to_owned(), 2),
        }
    }

    pub(super) fn array_variable(&mut self) -> Option<(String, Type)> {
        let arrays = self.scope.variables.iter().filter_map(|it| Some((it.name.clone(), it.ty.element()?.clone())));
        self.rng.choice(arrays.collect::<Vec<_>>())
    }

    /// What the innermost loop needs before it and in it to be sure to end.
    fn ending(&mut self, label: &str) -> (Code, Code) {
        if !self.scope.is_kernel && self.one_in(3) {
            let fuel = self.name("fuel");
            return (code!("int $ = $;\n", &fuel, self.length + 5), code!("if (--$ < 0) break $;\n", &fuel, label));
        }
        let (array, element) = self.array_variable().unwrap_or(("sharedArrayInt".to_owned(), Int));
        let innermost = self.scope.loops.last().expect("a loop is being written").clone();
        let place = code!("$[$]", array, self.linear_index(&innermost));
        let access = match self.rng.bool() {
            true => code!("$ = $;\n", place, self.expression(&element, 2)),
            false => code!("sum += $;\n", hash(&element, place)),
        };
        (Code::default(), access)
    }

    fn linear_index(&mut self, of: &Loop) -> String {
        let (mut position, (mut below, mut above)) = (of.position.clone(), of.slack);
        match self.rng.u8(..8) {
            0 if above > 0 => (position, above) = (format!("{position} + off"), above - 1),
            1 if below > 0 => (position, below) = (format!("{position} - off"), below - 1),
            2 => (position, below, above) = (format!("{} - ({position})", self.length - 1), above, below),
            _ => {}
        }
        match self.rng.i32(-below..=above) {
            offset if offset != 0 && self.rng.bool() => format!("{position} + {offset}"),
            _ => position,
        }
    }

    /// An index that is within bounds in a tame call.
    pub(super) fn index(&mut self, depth: u32) -> Code {
        let around = if self.one_in(4) { self.rng.choice(&self.scope.loops) } else { self.scope.loops.last() }.cloned();
        match (self.rng.u8(..12), around) {
            (0..8, Some(around)) => self.linear_index(&around).into(),
            (8, Some(around)) => code!(self.pick(&["($) >> 1", "($) / 3", "($) % 5", "($) * 2 & 7"]), around.position),
            (0..4 | 9, _) => code!(self.pick(&["$ & 7", "$ >>> 29", "Math.abs($ % 9)"]), self.expression(&Int, depth)),
            _ => self.pick(&["lo", "hi", "off", "hi + 2", "lo - 2", "hi - lo", "0", "1", "8"]).into(),
        }
    }

    /// A map or a reduction.
    pub(super) fn element_statement(&mut self) -> Code {
        let (array, element) = self.array_variable().unwrap_or(("sharedArrayInt".to_owned(), Int));
        let place = code!("$[$]", array, self.index(0));
        let reduced = self.pick(&[Int, Long, element.clone()]);
        let statement = match self.assignable(&reduced).filter(|_| reduced.is_primitive() && self.one_in(3)) {
            Some(variable) if matches!(reduced, Int | Long) && self.one_in(3) => {
                code!(
                    "$ = Math.$($, $);\n",
                    &variable,
                    self.pick(&["min", "max"]),
                    &variable,
                    self.expression(&reduced, 1)
                )
            }
            Some(variable) => {
                code!("$ $ $;\n", variable, self.compound_operator(&reduced), self.expression(&reduced, 1))
            }
            None => code!("$ = $;\n", place, self.expression(&element, 2)),
        };
        statement.statement()
    }
}
