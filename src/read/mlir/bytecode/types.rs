//! The encodings of types.

use std::sync::Arc;

use super::reader::Reader;
use super::tables::{Entry, Tables};
use crate::error::Result;
use crate::read::mlir::normalize::{self, QuantizedParts};
use crate::read::mlir::text;
use crate::read::mlir::tree::{Element, Type};

/// The element type that a VHLO type code stands for.
fn vhlo_element(code: u64) -> Option<&'static str> {
    let (first, names): (u64, &[&str]) = match code {
        0 => (0, &["i1"]),
        2..=7 => (2, &["bf16", "f16", "f32", "f64", "f8E4M3FN", "f8E5M2"]),
        9..=14 => (9, &["index", "i4", "i8", "i16", "i32", "i64"]),
        15..=19 => (15, &["ui4", "ui8", "ui16", "ui32", "ui64"]),
        27..=29 => (27, &["f8E4M3FNUZ", "f8E5M2FNUZ", "f8E4M3B11FNUZ"]),
        31..=32 => (31, &["i2", "ui2"]),
        34..=37 => (34, &["tf32", "f8E4M3", "f8E3M4", "f4E2M1FN"]),
        38..=40 => (38, &["f6E2M3FN", "f6E3M2FN", "f8E8M0FNU"]),
        _ => return None,
    };
    names.get((code - first) as usize).copied()
}

impl Tables<'_> {
    pub(super) fn decode_type(&mut self, entry: Entry) -> Result<Type> {
        let Entry { dialect, is_binary, data: mut reader } = entry;
        let reader = &mut reader;
        if !is_binary {
            return text::parse_type(&String::from_utf8_lossy(reader.until_nul()?));
        }
        let scalar = |name: &str| Type::Scalar(normalize::element(name));
        let code = reader.varint()?;
        Ok(match (&*dialect, code) {
            ("vhlo", _) if let Some(name) = vhlo_element(code) => scalar(name),
            ("builtin", 0) => {
                let width_and_sign = reader.varint()?;
                let prefix = if width_and_sign & 3 == 2 { "ui" } else { "i" };
                scalar(&format!("{prefix}{}", width_and_sign >> 2))
            }
            ("builtin", 1) => scalar("index"),
            ("builtin", 3..=8) => {
                scalar(["bf16", "f16", "f32", "f64", "f80", "f128"][code as usize - 3])
            }
            ("builtin", 2) | ("vhlo", 8) => {
                Type::Function(self.types(reader)?, self.types(reader)?)
            }
            ("builtin", 9) | ("vhlo", 1) => normalize::complex(self.ty(reader)?),
            ("builtin", 12) | ("vhlo", 33) => Type::Other("none".into()),
            ("builtin", 13) | ("vhlo", 20) => self.ranked(reader)?,
            ("builtin", 14) | ("vhlo", 21) => {
                let _encoding = reader.varint()?;
                self.ranked(reader)?
            }
            ("builtin", 15) | ("vhlo", 23) => Type::Tuple(self.types(reader)?),
            ("builtin", 18) | ("vhlo", 25) => Type::tensor(self.element(reader)?, None),
            ("stablehlo" | "mhlo", 0) | ("vhlo", 22) => Type::Token,
            ("quant", 4) | ("vhlo", 24) => self.quantized(reader, false)?,
            ("quant", 5) | ("vhlo", 30) => self.quantized(reader, true)?,
            _ => Type::Other(format!("{dialect} type {code}").into()),
        })
    }

    fn types(&mut self, reader: &mut Reader) -> Result<Arc<[Type]>> {
        reader.list(|reader| self.ty(reader)).map(Arc::from)
    }

    pub(super) fn element(&mut self, reader: &mut Reader) -> Result<Element> {
        self.ty(reader).map(normalize::as_element)
    }

    fn ranked(&mut self, reader: &mut Reader) -> Result<Type> {
        let shape = reader.list(|reader| Ok(reader.signed()?.try_into().ok()))?;
        normalize::ranked(self.element(reader)?, shape)
    }

    fn quantized(&mut self, reader: &mut Reader, is_per_axis: bool) -> Result<Type> {
        let scale = |reader: &mut Reader| Ok(f64::from_bits(reader.signed()? as u64));
        let range =
            |reader: &mut Reader| -> Result<_> { Ok(Some((reader.signed()?, reader.signed()?))) };
        let is_signed = reader.varint()? & 1 == 1;
        let (storage, expressed) = (self.element(reader)?, self.element(reader)?);
        let (axis, range, scales, zero_points) = if is_per_axis {
            (
                Some(reader.index()?),
                range(reader)?,
                reader.list(scale)?,
                reader.list(Reader::signed)?,
            )
        } else {
            let (scales, zero_points) = (vec![scale(reader)?], vec![reader.signed()?]);
            (None, range(reader)?, scales, zero_points)
        };
        QuantizedParts { storage, is_signed, expressed, range, axis, scales, zero_points }
            .into_type()
    }
}
