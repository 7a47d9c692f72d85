//! Computes one op on tensors: for folding, for weights as they are written, and for the evaluator.
//!
//! Large ops run in parallel, in pieces that depend on the shapes alone, so a result is the same on any
//! number of threads. An index that breaks its op's precondition is clamped.

mod along_axes;
mod convolution;
mod elementwise;
mod fourier;
mod indexing;
mod matmul;
mod movement;
mod number;
mod pieces;
mod quantization;
mod resize;
mod scalar;
mod view;
mod window;

use itertools::Itertools;

pub(crate) use indexing::{scatter_targets, take};
pub(crate) use view::positions;
pub(crate) use window::Slide;

use crate::error::{Result, invalid};
use crate::op::{Op, Window};
use crate::tensor::{DType, Dim, Tensor, Type};

/// The results of an op that has no regions, effects or symbolic sizes, and is not `Opaque` or `Bind`.
pub fn run(op: &Op, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let types = operands.iter().map(Tensor::ty).collect_vec();
    let results = op.infer(&types.iter().collect_vec(), &[])?;
    let (Some(first), true) = (results.first(), op.is_static()) else { return Err(refusal(op)) };
    let shape = first.sizes().ok_or_else(|| refusal(op))?;
    match (op, operands) {
        (Op::Opaque(_) | Op::ReadVariable { .. }, _) => Err(refusal(op)),
        _ if shape.contains(&0) => {
            Ok(results.iter().map(|ty| Tensor::from_i64s(ty.dtype, &shape, [])).collect())
        }
        (Op::TopK(_), [x]) => Ok(along_axes::top_k(x, &shape).into()),
        _ => Ok(vec![filled(op, operands, first.dtype, &shape)?]),
    }
}

/// Like [`run`], for an op that has one result.
pub fn run_one(op: &Op, operands: &[Tensor]) -> Result<Tensor> {
    run(op, operands)?.into_iter().exactly_one().map_err(|_| refusal(op))
}

fn refusal(op: &Op) -> crate::Error {
    invalid!("this {} cannot be computed from its operands alone", op.name())
}

