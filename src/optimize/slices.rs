//! Fewer slices and concatenations.

use crate::graph::{Graph, Node, Value};
use crate::op::{Binary, Op};

/// XNNPACK joins no more parts than this in one op.
const MOST_PARTS: usize = 5;

/// A concatenation of concatenations along one axis copies everything once.
pub fn merge_concats(g: &Graph, node: &Node) -> Option<Value> {
    (matches!(node.op, Op::Concat { .. }) && node.inputs.len() < MOST_PARTS).then_some(())?;
    node.inputs.iter().enumerate().find_map(|(at, &part)| {
        let (_, inner) = g.sole_def(part).filter(|(op, _)| **op == node.op)?;
        let parts = [&node.inputs[..at], inner, &node.inputs[at + 1..]].concat();
        (parts.len() <= MOST_PARTS).then(|| g.op(node.op.clone(), &parts).ok())?
    })
}

/// Where two small tensors are split alike and added piece by piece, as an LSTM's gates are, they are
/// added whole: starting an op costs more than adding them.
pub fn slice_once(g: &Graph, node: &Node) -> Option<Value> {
    let (a, b) = g.as_binary(node.output(), Binary::Add)?;
    let whole = |piece: Value| match g.sole_def(piece)? {
        (slice @ Op::Slice(_), &[x]) if g.ty(x).elements().size()? <= 4096 => Some((slice, x)),
        _ => None,
    };
    let ((slice, a), (other, b)) = (whole(a)?, whole(b)?);
    (slice == other && g.ty(a) == g.ty(b))
        .then(|| g.op(slice.clone(), &[g.add(a, b).ok()?]).ok())?
}
