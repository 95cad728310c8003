//! Machine code as text.

use std::fmt::Write;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

/// One line for each instruction, with its address. `note` may comment on the instruction that ends at an offset.
pub fn disassemble(instructions: &[u8], address: u32, note: impl Fn(u32) -> Option<String>) -> String {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_space_after_operand_separator(true);
    let mut text = String::new();
    for instruction in Decoder::with_ip(64, instructions, address.into(), DecoderOptions::NONE) {
        let _ = write!(text, "{:#x}  ", instruction.ip());
        formatter.format(&instruction, &mut text);
        if let Some(note) = note(instruction.next_ip() as u32 - address) {
            let _ = write!(text, "    ; {note}");
        }
        text.push('\n');
    }
    text
}
