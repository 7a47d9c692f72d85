use hlo2tflite::op::FftKind::{self, *};

use super::*;

fn check_fft(kind: FftKind, batch: Dim, lengths: &[usize]) -> Converted {
    let mut shape: Vec<Dim> = [batch].into_iter().chain(lengths.iter().map(Dim::from)).collect();
    if kind == RealInverse {
        shape[lengths.len()] = (lengths[lengths.len() - 1] / 2 + 1).into();
    }
    let ty = Type::new(if kind == RealForward { DType::F32 } else { DType::C64 }, shape);
    let fft = Op::Fft { kind, lengths: lengths.to_vec() };
    Case::graph(&[ty], |g, x| Ok(vec![g.op(fft.clone(), x)?])).sizes(&[3]).check()
}

#[test]
fn every_kind_at_short_split_and_prime_lengths() {
    for kind in [Forward, Inverse, RealForward, RealInverse] {
        for lengths in [&[1][..], &[8], &[15], &[400], &[521], &[4, 6], &[3, 2, 5]] {
            check_fft(kind, 2.into(), lengths);
        }
        check_fft(kind, Dim::at_least(1), &[256]);
    }
}

#[test]
fn a_long_transform_has_no_square_matrix() {
    let bytes = check_fft(RealForward, 1.into(), &[4096]).bytes.len();
    assert!(bytes < 200_000, "{bytes}");
}
