//! Switch tables, with a count for each case.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use classfile::Switch;

use super::code::distance;
use super::op::{Op, Opcode};

struct Case {
    key: i32,
    /// In bytes, from the switch's own op.
    offset: i32,
    count: AtomicU32,
}

pub(super) struct SwitchTable {
    /// Sorted by key, with the default last.
    cases: Box<[Case]>,
    is_dense: bool,
}

impl SwitchTable {
    pub fn new(index: usize, switch: &Switch) -> Self {
        let case = |&(key, target)| Case { key, offset: distance(index, target), count: AtomicU32::new(0) };
        let is_dense = switch.cases.array_windows().all(|[case, next]| case.0 + 1 == next.0);
        Self { cases: switch.cases.iter().chain(&[(0, switch.default)]).map(case).collect(), is_dense }
    }

    /// Counts the case for `key`, and gives its offset and its new count.
    #[inline(always)]
    pub fn choose(&self, key: i32) -> (i32, u32) {
        let default = self.cases.len() - 1;
        let index = match self.is_dense {
            true => (key.wrapping_sub(self.cases[0].key) as u32 as usize).min(default),
            false => self.cases[..default].binary_search_by_key(&key, |case| case.key).unwrap_or(default),
        };
        let case = &self.cases[index];
        let count = case.count.load(Relaxed).wrapping_add(1);
        case.count.store(count, Relaxed);
        (case.offset, count)
    }
}

impl Op {
    #[inline(always)]
    pub(super) fn switch_table(&self) -> &'static SwitchTable {
        debug_assert_eq!(self.opcode(), Opcode::Switch);
        // SAFETY: the encoder placed a table at `x`, in the storage of the op's class.
        unsafe { &*(self.x() as usize as *const SwitchTable) }
    }

    /// How often each case of a switch was taken, in order, and then the default.
    pub fn switch_counts(&self) -> Vec<u32> {
        assert_eq!(self.opcode(), Opcode::Switch);
        self.switch_table().cases.iter().map(|case| case.count.load(Relaxed)).collect()
    }
}
