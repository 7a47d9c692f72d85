//! The pretty forms. Nearly all are operands and `keyword = value` pairs, then types.

use std::sync::Arc;

use itertools::{Itertools, chain};

use super::Parser;
use super::op::{Argument, Parts};
use crate::error::{Location, Result, ensure, invalid};
use crate::read::mlir::normalize;
use crate::read::mlir::tree::{Attribute, Attributes, Element, Op, Region, Type};
use crate::tensor::DType;

/// The attribute that `keyword` stands for in the pretty form of `op`.
fn attribute_key<'a>(op: &str, keyword: &'a str) -> &'a str {
    match (op, keyword) {
        ("iota" | "dynamic_iota", "dim") => "iota_dimension",
        (_, "dim") => "dimension",
        ("transpose", "dims") => "permutation",
        ("reverse", "dims") => "dimensions",
        (_, "dims") => "broadcast_dimensions",
        ("broadcast", "sizes") => "broadcast_sizes",
        (_, "sizes") => "slice_sizes",
        (_, "low") => "edge_padding_low",
        (_, "high") => "edge_padding_high",
        (_, "interior") => "interior_padding",
        (_, "precision") => "precision_config",
        (_, "config") => "einsum_config",
        ("fft", "type") => "fft_type",
        ("fft", "length") => "fft_length",
        ("rng", "distribution") => "rng_distribution",
        ("rng_bit_generator", "algorithm") => "rng_algorithm",
        (_, "stride") => "window_strides",
        (_, "pad") => "padding",
        (_, "lhs_dilate") => "lhs_dilation",
        (_, "rhs_dilate") => "rhs_dilation",
        (_, "reverse") => "window_reversal",
        _ => keyword,
    }
}

impl<'a> Parser<'a> {
    pub(super) fn set(&mut self, parts: &mut Parts, key: &'a str, value: Attribute) {
        parts.attributes.push((self.intern(key), value));
    }

    pub(super) fn pretty(&mut self, op: &str, parts: &mut Parts) -> Result<()> {
        match op {
            "constant" if !self.at("(") => return self.constant(parts),
            "reduce" => return self.reduce(parts),
            "while" => return self.while_loop(parts),
            "return" if !self.at("%") => return self.optional_attributes(parts),
            "optimization_barrier" if self.eat("()") => return Ok(()),
            "composite" => return self.composite(parts),
            _ => {}
        }
        while !self.eat(":") {
            self.pretty_item(op, parts)?;
        }
        self.signature(parts)
    }

    fn pretty_item(&mut self, op: &str, parts: &mut Parts) -> Result<()> {
        match (self.peek(), op) {
            (Some(b'%'), _) => parts.operands.push(self.operand()?),
            (Some(b',' | b'(' | b')'), _) => self.cursor.offset += 1,
            (Some(b'{'), _) if self.at_brace() => self.optional_attributes(parts)?,
            (Some(b'<'), _) => self.skip_parameters()?,
            (Some(b'@'), _) => {
                let name = Attribute::String(self.symbol()?);
                self.set(parts, if op == "call" { "callee" } else { "call_target_name" }, name);
            }
            (Some(b'['), "slice") => self.slice_ranges(parts)?,
            (Some(b'['), "get_tuple_element") => {
                let index = self.between("[]", Self::integer)?;
                self.set(parts, "index", Attribute::Int(index));
            }
            _ => {
                let word = self.word("an operand, an attribute or `:`")?;
                if self.eat("=") {
                    return self.keyword_value(op, word, parts);
                }
                let key = match op {
                    "compare" if parts.operands.is_empty() => "comparison_direction",
                    "compare" => "compare_type",
                    _ => "keyword",
                };
                let case = Attribute::String(self.intern(word));
                self.set(parts, key, case);
            }
        }
        Ok(())
    }

    fn keyword_value(&mut self, op: &str, keyword: &'a str, parts: &mut Parts) -> Result<()> {
        let mut pair = |parser: &mut Self, [left, right]: [&'static str; 2]| {
            let value = parser.bare_value()?;
            parser.set(parts, left, value);
            parser.expect("x")?;
            parser.bare_value().map(|value| parser.set(parts, right, value))
        };
        match keyword {
            "batching_dims" => pair(self, ["lhs_batching_dimensions", "rhs_batching_dimensions"])?,
            "contracting_dims" => {
                pair(self, ["lhs_contracting_dimensions", "rhs_contracting_dimensions"])?
            }
            "dim_numbers" => parts.attributes.extend(self.convolution_layouts()?),
            "window" => {
                for (keyword, value) in self.list("{}", Self::field)? {
                    parts.attributes.push((attribute_key(op, &keyword).into(), flattened(value)));
                }
            }
            "format" => {
                for (letter, key) in [("e", "exponent_bits"), ("m", "mantissa_bits")] {
                    self.expect(letter)?;
                    let bits = Attribute::Int(self.unsigned()?);
                    self.set(parts, key, bits);
                }
            }
            _ => {
                let value = self.bare_value()?;
                self.set(parts, attribute_key(op, keyword), value);
            }
        }
        Ok(())
    }

