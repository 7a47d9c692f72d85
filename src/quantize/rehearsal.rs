//! Learns what a language model's layers see by running it on random tokens, where there are no samples.
//!
//! A few channels are large, and a few directions vary most, whatever the text is. In four bits, the errors
//! along those are most of the loss. Random floats tell nothing about real ones, and would mislead.

use rustc_hash::{FxHashMap, FxHashSet};

use super::statistics::Channels;
use super::weights::Weights;
use crate::eval::{Evaluator, sample_inputs};
use crate::graph::{Graph, Node, Value};
use crate::op::Op;
use crate::tensor::{DType, Tensor};

/// The rows of one run have much in common that other runs lack.
const RUNS: usize = Channels::FEWEST_ROWS;

/// No further run starts after this many multiply-adds, which take a few seconds.
const MOST_PRODUCTS: usize = 40 << 30;

/// A model with more weights is not run, so that memory stays small.
const MOST_WEIGHTS: usize = 1 << 28;

/// The channels of each dense layer's input that is made from embeddings alone.
pub fn rehearse(g: &Graph, mut evaluator: Evaluator) -> FxHashMap<Value, Channels> {
    let unknowable = unknowable(g);
    let layers = g.nodes(g.body()).filter(|node| node.op == Op::FullyConnected);
    let inputs = layers.map(|node| node.inputs[0]).filter(|x| !unknowable.contains(x));
    let mut found: FxHashMap<Value, Channels> = inputs.map(|x| (x, Channels::default())).collect();
    let weights = g.nodes(g.body()).filter_map(|node| Weights::of(g, node));
    // A loop might not end on random inputs.
    let is_bounded = g.nodes(g.body()).all(|node| node.regions.is_empty())
        && weights.map(|weights| weights.data.len()).sum::<usize>() <= MOST_WEIGHTS;
    let mut products = 0;
    for seed in 0..RUNS as u64 {
        if !is_bounded || products > MOST_PRODUCTS || found.is_empty() {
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
                    channels.record(x, RUNS);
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

/// The values that depend on an input's size: on a float, on state, or on an integer that is not an index.
fn unknowable(g: &Graph) -> FxHashSet<Value> {
    let mut found: FxHashSet<Value> = g.body().params.iter().copied().collect();
    for node in g.nodes(g.body()) {
        let is_token = |x: &Value| !g.dtype(*x).is_float();
        let sources = match node.op {
            Op::Take { .. } | Op::GatherNd => &node.inputs[..1],
            // Masks.
            Op::Compare { .. } | Op::Convert(DType::Bool) if node.inputs.iter().all(is_token) => {
                &[]
            }
            _ => &node.inputs[..],
        };
        if node.has_effects() || sources.iter().any(|x| found.contains(x)) {
            found.extend(&node.outputs);
        }
    }
    found
}
