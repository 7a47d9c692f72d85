//! `Dot` as `FullyConnected`, `BatchMatMul` or plain multiplication.

use itertools::Itertools;

use super::axes::{arrange, extent_of, is_in_order, merge, sizes_of};
use super::bilinear;
use crate::error::Result;
use crate::graph::{Graph, Value};
use crate::op::{DotAxes, Op, Reduction};
use crate::tensor::{DType, Dim, Shape};

/// Up to this many integer products are held at once, which takes fewer ops than limbs do.
const MOST_HELD_PRODUCTS: usize = 1 << 12;

/// The products that each turn of a long integer contraction sums.
const CHUNK: usize = 256;

/// An operand, and the part that each of its axes plays.
struct Side {
    value: Value,
    batch: Vec<usize>,
    free: Vec<usize>,
    contracted: Vec<usize>,
}

pub(super) fn lower(g: &Graph, axes: &DotAxes, a: Value, b: Value, shape: &[Dim]) -> Result<Value> {
    // Contracted pairs may be taken in any order, so take the one that costs least at run time.
    let follows_b = !is_weight(g, b) && (is_weight(g, a) || is_larger(g, b, a));
    let mut sorted = axes.clone();
    sorted.contracted.sort_by_key(|&(in_a, in_b)| if follows_b { in_b } else { in_a });
    let [a, b] = [(0, a), (1, b)].map(|(operand, value)| {
        let [batch, free, contracted] = sorted.of_operand(operand, g.rank(value));
        Side { value, batch, free, contracted }
    });
    let (dtype, depth) = (g.dtype(a.value), extent_of(g, a.value, &a.contracted));
    let (is_row, is_column) = (a.free_size(g) == 1, b.free_size(g) == 1);
    let products = (shape.iter().product::<Dim>() * &depth).size();
    let is_few = is_row || is_column || products.is_some_and(|n| n <= MOST_HELD_PRODUCTS);
    let is_inner_products = dtype == DType::F32 && is_row && is_column && !a.batch.is_empty();
    let result = if depth == 1 || is_inner_products || dtype.is_int() && is_few {
        summed_products(g, &a, &b)?
    } else if dtype.is_int() && depth.size().is_none_or(|depth| depth > bilinear::MAX_DEPTH) {
        in_chunks(g, &a, &b, &depth, shape)?
    } else if !dtype.is_float() {
        bilinear::from_floats(g, &Op::Dot(sorted), a.value, b.value, &depth)?
    } else if a.batch.is_empty() && is_weight(g, b.value) {
        fully_connected(g, &a, &b)?
    } else if a.batch.is_empty() && is_weight(g, a.value) {
        g.move_axis(fully_connected(g, &b, &a)?, b.free.len(), 0)?
    } else {
        batch_matmul(g, &a, &b)?
    };
    g.reshape(result, shape)
}

/// Whether `x` is a constant, or one that is kept narrow in the file and widened when it loads.
fn is_weight(g: &Graph, x: Value) -> bool {
    const MOST_STEPS: usize = 6;
    let source = |&x: &Value| match g.def(x)? {
        (Op::Convert(_) | Op::Quantize(_) | Op::Dequantize(_), &[source])
        | (Op::Reshape(_) | Op::Transpose(_), &[source]) => Some(source),
        (Op::Binary(_), &[source, scale]) => g.as_constant(scale).map(|_| source),
        _ => None,
    };
    std::iter::successors(Some(x), source).take(MOST_STEPS).any(|x| g.as_constant(x).is_some())
}

fn is_larger(g: &Graph, a: Value, b: Value) -> bool {
    g.ty(a).elements().is_at_least(g.ty(b).elements() + 1)
}

impl Side {
    fn free_size(&self, g: &Graph) -> Dim {
        extent_of(g, self.value, &self.free)
    }

    /// `[batch..., free..., depth]`
    fn with_depth_last(&self, g: &Graph) -> Result<Value> {
        merge(g, self.value, [&[&self.batch[..], &self.free].concat(), &self.contracted, &[]])
    }

