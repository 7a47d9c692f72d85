//! Diagonals and bands of the last two axes. Diagonal `k` lies `k` cells above the main one.

use crate::error::{Result, invalid};
use crate::graph::{Graph, Value};
use crate::op::Span;
use crate::tensor::{DType, Dim};

fn sides(g: &Graph, x: Value) -> Result<(usize, &Dim, &Dim)> {
    match g.shape(x) {
        [batch @ .., rows, columns] => Ok((batch.len(), rows, columns)),
        _ => Err(invalid!("{} is not a matrix", g.ty(x))),
    }
}

/// The diagonal that each cell lies on.
fn offsets(g: &Graph, rows: &Dim, columns: &Dim) -> Result<Value> {
    let column = g.iota(DType::I32, &[Dim::ONE, columns.clone()], 1)?;
    g.sub(column, g.iota(DType::I32, &[rows.clone(), Dim::ONE], 0)?)
}

pub fn diagonal(g: &Graph, x: Value, k: i32) -> Result<Value> {
    let (axis, rows, columns) = sides(g, x)?;
    let (below, above) = ((-i64::from(k)).max(0), i64::from(k).max(0));
    let (start, size) = (columns * below + above, (rows - below).smaller(columns - above));
    let flat = g.regroup(x, axis..axis + 2, &[rows * columns])?;
    if let Some(stride) = (columns + 1).size() {
        return g.slice_span(flat, axis, Span { start, size, stride });
    }
    let steps = g.mul(g.iota(DType::I32, &[size], 0)?, g.size(DType::I32, &(columns + 1)))?;
    g.take(flat, g.add(steps, g.size(DType::I32, &start))?, axis)
}

/// `x` with `values` on one diagonal.
pub fn with_diagonal(g: &Graph, x: Value, values: Value, k: i32) -> Result<Value> {
    let (axis, rows, columns) = sides(g, x)?;
    // Padded to one value for each column.
    let first = i64::from(k).max(0);
    let rest = columns - g.dim(values, axis)? - first;
    let values = g.pad_axis(values, g.scalar(g.dtype(x), 0.0), axis, first, rest)?;
    g.select(g.eq(offsets(g, rows, columns)?, i64::from(k))?, g.expand(values, axis)?, x)
}

/// Zeros all but `below` and `above` diagonals beside the main one. A negative count keeps all.
pub fn band(g: &Graph, x: Value, below: Value, above: Value) -> Result<Value> {
    let (_, rows, columns) = sides(g, x)?;
    let offsets = offsets(g, rows, columns)?;
    let within = |offsets: Value, count: Value| {
        let count = g.convert(count, DType::I32)?;
        g.or(g.le(offsets, count)?, g.lt(count, 0)?)
    };
    g.select(g.and(within(offsets, above)?, within(g.neg(offsets)?, below)?)?, x, 0.0)
}
