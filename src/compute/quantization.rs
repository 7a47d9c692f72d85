//! `Quantize` and `Dequantize`.

use super::{around, pieces};
use crate::error::Result;
use crate::op::{Granularity, Quantization};
use crate::tensor::{DType, Tensor};

/// Adding this to a smaller float leaves no bits for a fraction, so it rounds halves to even. Unlike
/// `round_ties_even`, that is vectorised on every target.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

type Kernel<'a> = dyn Fn(&Tensor, &[f32], &[i32]) -> Tensor + Sync + 'a;

/// Applies `kernel` to elements of `x` with their scales and zero points.
fn with_grid(grid: &Quantization, x: &Tensor, dtype: DType, kernel: &Kernel) -> Result<Tensor> {
    let grouped = match grid.granularity {
        Granularity::Tensor => [1, 1, x.len()],
        Granularity::Axis(axis) => around(x.shape(), axis),
        Granularity::Blocks(size) => [1, x.len() / size, size],
    };
    let per_group = [grouped[1], 1];
    let scales = grid.scales.load()?.reshaped(&per_group);
    let zero_points = grid.zero_points.load()?.reshaped(&per_group);
    let result =
        pieces::zip(dtype, &grouped, &[&x.reshaped(&grouped), &scales, &zero_points], &|part| {
            kernel(&part[0], &part[1].values(), &part[2].values())
        });
    Ok(result.reshaped(x.shape()))
}

pub(super) fn quantize(grid: &Quantization, x: &Tensor) -> Result<Tensor> {
    let (low, high) = (grid.range.0 as f64, grid.range.1 as f64);
    with_grid(grid, x, grid.storage, &|x, scales, zero_points| {
        let reals = x.values::<f32>();
        let stored =
            reals.iter().zip(scales).zip(zero_points).map(|((real, scale), &zero_point)| {
                let steps = f64::from(real / scale) + ROUNDER - ROUNDER;
                let steps = if steps.is_nan() { 0.0 } else { steps };
                (steps + f64::from(zero_point)).max(low).min(high) as i64
            });
        Tensor::from_i64s(grid.storage, x.shape(), stored)
    })
}

pub(super) fn dequantize(grid: &Quantization, x: &Tensor) -> Result<Tensor> {
    with_grid(grid, x, DType::F32, &|x, scales, zero_points| {
        let stored = x.to_i64s();
        let reals =
            (stored.iter().zip(scales).zip(zero_points)).map(|((stored, scale), &zero_point)| {
                stored.wrapping_sub(zero_point.into()) as f32 * scale
            });
        Tensor::new(x.shape(), reals.collect())
    })
}
