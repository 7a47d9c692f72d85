//! The sections that ops refer to by number. Attributes and types are decoded on first use.

use std::sync::Arc;

use bytes::Bytes;

use super::reader::{Reader, pick};
use super::since;
use crate::error::{Location, Result, ensure, invalid};
use crate::read::mlir::too_deep;
use crate::read::mlir::tree::{Attribute, MAX_DEPTH, Type};

mod section {
    pub const STRINGS: usize = 0;
    pub const DIALECTS: usize = 1;
    pub const ENTRIES: usize = 2;
    pub const ENTRY_SIZES: usize = 3;
    pub const OPS: usize = 4;
    pub const RESOURCES: usize = 5;
    pub const RESOURCE_SIZES: usize = 6;
    pub const PROPERTIES: usize = 8;
}

/// The longest name of a dialect or an op.
const MAX_NAME: usize = 256;

pub struct OpName {
    pub full: String,
    /// Whether the writer knew the op. If not, its properties are one dictionary.
    pub is_registered: bool,
}

/// An attribute or a type, not yet decoded.
#[derive(Clone)]
pub struct Entry<'a> {
    pub dialect: Arc<str>,
    /// Otherwise it is MLIR text.
    pub is_binary: bool,
    pub data: Reader<'a>,
}

pub struct Tables<'a> {
    pub source: &'a Bytes,
    pub version: u64,
    pub strings: Vec<Arc<str>>,
    pub op_names: Vec<OpName>,
    pub properties: Vec<Reader<'a>>,
    /// Empty where only declared.
    pub resources: Vec<Reader<'a>>,
    pub attribute_entries: Vec<Entry<'a>>,
    pub locations: Vec<Option<Location>>,
    type_entries: Vec<Entry<'a>>,
    /// Each with how deep it nests.
    attributes: Vec<Option<(Attribute, usize)>>,
    types: Vec<Option<(Type, usize)>>,
    depth: usize,
    deepest: usize,
}

impl<'a> Tables<'a> {
    /// Reads the sections after the header, and also gives the one that holds the ops.
    pub fn read(
        source: &'a Bytes,
        version: u64,
        mut file: Reader<'a>,
    ) -> Result<(Self, Reader<'a>)> {
        let mut sections = [None; section::PROPERTIES + 1];
        while !file.is_empty() {
            let (id, contents) = file.section()?;
            let slot = sections.get_mut(usize::from(id)).filter(|slot| slot.is_none());
            *slot.ok_or_else(|| {
                invalid!("the bytecode is corrupt: it has a stray section {id}")
            })? = Some(contents);
        }
        let required = |id: usize| {
            sections[id].ok_or_else(|| invalid!("the bytecode is cut short: it lacks section {id}"))
        };
        let strings = strings(required(section::STRINGS)?)?;
        let (dialects, op_names) = dialects(required(section::DIALECTS)?, version, &strings)?;
        let (attribute_entries, type_entries) =
            entries(required(section::ENTRY_SIZES)?, required(section::ENTRIES)?, &dialects)?;
        let properties = match version >= since::PROPERTIES {
            true => required(section::PROPERTIES)?.list(Reader::blob)?,
            false => Vec::new(),
        };
        let resources = match sections[section::RESOURCE_SIZES] {
            Some(sizes) => resources(sizes, sections[section::RESOURCES].unwrap_or_default())?,
            None => Vec::new(),
        };
        let tables = Self {
            source,
            version,
            strings,
            op_names,
            properties,
            resources,
            locations: vec![None; attribute_entries.len()],
            attributes: vec![None; attribute_entries.len()],
            types: vec![None; type_entries.len()],
            attribute_entries,
            type_entries,
            depth: 0,
            deepest: 0,
        };
        Ok((tables, required(section::OPS)?))
    }

    pub fn attribute_at(&mut self, index: usize) -> Result<Attribute> {
        let entry = pick(&self.attribute_entries, index, "attribute")?.clone();
        self.decode_once(
            |tables| &mut tables.attributes[index],
            |tables| tables.decode_attribute(entry),
        )
    }

    pub fn type_at(&mut self, index: usize) -> Result<Type> {
        let entry = pick(&self.type_entries, index, "type")?.clone();
        self.decode_once(|tables| &mut tables.types[index], |tables| tables.decode_type(entry))
    }

