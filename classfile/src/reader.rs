//! Big-endian reading that gives `None` past the end.

use crate::PoolIndex;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reader<'a> {
    pub rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(*first)
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn i32(&mut self) -> Option<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn index(&mut self) -> Option<PoolIndex> {
        self.u16().map(PoolIndex)
    }

    /// A count, then that many rows of `N` 16-bit columns.
    pub fn table<const N: usize>(&mut self) -> Option<Table<'a, N>> {
        let count = self.u16()?;
        self.rows(count)
    }

    pub fn rows<const N: usize>(&mut self, count: u16) -> Option<Table<'a, N>> {
        self.take(usize::from(count) * N * 2).map(Table)
    }

    /// An attribute's name and contents.
    pub fn attribute(&mut self) -> Option<(PoolIndex, &'a [u8])> {
        let name = self.index()?;
        let length = self.u32()?;
        Some((name, self.take(length as usize)?))
    }
}

/// Rows of `N` 16-bit columns.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Table<'a, const N: usize>(&'a [u8]);

impl<'a, const N: usize> Table<'a, N> {
    /// The table that an attribute holds; empty if the attribute is absent or cut short.
    pub fn of(attribute: Option<&'a [u8]>) -> Self {
        attribute.and_then(|bytes| Reader::new(bytes).table()).unwrap_or_default()
    }

    pub fn rows(self) -> impl ExactSizeIterator<Item = [u16; N]> + Clone + use<'a, N> {
        let columns = |row: &[u8]| std::array::from_fn(|at| u16::from_be_bytes([row[2 * at], row[2 * at + 1]]));
        self.0.chunks_exact(N * 2).map(columns)
    }
}

impl<'a> Table<'a, 1> {
    pub fn indices(self) -> impl ExactSizeIterator<Item = PoolIndex> + Clone + use<'a> {
        self.rows().map(|[index]| PoolIndex(index))
    }
}
