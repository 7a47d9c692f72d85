//! Functions of floats. The polynomials are minimax fits, highest power first.

use super::{multiplied, signed};
use crate::error::Result;
use crate::graph::{Graph, Value};
use crate::op::{Binary, Op, Unary};
use crate::tensor::DType;

/// `atanh(erf(x)) / x` in `x^2`, for `x` up to 4; `erf` is then within 1e-7 of its value.
const ERF: [f64; 7] = [
    1.41866769e-07,
    -5.66867127e-06,
    8.7638233e-05,
    -0.000619786415,
    -0.000191829418,
    0.102769055,
    1.12837927,
];

/// `log(erfc(x) / t) + x^2` in `t = 2 / (2 + x)`, within 5e-8 until `erfc` underflows.
const ERFC: [f64; 10] = [
    0.143674712,
    -0.674189096,
    1.14168517,
    -0.67714744,
    -0.0951599909,
    0.00858840847,
    0.032347063,
    0.387055737,
    0.998591864,
    -1.26544638,
];

/// A constant power as ops that XNNPACK takes, where that is as accurate as `POW`.
pub(super) fn power(g: &Graph, x: Value, exponent: f64) -> Option<Result<Value>> {
    let whole = exponent.fract() == 0.0 && exponent.abs() <= 8.0;
    Some(match exponent {
        0.0 => Ok(g.scalar(g.dtype(x), 1.0)),
        0.5 => g.sqrt(x),
        -0.5 => g.rsqrt(x),
        1.0.. if whole => multiplied(g, x, exponent as u64),
        _ if whole => g.div(1.0, x).and_then(|inverse| multiplied(g, inverse, -exponent as u64)),
        _ => return None,
    })
}

pub(super) fn expand(g: &Graph, op: &Op, inputs: &[Value]) -> Option<Result<Value>> {
    Some(match (op, inputs) {
        (&Op::Unary(Unary::ReducePrecision { exponent_bits, mantissa_bits }), &[x]) => {
            reduce_precision(g, x, exponent_bits, mantissa_bits)
        }
        _ if g.dtype(inputs[0]) != DType::F32 => return None,
        (&Op::Unary(unary), &[x]) => of_unary(g, unary, x).transpose()?,
        (Op::Binary(Binary::Rem), &[a, b]) => remainder(g, a, b),
        (Op::Binary(Binary::FloorDiv), &[a, b]) => {
            g.div(a, b).and_then(|quotient| g.floor(quotient))
        }
        (&Op::Compare { comparison, .. }, &[a, b]) => {
            order_key(g, a).and_then(|a| g.binary(comparison, a, order_key(g, b)?))
        }
        _ => return None,
    })
}

fn of_unary(g: &Graph, unary: Unary, x: Value) -> Result<Option<Value>> {
    let odd = |of_magnitude: Value| g.mul(g.sign(x)?, of_magnitude);
    Ok(Some(match unary {
        // Adding a whole half would round up the float just below a half.
        Unary::RoundAway => odd(g.floor(g.add(g.abs(x)?, f64::from(0.5f32.next_down()))?)?)?,
        Unary::Cbrt => odd(g.pow(g.abs(x)?, 1.0 / 3.0)?)?,
        Unary::Tan => g.div(g.sin(x)?, g.cos(x)?)?,
        Unary::IsFinite => g.lt(g.abs(x)?, f64::INFINITY)?,
        // An identity in which nothing cancels.
        Unary::Expm1 => g.mul(g.tanh(g.mul(x, 0.5)?)?, g.add(g.exp(x)?, 1.0)?)?,
        Unary::Log1p => {
            // Near 0 a logarithm is only right in absolute terms. A Newton step on
            // tanh(y / 2) = x / (x + 2) mends that, and fades away where it is not needed.
            let (rough, finite) = (g.log(g.add(x, 1.0)?)?, g.min(x, 1e30)?);
            let miss = g.sub(g.div(finite, g.add(finite, 2.0)?)?, g.tanh(g.mul(rough, 0.5)?)?)?;
            g.add(rough, g.mul(miss, 2.0)?)?
        }
        Unary::Erf => {
            let squared = g.min(g.square(x)?, 16.0)?;
            g.tanh(g.mul(x, polynomial(g, squared, &ERF)?)?)?
        }
        Unary::Erfc => {
            let t = g.div(2.0, g.add(g.abs(x)?, 2.0)?)?;
            let tail = g.mul(t, g.exp(g.sub(polynomial(g, t, &ERFC)?, g.square(x)?)?)?)?;
            g.select(g.lt(x, 0.0)?, g.sub(2.0, tail)?, tail)?
        }
        _ => return Ok(None),
    }))
}

fn polynomial(g: &Graph, x: Value, coefficients: &[f64]) -> Result<Value> {
    let leading = g.scalar(DType::F32, coefficients[0]);
    coefficients[1..].iter().try_fold(leading, |sum, &next| g.add(g.mul(sum, x)?, next))
}

/// On magnitudes `FLOOR_MOD` is C's exact `fmod`.
fn remainder(g: &Graph, a: Value, b: Value) -> Result<Value> {
    g.mul(g.sign(a)?, g.binary(Binary::FloorMod, g.abs(a)?, g.abs(b)?)?)
}

/// An integer that orders as the float does in the total order.
fn order_key(g: &Graph, x: Value) -> Result<Value> {
    let bits = g.bitcast(x, DType::I32)?;
    g.select(g.lt(bits, 0)?, g.xor(bits, i64::from(i32::MAX))?, bits)
}

/// Rounds the bits to nearest even. A narrower exponent overflows to infinity and has no subnormals.
fn reduce_precision(g: &Graph, x: Value, exponent_bits: u32, mantissa_bits: u32) -> Result<Value> {
    let dtype = g.dtype(x);
    let own_mantissa = -dtype.epsilon().log2() as u32;
    let own_exponent = dtype.bits() - 1 - own_mantissa;
    let mut bits = g.bitcast(x, signed(dtype))?;
    if let dropped @ 1.. = own_mantissa.saturating_sub(mantissa_bits) {
        let last_kept = 1i64 << dropped;
        let is_odd = g.convert(g.ne(g.and(bits, last_kept)?, 0)?, signed(dtype))?;
        bits = g.and(g.add(g.add(bits, last_kept / 2 - 1)?, is_odd)?, -last_kept)?;
    }
    if (1..own_exponent).contains(&exponent_bits) {
        let bias = |bits: u32| (1i64 << (bits - 1)) - 1;
        let with_exponent = |exponent: i64| (bias(own_exponent) + exponent) << own_mantissa;
        let magnitude = g.and(bits, i64::MAX >> (64 - dtype.bits()))?;
        let too_large = g.ge(magnitude, with_exponent(bias(exponent_bits) + 1))?;
        let too_small = g.lt(magnitude, with_exponent(1 - bias(exponent_bits)))?;
        let infinity = with_exponent(bias(own_exponent) + 1);
        let kept = g.select(too_large, infinity, g.select(too_small, 0, magnitude)?)?;
        bits = g.add(g.sub(bits, magnitude)?, kept)?;
    }
    g.select(g.ne(x, x)?, x, g.bitcast(bits, dtype)?)
}
