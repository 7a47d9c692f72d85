//! Stores weights in fewer bits. Their scales are found now, and their integers as they are written.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::BLOCK;
use super::constants::{dequantized, real_constant};
use super::feedback;
use super::rounding::{Limits, as_block_scale, best_scale, round_balanced, round_nearest};
use super::statistics::Moments;
use crate::error::Result;
use crate::graph::{Graph, Node};
use crate::op::{Granularity, Op, Quantization};
use crate::tensor::{Constant, DType, Permutation, Tensor};

/// Some kernels overflow on -128.
const INT8: Limits = (-127.0, 127.0);
const INT4: Limits = (-8.0, 7.0);

/// What is tried of the scale that clips nothing. A few weights may fit a larger one better.
const INT8_FACTORS: &[f32] = &[1.0, 0.97, 0.94, 0.9];
const INT4_FACTORS: &[f32] =
    &[1.0, 1.12, 1.08, 1.04, 0.98, 0.96, 0.94, 0.92, 0.9, 0.88, 0.86, 0.83, 0.8];

/// A node's float weights.
#[derive(Clone)]
pub struct Weights {
    /// Among the node's operands.
    pub position: usize,
    pub data: Constant,
    /// The axis that has a scale for each index.
    pub axis: usize,
    /// With `axis` first, each row is `[taps, channels]`.
    channels: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// With a scale for each row.
    Int8,
    /// With a scale for each block of a row.
    Int4,
}

#[derive(Clone)]
pub struct Stored {
    pub data: Constant,
    pub grid: Arc<Quantization>,
    /// The power of the rounding error, over that of the weights.
    pub noise: f64,
}

impl Weights {
    pub fn of(g: &Graph, node: &Node) -> Option<Self> {
        let (position, axis) = match node.op {
            Op::FullyConnected | Op::Conv2d(_) | Op::TransposeConv2d { .. } => (1, 0),
            Op::DepthwiseConv2d(_) => (1, 3),
            Op::Conv3d(_) => (1, 4),
            Op::BatchMatMul { transpose_b, .. } => {
                (1, g.rank(node.inputs[1]) - 1 - usize::from(transpose_b))
            }
            Op::Take { axis: 0, batch_axes: 0 } if g.rank(node.inputs[0]) > 1 => (0, 0),
            _ => return None,
        };
        let data = real_constant(g, node.inputs[position]).filter(|data| !data.is_empty())?;
        let channels = match node.op {
            Op::DepthwiseConv2d(_) => 1,
            Op::Conv2d(_) | Op::Conv3d(_) => data.shape()[3],
            _ => data.len() / data.shape()[axis],
        };
        Some(Self { position, data, axis, channels })
    }

    pub fn fits_blocks(&self) -> bool {
        matches!(self.data.shape(), [_, columns] if columns.is_multiple_of(BLOCK))
    }

    /// The order of axes that puts `axis` first.
    fn order(&self) -> Result<Permutation> {
        let others = (0..self.data.shape().len()).filter(|&axis| axis != self.axis);
        Permutation::new([self.axis].into_iter().chain(others).collect_vec())
    }

    fn row_length(&self) -> usize {
        self.data.len() / self.data.shape()[self.axis]
    }

    /// Of the input's channels, those that a row reads: with groups, not all.
    fn read_by(&self, row: usize, inputs: usize) -> std::ops::Range<usize> {
        let rows_per_group = self.data.shape()[self.axis] / (inputs / self.channels);
        let first = row / rows_per_group * self.channels;
        first..first + self.channels
    }

