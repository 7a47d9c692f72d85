//! Discrete Fourier transforms.

use std::f64::consts::TAU;

use itertools::Itertools;

use super::along_axes::map_rows;
use super::elementwise::convert;
use super::indexing::take;
use super::number::{Complex, Number};
use super::with_size;
use crate::op::FftKind;
use crate::tensor::{DType, Tensor};

pub(super) fn transform(kind: FftKind, lengths: &[usize], x: &Tensor, shape: &[usize]) -> Tensor {
    let (first, last) = (shape.len() - lengths.len(), shape.len() - 1);
    let inverse = matches!(kind, FftKind::Inverse | FftKind::RealInverse);
    let leading = (first..last).fold(convert(x, DType::C64), |x, axis| along(&x, axis, inverse));
    match kind {
        FftKind::Forward | FftKind::Inverse => along(&leading, last, inverse),
        FftKind::RealForward => {
            take(&along(&leading, last, false), last, &(0..shape[last]).collect_vec())
        }
        FftKind::RealInverse => {
            convert(&along(&mirrored(&leading, shape[last]), last, true), DType::F32)
        }
    }
}

/// The whole spectrum of real signals of this length, from its first half.
fn mirrored(half: &Tensor, length: usize) -> Tensor {
    let last = half.shape().len() - 1;
    let cells = Complex::load(half);
    let whole = cells.chunks(half.shape()[last]).flat_map(|row| {
        (0..length)
            .map(move |bin| row.get(bin).copied().unwrap_or_else(|| row[length - bin].conjugate()))
    });
    Complex::store(DType::C64, &with_size(half.shape(), last, length), whole.collect())
}

fn along(x: &Tensor, axis: usize, inverse: bool) -> Tensor {
    let length = x.shape()[axis];
    let (turn, scale) = if inverse { (TAU, 1.0 / length as f64) } else { (-TAU, 1.0) };
    let roots =
        (0..length).map(|k| Complex::polar(1.0, turn * k as f64 / length as f64)).collect_vec();
    map_rows(x, axis, &|rows| {
        let cells = Complex::load(rows);
        let spectra = cells.chunks(length).flat_map(|row| spectrum(row, 1, &roots));
        Complex::store(DType::C64, rows.shape(), spectra.map(|z| z.scaled(scale)).collect())
    })
}

/// Of every `stride`-th cell. Cooley and Tukey's split, by the least prime factor of their number.
fn spectrum(cells: &[Complex], stride: usize, roots: &[Complex]) -> Vec<Complex> {
    let length = roots.len() / stride;
    let Some(factor) = (2..=length).find(|&factor| length.is_multiple_of(factor)) else {
        return vec![cells[0]];
    };
    let parts = (0..factor)
        .map(|part| spectrum(&cells[part * stride..], stride * factor, roots))
        .collect_vec();
    let bin = |bin: usize| {
        let terms = parts.iter().enumerate();
        terms.fold(Complex::default(), |sum, (part, spectrum)| {
            sum.add(spectrum[bin % spectrum.len()].mul(roots[part * bin % length * stride]))
        })
    };
    (0..length).map(bin).collect()
}
