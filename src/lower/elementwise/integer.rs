//! Integer arithmetic. Guards are built in full; those that ranges prove idle are dropped later.

use super::{multiplied, signed};
use crate::error::Result;
use crate::graph::range::{Interval, Ranges};
use crate::graph::{Graph, Value};
use crate::op::{Binary, Op, Reduction, Unary};
use crate::tensor::DType;

pub(super) fn expand(
    g: &Graph,
    op: &Op,
    inputs: &[Value],
    ranges: &mut Ranges,
) -> Option<Result<Value>> {
    match (op, inputs) {
        (&Op::Unary(unary), &[x]) => of_unary(g, unary, x),
        (&Op::Binary(binary), &[a, b]) => of_binary(g, binary, a, b, ranges).transpose(),
        (&Op::ArgExtreme { axis, greatest }, &[x]) => {
            let reduction = if greatest { Reduction::Max } else { Reduction::Min };
            let is_extreme = g.reduce(reduction, x, &[axis]).and_then(|extreme| g.eq(x, extreme));
            Some(
                is_extreme
                    .and_then(|marks| g.op(Op::ArgExtreme { axis, greatest: true }, &[marks])),
            )
        }
        _ => None,
    }
}

fn of_unary(g: &Graph, unary: Unary, x: Value) -> Option<Result<Value>> {
    let is_signed = g.dtype(x).is_signed_int();
    Some(match unary {
        Unary::Abs if is_signed => g.neg(x).and_then(|negated| g.max(x, negated)),
        Unary::Abs => Ok(x),
        Unary::Sign | Unary::ReluN1To1 => g.clamp(x, -i64::from(is_signed), 1),
        Unary::Relu => g.max(x, 0),
        Unary::Relu6 => g.clamp(x, 0, 6),
        Unary::Square => g.mul(x, x),
        _ => return None,
    })
}

fn of_binary(
    g: &Graph,
    binary: Binary,
    a: Value,
    b: Value,
    ranges: &mut Ranges,
) -> Result<Option<Value>> {
    let dtype = g.dtype(a);
    let is_natural = ranges.of(g, a).low >= 0 && ranges.of(g, b).low >= 0;
    let truncated = |b: Value| g.binary(Binary::TruncDiv, a, b);
    Ok(Some(match binary {
        Binary::SquaredDifference => g.square(g.sub(a, b)?)?,
        Binary::Pow => power(g, a, b, ranges.of(g, b))?,
        Binary::Div => g.select(g.eq(b, 0)?, -1, truncated(safe_divisor(g, a, b)?)?)?,
        Binary::Rem if is_natural || dtype == DType::I64 => {
            let safe = safe_divisor(g, a, b)?;
            g.select(g.eq(b, 0)?, a, remainder(g, a, safe)?)?
        }
        // The stand-in divisor gives the right remainder too, by wrapping around.
        Binary::Rem => g.sub(a, g.mul(truncated(safe_divisor(g, a, b)?)?, b)?)?,
        Binary::TruncDiv if dtype == DType::I64 => long_quotient(g, a, b)?,
        Binary::TruncDiv => unsigned_quotient(g, a, b)?,
        Binary::FloorDiv => g.sub(truncated(b)?, g.convert(rounds_up(g, a, b)?, dtype)?)?,
        Binary::FloorMod => g.sub(a, g.mul(truncated(b)?, b)?)?,
        _ => return Ok(None),
    }))
}

/// 1 in place of the divisors on which kernels fail or trap.
fn safe_divisor(g: &Graph, a: Value, b: Value) -> Result<Value> {
    let mut unsafe_cells = g.eq(b, 0)?;
    if g.dtype(a).is_signed_int() {
        let least = Interval::of_type(g.dtype(a)).low as i64;
        unsafe_cells = g.or(unsafe_cells, g.and(g.eq(a, least)?, g.eq(b, -1)?)?)?;
    }
    g.select(unsafe_cells, 1, b)
}

/// Where the truncated quotient is one more than the floored one.
fn rounds_up(g: &Graph, a: Value, b: Value) -> Result<Value> {
    let is_inexact = g.ne(g.binary(Binary::FloorMod, a, b)?, 0)?;
    g.and(is_inexact, g.xor(g.lt(a, 0)?, g.lt(b, 0)?)?)
}

fn remainder(g: &Graph, a: Value, b: Value) -> Result<Value> {
    let modulus = g.binary(Binary::FloorMod, a, b)?;
    g.select(rounds_up(g, a, b)?, g.sub(modulus, b)?, modulus)
}

/// No kernel divides 64 bits. Each float quotient of an exact multiple finds 22 more bits of the
/// answer, so three find it all.
fn long_quotient(g: &Graph, a: Value, b: Value) -> Result<Value> {
    let mut rest = g.sub(a, remainder(g, a, b)?)?;
    let (mut quotient, divisor) = (g.int_scalar(DType::I64, 0), g.convert(b, DType::F32)?);
    for _ in 0..3 {
        let estimate = g.op(Unary::Round, &[g.div(g.convert(rest, DType::F32)?, divisor)?])?;
        let step = g.convert(estimate, DType::I64)?;
        (quotient, rest) = (g.add(quotient, step)?, g.sub(rest, g.mul(step, b)?)?);
    }
    Ok(quotient)
}

/// Half the dividend fits the signed type, and twice its quotient is at most 1 short.
fn unsigned_quotient(g: &Graph, a: Value, b: Value) -> Result<Value> {
    let (dtype, signed) = (g.dtype(a), signed(g.dtype(a)));
    let half = g.convert(g.binary(Binary::ShiftRightLogical, a, 1)?, signed)?;
    let divisor = g.convert(b, signed)?;
    let of_half = g.select(g.lt(divisor, 0)?, 0, g.binary(Binary::TruncDiv, half, divisor)?)?;
    let quotient = g.mul(g.convert(of_half, dtype)?, 2)?;
    let is_short = g.ge(g.sub(a, g.mul(quotient, b)?)?, b)?;
    g.add(quotient, g.convert(is_short, dtype)?)
}

fn power(g: &Graph, base: Value, exponent: Value, range: Interval) -> Result<Value> {
    if let Some(exponent @ 1..) = range.point() {
        return multiplied(g, base, exponent as u64);
    }
    // Of a negative exponent only the lowest bit counts, since the base is then 1 or -1.
    let bits = range.high.max(1).ilog2() + 1;
    let (mut result, mut square) = (g.int_scalar(g.dtype(base), 1), base);
    for bit in 0..bits {
        let is_set = g.ne(g.and(exponent, 1i64 << bit)?, 0)?;
        result = g.select(is_set, g.mul(result, square)?, result)?;
        square = g.mul(square, square)?;
    }
    if range.low >= 0 {
        return Ok(result);
    }
    let vanishes = g.and(g.lt(exponent, 0)?, g.ne(g.abs(base)?, 1)?)?;
    g.select(vanishes, 0, result)
}
