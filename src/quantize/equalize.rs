//! Shrinks the outlier channels of a layer's input where they are made, and grows their weights to match.
//! The layer's result is the same, and the other channels get a finer grid.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::calibration::Calibration;
use crate::error::Result;
use crate::graph::{Graph, Node, NodeId, Value};
use crate::op::{Binary, Op, Unary};
use crate::tensor::{DType, Tensor};

/// A channel is an outlier from this many times the median channel's peak.
const OUTLIER: f32 = 2.0;

/// Smaller changes are not worth calibrating again for.
const LEAST_FACTOR: f32 = 1.5;

const MOST_STEPS: u32 = 5;

pub fn median(numbers: &[f32]) -> f32 {
    numbers.iter().copied().sorted_by(f32::total_cmp).nth(numbers.len() / 2).unwrap_or(0.0)
}

/// Tells whether anything changed.
pub fn equalize(graph: &mut Graph, calibration: &Calibration) -> Result<bool> {
    let mut factors = outliers(graph, calibration);
    if factors.is_empty() {
        return Ok(false);
    }
    graph.rewrite(|g, node| {
        let Some(factors) = factors.remove(&node.id) else { return Ok(None) };
        let factors = g.constant(factors);
        let Some(x) = divided(g, node.inputs[0], factors, MOST_STEPS) else { return Ok(None) };
        g.set_location(node.location.clone());
        Ok(Some(smallvec![
            g.op(node.op.clone(), &[x, g.mul(node.inputs[1], factors)?, node.inputs[2]])?
        ]))
    })
}

/// For each layer whose input has outliers, and goes to such layers alone, what to divide that by.
fn outliers(g: &Graph, calibration: &Calibration) -> FxHashMap<NodeId, Tensor> {
    let can_absorb = |node: &&Node| {
        matches!(node.op, Op::FullyConnected | Op::Conv2d(_) | Op::DepthwiseConv2d(_))
            && is_own_constant(g, node.inputs[1])
            && g.shape(node.inputs[1]).last() == g.shape(node.inputs[0]).last()
    };
    let layers = g.nodes(g.body()).filter(can_absorb).into_group_map_by(|node| node.inputs[0]);
    let mut found = FxHashMap::default();
    for (x, layers) in layers.into_iter().sorted_by_key(|group| group.0) {
        let Some(channels) = calibration.channels.get(&x).filter(|c| c.is_telling()) else {
            continue;
        };
        // A depthwise layer has a scale for each input. Others share the outlier's cost with their weights.
        let is_free = layers.iter().all(|node| matches!(node.op, Op::DepthwiseConv2d(_)));
        let usual = OUTLIER * median(&channels.peaks);
        let factor =
            |peak: &f32| if is_free { peak / usual } else { (peak / usual).sqrt() }.max(1.0);
        let factors = channels.peaks.iter().map(factor).collect_vec();
        let is_worthwhile =
            usual.is_normal() && factors.iter().any(|&factor| factor > LEAST_FACTOR);
        if is_worthwhile && g.uses(x) == layers.len() && can_divide(g, x, MOST_STEPS) {
            let factors = Tensor::new(&[factors.len()], factors);
            found.extend(layers.iter().map(|node| (node.id, factors.clone())));
        }
    }
    found
}

fn is_own_constant(g: &Graph, value: Value) -> bool {
    g.as_constant(value)
        .is_some_and(|data| data.dtype() == DType::F32 && (g.uses(value) == 1 || data.is_cheap()))
}

/// How a value's channels can be scaled at no cost when the model runs.
enum Origin {
    /// By scaling the first operand.
    Passes,
    /// By scaling this operand and the constant beside it.
    Shift(Value, Value),
    /// By scaling the constant beside this operand.
    Scale(Value, Value),
    /// By scaling the weights along this axis, and the bias.
    Layer(usize),
}

fn origin(g: &Graph, y: Value) -> Option<Origin> {
    let (op, inputs) = g.def(y)?;
    let is_small = |c: Value| {
        g.as_constant(c).is_some_and(|data| {
            data.is_cheap() || g.ty(c).elements() == *g.shape(y).last().unwrap_or(&1.into())
        })
    };
    Some(match (op, inputs) {
        (Op::Unary(Unary::Relu | Unary::LeakyRelu(_)), _) => Origin::Passes,
        (Op::Reshape(_), &[x]) if g.shape(x).last() == g.shape(y).last() => Origin::Passes,
        (Op::Binary(Binary::Add), &[x, c] | &[c, x]) if is_small(c) && g.ty(x) == g.ty(y) => {
            Origin::Shift(x, c)
        }
        (Op::Binary(Binary::Mul), &[x, c] | &[c, x]) if is_small(c) => Origin::Scale(x, c),
        (_, &[_, weights, bias])
            if is_own_constant(g, weights) && g.as_constant(bias).is_some() =>
        {
            match op {
                Op::FullyConnected | Op::Conv2d(_) => Origin::Layer(0),
                Op::DepthwiseConv2d(_) => Origin::Layer(3),
                _ => return None,
            }
        }
        _ => return None,
    })
}

fn can_divide(g: &Graph, y: Value, depth: u32) -> bool {
    let next = |x: Value| depth > 0 && g.uses(x) == 1 && can_divide(g, x, depth - 1);
    match (origin(g, y), g.def(y)) {
        (Some(Origin::Passes), Some((_, &[x]))) | (Some(Origin::Shift(x, _)), _) => next(x),
        (origin, _) => origin.is_some(),
    }
}

fn divided(g: &Graph, y: Value, factors: Value, depth: u32) -> Option<Value> {
    let node = g.producer(y)?;
    let earlier = |x: Value| divided(g, x, factors, depth.checked_sub(1)?);
    let inputs = match origin(g, y)? {
        Origin::Passes => vec![earlier(node.inputs[0])?],
        Origin::Shift(x, shift) => {
            vec![earlier(x)?, g.with_rank(g.div(shift, factors).ok()?, g.rank(y)).ok()?]
        }
        Origin::Scale(x, scale) => {
            vec![x, g.with_rank(g.div(scale, factors).ok()?, g.rank(y)).ok()?]
        }
        Origin::Layer(axis) => {
            let &[x, weights, bias] = &node.inputs[..] else { return None };
            let along = g.place_axes(factors, &[axis], g.rank(weights)).ok()?;
            vec![x, g.div(weights, along).ok()?, g.div(bias, factors).ok()?]
        }
    };
    g.set_location(node.location.clone());
    g.op(node.op.clone(), &inputs).ok()
}
