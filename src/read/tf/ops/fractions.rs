//! Integers that pass through `float64`, which LiteRT lacks. TensorFlow's `/` on integers gives that
//! type, so `tf.cast(tf.math.ceil(length / 2), tf.int32)` is common.

use crate::error::Result;
use crate::graph::{Graph, Value};
use crate::op::{Binary, Op, Unary};
use crate::tensor::{DType, Dim, MAX_RANK};

/// Keeps numerators within the 53 bits that a `float64` holds exactly, and the search short.
const MAX_FACTOR: i64 = 1 << 10;
const MAX_DEPTH: u32 = 6;

struct Fraction {
    numerator: Dim,
    denominator: i64,
}

/// The `float64` tensor `x` cast to the integer type `dtype`, if that takes no arithmetic in `float64`.
pub fn as_integers(g: &Graph, x: Value, dtype: DType) -> Option<Result<Value>> {
    if let Some(sizes) = truncated(g, x) {
        return Some(g.reshape(g.sizes(dtype, &sizes), g.shape(x)));
    }
    let (a, b) = g.as_binary(x, Binary::Div)?;
    let (a, b) = (integers(g, a)?, integers(g, b)?);
    Some(g.binary(Binary::TruncDiv, a, b).and_then(|quotient| g.convert(quotient, dtype)))
}

/// The `I32` tensor that `x` was made from. No quotient of two rounds across an integer.
fn integers(g: &Graph, x: Value) -> Option<Value> {
    match g.def(x) {
        Some((Op::Convert(_), &[source])) => (g.dtype(source) == DType::I32).then_some(source),
        Some((Op::Reshape(shape), &[source])) => g.reshape(integers(g, source)?, shape).ok(),
        _ => {
            let numbers = g.known(x)?.to_f64s();
            let is_whole = numbers.iter().all(|&number| f64::from(number as i32) == number);
            is_whole.then(|| g.convert(x, DType::I32).ok())?
        }
    }
}

/// The elements of a scalar or a shape rounded towards 0, if they are made from sizes without rounding.
fn truncated(g: &Graph, x: Value) -> Option<Vec<Dim>> {
    let count = g.ty(x).elements().size().filter(|&count| g.rank(x) <= 1 && count <= MAX_RANK)?;
    let element = |at: usize| {
        let Fraction { numerator, denominator } = fraction(g, x, at, MAX_DEPTH)?;
        let part = |signed: &Dim| signed.larger(0).floor_div(denominator);
        Some(part(&numerator) - part(&-&numerator))
    };
    (0..count).map(element).collect()
}

/// The true value of one element of `x`. Only its last step may have rounded, which cannot cross an
/// integer.
fn fraction(g: &Graph, x: Value, at: usize, depth: u32) -> Option<Fraction> {
    let at = if g.ty(x).elements() == 1 { 0 } else { at };
    let whole = |numerator: Dim| Fraction { numerator, denominator: 1 };
    let inner = |x: Value| fraction(g, x, at, depth.checked_sub(1)?);
    let exact = |x: Value| inner(x).filter(|f| f.denominator.count_ones() == 1);
    let found = match g.def(x) {
        None => {
            let number = *g.known(x)?.to_f64s().get(at)?;
            let mut powers = (0..=MAX_FACTOR.ilog2()).map(|bits| 1 << bits);
            let denominator = powers.find(|&power| (number * power as f64).fract() == 0.0)?;
            Fraction { numerator: ((number * denominator as f64) as i64).into(), denominator }
        }
        Some((Op::Convert(_), &[size])) => whole(g.known_dims(size)?.get(at)?.clone()),
        Some((Op::Unary(Unary::Floor), &[x])) => {
            inner(x).map(|f| whole(f.numerator.floor_div(f.denominator)))?
        }
        Some((Op::Unary(Unary::Ceil), &[x])) => {
            inner(x).map(|f| whole(f.numerator.ceil_div(f.denominator)))?
        }
        Some((Op::Binary(binary), &[a, b])) => {
            let (a, b) = (exact(a)?, exact(b)?);
            let (left, right) = (&a.numerator * b.denominator, &b.numerator * a.denominator);
            let both = a.denominator * b.denominator;
            let (numerator, denominator) = match binary {
                Binary::Add => (left + right, both),
                Binary::Sub => (left - right, both),
                Binary::Mul => (a.numerator * b.numerator, both),
                Binary::Div => (left, right.fixed().filter(|&divisor| divisor > 0)?),
                _ => return None,
            };
            Fraction { numerator, denominator }
        }
        _ => return None,
    };
    let is_small = found.numerator.terms().all(|(factors, scale)| {
        factors.len() <= 1
            && scale.unsigned_abs() <= MAX_FACTOR.pow(1 + u32::from(factors.is_empty())) as u64
    });
    (is_small && found.denominator <= MAX_FACTOR).then_some(found)
}
