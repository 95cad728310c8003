//! Memory for machine code. It is mapped twice, so that no address is ever both writable and executable.

use std::io;
use std::sync::OnceLock;

use jit::abi::CODE;
use memmap2::MmapMut;
use parking_lot::Mutex;
use range_alloc::RangeAllocator;

use crate::heap::Address;
use crate::heap::pages::{self, side_table};

const ALIGNMENT: u32 = 64;
/// `int3`.
const TRAP: u8 = 0xcc;
/// Room for the stubs.
const SMALLEST_CACHE: usize = 4 << 10;

struct Cache {
    writable: &'static mut [u8],
    free: RangeAllocator<u32>,
}

static CACHE: Mutex<Option<Cache>> = Mutex::new(None);
/// An owner for each aligned piece of the cache.
static OWNERS: OnceLock<MmapMut> = OnceLock::new();

pub fn reserve(limit: Option<usize>) -> io::Result<()> {
    pages::map_fixed(CODE)?;
    let (size, succeeded) = (CODE.len(), |holds: bool| holds.then_some(()).ok_or_else(io::Error::last_os_error));
    let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: remapping none of a shared mapping makes a second view of it, here in place of the mapping that was
    // just made and that nothing uses. Nothing else refers to the first view, which is never unmapped.
    let writable = unsafe {
        let writable = libc::mmap(std::ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        succeeded(writable != libc::MAP_FAILED)?;
        let executable = libc::mremap(writable, 0, size, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, CODE.start);
        succeeded(executable != libc::MAP_FAILED)?;
        succeeded(libc::mprotect(executable, size, libc::PROT_READ | libc::PROT_EXEC) == 0)?;
        std::slice::from_raw_parts_mut(writable.cast(), size)
    };
    let end = CODE.start + limit.unwrap_or(size).clamp(SMALLEST_CACHE, size);
    *CACHE.lock() = Some(Cache { writable, free: RangeAllocator::new(CODE.start as u32..end as u32) });
    _ = OWNERS.set(side_table(size / ALIGNMENT as usize * size_of::<usize>())?);
    Ok(())
}

/// The room that `size` bytes of code take. A gap keeps the return address of a final call inside its own method.
fn room(size: u32) -> u32 {
    (size + 1).next_multiple_of(ALIGNMENT)
}

/// The address of room for `size` bytes. `None` if the cache is full.
pub fn allocate(size: u32) -> Option<u32> {
    Some(CACHE.lock().as_mut()?.free.allocate_range(room(size)).ok()?.start)
}

/// Fills what `allocate` gave. `owner` is what [`owner_of`] will say.
pub fn write(address: u32, code: &[u8], owner: usize) {
    if let Some(cache) = CACHE.lock().as_mut() {
        cache.writable[address as usize - CODE.start..][..code.len()].copy_from_slice(code);
    }
    set_owner(address, code.len() as u32, owner);
}

fn set_owner(address: u32, size: u32, owner: usize) {
    let granules = (address..address + room(size)).step_by(ALIGNMENT as usize);
    granules.filter_map(|granule| owner_cell(granule as usize)).for_each(|cell| cell.store(owner));
}

pub fn free(address: u32, size: u32) {
    set_owner(address, size, 0);
    if let Some(cache) = CACHE.lock().as_mut() {
        cache.writable[address as usize - CODE.start..][..size as usize].fill(TRAP);
        cache.free.free_range(address..address + room(size));
    }
}

pub fn used() -> usize {
    CACHE.lock().as_ref().map_or(0, |cache| cache.free.initial_range().len() - cache.free.total_available() as usize)
}

#[inline]
fn owner_cell(address: usize) -> Option<Address> {
    let owners = OWNERS.get().filter(|_| CODE.contains(&address))?;
    Some(Address(owners.as_ptr() as usize) + (address - CODE.start) / ALIGNMENT as usize * size_of::<usize>())
}

/// The owner of the code at `address`, or 0.
#[inline]
pub fn owner_of(address: usize) -> usize {
    owner_cell(address).map_or(0, Address::load)
}
