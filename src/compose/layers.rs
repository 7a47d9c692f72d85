//! Neural network ops of TensorFlow and LiteRT that have no op of their own in the graph.

use std::sync::Arc;

use crate::error::{Result, ensure};
use crate::graph::{Graph, Value};
use crate::op::{Granularity, Op, Quantization, Reduction, Unary, WindowAxis};
use crate::tensor::{DType, Dim, Tensor};

pub fn log_softmax(g: &Graph, x: Value, axis: usize) -> Result<Value> {
    let shifted = g.sub(x, g.reduce(Reduction::Max, x, &[axis])?)?;
    g.sub(shifted, g.log(g.reduce(Reduction::Sum, g.exp(shifted)?, &[axis])?)?)
}

/// `x / (bias + alpha * s)^beta`, where `s` sums the squares within `radius` along the last axis.
pub fn local_response_norm(
    g: &Graph,
    x: Value,
    radius: usize,
    [bias, alpha, beta]: [f32; 3],
) -> Result<Value> {
    let mut window = vec![WindowAxis::new(1, 1); g.rank(x).saturating_sub(1)];
    let size = Dim::from(radius) * 2 + 1;
    window.push(WindowAxis { low: radius.into(), high: radius.into(), ..WindowAxis::new(size, 1) });
    let sums = g.op(Op::Pool { reduction: Reduction::Sum, window }, &[g.square(x)?])?;
    g.mul(x, g.pow(g.add(g.mul(sums, f64::from(alpha))?, f64::from(bias))?, -f64::from(beta))?)
}

/// The gradient of a convolution with respect to its input, which has `channels` and these `sizes`.
/// `y` is channels-last, `filter` is `[spatial..., channels / groups, y's channels]`, and `forward` is
/// the convolution's own window.
pub fn transposed_conv(
    g: &Graph,
    y: Value,
    filter: Value,
    forward: &[WindowAxis],
    sizes: &[Dim],
    channels: &Dim,
) -> Result<Value> {
    let spatial = forward.len();
    let fits = sizes.len() == spatial && [y, filter].iter().all(|&x| g.rank(x) == spatial + 2);
    ensure!(fits, "{} and {} do not have {spatial} spatial axes", g.ty(y), g.ty(filter));
    let backward = |(axis, size, found): (&WindowAxis, &Dim, &Dim)| {
        ensure!(
            axis.stride > 0 && axis.output(size).may_equal(found),
            "{size} cells do not give {found}"
        );
        let (low, high) =
            (axis.extent() - 1 - &axis.low, size + &axis.low - (found - 1) * axis.stride - 1);
        Ok(WindowAxis { stride: 1, base_dilation: axis.stride, low, high, ..axis.clone() })
    };
    let window =
        itertools::izip!(forward, sizes, &g.shape(y)[1..]).map(backward).collect::<Result<_>>()?;
    let (depth, outputs) = (g.dim(filter, spatial)?, g.dim(filter, spatial + 1)?);
    let groups = if channels.fixed().is_some() { channels.floor_div(depth) } else { Dim::ONE };
    let flipped = g.reverse(filter, &Vec::from_iter(0..spatial))?;
    let grouped = g.regroup(
        flipped,
        spatial + 1..spatial + 2,
        &[groups.clone(), outputs.floor_div(&groups)],
    )?;
    let order: Vec<usize> =
        [spatial + 1, spatial].into_iter().chain(0..spatial).chain([spatial + 2]).collect();
    let filter = g.regroup(g.transpose(grouped, &order)?, 0..2, &[groups * depth])?;
    g.op(Op::Conv { window, batch_groups: 1 }, &[y, filter])
}

/// Rounds to the grid that quantization-aware training uses: `min..max`, moved so that 0 is on it.
/// The bounds are scalars, or have an entry for each cell of the last axis.
pub fn fake_quant(
    g: &Graph,
    x: Value,
    min: Value,
    max: Value,
    bits: usize,
    narrow: bool,
) -> Result<Value> {
    ensure!((2..=16).contains(&bits), "{bits} bits are not from 2 to 16");
    let (low, high, shift) = (i64::from(narrow), (1 << bits) - 1, 1 << (bits - 1));
    let scale = g.div(g.sub(max, min)?, high - low)?;
    let zero = g.op(Unary::RoundAway, &[g.clamp(g.sub(low, g.div(min, scale)?)?, low, high)?])?;
    // LiteRT has integer kernels for weights of up to 8 bits, and for activations of exactly 8.
    let has_kernels =
        if g.as_constant(x).is_some() { bits <= 8 } else { bits == 8 && g.rank(scale) == 0 };
    if let Some(scales) = g.known(scale).filter(|_| has_kernels && g.dtype(x) == DType::F32)
        && scales
            .to_f64s()
            .iter()
            .all(|&scale| scale >= f32::MIN_POSITIVE.into() && scale.is_finite())
        && let Some(zeros) = g.known(g.convert(g.sub(zero, shift)?, DType::I32)?)
    {
        let flat = |all: Tensor| all.reshaped(&[all.len()]).into();
        let granularity = match g.rank(scale) {
            0 => Granularity::Tensor,
            _ => Granularity::Axis(g.rank(x).saturating_sub(1)),
        };
        let grid = Quantization::new(DType::I8, granularity, flat(scales), flat(zeros));
        let grid = Arc::new(Quantization { range: (low - shift, high - shift), ..grid });
        return g.op(Op::Dequantize(grid.clone()), &[g.op(Op::Quantize(grid), &[x])?]);
    }
    // Bounds that are both 0 give 0, as they do before training has set them.
    let is_unset = g.eq(scale, 0)?;
    let (zero, inverse) = (g.select(is_unset, 0, zero)?, g.select(is_unset, 0, g.div(1, scale)?)?);
    let steps = g.floor(g.add(g.mul(x, inverse)?, 0.5)?)?;
    g.mul(g.clamp(steps, g.sub(low, zero)?, g.sub(high, zero)?)?, scale)
}
