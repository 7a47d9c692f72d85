//! Rewrites of dense layers that pay only if all the readers of a value take part.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::layers::{is_own_weight, per_channel};
use crate::error::Result;
use crate::graph::{Graph, Node, NodeId, Value};
use crate::op::{Op, Span};
use crate::simplify::affine::Affine;
use crate::tensor::Dim;

/// In a smaller layer, starting more products costs what the copies did.
const LEAST_PRODUCTS: usize = 1 << 22;

/// With fewer rows, what is done to a layer's input or result costs nothing beside reading its weights.
const FEWEST_ROWS: usize = 16;

/// Each group of nodes that `belongs` admits and that are all the readers of their first operand.
fn sole_readers(
    g: &Graph,
    belongs: impl Fn(&Node) -> bool,
) -> impl Iterator<Item = (Value, Vec<&Node>)> {
    let nodes = g.nodes(g.body()).filter(|node| belongs(node));
    let groups = nodes.into_group_map_by(|node| node.inputs[0]);
    groups.into_iter().filter(|(x, readers)| g.uses(*x) == readers.len())
}

fn replace_each(
    graph: &mut Graph,
    nodes: FxHashSet<NodeId>,
    build: fn(&Graph, &Node) -> Option<Value>,
) -> Result<()> {
    if !nodes.is_empty() {
        graph.rewrite(|g, node| {
            Ok(nodes.contains(&node.id).then(|| build(g, node)).flatten().map(|y| smallvec![y]))
        })?;
    }
    Ok(())
}

fn has_many_rows(g: &Graph, x: Value) -> bool {
    let rows = g.shape(x).iter().rev().skip(1).product::<Dim>();
    rows.size().is_none_or(|rows| rows >= FEWEST_ROWS)
}

/// The first and the number of the columns that a slice takes, if it takes all of the other axes.
fn columns(g: &Graph, node: &Node) -> Option<(usize, usize)> {
    let Op::Slice(spans) = &node.op else { return None };
    let (Span { start, stride: 1, .. }, _) = spans.split_last()? else { return None };
    let (count, rows) = g.shape(node.output()).split_last()?;
    (g.shape(node.inputs[0]).starts_with(rows) && spans.iter().all(|span| span.stride == 1))
        .then_some((start.size()?, count.size()?))
}

/// A layer whose result is only cut in parts becomes one for each. Nothing is copied then, and each can be
/// trimmed to the rows that are needed of it.
pub fn split_layers(graph: &mut Graph) -> Result<()> {
    let g = &*graph;
    let pays = |(y, slices): &(Value, Vec<&Node>)| {
        let Some((Op::FullyConnected, &[x, weights, _])) = g.def(*y) else { return false };
        let products = g.ty(*y).elements() * &g.shape(weights)[1];
        let parts = slices.iter().filter_map(|slice| columns(g, slice)).sorted();
        is_own_weight(g, weights)
            && has_many_rows(g, x)
            && products.size().is_some_and(|products| products >= LEAST_PRODUCTS)
            && parts.tuple_windows().all(|((start, count), next)| start + count <= next.0)
    };
    let is_part = |node: &Node| columns(g, node).is_some();
    let slices = sole_readers(g, is_part)
        .filter(pays)
        .flat_map(|group| group.1)
        .map(|node| node.id)
        .collect();
    replace_each(graph, slices, |g, slice| {
        let (Op::FullyConnected, &[x, weights, bias]) = g.def(slice.inputs[0])? else {
            return None;
        };
        let (start, count) = columns(g, slice)?;
        let [weights, bias] = [weights, bias].map(|rows| g.slice_axis(rows, 0, start, count).ok());
        g.op(Op::FullyConnected, &[x, weights?, bias?]).ok()
    })
}

/// A shift, and then a scale, that only dense layers read go into their weights and biases.
pub fn fuse_preceding_affines(graph: &mut Graph) -> Result<()> {
    for _ in 0..2 {
        let g = &*graph;
        let can_absorb = |node: &Node| {
            node.op == Op::FullyConnected
                && is_own_weight(g, node.inputs[1])
                && has_many_rows(g, node.inputs[0])
        };
        let layers =
            sole_readers(g, can_absorb).flat_map(|group| group.1).map(|node| node.id).collect();
        replace_each(graph, layers, |g, layer| {
            let &[x, mut weights, mut bias] = &layer.inputs[..] else { return None };
            let Affine { x, scale, shift } = Affine::of(g, x)?;
            let as_row = |constant| {
                g.broadcast_to(per_channel(g, constant)?, &[1.into(), g.shape(weights)[1].clone()])
                    .ok()
            };
            let [scale, shift] = [scale, shift].map(|constant| constant.map(as_row));
            if let Some(shift) = shift {
                bias = g
                    .reshape(
                        g.op(Op::FullyConnected, &[shift?, weights, bias]).ok()?,
                        g.shape(bias),
                    )
                    .ok()?;
            }
            if let Some(scale) = scale {
                weights = g.mul(weights, scale?).ok()?;
            }
            g.as_constant(weights).and(g.as_constant(bias))?;
            g.op(Op::FullyConnected, &[x, weights, bias]).ok()
        })?;
    }
    Ok(())
}
