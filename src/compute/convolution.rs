//! Convolutions, as matrix products of the filter with a tile of patches at a time.

use itertools::Itertools;

use super::matmul::{Matrix, PARALLEL_PRODUCTS, TILE_ROWS};
use super::number::{Number, with_number};
use super::pieces::for_each_chunk;
use super::view::position;
use super::window::Slide;
use super::{movement, product};
use crate::op::{Padding, Window, WindowAxis};
use crate::tensor::{Permutation, Tensor};

type Fill<'a, T> = dyn Fn(&[Option<usize>], &mut [T]) + Sync + 'a;

/// The most elements in a tile of patches, unless a single patch has more.
const TILE_CELLS: usize = 1 << 20;

fn spatial<T>(shape: &[T]) -> &[T] {
    &shape[1..shape.len() - 1]
}

/// The filter is `[out, spatial..., in / groups]`.
pub(super) fn windowed<const AXES: usize>(
    x: &Tensor,
    filter: &Tensor,
    window: &Window<AXES>,
    shape: &[usize],
) -> Tensor {
    let axes = window.axes(spatial(&x.ty().shape), spatial(&filter.ty().shape));
    convolve(x, filter, &axes, 1, shape)
}

pub(super) fn depthwise(
    x: &Tensor,
    filter: &Tensor,
    window: &Window<2>,
    shape: &[usize],
) -> Tensor {
    let general = [shape[3], filter.shape()[1], filter.shape()[2], 1];
    windowed(x, &filter.transposed(&Permutation::moving(4, 3, 0)).reshaped(&general), window, shape)
}

pub(super) fn volumetric(
    x: &Tensor,
    filter: &Tensor,
    window: &Window<3>,
    shape: &[usize],
) -> Tensor {
    windowed(x, &filter.transposed(&Permutation::moving(5, 4, 0)), window, shape)
}

pub(super) fn transposed(
    x: &Tensor,
    filter: &Tensor,
    stride: [usize; 2],
    padding: Padding,
    shape: &[usize],
) -> Tensor {
    let axes = [0, 1].map(|axis| {
        let taps = filter.shape()[axis + 1];
        let forward = WindowAxis::new(taps, stride[axis]).padded(padding, &shape[axis + 1].into());
        let low = forward.size - 1 - forward.low;
        WindowAxis { base_dilation: stride[axis], low, ..WindowAxis::new(taps, 1) }
    });
    convolve(x, &movement::reverse(filter, &[1, 2]), &axes, 1, shape)
}

/// `shape` decides how far the window slides, so the padding after each axis is not read.
pub(super) fn convolve(
    x: &Tensor,
    filter: &Tensor,
    window: &[WindowAxis],
    batch_groups: usize,
    shape: &[usize],
) -> Tensor {
    if x.is_empty() || filter.is_empty() {
        return movement::broadcast(&Tensor::from_i64s(x.dtype(), &[], [0]), shape);
    }
    let rank = shape.len();
    if batch_groups > 1 {
        // Moved next to the channels, batch groups are feature groups.
        let mut merged = [&[shape[0]], &x.shape()[1..]].concat();
        let split = x.reshaped(&[&[batch_groups], merged.as_slice()].concat());
        merged[rank - 1] *= batch_groups;
        let x = split.transposed(&Permutation::moving(rank + 1, 0, rank - 1)).reshaped(&merged);
        return convolve(&x, filter, window, 1, shape);
    }
    let patches = Patches {
        slides: window
            .iter()
            .zip(spatial(x.shape()))
            .map(|(axis, &size)| Slide::new(axis, size))
            .collect(),
        input: spatial(x.shape()),
        taps: spatial(filter.shape()),
        places: &shape[..rank - 1],
    };
    match filter.shape()[rank - 1] {
        1 if x.shape()[rank - 1] > 1 => {
            with_number!(x.dtype(), f32, by_channel(x, filter, &patches, shape))
        }
        _ => with_number!(x.dtype(), f32, by_products(x, filter, &patches, shape)),
    }
}

/// Which pixels of the input each pixel of the result reads.
struct Patches<'a> {
    slides: Vec<Slide>,
    input: &'a [usize],
    taps: &'a [usize],
    /// The result's batch and spatial sizes.
    places: &'a [usize],
}

