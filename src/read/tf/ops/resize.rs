//! Resizing images. The kinds that LiteRT has no kernel for are a matrix product along each axis.

use std::f64::consts::PI;

use super::Rule::One;
use super::{Call, Rules};
use crate::compose::einsum::matmul;
use crate::compose::slicing::take;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::graph::{Graph, Value};
use crate::op::{Op, Reduction, ResizeKind, Sampling, Unary};
use crate::tensor::{DType, Dim};

pub const RULES: Rules = &[
    (
        "ResizeBilinear",
        One(|c| resize(c, ResizeKind::Bilinear, c.g.convert(c.input(0)?, DType::F32)?)),
    ),
    ("ResizeNearestNeighbor", One(|c| resize(c, ResizeKind::Nearest, c.input(0)?))),
    ("ResizeBicubic", One(|c| resample(c, bicubic))),
    ("ResizeArea", One(|c| resample(c, area))),
    ("ScaleAndTranslate", One(|c| resample(c, scaled_and_translated))),
];

pub fn target(c: &Call) -> Result<[Dim; 2]> {
    let sizes = <[Dim; 2]>::try_from(c.g.read_dims(c.input(1)?, 1)?).ok();
    let sizes = sizes.filter(|sizes| sizes.iter().all(|size| size.bounds().1 > 0));
    sizes.ok_or_else(|| invalid!("the size must be a positive height and width"))
}

fn sampling(c: &Call) -> Result<Sampling> {
    match (c.attrs.flag("align_corners")?, c.attrs.flag("half_pixel_centers")?) {
        (false, false) => Ok(Sampling::Asymmetric),
        (true, false) => Ok(Sampling::AlignCorners),
        (false, true) => Ok(Sampling::HalfPixel),
        (true, true) => Err(invalid!("align_corners and half_pixel_centers exclude each other")),
    }
}

fn resize(c: &Call, kind: ResizeKind, x: Value) -> Result<Value> {
    c.g.op(Op::Resize { kind, sampling: sampling(c)?, size: target(c)? }, &[x])
}

/// One axis of an image. Numbers are `F32`, as in TensorFlow's kernels, whose rounding decides taps.
struct Axis {
    /// 0 for the height, 1 for the width.
    index: i64,
    /// A row that counts the input's cells, and a column that counts the result's.
    sources: Value,
    results: Value,
    length: Value,
    /// Input cells per result cell.
    step: Value,
}

/// `weights` gives an axis' matrix, with a row for each result cell.
fn resample(c: &Call, weights: fn(&Call, &Axis) -> Result<Value>) -> Result<Value> {
    let (g, mut x) = (c.g, c.g.convert(c.input(0)?, DType::F32)?);
    ensure!(g.rank(x) == 4, "{} is not a batch of images", g.ty(x));
    for (index, to) in target(c)?.into_iter().enumerate() {
        let (axis, shape) = (index + 1, g.shape(x));
        let from = &shape[axis];
        let ends =
            if sampling(c)? == Sampling::AlignCorners { (&to - 1).smaller(1) } else { Dim::ZERO };
        let matrix = weights(
            c,
            &Axis {
                index: index as i64,
                sources: g.iota(DType::F32, &[Dim::ONE, from.clone()], 1)?,
                results: g.iota(DType::F32, &[to.clone(), Dim::ONE], 0)?,
                length: g.size_as(DType::F32, from)?,
                step: g.div(
                    g.size_as(DType::F32, &(from - &ends))?,
                    g.size_as(DType::F32, &(&to - &ends))?,
                )?,
            },
        )?;
        let rest = &shape[axis + 1..];
        let product =
            matmul(g, matrix, g.regroup(x, axis + 1..4, &[rest.iter().product()])?, false, false)?;
        x = g.regroup(product, axis + 1..axis + 2, rest)?;
    }
    Ok(x)
}

fn normalized(g: &Graph, weights: Value) -> Result<Value> {
    let total = g.reduce(Reduction::Sum, weights, &[1])?;
    g.div(weights, g.select(g.ge(g.abs(total)?, 1000.0 * f64::from(f32::MIN_POSITIVE))?, total, 1)?)
}

/// One polynomial below a distance of 1, and another up to 2. Coefficients start at the highest power.
fn cubic(g: &Graph, distance: Value, near: [f64; 4], far: [f64; 4]) -> Result<Value> {
    let horner = |[first, rest @ ..]: [f64; 4]| {
        rest.into_iter()
            .try_fold(g.scalar(DType::F32, first), |sum, next| g.add(g.mul(sum, distance)?, next))
    };
    g.select(g.lt(distance, 1)?, horner(near)?, g.select(g.lt(distance, 2)?, horner(far)?, 0)?)
}

