//! Elementwise operators and reductions.

use super::call::{Call, count};
use crate::compose::{arrays, layers, scatter, sizes};
use crate::error::{Result, invalid};
use crate::graph::Value;
use crate::op::{Binary, Comparison, Op, Reduction, Unary};
use crate::tensor::{DType, Dim};
use crate::tflite::{Code, schema};

pub(super) fn lift(c: &Call) -> Result<Option<Value>> {
    let g = c.g;
    if let Some(op) = elementwise(c) {
        return g.elementwise(op, &c.all_inputs()?).map(Some);
    }
    if let Some(reduction) = reduction(c.code()) {
        return reduce(c, reduction).map(Some);
    }
    let x = || c.input(0);
    let last = || sizes::axis(-1, g.rank(x()?));
    Ok(Some(match c.code() {
        // The types of their tensors say all.
        Code::Cast | Code::Quantize | Code::Dequantize => x()?,
        Code::Bitcast => {
            let dtype = c.graph.output_of(c.operator, 0).and_then(|y| y.dtype());
            g.bitcast(x()?, dtype.ok_or_else(|| invalid!("the result has no usable type"))?)?
        }
        Code::Div => g.binary(
            if g.dtype(x()?).is_int() { Binary::TruncDiv } else { Binary::Div },
            x()?,
            c.input(1)?,
        )?,
        Code::RightShift => {
            let dtype = g.dtype(x()?);
            let shift = if dtype.is_signed_int() {
                Binary::ShiftRightArithmetic
            } else {
                Binary::ShiftRightLogical
            };
            g.binary(shift, x()?, g.clamp(c.input(1)?, 0, i64::from(dtype.bits()) - 1)?)?
        }
        Code::Relu0To1 => g.clamp(x()?, 0, 1)?,
        Code::AddN => (1..c.inputs.len()).try_fold(x()?, |sum, at| g.add(sum, c.input(at)?))?,
        Code::Select => {
            let [condition, a, b] = c.inputs()?;
            let is_by_row = g.rank(condition) == 1 && g.rank(a) > 1;
            g.select(
                if is_by_row { g.place_axes(condition, &[0], g.rank(a))? } else { condition },
                a,
                b,
            )?
        }
        Code::FakeQuant => {
            let schema::FakeQuantOptions { min, max, num_bits, narrow_range } = c.options();
            let [min, max] = [min, max].map(|bound| g.scalar(DType::F32, bound.into()));
            layers::fake_quant(g, x()?, min, max, count(num_bits)?, narrow_range)?
        }
        Code::Bucketize => arrays::bucketize(
            g,
            x()?,
            &c.options::<schema::BucketizeOptions>().boundaries.unwrap_or_default(),
        )?,
        Code::ArgMax | Code::ArgMin => g.op(
            Op::ArgExtreme { axis: c.axis(1, g.rank(x()?))?, greatest: c.code() == Code::ArgMax },
            &[x()?],
        )?,
        Code::Cumsum => {
            let (schema::CumsumOptions { exclusive, reverse }, axis) =
                (c.options(), c.axis(1, g.rank(x()?))?);
            g.op(Op::Scan { reduction: Reduction::Sum, axis, reverse, exclusive }, &[x()?])?
        }
        Code::Softmax => {
            let beta = c.options::<schema::SoftmaxOptions>().beta;
            g.op(Op::Softmax { axis: last()? }, &[g.mul(x()?, f64::from(beta))?])?
        }
        Code::LogSoftmax => layers::log_softmax(g, x()?, last()?)?,
        Code::L2Normalization => {
            let length = g.sqrt(g.reduce(Reduction::Sum, g.square(x()?)?, &[last()?])?)?;
            g.div(x()?, g.max(length, 1e-6)?)?
        }
        Code::SegmentSum => {
            let [x, ids] = c.inputs()?;
            let count = g.max(g.add(g.reduce_away(Reduction::Max, ids, &[0])?, 1)?, 0)?;
            scatter::segments(g, Reduction::Sum, x, ids, &sizes::read_dim(g, count, 0)?)?
        }
        Code::UnsortedSegmentSum => unsorted_segments(c, Reduction::Sum)?,
        Code::UnsortedSegmentProd => unsorted_segments(c, Reduction::Product)?,
        Code::UnsortedSegmentMax => unsorted_segments(c, Reduction::Max)?,
        Code::UnsortedSegmentMin => unsorted_segments(c, Reduction::Min)?,
        _ => return Ok(None),
    }))
}