/// The one result, which is not empty. Operands may be.
fn filled(op: &Op, operands: &[Tensor], dtype: DType, shape: &[usize]) -> Result<Tensor> {
    Ok(match (op, operands) {
        (Op::Unary(unary), [x]) => elementwise::unary(*unary, x, dtype),
        (Op::Binary(binary), [a, b]) => elementwise::binary(*binary, a, b, dtype, shape),
        (&Op::Compare { comparison, total_order }, [a, b]) => {
            elementwise::compare(comparison, total_order, a, b, shape)
        }
        (Op::Select, [condition, a, b]) => elementwise::select(condition, a, b, shape),
        (Op::Convert(_), [x]) => elementwise::convert(x, dtype),
        (Op::Bitcast(_) | Op::Reshape(_), [x]) => {
            Tensor::from_bytes(dtype, shape, x.bytes().clone())?
        }
        (Op::Quantize(grid), [x]) => quantization::quantize(grid, x)?,
        (Op::Dequantize(grid), [x]) => quantization::dequantize(grid, x)?,

        (Op::Transpose(permutation), [x]) => x.transposed(permutation),
        (Op::Broadcast(_), [x]) => movement::broadcast(x, shape),
        (Op::Slice(spans), [x]) => movement::slice(x, spans, shape),
        (Op::Concat { axis }, _) => movement::concat(operands, *axis, dtype, shape),
        (Op::Pad(amounts), [x, fill]) => movement::pad(x, fill, amounts, shape),
        (Op::MirrorPad { amounts, repeat_edge }, [x]) => {
            movement::mirror_pad(x, amounts, *repeat_edge)
        }
        (Op::Reverse(axes), [x]) => movement::reverse(x, axes),
        (Op::Iota(_), []) => Tensor::from_i64s(dtype, shape, 0..shape[0] as i64),
        (Op::DynamicSlice(_), [x, starts]) => movement::dynamic_slice(x, starts, shape),
        (Op::DynamicUpdateSlice, [x, update, starts]) => movement::update_slice(x, update, starts),
        (Op::SpaceToDepth(block), [x]) => movement::space_to_depth(x, *block, shape),
        (Op::DepthToSpace(block), [x]) => movement::depth_to_space(x, *block, shape),
        (Op::Gather { axes, sizes }, [x, indices]) => {
            indexing::gather(x, indices, axes, &sizes.iter().map(size).collect_vec())?
        }
        (&Op::Take { axis, batch_axes }, [x, indices]) => {
            indexing::take_batched(x, indices, axis, batch_axes, shape)?
        }
        (Op::GatherNd, [x, indices]) => indexing::gather_nd(x, indices, shape)?,
        (Op::ScatterNd(_), [indices, updates]) => indexing::scatter_nd(indices, updates, shape),

        (Op::Reduce { reduction, axes }, [x]) => along_axes::reduce(*reduction, x, axes, shape)?,
        (&Op::ArgExtreme { axis, greatest }, [x]) => {
            along_axes::arg_extreme(x, axis, greatest, shape)
        }
        (&Op::Scan { reduction, axis, reverse, exclusive }, [x]) => {
            along_axes::scan(reduction, x, axis, reverse, exclusive)
        }
        (Op::Softmax { axis }, [x]) => along_axes::softmax(x, *axis),
        (Op::Fft { kind, lengths }, [x]) => fourier::transform(*kind, lengths, x, shape),
        (&Op::Resize { kind, sampling, .. }, [x]) => resize::resize(kind, sampling, x, shape),
        (Op::Pool { reduction, window }, [x]) => window::pool(*reduction, x, window, shape),
        (&Op::Pool2d { reduction, size, stride, padding }, [x]) => {
            let window = Window { stride: [1, stride[0], stride[1], 1], ..Window::dense(padding) };
            let axes =
                window.axes(&x.ty().shape, &Type::new(dtype, [1, size[0], size[1], 1]).shape);
            window::pool(reduction, x, &axes, shape)
        }

        (Op::Dot(axes), [a, b]) => matmul::dot(axes, a, b, shape)?,
        (&Op::BatchMatMul { transpose_a, transpose_b }, [a, b]) => {
            matmul::batched(a, transpose_a, b, transpose_b, shape)
        }
        (Op::Conv { window, batch_groups }, [x, filter]) => {
            convolution::convolve(x, filter, window, *batch_groups, shape)
        }
        (_, [x, weights, bias]) => {
            let product = match op {
                Op::FullyConnected => matmul::dense(x, weights, shape),
                Op::Conv2d(window) => convolution::windowed(x, weights, window, shape),
                Op::DepthwiseConv2d(window) => convolution::depthwise(x, weights, window, shape),
                Op::Conv3d(window) => convolution::volumetric(x, weights, window, shape),
                &Op::TransposeConv2d { stride, padding, .. } => {
                    convolution::transposed(x, weights, stride, padding, shape)
                }
                _ => return Err(refusal(op)),
            };
            elementwise::binary(crate::op::Binary::Add, &product, bias, dtype, shape)
        }
        _ => return Err(refusal(op)),
    })
}

/// A size that `run` has found fixed and the shape rules not negative.
fn size(dim: &Dim) -> usize {
    dim.size().unwrap_or(0)
}

fn product(sizes: &[usize]) -> usize {
    sizes.iter().product()
}

/// The number of cells before `axis`, along it, and after it.
fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [product(&shape[..axis]), shape[axis], product(&shape[axis + 1..])]
}

fn with_size(shape: &[usize], axis: usize, size: usize) -> Vec<usize> {
    let mut shape = shape.to_vec();
    shape[axis] = size;
    shape
}
