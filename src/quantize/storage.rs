//! Brings `Quantize` and `Dequantize` to the forms that LiteRT has, and that integer kernels take.

use std::sync::Arc;

use super::constants::{converted, dequantized, quantized};
use super::roundings::{as_rounding, rounded};
use crate::error::Result;
use crate::graph::{Graph, Node, Rule, Value, Values};
use crate::op::{Granularity, Grid, Op, Quantization, Unary};
use crate::optimize::fuse_affine;
use crate::tensor::{Constant, DType, Dim, Tensor};

pub const RULES: &[Rule] = &[
    Rule { name: "move-quantized-as-real", apply: move_quantized_as_real },
    Rule { name: "dequantize-before-moving", apply: dequantize_before_moving },
    Rule { name: "signed-activations", apply: signed_activations },
    Rule { name: "symmetric-weights", apply: symmetric_weights },
    Rule { name: "fuse-scale-into-grid", apply: |g, node| fuse_affine(g, node, scaled_along) },
    Rule { name: "narrow-hybrid-weights", apply: narrow_hybrid_weights },
    Rule { name: "clamp-before-quantizing", apply: clamp_before_quantizing },
    Rule { name: "look-up-rows", apply: look_up_rows },
];

/// For what is left once the rules above are done.
pub const FALLBACKS: &[Rule] = &[Rule { name: "spell-out", apply: spell_out }];

/// The same op, with `change` applied to the operands that it moves.
fn moving(g: &Graph, op: &Op, inputs: &[Value], change: &Op) -> Option<Value> {
    let moved = op.moved_operands()?;
    let operand =
        |(at, &x): (usize, &Value)| if at < moved { g.op(change.clone(), &[x]) } else { Ok(x) };
    g.op(op.clone(), &inputs.iter().enumerate().map(operand).collect::<Result<Values>>().ok()?).ok()
}

/// Data is moved as reals, from which the emitter makes operators whose tensors keep their grid.
fn move_quantized_as_real(g: &Graph, node: &Node) -> Option<Value> {
    node.op.moved_operands()?;
    let (Op::Quantize(grid), _) = g.def(node.inputs[0])? else { return None };
    let is_alike = |&x: &Value| match g.def(x) {
        Some((op, _)) => matches!(op, Op::Quantize(other) if other == grid),
        None => grid.has_whole_range() && g.as_constant(x).is_some(),
    };
    let mut moved = node.inputs.iter().take(node.op.moved_operands()?);
    (grid.granularity == Granularity::Tensor && grid.storage.size() < 4 && moved.all(is_alike))
        .then_some(())?;
    let real = moving(g, &node.op, &node.inputs, &Op::Dequantize(grid.clone()))?;
    g.op(Op::Quantize(grid.clone()), &[real]).ok()
}

fn dequantize_before_moving(g: &Graph, node: &Node) -> Option<Value> {
    let (Op::Dequantize(grid), &[stored]) = (&node.op, &node.inputs[..]) else { return None };
    let (op, inputs) = g.sole_def(stored).filter(|_| grid.grid().is_some() && has_kernel(grid))?;
    // The builder would put a broadcast last again.
    (!matches!(op, Op::Broadcast(_))).then(|| moving(g, op, inputs, &node.op))?
}

/// The same real numbers in `I8`.
fn as_signed_bytes(grid: &Quantization) -> Option<Quantization> {
    let shift = match grid.storage {
        DType::U8 => -128,
        DType::I4 => 0,
        _ => return None,
    };
    let points = grid.zero_points.load().ok()?;
    let shifted = points.to_i64s().into_iter().map(|point| point + shift);
    Some(Quantization {
        storage: DType::I8,
        range: (grid.range.0 + shift, grid.range.1 + shift),
        zero_points: Tensor::from_i64s(DType::I32, points.shape(), shifted).into(),
        ..grid.clone()
    })
}

