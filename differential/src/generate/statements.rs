//! Statements. Every jump is conditional, so that javac finds nothing unreachable.

use super::Generator;
use super::inputs::hash;
use super::types::Type::{self, *};
use crate::code::{Code, code};

const CAUGHT: [&str; 7] = [
    "RuntimeException",
    "RuntimeException",
    "Stop",
    "NullPointerException",
    "IndexOutOfBoundsException",
    "ArithmeticException | ClassCastException",
    "ArrayStoreException | NegativeArraySizeException | IllegalStateException",
];

impl Generator {
    pub(super) fn statements(&mut self, count: usize, depth: u32) -> Code {
        (0..count).map(|_| self.statement(depth).statement()).collect()
    }

    fn block(&mut self, depth: u32) -> Code {
        let count = self.pick(&[1, 1, 2, 3]);
        self.statements(count, depth - 1)
    }

    fn statement(&mut self, depth: u32) -> Code {
        if self.scope.is_kernel && !self.one_in(5) {
            let statement = self.element_statement();
            return match self.rng.u8(..8) {
                0 => code!("if ($) {\n$}\n", self.expression(&Boolean, 1), statement),
                1 => code!(
                    "if ($) {\n$} else {\n$}\n",
                    self.expression(&Boolean, 1),
                    statement,
                    self.element_statement()
                ),
                _ => statement,
            };
        }
        let nested = u32::from(depth > 0);
        let statement = self.produce(&[
            (8, &Self::assignment),
            (4, &|g| g.local_assignment()),
            (2, &|g| Some(g.observation())),
            (2, &|g| Some(g.element_statement())),
            (2, &|g| g.call(|_| true, 1).map(|(call, ty)| code!("sum += $;\n", hash(&ty, call)))),
            (1, &Self::swap),
            (2, &Self::jump),
            (2, &Self::cold_escape),
            (1, &Self::bulk_operation),
            (4 * nested, &|g| Some(code!("if ($) {\n$}\n", g.condition(), g.block(depth)))),
            (3 * nested, &|g| Some(code!("if ($) {\n$} else {\n$}\n", g.condition(), g.block(depth), g.block(depth)))),
            (9 * nested, &|g| g.can_afford(g.length * 6).then(|| g.counted_loop(depth))),
            (2 * nested, &|g| Some(g.switch(depth))),
            (4 * nested, &|g| Some(g.try_statement(depth))),
            (2 * nested, &|g| Some(code!("synchronized ($) {\n$}\n", g.lock(), g.block(depth)))),
        ]);
        statement.unwrap_or_else(|| self.observation())
    }

    fn condition(&mut self) -> Code {
        self.expression(&Boolean, 2)
    }

    /// A condition that seldom holds.
    pub(super) fn rarity(&mut self) -> Code {
        match (self.rng.u8(..5), self.scope.loops.last().map(|innermost| innermost.counter.clone())) {
            (0, Some(counter)) => code!("(cold && $ > 4)", counter),
            (1, _) => code!("(($ & 63) == 21)", self.expression(&Int, 1)),
            (2, _) => self.pick(&["(hi < lo)", "(step <= 0)", "(off > 1)"]).into(),
            _ => "cold".into(),
        }
    }

    fn observation(&mut self) -> Code {
        let ty = self.type_where(|ty| ty.element().is_none()).unwrap_or(Int);
        code!("sum = sum * 31 + $;\n", hash(&ty, self.expression(&ty, 3)))
    }

    pub(super) fn assignable(&mut self, ty: &Type) -> Option<String> {
        let variables = self.scope.variables.iter().filter(|variable| variable.ty == *ty && !variable.is_final);
        self.rng.choice(variables.map(|variable| variable.name.clone()).collect::<Vec<_>>())
    }

