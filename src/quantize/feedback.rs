//! Rounds a row of weights so that its errors cancel along the directions in which the layer's input varies most.
//!
//! The input's covariance is taken as a diagonal `d` plus `U U'`, with few columns in `U`. The error `e` of a
//! row then costs `sum(d e²) + |U' e|²`. Weights are rounded in turn, each towards the value that would
//! cost the least if all later ones could be exact, which a backward recursion gives in closed form.

use itertools::{Itertools, izip};

use super::equalize::median;
use super::rounding::{Limits, nearest};
use crate::compute;
use crate::error::Result;
use crate::op::Op;
use crate::tensor::Tensor;

const DIRECTIONS: usize = 32;
const POWER_ITERATIONS: usize = 3;

type Vector = [f32; DIRECTIONS];

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// For each channel, its row of `U` and its gain, as `[1, channels, 2 * DIRECTIONS]`.
/// `rows` are examples of the input.
pub fn plan(rows: &[f32], means: &[f32]) -> Result<Option<Tensor>> {
    let (channels, count) = (means.len(), rows.len() / means.len());
    let norm = (count as f32).sqrt();
    let centred =
        rows.iter().zip(means.iter().cycle()).map(|(x, mean)| (x - mean) / norm).collect_vec();
    let mut variances = vec![0.0; channels];
    for row in centred.chunks(channels) {
        variances.iter_mut().zip(row).for_each(|(variance, x)| *variance += x * x);
    }
    // Real inputs vary in ways that the examples miss.
    let floor = 0.5 * median(&variances);
    let directions = main_directions(Tensor::new(&[count, channels], centred))?;
    let directions = directions.values::<f32>();

    let mut cost_to_go: [Vector; DIRECTIONS] =
        std::array::from_fn(|i| std::array::from_fn(|j| f32::from(i == j)));
    let mut steps = vec![[[0.0; DIRECTIONS]; 2]; channels];
    for (step, u, variance) in izip!(&mut steps, directions.as_chunks().0, variances).rev() {
        let pulled = cost_to_go.map(|row| dot(&row, u));
        let curvature = (variance - dot(u, u)).max(0.0) + floor + dot(u, &pulled).max(0.0);
        *step = [*u, pulled.map(|x| x / curvature)];
        for (row, by) in cost_to_go.iter_mut().zip(pulled) {
            row.iter_mut().zip(step[1]).for_each(|(cell, gain)| *cell -= by * gain);
        }
    }
    let steps = steps.into_flattened().into_flattened();
    let is_sound = floor.is_normal() && steps.iter().all(|x| x.is_finite());
    Ok(is_sound.then(|| Tensor::new(&[1, channels, 2 * DIRECTIONS], steps)))
}

/// `U`, by subspace iteration on the examples' side.
fn main_directions(rows: Tensor) -> Result<Tensor> {
    let product = |a: &Tensor, transpose_a, b: &Tensor, transpose_b| {
        compute::run_one(&Op::BatchMatMul { transpose_a, transpose_b }, &[a.clone(), b.clone()])
    };
    let (count, mut random) = (rows.shape()[0], fastrand::Rng::with_seed(0));
    let mut basis = Tensor::new(
        &[DIRECTIONS, count],
        (0..DIRECTIONS * count).map(|_| random.f32() - 0.5).collect(),
    );
    for _ in 0..POWER_ITERATIONS {
        basis = orthonormal(&product(&product(&basis, false, &rows, false)?, false, &rows, true)?);
    }
    product(&rows, true, &basis, true)
}

/// Rows that add nothing to the earlier ones become zero.
fn orthonormal(matrix: &Tensor) -> Tensor {
    let mut done: Vec<Vec<f32>> = Vec::new();
    for row in matrix.values::<f32>().chunks(matrix.shape()[1]) {
        let (mut row, whole) = (row.to_vec(), dot(row, row).sqrt());
        // Twice, since one pass leaves too much where the first direction dwarfs the rest.
        for earlier in done.iter().chain(&done) {
            let shared = dot(&row, earlier);
            row.iter_mut().zip(earlier).for_each(|(x, earlier)| *x -= shared * earlier);
        }
        let length = dot(&row, &row).sqrt();
        let factor = if length > 1e-6 * whole { 1.0 / length } else { 0.0 };
        done.push(row.into_iter().map(|x| x * factor).collect());
    }
    Tensor::new(matrix.shape(), done.concat())
}

/// `scales` has one for each block of `row`.
pub fn round(row: &[f32], scales: &[f32], plan: &[f32], limits: Limits, stored: &mut [i8]) {
    let steps = plan.as_chunks::<DIRECTIONS>().0.as_chunks::<2>().0;
    let scales =
        scales.iter().flat_map(|scale| std::iter::repeat_n(*scale, row.len() / scales.len()));
    let mut owed: Vector = [0.0; DIRECTIONS];
    for (real, scale, [u, gain], stored) in izip!(row, scales, steps, stored) {
        // Summed in lanes, so that it is vectorised.
        let lanes: [f32; 8] = std::array::from_fn(|lane| {
            (0..DIRECTIONS / 8).map(|at| gain[8 * at + lane] * owed[8 * at + lane]).sum()
        });
        let whole = nearest((real - lanes.iter().sum::<f32>()) / scale, limits);
        let error = whole * scale - real;
        owed.iter_mut().zip(u).for_each(|(owed, u)| *owed += u * error);
        *stored = whole as i8;
    }
}