/// Keys' kernel, whose slope at a distance of 1 is `a`.
fn keys(g: &Graph, distance: Value, a: f64) -> Result<Value> {
    cubic(g, distance, [a + 2.0, -a - 3.0, 0.0, 1.0], [a, -5.0 * a, 8.0 * a, -4.0 * a])
}

fn bicubic(c: &Call, axis: &Axis) -> Result<Value> {
    // TensorFlow looks the weights up in a table with this many entries per cell.
    const TABLE: i64 = 1024;
    let (g, is_centred) = (c.g, sampling(c)? == Sampling::HalfPixel);
    let half = if is_centred { 0.5 } else { 0.0 };
    let exact = g.sub(g.mul(g.add(axis.results, half)?, axis.step)?, half)?;
    let centre = g.div(g.op(Unary::Round, &[g.mul(exact, TABLE)?])?, TABLE)?;
    let weight = |cell: Value, a| keys(g, g.abs(g.sub(cell, centre)?)?, a);
    if is_centred {
        return normalized(g, weight(axis.sources, -0.5)?);
    }
    // The taps beyond an edge read the cell at that edge.
    let (first, last) = (g.scalar(DType::F32, 0.0), g.sub(axis.length, 1)?);
    let beyond = [(first, -1), (last, 1), (last, 2)];
    beyond.into_iter().try_fold(weight(axis.sources, -0.75)?, |weights, (edge, steps)| {
        g.add(weights, g.select(g.eq(axis.sources, edge)?, weight(g.add(edge, steps)?, -0.75)?, 0)?)
    })
}

/// How much of each cell a result cell covers. The last cell goes on for ever.
fn area(c: &Call, axis: &Axis) -> Result<Value> {
    let g = c.g;
    let (start, end) =
        (g.mul(axis.results, axis.step)?, g.mul(g.add(axis.results, 1)?, axis.step)?);
    let cell_end = g.add(axis.sources, 1)?;
    let cell_end = g.select(g.lt(cell_end, axis.length)?, cell_end, f64::from(f32::MAX))?;
    g.div(g.max(g.sub(g.min(end, cell_end)?, g.max(start, axis.sources)?)?, 0)?, axis.step)
}

fn scaled_and_translated(c: &Call, axis: &Axis) -> Result<Value> {
    let g = c.g;
    let own = |at: usize| take(g, c.input(at)?, g.int_scalar(DType::I32, axis.index), 0);
    let step = g.div(1, own(2)?)?;
    let centre = g.sub(g.mul(g.add(axis.results, 0.5)?, step)?, g.mul(step, own(3)?)?)?;
    let width =
        if c.attrs.or("antialias", true)? { g.max(step, 1)? } else { g.scalar(DType::F32, 1.0) };
    let distance = g.abs(g.mul(g.sub(g.add(axis.sources, 0.5)?, centre)?, g.div(1, width)?)?)?;
    let weights = kernel(g, &c.attrs.or("kernel_type", "lanczos3")?.to_lowercase(), distance)?;
    g.select(g.and(g.ge(centre, 0)?, g.le(centre, axis.length)?)?, normalized(g, weights)?, 0)
}

fn kernel(g: &Graph, name: &str, distance: Value) -> Result<Value> {
    let lanczos = |radius: f64| {
        let angle = g.mul(distance, PI)?;
        let waves = g.mul(g.sin(angle)?, g.sin(g.div(angle, radius)?)?)?;
        let inside =
            g.select(g.le(distance, 1e-3)?, 1, g.div(g.mul(waves, radius)?, g.square(angle)?)?)?;
        g.select(g.gt(distance, radius)?, 0, inside)
    };
    match name {
        "lanczos1" => lanczos(1.0),
        "lanczos3" => lanczos(3.0),
        "lanczos5" => lanczos(5.0),
        "gaussian" => g.select(g.lt(distance, 1.5)?, g.exp(g.mul(g.square(distance)?, -2)?)?, 0),
        "box" => g.mul(g.add(g.sign(g.sub(0.5, distance)?)?, 1)?, 0.5),
        "triangle" => g.max(g.sub(1, distance)?, 0),
        "keyscubic" => keys(g, distance, -0.5),
        "mitchellcubic" => cubic(
            g,
            distance,
            [7.0 / 6.0, -2.0, 0.0, 8.0 / 9.0],
            [-7.0 / 18.0, 2.0, -10.0 / 3.0, 16.0 / 9.0],
        ),
        _ => Err(unsupported!("the kernel {name} is not supported")),
    }
}
