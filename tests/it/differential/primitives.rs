//! Steps of arithmetic, data movement and control flow.

use hlo2tflite::Result;
use hlo2tflite::graph::Value;
use hlo2tflite::op::{Binary, Comparison, GatherAxes, Op, Reduction, ScatterAxes, Span, Unary};
use hlo2tflite::tensor::{DType, Dim, Tensor, Type};
use itertools::Itertools;

use super::generator::{Draw, Step, fixed, require};

/// Each with its weight in the draw.
pub const STEPS: &[(usize, Step)] = &[
    (6, unary),
    (12, by_constant),
    (9, binary),
    (3, select),
    (9, transpose),
    (7, reshape),
    (5, slice),
    (3, concat),
    (3, pad),
    (1, mirror_pad),
    (1, reverse),
    (2, broadcast),
    (5, reduce),
    (1, scan),
    (1, take),
    (1, dynamic_slice),
    (1, gather_and_scatter),
    (1, integers),
    (1, ranking),
    (2, repeat_in_loop),
    (1, branch),
];

fn unary(d: &mut Draw, x: Value) -> Result<Value> {
    use Unary::*;
    let g = d.g;
    match d.rng.usize(..8) {
        0 => g.op(d.pick(&[Sqrt, Rsqrt, Log, Log1p]), &[g.add(g.abs(x)?, 0.5)?]),
        1 => g.op(d.pick(&[Exp, Expm1]), &[g.tanh(x)?]),
        _ => g.op(
            d.pick(&[
                Abs, Neg, Neg, Square, Tanh, Logistic, Relu, Relu, Relu6, Sin, Erf, Floor, Sign,
            ]),
            &[x],
        ),
    }
}

fn combine(d: &mut Draw, x: Value, other: Value) -> Result<Value> {
    use Binary::*;
    let (g, binary) = (d.g, d.pick(&[Add, Add, Add, Sub, Sub, Mul, Mul, Mul, Div, Max, Min]));
    let (a, b) = if d.one_in(3) { (other, x) } else { (x, other) };
    let sign = d.pick(&[1.0, -1.0]);
    g.binary(binary, a, if binary == Div { g.mul(g.add(g.abs(b)?, 0.5)?, sign)? } else { b })
}

pub fn by_constant(d: &mut Draw, x: Value) -> Result<Value> {
    let constant = d.constant(d.g.shape(x))?;
    combine(d, x, constant)
}

fn binary(d: &mut Draw, x: Value) -> Result<Value> {
    let other = d.varying(d.g.shape(x))?;
    combine(d, x, other)
}

pub fn comparison(d: &mut Draw) -> Comparison {
    d.pick(&[Comparison::Lt, Comparison::Le, Comparison::Gt, Comparison::Ge])
}

fn select(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, other) = (d.g, d.partner(x)?);
    let mut condition = g.binary(comparison(d), d.partner(x)?, d.partner(x)?)?;
    if d.one_in(3) {
        let logic = d.pick(&[Binary::And, Binary::Or, Binary::Xor]);
        condition = g.binary(logic, g.not(condition)?, g.gt(x, d.number())?)?;
    }
    if d.rng.bool() { g.select(condition, x, other) } else { g.select(condition, other, x) }
}

fn transpose(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, last) = (d.g, d.g.rank(x).saturating_sub(1));
    match d.rng.usize(..5) {
        0 => g.move_axis(x, 1, last),
        1 => g.move_axis(x, last, 1),
        2 => g.move_axis(x, last, last.saturating_sub(1)),
        _ => g.transpose(x, &d.order(g.rank(x))),
    }
}

fn reshape(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, axis) = (d.g, d.axis(x)?);
    let end = d.rng.usize(axis + 1..=g.rank(x));
    let merged: Dim = g.shape(x)[axis..end].iter().product();
    let factors =
        (1..8).filter_map(|n| Some([Dim::from(n), merged.exact_div(&n.into())?])).collect_vec();
    let [a, b] = d.pick(&factors);
    match d.rng.usize(..6) {
        0 => g.expand(x, d.rng.usize(..=g.rank(x))),
        1 => g.reshape(x, g.shape(x).iter().filter(|size| **size != 1)),
        2 => g.regroup(x, axis..end, &[a, b]),
        3 => g.regroup(x, axis..end, &[b, a]),
        _ => g.regroup(x, axis..end, &[merged]),
    }
}

