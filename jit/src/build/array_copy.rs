//! `System.arraycopy`.

use classfile::{BasicType, BinaryOp, Kind};
use report::DeoptReason;

use super::arms::ALMOST_ALWAYS;
use super::{Arm, Builder, Dead, Step};
use crate::abi::{self, ClassFlags};
use crate::host::LeafFunction;
use crate::ir::{Access, Comparison, Op, RefType, Test, Value};

/// In bytes. The pieces of a longer copy would take too many registers.
const LONGEST_INLINE: i64 = 32;

impl Builder<'_> {
    /// Adds the arms in which the copy is done, and continues where it is not.
    pub(super) fn array_copy(&mut self, args: &[Value], arms: &mut Vec<Arm>) -> Step {
        let [source, from, target, to, length] = *args else { return Ok(()) };
        let class = self.class_type(source).exact_class().filter(|&class| {
            let info = self.host.class(class);
            info.element.is_some()
                && !info.flags.contains(ClassFlags::OBJECT_ARRAY)
                && self.class_type(target).exact_class() == Some(class)
        });
        let Some(class) = class.filter(|_| self.may_bet(DeoptReason::RangeCheck)) else {
            self.checkpoint();
            let done = self.emit(Op::Leaf(LeafFunction::TryArrayCopy), Kind::Int, args);
            let is_done = self.compare_with(done, Test::Ne, 0);
            return self.when(arms, is_done, ALMOST_ALWAYS, |_| Ok(None));
        };
        let size = i64::from(self.host.class(class).size);
        let signs = self.binary(BinaryOp::Or, from, to);
        let signs = self.binary(BinaryOp::Or, signs, length);
        let are_natural = self.compare_with(signs, Test::Ge, 0);
        self.guard(are_natural, DeoptReason::RangeCheck)?;
        for (array, start) in [(source, from), (target, to)] {
            let is_not_null = self.is_not_null(array);
            self.guard(is_not_null, DeoptReason::RangeCheck)?;
            let (end, limit) = (self.binary(BinaryOp::Add, start, length), self.emit(Op::Length, Kind::Int, &[array]));
            self.guard(Comparison::new(end, Test::BelowEq, limit), DeoptReason::RangeCheck)?;
        }
        let [from, to, bytes] = [(from, abi::ARRAY_BASE), (to, abi::ARRAY_BASE), (length, 0)].map(|(count, base)| {
            let count = self.widen(count);
            let bytes = self.binary_with(BinaryOp::Mul, count, size);
            self.binary_with(BinaryOp::Add, bytes, base.into())
        });
        let element = self.host.class(class).element.expect("it is an array").ty;
        self.move_bytes(element, [source, from], [target, to], bytes);
        arms.push((self.block, None));
        Err(Dead)
    }

    /// `from` and `to` are each an array of `element`s and an offset.
    fn move_bytes(&mut self, element: BasicType, from: [Value; 2], to: [Value; 2], bytes: Value) {
        let Some(bytes @ 1..=LONGEST_INLINE) = self.graph.integer(bytes) else {
            let [from, to] = [from, to].map(|address| self.emit(Op::Interior, Kind::Long, &address));
            return self.effect(Op::Leaf(LeafFunction::MoveBytes), &[from, to, bytes]);
        };
        // The last piece may overlap the one before, and so may the two ranges: every load comes first.
        let ty = [BasicType::Byte, BasicType::Char, BasicType::Int, BasicType::Long][bytes.ilog2().min(3) as usize];
        let width = i64::from(abi::size_of_type(ty));
        let starts = (0..bytes).step_by(width as usize).map(|start| start.min(bytes - width) as i32);
        let pieces = starts.map(|offset| Access { offset, ..Access::raw_element(ty, element) });
        let loaded: Vec<_> = pieces.map(|piece| (piece, self.load(piece, &from, RefType::ANY))).collect();
        loaded.into_iter().for_each(|(piece, value)| self.store(piece, &to, value));
    }
}
