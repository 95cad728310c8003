//! Memory for machine code. It is mapped twice, so that no address is ever both writable and executable.

use std::io;

use jit::abi::CODE;
use parking_lot::Mutex;

use crate::heap::address;

const ALIGNMENT: usize = 64;

struct Cache {
    writable: &'static mut [u8],
    used: usize,
}

static CACHE: Mutex<Option<Cache>> = Mutex::new(None);

pub fn reserve() -> io::Result<()> {
    address::map_fixed(CODE)?;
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
    *CACHE.lock() = Some(Cache { writable, used: 0 });
    Ok(())
}

/// Stores the `size` bytes that `link` makes for an address, above all earlier code. `None` if the cache is full.
pub fn place(size: usize, link: impl FnOnce(u32) -> Vec<u8>) -> Option<u32> {
    let mut cache = CACHE.lock();
    let Cache { writable, used } = cache.as_mut()?;
    let address = (CODE.start + *used) as u32;
    writable.get_mut(*used..*used + size)?.copy_from_slice(&link(address));
    // Leaving a gap keeps the return address of a final call inside its own method.
    *used = (*used + size + 1).next_multiple_of(ALIGNMENT);
    Some(address)
}
