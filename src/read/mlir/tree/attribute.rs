//! The attributes of the op tree, and typed access to them.

use std::sync::Arc;

use super::Type;
use crate::error::{Error, Result, invalid, unsupported};
use crate::tensor::Constant;

/// The most numbers in an attribute that is read as a list.
const MAX_LIST: usize = 1 << 24;

/// Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    /// Also a unit attribute, which is true.
    Bool(bool),
    /// A `ui64` keeps its bits.
    Int(i64),
    Float(f64),
    /// Also an enum's case and a symbol.
    String(Arc<str>),
    /// Also a dense array.
    List(Arc<[Attribute]>),
    Dictionary(Attributes),
    Elements(Constant),
    /// Elements that the printer left out.
    Elided,
    Type(Type),
    /// One that we do not read, by description.
    Opaque(Arc<str>),
}

impl Attribute {
    pub fn from_ints(values: impl IntoIterator<Item = i64>) -> Self {
        Self::List(values.into_iter().map(Self::Int).collect())
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(*value),
            Self::Bool(value) => Some((*value).into()),
            Self::Elements(elements) if elements.len() == 1 => self.as_ints()?.pop(),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(value) => Some(*value),
            Self::Int(value) => Some(*value as f64),
            Self::Elements(elements) if elements.len() == 1 => self.as_floats()?.pop(),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// A list, or elements of any rank in row-major order. Booleans are 0 and 1.
    pub fn as_ints(&self) -> Option<Vec<i64>> {
        match self {
            Self::List(items) => items.iter().map(Self::as_int).collect(),
            Self::Elements(elements) if elements.len() <= MAX_LIST => {
                elements.dtype().int_range()?;
                Some(elements.load().ok()?.to_i64s())
            }
            _ => None,
        }
    }

    pub fn as_floats(&self) -> Option<Vec<f64>> {
        match self {
            Self::List(items) => items.iter().map(Self::as_float).collect(),
            Self::Elements(elements) if elements.len() <= MAX_LIST => {
                Some(elements.load().ok()?.to_f64s())
            }
            _ => None,
        }
    }
}

impl From<&str> for Attribute {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

/// A dictionary, cheap to clone. A getter fails if the attribute is of another kind, or absent
/// with no default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attributes(Arc<[(Arc<str>, Attribute)]>);

impl FromIterator<(Arc<str>, Attribute)> for Attributes {
    fn from_iter<I: IntoIterator<Item = (Arc<str>, Attribute)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        if entries.is_empty() { Self::default() } else { Self(entries.into()) }
    }
}

impl Attributes {
    /// In the order of their keys.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Arc<str>, &Attribute)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn get(&self, key: &str) -> Option<&Attribute> {
        let index = self.0.binary_search_by(|entry| (*entry.0).cmp(key)).ok()?;
        Some(&self.0[index].1)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    fn read<'a, T>(
        &'a self,
        key: &str,
        kind: &str,
        convert: impl FnOnce(&'a Attribute) -> Option<T>,
    ) -> Result<T> {
        let value = self.get(key).ok_or_else(|| invalid!("the attribute {key} is missing"))?;
        convert(value).ok_or_else(|| invalid!("the attribute {key} is not {kind}"))
    }

    pub fn int(&self, key: &str) -> Result<i64> {
        self.read(key, "an integer", Attribute::as_int)
    }

    pub fn int_or(&self, key: &str, default: i64) -> Result<i64> {
        if self.has(key) { self.int(key) } else { Ok(default) }
    }

    /// An integer that is not negative.
    pub fn index(&self, key: &str) -> Result<usize> {
        self.read(key, "an index", |value| value.as_int()?.try_into().ok())
    }

    pub fn float(&self, key: &str) -> Result<f64> {
        self.read(key, "a number", Attribute::as_float)
    }

    /// False if absent.
    pub fn flag(&self, key: &str) -> Result<bool> {
        Ok(self.int_or(key, 0)? != 0)
    }

    pub fn string(&self, key: &str) -> Result<&str> {
        self.read(key, "a string", Attribute::as_str)
    }

    /// Empty if absent.
    pub fn ints(&self, key: &str) -> Result<Vec<i64>> {
        if self.has(key) {
            self.read(key, "a list of integers", Attribute::as_ints)
        } else {
            Ok(vec![])
        }
    }

    /// Exactly `count` integers, which are all `default` if the list is absent or empty.
    pub fn ints_or(&self, key: &str, count: usize, default: i64) -> Result<Vec<i64>> {
        match self.ints(key)? {
            values if values.is_empty() => Ok(vec![default; count]),
            values if values.len() == count => Ok(values),
            values => Err(invalid!("the attribute {key} has {} values, not {count}", values.len())),
        }
    }

    /// Integers that are not negative; empty if absent.
    pub fn indices(&self, key: &str) -> Result<Vec<usize>> {
        let index = |value| usize::try_from(value).map_err(|_| invalid!("{key} holds {value}"));
        self.ints(key)?.into_iter().map(index).collect()
    }

    pub fn floats(&self, key: &str) -> Result<Vec<f64>> {
        self.read(key, "a list of numbers", Attribute::as_floats)
    }

    /// Empty if absent.
    pub fn list(&self, key: &str) -> Result<&[Attribute]> {
        match self.get(key) {
            None => Ok(&[]),
            Some(Attribute::List(items)) => Ok(items),
            Some(_) => Err(invalid!("the attribute {key} is not a list")),
        }
    }

    /// Empty if absent.
    pub fn dictionary(&self, key: &str) -> Result<Self> {
        match self.get(key) {
            None => Ok(Self::default()),
            Some(Attribute::Dictionary(entries)) => Ok(entries.clone()),
            Some(_) => Err(invalid!("the attribute {key} is not a dictionary")),
        }
    }

    pub fn elements(&self, key: &str) -> Result<&Constant> {
        match self.read(key, "", Some)? {
            Attribute::Elements(elements) => Ok(elements),
            Attribute::Elided => Err(elided()),
            Attribute::Opaque(what) => Err(unsupported!("LiteRT cannot hold {what}")),
            _ => Err(invalid!("the attribute {key} is not a tensor")),
        }
    }
}

fn elided() -> Error {
    invalid!("the data of a constant was elided when the module was printed").advise(
        "save the module whole, as bytecode:\n\
         JAX: jax.export.export(jax.jit(f))(*args).serialize()\n\
         litert-torch: the module_bytecode of the lowered program, not get_text()",
    )
}
