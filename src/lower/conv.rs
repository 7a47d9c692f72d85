//! `Conv` of any rank as LiteRT's 2-D convolutions.

use itertools::Itertools;

use super::axes::{counting, index};
use super::proof::is_always_equal;
use super::{bilinear, conv_transposed};
use crate::error::Result;
use crate::graph::{Graph, Value};
use crate::op::{Op, Padding, Span, Window, WindowAxis};
use crate::tensor::{Dim, Permutation, Shape};

/// The most taps along a third or further axis that each get ops of their own.
const MOST_UNROLLED_TAPS: usize = 16;

/// The kernels keep strides, dilations and paddings in 16 bits.
pub(super) const MAX_STEP: usize = i16::MAX as usize;

pub(super) fn lower(
    g: &Graph,
    x: Value,
    filter: Value,
    window: &[WindowAxis],
    batch_groups: usize,
) -> Result<Value> {
    let plain = window.iter().zip(space_of(g, x)).map(without_idle_dilation).collect_vec();
    let window = plain.as_slice();
    if batch_groups > 1 {
        conv(g, batch_groups_as_features(g, x, batch_groups)?, filter, window)
    } else if !g.dtype(x).is_float() {
        let op = Op::Conv { window: plain, batch_groups };
        bilinear::from_floats(g, &op, x, filter, &g.shape(filter)[1..].iter().product())
    } else if window.len() < 2 {
        let window = [&[WindowAxis::new(1, 1)], window].concat();
        g.squeeze(conv(g, g.expand(x, 1)?, g.expand(filter, 1)?, &window)?, &[1])
    } else if window.iter().any(|axis| axis.base_dilation > 1) {
        conv_transposed::lower(g, x, filter, window)
    } else if let Some(axis) = window.iter().position(has_long_steps) {
        let first = |x| g.move_axis(x, axis + 1, 1);
        let window = Permutation::moving(window.len(), axis, 0).apply(window);
        g.move_axis(without_first_axis(g, first(x)?, first(filter)?, &window)?, 1, axis + 1)
    } else if window.len() == 2 {
        conv2d(g, x, filter, window)
    } else {
        without_first_axis(g, x, filter, window)
    }
}

pub(super) fn conv(g: &Graph, x: Value, filter: Value, window: &[WindowAxis]) -> Result<Value> {
    g.op(Op::Conv { window: window.to_vec(), batch_groups: 1 }, &[x, filter])
}

/// The sizes between the batch and the channels.
pub(super) fn space_of(g: &Graph, x: Value) -> &[Dim] {
    &g.shape(x)[1..g.rank(x) - 1]
}

pub(super) fn channels_of(g: &Graph, x: Value) -> &Dim {
    &g.shape(x)[g.rank(x) - 1]
}

pub(super) fn groups_of(g: &Graph, x: Value, filter: Value) -> Dim {
    channels_of(g, x).floor_div(channels_of(g, filter))
}

pub(super) fn zero_bias(g: &Graph, filter: Value) -> Result<Value> {
    g.filled(g.dtype(filter), &g.shape(filter)[..1], 0.0)
}

/// The kernels' padding that gives these windows over `space`, if one does.
pub(super) fn named_padding(window: &[WindowAxis], space: &[Dim]) -> Option<Padding> {
    let fits = |padding| {
        window.iter().zip(space).all(|(axis, input)| {
            let named = axis.padded(padding, input);
            axis.is_padded_as(padding, input)
                || is_always_equal(&named.low, &axis.low)
                    && is_always_equal(&named.high, &axis.high)
        })
    };
    let is_short = |axis: &WindowAxis| !axis.extent().is_at_least(MAX_STEP);
    let same = window.iter().all(is_short).then_some(Padding::Same);
    [Padding::Valid].into_iter().chain(same).find(|&padding| fits(padding))
}

/// Carries out the padding and base dilation of `window`, which is for the axes from `first` on.
pub(super) fn padded(
    g: &Graph,
    x: Value,
    fill: Value,
    first: usize,
    window: &[WindowAxis],
) -> Result<Value> {
    let mut amounts = vec![(Dim::ZERO, Dim::ZERO); g.rank(x)];
    let mut interior = vec![0; g.rank(x)];
    for (axis, along) in (first..).zip(window) {
        amounts[axis] = (along.low.clone(), along.high.clone());
        interior[axis] = along.base_dilation - 1;
    }
    g.pad_general(x, fill, &amounts, &interior)
}

/// What is left of `window` after `padded`.
pub(super) fn unpadded(window: &[WindowAxis]) -> Vec<WindowAxis> {
    let bare = |axis: &WindowAxis| WindowAxis {
        dilation: axis.dilation,
        ..WindowAxis::new(&axis.size, axis.stride)
    };
    window.iter().map(bare).collect()
}

fn has_long_steps(axis: &WindowAxis) -> bool {
    axis.stride > MAX_STEP || axis.dilation > 1 && axis.extent().is_at_least(MAX_STEP)
}

