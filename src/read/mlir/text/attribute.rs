//! Attributes.

use std::sync::Arc;

use super::Parser;
use super::dense::element_bits;
use super::scan::Number;
use crate::error::{Result, ensure, invalid};
use crate::read::mlir::elements::float_from_bits;
use crate::read::mlir::normalize::{self, CONVOLUTION_KEYS, Entries};
use crate::read::mlir::tree::{Attribute, Element, Type};
use crate::tensor::DType;

impl Parser<'_> {
    pub(super) fn attribute(&mut self) -> Result<Attribute> {
        self.typed_attribute().map(|(attribute, _)| attribute)
    }

    /// An attribute, and the type after its colon if it has one.
    pub(super) fn typed_attribute(&mut self) -> Result<(Attribute, Option<Type>)> {
        if self.at_number() {
            let number = self.number()?;
            let ty = self.eat(":").then(|| self.ty()).transpose()?;
            return Ok((scalar(number, ty.as_ref())?, ty));
        }
        let (attribute, ty) = if self.eat_word("dense") {
            self.dense()?
        } else if self.eat_word("dense_resource") {
            self.dense_resource()?
        } else {
            let attribute = self.nested(Self::untyped_attribute)?;
            return Ok((attribute, self.eat(":").then(|| self.ty()).transpose()?));
        };
        Ok((attribute, Some(ty)))
    }

    fn untyped_attribute(&mut self) -> Result<Attribute> {
        Ok(match self.peek() {
            Some(b'"') => Attribute::String(self.string()?),
            Some(b'[') => Attribute::List(self.list("[]", Self::attribute)?.into()),
            Some(b'{') => Attribute::Dictionary(self.dictionary()?.into_iter().collect()),
            Some(b'#') => self.dialect_attribute()?,
            Some(b'@') => {
                let mut name = self.symbol()?;
                while self.eat("::") {
                    name = self.symbol()?;
                }
                Attribute::String(name)
            }
            _ if self.eat_word("true") || self.eat_word("unit") => Attribute::Bool(true),
            _ if self.eat_word("false") => Attribute::Bool(false),
            _ if self.eat_word("array") => self.array()?,
            _ if self.at("loc(") => {
                self.trailing_location()?;
                Attribute::Opaque("a location".into())
            }
            Some(b'(' | b'!' | b'a'..=b'z') => match self.ty()? {
                Type::Other(name) if &*name == "sparse" => {
                    Attribute::Opaque("a sparse constant".into())
                }
                ty => Attribute::Type(ty),
            },
            _ => return Err(self.expected("an attribute")),
        })
    }

    pub(super) fn dictionary(&mut self) -> Result<Entries> {
        self.list("{}", |parser| {
            let key = match parser.eat("#vhlo.string_v1") {
                true => parser.between("<>", Self::string)?,
                false => parser.key()?,
            };
            Ok((key, if parser.eat("=") { parser.attribute()? } else { Attribute::Bool(true) }))
        })
    }

    /// `<i64: 1, 2>`
    fn array(&mut self) -> Result<Attribute> {
        self.expect("<")?;
        let ty = self.ty()?;
        self.eat(":");
        let items = self.list_until(">", |parser| match parser.at_number() {
            true => scalar(parser.number()?, Some(&ty)),
            false => parser.bare_value(),
        });
        Ok(Attribute::List(items?.into()))
    }

    pub(super) fn alias(&mut self, name: &str) -> Result<Attribute> {
        let found = self.aliases.get(name).cloned();
        let (attribute, depth) = found.ok_or_else(|| invalid!("{name} is not defined"))?;
        self.reach(self.depth + depth)?;
        Ok(attribute)
    }

    fn dialect_attribute(&mut self) -> Result<Attribute> {
        let name = self.sigil_name("#")?;
        match name.split_once('.') {
            Some(("#stablehlo" | "#mhlo", "conv")) => {
                self.expect("<")?;
                let fields = if self.eat_word("raw") {
                    self.list_until(">", Self::field)?
                } else {
                    let fields = self.convolution_layouts()?;
                    self.expect(">")?;
                    fields
                };
                Ok(Attribute::Dictionary(fields.into_iter().collect()))
            }
            Some(("#stablehlo" | "#mhlo", "dot" | "gather" | "scatter")) => {
                Ok(Attribute::Dictionary(self.list("<>", Self::field)?.into_iter().collect()))
            }
            Some((
                "#vhlo",
                "array_v1" | "bool_v1" | "dict_v1" | "float_v1" | "integer_v1" | "string_v1"
                | "tensor_v1" | "type_v1",
            )) => self.between("<>", Self::attribute),
            None if self.eat("<") => {
                // `#stablehlo<comparison_direction GT>`
                if let (Some(_), Some(case)) = (self.try_word(), self.try_word())
                    && self.eat(">")
                {
                    return Ok(Attribute::String(self.intern(case)));
                }
                self.skip_to_close()?;
                Ok(Attribute::Opaque(self.intern(name)))
            }
            None if !self.location_aliases.contains_key(name) => self.alias(name),
            _ => {
                self.skip_parameters()?;
                Ok(Attribute::Opaque(self.intern(name)))
            }
        }
    }

    /// `name = [1, 2]`
    pub(super) fn field(&mut self) -> Result<(Arc<str>, Attribute)> {
        let key = self.key()?;
        self.expect("=")?;
        Ok((key, self.bare_value()?))
    }

    /// A value in a pretty form: numbers have no type after them, and enums are bare words.
    pub(super) fn bare_value(&mut self) -> Result<Attribute> {
        self.nested(|parser| match parser.peek() {
            Some(b'[') => Ok(Attribute::List(parser.list("[]", Self::bare_value)?.into())),
            Some(b'<') => parser.skip_parameters().map(|()| Attribute::Opaque("parameters".into())),
            _ if parser.at_number() => scalar(parser.number()?, None),
            _ if parser.at("dense<") => parser.attribute(),
            Some(b'A'..=b'Z') => parser.key().map(Attribute::String),
            _ => parser.untyped_attribute(),
        })
    }

    /// `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`
    pub(super) fn convolution_layouts(&mut self) -> Result<Entries> {
        let mut values = Vec::from(self.layout(["b", "f"])?);
        self.expect("x")?;
        values.extend(self.layout(["i", "o"])?);
        self.expect("->")?;
        values.extend(self.layout(["b", "f"])?);
        Ok(CONVOLUTION_KEYS.into_iter().map(|key| self.intern(key)).zip(values).collect())
    }

    /// The positions of the two `letters`, then of the spatial dimensions.
    fn layout(&mut self, letters: [&str; 2]) -> Result<[Attribute; 3]> {
        let roles =
            self.list("[]", |parser| match letters.iter().position(|letter| parser.eat(letter)) {
                Some(letter) => Ok(letter),
                None => parser.unsigned::<u16>().map(|spatial| usize::from(spatial) + 2),
            })?;
        let mut positions: Vec<usize> = (0..roles.len()).collect();
        positions.sort_by_key(|&position| roles[position]);
        let is_complete =
            positions.iter().enumerate().all(|(role, &position)| roles[position] == role);
        ensure!(
            is_complete && roles.len() >= 2,
            "a convolution's layout lacks or repeats a dimension"
        );
        let mut positions = positions.into_iter().map(|position| position as i64);
        let mut next = || Attribute::Int(positions.next().unwrap_or_default());
        Ok([next(), next(), Attribute::from_ints(positions)])
    }
}

fn scalar(number: Number, ty: Option<&Type>) -> Result<Attribute> {
    let dtype = match (ty.cloned().map(normalize::as_element), number) {
        (Some(Element::Plain(dtype)), _) => dtype,
        (_, Number::Float(_)) => DType::F64,
        _ => DType::I64,
    };
    let bits = element_bits(dtype, number)?;
    Ok(match dtype {
        DType::Bool => Attribute::Bool(bits != 0),
        _ if dtype.is_float() => Attribute::Float(float_from_bits(dtype, bits)),
        _ => Attribute::Int(bits as i64),
    })
}
