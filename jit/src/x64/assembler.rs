//! Encodes instructions whose operands are known only at run time, in their shortest forms.
//!
//! dynasm picks no short forms for such operands. Sequences with fixed operands are written with `dynasm!`, into the same
//! buffer.

use dynasmrt::{AssemblyOffset, DynasmApi};
use hashbrown::HashMap;

use super::labels::Fixup;

pub const RAX: Rm = Rm::Reg(0);
pub const RDX: Rm = Rm::Reg(2);
pub const RSP: Rm = Rm::Reg(4);
pub const SCRATCH: Rm = Rm::Reg(11);
pub const THREAD: Rm = Rm::Reg(15);
pub const FLOAT_SCRATCH: Rm = Rm::Reg(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub(super) u32);

/// A register of either file, or memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Reg(u8),
    Memory { base: Option<u8>, index: Option<(u8, u8)>, offset: i32 },
    At(Label),
}

impl Rm {
    pub fn number(self) -> u8 {
        match self {
            Self::Reg(number) => number,
            _ => unreachable!("{self:?} was constrained to be a register"),
        }
    }

    pub fn is_register(self) -> bool {
        matches!(self, Self::Reg(_))
    }

    /// The memory at an offset from this register.
    pub fn at(self, offset: usize) -> Self {
        Self::Memory { base: Some(self.number()), index: None, offset: offset as i32 }
    }

    pub fn indexed(self, index: Self, scale: u8) -> Self {
        Self::Memory { base: Some(self.number()), index: Some((index.number(), scale)), offset: 0 }
    }

