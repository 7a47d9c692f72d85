//! StableHLO's elementwise ops.

use std::f64::consts::{LN_2, LOG2_E};

use super::quantized;
use super::site::{Site, leaves};
use super::table::Import::{self, Formula, One};
use super::table::Table;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::graph::{Graph, Value};
use crate::op::{Binary, Comparison, Op, Unary};
use crate::tensor::DType;

pub(super) const OPS: Table = &[
    ("abs", Import::Unary(Unary::Abs)),
    ("cbrt", Import::Unary(Unary::Cbrt)),
    ("ceil", Import::Unary(Unary::Ceil)),
    ("cosine", Import::Unary(Unary::Cos)),
    ("count_leading_zeros", Import::Unary(Unary::LeadingZeros)),
    ("exponential", Import::Unary(Unary::Exp)),
    ("exponential_minus_one", Import::Unary(Unary::Expm1)),
    ("floor", Import::Unary(Unary::Floor)),
    ("is_finite", Import::Unary(Unary::IsFinite)),
    ("log", Import::Unary(Unary::Log)),
    ("log_plus_one", Import::Unary(Unary::Log1p)),
    ("logistic", Import::Unary(Unary::Logistic)),
    ("negate", Import::Unary(Unary::Neg)),
    ("not", Import::Unary(Unary::Not)),
    ("popcnt", Import::Unary(Unary::Popcount)),
    ("round_nearest_afz", Import::Unary(Unary::RoundAway)),
    ("round_nearest_even", Import::Unary(Unary::Round)),
    ("rsqrt", Import::Unary(Unary::Rsqrt)),
    ("sign", Import::Unary(Unary::Sign)),
    ("sine", Import::Unary(Unary::Sin)),
    ("sqrt", Import::Unary(Unary::Sqrt)),
    ("tan", Import::Unary(Unary::Tan)),
    ("tanh", Import::Unary(Unary::Tanh)),
    ("add", Import::Binary(Binary::Add)),
    ("and", Import::Binary(Binary::And)),
    ("atan2", Import::Binary(Binary::Atan2)),
    ("complex", Import::Binary(Binary::Complex)),
    ("divide", Import::Binary(Binary::Div)),
    ("maximum", Import::Binary(Binary::Max)),
    ("minimum", Import::Binary(Binary::Min)),
    ("multiply", Import::Binary(Binary::Mul)),
    ("or", Import::Binary(Binary::Or)),
    ("power", Import::Binary(Binary::Pow)),
    ("remainder", Import::Binary(Binary::Rem)),
    ("shift_left", Import::Binary(Binary::ShiftLeft)),
    ("shift_right_arithmetic", Import::Binary(Binary::ShiftRightArithmetic)),
    ("shift_right_logical", Import::Binary(Binary::ShiftRightLogical)),
    ("subtract", Import::Binary(Binary::Sub)),
    ("xor", Import::Binary(Binary::Xor)),
    ("bitcast_convert", One(bitcast)),
    ("clamp", One(|s| operands(s).and_then(|[low, x, high]| s.g.clamp(x, low, high)))),
    ("compare", One(compare)),
    ("convert", One(|s| s.inputs().and_then(|[x]| s.g.convert(x, s.dtype()?)))),
    ("exp2", Formula(exp2)),
    ("fma", One(fma)),
    ("imag", Formula(imag)),
    ("log2", Formula(|g, x| widened(g, x, |x| g.mul(g.log(x)?, LOG2_E)))),
    ("map", One(map)),
    (
        "real",
        Formula(|g, x| if g.dtype(x) == DType::C64 { g.op(Unary::Real, &[x]) } else { Ok(x) }),
    ),
    ("reduce_precision", One(reduce_precision)),
    ("select", One(|s| operands(s).and_then(|[condition, a, b]| s.g.select(condition, a, b)))),
];

pub(super) fn unary(site: &Site, unary: Unary) -> Result<Value> {
    let [x] = site.inputs()?;
    check_complex(site.g.dtype(x), unary.result(DType::C64))?;
    site.g.op(unary, &[x])
}

pub(super) fn binary(site: &Site, binary: Binary) -> Result<Value> {
    let [a, b] = operands(site)?;
    check_complex(site.g.dtype(a), binary.result(DType::C64))?;
    site.g.binary(binary, a, b)
}

