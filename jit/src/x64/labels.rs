//! Labels, jumps and constants, whose distances are settled last. Jumps are relaxed to their shortest forms.

use super::assembler::{Assembler, Cc, Label, Rm};

/// Something whose length or contents depend on where labels end up.
#[derive(Clone, Copy)]
pub(super) enum Fixup {
    Jump {
        condition: Option<Cc>,
        target: Label,
        is_long: bool,
    },
    Align(u32),
    /// Four bytes: the distance to `target` from `origin`, or else from `bias` bytes after the field.
    Distance {
        target: Label,
        origin: Option<Label>,
        bias: i32,
    },
    /// Four bytes that the linker makes relative.
    Absolute(u32),
}

pub struct Assembled {
    pub code: Vec<u8>,
    pub relocations: Vec<u32>,
    labels: Vec<u32>,
}

impl Assembled {
    pub fn offset(&self, label: Label) -> u32 {
        self.labels[label.0 as usize]
    }
}

impl Assembler {
    pub fn label(&mut self) -> Label {
        self.labels.push((u32::MAX, 0));
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = (self.bytes.len() as u32, self.fixups.len() as u32);
    }

    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    pub(super) fn fixup(&mut self, fixup: Fixup) {
        self.fixups.push((self.bytes.len() as u32, fixup));
    }

    pub fn align_to(&mut self, boundary: u32) {
        self.fixup(Fixup::Align(boundary));
    }

    pub fn jump(&mut self, target: Label) {
        self.fixup(Fixup::Jump { condition: None, target, is_long: false });
    }

    pub fn jump_if(&mut self, condition: Cc, target: Label) {
        self.fixup(Fixup::Jump { condition: Some(condition), target, is_long: false });
    }

    pub fn call_address(&mut self, address: u32) {
        self.bytes.push(0xe8);
        self.fixup(Fixup::Absolute(address));
    }

    pub fn jump_address(&mut self, address: u32) {
        self.bytes.push(0xe9);
        self.fixup(Fixup::Absolute(address));
    }

    pub fn distance(&mut self, origin: Label, target: Label) {
        self.fixup(Fixup::Distance { target, origin: Some(origin), bias: 0 });
    }

    /// Eight bytes after the code. Sixteen can be read.
    pub fn constant(&mut self, bits: u64) -> Rm {
        Rm::At(self.constant_labels.get(&bits).copied().unwrap_or_else(|| {
            let label = self.label();
            self.constants.push((bits, label));
            self.constant_labels.insert(bits, label);
            label
        }))
    }

    /// Sixteen bytes after the code.
    pub fn wide_constant(&mut self, words: [u64; 2]) -> Rm {
        let known = self.wide_constants.iter().find(|constant| constant.0 == words).map(|constant| constant.1);
        Rm::At(known.unwrap_or_else(|| {
            let label = self.label();
            self.wide_constants.push((words, label));
            label
        }))
    }

    /// Appends the constants, and settles every distance.
    pub fn finish(mut self) -> Assembled {
        for (words, label) in std::mem::take(&mut self.wide_constants) {
            self.align_to(16);
            self.bind(label);
            self.bytes.extend(words.into_iter().flat_map(u64::to_le_bytes));
        }
        if !self.constants.is_empty() {
            self.align_to(8);
            for (bits, label) in std::mem::take(&mut self.constants) {
                self.bind(label);
                self.bytes.extend(bits.to_le_bytes());
            }
            self.bytes.extend([0; 8]);
        }
        let growth = self.relax();
        let labels: Vec<u32> =
            self.labels.iter().map(|&(at, fixups)| at.wrapping_add(growth[fixups as usize])).collect();
        let (mut code, mut relocations, mut copied) = (Vec::with_capacity(self.bytes.len() * 5 / 4), Vec::new(), 0);
        for (index, &(at, fixup)) in self.fixups.iter().enumerate() {
            code.extend_from_slice(&self.bytes[std::mem::replace(&mut copied, at as usize)..at as usize]);
            let end = at + growth[index + 1];
            let from = |origin: u32, target: Label| labels[target.0 as usize].wrapping_sub(origin).to_le_bytes();
            match fixup {
                Fixup::Jump { condition, target, is_long: false } => {
                    code.extend([condition.map_or(0xeb, |cc| 0x70 | cc.0), from(end, target)[0]]);
                }
                Fixup::Jump { condition, target, is_long: true } => {
                    code.extend(condition.map(|_| 0x0f));
                    code.push(condition.map_or(0xe9, |cc| 0x80 | cc.0));
                    code.extend(from(end, target));
                }
                Fixup::Align(_) => pad(&mut code, end as usize),
                Fixup::Distance { target, origin, bias } => {
                    code.extend(from(origin.map_or(end + bias as u32, |origin| labels[origin.0 as usize]), target));
                }
                Fixup::Absolute(address) => {
                    relocations.push(code.len() as u32);
                    code.extend(address.to_le_bytes());
                }
            }
        }
        code.extend_from_slice(&self.bytes[copied..]);
        Assembled { code, relocations, labels }
    }

    /// Lengthens jumps until all reach. Gives the total length of the fixups before each one.
    fn relax(&mut self) -> Vec<u32> {
        let mut growth = vec![0; self.fixups.len() + 1];
        loop {
            for (index, &(at, fixup)) in self.fixups.iter().enumerate() {
                growth[index + 1] = growth[index]
                    + match fixup {
                        Fixup::Jump { is_long: false, .. } => 2,
                        Fixup::Jump { condition, .. } => 5 + u32::from(condition.is_some()),
                        Fixup::Align(boundary) => (at + growth[index]).wrapping_neg() % boundary,
                        Fixup::Distance { .. } | Fixup::Absolute(_) => 4,
                    };
            }
            let mut is_settled = true;
            for (index, (at, fixup)) in self.fixups.iter_mut().enumerate() {
                if let Fixup::Jump { target, is_long: is_long @ false, .. } = fixup {
                    let (bytes, fixups) = self.labels[target.0 as usize];
                    assert_ne!(bytes, u32::MAX, "a jump's label is bound");
                    let distance = i64::from(bytes + growth[fixups as usize]) - i64::from(*at + growth[index + 1]);
                    *is_long = i8::try_from(distance).is_err();
                    is_settled &= !*is_long;
                }
            }
            if is_settled {
                return growth;
            }
        }
    }
}

/// Fills up to `end` with few no-ops.
fn pad(code: &mut Vec<u8>, end: usize) {
    const NOPS: [&[u8]; 9] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while code.len() < end {
        code.extend_from_slice(NOPS[(end - code.len()).min(NOPS.len()) - 1]);
    }
}
