//! Every elementwise op on every element type, on the values where kernels go wrong.

use hlo2tflite::op::{Binary, Comparison, Op, Unary};
use hlo2tflite::tensor::Type;
use itertools::Itertools;

use crate::common::*;
use DType::*;

const INTEGERS: [DType; 9] = [Bool, I8, I16, I32, I64, U8, U16, U32, U64];
const FLOATS: [DType; 3] = [F32, F16, BF16];
pub const OLD: &str = "--runtime-version 2.14";

#[rustfmt::skip]
const UNARIES: &[Unary] = {
    use Unary::*;
    &[
        Abs, Neg, Sign, Square, Floor, Ceil, Round, RoundAway, Sqrt, Rsqrt, Cbrt, Exp, Expm1, Log,
        Log1p, Sin, Cos, Tan, Tanh, Logistic, Erf, Erfc, IsFinite, Not, Popcount, LeadingZeros, Real,
        Imag, Relu, Relu6, ReluN1To1, Elu, HardSwish, Gelu, GeluTanh,
    ]
};

#[rustfmt::skip]
const BINARIES: &[Binary] = {
    use Binary::*;
    &[
        Add, Sub, Mul, Div, Rem, TruncDiv, FloorDiv, FloorMod, Pow, Max, Min, Atan2, SquaredDifference,
        Prelu, And, Or, Xor, ShiftLeft, ShiftRightLogical, ShiftRightArithmetic, Complex,
    ]
};

/// A vector of the awkward values of a type.
fn edges(dtype: DType) -> Tensor {
    let Some((low, high)) = dtype.int_range() else {
        let sizes = [0.001, 0.49999997, 0.5, 1.0, 1.5, 2.5, 3.7, 9.0];
        let numbers = sizes.into_iter().flat_map(|size| [size, -size]).chain([0.0]).collect_vec();
        if dtype == C64 {
            let pairs = numbers
                .iter()
                .circular_tuple_windows()
                .map(|(&a, _, _, &b)| [a as f32 / 3.0, b as f32 / 3.0]);
            return Tensor::new(&[numbers.len()], pairs.collect());
        }
        return Tensor::from_f64s(dtype, &[numbers.len()], numbers);
    };
    let (width, mut random) = (i128::from(dtype.bits()), fastrand::Rng::with_seed(1));
    let limits =
        [low, low + 1, high - 1, high, high / 2, high / 2 + 1, width - 1, width, width + 1];
    let numbers = (limits.into_iter().map(|n| n as i64).chain(-3..=3))
        .chain((0..8).map(|n| random.i64(..) >> (8 * n)))
        .collect_vec();
    Tensor::from_i64s(dtype, &[numbers.len()], numbers)
}

/// Operands that broadcast to every pair of edges that `op` is defined on.
fn pairs(op: &Op, dtype: DType) -> [Tensor; 2] {
    let left = edges(dtype);
    let mut right = left.clone();
    if matches!(op, Op::Binary(Binary::TruncDiv | Binary::FloorDiv | Binary::FloorMod))
        || dtype == C64
    {
        let cells = left.bytes().chunks(dtype.size()).zip(left.to_f64s());
        let kept = cells.filter(|cell| cell.1 != 0.0 && cell.1 != -1.0).flat_map(|cell| cell.0);
        let bytes = kept.copied().collect_vec();
        right = Tensor::from_bytes(dtype, &[bytes.len() / dtype.size()], bytes.into()).unwrap();
    }
    [left.reshaped(&[left.len(), 1]), right.reshaped(&[1, right.len()])]
}

pub fn tolerance(dtype: DType) -> f64 {
    (2.0 * dtype.epsilon()).max(if dtype == C64 { 1e-4 } else { 1e-5 })
}

/// Runs every check, so that one run shows all that fail.
#[track_caller]
pub fn all_pass(checks: impl IntoIterator<Item = (String, Result<Converted, String>)>) {
    let (mut count, mut failures) = (0, Vec::new());
    for (name, outcome) in checks {
        count += 1;
        failures
            .extend(outcome.err().map(|why| format!("{name}: {}", why.lines().next().unwrap())));
    }
    assert!(count > 0 && failures.is_empty(), "of {count}:\n{}", failures.join("\n"));
}

