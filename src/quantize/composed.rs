//! Quantization that a program spells as float arithmetic.
//!
//! `QUANTIZE` does not round halves as such arithmetic does, so it is only put around a layer that
//! multiplies integers: there the program is a quantized one, and held to a step.

use std::sync::Arc;

use super::constants::quantized;
use super::roundings::rounded;
use crate::graph::{Graph, Node, Value};
use crate::op::{Binary, Granularity, Grid, Op, Quantization, Unary};
use crate::tensor::{Constant, DType, Tensor};

/// How many ops may stand between a layer and the arithmetic that belongs to it.
const MOST_STEPS: usize = 6;

fn is_byte(dtype: DType) -> bool {
    matches!(dtype, DType::I8 | DType::U8)
}

/// `(x, number)` if `value` is `binary(x, number)`, else `value` with the number that changes nothing.
fn peel(g: &Graph, value: Value, binary: Binary, neutral: f64) -> (Value, f64) {
    g.as_binary_with_number(value, binary).unwrap_or((value, neutral))
}

/// `x` and a factor, if `value` is `x` times or over a number.
fn peel_factor(g: &Graph, value: Value) -> (Value, f64) {
    let quotient = g.as_binary_with_number(value, Binary::Div).map(|(x, by)| (x, 1.0 / by));
    quotient.unwrap_or_else(|| peel(g, value, Binary::Mul, 1.0))
}

/// The real input and the grid, if `stored` is `convert(clamp(round(x / scale) + zero_point))`.
fn as_quantizer(g: &Graph, stored: Value) -> Option<(Value, Quantization)> {
    let (storage, x) = match g.def(stored)? {
        (Op::Quantize(grid), &[x]) => return Some((x, Quantization::clone(grid))),
        (&Op::Convert(to), &[x]) if is_byte(to) && g.dtype(x) == DType::F32 => (to, x),
        _ => return None,
    };
    let (x, outer_high) = peel(g, x, Binary::Min, f64::INFINITY);
    let (x, low) = peel(g, x, Binary::Max, f64::NEG_INFINITY);
    let (x, high) = peel(g, x, Binary::Min, outer_high);
    let (x, after) = peel(g, x, Binary::Add, 0.0);
    let x = g.as_unary(x, Unary::Round).or_else(|| g.as_unary(x, Unary::RoundAway))?;
    let (x, before) = peel(g, x, Binary::Add, 0.0);
    let (x, factor) = peel_factor(g, x);
    let grid = Grid { storage, scale: (1.0 / factor) as f32, zero_point: (before + after) as i64 };
    let whole = grid.range();
    let range = (whole.0.max(low as i64), whole.1.min(high.min(outer_high) as i64));
    let is_whole = |number: f64| number.is_infinite() || number.fract() == 0.0;
    let is_sound = grid.scale.is_normal()
        && grid.scale > 0.0
        && [before, after, low, high, outer_high].into_iter().all(is_whole)
        && (range.0..=range.1).contains(&grid.zero_point);
    is_sound.then(|| (x, Quantization { range, ..grid.into() }))
}

/// The chain of transposes and reshapes that ends in `value`, outermost first, and where it starts.
fn moves(g: &Graph, mut value: Value) -> (Vec<&Op>, Value) {
    let mut ops = Vec::new();
    while let Some((op @ (Op::Transpose(_) | Op::Reshape(_)), &[x])) = g.def(value)
        && ops.len() < MOST_STEPS
    {
        ops.push(op);
        value = x;
    }
    (ops, value)
}

fn replay(g: &Graph, ops: &[&Op], x: Value) -> Option<Value> {
    ops.iter().rev().try_fold(x, |x, &op| g.op(op.clone(), &[x]).ok())
}

/// The `I8` constant that float weights were converted from.
fn integer_weights(g: &Graph, weights: Value) -> Option<Constant> {
    if let Some((Op::Convert(_), &[stored])) = g.def(weights) {
        return g.as_constant(stored).filter(|data| data.dtype() == DType::I8).cloned();
    }
    let grid = Grid { storage: DType::I8, scale: 1.0, zero_point: 0 };
    let data = g.as_constant(weights)?;
    let is_stored = |&real: &f32| grid.real(grid.store(real)) == real;
    data.load().ok()?.values().iter().all(is_stored).then_some(())?;
    quantized(data.clone(), &grid.into()).ok()
}

/// The positive elements of a constant, and the one axis that they vary along.
fn scales_along(g: &Graph, constant: Value) -> Option<(Vec<f32>, Option<usize>)> {
    let data = g.as_constant(constant).filter(|data| data.dtype() == DType::F32)?;
    let mut axes = (0..data.shape().len()).filter(|&axis| data.shape()[axis] != 1);
    let axis = axes.next();
    axes.next().is_none().then_some(())?;
    let scales = data.load().ok()?.values::<f32>().into_owned();
    scales.iter().all(|&scale| scale > 0.0 && scale.is_normal()).then_some((scales, axis))
}

fn dequantize_constant(
    g: &Graph,
    data: Constant,
    scales: Vec<f32>,
    axis: Option<usize>,
) -> Option<Value> {
    let granularity = axis.map_or(Granularity::Tensor, Granularity::Axis);
    let zero_points = Constant::splat(&Tensor::new(&[], vec![0i32]), &[scales.len()]).ok()?;
    let scales = Tensor::new(&[scales.len()], scales).into();
    let grid = Quantization::new(DType::I8, granularity, scales, zero_points);
    g.op(Op::Dequantize(Arc::new(grid)), &[g.constant(data)]).ok()
}

