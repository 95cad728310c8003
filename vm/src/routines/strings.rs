//! Comparing, searching and recoding the bytes of strings.

use memchr::memmem::find;

use super::arrays::common_prefix;
use super::{Routine, count_while, part, routines};
use crate::heap::Obj;

pub(super) fn of(class: &str) -> Option<&'static [Routine]> {
    Some(match class {
        "java/lang/String" => routines! {
            Writes "intern" "()Ljava/lang/String;" |this: Obj| Some(crate::strings::intern(this));
        },
        "java/lang/StringLatin1" => routines! {
            Reads "equals" "([B[B)Z" |left: Obj, right: Obj| Some(are_equal(bytes(left), bytes(right)));
            Reads "compareTo" "([B[B)I" |left: Obj, right: Obj| {
                Some(compare_at(bytes(left), bytes(right), common_prefix(bytes(left), bytes(right))))
            };
            Reads "indexOfChar" "([BIII)I" |text: Obj, unit: i32, from: usize, end: usize| {
                Some(index(from, memchr::memchr(u8::try_from(unit).ok()?, bytes(text).get(from..end)?)))
            };
            Reads "indexOf" "([B[B)I" |text: Obj, wanted: Obj| Some(index(0, find(bytes(text), bytes(wanted))));
            Reads "indexOf" "([BI[BII)I" |text: Obj, end: usize, wanted: Obj, length: usize, from: usize| {
                Some(index(from, find(bytes(text).get(from..end)?, bytes(wanted).get(..length)?)))
            };
            Writes "inflate" "([BI[CII)V" |from: Obj, start: usize, to: Obj, at: usize, length: usize| {
                widen(part(from, start, length)?, part(to, at, length)?)
            };
            Writes "inflate" "([BI[BII)V" |from: Obj, start: usize, to: Obj, at: usize, length: usize| {
                widen(part(from, start, length)?, part(to, at, length)?)
            };
        },
        "java/lang/StringUTF16" => routines! {
            Writes "compress" "([CI[BII)I" |from: Obj, start: usize, to: Obj, at: usize, length: usize| {
                narrow(part(from, start, length)?, part(to, at, length)?, 0xff)
            };
            Writes "compress" "([BI[BII)I" |from: Obj, start: usize, to: Obj, at: usize, length: usize| {
                narrow(part(from, start, length)?, part(to, at, length)?, 0xff)
            };
            Writes "getChars" "([BII[CI)V" |from: Obj, start: usize, end: usize, to: Obj, at: usize| {
                let from = from.elements::<u16>().get(start..end)?;
                part(to, at, from.len()).map(|to| to.copy_from_slice(from))
            };
            Reads "compareTo" "([B[B)I" |left: Obj, right: Obj| {
                let same = common_prefix(bytes(left), bytes(right)) / 2;
                Some(compare_at::<u16>(left.elements(), right.elements(), same))
            };
            Reads "indexOfUnsafe" "([BI[BII)I" |text: Obj, end: usize, wanted: Obj, length: usize, from: usize| {
                Some(index(from, find_units(text.elements().get(from..end)?, part::<u16>(wanted, 0, length)?)))
            };
            Reads "indexOfLatin1Unsafe" "([BI[BII)I" |text: Obj, end: usize, wanted: Obj, length: usize, from: usize| {
                Some(index(from, find_units(text.elements().get(from..end)?, part::<u8>(wanted, 0, length)?)))
            };
            Reads "indexOfChar" "([BIII)I" |text: Obj, unit: i32, from: usize, end: usize| {
                let (unit, text) = (u16::try_from(unit).ok()?, text.elements::<u16>().get(from..end)?);
                Some(index(from, Some(count_while(text, |other| other != unit)).filter(|&at| at < text.len())))
            };
        },
        "java/lang/StringCoding" => routines! {
            Reads "countPositives" "([BII)I" |text: Obj, start: usize, length: usize| {
                Some(count_while(part(text, start, length)?, |byte: i8| byte >= 0) as i32)
            };
            Writes "implEncodeAsciiArray" "([CI[BII)I" |from: Obj, start: usize, to: Obj, at: usize, length: usize| {
                narrow(part(from, start, length)?, part(to, at, length)?, 0x7f)
            };
            Writes "implEncodeISOArray" "([BI[BII)I" |from: Obj, start: usize, to: Obj, at: usize, length: usize| {
                narrow(part(from, start, length)?, part(to, at, length)?, 0xff)
            };
        },
        "sun/nio/cs/ISO_8859_1$Encoder" => routines! {
            Writes "implEncodeISOArray" "([CI[BII)I" |from: Obj, start: usize, to: Obj, at: usize, length: usize| {
                narrow(part(from, start, length)?, part(to, at, length)?, 0xff)
            };
        },
        _ => return None,
    })
}

#[inline(always)]
fn bytes<'a>(array: Obj) -> &'a [u8] {
    array.at(jit::abi::ARRAY_BASE).slice(array.length())
}

fn index(from: usize, found: Option<usize>) -> i32 {
    found.map_or(-1, |offset| (from + offset) as i32)
}

#[inline(always)]
fn are_equal(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len() && if left.len() <= 32 { common_prefix(left, right) == left.len() } else { left == right }
}

/// `compareTo`, for texts that are equal before `at`.
#[inline(always)]
fn compare_at<T: Copy + Into<i32>>(left: &[T], right: &[T], at: usize) -> i32 {
    match left.get(at).zip(right.get(at)) {
        Some((&left, &right)) => left.into() - right.into(),
        None => left.len() as i32 - right.len() as i32,
    }
}

/// Looks for the first and the last unit of `wanted` in many places at once, and for the rest only where both are.
#[inline(always)]
fn find_units<T: Copy + Into<u16>>(text: &[u16], wanted: &[T]) -> Option<usize> {
    const CHUNK: usize = 32;
    let (first, last) = ((*wanted.first()?).into(), (*wanted.last()?).into());
    let (starts, ends) = (&text[..=text.len().checked_sub(wanted.len())?], &text[wanted.len() - 1..]);
    let is_at = |&at: &usize| text[at..].iter().zip(wanted).all(|(&unit, &wanted)| unit == wanted.into());
    let chunks = starts.as_chunks::<CHUNK>().0.iter().zip(ends.as_chunks::<CHUNK>().0);
    for (at, (starts, ends)) in (0..).step_by(CHUNK).zip(chunks) {
        let may_hold = (0..CHUNK).fold(false, |any, lane| any | (starts[lane] == first) & (ends[lane] == last));
        if may_hold && let Some(found) = (at..at + CHUNK).find(is_at) {
            return Some(found);
        }
    }
    (starts.len() / CHUNK * CHUNK..starts.len()).find(is_at)
}

#[inline(always)]
fn widen(from: &[u8], to: &mut [u16]) -> Option<()> {
    to.iter_mut().zip(from).for_each(|(to, &from)| *to = from.into());
    Some(())
}

/// Copies units until one is above `largest`, and gives how many that was.
#[inline(always)]
fn narrow(from: &[u16], to: &mut [u8], largest: u16) -> Option<i32> {
    let count = count_while(from, |unit| unit <= largest);
    to.iter_mut().zip(&from[..count]).for_each(|(to, &from)| *to = from as u8);
    Some(count as i32)
}
