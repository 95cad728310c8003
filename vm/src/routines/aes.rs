//! AES and its modes, with the processor's instructions. Those also take the same time whatever the key, which the
//! library's tables do not.
//!
//! The library has expanded the key and keeps the state of each mode, and no crate accepts either in that form.

use std::arch::x86_64::{
    __m128i, _mm_aesdec_si128, _mm_aesdeclast_si128, _mm_aesenc_si128, _mm_aesenclast_si128, _mm_xor_si128,
};

use bytemuck::cast;
use ghash::GHash;
use ghash::universal_hash::UniversalHash;
use smallvec::SmallVec;

use super::{Routine, part, routines};
use crate::heap::Obj;
use crate::offset;

const BLOCK: usize = 16;
/// Blocks that do not depend on each other go through each round together, which hides its latency.
const BATCH: usize = 8;

type Block = [u8; BLOCK];

/// What a field holds.
macro_rules! field {
    ($object:expr, $class:literal, $name:literal) => {
        $object.at(offset!($class, $name)).load_ref()
    };
}

pub(super) fn of(class: &str) -> Option<&'static [Routine]> {
    Some(match class {
        _ if !is_x86_feature_detected!("aes") => return None,
        "com/sun/crypto/provider/AESCrypt" => routines! {
            Writes "implEncryptBlock" "([BI[BI)V" |this: Obj, from: Obj, start: usize, to: Obj, at: usize| {
                let (keys, block) = (Keys::of(this)?, moved(from, start, to, at, BLOCK)?.first_chunk_mut()?);
                [*block] = keys.encrypt([*block]);
                Some(())
            };
            Writes "implDecryptBlock" "([BI[BI)V" |this: Obj, from: Obj, start: usize, to: Obj, at: usize| {
                let (keys, block) = (Keys::of(this)?, moved(from, start, to, at, BLOCK)?.first_chunk_mut()?);
                *block = keys.decrypt(*block);
                Some(())
            };
        },
        "com/sun/crypto/provider/CipherBlockChaining" => routines! {
            Writes "implEncrypt" "([BII[BI)I" |this: Obj, from: Obj, start: usize, length: usize, to: Obj, at: usize| {
                let (keys, previous) = (Keys::in_mode(this)?, chaining_block(this)?);
                for block in moved(from, start, to, at, length)?.as_chunks_mut().0 {
                    [*previous] = keys.encrypt([xor(*block, *previous)]);
                    *block = *previous;
                }
                Some(length as i32)
            };
            Writes "implDecrypt" "([BII[BI)I" |this: Obj, from: Obj, start: usize, length: usize, to: Obj, at: usize| {
                let (keys, previous) = (Keys::in_mode(this)?, chaining_block(this)?);
                for block in moved(from, start, to, at, length)?.as_chunks_mut().0 {
                    *block = xor(keys.decrypt(*block), std::mem::replace(previous, *block));
                }
                Some(length as i32)
            };
        },
        "com/sun/crypto/provider/CounterMode" => routines! {
            Writes "implCrypt" "([BII[BI)I" |this: Obj, from: Obj, start: usize, length: usize, to: Obj, at: usize| {
                let keys = Keys::in_mode(this)?;
                let counter = block_in(field!(this, "com/sun/crypto/provider/CounterMode", "counter"))?;
                let pad = block_in(field!(this, "com/sun/crypto/provider/CounterMode", "encryptedCounter"))?;
                let used = this.at(offset!("com/sun/crypto/provider/CounterMode", "used"));
                let text = moved(from, start, to, at, length)?;
                used.store(count(&keys, counter, pad, used.load::<u32>() as usize, text) as u32);
                Some(length as i32)
            };
        },
        "com/sun/crypto/provider/GHASH" => routines! {
            Writes "processBlocks" "([BII[J[J)V" |data: Obj, start: usize, blocks: usize, state: Obj, key: Obj| {
                let (state, key) = (state.elements().first_chunk_mut()?, *key.elements().first_chunk()?);
                authenticate(part(data, start, blocks * BLOCK)?, state, key)
            };
        },
        _ => return None,
    })
}

/// Copies the input to where the output goes, which it may overlap, for the work to be done in place.
fn moved<'a>(from: Obj, start: usize, to: Obj, at: usize, length: usize) -> Option<&'a mut [u8]> {
    crate::arrays::try_copy(from, start as i32, to, at as i32, length as i32).then(|| part(to, at, length))?
}

