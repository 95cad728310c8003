//! Machine code as text.

/// One line for each instruction, with its address. `note` may comment on the instruction that ends at an offset.
pub fn disassemble(instructions: &[u8], address: u32, note: impl Fn(u32) -> Option<String>) -> String {
    let line = |(offsets, text): (std::ops::Range<u32>, String)| {
        let note = note(offsets.end).map(|note| format!("    ; {note}")).unwrap_or_default();
        format!("{:#x}  {text}{note}\n", address + offsets.start)
    };
    report::disassemble(instructions, address).map(line).collect()
}
