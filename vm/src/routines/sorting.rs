//! Sorting arrays of numbers.

use super::{Routine, routines};
use crate::heap::{Obj, Scalar};

/// A routine holds up a collection while it runs, so the library partitions longer ranges first.
const LONGEST: usize = 1 << 17;
/// From this length on, a pass for each byte of an `int` is quicker than comparing. For a `long` it never is.
const SHORTEST_BY_RADIX: usize = 1 << 9;

pub(super) fn of(class: &str) -> Option<&'static [Routine]> {
    (class == "java/util/DualPivotQuicksort").then_some(routines! {
        Writes "sort" "(Ljava/util/DualPivotQuicksort$Sorter;[IIII)V"
        |_sorter: u64, array: Obj, _depth: i32, start: usize, end: usize| range(array, start, end).map(sort_ints);
        Writes "sort" "(Ljava/util/DualPivotQuicksort$Sorter;[JIII)V"
        |_sorter: u64, array: Obj, _depth: i32, start: usize, end: usize| {
            range(array, start, end).map(<[i64]>::sort_unstable)
        };
        // The library has already dealt with NaNs and negative zeroes.
        Writes "sort" "(Ljava/util/DualPivotQuicksort$Sorter;[FIII)V"
        |_sorter: u64, array: Obj, _depth: i32, start: usize, end: usize| {
            range(array, start, end).map(|bits| as_keys(bits, |bits: i32| bits ^ (bits >> 31 & i32::MAX), sort_ints))
        };
        Writes "sort" "(Ljava/util/DualPivotQuicksort$Sorter;[DIII)V"
        |_sorter: u64, array: Obj, _depth: i32, start: usize, end: usize| {
            let key = |bits: i64| bits ^ (bits >> 63 & i64::MAX);
            range(array, start, end).map(|bits| as_keys(bits, key, <[i64]>::sort_unstable))
        };
    })
}

fn range<'a, T: Scalar>(array: Obj, start: usize, end: usize) -> Option<&'a mut [T]> {
    array.elements().get_mut(start..end).filter(|range| range.len() <= LONGEST)
}

fn sort_ints(items: &mut [i32]) {
    // Comparing finds in one pass that they are in order or reversed.
    let is_monotonic = || items.is_sorted() || items.iter().rev().is_sorted();
    if items.len() < SHORTEST_BY_RADIX || is_monotonic() { items.sort_unstable() } else { radsort::sort(items) }
}

/// Sorts the bits of floating-point numbers as integers. `key` puts them in the same order, and is its own inverse.
#[inline(always)]
fn as_keys<T: Copy>(items: &mut [T], key: impl Fn(T) -> T, sort: impl FnOnce(&mut [T])) {
    let flip = |items: &mut [T]| items.iter_mut().for_each(|item| *item = key(*item));
    flip(items);
    sort(items);
    flip(items);
}