fn signed_activations(g: &Graph, node: &Node) -> Option<Value> {
    let (x, grid) = as_rounding(g, node.output())?;
    rounded(g, x, Arc::new(as_signed_bytes(grid)?)).ok()
}

/// Most kernels want `I8` weights without a zero point, which some others can be stored as.
fn symmetric_weights(g: &Graph, node: &Node) -> Option<Value> {
    let (Op::Dequantize(grid), &[stored]) = (&node.op, &node.inputs[..]) else { return None };
    let data = g.as_constant(stored)?;
    let (data, grid) = if grid.storage == DType::U8 {
        let signed = as_signed_bytes(grid)?;
        (converted(data.clone(), grid, &signed).ok()?, signed)
    } else {
        (grid.storage == DType::I8 && !grid.is_symmetric()).then_some(())?;
        let zero_points =
            Constant::splat(&Tensor::new(&[], vec![0i32]), grid.scales.shape()).ok()?;
        let centred = Quantization { range: (-127, 127), zero_points, ..Quantization::clone(grid) };
        let moved = converted(data.clone(), grid, &centred).ok()?;
        let reals = |data: &Constant, grid| dequantized(data.clone(), grid).ok()?.load().ok();
        (reals(&moved, &centred)? == reals(data, grid)?).then_some((moved, centred))?
    };
    g.op(Op::Dequantize(Arc::new(grid)), &[g.constant(data)]).ok()
}

/// The builtin dynamic-range kernel gets the sign of products with -128 wrong on x86.
fn narrow_hybrid_weights(g: &Graph, node: &Node) -> Option<Value> {
    let (Op::FullyConnected | Op::Conv2d(_), &[x, weights, bias]) = (&node.op, &node.inputs[..])
    else {
        return None;
    };
    let (Op::Dequantize(grid), &[stored]) = g.def(weights)? else { return None };
    (grid.hybrid && grid.storage == DType::I8 && grid.range.0 < -127 && grid.is_symmetric())
        .then_some(())?;
    let narrow = Quantization { range: (-127, grid.range.1), ..Quantization::clone(grid) };
    let data = converted(g.as_constant(stored)?.clone(), grid, &narrow).ok()?;
    let weights = g.op(Op::Dequantize(Arc::new(narrow)), &[g.constant(data)]).ok()?;
    g.op(node.op.clone(), &[x, weights, bias]).ok()
}

/// Quantized weights times a vector along `axis`, with the same integers but for their signs.
fn scaled_along(g: &Graph, weights: Value, factors: Value, axis: usize) -> Option<Value> {
    let (Op::Dequantize(grid), &[stored]) = g.sole_def(weights)? else { return None };
    let (data, by) = (g.as_constant(stored)?, g.known(factors)?.to_f64s());
    let by_channel = [Granularity::Tensor, Granularity::Axis(axis)].contains(&grid.granularity);
    let keeps_range = grid.range.0 == -grid.range.1 || by.iter().all(|&factor| factor > 0.0);
    (by_channel && keeps_range && grid.is_symmetric()).then_some(())?;
    let scales = grid.scales.load().ok()?.to_f64s();
    let count = data.shape()[axis];
    let scales = scales.iter().cycle().zip(by.iter().cycle()).take(count);
    let scales: Vec<f32> = scales.map(|(scale, factor)| (scale * factor.abs()) as f32).collect();
    scales.iter().all(|scale| scale.is_normal()).then_some(())?;
    let scaled = Quantization {
        granularity: Granularity::Axis(axis),
        scales: Tensor::new(&[count], scales).into(),
        zero_points: Tensor::new(&[count], vec![0i32; count]).into(),
        ..Quantization::clone(grid)
    };
    let reals = g.constant(dequantized(data.clone(), grid).ok()?);
    let reals = g.mul(reals, g.place_axes(factors, &[axis], g.rank(weights)).ok()?).ok()?;
    let data = quantized(g.as_constant(reals)?.clone(), &scaled).ok()?;
    g.op(Op::Dequantize(Arc::new(scaled)), &[g.constant(data)]).ok()
}

