//! Convolutions whose plain form leaves XNNPACK's inner loops short.

use crate::graph::{Graph, Node, Value};
use crate::op::{Op, Padding, Window};
use crate::tensor::Dim;

/// Up to this many channels, finding each tap's data takes as long as using it.
const SHALLOW: usize = 4;

/// Smaller layers do not repay the extra ops.
const LEAST_PRODUCTS: i64 = 1 << 20;

pub fn is_large(g: &Graph, node: &Node) -> bool {
    let pixels: Dim = g.shape(node.inputs[0])[1..3].iter().product();
    (pixels * g.ty(node.inputs[1]).elements()).fixed().is_some_and(|count| count >= LEAST_PRODUCTS)
}

/// Where a stride skips across a few channels, as in a patch embedding, the pixels of one stride are
/// taken as one deeper pixel. That only renames the input's axes.
pub fn widen_shallow(g: &Graph, node: &Node) -> Option<Value> {
    let (&Op::Conv2d(window), &[x, filter, bias]) = (&node.op, &node.inputs[..]) else {
        return None;
    };
    let (step, channels) = (window.stride[1], g.shape(x)[3].size()?);
    let is_shallow = channels <= SHALLOW && g.shape(filter)[3] == g.shape(x)[3];
    let is_plain = window.dilation == [1, 1] && step > 1;
    let axes = window.axes(&g.shape(x)[1..3], &g.shape(filter)[1..3]);
    let is_unpadded = axes.iter().all(|axis| axis.low == 0 && axis.high == 0);
    (is_shallow && is_plain && is_unpadded && is_large(g, node)).then_some(())?;
    let deepened = |image: Value| {
        let width = g.shape(image)[2].exact_div(&step.into())?;
        g.regroup(image, 2..4, &[width, (step * channels).into()]).ok()
    };
    let window = Window { stride: [window.stride[0], 1], ..Window::dense(Padding::Valid) };
    g.op(Op::Conv2d(window), &[deepened(x)?, deepened(filter)?, bias]).ok()
}

/// A transposed convolution whose taps do not overlap is one matrix product and a shuffle.
pub fn upsample_by_product(g: &Graph, node: &Node) -> Option<Value> {
    let (Op::TransposeConv2d { stride, size, .. }, &[x, filter, bias]) =
        (&node.op, &node.inputs[..])
    else {
        return None;
    };
    let &[out, height, width, depth] = g.as_constant(filter)?.shape() else { return None };
    let tiles = [0, 1].iter().all(|&axis| size[axis] == &g.shape(x)[axis + 1] * height);
    (tiles && [width, stride[0], stride[1]] == [height; 3] && is_large(g, node)).then_some(())?;
    let filter =
        g.reshape(g.move_axis(filter, 0, 2).ok()?, [height * width * out, 1, 1, depth]).ok()?;
    let bias = g.tile(bias, 0, height * width).ok().and_then(|tiled| g.known(tiled))?;
    let blocks =
        g.op(Op::Conv2d(Window::dense(Padding::Valid)), &[x, filter, g.constant(bias)]).ok()?;
    g.op(Op::DepthToSpace(height), &[blocks]).ok()
}
