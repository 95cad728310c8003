//! The region of records, tables and statics, whose addresses fit in 32 bits.
//!
//! Freed blocks go on a list for their size. Classes that come and go ask for the same sizes again, so the region
//! stops growing.

use jit::abi::METADATA;
use parking_lot::Mutex;

use super::Address;

const ALIGNMENT: usize = 8;
/// Sizes are rounded up to one of this many for each power of two.
const STEPS: usize = 16;
const BLOCKS_PER_RUN: usize = 2048;

struct Region {
    top: usize,
    used: usize,
    /// Zeroed blocks, by list.
    free: Vec<Vec<u32>>,
}

static REGION: Mutex<Region> = Mutex::new(Region { top: METADATA.start, used: 0, free: Vec::new() });

/// The list that [`Block::evenly_spaced`] draws on.
const EVEN_LIST: usize = 0;

/// The list for blocks of this size, and the size of each.
fn list_for(bytes: usize) -> (usize, usize) {
    let words = bytes.div_ceil(ALIGNMENT).max(1);
    let shift = (words / STEPS).max(1).ilog2() as usize;
    let steps = words.div_ceil(1 << shift);
    (shift * STEPS + steps, (steps << shift) * ALIGNMENT)
}

impl Region {
    fn list(&mut self, list: usize) -> &mut Vec<u32> {
        if self.free.len() <= list {
            self.free.resize_with(list + 1, Vec::new);
        }
        &mut self.free[list]
    }

    /// If the list is empty, `run` new blocks are made at once.
    fn take(&mut self, list: usize, size: usize, run: usize) -> Option<Block> {
        if self.list(list).is_empty() {
            let (start, count) = (self.top, run.min((METADATA.end - self.top) / size));
            self.top += count * size;
            self.list(list).extend((0..count).rev().map(|index| (start + index * size) as u32));
        }
        let start = self.list(list).pop()?;
        self.used += size;
        Some(Block { start, size: size as u32, list: list as u32 })
    }
}

/// Memory that starts out zeroed, and is freed when this is dropped.
pub struct Block {
    start: u32,
    size: u32,
    list: u32,
}

impl Block {
    /// `None` when the region is full.
    pub fn new(bytes: usize) -> Option<Block> {
        let (list, size) = list_for(bytes);
        REGION.lock().take(list, size, 1)
    }

    /// As `new`, but from long runs of blocks like it. Every call must ask for the same size.
    pub fn evenly_spaced(bytes: usize) -> Option<Block> {
        REGION.lock().take(EVEN_LIST, bytes.next_multiple_of(ALIGNMENT), BLOCKS_PER_RUN)
    }

    pub fn address(&self) -> Address {
        Address(self.start as usize)
    }

    pub fn size(&self) -> usize {
        self.size as usize
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.address().fill(0, self.size());
        let mut region = REGION.lock();
        region.used -= self.size();
        region.list(self.list as usize).push(self.start);
    }
}

pub struct Usage {
    pub used: usize,
    /// With the free blocks.
    pub committed: usize,
}

pub fn usage() -> Usage {
    let region = REGION.lock();
    Usage { used: region.used, committed: region.top - METADATA.start }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_list_has_one_size_that_wastes_little() {
        let mut sizes = hashbrown::HashMap::new();
        for bytes in 0..200_000 {
            let (list, size) = list_for(bytes);
            assert!(list != EVEN_LIST && (bytes..=bytes + bytes / STEPS + ALIGNMENT).contains(&size), "{bytes}");
            assert_eq!(*sizes.entry(list).or_insert(size), size, "{bytes}");
        }
    }
}
