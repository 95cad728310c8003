//! Puts translated blocks in bytecode order, and turns block numbers into positions.

use super::registers::Registers;
use crate::{Bci, Decoded, Handler, Instruction, Pc, PoolIndex};

/// A block's instructions, as emitted.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    pub order: (usize, usize),
    pub start: usize,
    /// The block's handlers cover `start..covered_end`.
    pub covered_end: usize,
    pub end: usize,
    /// The block that it runs on into.
    pub next: Option<Pc>,
    pub last_bci: usize,
}

impl Span {
    pub const FIRST: (usize, usize) = (0, 0);
    pub const STUBS: (usize, usize) = (usize::MAX, 0);
    pub const LAST: (usize, usize) = (usize::MAX, 1);
}

/// One handler of one block that can throw.
pub(super) struct Coverage {
    /// The row of the exception table.
    pub rank: usize,
    pub block: Pc,
    pub catcher: Pc,
    pub class: Option<PoolIndex>,
}

pub(super) fn lay_out(mut emitted: Registers, spans: &[Span], coverage: Vec<Coverage>) -> Decoded {
    let mut order: Vec<_> = (0..spans.len()).collect();
    order.sort_by_key(|&block| spans[block].order);
    let jump_after =
        |place: usize| spans[order[place]].next.filter(|next| order.get(place + 1) != Some(&(next.0 as usize)));

    let mut starts = vec![Pc(0); spans.len()];
    let mut length = 0;
    for (place, &block) in order.iter().enumerate() {
        starts[block] = Pc(length as u32);
        length += spans[block].end - spans[block].start + usize::from(jump_after(place).is_some());
    }

    let (mut instructions, mut bcis) = (Vec::with_capacity(length), Vec::with_capacity(length));
    for (place, &block) in order.iter().enumerate() {
        let Span { start, end, last_bci, .. } = spans[block];
        let take = |instruction: &mut Instruction| std::mem::replace(instruction, Instruction::Return { value: None });
        instructions.extend(emitted.instructions[start..end].iter_mut().map(take));
        bcis.extend_from_slice(&emitted.bcis[start..end]);
        if let Some(target) = jump_after(place) {
            instructions.push(Instruction::Jump { target });
            bcis.push(Bci(last_bci as u16));
        }
    }
    let resolve = |target: &mut Pc| *target = starts[target.0 as usize];
    for instruction in &mut instructions {
        match instruction {
            Instruction::Jump { target } | Instruction::Branch { target, .. } => resolve(target),
            Instruction::Switch { table, .. } => {
                table.cases.iter_mut().for_each(|(_, target)| resolve(target));
                resolve(&mut table.default);
            }
            _ => {}
        }
    }
    let handlers = join_handlers(&instructions, spans, &starts, coverage).into();
    Decoded { instructions: instructions.into(), bcis: bcis.into(), handlers, register_count: emitted.count() }
}

/// Blocks share a range when nothing between them can throw.
fn join_handlers(
    instructions: &[Instruction],
    spans: &[Span],
    starts: &[Pc],
    mut coverage: Vec<Coverage>,
) -> Vec<Handler> {
    let mut handlers: Vec<Handler> = Vec::new();
    if coverage.is_empty() {
        return handlers;
    }
    let throwers: Vec<_> = (0..).zip(instructions).filter(|(_, it)| it.can_throw()).map(|(pc, _)| Pc(pc)).collect();
    let throwers_before = |pc: Pc| throwers.partition_point(|&thrower| thrower < pc);
    coverage.sort_unstable_by_key(|covered| (covered.rank, starts[covered.block.0 as usize]));
    for Coverage { block, catcher, class, .. } in coverage {
        let (span, start, target) = (spans[block.0 as usize], starts[block.0 as usize], starts[catcher.0 as usize]);
        let end = Pc(start.0 + (span.covered_end - span.start) as u32);
        match handlers.last_mut() {
            Some(last)
                if (last.target, last.class) == (target, class)
                    && last.end <= start
                    && throwers_before(last.end) == throwers_before(start) =>
            {
                last.end = end;
            }
            _ => handlers.push(Handler { start, end, target, class }),
        }
    }
    handlers
}