pub fn slice(d: &mut Draw, x: Value) -> Result<Value> {
    d.axes(x)?.into_iter().try_fold(x, |x, axis| {
        let size = d.g.dim(x, axis)?;
        let (start, cut) = (d.rng.i64(0..3), d.rng.i64(0..2));
        let span = match d.rng.usize(..5) {
            0 => Span::new(size - 1, 1),
            _ => Span::until(start, size - cut, d.pick(&[1, 1, 1, 2, 3])),
        };
        require(span.size.is_at_least(1))?;
        d.g.slice_span(x, axis, span)
    })
}

fn concat(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, axis, mut parts) = (d.g, d.axis(x)?, vec![x]);
    for _ in 0..d.pick(&[1, 1, 1, 2, 5]) {
        let part = if d.rng.bool() {
            by_constant(d, x)?
        } else {
            g.broadcast_to(d.partner(x)?, g.shape(x))?
        };
        parts.push(if d.one_in(3) { g.slice_axis(part, axis, 0, 1)? } else { part });
    }
    d.rng.shuffle(&mut parts);
    g.concat(&parts, axis)
}

fn pad(d: &mut Draw, x: Value) -> Result<Value> {
    let g = d.g;
    let (mut amounts, mut interior) = (vec![(Dim::ZERO, Dim::ZERO); g.rank(x)], vec![0; g.rank(x)]);
    for axis in d.axes(x)? {
        let least = if d.one_in(4) && g.shape(x)[axis].is_at_least(3) { -1 } else { 0 };
        amounts[axis] = (d.rng.i64(least..3).into(), d.rng.i64(least..3).into());
        interior[axis] = d.mostly(0, 1);
    }
    let fill = if d.rng.bool() { 0.0 } else { d.number() };
    g.pad_general(x, g.scalar(DType::F32, fill), &amounts, &interior)
}

fn mirror_pad(d: &mut Draw, x: Value) -> Result<Value> {
    let mut amounts = vec![(0, 0); d.g.rank(x)];
    for axis in d.axes(x)? {
        require(d.g.shape(x)[axis].is_at_least(3))?;
        amounts[axis] = (d.rng.usize(..3), d.rng.usize(..3));
    }
    d.g.op(Op::MirrorPad { amounts, repeat_edge: d.rng.bool() }, &[x])
}

fn reverse(d: &mut Draw, x: Value) -> Result<Value> {
    d.g.reverse(x, &d.axes(x)?)
}

fn broadcast(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, axis, times) = (d.g, d.axis(x)?, d.rng.usize(2..4));
    match d.rng.usize(..3) {
        0 => g.tile(x, axis, times),
        1 => g.repeat(x, axis, times),
        _ => g.tile(g.expand(x, axis)?, axis, times),
    }
}

fn reduce(d: &mut Draw, x: Value) -> Result<Value> {
    use Reduction::*;
    let (g, axes, reduction) = (d.g, d.axes(x)?, d.pick(&[Sum, Sum, Mean, Max, Min, Product]));
    let reduced = g.reduce(reduction, if reduction == Product { g.cos(x)? } else { x }, &axes)?;
    match d.rng.usize(..3) {
        0 => g.squeeze(reduced, &axes),
        1 => combine(d, x, reduced),
        _ => Ok(reduced),
    }
}

fn scan(d: &mut Draw, x: Value) -> Result<Value> {
    let reduction = d.mostly(Reduction::Sum, Reduction::Max);
    let exclusive = reduction == Reduction::Sum && d.rng.bool();
    d.g.op(Op::Scan { reduction, axis: d.axis(x)?, reverse: d.rng.bool(), exclusive }, &[x])
}

fn take(d: &mut Draw, x: Value) -> Result<Value> {
    let axis = d.axis(x)?;
    let (size, shape) =
        (d.g.dim(x, axis)?.bounds().0, d.pick(&[&[][..], &[1], &[3], &[3], &[2, 2]]));
    let places = (0..shape.iter().product()).map(|_: usize| d.rng.i64(0..size.max(1)));
    d.g.take(x, d.g.constant(Tensor::from_i64s(DType::I32, shape, places)), axis)
}

/// Run-time integers, some of them out of range on either side.
fn wild_indices(d: &mut Draw, shape: &[usize]) -> Result<Value> {
    let (dtype, shape) = (d.mostly(DType::I32, DType::I64), Type::new(DType::I32, shape).shape);
    d.g.sub(d.g.mul(d.input(dtype, &shape), 2)?, 1)
}

fn dynamic_slice(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, axis) = (d.g, d.axis(x)?);
    let (starts, mut sizes) = (wild_indices(d, &[g.rank(x)])?, g.shape(x).to_vec());
    sizes[axis] = d.rng.i64(1..=sizes[axis].bounds().0.max(1)).into();
    match d.rng.bool() {
        true => g.op(Op::DynamicSlice(sizes), &[x, starts]),
        false => g.op(Op::DynamicUpdateSlice, &[x, d.full(&sizes)?, starts]),
    }
}

