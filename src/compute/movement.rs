//! Ops that copy elements in a regular pattern.

use itertools::{Itertools, izip};

use super::indexing::{clamped, take};
use super::number::Number;
use super::view::View;
use super::{product, size};
use crate::op::Span;
use crate::tensor::{DType, Dim, Permutation, Tensor, contiguous_strides};

pub(super) fn broadcast(x: &Tensor, shape: &[usize]) -> Tensor {
    View::broadcast(x.shape(), shape).read(x, shape)
}

pub(super) fn slice(x: &Tensor, spans: &[Span], shape: &[usize]) -> Tensor {
    let strides = contiguous_strides(x.shape());
    let start = spans.iter().zip(&strides).map(|(span, stride)| size(&span.start) * stride).sum();
    // A span of one cell may have any stride.
    let axes = izip!(spans, shape, strides)
        .map(|(span, &size, stride)| (size, span.stride.wrapping_mul(stride) as isize));
    View::new(start, axes).read(x, shape)
}

pub(super) fn reverse(x: &Tensor, axes: &[usize]) -> Tensor {
    let strides = contiguous_strides(x.shape());
    let start = axes.iter().map(|&axis| x.shape()[axis].saturating_sub(1) * strides[axis]).sum();
    let sign = |axis: usize| if axes.contains(&axis) { -1 } else { 1 };
    let axes =
        (0..strides.len()).map(|axis| (x.shape()[axis], sign(axis) * strides[axis] as isize));
    View::new(start, axes).read(x, x.shape())
}

pub(super) fn concat(parts: &[Tensor], axis: usize, dtype: DType, shape: &[usize]) -> Tensor {
    let rows = product(&shape[..axis]);
    let mut result = Vec::with_capacity(product(shape) * dtype.size());
    for row in 0..rows {
        for part in parts {
            let length = part.bytes().len() / rows;
            result.extend_from_slice(&part.bytes()[row * length..][..length]);
        }
    }
    Tensor::from_storage(dtype, shape, result)
}

pub(super) fn pad(x: &Tensor, fill: &Tensor, amounts: &[(Dim, Dim)], shape: &[usize]) -> Tensor {
    let starts = amounts.iter().map(|(low, _)| size(low)).collect_vec();
    overwritten(fill.bytes().repeat(product(shape)), shape, x, &starts)
}

fn overwritten(mut cells: Vec<u8>, shape: &[usize], update: &Tensor, starts: &[usize]) -> Tensor {
    View::window(shape, starts, update.shape()).write(update, &mut cells);
    Tensor::from_storage(update.dtype(), shape, cells)
}

pub(super) fn mirror_pad(x: &Tensor, amounts: &[(usize, usize)], repeat_edge: bool) -> Tensor {
    let skipped = usize::from(!repeat_edge);
    let padded = amounts.iter().enumerate().filter(|(_, amount)| **amount != (0, 0));
    padded.fold(x.clone(), |x, (axis, &(low, high))| {
        let size = x.shape()[axis];
        let before = (skipped..skipped + low).rev();
        let after = (size - skipped - high..size - skipped).rev();
        take(&x, axis, &before.chain(0..size).chain(after).collect_vec())
    })
}

fn fitted_starts(starts: &Tensor, shape: &[usize], sizes: &[usize]) -> Vec<usize> {
    izip!(&*i128::load(starts), shape, sizes)
        .map(|(&start, whole, size)| clamped(start, whole - size))
        .collect()
}

pub(super) fn dynamic_slice(x: &Tensor, starts: &Tensor, sizes: &[usize]) -> Tensor {
    View::window(x.shape(), &fitted_starts(starts, x.shape(), sizes), sizes).read(x, sizes)
}

pub(super) fn update_slice(x: &Tensor, update: &Tensor, starts: &Tensor) -> Tensor {
    let starts = fitted_starts(starts, x.shape(), update.shape());
    overwritten(x.bytes().to_vec(), x.shape(), update, &starts)
}

pub(super) fn space_to_depth(x: &Tensor, block: usize, shape: &[usize]) -> Tensor {
    let split = [shape[0] * shape[1], block, shape[2], block * x.shape()[3]];
    x.reshaped(&split).transposed(&Permutation::moving(4, 1, 2)).reshaped(shape)
}

pub(super) fn depth_to_space(x: &Tensor, block: usize, shape: &[usize]) -> Tensor {
    let split = [shape[0] * x.shape()[1], x.shape()[2], block, block * shape[3]];
    x.reshaped(&split).transposed(&Permutation::moving(4, 1, 2)).reshaped(shape)
}