    /// `[batch..., free, depth]`, or `[batch..., depth, free]` if that moves less; tells which.
    /// `prefers_depth_last` decides where neither moves anything.
    fn as_matrices(&self, g: &Graph, prefers_depth_last: bool) -> Result<(Value, bool)> {
        let x = self.value;
        let parts = |depth_last: bool| match depth_last {
            true => [&self.batch[..], &self.free, &self.contracted],
            false => [&self.batch[..], &self.contracted, &self.free],
        };
        let cost = |&depth_last: &bool| {
            let order = parts(depth_last).concat();
            (!is_in_order(g, x, &order), order.last() != order.iter().max())
        };
        let choices = [prefers_depth_last, !prefers_depth_last];
        let is_free = |depth_last: &bool| !cost(depth_last).0;
        let best = choices.into_iter().find(is_free).or(choices.into_iter().min_by_key(cost));
        let depth_last = best.unwrap_or(prefers_depth_last);
        let [batch, rows, columns] = parts(depth_last);
        let mut shape = sizes_of(g, x, batch);
        shape.extend([extent_of(g, x, rows), extent_of(g, x, columns)]);
        Ok((arrange(g, x, &parts(depth_last).concat(), &shape)?, depth_last))
    }
}

/// Multiplies every pair of cells, and sums over the depth if there is one.
fn summed_products(g: &Graph, a: &Side, b: &Side) -> Result<Value> {
    let ones = |count: usize| vec![Dim::ONE; count];
    let (batch, rows) = (a.batch.len(), a.batch.len() + a.free.len());
    let last = rows + b.free.len();
    let left = g.regroup(a.with_depth_last(g)?, rows..rows, &ones(b.free.len()))?;
    let right = g.regroup(b.with_depth_last(g)?, batch..batch, &ones(a.free.len()))?;
    if g.shape(left)[last] == 1 {
        return g.mul(g.squeeze(left, &[last])?, g.squeeze(right, &[last])?);
    }
    g.reduce(Reduction::Sum, g.mul(left, right)?, &[last])
}

/// Sums a contraction of any length in a loop, a fixed number of products at a time.
fn in_chunks(g: &Graph, a: &Side, b: &Side, depth: &Dim, shape: &[Dim]) -> Result<Value> {
    let (dtype, count) = (g.dtype(a.value), depth.ceil_div(CHUNK));
    let chunked = |side: &Side| -> Result<(Value, usize)> {
        let last = side.batch.len() + side.free.len();
        let (x, zero) = (side.with_depth_last(g)?, g.scalar(dtype, 0.0));
        let padded = g.pad_axis(x, zero, last, 0, &count * CHUNK - depth)?;
        Ok((g.regroup(padded, last..last + 1, &[count.clone(), CHUNK.into()])?, last))
    };
    let ((left, a_last), (right, b_last)) = (chunked(a)?, chunked(b)?);
    let batch = (0..a.batch.len()).map(|axis| (axis, axis)).collect();
    let dot = Op::Dot(DotAxes { batch, contracted: vec![(a_last, b_last)] });
    let sums = g.for_loop(&count, &[g.filled(dtype, shape, 0.0)?], |chunk, sums| {
        let part = g.op(dot, &[g.take(left, chunk, a_last)?, g.take(right, chunk, b_last)?])?;
        Ok(vec![g.add(sums[0], part)?])
    })?;
    Ok(sums[0])
}

/// `[x's free axes..., weights' free axes as one]`
fn fully_connected(g: &Graph, x: &Side, weights: &Side) -> Result<Value> {
    let matrix = [weights.free_size(g), extent_of(g, weights.value, &weights.contracted)];
    let order = [&weights.free[..], &weights.contracted].concat();
    let bias = g.filled(g.dtype(x.value), &matrix[..1], 0.0)?;
    let weights = arrange(g, weights.value, &order, &matrix)?;
    g.op(Op::FullyConnected, &[x.with_depth_last(g)?, weights, bias])
}

fn batch_matmul(g: &Graph, a: &Side, b: &Side) -> Result<Value> {
    let (mut right, transpose_b) = b.as_matrices(g, false)?;
    let rows: Shape = sizes_of(g, a.value, &a.free);
    let symbolic_rows = rows.iter().filter(|size| size.fixed().is_none()).collect_vec();
    let (left, depth_last) = if a.batch.is_empty() && symbolic_rows.len() > 1 {
        // Once merged, these could only be told apart again by reading their sizes at run time.
        right = g.with_rank(right, rows.len() + 1)?;
        (a.with_depth_last(g)?, true)
    } else {
        a.as_matrices(g, true)?
    };
    g.op(Op::BatchMatMul { transpose_a: !depth_last, transpose_b }, &[left, right])
}
