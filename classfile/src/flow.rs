//! Forward dataflow over the register form, for analyses that keep a fact before each instruction.

use crate::bytecode::Fault;
use crate::outline::Budget;
use crate::{Decoded, Instruction, Pc};
use std::collections::BTreeSet;

/// About the bytes of one entry of a B-tree.
const ENTRY_COST: usize = 16;

/// What an analysis knows at one place.
pub(crate) trait Fact: Clone + PartialEq {
    /// What holds where paths meet.
    fn merged(&self, other: &Self) -> Self;

    /// What a handler knows when the instruction between `self` and `after` throws.
    fn thrown(&self, _after: &Self) -> Self {
        self.clone()
    }

    /// How many entries it holds.
    fn size(&self) -> usize;
}

impl Decoded {
    /// The fact before each instruction, or `None` if nothing reaches it. The first error of `apply` ends the search.
    pub(crate) fn flow_forward<F: Fact, E: From<Fault>>(
        &self,
        entry: F,
        mut apply: impl FnMut(&Instruction, &F) -> Result<F, E>,
    ) -> Result<Vec<Option<F>>, E> {
        let mut budget = Budget::new();
        let mut facts = vec![None; self.instructions.len()];
        facts[0] = Some(entry);
        let mut pending = BTreeSet::from([Pc(0)]);
        while let Some(pc) = pending.pop_first() {
            let instruction = &self.instructions[pc.0 as usize];
            let Some(before) = &facts[pc.0 as usize] else { continue };
            let after = apply(instruction, before)?;
            let thrown = (instruction.can_throw() && !self.handlers.is_empty()).then(|| before.thrown(&after));

            let mut edges = Vec::from_iter(instruction.falls_through().then_some((Pc(pc.0 + 1), &after)));
            instruction.targets(|target| edges.push((target, &after)));
            if let Some(thrown) = &thrown {
                budget.spend(self.handlers.len())?;
                edges.extend(self.handlers_at(pc).map(|handler| (handler.target, thrown)));
            }
            for (target, fact) in edges {
                budget.spend(ENTRY_COST * (1 + fact.size()))?;
                let known = &mut facts[target.0 as usize];
                let merged = Some(known.as_ref().map_or_else(|| fact.clone(), |known| known.merged(fact)));
                if *known != merged {
                    *known = merged;
                    pending.insert(target);
                }
            }
        }
        Ok(facts)
    }
}
