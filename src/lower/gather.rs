//! `Gather` as one `Take` or a `DynamicSlice`, and `Take` of known cells as slices.

use itertools::Itertools;

use super::indexing::{Rows, Starts};
use super::progression::Progression;
use crate::error::Result;
use crate::graph::{Graph, Value};
use crate::op::{GatherAxes, Op, Span};
use crate::tensor::Dim;

/// XNNPACK joins up to this many slices with one op.
const MOST_SLICES: usize = 5;

pub(super) fn lower(
    g: &Graph,
    x: Value,
    indices: Value,
    axes: &GatherAxes,
    sizes: &[Dim],
    shape: &[Dim],
) -> Result<Value> {
    let starts = Starts::new(g, indices, axes, g.shape(x), sizes)?;
    let moving = starts.along.iter().positions(Option::is_some).collect_vec();
    let takes_one_cell = matches!(moving[..], [axis] if sizes[axis] == 1);
    if starts.is_single() && !takes_one_cell {
        let window = g.op(Op::DynamicSlice(sizes.to_vec()), &[x, starts.as_vector(g)?])?;
        return g.reshape(window, shape);
    }
    // Folding batch axes into the positions would take their sizes as data.
    if let [axis] = moving[..]
        && let Some(start) = starts.along[axis].filter(|_| !g.ty(indices).is_static())
        && is_batched_take(axes, axis, g.rank(x), g.rank(start))
        && axes.windowed(g.rank(x)).iter().all(|&axis| sizes[axis] == g.shape(x)[axis])
    {
        return g.op(Op::Take { axis, batch_axes: axes.batching.len() }, &[x, start]);
    }
    let reachable = |(axis, whole)| {
        let varies = moving.contains(&axis) || axes.batching.iter().any(|pair| pair.0 == axis);
        Span::whole(if varies { whole } else { &sizes[axis] })
    };
    let x = g.slice(x, g.shape(x).iter().enumerate().map(reachable).collect())?;
    let rows = Rows::new(g, &starts, axes, g.shape(x), sizes)?;
    rows.gathered(g, g.take(rows.view(g, x)?, rows.positions, rows.axis())?, shape)
}

/// Whether the axes stand as they do in a `Take` along `axis`.
fn is_batched_take(axes: &GatherAxes, axis: usize, rank: usize, index_rank: usize) -> bool {
    let batch = axes.batching.len();
    let after = axis + index_rank - batch;
    axes.batching.iter().copied().sorted().eq((0..batch).zip(0..))
        && axes.collapsed == [axis]
        && axes.window.iter().copied().eq((batch..axis).chain(after..after + rank - axis - 1))
}

/// Slices stay with the delegates, and need no table of indices.
pub(super) fn take_as_slices(
    g: &Graph,
    x: Value,
    indices: Value,
    axis: usize,
    shape: &[Dim],
) -> Result<Option<Value>> {
    let (whole, counted) = (&g.shape(x)[axis], g.rank(indices));
    if let Some(cells) = Progression::of(g, indices)
        && let Some(span) = cells.span(whole)
    {
        let rising = g.slice_span(x, axis, span)?;
        let taken = if cells.step < 0 { g.reverse(rising, &[axis])? } else { rising };
        return g.reshape(taken, shape).map(Some);
    }
    let cells: Vec<Dim> = match g.known_dims(g.unbroadcast(indices)) {
        _ if *whole == 1 => vec![Dim::ZERO],
        Some(cells) if cells.iter().all_equal() => cells.into_iter().take(1).collect(),
        _ => g.known_ints(indices).into_iter().flatten().map(Dim::from).collect(),
    };
    if cells.iter().any(|cell| cell.bounds().1 < 0 || cell.is_at_least(whole)) {
        return Ok(None);
    }
    let steps = || cells.iter().tuple_windows().map(|(a, b)| b - a);
    let evenly = |first: &Dim, step: i64| {
        let stride = step.unsigned_abs() as usize;
        g.slice_span(x, axis, Span { stride, ..Span::new(first, cells.len()) })
    };
    let taken = match (&cells[..], steps().all_equal_value().ok().and_then(|step| step.fixed())) {
        ([], _) => return Ok(None),
        ([cell], _) => {
            let one = g.slice_axis(x, axis, cell, 1)?;
            let placed = g.regroup(one, axis..axis + 1, &vec![Dim::ONE; counted])?;
            return g.broadcast_to(placed, shape).map(Some);
        }
        ([first, ..], Some(step @ 1..)) => evenly(first, step)?,
        ([.., last], Some(step @ ..=-1)) => g.reverse(evenly(last, step)?, &[axis])?,
        _ if steps().filter(|step| *step != 1).count() < MOST_SLICES => {
            let slice = |run: &[Dim]| g.slice_axis(x, axis, &run[0], run.len());
            let runs = cells.chunk_by(|a, b| b - a == 1);
            g.concat(&runs.map(slice).collect::<Result<Vec<_>>>()?, axis)?
        }
        _ => return Ok(None),
    };
    g.reshape(taken, shape).map(Some)
}