/// `convert(weights) * scales` as a `DEQUANTIZE`, which delegates take for a constant.
pub fn scaled_weights(g: &Graph, node: &Node) -> Option<Value> {
    g.find_in_binary(node.output(), Binary::Mul, |weights, scales| {
        g.producer(weights).filter(|_| g.ty(weights) == g.ty(node.output()))?;
        let (scales, axis) = scales_along(g, scales)?;
        dequantize_constant(g, integer_weights(g, weights)?, scales, axis)
    })
}

/// `(layer(q, weights) - layer(zero_point, weights)) * scales`, where `q` is a quantizer's result.
pub fn layer(g: &Graph, node: &Node) -> Option<Value> {
    g.find_in_binary(node.output(), Binary::Mul, |sums, scales| {
        (g.ty(sums) == g.ty(node.output()) && g.as_constant(scales).is_some()).then_some(())?;
        let (products, offset) = g.as_binary(sums, Binary::Sub).unzip();
        let (after, product) = moves(g, products.unwrap_or(sums));
        let (op @ (Op::Conv { .. } | Op::Dot(_)), &[input, weights]) = g.def(product)? else {
            return None;
        };
        let (before, shifted) = moves(g, input);
        let (widened, subtracted) = peel(g, shifted, Binary::Sub, 0.0);
        let (Op::Convert(DType::F32), &[stored]) = g.def(widened)? else { return None };
        let (x, grid) = as_quantizer(g, stored)?;
        let Grid { scale, zero_point, .. } = grid.grid()?;
        let left = zero_point as f64 - subtracted;
        let is_centred = match offset {
            None => left == 0.0,
            Some(offset) => {
                let level = g.filled(DType::F32, g.shape(input), left).ok()?;
                let expected = replay(g, &after, g.op(op.clone(), &[level, weights]).ok()?)?;
                are_equal(g, offset, expected)
            }
        };
        is_centred.then_some(())?;

        let (scales, axis) = scales_along(g, scales)?;
        let axis = match axis {
            Some(axis) => Some(weight_axis(g, product, &after, axis)?),
            None => None,
        };
        let scales = scales.iter().map(|both| both / scale).collect();
        let weights = dequantize_constant(g, integer_weights(g, weights)?, scales, axis)?;
        let input = replay(g, &before, rounded(g, x, Arc::new(grid)).ok()?)?;
        replay(g, &after, g.op(op.clone(), &[input, weights]).ok()?)
    })
}

/// Whether two values are the same constant, or the same ops on the same constants.
fn are_equal(g: &Graph, a: Value, b: Value) -> bool {
    let ((a_moves, a), (b_moves, b)) = (moves(g, a), moves(g, b));
    let is_same =
        |a: Value, b: Value| a == b || g.as_number(a).is_some_and(|number| g.is_number(b, number));
    match (g.def(a), g.def(b)) {
        (Some((op, xs)), Some((other, ys))) => {
            (op, a_moves) == (other, b_moves) && xs.iter().zip(ys).all(|(&x, &y)| is_same(x, y))
        }
        _ => g.sub(a, b).ok().and_then(|gap| g.known(gap)).is_some_and(|gap| {
            a_moves == b_moves && gap.to_f64s().into_iter().all(|number| number == 0.0)
        }),
    }
}

/// The axis of the weights that becomes `axis` of the product once it is moved.
fn weight_axis(g: &Graph, product: Value, after: &[&Op], axis: usize) -> Option<usize> {
    let unmoved = |axis: usize, op: &&Op| match op {
        Op::Transpose(order) => Some(order[axis]),
        _ => None,
    };
    let from_end = g.rank(product) - 1 - after.iter().try_fold(axis, unmoved)?;
    match g.def(product)? {
        (Op::Dot(axes), &[_, weights]) => {
            let [_, free, _] = axes.of_operand(1, g.rank(weights));
            free.into_iter().nth_back(from_end)
        }
        _ => (from_end == 0).then_some(0),
    }
}

/// The quantizer after such a layer.
pub fn requantizer(g: &Graph, node: &Node) -> Option<Value> {
    matches!(node.op, Op::Convert(_)).then_some(())?;
    let (x, grid) = as_quantizer(g, node.output())?;
    let earlier = |&value: &Value| match g.def(value)? {
        (Op::Transpose(_) | Op::Reshape(_) | Op::Unary(Unary::Relu), &[x]) => Some(x),
        (Op::Binary(Binary::Add | Binary::Max | Binary::Min), &[x, c] | &[c, x])
            if g.as_constant(c).is_some() =>
        {
            Some(x)
        }
        _ => None,
    };
    let origin = std::iter::successors(Some(x), earlier).take(MOST_STEPS).last()?;
    let (Op::Conv { .. } | Op::Dot(_), operands) = g.def(origin)? else { return None };
    let is_quantized = |&x: &Value| matches!(g.def(moves(g, x).1), Some((Op::Dequantize(_), _)));
    operands.iter().all(is_quantized).then(|| g.op(Op::Quantize(Arc::new(grid)), &[x]).ok())?
}

/// `(convert(q) - zero_point) * scale`, on the grid that `q` was quantized to.
pub fn dequantizer(g: &Graph, node: &Node) -> Option<Value> {
    let (shifted, factor) = peel_factor(g, node.output());
    let (widened, zero_point) = peel(g, shifted, Binary::Sub, 0.0);
    let (Op::Convert(DType::F32), &[stored]) = g.def(widened)? else { return None };
    let (Op::Quantize(quantization), _) = g.def(stored)? else { return None };
    let grid = quantization.grid().filter(|_| shifted != node.output())?;
    let is_same =
        zero_point == grid.zero_point as f64 && (factor as f32 / grid.scale - 1.0).abs() < 1e-6;
    is_same.then(|| g.op(Op::Dequantize(quantization.clone()), &[stored]).ok())?
}
