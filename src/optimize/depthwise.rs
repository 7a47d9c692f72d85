//! Depthwise convolutions with more taps than XNNPACK has a kernel for.

use itertools::{Itertools, iproduct};

use super::convolutions::is_large;
use crate::graph::{Graph, Node, Value};
use crate::op::{Op, Padding, Window};
use crate::tensor::{DType, Dim};

/// Beyond this, XNNPACK computes each channel as a matrix product of its own, several times slower.
const MOST_TAPS: usize = 25;

/// Enough for a 31 x 31 filter.
const MOST_PIECES: usize = 64;

/// The filter is cut into pieces that fit, each slides over its own part of the input, and they are summed.
pub fn split_depthwise(g: &Graph, node: &Node) -> Option<Value> {
    let (&Op::DepthwiseConv2d(window), &[x, filter, bias]) = (&node.op, &node.inputs[..]) else {
        return None;
    };
    let &[_, height, width, channels] = g.as_constant(filter)?.shape() else { return None };
    let is_slow = height * width > MOST_TAPS && g.shape(x)[3] == Dim::from(channels);
    (is_slow && g.dtype(x) == DType::F32 && is_large(g, node)).then_some(())?;
    let count = |[rows, columns]: [usize; 2]| height.div_ceil(rows) * width.div_ceil(columns);
    let shapes = (1..=width.min(MOST_TAPS)).rev().map(|columns| [MOST_TAPS / columns, columns]);
    let piece = shapes.min_by_key(|&shape| count(shape)).filter(|&best| count(best) <= MOST_PIECES)?;

    let axes = window.axes(&g.shape(x)[1..3], &g.shape(filter)[1..3]);
    let around = |axis: usize| (axes[axis].low.clone(), axes[axis].high.clone());
    let none = (Dim::ZERO, Dim::ZERO);
    let zero = g.scalar(DType::F32, 0.0);
    let padded = g.pad(x, zero, &[none.clone(), around(0), around(1), none]).ok()?;
    let no_bias = g.filled(DType::F32, &[channels.into()], 0.0).ok()?;
    let convolve = |first: [usize; 2]| {
        let (mut image, mut taps) = (padded, filter);
        for (axis, whole) in [height, width].into_iter().enumerate() {
            let (length, step) = (piece[axis].min(whole - first[axis]), window.dilation[axis]);
            let cells = &g.shape(image)[axis + 1] - (whole - length) * step;
            image = g.slice_axis(image, axis + 1, first[axis] * step, cells)?;
            taps = g.slice_axis(taps, axis + 1, first[axis], length)?;
        }
        let op = Op::DepthwiseConv2d(Window { padding: Padding::Valid, ..window });
        g.op(op, &[image, taps, if first == [0, 0] { bias } else { no_bias }])
    };
    let firsts = iproduct!((0..height).step_by(piece[0]), (0..width).step_by(piece[1]));
    let sums = firsts.map(|(row, column)| convolve([row, column]));
    sums.tree_reduce(|a, b| g.add(a?, b?))?.ok()
}
