//! The types of values.

use std::fmt;
use std::ops::Range;

use itertools::Itertools;

use super::{DType, Dim};
use crate::error::{Result, ensure, invalid};

/// The highest rank of any value, in a source or on the way to the output.
pub const MAX_RANK: usize = 32;

/// The most elements of any value. LiteRT itself counts a dimension in 32 bits.
const MAX_ELEMENTS: usize = 1 << 36;

pub type Shape = Vec<Dim>;

/// How many elements `sizes` hold, if that is within the limits.
pub fn element_count(sizes: &[usize]) -> Result<usize> {
    ensure!(sizes.len() <= MAX_RANK, "rank {} is past the limit of {MAX_RANK}", sizes.len());
    // Zeros are left out, so that no partial product of an empty shape can overflow either.
    let nonzero = sizes.iter().try_fold(1usize, |count, &size| count.checked_mul(size.max(1)));
    match nonzero {
        Some(count) if count <= MAX_ELEMENTS && sizes.iter().all(|&s| i32::try_from(s).is_ok()) => {
            Ok(if sizes.contains(&0) { 0 } else { count })
        }
        _ => Err(invalid!(
            "the shape {sizes:?} is past the limit of 2^31 per dimension and 2^36 elements"
        )),
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub dtype: DType,
    pub shape: Shape,
}

impl Type {
    pub fn new(dtype: DType, shape: impl IntoIterator<Item = impl Into<Dim>>) -> Self {
        Self { dtype, shape: shape.into_iter().map(Into::into).collect() }
    }

    pub fn scalar(dtype: DType) -> Self {
        Self { dtype, shape: Vec::new() }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    #[must_use]
    pub fn with_dtype(&self, dtype: DType) -> Self {
        Self { dtype, shape: self.shape.clone() }
    }

    /// The sizes, if none is symbolic.
    pub fn sizes(&self) -> Option<Vec<usize>> {
        self.shape.iter().map(Dim::size).collect()
    }

    pub fn is_static(&self) -> bool {
        self.shape.iter().all(|dim| dim.fixed().is_some())
    }

    pub fn elements(&self) -> Dim {
        self.shape.iter().product()
    }

    /// Whether some run could give both types the same shape.
    pub fn fits(&self, other: &Self) -> bool {
        self.dtype == other.dtype
            && self.rank() == other.rank()
            && self.shape.iter().zip(&other.shape).all(|(a, b)| a.may_equal(b))
    }

    /// Refuses negative sizes and those past the limits.
    pub fn check(&self) -> Result<()> {
        let sizes: Option<smallvec::SmallVec<[usize; 8]>> =
            self.shape.iter().map(|dim| usize::try_from(dim.fixed().unwrap_or(1)).ok()).collect();
        element_count(&sizes.ok_or_else(|| invalid!("{self} has a negative size"))?).map(drop)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.dtype, self.shape.iter().join(","))
    }
}

/// Splits a reshape into the smallest pairs of axis ranges that hold the same elements. An axis of
/// size 1 between two groups is a group of its own, whose other range may be empty.
pub fn reshape_groups(from: &[Dim], to: &[Dim]) -> Vec<(Range<usize>, Range<usize>)> {
    let mut groups = Vec::new();
    let (mut i, mut j) = (0, 0);
    while i < from.len() || j < to.len() {
        let start = (i, j);
        let units = [from.get(i), to.get(j)].map(|size| size.is_some_and(|size| *size == 1));
        if units != [false; 2] {
            (i, j) = (i + usize::from(units[0]), j + usize::from(units[1]));
        } else {
            let (mut left, mut right) = (Dim::ONE, Dim::ONE);
            while (i, j) == start || left != right {
                match (from.get(i), to.get(j)) {
                    (Some(size), next) if next.is_none() || left.exact_div(&right).is_none() => {
                        (left, i) = (left * size, i + 1);
                    }
                    (_, Some(size)) => (right, j) = (right * size, j + 1),
                    _ => break,
                }
            }
        }
        groups.push((start.0..i, start.1..j));
    }
    groups
}

/// The shape that broadcasts to `to` as `operand` broadcasts to `from`, where `to` reshapes `from`.
/// There is none if the reshape merges an axis that broadcasts with one that does not.
pub fn reshape_operand(operand: &[Dim], from: &[Dim], to: &[Dim]) -> Option<Shape> {
    let mut shape = Shape::new();
    for (old, new) in reshape_groups(from, to) {
        if operand.get(old.clone())? == &from[old.clone()] {
            shape.extend_from_slice(&to[new]);
        } else {
            operand[old].iter().all(|size| *size == 1).then_some(())?;
            shape.extend(new.map(|_| Dim::ONE));
        }
    }
    Some(shape)
}
