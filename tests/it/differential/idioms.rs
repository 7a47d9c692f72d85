//! Steps that spell out an activation, a norm or a softmax, now and then with one detail wrong.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use hlo2tflite::Result;
use hlo2tflite::graph::Value;
use hlo2tflite::op::{Reduction, Unary};
use hlo2tflite::tensor::{DType, Dim};

use super::generator::{Draw, Step};
use super::primitives::comparison;

/// Each with its weight in the draw.
pub const STEPS: &[(usize, Step)] =
    &[(3, clamp), (4, gated), (3, piecewise), (3, softmax), (3, norm), (1, power)];

fn near(d: &mut Draw, number: f64) -> f64 {
    let wrong = d.pick(&[-number, number * 1.05, number + 0.1]);
    d.mostly(number, wrong)
}

/// `x`, or now and then another value in its place.
fn again(d: &mut Draw, x: Value) -> Result<Value> {
    if d.one_in(10) { d.partner(x) } else { Ok(x) }
}

fn clamp(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, (low, high)) = (d.g, d.pick(&[(0.0, 6.0), (-1.0, 1.0), (0.0, 1.0), (6.0, 0.0)]));
    let (x, low, high) = (g.mul(x, d.pick(&[1.0, 5.0]))?, near(d, low), near(d, high));
    if d.rng.bool() {
        g.min(d.share(g.max(x, low)?), high)
    } else {
        g.max(low, d.share(g.min(high, x)?))
    }
}

/// `x` times a gate: the GELUs, swish and hard swish.
fn gated(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, inner) = (d.g, again(d, x)?);
    let gate = match d.rng.usize(..5) {
        0 => g.mul(
            g.add(g.op(Unary::Erf, &[g.mul(inner, near(d, FRAC_1_SQRT_2))?])?, near(d, 1.0))?,
            near(d, 0.5),
        )?,
        1 => g.mul(g.op(Unary::Erfc, &[g.mul(g.neg(inner)?, near(d, FRAC_1_SQRT_2))?])?, 0.5)?,
        2 => {
            let cubic = g.add(inner, g.mul(g.mul(g.mul(x, x)?, x)?, near(d, 0.044715))?)?;
            g.mul(g.add(g.tanh(g.mul(cubic, near(d, FRAC_2_PI.sqrt()))?)?, 1.0)?, near(d, 0.5))?
        }
        3 => {
            let power = g.exp(g.mul(inner, near(d, -1.0))?)?;
            g.div(near(d, 1.0), g.add(d.share(power), near(d, 1.0).abs())?)?
        }
        _ => {
            g.div(g.clamp(g.add(inner, near(d, 3.0))?, near(d, 0.0), near(d, 6.0))?, near(d, 6.0))?
        }
    };
    let gate = d.share(gate);
    if d.one_in(6) { Ok(gate) } else { g.mul(x, gate) }
}

/// Leaky and parametric rectifiers, ELU and the absolute value.
fn piecewise(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, slope) = (d.g, d.constant(d.g.shape(x))?);
    let below = if d.one_in(4) {
        g.op(Unary::Expm1, &[g.min(x, 0.0)?])?
    } else {
        g.mul(again(d, x)?, slope)?
    };
    match d.rng.usize(..4) {
        0 => g.max(x, below),
        1 => g.add(g.max(x, near(d, 0.0))?, g.mul(slope, g.min(x, near(d, 0.0))?)?),
        _ => g.select(g.binary(comparison(d), again(d, x)?, near(d, 0.0))?, x, below),
    }
}

fn softmax(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, axis) = (d.g, d.axis(x)?);
    let along = |d: &mut Draw| if d.one_in(8) { d.axes(x) } else { Ok(vec![axis]) };
    let shifted = g.sub(x, g.reduce(Reduction::Max, x, &along(d)?)?)?;
    let powers = d.share(g.exp(shifted)?);
    let sum = g.reduce(d.mostly(Reduction::Sum, Reduction::Mean), powers, &along(d)?)?;
    match d.rng.usize(..4) {
        0 => g.sub(shifted, g.log(sum)?),
        1 => g.mul(powers, g.div(near(d, 1.0), sum)?),
        _ => g.div(powers, sum),
    }
}

/// Layer, group and RMS norms.
fn norm(d: &mut Draw, x: Value) -> Result<Value> {
    let (g, axes) = (d.g, d.axes(x)?);
    let mean = |d: &mut Draw, x: Value| {
        let count: Dim = axes.iter().map(|&axis| &g.shape(x)[axis]).product();
        let count = g.size_as(DType::F32, &(count + d.mostly(0, 1)))?;
        let sum = d.share(g.reduce(Reduction::Sum, x, &axes)?);
        if d.rng.bool() { g.div(sum, count) } else { g.mul(sum, g.div(1.0, count)?) }
    };
    let centred = if d.one_in(3) { x } else { g.sub(x, mean(d, x)?)? };
    let variance = g.add(mean(d, g.mul(centred, centred)?)?, 0.01)?;
    let normal = if d.rng.bool() {
        g.mul(centred, g.rsqrt(variance)?)?
    } else {
        g.div(centred, g.sqrt(variance)?)?
    };
    g.add(g.mul(normal, d.constant(g.shape(x))?)?, d.constant(g.shape(x))?)
}

fn power(d: &mut Draw, x: Value) -> Result<Value> {
    let g = d.g;
    match d.rng.bool() {
        true => g.pow(g.sub(g.tanh(x)?, d.partner(x)?)?, d.pick(&[0.0, 1.0, 2.0, 2.0, 3.0])),
        false => g.pow(g.add(g.abs(x)?, 0.5)?, d.pick(&[0.5, -0.5, -1.0, -2.0, 1.3])),
    }
}
