//! The primitives of MLIR bytecode.

use crate::error::{Result, ensure, invalid};

/// A part of the file. No count that it gives exceeds its length, so none can claim much memory.
#[derive(Clone, Copy, Default)]
pub struct Reader<'a> {
    rest: &'a [u8],
    /// Of `rest` in the file.
    offset: usize,
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { rest: file, offset: 0 }
    }

    pub fn rest(self) -> &'a [u8] {
        self.rest
    }

    pub fn is_empty(self) -> bool {
        self.rest.is_empty()
    }

    /// Splits off the next `length` bytes.
    pub fn take(&mut self, length: usize) -> Result<Self> {
        let offset = self.offset;
        let (taken, rest) = self.rest.split_at_checked(length).ok_or_else(|| {
            invalid!(
                "the bytecode is cut short or corrupt: {length} bytes are missing at byte {offset}"
            )
        })?;
        *self = Self { rest, offset: offset + length };
        Ok(Self { rest: taken, offset })
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?.rest[0])
    }

    /// The trailing zeros of the first byte say how many more there are.
    pub fn varint(&mut self) -> Result<u64> {
        let first = self.byte()?;
        if first & 1 == 1 {
            return Ok((first >> 1).into());
        }
        let (more, mut bytes) = (first.trailing_zeros() as usize, [0; 8]);
        bytes[..more].copy_from_slice(self.take(more)?.rest);
        let high = u64::from_le_bytes(bytes);
        Ok(if more == 8 { high } else { (high << 8 | u64::from(first)) >> (more + 1) })
    }

    pub fn signed(&mut self) -> Result<i64> {
        let zigzag = self.varint()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    pub fn index(&mut self) -> Result<usize> {
        Ok(self.varint()?.try_into().unwrap_or(usize::MAX))
    }

    /// A number with a flag in its lowest bit.
    pub fn flagged(&mut self) -> Result<(usize, bool)> {
        let value = self.index()?;
        Ok((value >> 1, value & 1 == 1))
    }

    /// The number of items that follow, each of at least a byte.
    pub fn count(&mut self) -> Result<usize> {
        let (offset, count) = (self.offset, self.index()?);
        ensure!(
            count <= self.rest.len(),
            "the bytecode is corrupt: byte {offset} counts {count} items"
        );
        Ok(count)
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    pub fn blob(&mut self) -> Result<Self> {
        let length = self.index()?;
        self.take(length)
    }

    pub fn until_nul(&mut self) -> Result<&'a [u8]> {
        let text = self.take(memchr::memchr(0, self.rest).unwrap_or(self.rest.len()))?;
        self.byte().map(|_| text.rest)
    }

    pub fn align(&mut self, alignment: usize) -> Result<()> {
        let aligned = self.offset.checked_next_multiple_of(alignment);
        let aligned =
            aligned.ok_or_else(|| invalid!("the bytecode has an alignment of {alignment}"))?;
        self.take(aligned - self.offset).map(drop)
    }

    /// A section's id and contents.
    pub fn section(&mut self) -> Result<(u8, Self)> {
        let (id, length) = (self.byte()?, self.index()?);
        if id & 0x80 != 0 {
            let alignment = self.index()?;
            self.align(alignment)?;
        }
        Ok((id & 0x7f, self.take(length)?))
    }

    /// Reads an index into `table`, which holds `what`.
    pub fn pick<'t, T>(&mut self, table: &'t [T], what: &str) -> Result<&'t T> {
        pick(table, self.index()?, what)
    }
}

pub fn pick<'t, T>(table: &'t [T], index: usize, what: &str) -> Result<&'t T> {
    table
        .get(index)
        .ok_or_else(|| invalid!("the bytecode is corrupt: it has no {what} number {index}"))
}
