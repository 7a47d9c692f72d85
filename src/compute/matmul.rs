//! Matrix products.

use super::number::{Number, with_number};
use super::pieces::for_each_chunk;
use super::product;
use super::view::View;
use crate::error::Result;
use crate::op::DotAxes;
use crate::tensor::{Permutation, Tensor};

/// Rows of the result that are computed together: enough to pay for packing the other operand.
pub(super) const TILE_ROWS: usize = 256;

/// From this many multiplications up, an op uses all threads.
pub(super) const PARALLEL_PRODUCTS: usize = 1 << 21;

#[derive(Clone, Copy)]
pub(super) struct Matrix<'a, T> {
    cells: &'a [T],
    pub rows: usize,
    pub columns: usize,
    strides: [usize; 2],
}

impl<'a, T: Copy> Matrix<'a, T> {
    /// The matrix at the start of `cells`, which hold it row by row, or column by column if `transposed`.
    pub fn new(cells: &'a [T], rows: usize, columns: usize, transposed: bool) -> Self {
        Self { cells, rows, columns, strides: if transposed { [1, rows] } else { [columns, 1] } }
    }

    fn band(self, first: usize, rows: usize) -> Self {
        Self { cells: &self.cells[first * self.strides[0]..], rows, ..self }
    }

    pub fn at(&self, row: usize, column: usize) -> T {
        self.cells[row * self.strides[0] + column * self.strides[1]]
    }

    /// The first cell's address and the two strides.
    ///
    /// # Panics
    /// Unless the matrix has cells, all inside its slice.
    pub fn raw(&self) -> (*const T, isize, isize) {
        let [down, across] = self.strides;
        assert!((self.rows - 1) * down + (self.columns - 1) * across < self.cells.len());
        (self.cells.as_ptr(), down as isize, across as isize)
    }
}

pub(super) fn dot(axes: &DotAxes, a: &Tensor, b: &Tensor, shape: &[usize]) -> Result<Tensor> {
    // As `[batch, free, contracted]`, or with the last two swapped where the data already lies so.
    let arrange = |operand: usize, x: &Tensor| -> Result<(Tensor, usize, bool)> {
        let [batch, free, contracted] = axes.of_operand(operand, x.shape().len());
        let swapped = batch.iter().chain(&contracted).chain(&free).is_sorted();
        let parts = if swapped { [batch, contracted, free] } else { [batch, free, contracted] };
        let sizes = parts.each_ref().map(|part| part.iter().map(|&axis| x.shape()[axis]).product());
        let arranged = x.transposed(&Permutation::new(parts.concat())?).reshaped(&sizes);
        Ok((arranged, sizes[if swapped { 2 } else { 1 }], swapped))
    };
    let ((a, rows, a_swapped), (b, columns, b_swapped)) = (arrange(0, a)?, arrange(1, b)?);
    Ok(batched(&a, a_swapped, &b, !b_swapped, &[a.shape()[0], rows, columns]).reshaped(shape))
}

/// `[..., in]` times `[out, in]`.
pub(super) fn dense(x: &Tensor, weights: &Tensor, shape: &[usize]) -> Tensor {
    let (out, depth) = (weights.shape()[0], weights.shape()[1]);
    let rows = product(shape) / out;
    batched(&x.reshaped(&[rows, depth]), false, weights, true, &[rows, out]).reshaped(shape)
}

pub(super) fn batched(
    a: &Tensor,
    transpose_a: bool,
    b: &Tensor,
    transpose_b: bool,
    shape: &[usize],
) -> Tensor {
    with_number!(a.dtype(), f32, multiply(a, transpose_a, b, transpose_b, shape))
}

fn multiply<T: Number>(
    a: &Tensor,
    transpose_a: bool,
    b: &Tensor,
    transpose_b: bool,
    shape: &[usize],
) -> Tensor {
    let lead = shape.len() - 2;
    let (rows, columns) = (shape[lead], shape[lead + 1]);
    let depth = a.shape()[if transpose_a { lead } else { lead + 1 }];
    let [a_batch, b_batch] = [a, b].map(|x| View::broadcast(&x.shape()[..lead], &shape[..lead]));
    let (a_cells, b_cells) = (T::load(a), T::load(b));
    let mut result = vec![T::default(); product(shape)];
    let parallel = result.len().saturating_mul(depth) >= PARALLEL_PRODUCTS;
    if depth > 0 {
        for_each_chunk(&mut result, rows * columns, parallel, &|batch, matrix| {
            let a = Matrix::new(
                &a_cells[a_batch.offset(batch) * rows * depth..],
                rows,
                depth,
                transpose_a,
            );
            let b_cells = &b_cells[b_batch.offset(batch) * depth * columns..];
            let b = Matrix::new(b_cells, depth, columns, transpose_b);
            for_each_chunk(matrix, TILE_ROWS * columns, parallel, &|tile, band| {
                T::multiply(a.band(tile * TILE_ROWS, band.len() / columns), b, band, columns);
            });
        });
    }
    T::store(a.dtype(), shape, result)
}
