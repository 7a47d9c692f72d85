//! `Pool` over any axes as `Pool2d`, a convolution, a reduction, a scan or shifted slices.

use itertools::Itertools;

use super::conv::{channels_of, conv, named_padding, padded, space_of};
use super::reduce_window::slide;
use super::region::repeating;
use crate::error::Result;
use crate::graph::{Graph, Value};
use crate::op::{Op, Padding, Reduction, WindowAxis};
use crate::tensor::{DType, Dim, Permutation, Shape};

/// XNNPACK's fast depthwise kernels take up to this many taps.
const MOST_FILTER_TAPS: usize = 25;

/// Past this, a filter of ones would weigh on the file.
const MOST_FILTERED_CHANNELS: usize = 4096;

pub(super) fn lower(
    g: &Graph,
    reduction: Reduction,
    x: Value,
    window: &[WindowAxis],
    shape: &[Dim],
) -> Result<Value> {
    let identity = g.constant(reduction.identity(g.dtype(x)));
    if g.ty(x).elements() == 0 {
        return g.broadcast_to(identity, shape);
    }
    let active = window.iter().positions(|axis| !axis.is_trivial()).collect_vec();
    let is_whole =
        |&axis: &usize| window[axis] == WindowAxis::new(&g.shape(x)[axis], window[axis].stride);
    if active.iter().all(is_whole) {
        return g.reduce(reduction, x, &active);
    }
    if reduction != Reduction::Mean
        && let Some((axis, reverse)) = WindowAxis::running(window, g.shape(x))
    {
        return g.op(Op::Scan { reduction, axis, reverse, exclusive: false }, &[x]);
    }
    let has_kernel = |&axis: &usize| {
        let WindowAxis { size, dilation, base_dilation, .. } = &window[axis];
        g.dtype(x).is_float()
            && reduction != Reduction::Product
            && size.fixed().is_some_and(|size| size > 1)
            && (*dilation, *base_dilation) == (1, 1)
    };
    // Every reduction here can be taken an axis at a time, since windows are boxes.
    if let Some(axis) = active.iter().copied().find(|axis| !has_kernel(axis)) {
        let mut slid =
            slide(g, &[x], &[identity], axis, &window[axis], &repeating(g, reduction))?[0];
        if reduction == Reduction::Mean {
            slid = g.div(slid, cell_counts(g, x, axis, &window[axis..=axis])?)?;
        }
        return pool(g, reduction, slid, &without(window, &[axis]));
    }
    if reduction == Reduction::Min {
        return g.neg(pool(g, Reduction::Max, g.neg(x)?, window)?);
    }
    match active[..] {
        [.., last] if last + 1 == window.len() => with_channels_last(g, reduction, x, window),
        [1] | [2] if window.len() == 4 => over_neighbours(g, reduction, x, window, &[1, 2]),
        [.., a, b] if a + 1 == b => over_neighbours(g, reduction, x, window, &[a, b]),
        _ => over_neighbours(g, reduction, x, window, &active[active.len() - 1..]),
    }
}

pub(super) fn pool(
    g: &Graph,
    reduction: Reduction,
    x: Value,
    window: &[WindowAxis],
) -> Result<Value> {
    g.op(Op::Pool { reduction, window: window.to_vec() }, &[x])
}

fn without(window: &[WindowAxis], done: &[usize]) -> Vec<WindowAxis> {
    let mut rest = window.to_vec();
    done.iter().for_each(|&axis| rest[axis] = WindowAxis::new(1, 1));
    rest
}

/// Pools with an idle axis moved to the end, or a new one put there.
fn with_channels_last(
    g: &Graph,
    reduction: Reduction,
    x: Value,
    window: &[WindowAxis],
) -> Result<Value> {
    let rank = window.len();
    let Some(channels) = (1..rank).find(|&axis| window[axis].is_trivial()) else {
        let window = [window, &[WindowAxis::new(1, 1)]].concat();
        return g.squeeze(pool(g, reduction, g.expand(x, rank)?, &window)?, &[rank]);
    };
    let order = Permutation::moving(rank, channels, rank - 1);
    let pooled = pool(g, reduction, g.transpose(x, &order)?, &order.apply(window))?;
    g.transpose(pooled, &order.inverse())
}

