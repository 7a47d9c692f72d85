//! Reductions, scans and the like.

use itertools::Itertools;

use super::number::{Number, total_order_key, with_number};
use super::pieces::by_rows;
use super::window::fold_windows;
use super::{indexing, movement, product};
use crate::error::Result;
use crate::op::Reduction;
use crate::tensor::{DType, Permutation, Tensor};

pub(super) fn reduce(
    reduction: Reduction,
    x: &Tensor,
    axes: &[usize],
    shape: &[usize],
) -> Result<Tensor> {
    if x.is_empty() {
        let value = match reduction {
            Reduction::Mean => Tensor::from_f64s(x.dtype(), &[], [f64::NAN]),
            _ => reduction.identity(x.dtype()),
        };
        return Ok(movement::broadcast(&value, shape));
    }
    // Brings the reduced axes together at the last of them, which often moves nothing.
    let end = axes.last().map_or(0, |last| last + 1);
    let kept = (0..end).filter(|axis| !axes.contains(axis));
    let order = kept.chain(axes.iter().copied()).chain(end..shape.len()).collect_vec();
    let (outer, inner) = (product(&shape[..end]), product(&shape[end..]));
    let count = x.len() / product(shape);
    let grouped = x.transposed(&Permutation::new(order)?).reshaped(&[outer, count, inner]);
    Ok(fold_windows(reduction, &grouped, 1, &[(0..count).step_by(1)]).reshaped(shape))
}

/// Applies `kernel`, which keeps the number of elements, to whole rows along `axis`.
pub(super) fn map_rows(
    x: &Tensor,
    axis: usize,
    kernel: &(dyn Fn(&Tensor) -> Tensor + Sync),
) -> Tensor {
    let order = to_last(x, axis);
    let rows = x.transposed(&order);
    by_rows(&rows, x.len() / x.shape()[axis], x.dtype(), rows.shape(), kernel)
        .transposed(&order.inverse())
}

fn to_last(x: &Tensor, axis: usize) -> Permutation {
    Permutation::moving(x.shape().len(), axis, x.shape().len() - 1)
}

pub(super) fn scan(
    reduction: Reduction,
    x: &Tensor,
    axis: usize,
    reverse: bool,
    exclusive: bool,
) -> Tensor {
    fn run<T: Number>(
        reduction: Reduction,
        x: &Tensor,
        length: usize,
        reverse: bool,
        exclusive: bool,
    ) -> Tensor {
        let (mut cells, identity) = (T::load(x).into_owned(), T::identity(reduction, x.dtype()));
        for row in cells.chunks_mut(length) {
            let mut total = identity;
            for step in 0..length {
                let cell = &mut row[if reverse { length - 1 - step } else { step }];
                let next = total.join(reduction, *cell);
                (*cell, total) = (if exclusive { total } else { next }, next);
            }
        }
        T::store(x.dtype(), x.shape(), cells)
    }
    let length = x.shape()[axis];
    map_rows(x, axis, &|rows| {
        with_number!(x.dtype(), f64, run(reduction, rows, length, reverse, exclusive))
    })
}

pub(super) fn softmax(x: &Tensor, axis: usize) -> Tensor {
    map_rows(x, axis, &|rows| {
        let mut cells = rows.to_f64s();
        for row in cells.chunks_mut(x.shape()[axis]) {
            let greatest = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            row.iter_mut().for_each(|cell| *cell = (*cell - greatest).exp());
            let share = 1.0 / row.iter().sum::<f64>();
            row.iter_mut().for_each(|cell| *cell *= share);
        }
        f64::store(x.dtype(), rows.shape(), cells)
    })
}

/// Integers that are least for the greatest element, or the other way round. NaN is always least.
fn ranks(x: &Tensor, greatest: bool) -> Vec<i128> {
    let sign = if greatest { -1 } else { 1 };
    if !x.dtype().is_float() {
        return i128::load(x).iter().map(|value| sign * value).collect();
    }
    // Adding zero makes the two zeros equal.
    let rank =
        |value: f64| if value.is_nan() { i128::MIN } else { sign * total_order_key(value + 0.0) };
    x.to_f64s().into_iter().map(rank).collect()
}

pub(super) fn arg_extreme(x: &Tensor, axis: usize, greatest: bool, shape: &[usize]) -> Tensor {
    by_rows(&x.transposed(&to_last(x, axis)), product(shape), DType::I32, shape, &|rows| {
        let first = |row: &[i128]| row.iter().position_min().unwrap_or(0) as i32;
        let places = ranks(rows, greatest).chunks(x.shape()[axis]).map(first).collect_vec();
        Tensor::new(&[places.len()], places)
    })
}

pub(super) fn top_k(x: &Tensor, shape: &[usize]) -> [Tensor; 2] {
    let (length, k) = (x.shape()[shape.len() - 1], shape[shape.len() - 1]);
    let places = by_rows(x, x.len() / length, DType::I32, shape, &|rows| {
        let ranks = ranks(rows, true);
        let best = ranks.chunks(length).flat_map(|row| row.iter().zip(0i32..).k_smallest(k));
        let places = best.map(|(_, place)| place).collect_vec();
        Tensor::new(&[places.len()], places)
    });
    let cell = |(number, &place): (usize, &i32)| number / k * length + place as usize;
    let cells = places.values().iter().enumerate().map(cell).collect_vec();
    [indexing::take(&x.reshaped(&[x.len()]), 0, &cells).reshaped(shape), places]
}
