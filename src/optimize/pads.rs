//! Explicit pads before convolutions and pools.

use crate::graph::{Graph, Node, Value};
use crate::op::{Op, Padding, Reduction, Unary, Window, WindowAxis};
use crate::tensor::Dim;

/// A pad that is exactly what `Same` would add.
pub fn fuse_pad(g: &Graph, node: &Node) -> Option<Value> {
    let (Op::Pad(amounts), &[x, fill]) = g.def(*node.inputs.first()?)? else { return None };
    let (window, taps, ignored) = match &node.op {
        Op::Conv2d(window) | Op::DepthwiseConv2d(window) => {
            (*window, g.shape(node.inputs[1])[1..3].to_vec(), 0.0)
        }
        &Op::Pool2d { reduction: Reduction::Max, size, stride, padding } => (
            Window { stride, ..Window::dense(padding) },
            size.map(Dim::from).to_vec(),
            f64::NEG_INFINITY,
        ),
        _ => return None,
    };
    let space = &g.shape(x)[1..3];
    let is_same = |(axis, (low, high), size): (WindowAxis, &(Dim, Dim), &Dim)| {
        WindowAxis { low: low.clone(), high: high.clone(), ..axis }
            .is_padded_as(Padding::Same, size)
    };
    let fits = window.padding == Padding::Valid
        && g.is_number(fill, ignored)
        && [0, 3].iter().all(|&axis| amounts[axis] == (Dim::ZERO, Dim::ZERO))
        && itertools::izip!(window.axes(space, &taps), &amounts[1..3], space).all(is_same);
    let mut op = fits.then(|| node.op.clone())?;
    if let Op::Conv2d(Window { padding, .. })
    | Op::DepthwiseConv2d(Window { padding, .. })
    | Op::Pool2d { padding, .. } = &mut op
    {
        *padding = Padding::Same;
    }
    g.op(op, &[&[x], &node.inputs[1..]].concat()).ok()
}

/// Before a max pool, values that cannot be negative are padded with zeros, which XNNPACK can do.
pub fn pad_with_zeros(g: &Graph, node: &Node) -> Option<Value> {
    let Op::Pool2d { reduction: Reduction::Max, size, padding: Padding::Valid, .. } = node.op
    else {
        return None;
    };
    let (pad @ Op::Pad(amounts), &[x, fill]) = g.sole_def(node.inputs[0])? else { return None };
    let is_rectified =
        matches!(g.def(x)?.0, Op::Unary(Unary::Relu | Unary::Relu6 | Unary::Abs | Unary::Logistic));
    let leaves_a_real_cell = |((low, high), size): (&(Dim, Dim), usize)| {
        Dim::from(size).is_at_least(low.larger(high) + 1)
    };
    let fits = is_rectified
        && g.as_number(fill)? < 0.0
        && amounts.iter().zip([1, size[0], size[1], 1]).all(leaves_a_real_cell);
    let padded = fits.then(|| g.op(pad.clone(), &[x, g.scalar(g.dtype(x), 0.0)]).ok())??;
    g.op(node.op.clone(), &[padded]).ok()
}
