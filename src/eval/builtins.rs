//! The builtin operators that graphs hold as `Op::Opaque`. No shape rule has checked their operands.

use itertools::Itertools;
use ordered_float::OrderedFloat;
use rustc_hash::FxHashMap;

use crate::compute::{positions, take};
use crate::error::{Result, ensure, invalid, unsupported};
use crate::op::Opaque;
use crate::tensor::{DType, Tensor, Type};
use crate::tflite::{Code, schema};

pub(super) fn run(opaque: &Opaque, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let name = opaque.operation.name();
    let results = match (opaque.operation.code, operands, opaque.results.as_slice()) {
        (Code::Where, [x], [_]) => vec![nonzero_positions(x)],
        (Code::Unique, [x], [_, numbers]) => unique(x, numbers.dtype),
        (Code::LocalResponseNormalization, [x], _) if x.dtype() == DType::F32 => {
            vec![normalize_locally(x, opaque.operation.options())]
        }
        (Code::NonMaxSuppressionV4, [boxes, scores, limits @ ..], _) if limits.len() == 3 => {
            let [indices, _, count] = suppress(boxes, scores, limits)?;
            vec![indices, count]
        }
        (Code::NonMaxSuppressionV5, [boxes, scores, limits @ ..], _) if limits.len() == 4 => {
            suppress(boxes, scores, limits)?.into()
        }
        _ => return Err(unsupported!("the built-in evaluator cannot run {name}")),
    };
    let fits = |(result, ty): (&Tensor, &Type)| result.ty().fits(ty);
    ensure!(
        results.len() == opaque.results.len() && results.iter().zip(&opaque.results).all(fits),
        "{name} does not give ({})",
        opaque.results.iter().join(", ")
    );
    Ok(results)
}

fn nonzero_positions(x: &Tensor) -> Tensor {
    let found =
        positions(x.shape()).zip(x.to_f64s()).filter(|(_, value)| *value != 0.0).collect_vec();
    let entries = found.iter().flat_map(|(position, _)| position).map(|&entry| entry as i64);
    Tensor::from_i64s(DType::I64, &[found.len(), x.shape().len()], entries)
}

/// Divides by a power of the sum of the squares nearby on the last axis.
fn normalize_locally(x: &Tensor, options: schema::LocalResponseNormalizationOptions) -> Tensor {
    let [bias, alpha, beta] = [options.bias, options.alpha, options.beta].map(f64::from);
    let (cells, radius) = (x.to_f64s(), options.radius.max(0) as usize);
    let normalized =
        cells.chunks(x.shape().last().map_or(1, |&size| size.max(1))).flat_map(|row| {
            (0..row.len()).map(move |at| {
                let near = &row[at.saturating_sub(radius)..row.len().min(at + radius + 1)];
                row[at] * libm::pow(bias + alpha * near.iter().map(|x| x * x).sum::<f64>(), -beta)
            })
        });
    Tensor::from_f64s(x.dtype(), x.shape(), normalized)
}

/// The distinct elements in order of appearance, and each element's number among them.
fn unique(x: &Tensor, dtype: DType) -> Vec<Tensor> {
    let keys = match x.dtype().is_float() {
        true => x.to_f64s().into_iter().map(|value| (value + 0.0).to_bits() as i64).collect(),
        false => x.to_i64s(),
    };
    let (mut seen, mut firsts) = (FxHashMap::default(), Vec::new());
    let numbers = keys.into_iter().enumerate().map(|(cell, key)| {
        *seen.entry(key).or_insert_with(|| {
            firsts.push(cell);
            firsts.len() as i64 - 1
        })
    });
    let numbers = Tensor::from_i64s(dtype, x.shape(), numbers);
    vec![take(&x.reshaped(&[x.len()]), 0, &firsts), numbers]
}

/// Non-maximum suppression: the chosen boxes and their scores, both padded with zeros, and their number.
///
/// The limits are the most boxes, the overlap that removes a box, the score that a box must exceed, and
/// optionally the sigma by which lesser overlaps lower a score.
fn suppress(boxes: &Tensor, scores: &Tensor, limits: &[Tensor]) -> Result<[Tensor; 3]> {
    let limit =
        |at: usize| limits.get(at).and_then(|x| x.to_f64s().first().copied()).unwrap_or(0.0);
    let (most, too_close, too_low, sigma) =
        (limit(0), limit(1) as f32, limit(2) as f32, limit(3) as f32);
    let fits = boxes.dtype() == DType::F32 && boxes.shape() == [scores.len(), 4];
    if !fits || !(0.0..=i32::MAX.into()).contains(&most) {
        return Err(invalid!(
            "cannot choose {most} of the boxes {} by {}",
            boxes.ty(),
            scores.ty()
        ));
    }
    let (corners, most) = (boxes.values::<f32>(), most as usize);
    let mut left = (0..).zip(scores.to_f64s().into_iter().map(|score| score as f32)).collect_vec();
    let (mut indices, mut kept_scores) = (Vec::new(), Vec::new());
    while indices.len() < most {
        left.retain(|candidate| candidate.1 > too_low);
        let Some(best) = left.iter().position_min_by_key(|candidate| OrderedFloat(-candidate.1))
        else {
            break;
        };
        let (index, score) = left.remove(best);
        indices.push(index as i32);
        kept_scores.push(score);
        for (other, score) in &mut left {
            match overlap(&corners[4 * index..], &corners[4 * *other..]) {
                shared if shared >= too_close => *score = f32::NEG_INFINITY,
                shared if sigma > 0.0 => *score *= libm::expf(-0.5 / sigma * shared * shared),
                _ => {}
            }
        }
    }
    let count = Tensor::new(&[], vec![indices.len() as i32]);
    indices.resize(most, 0);
    kept_scores.resize(most, 0.0);
    Ok([Tensor::new(&[most], indices), Tensor::new(&[most], kept_scores), count])
}

/// Intersection over union of two boxes, each given by two opposite corners.
fn overlap(a: &[f32], b: &[f32]) -> f32 {
    let extents =
        |c: &[f32]| [0, 1].map(|axis| (c[axis].min(c[axis + 2]), c[axis].max(c[axis + 2])));
    let area = |extents: [(f32, f32); 2]| {
        extents.iter().map(|(low, high)| (high - low).max(0.0)).product::<f32>()
    };
    let (a, b) = (extents(a), extents(b));
    let shared = area([0, 1].map(|axis| (a[axis].0.max(b[axis].0), a[axis].1.min(b[axis].1))));
    if shared > 0.0 { shared / (area(a) + area(b) - shared) } else { 0.0 }
}
