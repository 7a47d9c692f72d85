//! Learns what layers' inputs are like from random inputs, where there are no samples.
//!
//! Behind a norm or an embedding, a few channels are large and nearly constant whatever the input is. In
//! four bits, the rounding of their weights is most of a language model's error, and a bias can undo it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::statistics::Channels;
use super::weights::Weights;
use crate::eval::{Evaluator, sample_inputs};
use crate::graph::{Graph, Node, Value};
use crate::op::{Binary, Op, Unary};
use crate::tensor::{DType, Tensor};

/// No further run starts after this many multiply-adds, which take a few seconds.
const MOST_PRODUCTS: usize = 40 << 30;

/// A model with more weights is not run, so that memory stays small.
const MOST_WEIGHTS: usize = 1 << 28;

/// The channels of each dense layer's input whose size does not depend on that of the model's inputs.
pub fn rehearse(g: &Graph, mut evaluator: Evaluator) -> FxHashMap<Value, Channels> {
    let unscaled = unscaled(g);
    let layers = g.nodes(g.body()).filter(|node| node.op == Op::FullyConnected);
    let inputs = layers.map(|node| node.inputs[0]).filter(|x| !unscaled.contains(x));
    let mut found: FxHashMap<Value, Channels> = inputs.map(|x| (x, Channels::default())).collect();
    let weights = g.nodes(g.body()).filter_map(|node| Weights::of(g, node));
    // A loop might not end on random inputs.
    let is_bounded = g.nodes(g.body()).all(|node| node.regions.is_empty())
        && weights.map(|weights| weights.data.len()).sum::<usize>() <= MOST_WEIGHTS;
    let mut products = 0;
    for seed in 0..Channels::FEWEST_ROWS as u64 {
        if !is_bounded || products > MOST_PRODUCTS || found.values().all(Channels::is_telling) {
            break;
        }
        let mut recorded = FxHashSet::default();
        let mut observer = |node: &Node, operands: &[Tensor], results: &mut [Tensor]| {
            if let (Op::FullyConnected | Op::Conv2d(_), [x, weights, ..], [y]) =
                (&node.op, operands, &*results)
            {
                products += y.len() * weights.shape()[1..].iter().product::<usize>();
                if let (Some(channels), DType::F32) = (found.get_mut(&node.inputs[0]), x.dtype())
                    && recorded.insert(node.inputs[0])
                {
                    channels.record(x);
                }
            }
            Ok(())
        };
        let inputs = sample_inputs(g, seed);
        if inputs.and_then(|inputs| evaluator.run_observed(g, &inputs, &mut observer)).is_err() {
            return FxHashMap::default();
        }
    }
    found
}

/// The values that grow with the model's inputs, about whose size nothing is known.
fn unscaled(g: &Graph) -> FxHashSet<Value> {
    let mut found: FxHashSet<Value> = g.body().params.iter().copied().collect();
    let is_root = |x: Value| g.as_unary(x, Unary::Rsqrt).is_some();
    let is_norm_factor = |&x: &Value| {
        let scaled = |root, scale| (is_root(root) && g.as_constant(scale).is_some()).then_some(());
        is_root(x) || g.find_in_binary(x, Binary::Mul, scaled).is_some()
    };
    for node in g.nodes(g.body()) {
        let sources = match node.op {
            Op::Binary(Binary::Mul)
                if !is_norm_factor(&node.output()) && node.inputs.iter().any(is_norm_factor) =>
            {
                &[]
            }
            Op::Softmax { .. }
            | Op::Unary(Unary::Tanh | Unary::Logistic | Unary::Sin | Unary::Cos) => &[],
            Op::Take { .. } | Op::GatherNd => &node.inputs[..1],
            Op::Select => &node.inputs[1..],
            _ => &node.inputs[..],
        };
        if node.has_effects() || sources.iter().any(|x| found.contains(x)) {
            found.extend(&node.outputs);
        }
    }
    found
}
