//! Moves reshapes later, where they meet and cancel, and out from between the ops of an idiom.

use std::ops::Range;

use crate::graph::{Graph, Node, Value, Values};
use crate::op::Op;
use crate::tensor::{Dim, Shape, reshape_operand};

/// `f(reshape(x))` becomes `reshape(f(x))` for elementwise ops, reductions and matrix products.
pub fn sink_reshape(g: &Graph, node: &Node) -> Option<Value> {
    let y = node.output();
    let is_reduced = |x: Value| matches!(g.def(x), Some((Op::Reduce { .. }, _)));
    // Kernels and delegates are at their best up to rank 4, but a sum must meet its divisor.
    let source = |&reshaped: &Value| match g.def(reshaped)? {
        (Op::Reshape(_), &[x]) if g.rank(x) <= g.rank(reshaped).max(4) || is_reduced(x) => Some(x),
        _ => None,
    };
    let moved = match &node.op {
        op if op.is_elementwise() => {
            let full = node.inputs.iter().filter(|&&x| g.shape(x) == g.shape(y));
            let shape = g.shape(full.filter_map(source).next()?);
            let operand = |&x: &Value| {
                if g.rank(x) == 0 && g.rank(y) > 0 || g.rank(y) == 0 && g.as_constant(x).is_some() {
                    return Some(x);
                }
                let wanted = reshape_operand(g.shape(x), g.shape(y), shape)?;
                let is_free = g.as_constant(x).is_some()
                    || source(&x).is_some_and(|inner| g.shape(inner) == wanted || g.uses(x) == 1);
                is_free.then(|| g.reshape(x, wanted).ok())?
            };
            g.op(op.clone(), &node.inputs.iter().map(operand).collect::<Option<Values>>()?)
        }
        Op::Reduce { reduction, .. } => {
            let x = source(&node.inputs[0])?;
            let kept = reshape_operand(g.shape(y), g.shape(node.inputs[0]), g.shape(x))?;
            let reduced = (0..kept.len()).filter(|&axis| kept[axis] != g.shape(x)[axis]);
            g.reduce(*reduction, x, &reduced.collect::<Vec<_>>())
        }
        &Op::Softmax { axis } if axis + 1 == g.rank(y) => {
            let x = source(&node.inputs[0]).filter(|&x| g.shape(x).last() == g.shape(y).last())?;
            g.op(Op::Softmax { axis: g.rank(x) - 1 }, &[x])
        }
        Op::FullyConnected => {
            let rows = g.shape(node.inputs[0]);
            let x = source(&node.inputs[0])
                .filter(|&x| g.rank(x) > 1 && g.shape(x).last() == rows.last())?;
            // A reduction drops its axes for free.
            (!is_reduced(x)).then_some(())?;
            g.op(Op::FullyConnected, &[x, node.inputs[1], node.inputs[2]])
        }
        Op::BatchMatMul { .. } => {
            let split = |x: Value| g.shape(x).split_last_chunk::<2>();
            let batch = split(source(&node.inputs[0]).or_else(|| source(&node.inputs[1]))?)?.0;
            let operand = |&x: &Value| {
                let (own_batch, matrix) = split(x)?;
                let wanted = [batch, matrix].concat();
                let is_free = source(&x).is_some_and(|inner| g.shape(inner) == wanted);
                (is_free && own_batch == split(y)?.0).then(|| g.reshape(x, wanted).ok())?
            };
            g.op(node.op.clone(), &node.inputs.iter().map(operand).collect::<Option<Values>>()?)
        }
        _ => return None,
    };
    g.reshape(moved.ok()?, g.shape(y)).ok()
}

/// The axes that both sides of a reshape are merged from.
pub struct Refinement {
    /// None of these is 1.
    pub sizes: Shape,
    /// For each axis before the reshape and after it, the fine axes that it is made of.
    pub parts: [Vec<Range<usize>>; 2],
}

impl Refinement {
    pub fn of(from: &[Dim], to: &[Dim]) -> Option<Self> {
        let (mut sizes, mut parts) = (Shape::new(), [Vec::new(), Vec::new()]);
        // On each side, what is left of the current axis and where its fine axes start.
        let mut open = [(Dim::ONE, None), (Dim::ONE, None)];
        let mut axes = [from.iter(), to.iter()];
        loop {
            for ((rest, start), axes, parts) in itertools::izip!(&mut open, &mut axes, &mut parts) {
                while *rest == 1 {
                    parts.extend(start.take().map(|start| start..sizes.len()));
                    let Some(size) = axes.next() else { break };
                    (*rest, *start) = (size.clone(), Some(sizes.len()));
                }
            }
            let [(a, _), (b, _)] = &mut open;
            if *a == 1 || *b == 1 {
                return (a == b).then_some(Self { sizes, parts });
            }
            let size = if a.exact_div(b).is_some() { b.clone() } else { a.clone() };
            (*a, *b) = (a.exact_div(&size)?, b.exact_div(&size)?);
            sizes.push(size);
        }
    }
}
