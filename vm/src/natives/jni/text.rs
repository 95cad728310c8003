//! JNI's strings, and its modified UTF-8.

use std::ffi::CStr;

use super::objects::{checked_range, copy_out};
use crate::heap::{Address, Handle, Obj};
use crate::natives::bind::{Env, arguments};
use crate::{Result, strings};

const OUT_OF_BOUNDS: &str = "java/lang/StringIndexOutOfBoundsException";

/// A C string. `None` for a null pointer.
pub struct Text(pub Option<String>);

arguments! {
    Text = |source| Text::at(Address::take(source)?);
}

impl Text {
    pub fn at(address: Address) -> Text {
        Text(units_at(address).map(|units| String::from_utf16_lossy(&units)))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }
}

fn units_at(address: Address) -> Option<Vec<u16>> {
    // SAFETY: C code passes null or a terminated string.
    (address.0 != 0).then(|| decode(unsafe { CStr::from_ptr(address.pointer()) }.to_bytes()))
}

/// Libraries also pass standard UTF-8, and bytes that are neither, which are taken as Latin-1.
fn decode(mut bytes: &[u8]) -> Vec<u16> {
    let mut units = Vec::with_capacity(bytes.len());
    while let Some(&first) = bytes.first() {
        let length = first.leading_ones() as usize;
        let tail = bytes.get(1..length).filter(|tail| (2..=4).contains(&length) && tail.iter().all(|it| it >> 6 == 2));
        let add = |code: u32, byte: &u8| code << 6 | u32::from(byte & 0x3f);
        let code = tail.map_or(first.into(), |tail| tail.iter().fold(u32::from(first) & 0x7f >> length, add));
        match char::from_u32(code) {
            Some(character) => units.extend_from_slice(character.encode_utf16(&mut [0; 2])),
            None => units.push(code as u16),
        }
        bytes = &bytes[1 + tail.map_or(0, <[u8]>::len)..];
    }
    units
}

/// With the terminating zero.
fn encode(units: &[u16]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(units.len() + 1);
    for &unit in units {
        let continuation = |shift: u32| 0x80 | (unit >> shift) as u8 & 0x3f;
        match unit {
            1..0x80 => bytes.push(unit as u8),
            0 | 0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, continuation(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, continuation(6), continuation(0)]),
        }
    }
    bytes.push(0);
    bytes
}

pub fn new_string(thread: Env, units: Address, length: i32) -> Result<Handle> {
    strings::from_utf16(thread, if length > 0 { units.slice(length as usize) } else { &[] })
}

pub fn new_string_utf(thread: Env, text: Address) -> Result<Option<Handle>> {
    units_at(text).map(|units| strings::from_utf16(thread, &units)).transpose()
}

pub fn utf_length(string: Obj) -> usize {
    encode(&strings::to_utf16(string)).len() - 1
}

pub fn chars(string: Obj, is_copy: Address) -> usize {
    copy_out(&[&strings::to_utf16(string)[..], &[0]].concat(), is_copy)
}

pub fn utf_chars(string: Obj, is_copy: Address) -> usize {
    copy_out(&encode(&strings::to_utf16(string)), is_copy)
}

fn units_in(thread: Env, string: Obj, start: i32, length: i32) -> Result<Vec<u16>> {
    let range = checked_range(strings::length(string), start, length);
    Ok(strings::utf16_range(string, range.ok_or_else(|| thread.throw_with(OUT_OF_BOUNDS, None))?))
}

pub fn region(thread: Env, string: Obj, start: i32, length: i32, buffer: Address) -> Result<()> {
    let units = units_in(thread, string, start, length)?;
    if !units.is_empty() {
        buffer.slice(units.len()).copy_from_slice(&units);
    }
    Ok(())
}

pub fn utf_region(thread: Env, string: Obj, start: i32, length: i32, buffer: Address) -> Result<()> {
    let bytes = encode(&units_in(thread, string, start, length)?);
    if buffer.0 != 0 {
        buffer.slice(bytes.len()).copy_from_slice(&bytes);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_unit_survives_a_round_trip_without_a_zero_byte() {
        let units: Vec<u16> = (0..=u16::MAX).collect();
        let bytes = encode(&units);
        assert_eq!(decode(CStr::from_bytes_with_nul(&bytes).unwrap().to_bytes()), units);
    }

    #[test]
    fn standard_and_broken_utf8_are_decoded_too() {
        assert_eq!(String::from_utf16(&decode(b"\xf0\x9f\x98\x80 \xe9 \xe2\x82")).unwrap(), "😀 é â\u{82}");
    }
}
