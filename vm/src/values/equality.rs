//! `==` and the identity hash of values, which depend on their fields alone.
//!
//! Both work from a list, so a long chain of values cannot overflow the stack. Values that share their parts
//! have exponentially many paths, so neither follows them all.

use classfile::BasicType;
use hashbrown::HashSet;
use jit::abi::{ClassFlags, HEADER_SIZE, Leaf};
use smallvec::SmallVec;

use crate::heap::Obj;
use crate::thread::Thread;

/// The hash stops after this many nested values, and `==` starts to remember the pairs that it has compared.
const FEW_VALUES: usize = 1024;

fn leaves(value: Obj) -> impl Iterator<Item = (BasicType, u64)> {
    let layout = value.class().value.iter().flat_map(|layout| &layout.leaves);
    layout.map(move |&Leaf { offset, ty }| (ty, value.at(HEADER_SIZE + offset).load_bits(ty)))
}

/// Two different objects that `==` must look inside.
#[inline(always)]
fn values_of_one_class(left: u64, right: u64) -> Option<(Obj, Obj)> {
    let pair = Obj::from_bits(left).zip(Obj::from_bits(right));
    pair.filter(|(left, right)| left.class_id() == right.class_id() && left.has(ClassFlags::VALUE))
}

/// Java's `==` on references, as registers hold them. Reaches no safepoint.
#[inline(always)]
pub fn same(left: u64, right: u64) -> bool {
    left == right || super::any_loaded() && values_of_one_class(left, right).is_some_and(same_fields)
}

#[inline(never)]
fn same_fields(pair: (Obj, Obj)) -> bool {
    let mut pending = SmallVec::<_, 8>::from([pair]);
    let (mut count, mut compared) = (0, None);
    while let Some((left, right)) = pending.pop() {
        count += 1;
        if count > FEW_VALUES && !compared.get_or_insert_with(HashSet::new).insert((left, right)) {
            continue;
        }
        for ((ty, left), (_, right)) in leaves(left).zip(leaves(right)).filter(|(left, right)| left != right) {
            match (ty == BasicType::Ref).then(|| values_of_one_class(left, right)).flatten() {
                Some(pair) => pending.push(pair),
                None => return false,
            }
        }
    }
    true
}

/// Fails as [`Thread::try_identity_hash`] does.
pub fn hash(thread: &Thread, value: Obj) -> Result<i32, Obj> {
    let mut hash = 0u64;
    let mut mix = |bits: u64| hash = (hash.rotate_left(26) ^ bits).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mut pending = SmallVec::<_, 8>::from([value]);
    for _ in 0..FEW_VALUES {
        let Some(value) = pending.pop() else { break };
        mix(value.class_id().0.into());
        for (ty, bits) in leaves(value) {
            match Obj::from_bits(bits).filter(|_| ty == BasicType::Ref) {
                Some(nested) if nested.has(ClassFlags::VALUE) => pending.push(nested),
                Some(object) => mix(thread.try_identity_hash(object)? as u64),
                None => mix(bits),
            }
        }
    }
    Ok((hash >> 33) as i32)
}
