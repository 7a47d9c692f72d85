//! Reductions in the order that XNNPACK does fastest.

use crate::graph::{Graph, Node, Value};
use crate::op::Op;
use crate::tensor::Dim;

/// Runs shorter than this leave most of a vector kernel idle.
const SHORT_RUN: usize = 64;

/// A group norm's statistics reduce the pixels and a few neighbouring channels. Pixels go first, on
/// whole rows of channels, and what is left is tiny.
pub fn split_reduction(g: &Graph, node: &Node) -> Option<Value> {
    let (Op::Reduce { reduction, axes }, &[x]) = (&node.op, &node.inputs[..]) else { return None };
    let shape = g.shape(x);
    let kept = (0..shape.len()).rfind(|axis| !axes.contains(axis) && shape[*axis] != 1)?;
    let (outer, inner) = axes.split_at(axes.partition_point(|&axis| axis < kept));
    let count = |axes: &[usize]| axes.iter().map(|&axis| &shape[axis]).product::<Dim>().size();
    let is_worthwhile =
        (2..SHORT_RUN).contains(&count(inner)?) && count(outer).is_none_or(|n| n >= SHORT_RUN);
    let rows =
        (is_worthwhile && g.dtype(x).is_float()).then(|| g.reduce(*reduction, x, outer).ok())??;
    g.reduce(*reduction, rows, inner).ok()
}