fn applied(op: Op, inputs: &[Tensor], flags: &str) -> (String, Result<Converted, String>) {
    let types = inputs.iter().map(Tensor::ty).collect_vec();
    let result = op.infer(&types.iter().collect_vec(), &[]).unwrap()[0].dtype;
    let case = Case::graph(&types, |g, x| Ok(vec![g.op(op.clone(), x)?]));
    let case = case.flags(flags).inputs(inputs.to_vec()).tolerance(tolerance(result));
    (format!("{op:?} of {}", types[0].dtype), case.try_check())
}

fn sweep(dtypes: &[DType], flags: &str) {
    use Comparison::*;
    all_pass(dtypes.iter().flat_map(|&dtype| {
        let unaries = UNARIES.iter().filter(move |unary| unary.result(dtype).is_some());
        let binaries = BINARIES.iter().filter(move |binary| binary.result(dtype).is_some());
        let orders = [false, true].into_iter().filter(move |total| !total || dtype.is_float());
        let comparisons = ([Eq, Ne, Lt, Le, Gt, Ge].into_iter().cartesian_product(orders))
            .filter(move |(comparison, _)| dtype != C64 || matches!(comparison, Eq | Ne))
            .map(|(comparison, total_order)| Op::Compare { comparison, total_order });
        let of_two = binaries.map(|&binary| Op::Binary(binary)).chain(comparisons);
        (unaries.map(move |&unary| applied(unary.into(), &[edges(dtype)], flags)))
            .chain(of_two.map(move |op| applied(op.clone(), &pairs(&op, dtype), flags)))
    }));
}

#[test]
fn every_op_on_integers() {
    sweep(&INTEGERS, "");
}

#[test]
fn every_op_on_floats() {
    sweep(&FLOATS, "");
}

#[test]
fn every_op_on_complex_numbers() {
    sweep(&[C64], "");
}

#[test]
fn every_op_on_an_old_runtime() {
    sweep(&[Bool, I16, I32, I64, U8, U32, F16, F32], OLD);
}

#[test]
fn integer_ops_with_a_constant_operand() {
    use Binary::*;
    let ops = [Div, Rem, Pow, And, Or, ShiftLeft, ShiftRightLogical, ShiftRightArithmetic];
    all_pass(ops.into_iter().cartesian_product([I8, U16, I32, U32, I64, U64]).map(
        |(op, dtype)| {
            let top = 1i64 << (dtype.bits() - 1);
            let numbers =
                [0, 1, -1, 5, 7, 0x3c, -16, top, top.wrapping_sub(1), i64::from(dtype.bits()) - 1];
            let x = edges(dtype);
            let case = Case::graph(&[x.ty()], |g, x| {
                numbers.iter().map(|&n| g.binary(op, x[0], n)).collect()
            });
            (format!("{op:?} of {dtype}"), case.inputs([x]).try_check())
        },
    ));
}

fn conversions(dtypes: &[DType], flags: &str) {
    all_pass(dtypes.iter().flat_map(|&from| {
        let extremes =
            [f64::INFINITY, -f64::INFINITY, 300.7, -300.7, 3e9, -3e9, 1e19, 4e19, 2147483648.0];
        let mut runs = vec![edges(from)];
        runs.extend(from.is_float().then(|| Tensor::from_f64s(from, &[9], extremes)));
        let to = dtypes.iter().filter(move |&&to| to != from && (from, to) != (C64, Bool));
        to.cartesian_product(runs).map(|(&to, x)| applied(Op::Convert(to), &[x], flags))
    }));
}

#[test]
fn every_conversion() {
    conversions(&[&INTEGERS[..], &FLOATS, &[C64]].concat(), "");
}

#[test]
fn conversions_saturate_on_an_old_runtime() {
    conversions(&[I8, U8, I32, U32, I64, F32], OLD);
}

#[test]
fn doubles_are_computed_in_single_precision() {
    let case = Case::graph(&[edges(F64).ty()], |g, x| {
        Ok(vec![g.reverse(g.mul(g.exp(x[0])?, 0.3)?, &[0])?])
    });
    assert_eq!(case.flags("--allow-f64-as-f32").inputs([edges(F64)]).check().count("CAST"), 2);
}

#[test]
fn four_bit_integers_wrap_inside_a_model() {
    let case = Case::graph(&[edges(I8).ty()], |g, x| {
        let nibbles = g.convert(x[0], I4)?;
        Ok(vec![g.convert(g.max(g.mul(nibbles, nibbles)?, -3)?, F32)?])
    });
    case.inputs([edges(I8)]).check();
}

