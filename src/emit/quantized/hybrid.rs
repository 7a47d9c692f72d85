//! Operators that read quantized weights as they are stored, and give floats.

use half::f16;

use super::add_constant;
use super::layers::{channel_axis, kernel_weights};
use crate::error::Result;
use crate::graph::{Node, Value};
use crate::op::{self, Granularity, Op};
use crate::quantize::BLOCK;
use crate::tensor::{self, Constant, DType};
use crate::tflite::schema::FullyConnectedOptions;
use crate::tflite::{Code, Operator, Quantization};

impl super::Scope<'_> {
    /// Lets the operator just emitted for `node` do without the `DEQUANTIZE` of its weights, if it can.
    pub fn use_stored_weights(&mut self, node: &Node) -> Result<()> {
        let g = self.g;
        let (code, position) = match node.op {
            Op::FullyConnected => (Code::FullyConnected, 1),
            Op::Conv2d(_) => (Code::Conv2d, 1),
            Op::DepthwiseConv2d(_) => (Code::DepthwiseConv2d, 1),
            Op::Take { axis: 0, batch_axes: 0 } if g.ty(node.inputs[1]).rank() == 1 => {
                (Code::EmbeddingLookup, 0)
            }
            _ => return Ok(()),
        };
        let weights = node.inputs[position];
        let Some((Op::Dequantize(grid), &[stored])) = g.def(weights) else { return Ok(()) };
        let Some(data) = g.as_constant(stored) else { return Ok(()) };
        let is_lookup = code == Code::EmbeddingLookup;
        let fits = match grid.granularity {
            Granularity::Tensor => !is_lookup || grid.storage == DType::I4,
            Granularity::Axis(axis) => axis == channel_axis(code),
            Granularity::Blocks(size) => {
                let has_kernel = size.is_multiple_of(BLOCK) && data.shape().len() == 2;
                has_kernel && grid.hybrid && grid.storage == DType::I4
            }
        };
        let is_wanted = match is_lookup {
            true => data.shape().len() > 1 && g.dtype(node.inputs[1]) == DType::I32,
            false => grid.hybrid,
        };
        let is_narrow = matches!(grid.storage, DType::I4 | DType::I8);
        if !(fits && is_wanted && is_narrow && grid.is_symmetric()) {
            return Ok(());
        }
        let Some(stored) = self.stored_weights(weights, data, grid)? else { return Ok(()) };
        let stored = kernel_weights(&mut self.graph, stored, code)?;
        let Some(operator) = self.graph.operators.last_mut() else { return Ok(()) };
        operator.inputs[position] = Some(stored);
        use_hybrid_kernel(operator, code);
        Ok(())
    }

    /// One tensor for all operators, since the scales of a large table are large too.
    fn stored_weights(
        &mut self,
        weights: Value,
        data: &Constant,
        grid: &op::Quantization,
    ) -> Result<Option<usize>> {
        if let Some(&stored) = self.stored_weights.get(&weights) {
            return Ok(Some(stored));
        }
        let quantization = match grid.granularity {
            Granularity::Blocks(block_size) => {
                let scales = grid.scales.load()?;
                let narrow = |&scale: &f32| f16::from_f32(scale).max(f16::MIN_POSITIVE_SUBNORMAL);
                let halves: Vec<f16> = scales.values().iter().map(narrow).collect();
                if halves.iter().any(|half| half.is_infinite()) {
                    return Ok(None);
                }
                let shape = [data.shape()[0], data.shape()[1] / block_size];
                let scales = self.constant(tensor::Tensor::new(&shape, halves));
                Quantization::Blockwise { scales, zero_points: None, block_size, axis: 0 }
            }
            _ => super::parameters(grid)?,
        };
        let stored = add_constant(&mut self.graph, data.clone(), quantization);
        self.stored_weights.insert(weights, stored);
        Ok(Some(stored))
    }
}

fn use_hybrid_kernel(operator: &mut Operator, code: Code) {
    if code == Code::EmbeddingLookup {
        operator.operation = code.into();
        operator.inputs.swap(0, 1);
    } else if let Some(options) = operator.operation.options_mut::<FullyConnectedOptions>() {
        options.asymmetric_quantize_inputs = true;
    }
}
