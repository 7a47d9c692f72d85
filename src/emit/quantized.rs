//! `Quantize` and `Dequantize`. In the file a quantization belongs to a tensor, not to an operator.

use super::scope::Scope;
use crate::error::{Result, unsupported};
use crate::graph::Node;
use crate::op::{self, Granularity};
use crate::tensor::{self, DType, Type};
use crate::tflite::{Code, Quantization, Tensor};

impl Scope<'_> {
    pub fn quantize(&mut self, node: &Node, grid: &op::Quantization) -> Result<()> {
        if !matches!(grid.storage, DType::I8 | DType::U8 | DType::I16)
            || matches!(grid.granularity, Granularity::Blocks(_))
        {
            return Err(unsupported!(
                "LiteRT cannot quantize to {} by {:?}",
                grid.storage,
                grid.granularity
            ));
        }
        let (input, ty) = (self.tensor(node.inputs[0])?, self.g.ty(node.output()));
        let mut stored = self.compute(Code::Quantize, &[input], ty)?;
        self.graph.tensors[stored].quantization = Some(parameters(grid)?);
        // The kernel clamps to the whole type.
        let whole = grid.storage.int_range().unwrap_or_default();
        for (code, bound, own) in
            [(Code::Maximum, grid.range.0, whole.0), (Code::Minimum, grid.range.1, whole.1)]
        {
            if i128::from(bound) != own {
                let bound = self.constant(tensor::Tensor::from_i64s(grid.storage, &[], [bound]));
                let inputs = [self.with_quantization(stored, None), bound];
                stored = self.compute(code, &inputs, ty)?;
            }
        }
        self.bind(node.output(), stored);
        Ok(())
    }

    pub fn dequantize(&mut self, node: &Node, grid: &op::Quantization) -> Result<()> {
        let (input, ty) = (node.inputs[0], self.g.ty(node.output()));
        let refusal = || {
            unsupported!("LiteRT cannot dequantize {} by {:?}", self.g.ty(input), grid.granularity)
        };
        if !matches!(grid.storage, DType::I4 | DType::I8 | DType::U8 | DType::I16) {
            return Err(refusal());
        }
        let quantization = Some(parameters(grid)?);
        let real = match (self.g.as_constant(input), grid.granularity) {
            (None, Granularity::Blocks(_)) => return Err(refusal()),
            (None, _) => {
                let stored = self.any_tensor(input)?;
                if self.g.producer(input).is_none() && self.g.uses(input) == 1 {
                    self.graph.tensors[stored].quantization.clone_from(&quantization);
                }
                let stored = self.with_quantization(stored, quantization);
                self.compute(Code::Dequantize, &[stored], ty)?
            }
            (Some(data), granularity) => {
                // The kernel knows no blocks, but a block is a row of another shape.
                let data = match granularity {
                    Granularity::Blocks(size) => data.reshaped(&[grid.scales.len(), size]),
                    _ => data.clone(),
                };
                let rows = Type::new(DType::F32, data.shape());
                let name = format!("constant#{}", self.graph.tensors.len());
                let stored =
                    self.graph.add_tensor(Tensor { quantization, ..Tensor::constant(name, data) });
                let real = self.compute(Code::Dequantize, &[stored], &rows)?;
                if rows == *ty {
                    real
                } else {
                    self.fresh(ty).inspect(|&shaped| self.reshape(real, shaped))?
                }
            }
        };
        self.bind(node.output(), real);
        Ok(())
    }

    /// A tensor of the same integers that has this quantization, or none.
    pub fn with_quantization(
        &mut self,
        tensor: usize,
        quantization: Option<Quantization>,
    ) -> usize {
        if self.graph.tensors[tensor].quantization == quantization {
            return tensor;
        }
        // CAST is the one copy that no kernel or delegate rescales.
        let copy = self.fresh_like(tensor);
        self.graph.tensors[copy].quantization = quantization;
        self.push(Code::Cast, &[tensor], &[copy]);
        copy
    }
}

fn parameters(grid: &op::Quantization) -> Result<Quantization> {
    let axis = if let Granularity::Axis(axis) = grid.granularity { axis } else { 0 };
    let scales = grid.scales.load()?.values().into_owned();
    Ok(Quantization::Affine { scales, zero_points: grid.zero_points.load()?.to_i64s(), axis })
}
