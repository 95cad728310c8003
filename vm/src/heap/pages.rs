//! Gets pages from the system, and gives them back.

use std::io;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::mpsc::{self, Sender};

use memmap2::{MmapMut, MmapOptions};

pub const PAGE_SIZE: usize = 4096;

/// Maps zeroed memory at exactly `range`. Pages cost nothing until they are touched.
pub fn map_fixed(range: Range<usize>) -> io::Result<()> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: MAP_FIXED_NOREPLACE fails rather than disturb another mapping.
    let start = unsafe { libc::mmap(range.start as _, range.len(), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    if start as usize == range.start { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Zeroed memory that costs only the pages that are touched.
pub fn side_table(bytes: usize) -> io::Result<MmapMut> {
    MmapOptions::new().len(bytes).no_reserve_swap().map_anon()
}

/// Gives the whole pages of `range` back to the system. They read as zero afterwards.
pub fn release(range: Range<usize>) {
    advise(range, libc::MADV_DONTNEED);
}

/// Has another thread fetch the pages of `range`, which are about to be needed. The system clears each new page, and
/// that takes about as long as a program takes to fill it.
pub fn fetch_ahead(range: Range<usize>) {
    const STEP: usize = 2 << 20;
    static FETCHER: LazyLock<Option<Sender<Range<usize>>>> = LazyLock::new(|| {
        std::thread::available_parallelism().ok().filter(|cores| cores.get() > 1)?;
        let (sender, ranges) = mpsc::channel::<Range<usize>>();
        // In steps, since nothing can be mapped or unmapped during one.
        let fetch = |range: Range<usize>| {
            range.clone().step_by(STEP).for_each(|at| advise(at..range.end.min(at + STEP), libc::MADV_POPULATE_WRITE));
        };
        let thread = std::thread::Builder::new().name("pages".into()).stack_size(64 << 10);
        thread.spawn(move || ranges.into_iter().for_each(fetch)).ok().map(|_| sender)
    });
    if range.len() >= STEP {
        FETCHER.as_ref().map(|sender| sender.send(range));
    }
}

pub fn prefer_huge_pages(range: Range<usize>) {
    advise(range, libc::MADV_HUGEPAGE);
}

fn advise(range: Range<usize>, advice: i32) {
    let (start, end) = (range.start.next_multiple_of(PAGE_SIZE), range.end / PAGE_SIZE * PAGE_SIZE);
    if start < end {
        // SAFETY: callers pass parts of the regions that hold nothing live, or advice that keeps contents.
        unsafe { libc::madvise(start as _, end - start, advice) };
    }
}
