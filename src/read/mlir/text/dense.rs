//! `dense<...>` and `dense_resource<...>`, and the resources at the end of the file.

use bytes::Bytes;

use super::Parser;
use super::scan::Number;
use crate::error::{Result, ensure, invalid};
use crate::read::mlir::elements::{self, Storage};
use crate::read::mlir::tree::{Attribute, Type};
use crate::tensor::{Constant, DType, Tensor, element_count};

/// A resource opens with its alignment, in four bytes.
const ALIGNMENT_DIGITS: usize = 8;

impl Parser<'_> {
    /// After `dense`. The type comes last, so a list of numbers is passed over and then read.
    pub(super) fn dense(&mut self) -> Result<(Attribute, Type)> {
        self.expect("<")?;
        if self.at("\"0x") {
            let digits = self.hex_string()?;
            let ty = self.type_after_elements()?;
            let read =
                |dtype, sizes: &[usize]| elements::constant(dtype, sizes, Storage::Hex(digits));
            return Ok((elements::attribute(&ty, read)?, ty));
        }
        let start = self.cursor;
        self.skip_to(b'>');
        let ty = self.type_after_elements()?;
        let end = std::mem::replace(&mut self.cursor, start);
        let attribute = elements::attribute(&ty, |dtype, sizes| self.literal(dtype, sizes))?;
        self.cursor = end;
        Ok((attribute, ty))
    }

    pub(super) fn dense_resource(&mut self) -> Result<(Attribute, Type)> {
        self.expect("<")?;
        let key = self.key()?;
        let ty = self.type_after_elements()?;
        let Some(digits) = self.resources.get(&key) else { return Ok((Attribute::Elided, ty)) };
        ensure!(digits.len() >= ALIGNMENT_DIGITS, "the resource {key} is too short");
        let storage = Storage::Hex(digits.slice(ALIGNMENT_DIGITS..));
        Ok((
            elements::attribute(&ty, |dtype, sizes| elements::constant(dtype, sizes, storage))?,
            ty,
        ))
    }

    /// After `{-#`: sections, which hold dialects, which hold resources.
    pub(super) fn resources(&mut self) -> Result<()> {
        self.list_until("#-}", Self::resource).map(drop)
    }

    fn resource(&mut self) -> Result<()> {
        let key = self.key()?;
        self.expect(":")?;
        if self.at("{") {
            self.nested(|parser| parser.list("{}", Self::resource))?;
        } else if self.at("\"0x") {
            let digits = self.hex_string()?;
            self.resources.insert(key, digits);
        } else {
            self.key()?;
        }
        Ok(())
    }

    fn hex_string(&mut self) -> Result<Bytes> {
        let text = self.raw_string()?;
        self.release_behind();
        Ok(self.source.slice_ref(&text["0x".len()..]))
    }

    fn type_after_elements(&mut self) -> Result<Type> {
        self.expect(">")?;
        self.expect(":")?;
        self.nested(Self::ty)
    }

    fn literal(&mut self, dtype: DType, sizes: &[usize]) -> Result<Constant> {
        let (is_empty, mut data) = (element_count(sizes)? == 0, Vec::new());
        let is_splat = !(self.at("[") || is_empty && self.at(">"));
        if is_splat {
            self.element(dtype, &mut data)?;
        } else if self.at("[") {
            self.rows(dtype, sizes, &mut data)?;
        }
        self.expect(">")?;
        match is_splat {
            true => Constant::splat(&Tensor::from_bytes(dtype, &[], data.into())?, sizes),
            false => Constant::from_bytes(dtype, sizes, data.into()),
        }
    }

    fn rows(&mut self, dtype: DType, sizes: &[usize], data: &mut Vec<u8>) -> Result<()> {
        let Some((&size, inner)) = sizes.split_first() else { return self.element(dtype, data) };
        let count = self.list("[]", |parser| parser.rows(dtype, inner, data))?.len();
        self.release_behind();
        ensure!(count == size, "a list in a constant has {count} items where its type says {size}");
        Ok(())
    }

    fn element(&mut self, dtype: DType, data: &mut Vec<u8>) -> Result<()> {
        if dtype == DType::C64 {
            return self.list("()", |parser| parser.element(DType::F32, data)).and_then(|parts| {
                ensure!(parts.len() == 2, "a complex number has {} parts", parts.len());
                Ok(())
            });
        }
        let number = match self.peek() {
            Some(b't') if self.eat_word("true") => Number::Int(1),
            Some(b'f') if self.eat_word("false") => Number::Int(0),
            _ => self.number()?,
        };
        let bytes = element_bits(dtype, number)?.to_le_bytes();
        match dtype {
            DType::I4 => data.push(((bytes[0] << 4) as i8 >> 4) as u8),
            _ => data.extend_from_slice(&bytes[..dtype.size()]),
        }
        Ok(())
    }
}

/// The bits of a number as `dtype`. Signed types also take values written as unsigned.
pub(super) fn element_bits(dtype: DType, number: Number) -> Result<u64> {
    match (number, dtype.is_float()) {
        (Number::Float(value), true) => Ok(elements::float_bits(dtype, value)),
        (Number::Int(value), true) => Ok(elements::float_bits(dtype, value as f64)),
        (Number::Float(value), false) => Err(invalid!("{value:?} is not a value of type {dtype}")),
        (Number::Int(value) | Number::Hex(value), _) => {
            let lowest = dtype.int_range().map_or(0, |(lowest, _)| lowest);
            ensure!(
                (lowest..1 << dtype.bits()).contains(&value),
                "{value} does not fit in {dtype}"
            );
            Ok(value as u64)
        }
    }
}
