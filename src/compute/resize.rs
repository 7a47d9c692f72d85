//! Image resizes, an axis at a time. Positions are found in `f32`, as the kernels find them.

use itertools::Itertools;

use super::elementwise::{binary, convert, unary};
use super::indexing::take;
use super::with_size;
use crate::op::{Binary, ResizeKind, Sampling, Unary};
use crate::tensor::{DType, Tensor};

pub(super) fn resize(kind: ResizeKind, sampling: Sampling, x: &Tensor, shape: &[usize]) -> Tensor {
    let is_blended = kind == ResizeKind::Bilinear;
    let is_narrow = is_blended && !matches!(x.dtype(), DType::F32 | DType::C64);
    let mut image = convert(x, if is_narrow { DType::F64 } else { x.dtype() });
    for axis in [1, 2] {
        let (input, output) = (x.shape()[axis], shape[axis]);
        let scale = match sampling {
            Sampling::AlignCorners if output > 1 => (input - 1) as f32 / (output - 1) as f32,
            _ => input as f32 / output as f32,
        };
        let shift = if sampling == Sampling::HalfPixel { 0.5 } else { 0.0 };
        let back = if is_blended { shift } else { 0.0 };
        let places = (0..output).map(|cell| (cell as f32 + shift) * scale - back).collect_vec();
        let read = |round: fn(f32) -> f32| {
            take(
                &image,
                axis,
                &places.iter().map(|&at| (round(at) as usize).min(input - 1)).collect_vec(),
            )
        };
        image = match (kind, sampling) {
            (ResizeKind::Nearest, Sampling::AlignCorners) => read(f32::round),
            (ResizeKind::Nearest, _) => read(f32::floor),
            (ResizeKind::Bilinear, _) => {
                let (low, high) = (read(f32::floor), read(f32::ceil));
                let fractions = places.iter().map(|at| (at - at.floor()).into());
                let fractions =
                    Tensor::from_f64s(low.dtype(), &with_size(&[1; 4], axis, output), fractions);
                let apply = |op, a: &Tensor, b: &Tensor| binary(op, a, b, low.dtype(), low.shape());
                apply(
                    Binary::Add,
                    &low,
                    &apply(Binary::Mul, &apply(Binary::Sub, &high, &low), &fractions),
                )
            }
        };
    }
    if is_narrow && !x.dtype().is_float() {
        image = unary(Unary::RoundAway, &image, image.dtype());
    }
    convert(&image, x.dtype())
}
