//! MLIR text, in the generic form and in the pretty forms of StableHLO and its neighbours.

mod attribute;
mod dense;
mod location;
mod op;
mod pretty;
mod scan;
mod top_level;
mod types;

use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::normalize::op_name;
use super::tree::{Attribute, MAX_DEPTH, Module, Type};
use crate::error::{Location, Result};
use scan::Cursor;

/// Whether the text opens as a module does, after any comments.
pub fn recognises(source: &Bytes) -> bool {
    let mut parser = Parser::new(source, None);
    match parser.peek() {
        Some(b'#') => parser.sigil_name("#").is_ok_and(|name| name.len() > 1) && parser.eat("="),
        Some(b'!') => parser.sigil_name("!").is_ok() && parser.eat("="),
        _ => parser
            .op_name()
            .is_ok_and(|(name, _)| matches!(op_name(name), "module" | "func" | "sdy.mesh")),
    }
}

/// `file` names the input in locations.
pub fn parse(source: &Bytes, file: &str) -> Result<Module> {
    Parser::run(source, Some(file.into()), Parser::module)
}

/// Parses an attribute that a module holds as a string, such as `{axis = 1 : i32}`.
pub fn parse_attribute(text: &str) -> Result<Attribute> {
    Parser::run(&Bytes::copy_from_slice(text.as_bytes()), None, Parser::attribute)
}

/// Parses a type that a module holds as a string.
pub fn parse_type(text: &str) -> Result<Type> {
    Parser::run(&Bytes::copy_from_slice(text.as_bytes()), None, Parser::ty)
}

struct Parser<'a> {
    source: &'a Bytes,
    file: Option<Arc<str>>,
    cursor: Cursor,
    depth: usize,
    /// The greatest `depth` so far, aliases' own nesting included.
    deepest: usize,
    names: FxHashMap<&'a str, Arc<str>>,
    /// Tensor types by their spelling.
    tensor_types: FxHashMap<&'a [u8], Type>,
    /// With the `#` or `!`, and how deep each nests.
    aliases: FxHashMap<&'a str, (Attribute, usize)>,
    location_aliases: FxHashMap<&'a str, Location>,
    /// Hex digits by key.
    resources: FxHashMap<Arc<str>, Bytes>,
    scope: op::Scope<'a>,
}

impl<'a> Parser<'a> {
    fn new(source: &'a Bytes, file: Option<Arc<str>>) -> Self {
        Self {
            source,
            file,
            cursor: Cursor::default(),
            depth: 0,
            deepest: 0,
            names: FxHashMap::default(),
            tensor_types: FxHashMap::default(),
            aliases: FxHashMap::default(),
            location_aliases: FxHashMap::default(),
            resources: FxHashMap::default(),
            scope: op::Scope::default(),
        }
    }

    fn run<T>(
        source: &'a Bytes,
        file: Option<Arc<str>>,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut parser = Self::new(source, file);
        let parsed = parse(&mut parser).and_then(|parsed| match parser.peek() {
            None => Ok(parsed),
            Some(_) => Err(parser.expected("the end of the text")),
        });
        parsed.map_err(|error| error.at(&parser.place()))
    }

    /// Where the cursor is; unknown inside a lone string.
    fn place(&self) -> Location {
        let Some(file) = &self.file else { return Location::default() };
        let (line, column) = self.cursor.line_and_column();
        Location { name: None, file: Some(file.clone()), line, column }
    }

    fn intern(&mut self, name: &'a str) -> Arc<str> {
        self.names.entry(name).or_insert_with(|| name.into()).clone()
    }

    fn reach(&mut self, depth: usize) -> Result<()> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH { Err(super::too_deep()) } else { Ok(()) }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.reach(self.depth + 1)?;
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }
}
