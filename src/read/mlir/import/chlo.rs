//! CHLO's functions.

use super::site::Site;
use super::table::Import::{self, Formula, Formula2, Many, One};
use super::table::Table;
use super::{elementwise, top_k};
use crate::compose::special;
use crate::error::{Result, unsupported};
use crate::graph::{Graph, Value};
use crate::op::{Binary, Unary};
use crate::tensor::DType;

macro_rules! broadcasting {
    ($binary:ident) => {
        One(|site| elementwise::binary(&aligned(site)?, Binary::$binary))
    };
    ($formula:path) => {
        One(|site| aligned(site)?.inputs().and_then(|[a, b]| $formula(site.g, a, b)))
    };
}

pub(super) const OPS: Table = &[
    ("chlo.acos", Formula(special::acos)),
    ("chlo.acosh", Formula(special::acosh)),
    ("chlo.asin", Formula(special::asin)),
    ("chlo.asinh", Formula(special::asinh)),
    ("chlo.atan", Formula(special::atan)),
    ("chlo.atanh", Formula(special::atanh)),
    ("chlo.bessel_i1e", Formula(special::bessel_i1e)),
    ("chlo.conj", Formula(conjugate)),
    ("chlo.constant_like", One(constant_like)),
    ("chlo.cosh", Formula(special::cosh)),
    ("chlo.digamma", Formula(special::digamma)),
    ("chlo.erf", Import::Unary(Unary::Erf)),
    ("chlo.erf_inv", Formula(special::erf_inv)),
    ("chlo.erfc", Import::Unary(Unary::Erfc)),
    ("chlo.is_inf", Formula(special::is_inf)),
    ("chlo.is_neg_inf", Formula(|g, x| g.eq(x, f64::NEG_INFINITY))),
    ("chlo.is_pos_inf", Formula(|g, x| g.eq(x, f64::INFINITY))),
    ("chlo.lgamma", Formula(special::lgamma)),
    ("chlo.mulhi", Formula2(high_product)),
    ("chlo.next_after", Formula2(special::next_after)),
    ("chlo.polygamma", Formula2(special::polygamma)),
    ("chlo.sinh", Formula(special::sinh)),
    ("chlo.square", Formula(|g, x| g.mul(x, x))),
    ("chlo.tan", Import::Unary(Unary::Tan)),
    ("chlo.top_k", Many(|site| top_k::first(site, site.attributes.index("k")?.into()))),
    ("chlo.zeta", Formula2(special::zeta)),
    ("chlo.broadcast_add", broadcasting!(Add)),
    ("chlo.broadcast_and", broadcasting!(And)),
    ("chlo.broadcast_atan2", broadcasting!(Atan2)),
    ("chlo.broadcast_compare", One(|site| elementwise::compare(&aligned(site)?))),
    ("chlo.broadcast_complex", broadcasting!(Complex)),
    ("chlo.broadcast_divide", broadcasting!(Div)),
    ("chlo.broadcast_maximum", broadcasting!(Max)),
    ("chlo.broadcast_minimum", broadcasting!(Min)),
    ("chlo.broadcast_multiply", broadcasting!(Mul)),
    ("chlo.broadcast_next_after", broadcasting!(special::next_after)),
    ("chlo.broadcast_or", broadcasting!(Or)),
    ("chlo.broadcast_polygamma", broadcasting!(special::polygamma)),
    ("chlo.broadcast_power", broadcasting!(Pow)),
    ("chlo.broadcast_remainder", broadcasting!(Rem)),
    ("chlo.broadcast_select", One(|s| s.inputs().and_then(|[c, a, b]| s.g.select(c, a, b)))),
    ("chlo.broadcast_shift_left", broadcasting!(ShiftLeft)),
    ("chlo.broadcast_shift_right_arithmetic", broadcasting!(ShiftRightArithmetic)),
    ("chlo.broadcast_shift_right_logical", broadcasting!(ShiftRightLogical)),
    ("chlo.broadcast_subtract", broadcasting!(Sub)),
    ("chlo.broadcast_xor", broadcasting!(Xor)),
    ("chlo.broadcast_zeta", broadcasting!(special::zeta)),
];

/// The op with the axes of its lesser operand where `broadcast_dimensions` puts them.
fn aligned<'a>(site: &Site<'a>) -> Result<Site<'a>> {
    let (g, [a, b], axes) =
        (site.g, site.inputs()?, site.attributes.indices("broadcast_dimensions")?);
    let rank = g.rank(a).max(g.rank(b));
    let placed =
        |x| if g.rank(x) == rank || axes.is_empty() { Ok(x) } else { g.place_axes(x, &axes, rank) };
    Ok(Site { inputs: vec![placed(a)?, placed(b)?], ..site.clone() })
}

fn conjugate(g: &Graph, x: Value) -> Result<Value> {
    if g.dtype(x) != DType::C64 {
        return Ok(x);
    }
    g.binary(Binary::Complex, g.op(Unary::Real, &[x])?, g.neg(g.op(Unary::Imag, &[x])?)?)
}

fn constant_like(site: &Site) -> Result<Value> {
    let (g, [like], dtype) = (site.g, site.inputs()?, site.dtype()?);
    let element = match dtype.int_range() {
        Some(_) => g.int_scalar(dtype, site.attributes.int("value")?),
        None => g.scalar(dtype, site.attributes.float("value")?),
    };
    g.broadcast_to(element, g.shape(like))
}

/// The upper half of the double-width product.
fn high_product(g: &Graph, a: Value, b: Value) -> Result<Value> {
    let dtype = g.dtype(a);
    if dtype.bits() > 32 {
        return Err(unsupported!("LiteRT has no 128-bit product"));
    }
    let product = g.mul(g.convert(a, DType::I64)?, g.convert(b, DType::I64)?)?;
    g.convert(g.binary(Binary::ShiftRightArithmetic, product, i64::from(dtype.bits()))?, dtype)
}
