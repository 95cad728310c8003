//! Machine code as text.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

/// Each instruction of the code at `address`, with its offsets.
pub fn disassemble(code: &[u8], address: u32) -> impl Iterator<Item = (Range<u32>, String)> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_space_after_operand_separator(true);
    Decoder::with_ip(64, code, address.into(), DecoderOptions::NONE).into_iter().map(move |instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        let offset = |ip: u64| (ip - u64::from(address)) as u32;
        (offset(instruction.ip())..offset(instruction.next_ip()), text)
    })
}
