//! Integer convolutions and dense layers.

use itertools::Itertools;

use super::add_constant;
use super::operands::{Operands, grid_of};
use crate::error::Result;
use crate::op::Grid;
use crate::tensor::{self, Constant, DType};
use crate::tflite::schema::FullyConnectedOptions;
use crate::tflite::{Code, Operator, Quantization, Subgraph};

/// XNNPACK fails the whole model if a sum is to be scaled by this much.
const LARGEST_MULTIPLIER: f32 = 256.0;

/// The axis of the weights that runs over the outputs.
pub(super) fn channel_axis(code: Code) -> usize {
    if code == Code::DepthwiseConv2d { 3 } else { 0 }
}

/// The weights in a form that the kernel takes: convolutions want `I8` with a scale per channel.
pub(super) fn kernel_weights(graph: &mut Subgraph, weights: usize, code: Code) -> Result<usize> {
    let tensor = &graph.tensors[weights];
    let (Some(data), Some(Quantization::Affine { scales, .. })) =
        (&tensor.data, &tensor.quantization)
    else {
        return Ok(weights);
    };
    let (shape, axis) = (data.shape(), channel_axis(code));
    let is_matrix = matches!(code, Code::FullyConnected | Code::EmbeddingLookup);
    let fills_bytes = is_matrix && shape.last().is_some_and(|size| size.is_multiple_of(2));
    let widens = data.dtype() == DType::I4 && !fills_bytes;
    if !widens && (is_matrix || scales.len() == shape[axis]) {
        return Ok(weights);
    }
    let scales = scales.iter().copied().cycle().take(shape[axis]).collect();
    let quantization = Quantization::Affine { scales, zero_points: vec![0; shape[axis]], axis };
    let data = match widens {
        true => Constant::derived(DType::I8, shape, "widen", vec![data.clone()], |narrow| {
            tensor::Tensor::from_bytes(DType::I8, narrow[0].shape(), narrow[0].bytes().clone())
        })?,
        false => data.clone(),
    };
    Ok(add_constant(graph, data, quantization))
}

/// What an integer layer is made of.
struct Layer {
    input: Grid,
    weights: usize,
    /// Only the `U8` kernels take weights with a zero point.
    unsigned_weights: Option<Grid>,
    bias: tensor::Tensor,
    bias_scales: Vec<f32>,
}

/// The positions of the input and the bias. The weights are at 1.
fn positions(code: Code) -> (usize, usize) {
    if code == Code::TransposeConv { (2, 3) } else { (0, 2) }
}

impl Operands<'_> {
    /// Adds the integer form of a layer, and tells whether it has one.
    pub fn integer_layer(&mut self, operator: &Operator, mut output: Grid) -> Result<bool> {
        let Some(Layer { mut input, weights, unsigned_weights, bias, bias_scales }) =
            self.layer(operator, output)
        else {
            return Ok(false);
        };
        let (mut operator, code) = (operator.clone(), operator.operation.code);
        let (input_at, bias_at) = positions(code);
        operator.inputs[1] = Some(match unsigned_weights {
            Some(grid) => {
                [input, output] = [input, output].map(|grid| grid.stored_as(DType::U8));
                self.on_grid(weights, grid)?
            }
            None => kernel_weights(self.graph, weights, code)?,
        });
        if let Some(x) = &mut operator.inputs[input_at] {
            *x = self.on_grid(*x, input)?;
        }
        let count = if unsigned_weights.is_some() { 1 } else { bias.len() };
        let count = if code == Code::FullyConnected { bias_scales.len() } else { count };
        let scales = bias_scales.into_iter().cycle().take(count).collect();
        let quantization = Quantization::Affine { scales, zero_points: vec![0; count], axis: 0 };
        // Without a 64-bit bias, the 16-bit kernel sums in 32 bits and overflows.
        if operator.inputs[bias_at].is_some() || input.storage == DType::I16 {
            operator.inputs[bias_at] = Some(add_constant(self.graph, bias.into(), quantization));
        }
        if let Some(options) = operator.operation.options_mut::<FullyConnectedOptions>() {
            options.asymmetric_quantize_inputs = false;
        }
        self.push_integer(operator, output);
        Ok(true)
    }

    fn layer(&self, operator: &Operator, output: Grid) -> Option<Layer> {
        let code = operator.operation.code;
        let (input_at, bias_at) = positions(code);
        let input = self.grid(operator.inputs[input_at]?)?;
        let weights = operator.inputs[1].map(|real| *self.sources.get(&real).unwrap_or(&real))?;
        let tensor = &self.graph.tensors[weights];
        let (data, Quantization::Affine { scales, zero_points, axis }) =
            (tensor.data.as_ref()?, tensor.quantization.as_ref()?)
        else {
            return None;
        };
        let fits = input.storage == output.storage
            && matches!(data.dtype(), DType::I4 | DType::I8)
            && (scales.len() == 1 || *axis == channel_axis(code));
        fits.then_some(())?;
        let unsigned_weights = match zero_points.iter().all(|&point| point == 0) {
            true => None,
            false => {
                let is_narrow = |grid: &Grid| [grid.storage, input.storage] == [DType::I8; 2];
                Some(grid_of(tensor).filter(is_narrow)?.stored_as(DType::U8))
            }
        };

        let bias_scales = scales.iter().map(|scale| scale * input.scale).collect_vec();
        let bias = match *operator.inputs.get(bias_at)? {
            Some(bias) => self.reals(bias)?,
            None => vec![0.0; data.shape()[channel_axis(code)]],
        };
        let (dtype, most) = match input.storage {
            DType::I16 => (DType::I64, 2f64.powi(46)),
            _ => (DType::I32, 1.5 * 2f64.powi(30)),
        };
        let stored = bias.iter().zip(bias_scales.iter().cycle()).map(|(&real, &scale)| {
            let (real, step) = (f64::from(real), f64::from(scale));
            let stored = (real / step).round();
            let multiplier = scale / output.scale;
            let is_close = (stored * step - real).abs() <= 0.5 * f64::from(output.scale);
            (stored.abs() < most && is_close && multiplier < LARGEST_MULTIPLIER).then_some(stored)
        });
        let stored = stored.collect::<Option<Vec<_>>>()?;
        let bias = tensor::Tensor::from_f64s(dtype, &[bias.len()], stored);
        Some(Layer { input, weights, unsigned_weights, bias, bias_scales })
    }
}
