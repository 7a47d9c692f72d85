//! Types.

use super::Parser;
use super::scan::Number;
use crate::error::{Result, invalid};
use crate::read::mlir::normalize::{self, QuantizedParts};
use crate::read::mlir::tree::{Attribute, Element, Type};

/// A longer spelling of a tensor type is not worth remembering.
const MAX_CACHED_LENGTH: usize = 64;

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Result<Type> {
        if self.eat("tensor<") {
            return self.cached_tensor();
        }
        self.nested(|parser| match parser.peek() {
            Some(b'(') => {
                let (inputs, results) = parser.function_type()?;
                Ok(Type::Function(inputs.into(), results.into()))
            }
            Some(b'!') => parser.dialect_type(),
            _ => {
                let name = parser.word("a type")?;
                parser.named_type(name)
            }
        })
    }

    pub(super) fn function_type(&mut self) -> Result<(Vec<Type>, Vec<Type>)> {
        let inputs = self.list("()", Self::ty)?;
        self.expect("->")?;
        Ok((inputs, self.result_types()?))
    }

    pub(super) fn result_types(&mut self) -> Result<Vec<Type>> {
        if self.at("(") { self.list("()", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    pub(super) fn types(&mut self) -> Result<Vec<Type>> {
        let mut types = vec![self.ty()?];
        while self.eat(",") {
            types.push(self.ty()?);
        }
        Ok(types)
    }

    fn named_type(&mut self, name: &str) -> Result<Type> {
        Ok(match name {
            "tensor" => {
                self.expect("<")?;
                self.cached_tensor()?
            }
            "tuple" => Type::Tuple(self.list("<>", Self::ty)?.into()),
            "complex" => normalize::complex(self.between("<>", Self::ty)?),
            "token" => Type::Token,
            "none" => Type::Other(name.into()),
            _ if self.at("<") => {
                self.skip_parameters()?;
                Type::Other(name.into())
            }
            _ => Type::Scalar(normalize::element(name)),
        })
    }

    fn dialect_type(&mut self) -> Result<Type> {
        let name = self.sigil_name("!")?;
        match (name.strip_prefix("!vhlo.").and_then(normalize::split_version), name) {
            (Some(("func", _)), _) => self.between("<>", Self::ty),
            (Some(("quant", _)), _) => self.between("<>", |parser| parser.vhlo_quantized(false)),
            (Some(("quant_per_axis", _)), _) => {
                self.between("<>", |parser| parser.vhlo_quantized(true))
            }
            (Some(("unranked_tensor", _)), _) => {
                Ok(Type::tensor(normalize::as_element(self.between("<>", Self::ty)?), None))
            }
            (Some((stem, _)), _) => self.named_type(stem),
            (_, "!stablehlo.token" | "!mhlo.token") => Ok(Type::Token),
            (_, "!quant.uniform") => self.quantized(),
            _ if name.contains('.') || self.at("<") => {
                self.skip_parameters()?;
                Ok(Type::Other(name.into()))
            }
            _ => match self.alias(name)? {
                Attribute::Type(ty) => Ok(ty),
                _ => Err(invalid!("{name} is not a type")),
            },
        }
    }

    /// After `tensor<`. Most of a module's text is a few tensor types over and over.
    fn cached_tensor(&mut self) -> Result<Type> {
        let rest = self.rest();
        let ahead = &rest[..rest.len().min(MAX_CACHED_LENGTH)];
        let spelling = memchr::memchr2(b'>', b'\n', ahead).map(|end| &ahead[..=end]);
        if let Some((spelling, ty)) = spelling.and_then(|key| self.tensor_types.get_key_value(key))
        {
            self.cursor.offset += spelling.len();
            return Ok(ty.clone());
        }
        let ty = self.nested(Self::tensor)?;
        if let Some(spelling) = spelling.filter(|key| key.len() == rest.len() - self.rest().len()) {
            self.tensor_types.insert(spelling, ty.clone());
        }
        Ok(ty)
    }

    fn tensor(&mut self) -> Result<Type> {
        let (is_unranked, mut shape) = (self.eat("*x"), Vec::new());
        while matches!(self.peek(), Some(b'?' | b'0'..=b'9')) {
            shape.push(if self.eat("?") { None } else { Some(self.unsigned()?) });
            self.expect("x")?;
        }
        let element = normalize::as_element(self.ty()?);
        if self.eat(",") { self.skip_to_close() } else { self.expect(">") }?;
        if is_unranked {
            Ok(Type::tensor(element, None))
        } else {
            normalize::ranked(element, shape)
        }
    }

    fn range(&mut self) -> Result<(i64, i64)> {
        let min = self.integer()?;
        self.expect(":")?;
        Ok((min, self.integer()?))
    }

    fn scale(&mut self) -> Result<f64> {
        Ok(match self.number()? {
            Number::Float(value) => value,
            Number::Int(value) => value as f64,
            Number::Hex(bits) => f64::from_bits(bits as u64),
        })
    }

    fn scale_and_zero_point(&mut self) -> Result<(f64, i64)> {
        Ok((self.scale()?, if self.eat(":") { self.integer()? } else { 0 }))
    }

    /// `<i8<-127:127>:f32:3, {0.5:1, 0.25}>`
    fn quantized(&mut self) -> Result<Type> {
        self.expect("<")?;
        let storage = self.word("a storage type")?;
        let range = self.at("<").then(|| self.between("<>", Self::range)).transpose()?;
        self.expect(":")?;
        let expressed = normalize::element(self.word("an expressed type")?);
        let is_per_axis = self.eat(":");
        if self.at("{") {
            self.skip_to_close()?;
            return Ok(Type::Scalar(Element::Other("quantized by sub-channel".into())));
        }
        let axis = is_per_axis.then(|| self.unsigned()).transpose()?;
        self.expect(",")?;
        let pairs = match axis {
            Some(_) => self.list("{}", Self::scale_and_zero_point)?,
            None => vec![self.scale_and_zero_point()?],
        };
        self.expect(">")?;
        let (scales, zero_points) = pairs.into_iter().unzip();
        let (storage, is_signed) = (normalize::element(storage), !storage.starts_with('u'));
        QuantizedParts { storage, is_signed, expressed, range, axis, scales, zero_points }
            .into_type()
    }

    /// `storage:expressed, scale:zero, min:max, flags`, or with `axis, [scales], [zeros]` inside.
    fn vhlo_quantized(&mut self, is_per_axis: bool) -> Result<Type> {
        let storage = normalize::as_element(self.ty()?);
        self.expect(":")?;
        let expressed = normalize::as_element(self.ty()?);
        self.expect(",")?;
        let (axis, scales, zero_points) = if is_per_axis {
            let axis = self.unsigned()?;
            self.expect(",")?;
            let scales = self.list("[]", Self::scale)?;
            self.expect(",")?;
            (Some(axis), scales, self.list("[]", Self::integer)?)
        } else {
            let (scale, zero_point) = self.scale_and_zero_point()?;
            (None, vec![scale], vec![zero_point])
        };
        self.expect(",")?;
        let range = Some(self.range()?);
        self.expect(",")?;
        let is_signed = self.integer()? & 1 == 1;
        QuantizedParts { storage, is_signed, expressed, range, axis, scales, zero_points }
            .into_type()
    }
}