fn gather_and_scatter(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, mut indexed) = (d.g, d.axes(x)?);
    d.rng.shuffle(&mut indexed);
    let (mut sizes, mut collapsed) = (g.shape(x).to_vec(), Vec::new());
    for &axis in indexed.iter().sorted() {
        sizes[axis] = d.mostly(Dim::ONE, sizes[axis].bounds().0.min(2).into());
        collapsed.extend((sizes[axis] == 1 && !d.one_in(4)).then_some(axis));
    }
    let indices = wild_indices(d, &[3, indexed.len()])?;
    let rank = g.rank(x) - collapsed.len() + 1;
    let batch = d.rng.usize(..rank);
    let axes = GatherAxes {
        window: (0..rank).filter(|&axis| axis != batch).collect(),
        collapsed,
        indexed,
        batching: Vec::new(),
    };
    let gathered = g.op(Op::Gather { axes: axes.clone(), sizes }, &[x, indices])?;
    if d.rng.bool() {
        return Ok(gathered);
    }
    let binary = d.pick(&[Binary::Add, Binary::Add, Binary::Max]);
    let combiner =
        g.region(&vec![Type::scalar(DType::F32); 2], |pair| Ok(vec![g.op(binary, pair)?]))?;
    let scatter = Op::Scatter(ScatterAxes { axes, unique_indices: false });
    Ok(g.push(scatter, &[x, indices, g.cos(gathered)?], vec![combiner])?[0])
}

fn integers(d: &mut Draw, x: Value) -> Result<Value> {
    use {Binary::*, DType::*};
    let (g, dtype) = (d.g, d.pick(&[I32, I32, I32, I64, I8, U8, I16, U32]));
    let mut whole = g.convert(g.convert(g.mul(g.tanh(x)?, 20.5)?, I32)?, dtype)?;
    for _ in 0..d.rng.usize(1..4) {
        let binary = d.pick(&[
            Add,
            Sub,
            Mul,
            Div,
            Rem,
            Max,
            Min,
            And,
            Or,
            Xor,
            ShiftLeft,
            ShiftRightArithmetic,
        ]);
        whole = match d.one_in(3) {
            true => g.binary(binary, whole, g.iota(dtype, g.shape(x), d.axis(x)?)?)?,
            false => g.binary(binary, whole, d.rng.i64(-3..8))?,
        };
    }
    g.convert(g.binary(Rem, whole, 7)?, F32)
}

fn ranking(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, axis) = (d.g, d.axis(x)?);
    match d.rng.usize(..3) {
        0 => g.convert(g.op(Op::ArgExtreme { axis, greatest: d.rng.bool() }, &[x])?, DType::F32),
        1 => Ok(g.push(
            Op::TopK(fixed(g.dim(x, g.rank(x) - 1)?)?.div_ceil(2).into()),
            &[x],
            Vec::new(),
        )?[0]),
        _ => {
            let order = d.pick(&[Comparison::Lt, Comparison::Gt]);
            let comparator =
                g.region(&vec![Type::scalar(DType::F32); 2], |pair| Ok(vec![g.op(order, pair)?]))?;
            Ok(g.push(Op::Sort { axis }, &[x], vec![comparator])?[0])
        }
    }
}

/// The second part of the state stays, trades places with the first, or is never read.
fn repeat_in_loop(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, other) = (d.g, d.full(d.g.shape(x))?);
    let turns = g
        .shape(x)
        .iter()
        .find(|size| size.fixed().is_none())
        .filter(|size| size.as_symbol().is_some());
    let turns = turns.cloned().unwrap_or_else(|| d.rng.usize(..4).into());
    let results = g.for_loop(&turns, &[x, other], |turn, state| {
        let (start, invariant) = (g.add(state[0], g.convert(turn, DType::F32)?)?, d.nested(other)?);
        let next = g.tanh(g.add(d.nested(start)?, d.pick(&[invariant, state[1]]))?)?;
        Ok(d.pick(&[
            [next, state[1]],
            [state[1], next],
            [next, state[0]],
            [next, next],
            [next, invariant],
        ])
        .into())
    })?;
    if d.rng.bool() { g.sub(results[0], results[1]) } else { Ok(results[0]) }
}

fn branch(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, condition) = (d.g, d.input(DType::Bool, &[]));
    let taken = g.region(&[], |_| Ok(vec![d.nested(x)?]))?;
    let otherwise = g.region(&[], |_| Ok(vec![if d.one_in(3) { x } else { d.nested(x)? }]))?;
    Ok(g.push(Op::If, &[condition], vec![taken, otherwise])?[0])
}
