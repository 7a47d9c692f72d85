//! Convolutions, pools, matrix products, resizes and Fourier transforms.

use super::call::{Call, counts};
use crate::compose::layers::transposed_conv;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::graph::Value;
use crate::op::{FftKind, Op, Padding, Reduction, ResizeKind, Sampling, Window};
use crate::tensor::Dim;
use crate::tflite::{Code, schema};

pub(super) fn lift(c: &Call) -> Result<Option<Value>> {
    let g = c.g;
    Ok(Some(match c.code() {
        Code::Conv2d => {
            let o: schema::Conv2DOptions = c.options();
            let window = window(
                o.padding,
                [o.stride_h, o.stride_w],
                [o.dilation_h_factor, o.dilation_w_factor],
            )?;
            g.op(Op::Conv2d(window), &operands(c, [0, 1, 2], 0)?)?
        }
        Code::DepthwiseConv2d => {
            let o: schema::DepthwiseConv2DOptions = c.options();
            let window = window(
                o.padding,
                [o.stride_h, o.stride_w],
                [o.dilation_h_factor, o.dilation_w_factor],
            )?;
            g.op(Op::DepthwiseConv2d(window), &operands(c, [0, 1, 2], 3)?)?
        }
        Code::Conv3d => g.op(Op::Conv3d(volume_window(c)?), &operands(c, [0, 1, 2], 4)?)?,
        Code::TransposeConv => {
            let o: schema::TransposeConvOptions = c.options();
            let Window { stride, padding, .. } =
                window(o.padding, [o.stride_h, o.stride_w], [1, 1])?;
            let [_, height, width, _] = sizes(c, 0)?;
            g.op(
                Op::TransposeConv2d { stride, padding, size: [height, width] },
                &operands(c, [2, 1, 3], 0)?,
            )?
        }
        Code::Conv3dTranspose => transposed_volume(c)?,
        Code::FullyConnected => dense(c)?,
        Code::BatchMatmul => {
            let schema::BatchMatMulOptions { adj_x, adj_y, .. } = c.options();
            let (a, b) = (c.input(0)?, c.weights(1, 0)?);
            let rank = g.rank(a).max(g.rank(b));
            g.op(
                Op::BatchMatMul { transpose_a: adj_x, transpose_b: adj_y },
                &[g.with_rank(a, rank)?, g.with_rank(b, rank)?],
            )?
        }
        Code::MaxPool2d => pool(c, Reduction::Max, c.input(0)?)?,
        Code::AveragePool2d => pool(c, Reduction::Mean, c.input(0)?)?,
        Code::L2Pool2d => g.sqrt(pool(c, Reduction::Mean, g.square(c.input(0)?)?)?)?,
        Code::ResizeBilinear => {
            let o: schema::ResizeBilinearOptions = c.options();
            resize(c, ResizeKind::Bilinear, o.align_corners, o.half_pixel_centers)?
        }
        Code::ResizeNearestNeighbor => {
            let o: schema::ResizeNearestNeighborOptions = c.options();
            resize(c, ResizeKind::Nearest, o.align_corners, o.half_pixel_centers)?
        }
        Code::Rfft2d => {
            let (x, lengths) = (c.input(0)?, c.counts(1)?);
            let first = g
                .rank(x)
                .checked_sub(lengths.len())
                .ok_or_else(|| invalid!("the rank is too low"))?;
            let zero = g.scalar(g.dtype(x), 0.0);
            let fitted = (first..).zip(&lengths).try_fold(x, |x, (axis, length)| {
                g.pad_axis(x, zero, axis, 0, Dim::from(length) - g.dim(x, axis)?)
            })?;
            g.op(Op::Fft { kind: FftKind::RealForward, lengths }, &[fitted])?
        }
        _ => return Ok(None),
    }))
}

fn window<const AXES: usize>(
    padding: schema::Padding,
    stride: [i32; AXES],
    dilation: [i32; AXES],
) -> Result<Window<AXES>> {
    let padding = if padding == schema::Padding::Same { Padding::Same } else { Padding::Valid };
    Ok(Window { stride: counts(stride)?, dilation: counts(dilation)?, padding })
}

fn volume_window(c: &Call) -> Result<Window<3>> {
    let o: schema::Conv3DOptions = c.options();
    window(
        o.padding,
        [o.stride_d, o.stride_h, o.stride_w],
        [o.dilation_d_factor, o.dilation_h_factor, o.dilation_w_factor],
    )
}

fn sizes<const N: usize>(c: &Call, at: usize) -> Result<[Dim; N]> {
    c.sizes(at)?.try_into().map_err(|_| invalid!("input {at} must hold {N} sizes"))
}

/// The data, weights and bias at these positions. A bias that is left out is zeros.
fn operands(c: &Call, [data, weights, bias]: [usize; 3], output_axis: usize) -> Result<[Value; 3]> {
    let (g, x, weights) = (c.g, c.input(data)?, c.weights(weights, data)?);
    let channels = [g.dim(weights, output_axis)?.clone()];
    let bias = if c.has(bias) {
        g.reshape(c.input(bias)?, &channels)?
    } else {
        g.filled(g.dtype(x), &channels, 0.0)?
    };
    // Integers with no scale are no bias: their kernel would add them to its accumulators.
    ensure!(g.dtype(bias).is_float() == g.dtype(x).is_float(), "the bias has no scale");
    Ok([x, weights, g.convert(bias, g.dtype(x))?])
}

fn dense(c: &Call) -> Result<Value> {
    let (g, options) = (c.g, c.options::<schema::FullyConnectedOptions>());
    if options.weights_format != 0 {
        return Err(unsupported!("shuffled weights are not read"));
    }
    let [mut x, weights, bias] = operands(c, [0, 1, 2], 0)?;
    if !options.keep_num_dims {
        let depth = g.dim(weights, 1)?;
        x = g.reshape(x, [&g.ty(x).elements().floor_div(depth), depth])?;
    }
    g.op(Op::FullyConnected, &[x, weights, bias])
}

fn pool(c: &Call, reduction: Reduction, x: Value) -> Result<Value> {
    let o: schema::Pool2DOptions = c.options();
    let Window { stride, padding, .. } = window(o.padding, [o.stride_h, o.stride_w], [1, 1])?;
    c.g.op(
        Op::Pool2d { reduction, size: counts([o.filter_height, o.filter_width])?, stride, padding },
        &[x],
    )
}

fn resize(c: &Call, kind: ResizeKind, align_corners: bool, half_pixel: bool) -> Result<Value> {
    let sampling = match (align_corners, half_pixel) {
        (false, false) => Sampling::Asymmetric,
        (true, false) => Sampling::AlignCorners,
        (false, true) => Sampling::HalfPixel,
        (true, true) => return Err(unsupported!("it both aligns corners and centres pixels")),
    };
    c.g.op(Op::Resize { kind, sampling, size: sizes(c, 1)? }, &[c.input(0)?])
}

/// The filter is `[depth, height, width, out, in]`.
fn transposed_volume(c: &Call) -> Result<Value> {
    let (g, result, [x, filter, bias]) = (c.g, sizes::<5>(c, 0)?, operands(c, [2, 1, 3], 3)?);
    let forward = volume_window(c)?.axes(&result[1..4], g.shape(filter));
    g.add(transposed_conv(g, x, filter, &forward, &result[1..4], &result[4])?, bias)
}