    /// After the colon: a function type, or a list that may go on with `->` or `to` and the results.
    fn signature(&mut self, parts: &mut Parts) -> Result<()> {
        parts.types = if self.at("(") { self.list("()", Self::ty)? } else { self.types()? };
        if self.eat("->") {
            parts.types = self.result_types()?;
        } else if self.eat_word("to") {
            parts.types = self.types()?;
        }
        Ok(())
    }

    fn constant(&mut self, parts: &mut Parts) -> Result<()> {
        self.optional_attributes(parts)?;
        let (value, ty) = self.typed_attribute()?;
        parts.types.push(ty.unwrap_or(Type::Scalar(Element::Plain(DType::Bool))));
        self.set(parts, "value", value);
        Ok(())
    }

    /// `"name" %a, %b ({regions}) {attributes} : type`
    fn composite(&mut self, parts: &mut Parts) -> Result<()> {
        let name = Attribute::String(self.string()?);
        self.set(parts, "name", name);
        while self.at("%") || self.eat(",") {
            parts.operands.push(self.operand()?);
        }
        if self.at("(") {
            self.list("()", |parser| parser.region(Vec::new(), parts))?;
        }
        self.generic_tail(parts)
    }

    /// `[0:4, 1:7:2]`
    fn slice_ranges(&mut self, parts: &mut Parts) -> Result<()> {
        let ranges = self.list("[]", |parser| {
            let start = parser.integer()?;
            parser.expect(":")?;
            Ok([start, parser.integer()?, if parser.eat(":") { parser.integer()? } else { 1 }])
        })?;
        for (column, key) in ["start_indices", "limit_indices", "strides"].into_iter().enumerate() {
            self.set(parts, key, Attribute::from_ints(ranges.iter().map(|range| range[column])));
        }
        Ok(())
    }

    /// `(%x init: %a), ... [applies op] across dimensions = [1] : type [reducer(%p, %q) ... {...}]`
    fn reduce(&mut self, parts: &mut Parts) -> Result<()> {
        let (place, mut initial_values) = (self.place(), Vec::new());
        while self.eat("(") {
            parts.operands.push(self.operand()?);
            self.expect("init")?;
            self.expect(":")?;
            initial_values.push(self.operand()?);
            self.expect(")")?;
            self.eat(",");
        }
        parts.operands.extend(initial_values);
        let applied = self.eat_word("applies").then(|| self.word("an op")).transpose()?;
        self.expect("across")?;
        let dimensions = self.field()?;
        parts.attributes.push(dimensions);
        self.generic_tail(parts)?;
        if let Some(name) = applied {
            let name = self.intern(normalize::op_name(name));
            return self.applied_region(name, place, parts);
        }
        self.expect("reducer")?;
        let (mut accumulators, mut elements) = (Vec::new(), Vec::new());
        while self.at("(") {
            let pair = self.list("()", Self::argument)?.into_iter().collect_tuple();
            let (accumulator, element) = pair.ok_or_else(|| invalid!("a reducer takes pairs"))?;
            accumulators.push(accumulator);
            elements.push(element);
        }
        self.region(chain(accumulators, elements).collect(), parts)
    }

    /// The body that `applies name` stands for.
    fn applied_region(
        &mut self,
        name: Arc<str>,
        location: Location,
        parts: &mut Parts,
    ) -> Result<()> {
        let [_, initial] = &parts.operands[..] else {
            return Err(invalid!("a reduce that applies an op takes one operand"));
        };
        let [left, right, result] = [(); 3].map(|()| self.scope.new_value(initial.ty.clone()));
        let (arguments, results) = (vec![left, right], vec![result]);
        let op = Op {
            name,
            operands: arguments.clone(),
            results: results.clone(),
            attributes: Attributes::default(),
            regions: Vec::new(),
            location,
        };
        parts.regions.push(Region { arguments, ops: vec![op], results });
        Ok(())
    }

    /// `(%i = %a, ...) : types attributes {...} cond {...} do {...}`
    fn while_loop(&mut self, parts: &mut Parts) -> Result<()> {
        let names = self.list("()", |parser| {
            let name = parser.sigil_name("%")?;
            parser.expect("=")?;
            parts.operands.push(parser.operand()?);
            Ok(name)
        })?;
        if self.eat(":") {
            parts.types = self.types()?;
        }
        let (values, types) = (names.len(), parts.types.len());
        ensure!(values == types, "a while has {values} values but {types} types");
        self.keyword_attributes(parts)?;
        let argument = |(name, ty): (&'a str, &Type)| Argument {
            name,
            ty: ty.clone(),
            attributes: Attribute::Dictionary(Attributes::default()),
            location: Location::default(),
        };
        let arguments: Vec<_> = names.into_iter().zip(&parts.types).map(argument).collect();
        self.expect("cond")?;
        self.region(arguments.clone(), parts)?;
        self.expect("do")?;
        self.region(arguments, parts)
    }
}

/// Turns `[[1, 2], [3, 4]]` into `[1, 2, 3, 4]`.
fn flattened(value: Attribute) -> Attribute {
    let Attribute::List(rows) = &value else { return value };
    let cells = rows.iter().flat_map(|row| match row {
        Attribute::List(cells) if cells.len() == 2 => cells,
        other => std::slice::from_ref(other),
    });
    Attribute::List(cells.cloned().collect())
}
