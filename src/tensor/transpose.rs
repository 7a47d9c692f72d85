//! Permutations of axes, and moving data by one.

use std::fmt;
use std::ops::Deref;

use bytemuck::Pod;

use super::Tensor;
use crate::error::{Result, ensure};

/// Result axis `i` is the operand's axis `self[i]`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Permutation(Vec<usize>);

impl Permutation {
    pub fn new(axes: impl Into<Vec<usize>>) -> Result<Self> {
        let axes = axes.into();
        let mut sorted = axes.clone();
        sorted.sort_unstable();
        ensure!(sorted.into_iter().eq(0..axes.len()), "{axes:?} is not a permutation");
        Ok(Self(axes))
    }

    pub fn identity(rank: usize) -> Self {
        Self((0..rank).collect())
    }

    /// Puts axis `from` at position `to`, and keeps the order of the others.
    pub fn moving(rank: usize, from: usize, to: usize) -> Self {
        let mut axes: Vec<usize> = (0..rank).filter(|&axis| axis != from).collect();
        axes.insert(to, from);
        Self(axes)
    }

    pub fn is_identity(&self) -> bool {
        self.0.is_sorted()
    }

    /// `inverse()[a]` is where the operand's axis `a` ends up.
    #[must_use]
    pub fn inverse(&self) -> Self {
        let mut inverse = vec![0; self.len()];
        for (position, &axis) in self.iter().enumerate() {
            inverse[axis] = position;
        }
        Self(inverse)
    }

    /// The one transpose that does this one and then `next`.
    #[must_use]
    pub fn then(&self, next: &Self) -> Self {
        Self(next.apply(self))
    }

    /// Reorders a list with an entry per operand axis.
    pub fn apply<T: Clone>(&self, items: &[T]) -> Vec<T> {
        self.iter().map(|&axis| items[axis].clone()).collect()
    }
}

impl Deref for Permutation {
    type Target = [usize];
    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl fmt::Debug for Permutation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The row-major strides of `shape`, in elements.
pub fn contiguous_strides(shape: &[usize]) -> Vec<usize> {
    let mut strides = vec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis];
    }
    strides
}

pub(super) fn transposed(tensor: &Tensor, permutation: &Permutation) -> Tensor {
    let shape = permutation.apply(tensor.shape());
    let strides = permutation.apply(&contiguous_strides(tensor.shape()));
    // The result's axes with their source strides, neighbours that stay together as one.
    let mut axes: Vec<(usize, usize)> = Vec::new();
    for (&size, stride) in shape.iter().zip(strides).filter(|axis| *axis.0 != 1) {
        match axes.last_mut() {
            Some(outer) if outer.1 == size * stride => *outer = (outer.0 * size, stride),
            _ => axes.push((size, stride)),
        }
    }
    match tensor.dtype().size() {
        _ if axes.len() < 2 || tensor.is_empty() => tensor.reshaped(&shape),
        1 => gathered::<1>(tensor, &shape, &axes),
        2 => gathered::<2>(tensor, &shape, &axes),
        4 => gathered::<4>(tensor, &shape, &axes),
        _ => gathered::<8>(tensor, &shape, &axes),
    }
}

fn gathered<const WIDTH: usize>(tensor: &Tensor, shape: &[usize], axes: &[(usize, usize)]) -> Tensor
where
    [u8; WIDTH]: Pod,
{
    let mut result = vec![[0; WIDTH]; tensor.len()];
    copy(&tensor.values(), &mut result, axes);
    Tensor::from_storage(tensor.dtype(), shape, result)
}

fn copy<T: Copy>(source: &[T], target: &mut [T], axes: &[(usize, usize)]) {
    const TILE: usize = 16;
    match *axes {
        [] => {}
        [(size, 1)] => target.copy_from_slice(&source[..size]),
        [(_, stride)] => {
            target.iter_mut().zip(source.iter().step_by(stride)).for_each(|(to, from)| *to = *from);
        }
        [(_, 1), (columns, stride)] => {
            for (band, rows) in target.chunks_mut(TILE * columns).enumerate() {
                for column in 0..columns {
                    let run = &source[band * TILE + column * stride..];
                    rows[column..]
                        .iter_mut()
                        .step_by(columns)
                        .zip(run)
                        .for_each(|(to, from)| *to = *from);
                }
            }
        }
        [(size, stride), ref inner @ ..] => {
            for (index, part) in target.chunks_mut(target.len() / size).enumerate() {
                copy(&source[index * stride..], part, inner);
            }
        }
    }
}
