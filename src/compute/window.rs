//! Windows that slide along an axis, and pools.

use std::iter::StepBy;
use std::ops::Range;

use itertools::Itertools;

use super::number::{Number, with_number};
use super::pieces::by_rows;
use super::{around, elementwise, movement, size, with_size};
use crate::op::{Reduction, WindowAxis};
use crate::tensor::{DType, Tensor};

/// A [`WindowAxis`] of fixed sizes over an axis of known length.
pub(crate) struct Slide {
    taps: i64,
    stride: i64,
    dilation: i64,
    base_dilation: i64,
    low: i64,
    /// Where the operand's last cell is, once spread.
    last: i64,
}

impl Slide {
    pub fn new(axis: &WindowAxis, input: usize) -> Self {
        Self {
            taps: size(&axis.size) as i64,
            stride: axis.stride as i64,
            dilation: axis.dilation as i64,
            base_dilation: axis.base_dilation as i64,
            low: axis.low.fixed().unwrap_or(0),
            last: (input as i64 - 1) * axis.base_dilation as i64,
        }
    }

    /// Where the first tap of the window at `place` is in the spread operand.
    fn origin(&self, place: usize) -> i64 {
        (place as i64 * self.stride).saturating_sub(self.low)
    }

    /// The operand's cell under a tap of the window at `place`, unless that is padding or a hole.
    pub fn cell(&self, place: usize, tap: usize) -> Option<usize> {
        let at = self.origin(place).saturating_add(tap as i64 * self.dilation);
        ((0..=self.last).contains(&at) && at % self.base_dilation == 0)
            .then(|| (at / self.base_dilation) as usize)
    }

    /// All the operand's cells in the window at `place`. They are evenly spaced.
    fn cells(&self, place: usize) -> StepBy<Range<usize>> {
        let origin = self.origin(place);
        let first = (origin.min(0).saturating_neg() / self.dilation).min(self.taps);
        let end = (self.last.saturating_sub(origin) / self.dilation)
            .saturating_add(1)
            .clamp(0, self.taps);
        let mut cells = (first as usize..end as usize).filter_map(|tap| self.cell(place, tap));
        match (cells.next(), cells.next(), cells.next_back()) {
            (Some(first), Some(second), last) => {
                (first..last.unwrap_or(second) + 1).step_by(second - first)
            }
            (Some(only), None, _) => (only..only + 1).step_by(1),
            (None, ..) => (0..0).step_by(1),
        }
    }
}

/// One axis at a time: a box's cells, and their number, are products of those on each axis.
pub(super) fn pool(
    reduction: Reduction,
    x: &Tensor,
    window: &[WindowAxis],
    shape: &[usize],
) -> Tensor {
    if x.is_empty() {
        return movement::broadcast(&reduction.identity(x.dtype()), shape);
    }
    let is_half = matches!(x.dtype(), DType::F16 | DType::BF16);
    let mut result = elementwise::convert(x, if is_half { DType::F32 } else { x.dtype() });
    for (axis, along) in window.iter().enumerate().filter(|(_, along)| !along.is_trivial()) {
        let slide = Slide::new(along, x.shape()[axis]);
        let windows = (0..shape[axis]).map(|place| slide.cells(place)).collect_vec();
        result = fold_windows(reduction, &result, axis, &windows);
    }
    elementwise::convert(&result, x.dtype())
}

/// Gives `axis` a cell for each window: the reduction of the cells at those places. `x` is not empty.
pub(super) fn fold_windows(
    reduction: Reduction,
    x: &Tensor,
    axis: usize,
    windows: &[StepBy<Range<usize>>],
) -> Tensor {
    let [outer, size, inner] = around(x.shape(), axis);
    by_rows(x, outer, x.dtype(), &with_size(x.shape(), axis, windows.len()), &|rows| {
        with_number!(x.dtype(), f64, fold_rows(reduction, rows, size, inner, windows))
    })
}

fn fold_rows<T: Number>(
    reduction: Reduction,
    rows: &Tensor,
    size: usize,
    inner: usize,
    windows: &[StepBy<Range<usize>>],
) -> Tensor {
    let count = rows.len() / size * windows.len();
    let mut result = vec![T::identity(reduction, rows.dtype()); count];
    let cells = T::load(rows);
    let jobs = cells.chunks(size * inner).cartesian_product(windows);
    for ((row, window), totals) in jobs.zip(result.chunks_mut(inner)) {
        if let [total] = totals {
            *total = window.clone().fold(*total, |total, place| total.join(reduction, row[place]));
        } else {
            for place in window.clone() {
                let pairs = totals.iter_mut().zip(&row[place * inner..]);
                pairs.for_each(|(total, &cell)| *total = total.join(reduction, cell));
            }
        }
        if reduction == Reduction::Mean {
            totals.iter_mut().for_each(|total| *total = total.divided(window.len().max(1)));
        }
    }
    T::store(rows.dtype(), &[count], result)
}