fn elementwise(c: &Call) -> Option<Op> {
    macro_rules! table {
        ($($code:pat => $op:expr),* $(,)?) => {
            match c.code() {
                $($code => Some($op.into()),)*
                _ => None,
            }
        };
    }
    use Code::*;
    let gelu =
        if c.options::<schema::GeluOptions>().approximate { Unary::GeluTanh } else { Unary::Gelu };
    table! {
        Abs | ComplexAbs => Unary::Abs, Neg => Unary::Neg, Sign => Unary::Sign, Square => Unary::Square,
        Floor => Unary::Floor, Ceil => Unary::Ceil, Round => Unary::Round, Sqrt => Unary::Sqrt,
        Rsqrt => Unary::Rsqrt, Exp => Unary::Exp, Log => Unary::Log, Sin => Unary::Sin, Cos => Unary::Cos,
        Tanh => Unary::Tanh, Logistic => Unary::Logistic, LogicalNot => Unary::Not, Real => Unary::Real,
        Imag => Unary::Imag, Relu => Unary::Relu, Relu6 => Unary::Relu6, ReluN1To1 => Unary::ReluN1To1,
        Elu => Unary::Elu, HardSwish => Unary::HardSwish, Gelu => gelu, StablehloCbrt => Unary::Cbrt,
        LeakyRelu => Unary::LeakyRelu(c.options::<schema::LeakyReluOptions>().alpha.into()),
        Add | StablehloAdd => Binary::Add, Sub => Binary::Sub, Mul | StablehloMultiply => Binary::Mul,
        FloorDiv => Binary::FloorDiv, FloorMod => Binary::FloorMod, Pow => Binary::Pow,
        Maximum | StablehloMaximum => Binary::Max, Minimum | StablehloMinimum => Binary::Min,
        Atan2 => Binary::Atan2, SquaredDifference => Binary::SquaredDifference, Prelu => Binary::Prelu,
        LogicalAnd | StablehloAnd => Binary::And, LogicalOr | StablehloOr => Binary::Or,
        BitwiseXor => Binary::Xor, StablehloShiftLeft => Binary::ShiftLeft,
        Equal => Comparison::Eq, NotEqual => Comparison::Ne, Less => Comparison::Lt,
        LessEqual => Comparison::Le, Greater => Comparison::Gt, GreaterEqual => Comparison::Ge,
        SelectV2 => Op::Select,
    }
}

fn reduction(code: Code) -> Option<Reduction> {
    match code {
        Code::Sum => Some(Reduction::Sum),
        Code::Mean => Some(Reduction::Mean),
        Code::ReduceProd => Some(Reduction::Product),
        Code::ReduceMax | Code::ReduceAny => Some(Reduction::Max),
        Code::ReduceMin | Code::ReduceAll => Some(Reduction::Min),
        _ => None,
    }
}

fn reduce(c: &Call, reduction: Reduction) -> Result<Value> {
    let (g, x) = (c.g, c.input(0)?);
    let axes = if g.rank(x) == 0 { Vec::new() } else { c.axes(1, g.rank(x))? };
    let reduced = match reduction {
        Reduction::Mean if g.dtype(x).is_int() => {
            let count: Dim = axes.iter().map(|&axis| &g.shape(x)[axis]).product();
            g.div(
                g.reduce(Reduction::Sum, g.convert(x, DType::I64)?, &axes)?,
                g.size(DType::I64, &count),
            )?
        }
        _ => g.reduce(reduction, x, &axes)?,
    };
    if c.options::<schema::ReducerOptions>().keep_dims {
        Ok(reduced)
    } else {
        g.squeeze(reduced, &axes)
    }
}

fn unsorted_segments(c: &Call, reduction: Reduction) -> Result<Value> {
    scatter::segments(c.g, reduction, c.input(0)?, c.input(1)?, &c.size(2)?)
}
