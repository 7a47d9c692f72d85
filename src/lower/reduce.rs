//! `ReduceWith`: kernels where its region is plain, else a tree that keeps the order of the cells.

use itertools::{Itertools, izip};

use super::axes::{each, each_pair, extent_of, merge};
use super::region::{Combine, combiner, reductions};
use super::scan::running;
use crate::error::Result;
use crate::graph::{Graph, Node, Value};
use crate::op::Span;
use crate::tensor::Dim;

pub(super) fn lower(g: &Graph, node: &Node, axes: &[usize]) -> Result<Vec<Value>> {
    let (operands, initial) = node.inputs.split_at(node.outputs.len());
    let (region, shape) = (&node.regions[0], g.shape(node.output()));
    let length = extent_of(g, operands[0], axes);
    if length == 0 {
        return each(initial, |x| g.broadcast_to(x, shape));
    }
    if let Some(reductions) = reductions(g, region) {
        let reduce = |(reduction, &x, &initial)| {
            let reduced = g.reduce_away(reduction, x, axes)?;
            match g.is_identity(reduction, initial) {
                true => Ok(reduced),
                false => g.binary(reduction.binary(), initial, reduced),
            }
        };
        return izip!(reductions, operands, initial).map(reduce).collect();
    }
    let combine = combiner(g, region);
    let (reduced, kept): (Vec<_>, Vec<_>) =
        (0..g.rank(operands[0])).partition(|a| axes.contains(a));
    let rows = each(operands, |x| merge(g, x, [&[], &reduced, &kept]))?;
    if let Some(length) = length.size() {
        return combine(initial, &each(&tree(g, rows, length, &combine)?, |x| g.squeeze(x, &[0]))?);
    }
    // With the initial values as a first row, there is a last row even when the axes are empty.
    let row = [Dim::ONE].into_iter().chain(shape.iter().cloned()).collect_vec();
    let rows =
        each_pair(initial, &rows, |first, x| g.concat(&[g.broadcast_to(first, &row)?, x], 0))?;
    each(&running(g, &rows, 0, false, &combine)?, |x| {
        g.squeeze(g.slice_axis(x, 0, &length, 1)?, &[0])
    })
}

/// Joins neighbouring rows until one is left.
fn tree(
    g: &Graph,
    mut rows: Vec<Value>,
    mut length: usize,
    combine: &impl Combine,
) -> Result<Vec<Value>> {
    while length > 1 {
        let pairs = length / 2;
        let every_other =
            |first: usize| each(&rows, |x| g.slice_span(x, 0, Span::until(first, 2 * pairs, 2)));
        let joined = combine(&every_other(0)?, &every_other(1)?)?;
        let odd_one = each(&rows, |x| g.slice_axis(x, 0, 2 * pairs, length % 2))?;
        rows = each_pair(&joined, &odd_one, |a, b| g.concat(&[a, b], 0))?;
        length = length.div_ceil(2);
    }
    Ok(rows)
}