/// The kernel clamps to the whole type.
fn clamp_before_quantizing(g: &Graph, node: &Node) -> Option<Value> {
    let (Op::Quantize(narrow), &[mut x]) = (&node.op, &node.inputs[..]) else { return None };
    let grid = narrow.grid().filter(|_| !narrow.has_whole_range() && has_kernel(narrow))?;
    let (low, high) = narrow.range;
    if low > grid.range().0 {
        x = g.max(x, f64::from(grid.real(low))).ok()?;
    }
    if high < grid.range().1 {
        x = g.min(x, f64::from(grid.real(high))).ok()?;
    }
    g.op(Op::Quantize(Arc::new(grid.into())), &[x]).ok()
}

/// `EMBEDDING_LOOKUP`, which dequantizes just the rows that it reads, takes a vector of `I32`.
fn look_up_rows(g: &Graph, node: &Node) -> Option<Value> {
    let (Op::Take { axis: 0, batch_axes: 0 }, &[table, indices]) = (&node.op, &node.inputs[..])
    else {
        return None;
    };
    let (Op::Dequantize(grid), &[stored]) = g.def(table)? else { return None };
    let is_gathered = grid.grid().is_some_and(|Grid { storage, .. }| storage != DType::I4);
    let is_ready = g.rank(indices) == 1 && g.dtype(indices) == DType::I32;
    g.as_constant(stored).filter(|_| !is_gathered && !is_ready)?;
    let flat = g.reshape(g.convert(indices, DType::I32).ok()?, [g.ty(indices).elements()]).ok()?;
    g.reshape(g.take(table, flat, 0).ok()?, g.shape(node.output())).ok()
}

/// Whether `QUANTIZE` and `DEQUANTIZE` take computed values on this grid.
fn has_kernel(grid: &Quantization) -> bool {
    match (grid.storage, grid.granularity) {
        (_, Granularity::Blocks(_)) => false,
        (DType::I8 | DType::U8, _) => true,
        (DType::I16, Granularity::Tensor) => grid.is_symmetric(),
        _ => false,
    }
}

/// Any other grid is float arithmetic.
fn spell_out(g: &Graph, node: &Node) -> Option<Value> {
    let (Op::Quantize(grid) | Op::Dequantize(grid), &[x]) = (&node.op, &node.inputs[..]) else {
        return None;
    };
    let is_quantizer = matches!(node.op, Op::Quantize(_));
    let is_weight = g.as_constant(x).is_some() && grid.storage.size() == 1;
    let is_native = has_kernel(grid) && (!is_quantizer || grid.has_whole_range());
    (!is_native && (is_quantizer || !is_weight))
        .then(|| arithmetic(g, x, grid, is_quantizer).ok())?
}

fn arithmetic(g: &Graph, x: Value, grid: &Quantization, quantizes: bool) -> Result<Value> {
    let (grouped, axes) = match grid.granularity {
        Granularity::Tensor => (x, vec![]),
        Granularity::Axis(axis) => (x, vec![axis]),
        Granularity::Blocks(size) => (g.reshape(x, [grid.scales.len(), size])?, vec![0]),
    };
    let placed = |data: &Constant| {
        let shape: Vec<Dim> = axes.iter().map(|_| data.len().into()).collect();
        let data = g.convert(g.reshape(g.constant(data.clone()), shape)?, DType::F32)?;
        g.place_axes(data, &axes, g.rank(grouped))
    };
    let (scales, zero_points) = (placed(&grid.scales)?, placed(&grid.zero_points)?);
    let result = if quantizes {
        let steps = g.add(g.op(Unary::Round, &[g.div(grouped, scales)?])?, zero_points)?;
        g.convert(g.clamp(steps, grid.range.0 as f64, grid.range.1 as f64)?, grid.storage)?
    } else {
        g.mul(g.sub(g.convert(grouped, DType::F32)?, zero_points)?, scales)?
    };
    g.reshape(result, g.shape(x))
}