#[test]
fn reduced_precision_rounds_overflows_and_flushes() {
    let formats = [(8, 7), (5, 10), (4, 3), (5, 2), (8, 23), (2, 0), (11, 52)];
    let numbers = [
        1.0625,
        1.1875,
        -1.5,
        0.3,
        65519.0,
        65520.0,
        -250.0,
        6.1e-5,
        -3e-5,
        1e-2,
        0.0,
        f64::INFINITY,
    ];
    all_pass(FLOATS.into_iter().cartesian_product(formats).map(
        |(dtype, (exponent_bits, mantissa_bits))| {
            let op = Unary::ReducePrecision { exponent_bits, mantissa_bits };
            let x = Tensor::from_f64s(dtype, &[numbers.len()], numbers);
            let case = Case::graph(&[x.ty()], |g, x| Ok(vec![g.op(op, x)?]));
            (format!("{op:?} of {dtype}"), case.inputs([x]).tolerance(0.0).try_check())
        },
    ));
}

#[test]
fn formulas_keep_their_relative_accuracy() {
    type Exact = fn(f64) -> f64;
    let functions: [(Unary, Exact); 5] = [
        (Unary::Expm1, libm::expm1),
        (Unary::Log1p, libm::log1p),
        (Unary::Erf, libm::erf),
        (Unary::Erfc, libm::erfc),
        (Unary::Cbrt, libm::cbrt),
    ];
    let sizes = (-200..=9).map(|tenths| 10f64.powf(f64::from(tenths) / 10.0));
    let x = Tensor::from_f64s(F32, &[420], sizes.flat_map(|size| [size, -size]));
    for ((unary, exact), kernels) in functions.into_iter().cartesian_product(KERNELS) {
        let converted = Case::graph(&[x.ty()], |g, x| Ok(vec![g.op(unary, x)?])).convert();
        let got = converted.run(kernels, std::slice::from_ref(&x))[0].to_f64s();
        for (x, got) in x.to_f64s().into_iter().zip(got).filter(|(x, _)| exact(*x).is_finite()) {
            assert!(
                (got / exact(x) - 1.0).abs() < 1e-5,
                "{unary:?}({x}) is {got} with {kernels:?}"
            );
        }
    }
}

#[test]
fn formulas_reach_their_limits_at_infinity() {
    use Unary::*;
    let x = Tensor::from_f64s(F32, &[4], [f64::INFINITY, f64::NEG_INFINITY, 1e30, -1e30]);
    let ops = [Expm1, Erf, Erfc, Cbrt, RoundAway, IsFinite];
    all_pass(ops.map(|unary| applied(unary.into(), std::slice::from_ref(&x), "")));
}

#[test]
fn the_total_order_tells_zeros_and_nans_apart() {
    let x =
        Tensor::new(&[6], vec![-f32::NAN, f32::NEG_INFINITY, -0.0, 0.0, f32::INFINITY, f32::NAN]);
    let op = Op::Compare { comparison: Comparison::Lt, total_order: true };
    let case = Case::graph(&[Type::new(F32, [6, 1]), Type::new(F32, [1, 6])], |g, x| {
        Ok(vec![g.op(op.clone(), x)?])
    });
    let above_diagonal =
        Tensor::from_i64s(Bool, &[6, 6], (0..36).map(|cell| (cell / 6 < cell % 6).into()));
    case.inputs([x.reshaped(&[6, 1]), x.reshaped(&[1, 6])]).expect([above_diagonal]).check();
}

#[test]
fn small_powers_stay_on_xnnpack() {
    for exponent in [-3.0, -1.0, -0.5, 0.5, 2.0, 3.0, 8.0] {
        let case = Case::graph(&[edges(F32).ty()], |g, x| Ok(vec![g.pow(x[0], exponent)?]));
        assert!(case.inputs([edges(F32)]).check().delegation().left.is_empty(), "x^{exponent}");
    }
}

#[test]
fn a_rotation_needs_no_general_bit_op() {
    let case = Case::graph(&[edges(U32).ty()], |g, x| {
        let upper = g.binary(Binary::ShiftLeft, x[0], 13)?;
        Ok(vec![g.or(upper, g.binary(Binary::ShiftRightLogical, x[0], 19)?)?])
    });
    let converted = case.inputs([edges(U32)]).check();
    let ops = converted.ops().into_iter().sorted().collect_vec();
    assert_eq!(ops, ["ADD", "CAST", "CAST", "FLOOR_MOD", "MUL", "RIGHT_SHIFT"]);
}
