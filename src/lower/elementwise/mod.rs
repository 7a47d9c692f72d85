//! Elementwise functions that have no builtin, in terms of those that have.

mod bits;
mod complex;
mod float;
mod integer;

use smallvec::smallvec;

use crate::error::Result;
use crate::graph::range::Ranges;
use crate::graph::{Graph, Node, Rewrite, Value};
use crate::op::{Binary, Op};
use crate::tensor::DType;

/// The lowerings whose results the optimizer can improve: complex arithmetic and constant powers.
pub fn lower(g: &Graph, node: &Node) -> Rewrite {
    let lowered = match (&node.op, node.inputs.as_slice()) {
        (Op::Binary(Binary::Pow), &[x, exponent]) if g.dtype(x).is_float() => {
            let power = g.as_number(exponent).and_then(|exponent| float::power(g, x, exponent));
            power.map(|power| g.broadcast_to(power?, g.shape(node.output())))
        }
        _ => complex::lower(g, node),
    };
    Ok(lowered.transpose()?.map(|value| smallvec![value]))
}

/// Simpler ops for one that has no kernel on its element type, if there are any. These formulas
/// depend on their order of rounding, so they are built after the optimizer has run. Half-precision
/// arithmetic is not among them: it is widened first.
pub fn expand(g: &Graph, node: &Node, ranges: &mut Ranges) -> Result<Option<Value>> {
    let Some(&x) = node.inputs.first() else { return Ok(None) };
    let expanded = match (&node.op, node.inputs.as_slice()) {
        (Op::Binary(Binary::Complex), &[real, imag]) => Some(complex::join(g, node, real, imag)),
        (op, inputs) if g.dtype(x).is_float() => float::expand(g, op, inputs),
        (op, inputs) if g.dtype(x).is_int() => {
            bits::expand(g, op, inputs, ranges).or_else(|| integer::expand(g, op, inputs, ranges))
        }
        _ => None,
    };
    expanded.map(|value| g.broadcast_to(value?, g.shape(node.output()))).transpose()
}

/// The signed integer type of the same width.
fn signed(dtype: DType) -> DType {
    match dtype.bits() {
        4 => DType::I4,
        8 => DType::I8,
        16 => DType::I16,
        32 => DType::I32,
        _ => DType::I64,
    }
}

/// `x` to a power of 1 or more, by repeated squaring.
fn multiplied(g: &Graph, x: Value, exponent: u64) -> Result<Value> {
    (0..exponent.ilog2()).rev().try_fold(x, |power, bit| {
        let squared = g.square(power)?;
        if exponent >> bit & 1 == 1 { g.mul(squared, x) } else { Ok(squared) }
    })
}
