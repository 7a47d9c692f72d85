//! Colours and warps.

use super::Rule::One;
use super::{Call, Rules};
use crate::compose::sizes;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::graph::{Graph, Value};
use crate::op::{Binary, Reduction, Unary};
use crate::tensor::{DType, Dim, Tensor};

pub const RULES: Rules = &[
    ("AdjustContrastv2", One(adjust_contrast)),
    ("RGBToHSV", One(rgb_to_hsv)),
    ("HSVToRGB", One(hsv_to_rgb)),
    ("AdjustHue", One(adjust_hue)),
    ("AdjustSaturation", One(adjust_saturation)),
    ("ImageProjectiveTransformV2 ImageProjectiveTransformV3", One(warp)),
];

fn adjust_contrast(c: &Call) -> Result<Value> {
    let (g, [x, factor]) = (c.g, c.inputs()?);
    let row = sizes::axis(-3, g.rank(x))?;
    let mean = g.reduce(Reduction::Mean, x, &[row, row + 1])?;
    g.add(g.mul(g.sub(x, mean)?, g.convert(factor, g.dtype(x))?)?, mean)
}

/// Those of the first input, each with the axis kept.
fn channels(c: &Call) -> Result<[Value; 3]> {
    let (g, x) = (c.g, c.input(0)?);
    let last = c.last_axis(x)?;
    ensure!(g.dim(x, last)?.may_equal(&3.into()), "{} does not have three channels", g.ty(x));
    Ok([g.slice_axis(x, last, 0, 1)?, g.slice_axis(x, last, 1, 1)?, g.slice_axis(x, last, 2, 1)?])
}

struct Colour {
    /// From 0 to 1.
    hue: Value,
    /// The greatest channel, and its distance from the least.
    value: Value,
    chroma: Value,
}

impl Colour {
    fn of_rgb(c: &Call) -> Result<Self> {
        let (g, [red, green, blue]) = (c.g, channels(c)?);
        let value = g.max(g.max(red, green)?, blue)?;
        let chroma = g.sub(value, g.min(g.min(red, green)?, blue)?)?;
        let sector = |a, b, start: i64| g.add(g.sub(a, b)?, g.mul(chroma, start)?);
        let not_red =
            g.select(g.eq(green, value)?, sector(blue, red, 2)?, sector(red, green, 4)?)?;
        let angle = g.select(g.eq(red, value)?, g.sub(green, blue)?, not_red)?;
        let hue = g.select(g.gt(chroma, 0)?, g.div(angle, g.mul(chroma, 6)?)?, 0)?;
        Ok(Self { hue: wrapped(g, hue)?, value, chroma })
    }

    fn saturation(&self, g: &Graph) -> Result<Value> {
        g.select(g.gt(self.value, 0)?, g.div(self.chroma, self.value)?, 0)
    }

    fn rgb(&self, g: &Graph) -> Result<Value> {
        let each =
            |numbers: [f64; 3]| g.constant(Tensor::from_f64s(g.dtype(self.hue), &[3], numbers));
        // How far each channel lies below the greatest is a trapezium over the hue.
        let distance = g.abs(g.sub(g.mul(self.hue, 6)?, each([3.0, 2.0, 4.0]))?)?;
        let slope = g.add(g.mul(distance, each([-1.0, 1.0, 1.0]))?, each([2.0, -1.0, -1.0]))?;
        g.sub(self.value, g.mul(g.clamp(slope, 0, 1)?, self.chroma)?)
    }
}

fn wrapped(g: &Graph, hue: Value) -> Result<Value> {
    g.sub(hue, g.floor(hue)?)
}

fn rgb_to_hsv(c: &Call) -> Result<Value> {
    let colour = Colour::of_rgb(c)?;
    c.g.concat(&[colour.hue, colour.saturation(c.g)?, colour.value], c.last_axis(colour.hue)?)
}

fn hsv_to_rgb(c: &Call) -> Result<Value> {
    let [hue, saturation, value] = channels(c)?;
    Colour { hue, value, chroma: c.g.mul(saturation, value)? }.rgb(c.g)
}

fn adjust_hue(c: &Call) -> Result<Value> {
    let (g, colour) = (c.g, Colour::of_rgb(c)?);
    let turned = g.add(colour.hue, g.convert(c.input(1)?, g.dtype(colour.hue))?)?;
    Colour { hue: wrapped(g, turned)?, ..colour }.rgb(g)
}

