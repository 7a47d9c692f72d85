//! Rewrites that cost a last digit and let more ops be quantized.

use crate::graph::{Graph, Node, Rule, Value, Values};
use crate::op::{Binary, Op, Unary};
use crate::tensor::DType;

pub const FOR_WEIGHTS: &[Rule] = &[Rule { name: "widen-halves", apply: widen_halves }];

pub const FOR_ACTIVATIONS: &[Rule] = &[
    Rule { name: "widen-halves", apply: widen_halves },
    Rule { name: "widen-constant", apply: widen_constant },
    Rule { name: "multiply-by-inverse", apply: multiply_by_inverse },
];

fn is_half(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::BF16)
}

/// Half-precision ops run in `F32` anyway.
fn widen_halves(g: &Graph, node: &Node) -> Option<Value> {
    let is_plain =
        !matches!(node.op, Op::Convert(_) | Op::Bitcast(_) | Op::Opaque(_) | Op::Broadcast(_));
    (is_plain && node.regions.is_empty() && node.inputs.iter().any(|&x| is_half(g.dtype(x))))
        .then_some(())?;
    let widened = |&x: &Value| match g.def(x) {
        _ if !is_half(g.dtype(x)) => Some(x),
        Some((Op::Convert(_), &[wide])) if g.dtype(wide) == DType::F32 => Some(wide),
        _ => g.convert(x, DType::F32).ok(),
    };
    let inputs = node.inputs.iter().map(widened).collect::<Option<Values>>()?;
    g.convert(g.op(node.op.clone(), &inputs).ok()?, g.dtype(node.output())).ok()
}

/// It will be stored as integers or halves again, whatever it is stored as now.
fn widen_constant(g: &Graph, node: &Node) -> Option<Value> {
    Some(g.constant(super::constants::real_constant(g, node.output())?))
}

/// There is no exact integer kernel for a division or a square root.
fn multiply_by_inverse(g: &Graph, node: &Node) -> Option<Value> {
    let (x, by) =
        g.as_binary(node.output(), Binary::Div).filter(|_| g.dtype(node.output()) == DType::F32)?;
    let inverse = match g.as_unary(by, Unary::Sqrt) {
        Some(square) => g.rsqrt(square),
        None => g.as_constant(by).map(|_| g.div(1.0, by))?,
    };
    g.mul(x, inverse.ok()?).ok()
}