    pub fn attribute(&mut self, reader: &mut Reader) -> Result<Attribute> {
        self.attribute_at(reader.index()?)
    }

    pub fn ty(&mut self, reader: &mut Reader) -> Result<Type> {
        self.type_at(reader.index()?)
    }

    /// The limit on depth also ends a cycle.
    fn decode_once<T: Clone>(
        &mut self,
        slot: impl Fn(&mut Self) -> &mut Option<(T, usize)>,
        decode: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (value, height) = match slot(self).clone() {
            Some(known) => known,
            None if self.depth == MAX_DEPTH => return Err(too_deep()),
            None => {
                self.depth += 1;
                let outer = std::mem::replace(&mut self.deepest, self.depth);
                let value = decode(self);
                self.depth -= 1;
                let height = std::mem::replace(&mut self.deepest, outer) - self.depth;
                slot(self).insert((value?, height)).clone()
            }
        };
        self.deepest = self.deepest.max(self.depth + height);
        if self.depth + height > MAX_DEPTH { Err(too_deep()) } else { Ok(value) }
    }
}

/// The lengths come first, last string first, and count a NUL.
fn strings(mut section: Reader) -> Result<Vec<Arc<str>>> {
    let lengths = section.list(Reader::index)?;
    let string = |length| {
        let text = section.take(length)?.rest();
        Ok(String::from_utf8_lossy(text.strip_suffix(&[0]).unwrap_or(text)).into())
    };
    lengths.into_iter().rev().map(string).collect()
}

fn dialects(
    mut section: Reader,
    version: u64,
    strings: &[Arc<str>],
) -> Result<(Vec<Arc<str>>, Vec<OpName>)> {
    let name = |reader: &mut Reader, has_flag: bool| {
        let (index, flag) = if has_flag { reader.flagged()? } else { (reader.index()?, false) };
        let name = pick(strings, index, "string")?;
        ensure!(name.len() <= MAX_NAME, "the bytecode is corrupt: a name has {} bytes", name.len());
        Ok((name, flag))
    };
    let dialects = section.list(|reader| {
        let (name, has_version) = name(reader, version >= since::DIALECT_VERSIONS)?;
        if has_version {
            reader.section()?;
        }
        Ok(name.clone())
    })?;
    if version >= since::OPTIONAL_ARGUMENT_LOCATIONS {
        let _op_count = section.varint()?;
    }
    let mut op_names = Vec::new();
    while !section.is_empty() {
        let dialect = section.pick(&dialects, "dialect")?;
        op_names.extend(section.list(|reader| {
            let (name, is_registered) = name(reader, version >= since::PROPERTIES)?;
            Ok(OpName { full: format!("{dialect}.{name}"), is_registered })
        })?);
    }
    Ok((dialects, op_names))
}

/// The attributes and the types.
fn entries<'a>(
    mut sizes: Reader,
    mut data: Reader<'a>,
    dialects: &[Arc<str>],
) -> Result<(Vec<Entry<'a>>, Vec<Entry<'a>>)> {
    let (attribute_count, type_count, mut entries) = (sizes.count()?, sizes.count()?, Vec::new());
    while !sizes.is_empty() {
        let dialect = sizes.pick(dialects, "dialect")?;
        entries.extend(sizes.list(|reader| {
            let (size, is_binary) = reader.flagged()?;
            Ok(Entry { dialect: dialect.clone(), is_binary, data: data.take(size)? })
        })?);
    }
    let is_complete = entries.len() == attribute_count + type_count;
    ensure!(is_complete, "the bytecode is corrupt: it miscounts its attributes and types");
    let types = entries.split_off(attribute_count);
    Ok((entries, types))
}

/// Those of dialects. Groups of external resources, which nothing refers to, come before them.
fn resources<'a>(mut sizes: Reader, mut data: Reader<'a>) -> Result<Vec<Reader<'a>>> {
    let mut group = |sizes: &mut Reader| {
        let _owner = sizes.varint()?;
        sizes.list(|sizes| {
            let (_key, size, _kind) = (sizes.varint()?, sizes.index()?, sizes.byte()?);
            data.take(size)
        })
    };
    sizes.list(&mut group)?;
    let mut resources = Vec::new();
    while !sizes.is_empty() {
        resources.extend(group(&mut sizes)?);
    }
    Ok(resources)
}