    /// `None` if a weight is not finite. No row's scale is under its entry in `least_scales`.
    pub fn store(
        &self,
        format: Format,
        input: Option<&Moments>,
        least_scales: &[f32],
    ) -> Result<Option<Stored>> {
        let (order, length) = (self.order()?, self.row_length());
        let rows = self.data.transposed(&order)?;
        let loaded = rows.load()?;
        let reals = loaded.values::<f32>();
        let importance =
            importance(input.filter(|input| input.powers.len() == self.channels), length);
        let search = |(index, row): (usize, &[f32])| {
            let power: f32 = row.iter().zip(&importance).map(|(real, by)| real * real * by).sum();
            let (scales, errors): (Vec<f32>, Vec<f32>) = match format {
                Format::Int8 => {
                    let least = least_scales.get(index).copied().unwrap_or(0.0).max(1e-12);
                    let best =
                        best_scale(row, &importance, INT8, INT8_FACTORS, |scale| scale.max(least));
                    [best].into_iter().unzip()
                }
                Format::Int4 => (row.chunks(BLOCK).zip(importance.chunks(BLOCK)))
                    .map(|(block, by)| best_scale(block, by, INT4, INT4_FACTORS, as_block_scale))
                    .unzip(),
            };
            (scales, f64::from(errors.iter().sum::<f32>()), f64::from(power))
        };
        let found: Vec<_> = reals.par_chunks(length).enumerate().map(search).collect();
        rows.release();
        let (error, power) =
            found.iter().fold((0.0, 0.0), |sums, row| (sums.0 + row.1, sums.1 + row.2));
        if !(error + power).is_finite() {
            return Ok(None);
        }
        let scales = found.into_iter().flat_map(|row| row.0).collect_vec();
        let zero_points = Constant::splat(&Tensor::new(&[], vec![0i32]), &[scales.len()])?;
        let scales = Constant::from(Tensor::new(&[scales.len()], scales));
        let (storage, granularity, limits) = match format {
            Format::Int8 => (DType::I8, Granularity::Axis(self.axis), INT8),
            Format::Int4 => (DType::I4, Granularity::Blocks(BLOCK), INT4),
        };
        let (count, channels) = (rows.shape()[0], self.channels);
        let examples =
            input.filter(|input| input.means.len() == length && !input.examples.is_empty());
        let plan = match examples.filter(|_| format == Format::Int4 && count > 1) {
            Some(input) => feedback::plan(input.examples, &input.means)?,
            None => None,
        };
        // Slabs are cut between rows.
        let groups = [count, scales.len() / count, rows.len() / scales.len()];
        let inputs = [rows.reshaped(&groups), scales.reshaped(&[count, groups[1], 1])];
        let inputs = inputs.into_iter().chain(plan.map(Constant::from)).collect();
        let name = format!("round to {format:?} by {channels}");
        let data = Constant::elementwise(storage, &groups, name, inputs, move |inputs| {
            Ok(round(inputs, storage, channels))
        })?;
        let data = data.reshaped(rows.shape());
        let range = (limits.0 as i64, limits.1 as i64);
        let grid = Arc::new(Quantization {
            range,
            ..Quantization::new(storage, granularity, scales, zero_points)
        });
        let noise = error / power.max(f64::MIN_POSITIVE);
        Ok(Some(Stored { data: data.transposed(&order.inverse())?, grid, noise }))
    }

    /// The bias that makes up for what rounding does to the layer's mean result.
    pub fn corrected_bias(
        &self,
        stored: &Stored,
        bias: Constant,
        means: &[f32],
    ) -> Result<Constant> {
        let (order, this) = (self.order()?, self.clone());
        let rounded = dequantized(stored.data.clone(), &stored.grid)?.transposed(&order)?;
        let means = Tensor::new(&[means.len()], means.to_vec()).into();
        let shape = bias.shape().to_vec();
        let inputs = vec![self.data.transposed(&order)?, rounded, bias, means];
        Constant::derived(DType::F32, &shape, "correct bias", inputs, move |inputs| {
            let [exact, rounded, bias, means] = [0, 1, 2, 3].map(|at| inputs[at].values::<f32>());
            let rows =
                exact.par_chunks(this.row_length()).zip(rounded.par_chunks(this.row_length()));
            let corrected = rows.enumerate().map(|(row, (exact, rounded))| {
                let means = means[this.read_by(row, means.len())].iter().cycle();
                let lost =
                    itertools::izip!(exact, rounded, means).map(|(a, b, mean)| (a - b) * mean);
                bias[row] + lost.sum::<f32>()
            });
            Ok(Tensor::new(&[bias.len()], corrected.collect()))
        })
    }
}

/// An error in a weight counts as much as its input is large. Samples may miss a channel, so none is
/// taken to count for much less than the median one.
fn importance(input: Option<&Moments>, length: usize) -> Vec<f32> {
    let median = input.map_or(0.0, |input| super::equalize::median(&input.powers));
    match input.filter(|_| median.is_normal()) {
        Some(input) => {
            input.powers.iter().map(|power| 1.0 + power / median).cycle().take(length).collect()
        }
        None => vec![1.0; length],
    }
}

/// `inputs` are the weights as `[rows, groups, group]`, a scale for each group, and perhaps a feedback plan.
fn round(inputs: &[Tensor], storage: DType, channels: usize) -> Tensor {
    let (shape, plan) = (inputs[0].shape(), inputs.get(2).map(Tensor::values::<f32>));
    let (reals, scales) = (inputs[0].values::<f32>(), inputs[1].values::<f32>());
    let (length, mut stored) = (shape[1] * shape[2], vec![0i8; reals.len()]);
    let rows =
        (reals.par_chunks(length), scales.par_chunks(shape[1]), stored.par_chunks_mut(length));
    rows.into_par_iter().for_each(|(row, scales, stored)| match (storage, &plan) {
        (DType::I4, Some(plan)) => feedback::round(row, scales, plan, INT4, stored),
        (DType::I4, None) => itertools::izip!(row.chunks(BLOCK), scales, stored.chunks_mut(BLOCK))
            .for_each(|(block, &scale, stored)| round_nearest(block, scale, INT4, stored)),
        _ => round_balanced(row, scales[0], channels, INT8, stored),
    });
    Tensor::from_storage(storage, shape, stored)
}
