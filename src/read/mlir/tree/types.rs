//! The types of the op tree.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use crate::error::{Result, invalid, unsupported};
use crate::tensor::{DType, Dim, Shape};

/// Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Tensor(Arc<TensorType>),
    /// A bare element type, as in an attribute.
    Scalar(Element),
    Tuple(Arc<[Type]>),
    Token,
    Function(Arc<[Type]>, Arc<[Type]>),
    /// Anything else, by name.
    Other(Arc<str>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TensorType {
    pub element: Element,
    /// `None` for an unknown rank; inside, `None` for a dynamic size. Bounds are dropped.
    pub shape: Option<Vec<Option<usize>>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Element {
    /// `index` is `I64`, and `complex<f32>` is `C64`.
    Plain(DType),
    Quantized(Arc<Quantized>),
    /// A type with no [`DType`], by its MLIR name: `f8E4M3FN`, `ui4`, `complex<f64>`.
    Other(Arc<str>),
}

/// A real number is `(stored - zero_point) * scale`.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantized {
    /// The narrowest type that holds the stored integers: `u4` is `U8` with a `max` of 15.
    pub storage: DType,
    pub expressed: DType,
    pub min: i64,
    pub max: i64,
    /// The axis that `scales` and `zero_points` run along; without it there is one of each.
    pub axis: Option<usize>,
    pub scales: Vec<f64>,
    pub zero_points: Vec<i64>,
}

impl Type {
    pub fn tensor(element: Element, shape: Option<Vec<Option<usize>>>) -> Self {
        Self::Tensor(Arc::new(TensorType { element, shape }))
    }

    pub fn as_tensor(&self) -> Result<&TensorType> {
        match self {
            Self::Tensor(tensor) => Ok(tensor),
            Self::Other(_) => Err(unsupported!("LiteRT has no values of type {self}")),
            _ => Err(invalid!("expected a tensor, found {self}")),
        }
    }
}

impl TensorType {
    /// The type of the data; for a quantized tensor, of the stored integers.
    pub fn dtype(&self) -> Result<DType> {
        match &self.element {
            Element::Plain(dtype) => Ok(*dtype),
            Element::Quantized(quantized) => Ok(quantized.storage),
            Element::Other(name) => Err(unsupported!("LiteRT has no element type {name}")),
        }
    }

    pub fn quantized(&self) -> Option<&Quantized> {
        match &self.element {
            Element::Quantized(quantized) => Some(quantized),
            _ => None,
        }
    }

    /// The sizes, if all are known.
    pub fn sizes(&self) -> Option<Vec<usize>> {
        self.shape.as_ref()?.iter().copied().collect()
    }

    /// The shape, with a new symbol for each dynamic size.
    pub fn fresh_shape(&self) -> Result<Shape> {
        let shape = self.shape.as_ref().ok_or_else(|| unsupported!("{self} has no known rank"))?;
        Ok(shape.iter().map(|size| size.map_or_else(Dim::unknown, Dim::from)).collect())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor(tensor) => tensor.fmt(f),
            Self::Scalar(element) => element.fmt(f),
            // Parts can be shared, so spelling them all out could take exponential time.
            Self::Tuple(parts) => write!(f, "a tuple of {}", parts.len()),
            Self::Token => f.write_str("a token"),
            Self::Function(..) => f.write_str("a function"),
            Self::Other(name) => f.write_str(name),
        }
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(shape) = &self.shape else { return write!(f, "{}[*]", self.element) };
        let sizes = shape.iter().map(|size| size.map_or("?".to_owned(), |size| size.to_string()));
        write!(f, "{}[{}]", self.element, sizes.format(","))
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(dtype) => dtype.fmt(f),
            Self::Quantized(quantized) => write!(f, "quantized {}", quantized.storage),
            Self::Other(name) => f.write_str(name),
        }
    }
}
