//! Control flow inside one instruction: its cases are built as arms, and joined again.

use classfile::Pc;

use super::{Arm, Builder, Dead, Step};
use crate::ir::{Block, Comparison, Op, Value};

pub const ALMOST_ALWAYS: f32 = 0.999;

impl Builder<'_> {
    /// A block that only the current one leads to.
    pub(super) fn successor(&mut self, probability: f32) -> Block {
        let block = self.graph.add_block(self.frequency() * probability);
        self.graph.connect(self.block, block);
        self.dominators.add(block, self.block);
        block
    }

    /// The blocks in which `comparison` holds and fails, as far as each is possible.
    pub(super) fn fork(&mut self, mut comparison: Comparison, probability: f32) -> (Option<Block>, Option<Block>) {
        if let Some(holds) = self.decide(&mut comparison) {
            return (holds.then_some(self.block), (!holds).then_some(self.block));
        }
        self.effect(Op::Branch(comparison.test), &[comparison.left, comparison.right]);
        let (holds, fails) = (self.successor(probability), self.successor(1.0 - probability));
        self.learn(holds, comparison);
        self.learn(fails, comparison.negated(&self.graph));
        (Some(holds), Some(fails))
    }

    /// Continues in `block` if there is one.
    pub(super) fn resume(&mut self, block: Option<Block>) -> Step {
        self.block = block.ok_or(Dead)?;
        Ok(())
    }

    /// Builds one arm in `block`, and adds it to `arms` if control gets through it.
    pub(super) fn arm(
        &mut self,
        arms: &mut Vec<Arm>,
        block: Option<Block>,
        build: impl FnOnce(&mut Self) -> Step<Option<Value>>,
    ) {
        if let Ok(result) = self.resume(block).and_then(|()| build(self)) {
            arms.push((self.block, result));
        }
    }

    /// Builds an arm for when `comparison` holds, and continues where it does not.
    pub(super) fn when(
        &mut self,
        arms: &mut Vec<Arm>,
        comparison: Comparison,
        probability: f32,
        build: impl FnOnce(&mut Self) -> Step<Option<Value>>,
    ) -> Step {
        let (holds, fails) = self.fork(comparison, probability);
        self.arm(arms, holds, build);
        self.resume(fails)
    }

    /// Merges the arms that `build` adds, and the one in which it ends.
    pub(super) fn choose(
        &mut self,
        build: impl FnOnce(&mut Self, &mut Vec<Arm>) -> Step<Option<Value>>,
    ) -> Step<Option<Value>> {
        let arms = self.arms(build);
        self.join(&arms)
    }

    pub(super) fn arms(&mut self, build: impl FnOnce(&mut Self, &mut Vec<Arm>) -> Step<Option<Value>>) -> Vec<Arm> {
        let mut arms = Vec::new();
        if let Ok(result) = build(self, &mut arms) {
            arms.push((self.block, result));
        }
        arms
    }

    /// Merges arms in the middle of an instruction. Their results are not references.
    pub(super) fn join(&mut self, arms: &[Arm]) -> Step<Option<Value>> {
        if let [(block, result)] = *arms {
            self.block = block;
            return Ok(result);
        }
        arms.first().ok_or(Dead)?;
        let merged = self.meet(arms.iter().map(|arm| arm.0));
        let inputs: Option<Vec<_>> = arms.iter().map(|&(block, result)| Some((block, result?))).collect();
        let result = inputs.map(|inputs| self.phi(merged, &inputs));
        self.block = merged;
        Ok(result)
    }

    /// Merges arms that have each completed the current instruction, with its result.
    pub(super) fn join_completed(&mut self, arms: &[Arm]) -> Step<Option<Value>> {
        if arms.len() > 1 {
            let pc = self.scope().pc;
            let mut registers = self.scope().registers.clone();
            for &(block, result) in arms {
                if let Some((dst, _)) = self.scope().body.decoded.instructions[pc.0 as usize].def() {
                    registers[usize::from(dst.0)] = result;
                }
                self.block = block;
                self.checkpoint_at(Pc(pc.0 + 1), &registers, Op::Checkpoint);
            }
        }
        self.join(arms)
    }
}
