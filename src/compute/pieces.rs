//! Makes a large result a piece at a time, so that widened and broadcast operands stay in the cache.

use std::ops::Range;

use rayon::prelude::*;

use super::product;
use super::view::View;
use crate::tensor::{DType, Tensor};

/// Elements of one piece.
const PIECE: usize = 8192;

/// With fewer pieces than this, waking other threads costs more than it saves.
const PARALLEL_PIECES: usize = 8;

/// Joins what `make` gives for ranges of `0..units`. Each unit is an equal share of the result, and
/// reading for it takes `cost` elements.
pub(super) fn assemble(
    dtype: DType,
    shape: &[usize],
    units: usize,
    cost: usize,
    make: &(dyn Fn(Range<usize>) -> Tensor + Sync),
) -> Tensor {
    let step = (PIECE / cost.max(1)).max(1);
    let bytes = product(shape) * dtype.size();
    if units <= step || bytes == 0 {
        return make(0..units).reshaped(shape);
    }
    let mut result = vec![0u8; bytes];
    let work = (units / step) * (cost / PIECE).max(1);
    for_each_chunk(&mut result, bytes / units * step, work >= PARALLEL_PIECES, &|index, target| {
        target.copy_from_slice(make(index * step..units.min((index + 1) * step)).bytes());
    });
    Tensor::from_storage(dtype, shape, result)
}

/// Calls `fill` with the number and the cells of each chunk.
pub(super) fn for_each_chunk<T: Send>(
    cells: &mut [T],
    chunk: usize,
    parallel: bool,
    fill: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    if parallel {
        cells.par_chunks_mut(chunk).enumerate().for_each(|(index, part)| fill(index, part));
    } else {
        cells.chunks_mut(chunk).enumerate().for_each(|(index, part)| fill(index, part));
    }
}

/// Applies `kernel` to vectors of equal length: the operands' elements, broadcast to `shape`.
pub(super) fn zip(
    dtype: DType,
    shape: &[usize],
    operands: &[&Tensor],
    kernel: &(dyn Fn(&[Tensor]) -> Tensor + Sync),
) -> Tensor {
    let views: Vec<View> = operands.iter().map(|x| View::broadcast(x.shape(), shape)).collect();
    assemble(dtype, shape, product(shape), 1, &|range| {
        let read = |(x, view): (&&Tensor, &View)| view.read_part(x, range.clone());
        kernel(&operands.iter().zip(&views).map(read).collect::<Vec<_>>())
    })
}

/// Applies `kernel` to vectors that hold whole rows, of which `x` and the result have `rows` each.
pub(super) fn by_rows(
    x: &Tensor,
    rows: usize,
    dtype: DType,
    shape: &[usize],
    kernel: &(dyn Fn(&Tensor) -> Tensor + Sync),
) -> Tensor {
    let (length, view) = (x.len() / rows, View::whole(x.shape()));
    assemble(dtype, shape, rows, length, &|range| {
        kernel(&view.read_part(x, range.start * length..range.end * length))
    })
}