    pub fn absolute(address: u32) -> Self {
        Self::Memory { base: None, index: None, offset: address as i32 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Byte,
    Word,
    Dword,
    Qword,
}

/// A condition code, by its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cc(pub(super) u8);

impl Cc {
    pub const OVERFLOW: Self = Self(0);

    pub const BELOW: Self = Self(2);

    pub const ABOVE_EQ: Self = Self(3);

    pub const EQ: Self = Self(4);

    pub const NE: Self = Self(5);

    pub const BELOW_EQ: Self = Self(6);

    pub const ABOVE: Self = Self(7);

    pub const PARITY: Self = Self(10);

    pub const LT: Self = Self(12);

    pub const GE: Self = Self(13);

    pub const LE: Self = Self(14);

    pub const GT: Self = Self(15);

    pub fn negated(self) -> Self {
        Self(self.0 ^ 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    Adc = 2,
    Sbb = 3,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Rol = 0,
    Shl = 4,
    Shr = 5,
    Sar = 7,
}

/// One-operand instructions, by their opcode extension.
#[derive(Clone, Copy, Debug)]
pub enum Unary {
    Not = 2,
    Neg = 3,
    Imul = 5,
    Idiv = 7,
}

/// The prefix, opcode map and opcode of a VEX instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Vex {
    pub prefix: Prefix,
    pub map: u8,
    pub opcode: u8,
    pub wide: bool,
    /// Whether it works on 256 bits.
    pub is_ymm: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prefix {
    None,
    P66,
    F3,
    F2,
}

impl Vex {
    pub const fn new(prefix: Prefix, map: u8, opcode: u8) -> Self {
        Self { prefix, map, opcode, wide: false, is_ymm: false }
    }

    pub const fn on_ymm(self) -> Self {
        Self { is_ymm: true, ..self }
    }

    pub fn sized(self, size: Size) -> Self {
        Self { wide: size == Size::Qword, ..self }
    }
}

#[derive(Default)]
pub struct Assembler {
    /// Without the fixups.
    pub(super) bytes: Vec<u8>,
    pub(super) fixups: Vec<(u32, Fixup)>,
    /// The bytes and the fixups before each.
    pub(super) labels: Vec<(u32, u32)>,
    pub(super) constants: Vec<(u64, Label)>,
    pub(super) constant_labels: HashMap<u64, Label>,
    pub(super) wide_constants: Vec<([u64; 2], Label)>,
}

impl Assembler {
    fn modrm(&mut self, reg: u8, rm: Rm, immediate_bytes: i32) {
        let reg = (reg & 7) << 3;
        match rm {
            Rm::Reg(number) => self.bytes.push(0xc0 | reg | number & 7),
            Rm::At(target) => {
                self.bytes.push(reg | 5);
                self.fixup(Fixup::Distance { target, origin: None, bias: immediate_bytes });
            }
            Rm::Memory { base, index, offset } => {
                let mode = match base {
                    None => 0,
                    Some(base) if offset == 0 && base & 7 != 5 => 0,
                    Some(_) if i8::try_from(offset).is_ok() => 0x40,
                    Some(_) => 0x80,
                };
                match (base, index) {
                    (Some(base), None) if base & 7 != 4 => self.bytes.push(mode | reg | base & 7),
                    _ => {
                        let index =
                            index.map_or(4 << 3, |(index, scale)| (scale.ilog2() as u8) << 6 | (index & 7) << 3);
                        self.bytes.extend([mode | reg | 4, index | base.map_or(5, |base| base & 7)]);
                    }
                }
                if mode == 0x40 {
                    self.bytes.push(offset as u8);
                } else if mode == 0x80 || base.is_none() {
                    self.bytes.extend(offset.to_le_bytes());
                }
            }
        }
    }

    /// The R, X and B bits.
    fn extensions(reg: u8, rm: Rm) -> u8 {
        let (index, base) = match rm {
            Rm::Reg(number) => (0, number),
            Rm::Memory { base, index, .. } => (index.map_or(0, |index| index.0), base.unwrap_or(0)),
            Rm::At(_) => (0, 0),
        };
        (reg >> 3) << 2 | (index >> 3) << 1 | base >> 3
    }

    /// A legacy instruction. `Size::Byte` only says that a byte register may be named.
    fn encode(&mut self, size: Size, opcode: &[u8], reg: u8, rm: Rm, immediate: &[u8]) {
        if size == Size::Word {
            self.bytes.push(0x66);
        }
        let rex = u8::from(size == Size::Qword) << 3 | Self::extensions(reg, rm);
        if rex != 0 || (size == Size::Byte && (reg >= 4 || matches!(rm, Rm::Reg(4..)))) {
            self.bytes.push(0x40 | rex);
        }
        self.bytes.extend_from_slice(opcode);
        self.modrm(reg, rm, immediate.len() as i32);
        self.bytes.extend_from_slice(immediate);
    }

    pub fn op(&mut self, size: Size, opcode: &[u8], reg: Rm, rm: Rm) {
        self.encode(size, opcode, reg.number(), rm, &[]);
    }

    /// `second` is the operand in the prefix, if the instruction has one.
    pub fn vex(&mut self, vex: Vex, reg: Rm, second: Option<Rm>, rm: Rm, immediate: &[u8]) {
        let extensions = Self::extensions(reg.number(), rm);
        let tail = (!second.map_or(0, Rm::number) & 15) << 3 | u8::from(vex.is_ymm) << 2 | vex.prefix as u8;
        if extensions & 3 == 0 && vex.map == 1 && !vex.wide {
            self.bytes.extend([0xc5, (!extensions & 4) << 5 | tail, vex.opcode]);
        } else {
            self.bytes.extend([0xc4, (!extensions & 7) << 5 | vex.map, u8::from(vex.wide) << 7 | tail, vex.opcode]);
        }
        self.modrm(reg.number(), rm, immediate.len() as i32);
        self.bytes.extend_from_slice(immediate);
    }

    /// Either operand may be memory.
    pub fn mov(&mut self, size: Size, to: Rm, from: Rm) {
        let full = u8::from(size != Size::Byte);
        if to.is_register() { self.op(size, &[0x8a | full], to, from) } else { self.op(size, &[0x88 | full], from, to) }
    }

    /// Leaves the flags alone.
    pub fn mov_immediate(&mut self, to: Rm, bits: u64) {
        let number = to.number();
        if let Ok(bits) = u32::try_from(bits) {
            self.bytes.extend((number >= 8).then_some(0x41));
            self.bytes.push(0xb8 | number & 7);
            self.bytes.extend(bits.to_le_bytes());
        } else if let Ok(signed) = i32::try_from(bits as i64) {
            self.store_immediate(Size::Qword, to, signed);
        } else {
            self.bytes.extend([0x48 | number >> 3, 0xb8 | number & 7]);
            self.bytes.extend(bits.to_le_bytes());
        }
    }

    fn with_immediate(&mut self, size: Size, opcode: u8, extension: u8, rm: Rm, immediate: i32) {
        let length = match size {
            Size::Byte => 1,
            Size::Word => 2,
            Size::Dword | Size::Qword => 4,
        };
        self.encode(size, &[opcode | u8::from(size != Size::Byte)], extension, rm, &immediate.to_le_bytes()[..length]);
    }

    pub fn store_immediate(&mut self, size: Size, to: Rm, immediate: i32) {
        self.with_immediate(size, 0xc6, 0, to, immediate);
    }

    pub fn zero(&mut self, register: Rm) {
        self.alu(Alu::Xor, Size::Dword, register, register);
    }

    pub fn lea(&mut self, size: Size, to: Rm, address: Rm) {
        self.op(size, &[0x8d], to, address);
    }

    /// Widens a byte or word to 32 bits, or a signed dword to 64.
    pub fn extend_from(&mut self, from: Size, is_signed: bool, to: Rm, source: Rm) {
        let opcode = if is_signed { 0xbe } else { 0xb6 };
        match from {
            Size::Byte => {
                self.op(if source.is_register() { Size::Byte } else { Size::Dword }, &[0x0f, opcode], to, source)
            }
            Size::Word => self.op(Size::Dword, &[0x0f, opcode | 1], to, source),
            _ => self.op(Size::Qword, &[0x63], to, source),
        }
    }

    /// Either operand may be memory.
    pub fn alu(&mut self, op: Alu, size: Size, left: Rm, right: Rm) {
        let opcode = (op as u8) << 3 | 1;
        if left.is_register() {
            self.op(size, &[opcode | 2], left, right)
        } else {
            self.op(size, &[opcode], right, left)
        }
    }

    pub fn alu_immediate(&mut self, op: Alu, size: Size, left: Rm, immediate: i32) {
        match i8::try_from(immediate) {
            Ok(short) if size != Size::Byte => self.encode(size, &[0x83], op as u8, left, &[short as u8]),
            _ => self.with_immediate(size, 0x80, op as u8, left, immediate),
        }
    }

    pub fn test(&mut self, size: Size, left: Rm, register: Rm) {
        self.op(size, &[0x85], register, left);
    }

    /// Sets only the zero flag dependably.
    pub fn test_bits(&mut self, size: Size, left: Rm, mask: i32) {
        self.with_immediate(if u8::try_from(mask).is_ok() { Size::Byte } else { size }, 0xf6, 0, left, mask);
    }

    pub fn unary(&mut self, op: Unary, size: Size, operand: Rm) {
        self.encode(size, &[0xf7], op as u8, operand, &[]);
    }

    pub fn multiply(&mut self, size: Size, to: Rm, by: Rm) {
        self.op(size, &[0x0f, 0xaf], to, by);
    }

    pub fn multiply_immediate(&mut self, size: Size, to: Rm, from: Rm, by: i32) {
        match i8::try_from(by) {
            Ok(short) => self.encode(size, &[0x6b], to.number(), from, &[short as u8]),
            Err(_) => self.encode(size, &[0x69], to.number(), from, &by.to_le_bytes()),
        }
    }

    pub fn shift(&mut self, op: Shift, size: Size, operand: Rm, distance: u32) {
        self.encode(size, &[0xc1], op as u8, operand, &[distance as u8]);
    }

    pub fn shift_by_cl(&mut self, op: Shift, size: Size, operand: Rm) {
        self.encode(size, &[0xd3], op as u8, operand, &[]);
    }

    pub fn rotate_right(&mut self, size: Size, to: Rm, from: Rm, distance: u32) {
        self.vex(Vex::new(Prefix::F2, 3, 0xf0).sized(size), to, None, from, &[distance as u8]);
    }

    pub fn swap_bytes(&mut self, size: Size, register: Rm) {
        let rex = u8::from(size == Size::Qword) << 3 | register.number() >> 3;
        self.bytes.extend([0x40 | rex, 0x0f, 0xc8 | register.number() & 7]);
    }

    /// `popcnt`, `tzcnt` or `lzcnt`.
    pub fn count_bits(&mut self, opcode: u8, size: Size, to: Rm, from: Rm) {
        self.bytes.push(0xf3);
        self.op(size, &[0x0f, opcode], to, from);
    }

    pub fn set_if(&mut self, condition: Cc, to: Rm) {
        self.encode(Size::Byte, &[0x0f, 0x90 | condition.0], 0, to, &[]);
    }

    pub fn move_if(&mut self, condition: Cc, size: Size, to: Rm, from: Rm) {
        self.op(size, &[0x0f, 0x40 | condition.0], to, from);
    }

    pub fn locked_compare_exchange(&mut self, size: Size, memory: Rm, new: Rm) {
        self.bytes.push(0xf0);
        self.op(size, &[0x0f, 0xb1], new, memory);
    }

    pub fn locked_exchange_add(&mut self, size: Size, memory: Rm, register: Rm) {
        self.bytes.push(0xf0);
        self.op(size, &[0x0f, 0xc1], register, memory);
    }

    pub fn exchange(&mut self, size: Size, memory: Rm, register: Rm) {
        self.op(size, &[0x87], register, memory);
    }

    /// Copies a float or a double between any two places but two in memory.
    pub fn mov_float(&mut self, size: Size, to: Rm, from: Rm) {
        let prefix = if size == Size::Qword { Prefix::F2 } else { Prefix::F3 };
        match (to.is_register(), from.is_register()) {
            (true, true) => self.vex(Vex::new(Prefix::None, 1, 0x28), to, None, from, &[]),
            (true, false) => self.vex(Vex::new(prefix, 1, 0x10), to, None, from, &[]),
            (false, _) => self.vex(Vex::new(prefix, 1, 0x11), from, None, to, &[]),
        }
    }

    /// The same for two that are side by side, each of `size`.
    pub fn mov_pair(&mut self, size: Size, to: Rm, from: Rm) {
        match (size, to.is_register()) {
            (Size::Qword, true) => self.vex(Vex::new(Prefix::None, 1, 0x10), to, None, from, &[]),
            (Size::Qword, false) => self.vex(Vex::new(Prefix::None, 1, 0x11), from, None, to, &[]),
            _ => self.mov_float(Size::Qword, to, from),
        }
    }

    pub fn zero_float(&mut self, register: Rm) {
        self.vex(Vex::new(Prefix::None, 1, 0x57), register, Some(register), register, &[]);
    }
}

impl Extend<u8> for Assembler {
    fn extend<T: IntoIterator<Item = u8>>(&mut self, bytes: T) {
        self.bytes.extend(bytes);
    }
}

impl<'a> Extend<&'a u8> for Assembler {
    fn extend<T: IntoIterator<Item = &'a u8>>(&mut self, bytes: T) {
        self.bytes.extend(bytes);
    }
}

impl DynasmApi for Assembler {
    fn offset(&self) -> AssemblyOffset {
        AssemblyOffset(self.bytes.len())
    }

    fn push(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    fn align(&mut self, alignment: usize, _: u8) {
        self.align_to(alignment as u32);
    }
}