fn block_in<'a>(array: Option<Obj>) -> Option<&'a mut Block> {
    array?.elements().try_into().ok()
}

fn chaining_block<'a>(mode: Obj) -> Option<&'a mut Block> {
    block_in(field!(mode, "com/sun/crypto/provider/CipherBlockChaining", "r"))
}

#[inline(always)]
fn xor(left: Block, right: Block) -> Block {
    (u128::from_ne_bytes(left) ^ u128::from_ne_bytes(right)).to_ne_bytes()
}

/// The round keys, for whichever direction the cipher was set up for.
struct Keys(SmallVec<__m128i, 15>);

impl Keys {
    #[inline(always)]
    fn of(cipher: Obj) -> Option<Self> {
        let words = field!(cipher, "com/sun/crypto/provider/AESCrypt", "K")?.elements::<u32>();
        Some(Self(words.as_chunks::<4>().0.iter().map(|key| cast(key.map(u32::to_be))).collect()))
    }

    #[inline(always)]
    fn in_mode(mode: Obj) -> Option<Self> {
        let cipher = field!(mode, "com/sun/crypto/provider/FeedbackCipher", "embeddedCipher")?;
        (cipher.class().name == "com/sun/crypto/provider/AESCrypt").then(|| Self::of(cipher))?
    }

    #[inline]
    #[target_feature(enable = "avx2,aes")]
    fn encrypt<const N: usize>(&self, blocks: [Block; N]) -> [Block; N] {
        let [first, middle @ .., last] = &self.0[..] else { unreachable!("AES has ten rounds or more") };
        let mut states: [__m128i; N] = cast(blocks);
        for state in &mut states {
            *state = _mm_xor_si128(*state, *first);
        }
        for &key in middle {
            for state in &mut states {
                *state = _mm_aesenc_si128(*state, key);
            }
        }
        for state in &mut states {
            *state = _mm_aesenclast_si128(*state, *last);
        }
        cast(states)
    }

    /// The library keeps the last key first.
    #[inline]
    #[target_feature(enable = "avx2,aes")]
    fn decrypt(&self, block: Block) -> Block {
        let [last, first, middle @ ..] = &self.0[..] else { unreachable!("AES has ten rounds or more") };
        let mut state = _mm_xor_si128(cast(block), *first);
        for &key in middle {
            state = _mm_aesdec_si128(state, key);
        }
        cast(_mm_aesdeclast_si128(state, *last))
    }
}

/// Counter mode. `pad` is the last counter that was encrypted, of which `used` bytes are spent; gives how many are
/// spent afterwards.
#[target_feature(enable = "avx2,bmi2,aes")]
fn count(keys: &Keys, counter: &mut Block, pad: &mut Block, used: usize, text: &mut [u8]) -> usize {
    let apply = |text: &mut [u8], pad: &[u8]| text.iter_mut().zip(pad).for_each(|(byte, pad)| *byte ^= pad);
    let (head, text) = text.split_at_mut(text.len().min(BLOCK - used));
    apply(head, &pad[used..]);
    let (mut used, mut number) = (used + head.len(), u128::from_be_bytes(*counter));
    let mut next = || {
        let current = number;
        number = number.wrapping_add(1);
        current.to_be_bytes()
    };
    let (batches, rest) = text.as_chunks_mut::<{ BATCH * BLOCK }>();
    for batch in batches {
        let mut counters = [[0; BLOCK]; BATCH];
        counters.fill_with(&mut next);
        apply(batch, keys.encrypt(counters).as_flattened());
    }
    for piece in rest.chunks_mut(BLOCK) {
        [*pad] = keys.encrypt([next()]);
        apply(piece, pad);
        used = piece.len();
    }
    *counter = number.to_be_bytes();
    used
}

/// Folds whole blocks into GCM's hash. The library keeps each half of a block as a big-endian number.
fn authenticate(data: &[u8], state: &mut [u64; 2], key: [u64; 2]) -> Option<()> {
    let bytes = |halves: [u64; 2]| -> Block { cast(halves.map(u64::to_be)) };
    let (first, rest) = data.split_first_chunk()?;
    let mut hash = GHash::new(&bytes(key).into());
    hash.update_padded(&xor(*first, bytes(*state)));
    hash.update_padded(rest);
    *state = cast::<Block, [u64; 2]>(hash.finalize().into()).map(u64::from_be);
    Some(())
}
