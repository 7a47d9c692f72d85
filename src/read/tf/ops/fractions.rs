//! Sizes that pass through `float64`, which LiteRT lacks. TensorFlow's `/` on integers gives that type,
//! so `tf.cast(tf.math.ceil(length / 2), tf.int32)` is common. Where it is exact, it is done on sizes.

use crate::compose::sizes::known_dim;
use crate::graph::{Graph, Value};
use crate::op::{Binary, Op, Unary};
use crate::tensor::Dim;

/// Keeps numerators within the 53 bits that a `float64` holds exactly, and the search short.
const MAX_FACTOR: i64 = 1 << 10;
const MAX_DEPTH: u32 = 6;

struct Fraction {
    numerator: Dim,
    denominator: i64,
}

/// The `float64` scalar `x` rounded towards 0, if it is made from sizes without rounding.
pub fn truncated(g: &Graph, x: Value) -> Option<Dim> {
    let Fraction { numerator, denominator } =
        fraction(g, x, MAX_DEPTH).filter(|_| g.rank(x) == 0)?;
    Some(numerator.larger(0).floor_div(denominator) - (-numerator).larger(0).floor_div(denominator))
}

/// The true value of `x`. Only its last step may have rounded, which cannot cross an integer.
fn fraction(g: &Graph, x: Value, depth: u32) -> Option<Fraction> {
    let whole = |numerator: Dim| Fraction { numerator, denominator: 1 };
    let inner = |x: Value| fraction(g, x, depth.checked_sub(1)?);
    let exact = |x: Value| inner(x).filter(|f| f.denominator.count_ones() == 1);
    let found = match g.def(x) {
        None => {
            let number = g.as_number(x)?;
            let mut powers = (0..=MAX_FACTOR.ilog2()).map(|bits| 1 << bits);
            let denominator = powers.find(|&power| (number * power as f64).fract() == 0.0)?;
            Fraction { numerator: ((number * denominator as f64) as i64).into(), denominator }
        }
        Some((Op::Convert(_), &[size])) => whole(known_dim(g, size)?),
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
