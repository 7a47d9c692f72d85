//! The encodings of attributes.

use super::reader::Reader;
use super::tables::{Entry, Tables};
use crate::error::{Result, invalid};
use crate::read::mlir::elements::{self, Storage};
use crate::read::mlir::normalize::{CONVOLUTION_KEYS, cases};
use crate::read::mlir::text;
use crate::read::mlir::tree::{Attribute, Element, Type};
use crate::tensor::DType;

const DOT_KEYS: [&str; 4] = [
    "lhs_batching_dimensions",
    "rhs_batching_dimensions",
    "lhs_contracting_dimensions",
    "rhs_contracting_dimensions",
];

const GATHER_KEYS: [&str; 6] = [
    "offset_dims",
    "collapsed_slice_dims",
    "operand_batching_dims",
    "start_indices_batching_dims",
    "start_index_map",
    "index_vector_dim",
];

const SCATTER_KEYS: [&str; 6] = [
    "update_window_dims",
    "inserted_window_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
    "scatter_dims_to_operand_dims",
    "index_vector_dim",
];

/// The cases of the enum with this attribute code.
fn enumeration(dialect: &str, code: u64) -> Option<&'static [&'static str]> {
    Some(match (dialect, code) {
        ("vhlo", 3) | ("stablehlo" | "mhlo", 2) | ("chlo", 0) => cases::COMPARISON_DIRECTION,
        ("vhlo", 4) | ("stablehlo" | "mhlo", 3) | ("chlo", 1) => cases::COMPARISON_TYPE,
        ("vhlo" | "mhlo", 7) | ("stablehlo", 6) => cases::FFT_TYPE,
        ("vhlo", 12) | ("stablehlo", 9) | ("mhlo", 11) => cases::RNG_ALGORITHM,
        ("vhlo", 13) | ("stablehlo", 10) | ("mhlo", 12) => cases::RNG_DISTRIBUTION,
        ("vhlo", 16) | ("stablehlo", 12) | ("mhlo", 14) => cases::TRANSPOSE,
        _ => return None,
    })
}

impl Tables<'_> {
    pub(super) fn decode_attribute(&mut self, entry: Entry) -> Result<Attribute> {
        let Entry { dialect, is_binary, data: mut reader } = entry;
        let reader = &mut reader;
        if !is_binary {
            return text::parse_attribute(&String::from_utf8_lossy(reader.until_nul()?));
        }
        // Other dialects need not start with a code.
        if !matches!(&*dialect, "builtin" | "vhlo" | "stablehlo" | "mhlo" | "chlo") {
            return Ok(Attribute::Opaque(dialect));
        }
        let code = reader.varint()?;
        Ok(match (&*dialect, code) {
            _ if let Some(cases) = enumeration(&dialect, code) => {
                (*reader.pick(cases, "enum case")?).into()
            }
            ("builtin", 0) | ("vhlo", 1) => {
                Attribute::List(reader.list(|reader| self.attribute(reader))?.into())
            }
            ("builtin", 1) | ("vhlo", 6) => self.dictionary(reader)?,
            ("builtin", 2 | 3) | ("vhlo", 14) => {
                Attribute::String(reader.pick(&self.strings, "string")?.clone())
            }
            ("builtin", 4 | 5) => self.attribute(reader)?,
            ("builtin", 6) | ("vhlo", 17) => Attribute::Type(self.ty(reader)?),
            ("builtin", 7) => Attribute::Bool(true),
            ("vhlo", 2) => Attribute::Bool(reader.varint()? != 0),
            ("builtin", 8 | 9) | ("vhlo", 8 | 9) => number(&self.element(reader)?, reader)?,
            ("builtin", 16) => self.resource(reader)?,
            ("builtin", 17) => {
                let (element, count) = (self.element(reader)?, reader.index()?);
                elements::array(&element, count, self.source.slice_ref(reader.blob()?.rest()))?
            }
            ("builtin", 18) | ("vhlo", 15) => {
                let ty = self.ty(reader)?;
                self.elements(&ty, reader.blob()?)?
            }
            ("stablehlo" | "mhlo", 4) => fields(reader, CONVOLUTION_KEYS)?,
            ("stablehlo", 5) | ("mhlo", 6) => fields(reader, DOT_KEYS)?,
            ("stablehlo", 7) | ("mhlo", 9) => indexing_fields(reader, GATHER_KEYS)?,
            ("stablehlo", 11) | ("mhlo", 13) => indexing_fields(reader, SCATTER_KEYS)?,
            _ => Attribute::Opaque(format!("{dialect} attribute {code}").into()),
        })
    }

    fn dictionary(&mut self, reader: &mut Reader) -> Result<Attribute> {
        let entries = reader.list(|reader| match self.attribute(reader)? {
            Attribute::String(key) => Ok((key, self.attribute(reader)?)),
            _ => Err(invalid!("the bytecode is corrupt: a dictionary's key is not a string")),
        })?;
        Ok(Attribute::Dictionary(entries.into_iter().collect()))
    }

    fn resource(&mut self, reader: &mut Reader) -> Result<Attribute> {
        let ty = self.ty(reader)?;
        let mut resource = *reader.pick(&self.resources, "resource")?;
        if resource.is_empty() {
            return Ok(Attribute::Elided);
        }
        let (alignment, length) = (resource.index()?, resource.index()?);
        resource.align(alignment)?;
        self.elements(&ty, resource.take(length)?)
    }

    fn elements(&self, ty: &Type, data: Reader) -> Result<Attribute> {
        let storage = Storage::Raw(self.source.slice_ref(data.rest()));
        elements::attribute(ty, |dtype, sizes| elements::constant(dtype, sizes, storage))
    }
}

/// An integer or a float, stored as its bits.
fn number(element: &Element, reader: &mut Reader) -> Result<Attribute> {
    let Element::Plain(dtype) = *element else {
        return Ok(Attribute::Opaque(format!("a number of type {element}").into()));
    };
    let bits = if dtype.bits() <= 8 { reader.byte()?.into() } else { reader.signed()? };
    let spare = 64 - dtype.bits();
    Ok(match dtype {
        DType::Bool => Attribute::Bool(bits != 0),
        _ if dtype.is_float() => Attribute::Float(elements::float_from_bits(dtype, bits as u64)),
        _ if dtype.is_signed_int() => Attribute::Int(bits << spare >> spare),
        _ => Attribute::Int(bits),
    })
}

/// A struct of dimension numbers. A field is a list unless its key is in the singular.
fn fields(reader: &mut Reader, keys: impl IntoIterator<Item = &'static str>) -> Result<Attribute> {
    let field = |key: &str| {
        let value = match key.ends_with("_dimension") || key.ends_with("_dim") {
            true => Attribute::Int(reader.signed()?),
            false => Attribute::from_ints(reader.list(Reader::signed)?),
        };
        Ok((key.into(), value))
    };
    keys.into_iter().map(field).collect::<Result<_>>().map(Attribute::Dictionary)
}

/// Writers from before StableHLO 1.1 have no batching dimensions.
fn indexing_fields(reader: &mut Reader, keys: [&'static str; 6]) -> Result<Attribute> {
    let mut trial = *reader;
    match fields(&mut trial, keys.into_iter().filter(|key| !key.contains("batching"))) {
        Ok(old) if trial.is_empty() => Ok(old),
        _ => fields(reader, keys),
    }
}
