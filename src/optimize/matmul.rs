//! Transposes around batched matrix products.

use crate::graph::{Graph, Node, Value};
use crate::op::Op;

/// A transpose that keeps the last axis last copies whole rows, and one that swaps just the last two is
/// a flag of the product. XNNPACK packs its second operand anyway, but must copy a transposed first.
pub fn fuse_transposes(g: &Graph, node: &Node) -> Option<Value> {
    let swapped = |x: Value| g.move_axis(x, g.rank(x) - 1, g.rank(x) - 2).ok();
    match (&node.op, &node.inputs[..]) {
        (&Op::BatchMatMul { transpose_a, transpose_b }, &[a, b]) => {
            // The rest of a transpose that takes the last axis to the place before it.
            let turned = |x: Value| match g.def(x)? {
                (Op::Transpose(order), _) => order.split_last()?.1.strip_suffix(&[order.len() - 1]),
                _ => None,
            };
            let only_swaps = |rest: &[usize]| rest.iter().copied().eq(0..rest.len());
            let (op, inputs) = if turned(b).is_some() {
                (Op::BatchMatMul { transpose_a, transpose_b: !transpose_b }, [a, swapped(b)?])
            } else if turned(a).is_some_and(|rest| transpose_a || only_swaps(rest)) {
                (Op::BatchMatMul { transpose_a: !transpose_a, transpose_b }, [swapped(a)?, b])
            } else {
                return None;
            };
            g.op(op, &inputs).ok()
        }
        // (AB)' = B'A'
        (Op::Transpose(order), &[product]) => {
            let (&Op::BatchMatMul { transpose_a, transpose_b }, &[a, b]) = g.sole_def(product)?
            else {
                return None;
            };
            (transpose_b && order.last() == Some(&(order.len() - 2))).then_some(())?;
            let turned = g
                .op(Op::BatchMatMul { transpose_a: false, transpose_b: !transpose_a }, &[b, a])
                .ok()?;
            g.transpose(swapped(turned)?, order).ok()
        }
        _ => None,
    }
}
