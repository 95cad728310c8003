//! References that Rust and C code hold, in cells that the collector updates.

use std::num::{NonZeroU32, NonZeroUsize};
use std::ops::Range;

use jit::abi::ROOTS;
use parking_lot::Mutex;

use super::{Address, Obj, Scalar};
use crate::class::Class;

const CELL: usize = size_of::<u32>();
const WEAK_START: usize = ROOTS.start + (ROOTS.end - ROOTS.start) / 2;

struct Cells {
    range: Range<usize>,
    top: usize,
    free: Vec<Root>,
}

impl Cells {
    const fn new(range: Range<usize>) -> Mutex<Self> {
        Mutex::new(Self { top: range.start, range, free: Vec::new() })
    }

    fn take(&mut self, object: Option<Obj>) -> Root {
        let root = self.free.pop().unwrap_or_else(|| {
            if self.top == self.range.end {
                crate::fatal(format_args!("more than {} global references are in use", self.range.len() / CELL));
            }
            self.top += CELL;
            Root::at((self.top - CELL) as u32)
        });
        root.set(object);
        root
    }
}

static STRONG: Mutex<Cells> = Cells::new(ROOTS.start..WEAK_START);
static WEAK: Mutex<Cells> = Cells::new(WEAK_START..ROOTS.end);

pub(super) fn strong_cells() -> Range<usize> {
    ROOTS.start..STRONG.lock().top
}

pub(super) fn weak_cells() -> Range<usize> {
    WEAK_START..WEAK.lock().top
}

pub(super) fn slots(cells: Range<usize>) -> impl Iterator<Item = Address> {
    cells.step_by(CELL).map(Address)
}

/// A global cell that holds a reference or null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Root(NonZeroU32);

impl Root {
    pub fn new(object: Option<Obj>) -> Root {
        STRONG.lock().take(object)
    }

    /// A cell that a full collection clears when nothing else holds its object.
    pub fn weak(object: Option<Obj>) -> Root {
        WEAK.lock().take(object)
    }

    #[inline(always)]
    pub fn at(address: u32) -> Root {
        Root(NonZeroU32::new(address).expect("roots do not start at zero"))
    }

    /// The root that `cell` is, unless it is a thread's local cell.
    pub fn containing(cell: Address) -> Option<Root> {
        ROOTS.contains(&cell.0).then(|| Root::at(cell.0 as u32))
    }

    #[inline(always)]
    pub fn address(self) -> Address {
        Address(self.0.get() as usize)
    }

    pub fn is_weak(self) -> bool {
        self.address().0 >= WEAK_START
    }

    #[inline(always)]
    pub fn get(self) -> Option<Obj> {
        self.address().load_ref()
    }

    pub fn set(self, object: Option<Obj>) {
        self.address().store_ref(object);
    }

    /// The cell as a handle, good for as long as the cell keeps its object.
    pub fn handle(self) -> Option<Handle> {
        Handle::from_cell(self.address())
    }

    pub fn free(self) {
        self.set(None);
        if self.is_weak() { &WEAK } else { &STRONG }.lock().free.push(self);
    }
}

/// A reference that stays good across safepoints: the address of a cell, as JNI's `jobject` is.
///
/// One from [`Thread::handle`](crate::thread::Thread::handle) lasts until the enclosing scope or native
/// method ends.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Handle(NonZeroUsize);

impl Handle {
    /// `None` for a null address, and for a cell that holds null.
    pub fn from_cell(cell: Address) -> Option<Handle> {
        NonZeroUsize::new(cell.0).filter(|_| cell.load_ref().is_some()).map(Handle)
    }

    pub fn cell(self) -> Address {
        Address(self.0.get())
    }

    #[inline]
    pub fn obj(self) -> Obj {
        self.cell().load_ref().expect("a handle outlived its cell")
    }

    pub fn class(self) -> &'static Class {
        self.obj().class().canonical()
    }

    pub fn get<T: Scalar>(self, offset: u32) -> T {
        self.obj().at(offset).load()
    }

    pub fn set<T: Scalar>(self, offset: u32, value: T) {
        self.obj().at(offset).store(value);
    }

    /// Only for fields that cannot be flat.
    pub fn get_ref(self, offset: u32) -> Option<Obj> {
        self.obj().at(offset).load_ref()
    }

    /// Only for fields that cannot be flat.
    pub fn set_ref(self, offset: u32, value: impl Into<Option<Handle>>) {
        self.obj().at(offset).store_ref(value.into().map(Handle::obj));
    }
}

const CHUNK: usize = 256;

/// A thread's stack of cells. Chunks keep their addresses as it grows.
#[derive(Default)]
pub struct Locals {
    #[expect(clippy::vec_box, reason = "handles point into the chunks")]
    chunks: Vec<Box<[u32; CHUNK]>>,
    count: usize,
}

impl Locals {
    fn cell(&mut self, index: usize) -> Address {
        Address(&raw mut self.chunks[index / CHUNK][index % CHUNK] as usize)
    }

    #[inline]
    pub fn push(&mut self, object: Obj) -> Handle {
        if self.count == self.chunks.len() * CHUNK {
            self.chunks.push(Box::new([0; CHUNK]));
        }
        let cell = self.cell(self.count);
        self.count += 1;
        cell.store(Obj::compress(Some(object)));
        Handle(NonZeroUsize::new(cell.0).expect("a box is not at zero"))
    }

    /// As `push`, but takes a deleted cell near the top if there is one. C code that deletes each reference only
    /// after making the next would otherwise grow the stack for ever.
    pub fn push_reusing(&mut self, object: Obj) -> Handle {
        let recent = self.count.saturating_sub(8)..self.count;
        let Some(cell) = recent.map(|index| self.cell(index)).find(|cell| cell.load_ref().is_none()) else {
            return self.push(object);
        };
        cell.store(Obj::compress(Some(object)));
        Handle::from_cell(cell).expect("the cell has just been filled")
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn truncate(&mut self, count: usize) {
        self.count = self.count.min(count);
    }

    /// Empties a cell, and reuses the empty cells at the top that are above the first `floor`.
    pub fn delete(&mut self, handle: Handle, floor: usize) {
        handle.cell().store(0u32);
        while self.count > floor && self.cell(self.count - 1).load_ref().is_none() {
            self.count -= 1;
        }
    }

    pub fn visit(&mut self, visit: &mut dyn FnMut(Obj) -> Obj) {
        for index in 0..self.count {
            let cell = self.cell(index);
            cell.store(Obj::compress(cell.load_ref().map(&mut *visit)));
        }
    }
}
