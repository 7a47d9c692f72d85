//! Integer inputs and outputs in place of float ones.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::roundings::source_grid;
use crate::error::{Error, Result};
use crate::graph::{Function, Graph, Value};
use crate::op::{Grid, Op, Quantization};
use crate::options::IoType;
use crate::tensor::DType;

/// Each float input takes the grid that it is quantized to, and each float output the one it comes from.
pub fn make_integer(function: &mut Function, io_type: IoType) -> Result<()> {
    let storage = if io_type == IoType::Uint8 { DType::U8 } else { DType::I8 };
    let Function { inputs, outputs, graph, .. } = function;
    let stored = |grid: Option<Grid>, name: &str| match grid.filter(|grid| grid.storage.bits() == 8)
    {
        Some(grid) => Ok(Arc::new(Quantization::from(grid.stored_as(storage)))),
        None => Err(Error::Usage(format!(
            "--io-type: {name} is not quantized to 8 bits; that takes --quantize int8 and a float32 interface, or a program that quantizes it"
        ))),
    };
    graph.rebuild(|g, old| {
        let (body, targets) = (old.body(), target_grids(old));
        let (mut params, mut arguments) = (Vec::new(), Vec::new());
        for (&param, name) in body.params.iter().zip(&*inputs) {
            let (ty, is_float) = (old.ty(param), old.dtype(param).is_float());
            let new = g.parameter(if is_float { ty.with_dtype(storage) } else { ty.clone() })?;
            let unused = Grid { storage, scale: 1.0, zero_point: 0 };
            let grid = targets.get(&param).copied().or((old.uses(param) == 0).then_some(unused));
            params.push(new);
            arguments.push(match is_float {
                true => g.convert(g.op(Op::Dequantize(stored(grid, name)?), &[new])?, ty.dtype)?,
                false => new,
            });
        }
        let quantize = |(y, name): (Value, &String)| match g.dtype(y).is_float() {
            true => g.op(
                Op::Quantize(stored(source_grid(g, y).and_then(|grid| grid.grid()), name)?),
                &[y],
            ),
            false => Ok(y),
        };
        let results = g.inline_with(old, body, &arguments, |_, _| Ok(None))?;
        Ok((params, results.into_iter().zip(&*outputs).map(quantize).collect::<Result<_>>()?))
    })
}

/// The first grid that each value is quantized to, at once or after it is moved about.
fn target_grids(g: &Graph) -> FxHashMap<Value, Grid> {
    let mut targets = FxHashMap::default();
    for node in g.nodes(g.body()).rev() {
        let grid = match &node.op {
            Op::Quantize(grid) => grid.grid(),
            op => op.moved_operands().and_then(|_| targets.get(&node.output()).copied()),
        };
        targets.extend(node.inputs.first().copied().zip(grid));
    }
    targets
}
