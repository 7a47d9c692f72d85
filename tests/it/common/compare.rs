//! When two tensors count as the same answer.

use hlo2tflite::tensor::{DType, Tensor};

/// Why `got` is not `want`. Integers are exact. A float may be off by `tolerance` times its own size plus
/// the tensor's typical size. LiteRT's kernels saturate infinities and differ on NaN, so the largest float
/// passes for infinity, and an infinity for NaN.
pub fn mismatch(got: &Tensor, want: &Tensor, tolerance: f64) -> Option<String> {
    if got.ty() != want.ty() {
        return Some(format!("got {}, want {}", got.ty(), want.ty()));
    }
    if want.dtype().int_range().is_some() {
        return first_difference(&got.to_i64s(), &want.to_i64s(), |got, want| got == want);
    }
    let tolerance = tolerance.max(4.0 * want.dtype().epsilon().min(tolerance * 100.0));
    let [got, want] = [got, want].map(floats);
    let mut sizes: Vec<f64> =
        want.iter().map(|value| value.abs()).filter(|size| size.is_normal()).collect();
    sizes.sort_by(f64::total_cmp);
    let typical = sizes.get(sizes.len() / 2).copied().unwrap_or(1.0);
    let saturated = |value: f64| value.abs() >= f32::MAX.into();
    first_difference(&got, &want, |got, want| match want {
        _ if want.is_nan() => got.is_nan() || saturated(got),
        _ if want.is_infinite() => saturated(got) && got.signum() == want.signum(),
        _ => (got - want).abs() <= tolerance * (want.abs() + typical),
    })
}

fn floats(tensor: &Tensor) -> Vec<f64> {
    match tensor.dtype() {
        DType::C64 => {
            tensor.values::<[f32; 2]>().iter().flatten().map(|&part| part.into()).collect()
        }
        _ => tensor.to_f64s(),
    }
}

fn first_difference<T: Copy + std::fmt::Debug>(
    got: &[T],
    want: &[T],
    same: impl Fn(T, T) -> bool,
) -> Option<String> {
    let differing: Vec<usize> = (0..want.len()).filter(|&at| !same(got[at], want[at])).collect();
    let near = *differing.first()?..want.len().min(differing[0] + 6);
    let (count, all) = (differing.len(), want.len());
    Some(format!(
        "{count} of {all} values differ; from {} on, got {:?}, want {:?}",
        near.start,
        &got[near.clone()],
        &want[near.clone()]
    ))
}

#[test]
fn differences_are_seen() {
    let floats = |values: [f32; 3]| Tensor::new(&[3], values.to_vec());
    let differs = |got, want| mismatch(&floats(got), &floats(want), 1e-4).is_some();
    assert!(!differs([1.00001, f32::MAX, f32::NAN], [1.0, f32::INFINITY, f32::NAN]));
    assert!(differs([1.0, 2.0, 3.01], [1.0, 2.0, 3.0]));
    assert!(differs([1.0, 2.0, f32::NAN], [1.0, 2.0, 3.0]));
    assert!(differs([1.0, 2.0, f32::MIN], [1.0, 2.0, f32::INFINITY]));
    assert!(
        mismatch(&Tensor::new(&[1], vec![i64::MAX]), &Tensor::new(&[1], vec![i64::MAX - 1]), 1.0)
            .is_some()
    );
}
