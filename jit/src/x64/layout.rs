//! Orders blocks so that the commonest edges fall through and cold code comes last.
//!
//! Edges are taken heaviest first and joined into chains. A jump counts for more than a branch, since falling through
//! saves all of it; that is what moves a loop's test to its bottom.

use super::machine::Function;

const JUMP_BONUS: f32 = 1.3;

/// `target` gives, for each block, itself or the block that it merely jumps to.
pub fn order(function: &Function, target: &[usize]) -> Vec<usize> {
    let blocks = &function.blocks;
    let real = || (0..blocks.len()).filter(|&block| target[block] == block);
    let mut edges: Vec<(f32, usize, usize)> = Vec::new();
    for from in real() {
        for successor in &blocks[from].successors {
            let is_jump = blocks[from].successors.len() == 1;
            let weight =
                if is_jump { blocks[from].frequency * JUMP_BONUS } else { blocks[successor.index()].frequency };
            edges.push((weight, from, target[successor.index()]));
        }
    }
    edges.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut next, mut is_entered) = (vec![None; blocks.len()], vec![false; blocks.len()]);
    // For the first and last block of a chain, the one at its other end.
    let mut other_end: Vec<usize> = (0..blocks.len()).collect();
    for (_, from, to) in edges {
        if next[from].is_none()
            && !is_entered[to]
            && other_end[from] != to
            && blocks[from].is_cold == blocks[to].is_cold
        {
            (next[from], is_entered[to]) = (Some(to), true);
            let (first, last) = (other_end[from], other_end[to]);
            (other_end[first], other_end[last]) = (last, first);
        }
    }
    let mut firsts: Vec<usize> = real().filter(|&block| !is_entered[block]).collect();
    firsts.sort_by_key(|&block| block != 0 && blocks[block].is_cold);
    firsts.into_iter().flat_map(|first| std::iter::successors(Some(first), |&block| next[block])).collect()
}
