//! Puts copies that are meant to happen at once in an order that works.

use regalloc2::{Allocation, RegClass, SpillSlot};

use super::in_register;

#[derive(Clone, Copy)]
pub struct Copy {
    pub from: Allocation,
    pub to: Allocation,
    pub class: RegClass,
}

/// A slot that breaks a cycle when the scratch register is needed for a copy within memory.
pub struct Spare {
    pub slot: SpillSlot,
    pub is_used: bool,
}

/// Empties `copies`. Each has a different destination.
pub fn order(copies: &mut Vec<Copy>, spare: &mut Spare, mut emit: impl FnMut(Allocation, Allocation)) {
    let scratch = |class| in_register(if class == RegClass::Int { 11 } else { 31 });
    let mut copy = |Copy { from, to, class }| {
        if from.is_stack() && to.is_stack() {
            emit(from, scratch(class));
            emit(scratch(class), to);
        } else {
            emit(from, to);
        }
    };
    copies.retain(|copy| copy.from != copy.to);
    while let Some(&first) = copies.first() {
        if let Some(ready) = copies.iter().position(|copy| copies.iter().all(|other| other.from != copy.to)) {
            copy(copies.remove(ready));
            continue;
        }
        let needs_scratch = copies.iter().any(|copy| copy.from.is_stack() && copy.to.is_stack());
        spare.is_used |= needs_scratch;
        let aside = if needs_scratch { Allocation::stack(spare.slot) } else { scratch(first.class) };
        copy(Copy { to: aside, ..first });
        copies[0].from = aside;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn every_destination_gets_what_its_source_held(sources in prop::collection::vec(0usize..8, 8)) {
            let place = |n: usize| if n < 4 { in_register(n as u8) } else { Allocation::stack(SpillSlot::new(n)) };
            let mut copies: Vec<Copy> =
                (0..8).map(|to| Copy { from: place(sources[to]), to: place(to), class: RegClass::Int }).collect();
            let mut contents: std::collections::HashMap<_, _> = (0..8).map(|n| (place(n), n)).collect();
            order(&mut copies, &mut Spare { slot: SpillSlot::new(8), is_used: false }, |from, to| {
                assert!(from.is_reg() || to.is_reg());
                contents.insert(to, contents[&from]);
            });
            prop_assert_eq!((0..8).map(|n| contents[&place(n)]).collect::<Vec<_>>(), sources);
        }
    }
}
