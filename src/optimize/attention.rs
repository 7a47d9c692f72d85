//! Attention with less arithmetic, or less memory, than its formula spells.

use crate::error::Result;
use crate::graph::{Graph, Node, Value, Values};
use crate::op::{Op, Reduction};
use crate::tensor::Dim;

/// A smaller projection does not repay the extra ops.
const LEAST_PRODUCTS: usize = 1 << 22;

/// Heads are taken together up to this many scores, which then stay in cache from one op to the next.
const MOST_SCORES: usize = 1 << 20;

/// Heads are split in no more parts than this.
const MOST_PARTS: usize = 32;

/// How many elementwise ops may stand between the scores' product and the softmax.
const MOST_STEPS: usize = 4;

/// With a few queries and many keys, as for a class token or a decoder's cross-attention, the dense layer
/// that makes the keys or values is applied to the queries' side of the product instead.
pub fn project_queries(g: &Graph, node: &Node) -> Option<Value> {
    let (&Op::BatchMatMul { transpose_a: false, transpose_b }, &[a, by_head]) =
        (&node.op, &node.inputs[..])
    else {
        return None;
    };
    let (Op::Transpose(order), &[split]) = g.sole_def(by_head)? else { return None };
    let (Op::Reshape(_), &[projected]) = g.sole_def(split)? else { return None };
    let (Op::FullyConnected, &[x, weights, bias]) = g.sole_def(projected)? else { return None };
    let ([batch, tokens, heads, depth], &[out, width]) =
        (g.shape(split), g.as_constant(weights)?.shape())
    else {
        return None;
    };
    let queries = g.dim(a, 2).ok()?;
    let rows = heads * queries;
    let pays = **order == [0, 2, 1, 3]
        && g.shape(a)[..2] == g.shape(by_head)[..2]
        && heads * depth == Dim::from(out)
        && 2 * rows.size()? <= depth.size()?
        && tokens.size()? >= 8 * queries.size()?
        && tokens.size()?.saturating_mul(out * width) >= LEAST_PRODUCTS;
    let build = || -> Result<Value> {
        let product =
            |transpose_b, a, b| g.op(Op::BatchMatMul { transpose_a: false, transpose_b }, &[a, b]);
        let with_tokens = |transpose_b, a| {
            let x = g.reshape(x, [batch, tokens, &width.into()])?;
            let y = product(transpose_b, g.regroup(a, 1..3, std::slice::from_ref(&rows))?, x)?;
            g.regroup(y, 1..2, &[heads.clone(), queries.clone()])
        };
        let weights = g.reshape(weights, [&Dim::ONE, heads, depth, &width.into()])?;
        let bias = g.reshape(bias, [&Dim::ONE, heads, &Dim::ONE, depth])?;
        let (linear, shift) = if transpose_b {
            let shift = g.reduce(Reduction::Sum, g.mul(a, bias)?, &[3])?;
            (with_tokens(true, product(false, a, weights)?)?, shift)
        } else {
            let shift = g.mul(g.reduce(Reduction::Sum, a, &[3])?, bias)?;
            (product(true, with_tokens(false, a)?, weights)?, shift)
        };
        g.add(linear, shift)
    };
    pays.then(build)?.ok()
}

/// The scores of a long sequence are computed a few heads at a time.
pub fn attend_by_heads(g: &Graph, node: &Node) -> Option<Value> {
    let (Op::BatchMatMul { .. }, &[weights, _]) = (&node.op, &node.inputs[..]) else { return None };
    let (&Op::Softmax { axis: softmax }, _) = g.sole_def(weights)? else { return None };
    let shape = g.shape(weights);
    let axis = shape.iter().position(|size| *size != 1)?;
    let (heads, scores) = (shape[axis].size()?, g.ty(weights).elements().size()?);
    (scores > 4 * MOST_SCORES && axis + 2 < shape.len() && axis != softmax).then_some(())?;
    let chain = [scores_chain(g, weights)?, vec![node]].concat();
    let step = (MOST_SCORES / (scores / heads)).max(heads.div_ceil(MOST_PARTS));
    let part = |first: usize| {
        let of_heads = |x: Value| match g.rank(x) {
            0 => Some(x),
            rank if rank != shape.len() => None,
            _ if g.shape(x)[axis] == 1 => Some(x),
            _ => g.slice_axis(x, axis, first, step.min(heads - first)).ok(),
        };
        let mut last: Option<(Value, Value)> = None;
        for link in &chain {
            let operand = |&x: &Value| match last {
                Some((whole, part)) if whole == x => Some(part),
                _ => of_heads(x),
            };
            let inputs = link.inputs.iter().map(operand).collect::<Option<Values>>()?;
            last = Some((link.output(), g.op(link.op.clone(), &inputs).ok()?));
        }
        Some(last?.1)
    };
    g.concat(&(0..heads).step_by(step).map(part).collect::<Option<Values>>()?, axis).ok()
}

/// The nodes from the product that makes the scores, through scales and masks, to the softmax `weights`.
fn scores_chain(g: &Graph, weights: Value) -> Option<Vec<&Node>> {
    let mut chain = vec![g.producer(weights)?];
    for _ in 0..=MOST_STEPS {
        let is_link = |&&x: &&Value| {
            let is_known = |op: &Op| op.is_elementwise() || matches!(op, Op::BatchMatMul { .. });
            g.shape(x) == g.shape(weights) && g.sole_def(x).is_some_and(|def| is_known(def.0))
        };
        let link = g.producer(*chain[0].inputs.iter().find(is_link)?)?;
        chain.insert(0, link);
        if !link.op.is_elementwise() {
            return Some(chain);
        }
    }
    None
}
