//! Roundings that change nothing, which would stand in the way of fusion.

use std::sync::Arc;

use itertools::Itertools;

use super::constants::dequantized;
use crate::error::Result;
use crate::graph::{Graph, Node, Value};
use crate::op::{Op, Quantization};
use crate::tensor::DType;

/// How many ops are looked at to learn what a value is rounded to.
const MOST_OPS: usize = 64;

pub fn rounded(g: &Graph, x: Value, grid: Arc<Quantization>) -> Result<Value> {
    g.op(Op::Dequantize(grid.clone()), &[g.op(Op::Quantize(grid), &[x])?])
}

/// `x` and the grid, if `value` is `x` quantized and dequantized again.
pub fn as_rounding(g: &Graph, value: Value) -> Option<(Value, &Arc<Quantization>)> {
    let (Op::Dequantize(grid), &[stored]) = g.def(value)? else { return None };
    let (Op::Quantize(same), &[x]) = g.def(stored)? else { return None };
    (grid == same).then_some((x, grid))
}

/// The one grid that a value's elements come from, by way of ops that only move them.
pub fn source_grid(g: &Graph, value: Value) -> Option<&Arc<Quantization>> {
    let (mut pending, mut grids, mut fills) = (vec![value], Vec::new(), Vec::new());
    for _ in 0..MOST_OPS {
        let Some(value) = pending.pop() else { break };
        match g.def(value) {
            None => fills.push(g.as_number(value)? as f32),
            Some((Op::Dequantize(grid), _)) => grids.push(grid),
            Some((op, inputs)) => pending.extend(inputs.iter().take(op.moved_operands()?)),
        }
    }
    let source = grids.into_iter().all_equal_value().ok().filter(|_| pending.is_empty())?;
    let grid = source.grid()?;
    let is_stored = |&fill: &f32| {
        grid.holds(fill) && (source.range.0..=source.range.1).contains(&grid.store(fill))
    };
    fills.iter().all(is_stored).then_some(source)
}

/// Moving elements leaves them on their grid.
pub fn drop_repeated(g: &Graph, node: &Node) -> Option<Value> {
    let (x, grid) = as_rounding(g, node.output())?;
    (source_grid(g, x)? == grid).then_some(x)
}

/// Biases and single numbers become floats, which fusion knows what to do with.
pub fn fold_small(g: &Graph, node: &Node) -> Option<Value> {
    let (Op::Dequantize(grid), &[stored]) = (&node.op, &node.inputs[..]) else { return None };
    let data = g.as_constant(stored)?;
    let is_bias = grid.storage.bits() >= DType::F32.bits();
    (is_bias || data.len() == 1).then(|| Some(g.constant(dequantized(data.clone(), grid).ok()?)))?
}
