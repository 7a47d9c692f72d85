//! Matrix products, convolutions, Fourier transforms and linear algebra.

use itertools::{Itertools, izip};

use super::movement::LEAST_PADDING;
use super::site::Site;
use super::table::Import::One;
use super::table::Table;
use crate::compose;
use crate::compose::linalg::{self, Triangular};
use crate::error::{Result, ensure, invalid, unsupported};
use crate::graph::Value;
use crate::op::{DotAxes, FftKind, Op, WindowAxis};
use crate::tensor::{DType, Dim, Permutation};

pub(super) const OPS: Table = &[
    ("cholesky", One(|site| cholesky(site, site.attributes.flag("lower")?))),
    ("convolution", One(|site| site.inputs().and_then(|[x, filter]| conv(site, x, filter, None)))),
    ("dot", One(dot)),
    ("dot_general", One(dot_general)),
    ("dynamic_conv", One(|s| s.inputs().and_then(|[x, w, padding]| conv(s, x, w, Some(padding))))),
    ("einsum", One(einsum)),
    ("fft", One(fft)),
    ("triangular_solve", One(triangular_solve)),
    ("unary_einsum", One(einsum)),
];

/// Builds a product in a type that holds both operands and the result.
fn product(site: &Site, op: Op, a: Value, b: Value) -> Result<Value> {
    let (g, result) = (site.g, site.dtype()?);
    let floats = || [g.dtype(a), g.dtype(b), result].into_iter().filter(|dtype| dtype.is_float());
    let dtype = match floats().find(|wide| floats().all(|other| wide.holds(other))) {
        _ if result == DType::C64 || floats().next().is_none() => result,
        widest => widest.unwrap_or(DType::F32),
    };
    g.convert(g.op(op, &[g.convert(a, dtype)?, g.convert(b, dtype)?])?, result)
}

fn dot(site: &Site) -> Result<Value> {
    let [a, b] = site.inputs()?;
    let contracted = vec![(site.g.rank(a).saturating_sub(1), 0)];
    product(site, Op::Dot(DotAxes { batch: Vec::new(), contracted }), a, b)
}

fn dot_general(site: &Site) -> Result<Value> {
    if ["sparsity_config", "block_scaling_config"].iter().any(|key| site.attributes.has(key)) {
        return Err(unsupported!("block-scaled and sparse products are not converted"));
    }
    let [a, b] = site.inputs()?;
    let pairs = |left, right| {
        let (left, right) = (site.attributes.indices(left)?, site.attributes.indices(right)?);
        ensure!(left.len() == right.len(), "the axes {left:?} and {right:?} do not pair up");
        Ok(left.into_iter().zip(right).collect())
    };
    let batch = pairs("lhs_batching_dimensions", "rhs_batching_dimensions")?;
    let contracted = pairs("lhs_contracting_dimensions", "rhs_contracting_dimensions")?;
    product(site, Op::Dot(DotAxes { batch, contracted }), a, b)
}

fn einsum(site: &Site) -> Result<Value> {
    let widened = site.inputs.iter().map(|&x| site.g.convert(x, site.dtype()?));
    let operands: Vec<Value> = widened.try_collect()?;
    compose::einsum::einsum(site.g, site.attributes.string("einsum_config")?, &operands)
}

fn conv(site: &Site, x: Value, filter: Value, padding: Option<Value>) -> Result<Value> {
    let (g, attributes) = (site.g, &site.attributes);
    let layout = |first, spatial, last| {
        let ends = [attributes.index(first)?, attributes.index(last)?];
        Permutation::new([&ends[..1], &attributes.indices(spatial)?, &ends[1..]].concat())
    };
    let input =
        layout("input_batch_dimension", "input_spatial_dimensions", "input_feature_dimension")?;
    let output =
        layout("output_batch_dimension", "output_spatial_dimensions", "output_feature_dimension")?;
    let kernel = layout(
        "kernel_output_feature_dimension",
        "kernel_spatial_dimensions",
        "kernel_input_feature_dimension",
    )?;
    let count = kernel.len() - 2;
    let reversed = attributes.ints_or("window_reversal", count, 0)?;
    let reversed = (1..=count).filter(|axis| reversed[axis - 1] != 0).collect_vec();
    let (x, filter) =
        (g.transpose(x, &input)?, g.reverse(g.transpose(filter, &kernel)?, &reversed)?);
    let amounts = match padding {
        Some(padding) => g.read_dims(padding, LEAST_PADDING)?.into_iter().tuples().collect(),
        None => site.padding(count)?,
    };
    let window = window(
        &g.shape(filter)[1..=count],
        site.steps("window_strides", count)?,
        site.steps("lhs_dilation", count)?,
        site.steps("rhs_dilation", count)?,
        amounts,
    );
    let groups = |key| if attributes.has(key) { attributes.index(key) } else { Ok(1) };
    let features = g.dim(filter, count + 1)? * groups("feature_group_count")?;
    ensure!(features.may_equal(g.dim(x, input.len() - 1)?), "the feature groups do not fit");
    let conv = Op::Conv { window, batch_groups: groups("batch_group_count")? };
    g.transpose(product(site, conv, x, filter)?, &output.inverse())
}

pub(super) fn window(
    sizes: &[Dim],
    strides: Vec<usize>,
    base_dilations: Vec<usize>,
    dilations: Vec<usize>,
    padding: Vec<(Dim, Dim)>,
) -> Vec<WindowAxis> {
    izip!(sizes.iter().cloned(), strides, base_dilations, dilations, padding)
        .map(|(size, stride, base_dilation, dilation, (low, high))| WindowAxis {
            size,
            stride,
            dilation,
            base_dilation,
            low,
            high,
        })
        .collect()
}

fn fft(site: &Site) -> Result<Value> {
    let kind = match site.attributes.string("fft_type")? {
        "FFT" => FftKind::Forward,
        "IFFT" => FftKind::Inverse,
        "RFFT" => FftKind::RealForward,
        "IRFFT" => FftKind::RealInverse,
        other => return Err(invalid!("{other} is no kind of Fourier transform")),
    };
    site.g.op(Op::Fft { kind, lengths: site.attributes.indices("fft_length")? }, &site.inputs)
}

pub(super) fn cholesky(site: &Site, lower: bool) -> Result<Value> {
    let (g, ([a], _)) = (site.g, site.leading()?);
    ensure!(g.rank(a) >= 2, "{} is not a matrix", g.ty(a));
    let flipped = |x| if lower { Ok(x) } else { g.move_axis(x, g.rank(a) - 2, g.rank(a) - 1) };
    flipped(linalg::cholesky(g, flipped(a)?)?)
}

fn triangular_solve(site: &Site) -> Result<Value> {
    let ([a, b], attributes) = (site.inputs()?, &site.attributes);
    let system = Triangular {
        left: attributes.flag("left_side")?,
        lower: attributes.flag("lower")?,
        unit_diagonal: attributes.flag("unit_diagonal")?,
        transposed: attributes.string("transpose_a").is_ok_and(|how| how != "NO_TRANSPOSE"),
    };
    linalg::triangular_solve(site.g, a, b, system)
}
