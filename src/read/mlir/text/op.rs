//! Ops in the generic form, regions, and the names of values.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Parser;
use crate::error::{Location, Result, ensure, invalid, unsupported};
use crate::read::mlir::normalize::{self, Entries};
use crate::read::mlir::tree::{Attribute, Op, Region, Type, Value};

/// The values of the function being read.
#[derive(Default)]
pub struct Scope<'a> {
    types: Vec<Type>,
    visible: FxHashMap<&'a str, Range<usize>>,
    /// Each name in the order of definition, with what it hid.
    defined: Vec<(&'a str, Option<Range<usize>>)>,
}

impl<'a> Scope<'a> {
    pub fn value_count(&self) -> usize {
        self.types.len()
    }

    pub fn new_value(&mut self, ty: Type) -> Value {
        self.types.push(ty.clone());
        Value { id: self.types.len() - 1, ty }
    }

    fn name(&mut self, name: &'a str, ids: Range<usize>) {
        self.defined.push((name, self.visible.insert(name, ids)));
    }

    fn forget_since(&mut self, mark: usize) {
        for (name, hidden) in self.defined.drain(mark..).rev() {
            match hidden {
                Some(ids) => self.visible.insert(name, ids),
                None => self.visible.remove(name),
            };
        }
    }
}

/// What an op's own syntax gives.
#[derive(Default)]
pub struct Parts {
    pub operands: Vec<Value>,
    pub attributes: Entries,
    pub regions: Vec<Region>,
    /// The types of the results come last.
    pub types: Vec<Type>,
    /// Those in the locations of the last region's arguments.
    pub argument_names: Vec<Option<Arc<str>>>,
}

#[derive(Clone)]
pub struct Argument<'a> {
    pub name: &'a str,
    pub ty: Type,
    pub attributes: Attribute,
    pub location: Location,
}

impl<'a> Parser<'a> {
    pub(super) fn operand(&mut self) -> Result<Value> {
        let name = self.sigil_name("%")?;
        let index: usize =
            if self.rest().starts_with(b"#") && self.eat("#") { self.unsigned()? } else { 0 };
        let id = self.scope.visible.get(name).and_then(|ids| ids.clone().nth(index));
        let id = id.ok_or_else(|| invalid!("{name} is used before it is defined"))?;
        Ok(Value { id, ty: self.scope.types[id].clone() })
    }

    /// `%x: tensor<f32> {attributes} loc(...)`
    pub(super) fn argument(&mut self) -> Result<Argument<'a>> {
        let name = self.sigil_name("%")?;
        self.expect(":")?;
        let (ty, attributes) = self.type_with_attributes()?;
        Ok(Argument { name, ty, attributes, location: self.trailing_location()? })
    }

    pub(super) fn type_with_attributes(&mut self) -> Result<(Type, Attribute)> {
        let ty = self.ty()?;
        let entries = if self.at("{") { self.dictionary()? } else { Entries::new() };
        Ok((ty, Attribute::Dictionary(entries.into_iter().collect())))
    }

    /// An op's full name, and whether it is in the generic form.
    pub(super) fn op_name(&mut self) -> Result<(&'a str, bool)> {
        if !self.at("\"") {
            return Ok((self.word("an op")?, false));
        }
        let name = std::str::from_utf8(self.raw_string()?);
        Ok((name.map_err(|_| invalid!("the name of an op is not UTF-8"))?, true))
    }

    pub(super) fn op(&mut self) -> Result<Op> {
        let names =
            if self.at("%") { self.list_until("=", Self::result_name)? } else { Vec::new() };
        self.peek();
        self.release_behind();
        let place = self.place();
        let (full_name, is_generic) = self.op_name()?;
        let name = normalize::op_name(full_name);
        let mut parts = Parts::default();
        match is_generic {
            true => self.generic(&mut parts)?,
            false => self.pretty(name, &mut parts).map_err(|error| match name.split_once('.') {
                Some((dialect, _)) if dialect != "chlo" => {
                    unsupported!("{name} is not a StableHLO op")
                        .at(&place)
                        .advise("lower the module to StableHLO first")
                }
                _ => error,
            })?,
        }
        let location = normalize::or_place(self.trailing_location()?, place);

        let count = names.iter().map(|&(_, count)| usize::from(count)).sum();
        let Some(first_type) = parts.types.len().checked_sub(count) else {
            let types = parts.types.len();
            return Err(invalid!("{full_name} has {count} results but {types} types").at(&location));
        };
        let mut id = self.scope.value_count();
        let results = parts.types.drain(first_type..).map(|ty| self.scope.new_value(ty)).collect();
        for (name, count) in names {
            self.scope.name(name, id..id + usize::from(count));
            id += usize::from(count);
        }
        let Parts { operands, attributes, regions, .. } = parts;
        let attributes = normalize::op_attributes(attributes);
        Ok(Op { name: self.intern(name), operands, results, attributes, regions, location })
    }

    /// `%x`, or `%x:2` for several.
    fn result_name(&mut self) -> Result<(&'a str, u16)> {
        Ok((self.sigil_name("%")?, if self.eat(":") { self.unsigned()? } else { 1 }))
    }

    /// `(operands) <{properties}> ({regions}) {attributes} : type`
    pub(super) fn generic(&mut self, parts: &mut Parts) -> Result<()> {
        self.generic_head(parts)?;
        if self.at("(") {
            self.list("()", |parser| parser.region(Vec::new(), parts))?;
        }
        self.generic_tail(parts)
    }

    pub(super) fn generic_head(&mut self, parts: &mut Parts) -> Result<()> {
        parts.operands = self.list("()", Self::operand)?;
        if self.at("<") {
            parts.attributes = self.between("<>", Self::dictionary)?;
        }
        Ok(())
    }

    pub(super) fn generic_tail(&mut self, parts: &mut Parts) -> Result<()> {
        self.optional_attributes(parts)?;
        self.expect(":")?;
        parts.types = self.function_type()?.1;
        Ok(())
    }

    pub(super) fn optional_attributes(&mut self, parts: &mut Parts) -> Result<()> {
        if self.at_brace() {
            parts.attributes.extend(self.dictionary()?);
        }
        Ok(())
    }

    /// `attributes {...}`, as it stands before a region.
    pub(super) fn keyword_attributes(&mut self, parts: &mut Parts) -> Result<()> {
        if self.eat_word("attributes") { self.optional_attributes(parts) } else { Ok(()) }
    }

    /// Adds a region to `parts`, unless it is empty. A label may give the arguments instead.
    pub(super) fn region(
        &mut self,
        mut arguments: Vec<Argument<'a>>,
        parts: &mut Parts,
    ) -> Result<()> {
        self.expect("{")?;
        if self.eat("}") {
            return Ok(());
        }
        if self.at("^") {
            self.sigil_name("^")?;
            if self.at("(") {
                arguments = self.list("()", Self::argument)?;
            }
            self.expect(":")?;
        }
        let (mark, mut region) = (self.scope.defined.len(), Region::default());
        parts.argument_names.clear();
        for Argument { name, ty, location, .. } in arguments {
            let value = self.scope.new_value(ty);
            self.scope.name(name, value.id..value.id + 1);
            region.arguments.push(value);
            parts.argument_names.push(location.name);
        }
        loop {
            ensure!(!self.at("}"), "a region ends without a return");
            let op = self.nested(Self::op)?;
            if &*op.name == "return" {
                region.results = op.operands;
                break;
            }
            region.ops.push(op);
        }
        self.scope.forget_since(mark);
        parts.regions.push(region);
        self.expect("}")
    }
}
