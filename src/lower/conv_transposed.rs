//! `Conv` with base dilation, which is how exporters spell a transposed convolution.

use itertools::{Itertools, izip};

use super::axes::arrange;
use super::conv::{MAX_STEP, conv, groups_of, padded, space_of, unpadded, zero_bias};
use crate::error::Result;
use crate::graph::{Graph, Value};
use crate::op::{Op, Padding, WindowAxis};
use crate::tensor::{Dim, Shape};

pub(super) fn lower(g: &Graph, x: Value, filter: Value, window: &[WindowAxis]) -> Result<Value> {
    let is_dense = |axis: &WindowAxis| axis.stride == 1 && axis.dilation == 1;
    if !window.iter().all(is_dense) {
        let spread = padded(g, x, g.scalar(g.dtype(x), 0.0), 1, window)?;
        return conv(g, spread, filter, &unpadded(window));
    }
    let sizes: Shape = window.iter().zip(space_of(g, x)).map(|(axis, n)| axis.output(n)).collect();
    let is_short = |axis: &WindowAxis| !axis.size.larger(axis.base_dilation).is_at_least(MAX_STEP);
    let has_kernel =
        window.len() == 2 && groups_of(g, x, filter) == 1 && window.iter().all(is_short);
    // XNNPACK takes the kernel only when the shape of its result is constant.
    if has_kernel && g.ty(x).is_static() {
        with_kernel(g, x, filter, window, &sizes)
    } else {
        trimmed(g, by_phases(g, x, filter, window)?, window, &sizes)
    }
}

/// The cells that the result lacks at its start, of those that some tap reaches.
fn cropped(axis: &WindowAxis) -> Dim {
    &axis.size - 1 - &axis.low
}

/// Cuts the result out of `full`, which starts at the first cell that a tap reaches.
fn trimmed(g: &Graph, full: Value, window: &[WindowAxis], sizes: &[Dim]) -> Result<Value> {
    let mut amounts = vec![(Dim::ZERO, Dim::ZERO); g.rank(full)];
    for (amount, axis, size, whole) in izip!(&mut amounts[1..], window, sizes, space_of(g, full)) {
        *amount = (-cropped(axis), size + cropped(axis) - whole);
    }
    g.pad(full, g.scalar(g.dtype(full), 0.0), &amounts)
}

fn with_kernel(
    g: &Graph,
    x: Value,
    filter: Value,
    window: &[WindowAxis],
    sizes: &[Dim],
) -> Result<Value> {
    let space = space_of(g, x);
    let operands = [x, g.reverse(filter, &[1, 2])?, zero_bias(g, filter)?];
    let stride = [0, 1].map(|axis| window[axis].base_dilation);
    let is_gradient_of = |padding| {
        izip!(window, sizes, space).all(|(axis, size, input)| {
            let forward = WindowAxis::new(&axis.size, axis.base_dilation).padded(padding, size);
            forward.low == cropped(axis) && forward.output(size) == *input
        })
    };
    if let Some(padding) = [Padding::Valid, Padding::Same].into_iter().find(|&p| is_gradient_of(p))
    {
        let size = [0, 1].map(|axis| sizes[axis].clone());
        return g.op(Op::TransposeConv2d { stride, padding, size }, &operands);
    }
    let size = [0, 1].map(|axis| (&space[axis] - 1) * stride[axis] + &window[axis].size);
    let full = g.op(Op::TransposeConv2d { stride, padding: Padding::Valid, size }, &operands)?;
    trimmed(g, full, window, sizes)
}

/// Result cells a base dilation apart use the same taps, so each of these phases is a plain
/// convolution. One convolution gives all phases as channels, which are then interleaved.
fn by_phases(g: &Graph, x: Value, filter: Value, window: &[WindowAxis]) -> Result<Value> {
    let rank = window.len();
    let (groups, out) = (groups_of(g, x, filter), &g.shape(filter)[0]);
    let per_group = out.floor_div(&groups);
    let phases: Shape = window.iter().map(|axis| axis.base_dilation.into()).collect();
    let taps: Shape = window.iter().map(|axis| axis.size.ceil_div(axis.base_dilation)).collect();

    // [groups, per group, taps, phases, taps, phases, ..., in]
    let mut split = g.regroup(filter, 0..1, &[groups.clone(), per_group.clone()])?;
    let zero = g.scalar(g.dtype(x), 0.0);
    for (axis, along) in window.iter().enumerate() {
        let (at, parts) = (2 + 2 * axis, [taps[axis].clone(), phases[axis].clone()]);
        split = g.pad_axis(split, zero, at, &parts[0] * &parts[1] - &along.size, 0)?;
        split = g.reverse(g.regroup(split, at..at + 1, &parts)?, &[at + 1])?;
    }
    let every_other = |first: usize| (0..rank).map(|axis| first + 2 * axis).collect_vec();
    let order = [vec![0], every_other(3), vec![1], every_other(2), vec![2 + 2 * rank]].concat();
    let all_out = out * phases.iter().product::<Dim>();
    let shape = [&[all_out], &taps[..], &g.shape(filter)[rank + 1..]].concat();
    let full =
        |taps: &Dim| WindowAxis { low: taps - 1, high: taps - 1, ..WindowAxis::new(taps, 1) };
    let window_of_phase = taps.iter().map(full).collect_vec();
    let stacked = conv(g, x, arrange(g, split, &order, &shape)?, &window_of_phase)?;

    if rank == 2 && groups == 1 && phases[0] == phases[1] {
        return g.op(Op::DepthToSpace(window[0].base_dilation), &[stacked]);
    }
    let space = space_of(g, stacked).iter().zip(&phases).map(|(size, phases)| size * phases);
    let shape: Shape =
        [g.shape(x)[0].clone()].into_iter().chain(space).chain([out.clone()]).collect();
    // [batch, space..., groups, phases..., per group]
    let parts = [&[groups], &phases[..], &[per_group]].concat();
    let split = g.regroup(stacked, rank + 1..rank + 2, &parts)?;
    let interleaved = (1..=rank).flat_map(|axis| [axis, rank + 1 + axis]).collect();
    arrange(g, split, &[vec![0], interleaved, vec![rank + 1, 2 * rank + 2]].concat(), &shape)
}
