//! A dominator tree that can be queried while it grows.
//!
//! Besides its parent, each block points to one farther ancestor, chosen as in a skew-binary list, so that any
//! ancestor is found in logarithmic time.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::ir::Block;

#[derive(Clone, Copy)]
struct Link {
    parent: Block,
    leap: Block,
    depth: u32,
}

pub struct Dominators {
    links: SecondaryMap<Block, Link>,
}

impl Dominators {
    pub fn new(root: Block) -> Self {
        Self { links: SecondaryMap::with_default(Link { parent: root, leap: root, depth: 0 }) }
    }

    pub fn add(&mut self, block: Block, parent: Block) {
        let above = self.links[parent];
        let first = self.links[above.leap];
        let equal_leaps = above.depth - first.depth == first.depth - self.links[first.leap].depth;
        self.links[block] =
            Link { parent, leap: if equal_leaps { first.leap } else { parent }, depth: above.depth + 1 };
    }

    fn ancestor_at(&self, mut block: Block, depth: u32) -> Block {
        while self.links[block].depth > depth {
            let link = self.links[block];
            block = if self.links[link.leap].depth >= depth { link.leap } else { link.parent };
        }
        block
    }

    /// A block dominates itself.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        above == below || self.ancestor_at(below, self.links[above].depth) == above
    }

    /// The nearest block that dominates both.
    pub fn common(&self, a: Block, b: Block) -> Block {
        let depth = self.links[a].depth.min(self.links[b].depth);
        let (mut a, mut b) = (self.ancestor_at(a, depth), self.ancestor_at(b, depth));
        while a.index() != b.index() {
            let (left, right) = (self.links[a], self.links[b]);
            (a, b) = if left.leap == right.leap { (left.parent, right.parent) } else { (left.leap, right.leap) };
        }
        a
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn agrees_with_walking_up(steps in prop::collection::vec(0usize..3, 1..80)) {
            let mut parents = vec![0];
            let mut tree = Dominators::new(Block::new(0));
            for (last, step) in steps.into_iter().enumerate() {
                parents.push(last.saturating_sub(step));
                tree.add(Block::new(last + 1), Block::new(parents[last + 1]));
            }
            let path = |from: usize| std::iter::successors(Some(from), |&b| (b != 0).then(|| parents[b]));
            for a in 0..parents.len() {
                for b in 0..parents.len() {
                    let common = path(a).find(|&above| path(b).any(|other| other == above)).unwrap();
                    prop_assert_eq!(tree.common(Block::new(a), Block::new(b)).index(), common);
                    prop_assert_eq!(tree.dominates(Block::new(a), Block::new(b)), common == a);
                }
            }
        }
    }
}
