//! Checksums and message digests, from crates that use the processor's instructions for them.

use super::{Routine, part, raw, routines};
use crate::heap::{Address, Obj, Scalar};
use crate::offset;

pub(super) fn of(class: &str) -> Option<&'static [Routine]> {
    Some(match class {
        "java/util/zip/CRC32" => routines! {
            Reads "update" "(II)I" |crc: i32, byte: i32| crc32(crc, &[byte as u8]);
            Reads "updateBytes0" "(I[BII)I" |crc: i32, bytes: Obj, start: usize, length: usize| {
                crc32(crc, part(bytes, start, length)?)
            };
            Reads "updateByteBuffer0" "(IJII)I" |crc: i32, address: u64, start: usize, length: usize| {
                crc32(crc, raw(address, start as u64).slice(length))
            };
        },
        // This one keeps its sum inverted, and takes an end in place of a length.
        "java/util/zip/CRC32C" => routines! {
            Reads "updateBytes" "(I[BII)I" |crc: i32, bytes: Obj, start: usize, end: usize| {
                crc32c(crc, bytes.elements().get(start..end)?)
            };
            Reads "updateDirectByteBuffer" "(IJII)I" |crc: i32, address: u64, start: usize, end: usize| {
                crc32c(crc, raw(address, start as u64).slice(end.checked_sub(start)?))
            };
        },
        "java/util/zip/Adler32" => routines! {
            Reads "updateBytes" "(I[BII)I" |sum: i32, bytes: Obj, start: usize, length: usize| {
                adler32(sum, part(bytes, start, length)?)
            };
            Reads "updateByteBuffer" "(IJII)I" |sum: i32, address: u64, start: usize, length: usize| {
                adler32(sum, raw(address, start as u64).slice(length))
            };
        },
        "sun/security/provider/MD5" => routines! {
            Writes "implCompress0" "([BI)V" |this: Obj, bytes: Obj, start: usize| {
                compress(this.at(offset!("sun/security/provider/MD5", "state")), bytes, start, md5::block_api::compress)
            };
        },
        "sun/security/provider/SHA" => routines! {
            Writes "implCompress0" "([BI)V" |this: Obj, bytes: Obj, start: usize| {
                compress(this.at(offset!("sun/security/provider/SHA", "state")), bytes, start, sha1::block_api::compress)
            };
        },
        "sun/security/provider/SHA2" => routines! {
            Writes "implCompress0" "([BI)V" |this: Obj, bytes: Obj, start: usize| {
                compress(this.at(offset!("sun/security/provider/SHA2", "state")), bytes, start, sha2::block_api::compress256)
            };
        },
        "sun/security/provider/SHA5" => routines! {
            Writes "implCompress0" "([BI)V" |this: Obj, bytes: Obj, start: usize| {
                compress(this.at(offset!("sun/security/provider/SHA5", "state")), bytes, start, sha2::block_api::compress512)
            };
        },
        _ => return None,
    })
}

fn crc32(crc: i32, bytes: &[u8]) -> Option<i32> {
    let mut hasher = crc32fast::Hasher::new_with_initial(crc as u32);
    hasher.update(bytes);
    Some(hasher.finalize() as i32)
}

fn crc32c(crc: i32, bytes: &[u8]) -> Option<i32> {
    Some(!crc32c::crc32c_append(!crc as u32, bytes) as i32)
}

fn adler32(sum: i32, bytes: &[u8]) -> Option<i32> {
    let mut hasher = simd_adler32::Adler32::from_checksum(sum as u32);
    hasher.write(bytes);
    Some(hasher.finish() as i32)
}

/// Folds one block into the array that the field at `state` holds.
fn compress<T: Scalar, const WORDS: usize, const BLOCK: usize>(
    state: Address,
    bytes: Obj,
    start: usize,
    function: impl Fn(&mut [T; WORDS], &[[u8; BLOCK]]),
) -> Option<()> {
    function(state.load_ref()?.elements().try_into().ok()?, part(bytes, start, BLOCK)?.as_chunks().0);
    Some(())
}
