//! How much a graph's results depend on rounding.

use fastrand::Rng;

use crate::error::Result;
use crate::graph::Node;
use crate::op::{Binary, Op, Reduction, Unary};
use crate::tensor::Tensor;

/// The last places in which two correct implementations of one op may differ.
const LAST_PLACES: f64 = 8.0;

/// An observer that disturbs each rounded result about as another implementation would. A run with it
/// shows which differences are to be expected of a correct conversion.
pub fn rounding_noise(seed: u64) -> impl FnMut(&Node, &[Tensor], &mut [Tensor]) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    move |node, _, results| {
        let Some(error) = error_of(&node.op) else { return Ok(()) };
        for result in results.iter_mut().filter(|result| result.dtype().is_float()) {
            let values = result.to_f64s();
            let floor = match error {
                Error::Relative => 0.0,
                Error::OfTypicalCell => {
                    let sizes =
                        values.iter().map(|value| value.abs()).filter(|size| size.is_finite());
                    sizes.sum::<f64>() / values.len() as f64
                }
                Error::OfOne => 0.25,
            };
            let step = result.dtype().epsilon()
                * if result.dtype().size() > 2 { LAST_PLACES } else { 1.0 };
            let disturbed = values.iter().map(|&value| match value.is_finite() {
                true => value + (value.abs() + floor) * step * (2.0 * rng.f64() - 1.0),
                false => value,
            });
            *result = Tensor::from_f64s(result.dtype(), result.shape(), disturbed);
        }
        Ok(())
    }
}

/// What an op's rounding error is in proportion to, besides the result itself.
#[derive(Clone, Copy)]
enum Error {
    Relative,
    /// Sums cancel.
    OfTypicalCell,
    /// Fast approximations have an absolute error.
    OfOne,
}

fn error_of(op: &Op) -> Option<Error> {
    use {Binary::*, Unary::*};
    match op {
        Op::Unary(
            Abs | Neg | Sign | Floor | Ceil | Round | RoundAway | Relu | Relu6 | ReluN1To1,
        ) => None,
        Op::Unary(Square | Sqrt | Rsqrt | Exp | LeakyRelu(_)) | Op::Softmax { .. } => {
            Some(Error::Relative)
        }
        Op::Unary(_) => Some(Error::OfOne),
        Op::Binary(Max | Min) => None,
        Op::Binary(_) => Some(Error::Relative),
        Op::Convert(dtype) => (dtype.size() == 2).then_some(Error::Relative),
        Op::Reduce { reduction, .. }
        | Op::Scan { reduction, .. }
        | Op::Pool { reduction, .. }
        | Op::Pool2d { reduction, .. } => {
            (!matches!(reduction, Reduction::Max | Reduction::Min)).then_some(Error::OfTypicalCell)
        }
        Op::Dot(_)
        | Op::BatchMatMul { .. }
        | Op::FullyConnected
        | Op::Conv { .. }
        | Op::Conv2d(_) => Some(Error::OfTypicalCell),
        Op::DepthwiseConv2d(_) | Op::TransposeConv2d { .. } | Op::Conv3d(_) | Op::Resize { .. } => {
            Some(Error::OfTypicalCell)
        }
        _ => None,
    }
}
