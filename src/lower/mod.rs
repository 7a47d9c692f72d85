//! Rewrites general ops into kernel-shaped ones, a file for each family.
//!
//! Each rewrite is right on its own and naive about layout: `optimize` removes the transposes and
//! fuses the pads and biases. A rewrite may build a simpler general op, which is then lowered in turn.
//! Element types and ranks are left to `legalize`, except that products and pools come out as floats.

mod axes;
mod bilinear;
mod case;
mod conv;
mod conv_transposed;
mod dot;
pub mod elementwise;
mod fft;
mod gather;
mod indexing;
mod pool;
mod progression;
mod proof;
mod reduce;
mod reduce_window;
mod region;
mod scan;
mod scatter;
mod sort;
mod sort_keys;

use smallvec::smallvec;

use crate::error::Result;
use crate::graph::{Graph, Node, Program, Rewrite, Value};
use crate::op::Op;
use crate::options::{Options, Target};

pub fn lower(program: &mut Program, options: &Options) -> Result<()> {
    program
        .each_graph(|graph| graph.rewrite(|g, node| lower_node(g, node, options.target)).map(drop))
}

fn lower_node(g: &Graph, node: &Node, target: Target) -> Rewrite {
    if let Some(result) = lower_plain(g, node)? {
        return Ok(Some(smallvec![result]));
    }
    let results = match &node.op {
        Op::ReduceWith { .. }
        | Op::ReduceWindow(_)
        | Op::SelectAndScatter(_)
        | Op::Sort { .. }
        | Op::Scatter(_)
            if g.ty(node.output()).elements() == 0 =>
        {
            node.outputs.iter().map(|&x| zeros_like(g, x)).collect::<Result<_>>()?
        }
        Op::ReduceWith { axes } => reduce::lower(g, node, axes)?,
        Op::ReduceWindow(window) => reduce_window::lower(g, node, window)?,
        Op::SelectAndScatter(window) => reduce_window::select_and_scatter(g, node, window)?,
        Op::Sort { axis } => sort::lower(g, node, *axis)?,
        Op::Scatter(axes) => scatter::lower(g, node, axes, target)?,
        Op::Case => case::lower(g, node)?,
        _ => return elementwise::lower(g, node),
    };
    Ok(Some(results.into()))
}

/// The ops that have one result and no region.
fn lower_plain(g: &Graph, node: &Node) -> Result<Option<Value>> {
    let [result] = node.outputs[..] else { return Ok(None) };
    let shape = g.shape(result);
    let is_empty = |x: Value| g.ty(x).elements() == 0;
    match (&node.op, node.inputs.as_slice()) {
        (Op::Dot(_) | Op::Conv { .. }, &[a, b])
            if is_empty(a) || is_empty(b) || is_empty(result) =>
        {
            zeros_like(g, result)
        }
        (Op::Gather { .. } | Op::Pool { .. }, _) if is_empty(result) => zeros_like(g, result),
        (Op::Dot(axes), &[a, b]) => dot::lower(g, axes, a, b, shape),
        (Op::Conv { window, batch_groups }, &[x, filter]) => {
            conv::lower(g, x, filter, window, *batch_groups)
        }
        (Op::Pool { reduction, window }, &[x]) => pool::lower(g, *reduction, x, window, shape),
        (Op::Gather { axes, sizes }, &[x, indices]) => {
            gather::lower(g, x, indices, axes, sizes, shape)
        }
        (&Op::Take { axis, batch_axes: 0 }, &[x, indices]) => {
            return gather::take_as_slices(g, x, indices, axis, shape);
        }
        (Op::DynamicUpdateSlice, &[x, update, starts]) => {
            return scatter::update_at_known_place(g, x, update, starts);
        }
        (&Op::Scan { reduction, axis, reverse, exclusive }, &[x])
            if !scan::has_kernel(reduction, g.dtype(x)) =>
        {
            scan::lower(g, reduction, x, axis, reverse, exclusive)
        }
        (&Op::Softmax { axis }, &[x]) if axis + 1 < g.rank(x) => {
            let last = g.rank(x) - 1;
            let moved = g.op(Op::Softmax { axis: last }, &[g.move_axis(x, axis, last)?])?;
            g.move_axis(moved, last, axis)
        }
        (Op::Fft { kind, lengths }, &[x]) => fft::lower(g, *kind, lengths, x),
        _ => return Ok(None),
    }
    .map(Some)
}

fn zeros_like(g: &Graph, x: Value) -> Result<Value> {
    g.filled(g.dtype(x), g.shape(x), 0.0)
}