/// Pools one axis, or two that stand side by side, with the kernel.
fn over_neighbours(
    g: &Graph,
    reduction: Reduction,
    x: Value,
    window: &[WindowAxis],
    axes: &[usize],
) -> Result<Value> {
    let range = axes[0]..axes[0] + axes.len();
    let (before, after) = (&g.shape(x)[..range.start], &g.shape(x)[range.end..]);
    let missing = 2 - axes.len();
    let space = [&vec![Dim::ONE; missing], &g.shape(x)[range.clone()]].concat();
    let image = g.reshape(
        x,
        [vec![before.iter().product()], space, vec![after.iter().product()]].concat(),
    )?;
    let plane = [&vec![WindowAxis::new(1, 1); missing], &window[range]].concat();
    let pooled = pool2d(g, reduction, image, &plane)?;
    let result = g.reshape(pooled, [before, &space_of(g, pooled)[missing..], after].concat())?;
    pool(g, reduction, result, &without(window, axes))
}

fn pool2d(g: &Graph, reduction: Reduction, x: Value, window: &[WindowAxis]) -> Result<Value> {
    let size = [0, 1].map(|axis| window[axis].size.size().unwrap_or(1));
    let stride = [0, 1].map(|axis| window[axis].stride);
    let kernel =
        |reduction, x, padding| g.op(Op::Pool2d { reduction, size, stride, padding }, &[x]);
    let filled = |number| padded(g, x, g.scalar(g.dtype(x), number), 1, window);
    match (reduction, named_padding(window, space_of(g, x))) {
        (Reduction::Sum, _) => sums(g, x, window, size),
        (_, Some(padding)) => kernel(reduction, x, padding),
        (Reduction::Mean, None) => {
            let area = size[0] as f64 * size[1] as f64;
            let correction = g.div(area, cell_counts(g, x, 1, window)?)?;
            g.mul(kernel(reduction, filled(0.0)?, Padding::Valid)?, correction)
        }
        _ => kernel(reduction, filled(f64::NEG_INFINITY)?, Padding::Valid),
    }
}

/// Only adds, so that counts come out whole: a mean times 49 cells gives 6.9999995 for 7 ones.
fn sums(g: &Graph, x: Value, window: &[WindowAxis], size: [usize; 2]) -> Result<Value> {
    let (channels, dtype) = (channels_of(g, x), g.dtype(x));
    let is_narrow = channels.size().is_some_and(|channels| channels <= MOST_FILTERED_CHANNELS);
    if is_narrow && size[0].saturating_mul(size[1]) <= MOST_FILTER_TAPS {
        let shape = [channels.clone(), size[0].into(), size[1].into(), Dim::ONE];
        return conv(g, x, g.filled(dtype, &shape, 1.0)?, window);
    }
    let axis = usize::from(size[0] == 1);
    let all = [&[WindowAxis::new(1, 1)], window, &[WindowAxis::new(1, 1)]].concat();
    let along_one = if is_narrow && size[axis] <= MOST_FILTER_TAPS {
        pool(g, Reduction::Sum, x, &without(&all, &[2 - axis]))?
    } else {
        let add = repeating(g, Reduction::Sum);
        slide(g, &[x], &[g.scalar(dtype, 0.0)], axis + 1, &window[axis], &add)?[0]
    };
    pool(g, Reduction::Sum, along_one, &without(&all, &[axis + 1]))
}

/// What a mean of `x` divides by: the real cells in each window, or 1 if there are none. `window` is
/// for the axes from `first` on.
fn cell_counts(g: &Graph, x: Value, first: usize, window: &[WindowAxis]) -> Result<Value> {
    let mut counts = g.scalar(g.dtype(x), 1.0);
    for (axis, along) in (first..).zip(window) {
        let is_unpadded = along.low == 0 && along.high == 0 && along.base_dilation == 1;
        let count = if is_unpadded {
            g.size(DType::I32, &along.size)
        } else {
            let cells: Shape = vec![g.shape(x)[axis].clone()];
            let ones = g.filled(DType::I32, &cells, 1.0)?;
            let count = g.max(pool(g, Reduction::Sum, ones, std::slice::from_ref(along))?, 1)?;
            g.place_axes(count, &[axis], g.rank(x))?
        };
        counts = g.mul(counts, g.convert(count, g.dtype(x))?)?;
    }
    Ok(counts)
}
