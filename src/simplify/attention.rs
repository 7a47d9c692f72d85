//! Attention masks as arithmetic, which XNNPACK runs and selects are not.

use crate::graph::{Graph, Node, Value};
use crate::op::{Binary, Op, Unary};

/// Whether a value is a matrix product, moved about, scaled or capped. Those are taken to be finite:
/// one that is not spoils the attention's result under a select too, by way of the values.
fn is_score(g: &Graph, value: Value) -> bool {
    let step = |&value: &Value| match g.def(value)? {
        (Op::Reshape(_) | Op::Transpose(_) | Op::Convert(_) | Op::Unary(Unary::Tanh), &[x]) => {
            Some(x)
        }
        (Op::Binary(Binary::Mul | Binary::Div), &[x, by])
            if g.as_number(by).is_some_and(f64::is_normal) =>
        {
            Some(x)
        }
        (Op::Binary(Binary::Mul), &[by, x]) if g.as_number(by).is_some_and(f64::is_normal) => {
            Some(x)
        }
        _ => None,
    };
    let origin = std::iter::successors(Some(value), step).take(8).last().and_then(|x| g.def(x));
    matches!(origin, Some((Op::Dot(_) | Op::BatchMatMul { .. }, _)))
}

/// `softmax(select(keep, scores, low))` bounds the scores by a select on the smaller mask alone.
pub fn mask_as_minimum(g: &Graph, node: &Node) -> Option<Value> {
    let (Op::Softmax { .. }, &[masked]) = (&node.op, &node.inputs[..]) else { return None };
    let (Op::Select, &[mask, if_true, if_false]) = g.sole_def(masked)? else { return None };
    let keeps = g.as_number(if_false).is_some();
    let (scores, low) = if keeps { (if_true, if_false) } else { (if_false, if_true) };
    let is_smaller = g.as_constant(mask).is_some() || g.shape(mask) != g.shape(masked);
    (is_smaller && is_score(g, scores)).then_some(())?;
    let bound = |elsewhere: f64| match keeps {
        true => g.select(mask, elsewhere, low).ok(),
        false => g.select(mask, low, elsewhere).ok(),
    };
    let mut bounded = g.min(scores, bound(f64::INFINITY)?).ok()?;
    if g.as_number(low)? > -1e30 {
        bounded = g.max(bounded, bound(f64::NEG_INFINITY)?).ok()?;
    }
    g.op(node.op.clone(), &[bounded]).ok()
}
