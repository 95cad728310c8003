//! The memory that belongs to a class or a loader, and goes when it does.
//!
//! What is kept here is handed out as `&'static`, which in this crate means "until the class is unloaded".
//! [`unloading`](super::unloading) says who may hold such a reference, and for how long.

use std::any::Any;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::Result;
use crate::heap::metadata::Block;
use crate::heap::{Address, Obj, Root};
use crate::thread::Thread;

/// The weight of the classes and loaders that a collection might unload.
static UNLOADABLE_BYTES: AtomicUsize = AtomicUsize::new(0);

pub(super) fn unloadable_bytes() -> usize {
    UNLOADABLE_BYTES.load(Relaxed)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lifespan {
    /// The boot loader's, which are most of a short program's classes. Nothing is recorded or freed.
    Process,
    /// Freed only if the class cannot be defined.
    Permanent,
    Unloadable,
}

pub struct Storage {
    pub(super) lifespan: Lifespan,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    cells: Vec<Root>,
    values: Vec<Box<dyn Any + Send>>,
    /// Last, since some of the values are in these.
    blocks: Vec<Block>,
    /// Roughly the bytes of all that.
    weight: usize,
}

/// Owns a value that others point to, which a `Box` may not.
struct Owner<T: ?Sized> {
    value: *mut T,
    free: unsafe fn(*mut T),
}

// SAFETY: this only drops the value.
unsafe impl<T: ?Sized + Send> Send for Owner<T> {}

impl<T: ?Sized> Drop for Owner<T> {
    fn drop(&mut self) {
        // SAFETY: `free` suits the way in which the value was stored, and its class is out of reach.
        unsafe { (self.free)(self.value) }
    }
}

/// # Safety
/// As for `Box::from_raw`.
unsafe fn free_box<T: ?Sized>(value: *mut T) {
    // SAFETY: the caller's.
    drop(unsafe { Box::from_raw(value) });
}

impl Storage {
    pub(super) fn new(lifespan: Lifespan) -> Self {
        Self { lifespan, contents: Mutex::default() }
    }

    fn record(&self, bytes: usize, add: impl FnOnce(&mut Contents)) {
        if self.lifespan == Lifespan::Process {
            return std::mem::forget(add);
        }
        let mut contents = self.contents.lock();
        add(&mut contents);
        if self.lifespan == Lifespan::Unloadable {
            contents.weight += bytes;
            UNLOADABLE_BYTES.fetch_add(bytes, Relaxed);
        }
    }

    /// Counts memory that something here holds by itself.
    pub(super) fn add_weight(&self, bytes: usize) {
        self.record(bytes, |_| {});
    }

    /// A root that lasts as long as the class is loaded, without keeping it so.
    pub fn keep(&self, object: Option<Obj>) -> Root {
        let cell = if self.lifespan == Lifespan::Unloadable { Root::weak(object) } else { Root::new(object) };
        self.record(0, |contents| contents.cells.push(cell));
        cell
    }

    pub fn own<T: ?Sized + Send + 'static>(&self, value: Box<T>) -> &'static T {
        let (bytes, value) = (size_of_val(&*value), Box::into_raw(value));
        let owner = Owner { value, free: free_box };
        self.record(bytes, |contents| contents.values.push(Box::new(owner)));
        // SAFETY: the value stays until this is dropped (see the module's contract).
        unsafe { &*value }
    }

    pub(super) fn adopt(&self, block: Block) -> Address {
        let address = block.address();
        self.record(block.size(), |contents| contents.blocks.push(block));
        address
    }

    /// Zeroed memory with a 32-bit address. `None` if there is no room.
    pub fn try_allocate(&self, bytes: usize) -> Option<Address> {
        Block::new(bytes).map(|block| self.adopt(block))
    }

    pub fn allocate(&self, thread: &Thread, bytes: usize) -> Result<Address> {
        self.try_allocate(bytes).ok_or_else(|| thread.throw_out_of_memory("Metaspace"))
    }

    /// Moves `value` to an address that fits in an op.
    pub fn place<T: Send + 'static>(&self, thread: &Thread, value: T) -> Result<u32> {
        const { assert!(align_of::<T>() <= 8) };
        let address = self.allocate(thread, size_of::<T>())?;
        // SAFETY: the memory is fresh, large enough and aligned.
        unsafe { address.pointer::<T>().write(value) };
        let owner = Owner { value: address.pointer::<T>(), free: std::ptr::drop_in_place };
        self.record(0, |contents| contents.values.push(Box::new(owner)));
        Ok(address.0 as u32)
    }

    pub(super) fn visit_cells(&self, visit: &mut impl FnMut(Root)) {
        self.contents.lock().cells.iter().copied().for_each(visit);
    }

    /// The part of freeing that needs a thread which may touch the heap.
    pub(super) fn release_cells(&self) {
        let mut contents = self.contents.lock();
        contents.cells.drain(..).for_each(Root::free);
        UNLOADABLE_BYTES.fetch_sub(std::mem::take(&mut contents.weight), Relaxed);
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.release_cells();
    }
}
