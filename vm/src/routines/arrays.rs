//! Hashing, comparing and copying arrays.

use jit::abi::ClassFlags;

use super::{Routine, part, raw, routines};
use crate::class::Class;
use crate::heap::Obj;
use crate::thread::Thread;

pub(super) fn of(class: &str) -> Option<&'static [Routine]> {
    Some(match class {
        "jdk/internal/util/ArraysSupport" => routines! {
            Reads "vectorizedHashCode" "(Ljava/lang/Object;IIII)I"
            |array: Obj, start: usize, length: usize, initial: i32, ty: i32| {
                // The JVM's numbers for the types of `newarray`; `boolean` stands for unsigned bytes.
                Some(match ty {
                    4 => hash::<u8>(initial, part(array, start, length)?),
                    5 => hash::<u16>(initial, part(array, start, length)?),
                    8 => hash::<i8>(initial, part(array, start, length)?),
                    9 => hash::<i16>(initial, part(array, start, length)?),
                    10 => hash::<i32>(initial, part(array, start, length)?),
                    _ => return None,
                })
            };
            // Gives the index of the first difference, or the complement of how many are left unchecked: none.
            Reads "vectorizedMismatch" "(Ljava/lang/Object;JLjava/lang/Object;JII)I"
            |left: u64, left_offset: u64, right: u64, right_offset: u64, length: usize, shift: usize| {
                let bytes = |base, offset| &*raw(base, offset).slice(length << shift);
                let equal = common_prefix(bytes(left, left_offset), bytes(right, right_offset)) >> shift;
                Some(if equal == length { !0 } else { equal as i32 })
            };
        },
        "java/util/Arrays" => routines! {
            Reads "copyOf" "([Ljava/lang/Object;ILjava/lang/Class;)[Ljava/lang/Object;"
            |array: Obj, length: i32, class: Obj| copy_range(array, 0, length, class);
            Reads "copyOfRange" "([Ljava/lang/Object;IILjava/lang/Class;)[Ljava/lang/Object;"
            |array: Obj, from: i32, to: i32, class: Obj| {
                copy_range(array, from, to.checked_sub(from)?, class)
            };
        },
        "java/lang/reflect/Array" => routines! {
            Reads "newArray" "(Ljava/lang/Class;I)Ljava/lang/Object;" |element: Obj, length: i32| {
                Thread::current()?.allocate_array_from_buffer(Class::from_mirror(element).existing_array_class()?.id, length)
            };
            Reads "getLength" "(Ljava/lang/Object;)I" |array: Obj| array.has(ClassFlags::ARRAY).then(|| array.length() as i32);
        },
        _ => return None,
    })
}

/// `31 * hash + item` over the items, as several sums that are independent until the end.
#[inline(always)]
fn hash<T: Copy + Into<i32>>(initial: i32, items: &[T]) -> i32 {
    const LANES: usize = 32;
    const POWERS: [i32; LANES] = {
        let (mut powers, mut lane) = ([0; LANES], 0);
        while lane < LANES {
            powers[lane] = 31i32.wrapping_pow((LANES - 1 - lane) as u32);
            lane += 1;
        }
        powers
    };
    let (chunks, rest) = items.as_chunks::<LANES>();
    let mut hash = initial;
    if !chunks.is_empty() {
        let step = POWERS[0].wrapping_mul(31);
        let mut sums = [0i32; LANES];
        for chunk in chunks {
            sums = std::array::from_fn(|lane| sums[lane].wrapping_mul(step).wrapping_add(chunk[lane].into()));
        }
        let initial = initial.wrapping_mul(step.wrapping_pow(chunks.len() as u32));
        // Kept apart from the loop, which is otherwise not vectorized.
        let sums = std::hint::black_box(sums);
        hash = sums.iter().zip(POWERS).fold(initial, |hash, (sum, power)| hash.wrapping_add(sum.wrapping_mul(power)));
    }
    rest.iter().fold(hash, |hash, &item| hash.wrapping_mul(31).wrapping_add(item.into()))
}

#[inline(always)]
pub(super) fn common_prefix(left: &[u8], right: &[u8]) -> usize {
    #[inline(always)]
    fn skip<const N: usize>(left: &[u8], right: &[u8], mut same: usize) -> usize {
        for (left, right) in left[same..].as_chunks::<N>().0.iter().zip(right[same..].as_chunks::<N>().0) {
            if left != right {
                break;
            }
            same += N;
        }
        same
    }
    skip::<1>(left, right, skip::<8>(left, right, skip::<64>(left, right, 0)))
}

/// `Arrays.copyOfRange`.
#[inline(always)]
fn copy_range(array: Obj, start: i32, length: i32, mirror: Obj) -> Option<Obj> {
    crate::arrays::try_copy_of(Thread::current()?, array, start, length, Class::from_mirror(mirror))
}
