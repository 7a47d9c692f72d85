//! What gathers and scatters share: from index vectors and windows to positions along one axis.

use itertools::Itertools;

use super::axes::{arrange, counting, index, merge, sizes_of};
use crate::error::Result;
use crate::graph::{Graph, Value};
use crate::op::GatherAxes;
use crate::tensor::{DType, Dim, Permutation, Shape};

/// Where the windows start.
pub(super) struct Starts {
    /// For each operand axis along which windows can start elsewhere than at 0: the clamped `I32`
    /// starts, in the shape that counts the index vectors.
    pub along: Vec<Option<Value>>,
    /// Whether a window needed no clamping. It broadcasts to that shape.
    pub fits: Value,
    pub counts: Shape,
}

impl Starts {
    pub fn new(
        g: &Graph,
        indices: Value,
        axes: &GatherAxes,
        whole: &[Dim],
        sizes: &[Dim],
    ) -> Result<Self> {
        let last = g.rank(indices) - 1;
        let (mut along, mut fits) = (vec![None; whole.len()], g.scalar(DType::Bool, 1.0));
        let dtype = if DType::I32.holds(g.dtype(indices)) { DType::I32 } else { g.dtype(indices) };
        for (entry, &axis) in axes.indexed.iter().enumerate() {
            let start =
                g.convert(g.squeeze(g.slice_axis(indices, last, entry, 1)?, &[last])?, dtype)?;
            let latest = &whole[axis] - &sizes[axis];
            let clamped = match latest == 0 {
                true => g.int_scalar(dtype, 0),
                false => g.clamp(start, 0, g.size_as(dtype, &latest)?)?,
            };
            fits = g.and(fits, g.eq(start, clamped)?)?;
            along[axis] = (latest != 0).then(|| g.convert(clamped, DType::I32)).transpose()?;
        }
        Ok(Self { along, fits, counts: g.shape(indices)[..last].to_vec() })
    }

    pub fn is_single(&self) -> bool {
        self.counts.iter().all(|count| *count == 1)
    }

    /// The one window's start along every axis.
    pub fn as_vector(&self, g: &Graph) -> Result<Value> {
        let entry = |start: &Option<Value>| g.reshape(start.unwrap_or(index(g, 0)), [1]);
        match self.along.is_empty() {
            true => Ok(g.int_vector(DType::I32, &[])),
            false => g.concat(&self.along.iter().map(entry).collect::<Result<Vec<_>>>()?, 0),
        }
    }
}

/// A view of the operand as `[before..., rows, after...]`. Windows span the axes `before` and `after`
/// whole; `rows` stands for all the others.
pub(super) struct Rows {
    before: Vec<usize>,
    merged: Vec<usize>,
    after: Vec<usize>,
    /// For each axis of `[before..., positions' axes..., after...]`, that of the gathered tensor.
    gathered_axes: Vec<usize>,
    /// The row of each cell of each window: `[counts..., the windows' sizes along merged axes...]`.
    pub positions: Value,
}

impl Rows {
    pub fn new(
        g: &Graph,
        starts: &Starts,
        axes: &GatherAxes,
        whole: &[Dim],
        sizes: &[Dim],
    ) -> Result<Self> {
        let windowed = axes.windowed(whole.len());
        let in_gathered =
            |axis: &usize| Some(axes.window[windowed.iter().position(|a| a == axis)?]);
        let (spanned, merged): (Vec<_>, Vec<_>) = (0..whole.len())
            .partition(|&axis| windowed.contains(&axis) && sizes[axis] == whole[axis]);
        let first = merged.iter().copied().find(|&axis| whole[axis] != 1).unwrap_or(0);
        let (before, after): (Vec<_>, Vec<_>) = spanned.into_iter().partition(|&axis| axis < first);

        let partial = merged.iter().copied().filter(|axis| windowed.contains(axis)).collect_vec();
        let counted = starts.counts.len();
        let shape: Shape =
            starts.counts.iter().chain(partial.iter().map(|&a| &sizes[a])).cloned().collect();
        let counter = |axis: usize| g.place_axes(counting(g, &shape[axis])?, &[axis], shape.len());
        // The offsets do not depend on the indices, and are summed apart so that they fold.
        let (mut offsets, mut bases, mut stride) = (index(g, 0), index(g, 0), Dim::ONE);
        for &axis in merged.iter().rev() {
            let in_window = partial.iter().position(|&a| a == axis).map(|nth| counted + nth);
            let in_batch = axes.batching.iter().find(|pair| pair.0 == axis).map(|pair| pair.1);
            if let Some(counted_axis) = in_window.or(in_batch) {
                offsets = g.add(offsets, g.mul(counter(counted_axis)?, index(g, &stride))?)?;
            }
            if let Some(start) = starts.along[axis] {
                let base = g.mul(start, index(g, &stride))?;
                bases = g.add(
                    bases,
                    g.regroup(base, counted..counted, &vec![Dim::ONE; partial.len()])?,
                )?;
            }
            stride = stride * &whole[axis];
        }
        let positions = g.broadcast_to(g.add(bases, offsets)?, &shape)?;

        let counting_axes = (0..counted + axes.window.len()).filter(|a| !axes.window.contains(a));
        let gathered_axes = (before.iter().filter_map(in_gathered).chain(counting_axes))
            .chain(partial.iter().chain(&after).filter_map(in_gathered))
            .collect();
        Ok(Self { before, merged, after, gathered_axes, positions })
    }

    /// The place of `rows` in the view.
    pub fn axis(&self) -> usize {
        self.before.len()
    }

    pub fn view(&self, g: &Graph, operand: Value) -> Result<Value> {
        merge(g, operand, [&self.before, &self.merged, &self.after])
    }

    /// The inverse of `view`, for an operand of the shape of `like`.
    pub fn unview(&self, g: &Graph, view: Value, like: Value) -> Result<Value> {
        let order = Permutation::new([&self.before[..], &self.merged, &self.after].concat())?;
        arrange(g, g.reshape(view, sizes_of(g, like, &order))?, &order.inverse(), g.shape(like))
    }

    /// A gather's result, from the view's rows at `positions`.
    pub fn gathered(&self, g: &Graph, taken: Value, shape: &[Dim]) -> Result<Value> {
        arrange(g, taken, &Permutation::new(self.gathered_axes.clone())?.inverse(), shape)
    }

    /// A scatter's updates as a view, with a row for each of the flattened `positions`.
    pub fn view_of_updates(&self, g: &Graph, updates: Value) -> Result<Value> {
        let (before, rest) = self.gathered_axes.split_at(self.axis());
        let (merged, after) = rest.split_at(g.rank(self.positions));
        merge(g, updates, [before, merged, after])
    }
}