fn without_idle_dilation((axis, input): (&WindowAxis, &Dim)) -> WindowAxis {
    let dilation = if axis.size == 1 { 1 } else { axis.dilation };
    let base_dilation = if *input == 1 { 1 } else { axis.base_dilation };
    WindowAxis { dilation, base_dilation, ..axis.clone() }
}

fn batch_groups_as_features(g: &Graph, x: Value, groups: usize) -> Result<Value> {
    let last = g.rank(x) - 1;
    let split = g.regroup(x, 0..1, &[groups.into(), g.shape(x)[0].floor_div(groups)])?;
    g.regroup(g.move_axis(split, 0, last)?, last..last + 2, &[channels_of(g, x) * groups])
}

/// The operand and the window for a kernel, with a `Pad` if its own paddings do not do.
fn for_kernel<const AXES: usize>(
    g: &Graph,
    x: Value,
    window: &[WindowAxis],
) -> Result<(Value, Window<AXES>)> {
    let (x, padding) = match named_padding(window, space_of(g, x)) {
        Some(padding) => (x, padding),
        None => (padded(g, x, g.scalar(g.dtype(x), 0.0), 1, window)?, Padding::Valid),
    };
    let stride = std::array::from_fn(|axis| window[axis].stride);
    let dilation = std::array::from_fn(|axis| window[axis].dilation);
    Ok((x, Window { stride, dilation, padding }))
}

fn conv2d(g: &Graph, x: Value, filter: Value, window: &[WindowAxis]) -> Result<Value> {
    let (x, window) = for_kernel(g, x, window)?;
    let bias = zero_bias(g, filter)?;
    if *channels_of(g, filter) == 1 && *channels_of(g, x) != 1 {
        g.op(Op::DepthwiseConv2d(window), &[x, g.transpose(filter, &[3, 1, 2, 0])?, bias])
    } else {
        g.op(Op::Conv2d(window), &[x, filter, bias])
    }
}

/// Folds the first spatial axis into the batch, a tap at a time. This is preferred to `Conv3d`, which
/// no delegate takes.
fn without_first_axis(g: &Graph, x: Value, filter: Value, window: &[WindowAxis]) -> Result<Value> {
    let (first, others) = (&window[0], &window[1..]);
    let is_grouped = groups_of(g, x, filter) != 1;
    // A grouped convolution is repeated for each tap, which must not multiply up over many axes.
    let most_taps = if is_grouped && window.len() > 3 { 1 } else { MOST_UNROLLED_TAPS };
    let few_taps = first.size.size().filter(|&taps| taps <= most_taps);
    if few_taps.is_none() && window.len() == 3 && !is_grouped && !has_long_steps(first) {
        let (x, window) = for_kernel(g, x, window)?;
        return g.op(Op::Conv3d(window), &[x, g.move_axis(filter, 0, 4)?, zero_bias(g, filter)?]);
    }
    let outer = [g.shape(x)[0].clone(), first.output(&g.shape(x)[1])];
    let x = padded(g, x, g.scalar(g.dtype(x), 0.0), 1, &window[..1])?;
    let folded = |planes| g.regroup(planes, 0..2, &[outer.iter().product()]);
    let under = |tap: usize| {
        let span = Span { stride: first.stride, ..Span::new(first.dilation * tap, &outer[1]) };
        folded(g.slice_span(x, 1, span)?)
    };
    let result = match few_taps {
        Some(taps) if !is_grouped => {
            let last = window.len();
            let planes = g.concat(&(0..taps).map(under).collect::<Result<Vec<_>>>()?, last)?;
            let depth = [channels_of(g, planes).clone()];
            let filter = g.regroup(g.move_axis(filter, 1, last)?, last..last + 2, &depth)?;
            conv(g, planes, filter, others)?
        }
        Some(taps) => (0..taps).try_fold(g.scalar(g.dtype(x), 0.0), |sum, tap| {
            g.add(sum, conv(g, under(tap)?, g.take(filter, index(g, tap), 1)?, others)?)
        })?,
        None => {
            let space = others.iter().zip(&g.shape(x)[2..]).map(|(axis, size)| axis.output(size));
            let out = g.shape(filter)[0].clone();
            let shape: Shape =
                [outer.iter().product()].into_iter().chain(space).chain([out]).collect();
            let starts = g.mul(counting(g, &outer[1])?, index(g, first.stride))?;
            g.for_loop(&first.size, &[g.filled(g.dtype(x), &shape, 0.0)?], |tap, sum| {
                let cells = g.add(starts, g.mul(tap, index(g, first.dilation))?)?;
                let part = conv(g, folded(g.take(x, cells, 1)?)?, g.take(filter, tap, 1)?, others)?;
                Ok(vec![g.add(sum[0], part)?])
            })?[0]
        }
    };
    g.regroup(result, 0..1, &outer)
}
