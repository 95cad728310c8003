//! The stream cipher ChaCha20 and its authenticator Poly1305 (RFC 8439).

use bytemuck::cast;
use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};

use super::{Routine, part, routines};
use crate::heap::Obj;

const CHACHA_BLOCK: u64 = 64;
/// Enough to fill the vector units, yet little to waste on a short message.
const KEY_STREAM: usize = 512;

pub(super) fn of(class: &str) -> Option<&'static [Routine]> {
    Some(match class {
        "com/sun/crypto/provider/ChaCha20Cipher" => routines! {
            Writes "implChaCha20Block" "([I[B)I" |state: Obj, stream: Obj| {
                let [_, _, _, _, key @ .., counter, n0, n1, n2] = *state.elements::<u32>().first_chunk::<16>()?;
                let (key, nonce): ([u8; 32], [u8; 12]) = (cast(key), cast([n0, n1, n2]));
                let mut cipher = ChaCha20::new(&key.into(), &nonce.into());
                // The crate refuses to let the counter wrap round, so those blocks are left to the library.
                cipher.try_seek(u64::from(counter) * CHACHA_BLOCK).ok()?;
                cipher.try_write_keystream(part(stream, 0, KEY_STREAM)?).ok()?;
                Some(KEY_STREAM as i32)
            };
        },
        "com/sun/crypto/provider/Poly1305" => routines! {
            Writes "processMultipleBlocks" "([BII[J[J)V"
            |_this: Obj, data: Obj, start: usize, length: usize, sum: Obj, key: Obj| {
                let (sum, key) = (sum.elements().first_chunk_mut()?, *key.elements().first_chunk()?);
                *sum = to_narrow(authenticate(part(data, start, length)?, to_wide(*sum), to_wide(key)));
                Some(())
            };
        },
        _ => return None,
    })
}

/// A number modulo 2^130 - 5 as the library keeps it: signed limbs, 26 bits apart.
type Narrow = [i64; 5];
/// The same in signed limbs of 44, 44 and 42 bits, whose product takes nine multiplications instead of 25.
type Wide = [i64; 3];

fn low_bits(number: i128, count: u32) -> i64 {
    number as i64 & ((1 << count) - 1)
}

fn to_wide([low @ .., top]: Narrow) -> Wide {
    let low = low.iter().rfold(0, |higher, &limb| (higher << 26) + i128::from(limb));
    [low_bits(low, 44), low_bits(low >> 44, 44), (low >> 88) as i64 + (top << 16)]
}

fn to_narrow(wide: Wide) -> Narrow {
    let [bottom, middle, top] = wide.map(i128::from);
    let low = bottom + (middle << 44);
    let high = (low >> 78) + (top << 10);
    [low_bits(low, 26), low_bits(low >> 26, 26), low_bits(low >> 52, 26), low_bits(high, 26), (high >> 26) as i64]
}

/// Adds each whole block to `sum` and multiplies by `key`. No crate can go on from a given sum.
#[inline]
fn authenticate(data: &[u8], mut sum: Wide, key: Wide) -> Wide {
    let [k0, k1, k2] = key;
    // A product that reaches the fourth limb, at 2^132, comes round as 20.
    let (wrapped1, wrapped2) = (20 * k1, 20 * k2);
    for &block in data.as_chunks().0 {
        let block = i128::from_le_bytes(block);
        let terms = [low_bits(block, 44), low_bits(block >> 44, 44), low_bits(block >> 88, 40) | 1 << 40];
        let dot = |row: Wide| (0..3).map(|i| i128::from(sum[i] + terms[i]) * i128::from(row[i])).sum::<i128>();
        let bottom = dot([k0, wrapped2, wrapped1]);
        let middle = dot([k1, k0, wrapped2]) + (bottom >> 44);
        let top = dot([k2, k1, k0]) + (middle >> 44);
        let bottom = low_bits(bottom, 44) + 5 * (top >> 42) as i64;
        sum = [low_bits(bottom.into(), 44), low_bits(middle, 44) + (bottom >> 44), low_bits(top, 42)];
    }
    sum
}