impl Patches<'_> {
    /// For each of these pixels of the result and each tap, the input's pixel, unless it is padding.
    fn pixels(&self, first: usize, count: usize) -> Vec<Option<usize>> {
        let mut all = Vec::with_capacity(count * product(self.taps));
        let (mut patch, mut wider, mut cells) = (Vec::new(), Vec::new(), Vec::new());
        for number in first..first + count {
            let place = position(self.places, number);
            patch.push(Some(place[0]));
            for (axis, slide) in self.slides.iter().enumerate() {
                cells.clear();
                cells.extend((0..self.taps[axis]).map(|tap| slide.cell(place[axis + 1], tap)));
                for outer in patch.drain(..) {
                    wider.extend(cells.iter().map(|&cell| Some(outer? * self.input[axis] + cell?)));
                }
                std::mem::swap(&mut patch, &mut wider);
            }
            all.append(&mut patch);
        }
        all
    }

    /// Builds a result of `out` channels: `fill` gets the pixels that a tile reads, and the tile.
    fn tiled<T: Number>(&self, out: usize, patch_cells: usize, fill: &Fill<T>) -> Vec<T> {
        let mut result = vec![T::default(); product(self.places) * out];
        let rows = (TILE_CELLS / patch_cells).clamp(1, TILE_ROWS);
        let parallel = result.len().saturating_mul(patch_cells) >= PARALLEL_PRODUCTS;
        for_each_chunk(&mut result, rows * out, parallel, &|index, tile| {
            fill(&self.pixels(index * rows, tile.len() / out), tile);
        });
        result
    }
}

fn by_products<T: Number>(
    x: &Tensor,
    filter: &Tensor,
    patches: &Patches,
    shape: &[usize],
) -> Tensor {
    let [channels, depth, out] =
        [x.shape(), filter.shape(), shape].map(|sizes| sizes[sizes.len() - 1]);
    let (groups, patch_cells) = (channels / depth, filter.len() / out);
    let (cells, weights, group_out) = (T::load(x), T::load(filter), out / groups);
    let result = patches.tiled(out, patch_cells, &|pixels, tile| {
        let mut matrix = Vec::with_capacity(pixels.len() * depth);
        for (group, weights) in weights.chunks(group_out * patch_cells).enumerate() {
            matrix.clear();
            for pixel in pixels {
                match pixel {
                    Some(at) => {
                        matrix.extend_from_slice(&cells[at * channels + group * depth..][..depth])
                    }
                    None => matrix.resize(matrix.len() + depth, T::default()),
                }
            }
            let rows = Matrix::new(&matrix, tile.len() / out, patch_cells, false);
            let weights = Matrix::new(weights, patch_cells, group_out, true);
            T::multiply(rows, weights, &mut tile[group * group_out..], out);
        }
    });
    T::store(x.dtype(), shape, result)
}

/// Each output channel reads one input channel, so the products would be too thin for a matrix kernel.
fn by_channel<T: Number>(
    x: &Tensor,
    filter: &Tensor,
    patches: &Patches,
    shape: &[usize],
) -> Tensor {
    let last = shape.len() - 1;
    let (out, taps) = (shape[last], product(patches.taps));
    let repeated = match out / x.shape()[last] {
        1 => x.clone(),
        multiplier => {
            super::take(x, last, &(0..out).map(|channel| channel / multiplier).collect_vec())
        }
    };
    let filter = filter.transposed(&Permutation::moving(last + 1, 0, last));
    let (cells, weights) = (T::load(&repeated), T::load(&filter));
    let result = patches.tiled(out, taps, &|pixels, tile: &mut [T]| {
        for (patch, sums) in pixels.chunks(taps).zip(tile.chunks_mut(out)) {
            for (pixel, weights) in patch.iter().zip(weights.chunks(out)) {
                let Some(at) = pixel else { continue };
                for ((sum, &cell), &weight) in sums.iter_mut().zip(&cells[at * out..]).zip(weights)
                {
                    *sum = sum.add(cell.mul(weight));
                }
            }
        }
    });
    T::store(x.dtype(), shape, result)
}