fn adjust_saturation(c: &Call) -> Result<Value> {
    let (g, colour) = (c.g, Colour::of_rgb(c)?);
    let scaled = g.mul(colour.saturation(g)?, g.convert(c.input(1)?, g.dtype(colour.hue))?)?;
    Colour { chroma: g.mul(g.clamp(scaled, 0, 1)?, colour.value)?, ..colour }.rgb(g)
}

/// Each cell of the result reads the place that a projective map sends it to.
fn warp(c: &Call) -> Result<Value> {
    let (g, images, maps, size) = (c.g, c.input(0)?, c.input(1)?, c.sizes(2)?);
    let ([batch, height, width, depth], [rows, columns], 2) =
        (g.shape(images), &size[..], g.rank(maps))
    else {
        return Err(invalid!("it takes a batch of images, their maps, and a height and a width"));
    };
    let y = g.iota(DType::F32, &[Dim::ONE, rows.clone(), Dim::ONE], 1)?;
    let x = g.iota(DType::F32, &[Dim::ONE, Dim::ONE, columns.clone()], 2)?;
    let entry = |at: usize| g.expand(g.slice_axis(maps, 1, at, 1)?, 2);
    let linear = |at: usize| g.add(g.mul(entry(at)?, x)?, g.mul(entry(at + 1)?, y)?);
    let scale = g.add(linear(6)?, 1)?;
    let is_finite = g.ne(scale, 0)?;
    let place = |at: usize, size: &Dim| {
        let projected = g.div(g.add(linear(at)?, entry(at + 2)?)?, scale)?;
        // A place at infinity is sent outside the image.
        g.select(is_finite, folded_in(c, projected, size)?, -2)
    };
    let (x, y) = (place(0, width)?, place(3, height)?);
    let fill = c.inputs.get(3).copied().unwrap_or_else(|| g.scalar(DType::F32, 0.0));
    let fill = g.convert(fill, g.dtype(images))?;
    let pixels = g.reshape(images, [batch * height * width, depth.clone()])?;
    let image = g.iota(DType::I32, &[batch.clone(), Dim::ONE, Dim::ONE], 0)?;
    let read = |y: Value, x: Value| {
        let (mut index, mut is_inside) = (image, g.scalar(DType::Bool, 1.0));
        for (at, size) in [(y, height), (x, width)] {
            let inside = g.clamp(at, 0, g.size_as(DType::F32, &(size - 1))?)?;
            let before = g.mul(index, g.size(DType::I32, size))?;
            index = g.add(before, g.convert(inside, DType::I32)?)?;
            is_inside = g.and(is_inside, g.eq(at, inside)?)?;
        }
        g.select(g.expand(is_inside, 3)?, g.take(pixels, index, 0)?, fill)
    };
    if c.attrs.get::<&str>("interpolation")? == "NEAREST" {
        return read(g.op(Unary::RoundAway, &[y])?, g.op(Unary::RoundAway, &[x])?);
    }
    let between = |at: Value, cell: &dyn Fn(Value) -> Result<Value>| {
        let (low, high) = (g.floor(at)?, g.add(g.floor(at)?, 1)?);
        let share = |end, weight| g.mul(g.convert(cell(end)?, DType::F32)?, g.expand(weight, 3)?);
        g.add(share(low, g.sub(high, at)?)?, share(high, g.sub(at, low)?)?)
    };
    g.convert(between(y, &|y| between(x, &|x| read(y, x)))?, g.dtype(images))
}

/// The place within `size` cells that stands for `at`, by the node's fill mode.
fn folded_in(c: &Call, at: Value, size: &Dim) -> Result<Value> {
    let (g, length) = (c.g, c.g.size_as(DType::F32, size)?);
    let last = g.sub(length, 1)?;
    let folded = match c.attrs.or("fill_mode", "CONSTANT")? {
        "CONSTANT" => return Ok(at),
        "NEAREST" => at,
        "REFLECT" => {
            let period = g.mul(length, 2)?;
            let phase = g.binary(Binary::FloorMod, at, period)?;
            g.select(g.lt(phase, length)?, phase, g.sub(g.sub(period, 1)?, phase)?)?
        }
        "WRAP" => {
            // TensorFlow counts the turns in lengths that are one cell short.
            let turns = g.floor(g.div(g.abs(at)?, g.max(last, 1)?)?)?;
            let back = g.select(g.gt(at, last)?, g.neg(turns)?, 0)?;
            g.add(at, g.mul(g.select(g.lt(at, 0)?, g.add(turns, 1)?, back)?, length)?)?
        }
        other => return Err(unsupported!("the fill mode {other} is not supported")),
    };
    g.clamp(folded, 0, last)
}