    pub(super) fn compound_operator(&mut self, ty: &Type) -> &'static str {
        match ty {
            Boolean => self.pick(&["^=", "&=", "|="]),
            Float | Double => self.pick(&["+=", "-=", "*="]),
            _ => self.pick(&["+=", "+=", "+=", "-=", "*=", "^=", "&=", "|=", ">>=", ">>>=", "<<="]),
        }
    }

    fn assign(&mut self, place: Code, ty: &Type) -> Code {
        let operator = if ty.is_primitive() && self.rng.bool() { self.compound_operator(ty) } else { "=" };
        code!("$ $ $;\n", place, operator, self.expression(ty, 3))
    }

    fn local_assignment(&mut self) -> Option<Code> {
        let ty = self.any_type();
        self.assignable(&ty).map(|variable| self.assign(variable.into(), &ty))
    }

    fn assignment(&mut self) -> Option<Code> {
        let ty = self.any_type();
        self.place(&ty, 1, true).map(|place| self.assign(place, &ty))
    }

    fn swap(&mut self) -> Option<Code> {
        let ty = self.any_type();
        let (left, right) = (self.place(&ty, 0, true)?.flatten(), self.place(&ty, 0, true)?.flatten());
        let spare = self.name("spare");
        Some(code!("{\n$ $ = $;\n$ = $;\n$ = $;\n}\n", ty.java(), &spare, &left, &left, &right, &right, &spare))
    }

    fn jump(&mut self) -> Option<Code> {
        let (target, result) = (self.rng.choice(&self.scope.loops).cloned(), self.scope.result.clone()?);
        Some(match (self.rng.u8(..6), target) {
            (0 | 1, Some(target)) if target.can_continue => {
                code!("if ($) continue $;\n", self.condition(), target.label)
            }
            (0..3, Some(target)) => code!("if ($) break $;\n", self.rarity(), target.label),
            (0 | 3, _) => code!("if ($) {\ntotal += sum;\nreturn $;\n}\n", self.rarity(), self.expression(&result, 1)),
            (4, _) => code!("if ($) throw new IllegalStateException();\n", self.rarity()),
            _ => code!("if ($) throw new Stop((int) sum);\n", self.rarity()),
        })
    }

    /// Lets an object out, or initializes a class, on a path that compiled code has probably left out.
    fn cold_escape(&mut self) -> Option<Code> {
        let variable = self.rng.choice(&self.scope.variables).filter(|it| self.palette.contains(&it.ty)).cloned();
        Some(match variable.filter(|_| !self.one_in(6)) {
            Some(variable) => code!("if ($) shared$ = $;\n", self.rarity(), variable.ty.tag(), variable.name),
            None => code!("if ($) sum += Late.SEEN + Late.count++;\n", self.rarity()),
        })
    }

    fn bulk_operation(&mut self) -> Option<Code> {
        let ty = self.type_where(|ty| ty.element().is_some()).filter(|_| self.can_afford(self.length))?;
        let (from, to) = (self.expression(&ty, 1), self.expression(&ty, 1));
        let [start, other] = [(); 2].map(|()| self.pick(&["lo", "off", "0", "1"]));
        Some(match self.one_in(3) {
            true => code!("Arrays.fill($, $, hi, $);\n", to, start, self.expression(ty.element()?, 1)),
            false => {
                code!("System.arraycopy($, $, $, $, $);\n", from, start, to, other, self.pick(&["hi - lo", "2", "lo"]))
            }
        })
    }

    fn switch(&mut self, depth: u32) -> Code {
        let (first, gap) = self.pick(&[(0, 1), (0, 1), (-2, 1), (1, 2), (-100, 64), (i32::MIN, 1), (i32::MAX - 5, 1)]);
        let selector = match self.rng.u8(..3) {
            0 => self.expression(&Int, 2),
            _ => code!("($ & 7) * $ + $", self.expression(&Int, 1), gap, first),
        };
        let count = self.rng.i32(1..7);
        let mut labels: Vec<_> = (0..count).map(|case| format!("case {}", first + case * gap)).collect();
        labels.extend(self.rng.bool().then(|| "default".to_owned()));
        self.rng.shuffle(&mut labels);
        let case = |label| {
            let (count, end) = (self.rng.usize(..2), if self.one_in(4) { "" } else { "break;\n" });
            code!("$:\nsum += $;\n$$", label, self.rng.u8(..), self.statements(count, depth - 1), end).statement()
        };
        code!("switch ($) {\n$}\n", selector, labels.into_iter().map(case).collect::<Code>())
    }

    fn try_statement(&mut self, depth: u32) -> Code {
        let mut body = self.block(depth);
        if self.one_in(3) {
            let thrower = code!("if ($) throw new Stop(3);\n", self.condition()).statement();
            body = code!("$$$", body, thrower, self.statements(1, 0));
            let name = self.name("e");
            let handler = "try {\n$} catch (Stop $) {\nsum += $.code;\n$}\n";
            return code!(handler, body, &name, &name, self.statements(1, 0));
        }
        let mut clauses = Vec::new();
        if !self.one_in(4) {
            let (caught, name) = (self.pick(&CAUGHT), self.name("e"));
            let handler = " catch ($ $) {\nsum += $.getClass().getName().length();\n$}";
            clauses.push(code!(handler, caught, &name, &name, self.block(1)));
        }
        if clauses.is_empty() || self.one_in(3) {
            clauses.push(code!(" finally {\ntotal ^= sum;\n$}", self.block(1)));
        }
        code!("try {\n$}$\n", body, Code::from_iter(clauses))
    }

    fn lock(&mut self) -> Code {
        let cell = self.expression(&Cell, 1);
        match self.observes_values && self.one_in(4) {
            true => code!("cold ? (Object) someValue0() : $", cell),
            false => cell,
        }
    }
}