fn check_complex(dtype: DType, complex_result: Option<DType>) -> Result<()> {
    match (dtype, complex_result) {
        (DType::C64, None) => Err(unsupported!("it is not converted for complex numbers")
            .advise("work on the real and imaginary parts")),
        _ => Ok(()),
    }
}

/// Operands that are promised to have one shape. Where their sizes are spelled differently, a
/// broadcast takes the sizes of an operand that is not one, so that it can be absorbed.
fn operands<const N: usize>(site: &Site) -> Result<[Value; N]> {
    let (g, mut operands) = (site.g, site.inputs::<N>()?);
    let is_whole = |x: &&Value| g.unbroadcast(**x) == **x && g.rank(**x) > 0;
    if let Some(shape) = operands.iter().find(is_whole).map(|&x| g.shape(x))
        && !site.op.name.contains('.')
    {
        for x in operands.iter_mut().filter(|x| g.unbroadcast(**x) != **x && g.shape(**x) != shape)
        {
            *x = g.broadcast_to(g.unbroadcast(*x), shape)?;
        }
    }
    Ok(operands)
}

pub(super) fn compare(site: &Site) -> Result<Value> {
    let [a, b] = operands(site)?;
    let comparison = match site.attributes.string("comparison_direction")? {
        "EQ" => Comparison::Eq,
        "NE" => Comparison::Ne,
        "LT" => Comparison::Lt,
        "LE" => Comparison::Le,
        "GT" => Comparison::Gt,
        "GE" => Comparison::Ge,
        other => return Err(invalid!("{other} is no comparison")),
    };
    let total_order = site.g.dtype(a).is_float()
        && site.attributes.string("compare_type").is_ok_and(|kind| kind == "TOTALORDER");
    site.g.binary(Op::Compare { comparison, total_order }, a, b)
}

fn bitcast(site: &Site) -> Result<Value> {
    let (g, [x], result) = (site.g, site.inputs()?, site.result(0)?);
    let x = leaves(&site.op.operands)?.iter().try_fold(x, |x, ty| quantized::stored(g, x, ty))?;
    let (from, to) = (g.dtype(x), result.dtype()?);
    if from != to && [from, to].iter().any(|dtype| dtype.bits() < 8 || *dtype == DType::F64) {
        return Err(unsupported!("LiteRT cannot reinterpret {from} as {to}"));
    }
    quantized::real(g, g.bitcast(x, to)?, result)
}

/// Runs `build` in `F32` if `x` is of a half type.
fn widened(g: &Graph, x: Value, build: impl FnOnce(Value) -> Result<Value>) -> Result<Value> {
    match g.dtype(x) {
        half @ (DType::F16 | DType::BF16) => g.convert(build(g.convert(x, DType::F32)?)?, half),
        _ => build(x),
    }
}

fn exp2(g: &Graph, x: Value) -> Result<Value> {
    match g.dtype(x) {
        DType::C64 => g.exp(g.mul(x, LN_2)?),
        // Exact at whole numbers, which is how powers of two are made.
        _ => g.pow(2.0, x),
    }
}

fn fma(site: &Site) -> Result<Value> {
    let (g, [a, b, c]) = (site.g, operands(site)?);
    widened(g, a, |a| g.add(g.mul(a, g.convert(b, g.dtype(a))?)?, g.convert(c, g.dtype(a))?))
}

fn imag(g: &Graph, x: Value) -> Result<Value> {
    match g.dtype(x) {
        DType::C64 => g.op(Unary::Imag, &[x]),
        dtype => g.filled(dtype, g.shape(x), 0.0),
    }
}

fn reduce_precision(site: &Site) -> Result<Value> {
    let bits = |key| site.attributes.index(key).map(|bits| bits.min(64) as u32);
    let (exponent_bits, mantissa_bits) = (bits("exponent_bits")?, bits("mantissa_bits")?);
    ensure!(exponent_bits > 0, "a float needs an exponent");
    unary(site, Unary::ReducePrecision { exponent_bits, mantissa_bits })
}

fn map(site: &Site) -> Result<Value> {
    let (g, ([first], _), body) = (site.g, site.leading()?, site.scalar_region(0)?);
    if !g.nested_nodes(&body).iter().all(|node| node.op.is_elementwise()) {
        return Err(unsupported!("its body is more than elementwise arithmetic"));
    }
    let result = g.inline(&body, &site.inputs)?.pop();
    g.broadcast_to(result.ok_or_else(|| invalid!("the body has no result"))?, g.shape(first))
}
