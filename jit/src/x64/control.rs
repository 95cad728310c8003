//! Comparisons, and the branches, guards and conditional moves that they are fused with.

use classfile::{BasicType, BinaryOp, Kind};
use dynasm::dynasm;

use super::assembler::{Alu, Cc, Rm, SCRATCH, Size};
use super::emit::Emitter;
use super::lower::Lowering;
use super::machine::{Assigned, Slot, Source};
use crate::ir::{Comparison, Op, Test, Value, is_float};
use crate::metadata::{Bet, Cause};

#[derive(Clone, Copy)]
enum Compare {
    Values(Source, Source),
    Immediate(Source, i32),
    Bits(Source, i32),
    CommonBits(Source, Slot),
    Floats(Slot, Source),
    FloatsEqual(Slot, Source),
}

/// Instructions that set the flags, and the condition that then holds if the test does.
#[derive(Clone, Copy)]
struct Flags {
    compare: Compare,
    size: Size,
    condition: Cc,
}

impl Flags {
    fn set(self, e: &mut Emitter, r: &Assigned) -> Cc {
        let size = self.size;
        let (Compare::Values(_, source)
        | Compare::Immediate(source, _)
        | Compare::Bits(source, _)
        | Compare::CommonBits(source, _)
        | Compare::Floats(_, source)
        | Compare::FloatsEqual(_, source)) = self.compare;
        let source = r.get(e, source);
        match self.compare {
            Compare::Values(left, _) => {
                let left = r.get(e, left);
                e.alu(Alu::Cmp, size, left, source);
            }
            Compare::Immediate(_, 0) if source.is_register() => e.test(size, source, source),
            Compare::Immediate(_, immediate) => e.alu_immediate(Alu::Cmp, size, source, immediate),
            Compare::Bits(_, mask) => e.test_bits(size, source, mask),
            Compare::CommonBits(_, other) => e.test(size, source, r[other]),
            Compare::Floats(left, _) => e.compare_floats(size, r[left], source),
            Compare::FloatsEqual(left, _) => e.test_floats_equal(size, r[left], source),
        }
        self.condition
    }
}

fn condition_of(test: Test) -> Cc {
    match test {
        Test::Eq => Cc::EQ,
        Test::Ne => Cc::NE,
        Test::Lt => Cc::LT,
        Test::Ge => Cc::GE,
        Test::Gt => Cc::GT,
        Test::Le => Cc::LE,
        Test::Below => Cc::BELOW,
        Test::AboveEq => Cc::ABOVE_EQ,
        Test::Above => Cc::ABOVE,
        Test::BelowEq => Cc::BELOW_EQ,
    }
}

impl Lowering<'_> {
    fn flags(&mut self, comparison: Comparison) -> Flags {
        let Comparison { test, left, right } = comparison;
        if is_float(self.graph.kind(left)) {
            return self.float_flags(comparison);
        }
        let (mut size, is_equality) = (self.size_of(left), matches!(test, Test::Eq | Test::Ne));
        let compare = match self.immediate(right) {
            Some(0) if is_equality && self.graph[left].op == Op::Binary(BinaryOp::And) && self.can_absorb(left) => {
                let (value, mask) = (self.graph[left].args[0], self.graph[left].args[1]);
                match self.immediate(mask) {
                    Some(mask) => Compare::Bits(self.source(value), mask),
                    None => Compare::CommonBits(self.source(value), self.reg(mask)),
                }
            }
            Some(immediate) => {
                let narrow = match self.absorbable_type(left) {
                    Some(BasicType::Boolean | BasicType::Byte) if i8::try_from(immediate).is_ok() => Some(Size::Byte),
                    Some(BasicType::Ref) if immediate == 0 => Some(Size::Dword),
                    _ => None,
                };
                let in_memory =
                    narrow.and_then(|narrow| self.absorbed_low_part(left, narrow).inspect(|_| size = narrow));
                Compare::Immediate(in_memory.unwrap_or_else(|| self.source(left)), immediate)
            }
            None if self.is_absorbable_load(left) => Compare::Values(self.source(left), Source::Slot(self.reg(right))),
            None => Compare::Values(Source::Slot(self.reg(left)), self.source(right)),
        };
        Flags { compare, size, condition: condition_of(test) }
    }

    fn float_flags(&mut self, comparison: Comparison) -> Flags {
        // NaN reads as "below", so tests that it fails must ask for "above", and those that it passes for "below".
        let swaps = matches!(comparison.test, Test::Lt | Test::Le | Test::Above | Test::AboveEq);
        let Comparison { test, left, right } = if swaps { comparison.swapped() } else { comparison };
        let (size, left, right) = (self.size_of(left), self.reg(left), self.source(right));
        let (compare, condition) = match test {
            Test::Eq | Test::Ne => (Compare::FloatsEqual(left, right), condition_of(test).negated()),
            Test::Gt | Test::Ge => (Compare::Floats(left, right), condition_of(test.other_family())),
            _ => (Compare::Floats(left, right), condition_of(test)),
        };
        Flags { compare, size, condition }
    }

    pub fn conditional(&mut self, value: Value) {
        let node = &self.graph[value];
        let flags = self.flags(self.graph.comparison(value).expect("it is a conditional"));
        match node.op {
            Op::Guard(_, reason) => {
                self.stop(Cause::Guard(Bet { site: node.site, reason }));
                self.emit(move |e, r| {
                    let exit = e.deoptimization();
                    if e.stresses_guards {
                        e.count_down_to(exit);
                    }
                    let holds = flags.set(e, r);
                    e.jump_if(holds.negated(), exit);
                });
            }
            Op::Branch(_) => self.emit(move |e, r| {
                let holds = flags.set(e, r);
                e.branch(holds);
            }),
            Op::Select(_) => {
                let size = if self.kind() == Kind::Int { Size::Dword } else { Size::Qword };
                let (if_so, d) = (self.reg(node.args[2]), self.def_from(node.args[3]));
                self.emit(move |e, r| {
                    let holds = flags.set(e, r);
                    e.move_if(holds, size, r[d], r[if_so]);
                });
            }
            _ => {
                let d = self.def_early();
                self.emit(move |e, r| {
                    e.zero(r[d]);
                    let holds = flags.set(e, r);
                    e.set_if(holds, r[d]);
                });
            }
        }
    }

    pub fn transfer(&mut self, value: Value) {
        let node = &self.graph[value];
        match node.op {
            Op::Jump => self.emit(|e, _| e.continue_at(0)),
            Op::Switch(table) => {
                let (table, index, entry) =
                    (self.graph.tables[table].clone(), self.reg(node.args[0]), self.temporary(None));
                self.emit(move |e, r| {
                    let start = e.jump_table(&table);
                    e.lea(Size::Qword, SCRATCH, Rm::At(start));
                    e.extend_from(Size::Dword, true, r[entry], SCRATCH.indexed(r[index], 4));
                    e.alu(Alu::Add, Size::Qword, SCRATCH, r[entry]);
                    dynasm!(e; .arch x64; jmp r11);
                });
            }
            Op::Deopt(reason) => {
                self.stop(Cause::Guard(Bet { site: node.site, reason }));
                self.emit(|e, _| e.deoptimize_here());
            }
            Op::Unreachable => self.emit(|e, _| dynasm!(e; .arch x64; ud2)),
            // The call before a `Catch` is itself the branch.
            _ => {}
        }
    }
}
