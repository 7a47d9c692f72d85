//! Every integer kernel that is chosen, held to one step of its result.

use hlo2tflite::op::{Binary, Reduction, ResizeKind, Sampling, Span, Unary};
use hlo2tflite::tensor::Dim;

use super::*;

const IMAGE: [usize; 4] = [2, 6, 6, 8];

type Body<'a> = &'a dyn Fn(&Graph, Value, Value) -> Result<Value>;

/// The same real range in 16 bits.
fn widened(grid: Grid) -> Grid {
    let reach = grid.real(-128).abs().max(grid.real(127));
    Grid { storage: DType::I16, scale: reach / 32768.0, zero_point: 0 }
}

/// Integers in and out, with `body` between them in float. Gives the operators and the worst error.
fn try_between(grids: [Grid; 3], flags: &str, body: Body) -> (Vec<String>, f64) {
    let types = [grids[0], grids[1]].map(|grid| Type::new(grid.storage, IMAGE));
    let case = Case::graph(&types, |g, x| {
        let y = body(g, dequantize(g, x[0], grids[0])?, dequantize(g, x[1], grids[1])?)?;
        Ok(vec![quantize(g, y, grids[2])?])
    })
    .flags(flags);
    let mut rng = Rng::with_seed(5);
    let inputs = [grids[0], grids[1]].map(|grid| {
        let low =
            if grid.storage == DType::I16 && grid.scale < 1e-4 { 300 } else { grid.range().0 };
        let numbers = (0..IMAGE.iter().product()).map(|_: usize| rng.i64(low..=grid.range().1));
        Tensor::from_i64s(grid.storage, &IMAGE, numbers)
    });
    let converted = case.convert();
    (
        converted.ops().into_iter().map(String::from).collect(),
        worst_error(&case, &converted, &inputs),
    )
}

/// Each row is the operators that must come out, the result's grid, and the op.
fn check_rows(input: Grid, widen: bool, rows: &[(&str, Grid, Body)]) {
    let failure = |&(ops, output, body): &(&str, Grid, Body)| {
        let grids =
            [input, int8(0.021, -9), output].map(|grid| if widen { widened(grid) } else { grid });
        let (found, error) = try_between(grids, "", body);
        (found.join(" ") != ops || error > 1.0).then(|| format!("{ops}: {found:?}, off by {error}"))
    };
    let failures: Vec<String> = rows.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

fn unary(unary: Unary) -> impl Fn(&Graph, Value, Value) -> Result<Value> {
    move |g, x, _| g.op(unary, &[x])
}

fn pool(reduction: Reduction) -> Op {
    Op::Pool2d { reduction, size: [3, 3], stride: [2, 2], padding: Padding::Same }
}

fn resize(kind: ResizeKind) -> Op {
    Op::Resize { kind, sampling: Sampling::HalfPixel, size: [Dim::from(9), Dim::from(12)] }
}

fn integer_layer(
    g: &Graph,
    op: Op,
    x: Value,
    shape: &[usize],
    grid: Quantization,
) -> Result<Value> {
    let outputs = if matches!(op, Op::DepthwiseConv2d(_)) { shape[3] } else { shape[0] };
    g.op(op, &[x, stored_weights(g, shape, grid)?, g.constant(normal(1, &[outputs], 0.5))])
}

#[test]
fn layers() {
    let by = |axis, count| scaled(DType::I8, Granularity::Axis(axis), count, 0.001);
    let whole = || scaled(DType::I8, Granularity::Tensor, 1, 0.001);
    let nibbles = || scaled(DType::I4, Granularity::Axis(0), 5, 0.02);
    let up = Op::TransposeConv2d {
        stride: [2, 2],
        padding: Padding::Same,
        size: [12.into(), 12.into()],
    };
    let out = int8(0.04, 6);
    let rows: [(&str, Grid, Body); 10] = [
        ("CONV_2D", out, &|g, x, _| integer_layer(g, conv(), x, &[5, 3, 3, 8], by(0, 5))),
        ("CONV_2D", out, &|g, x, _| integer_layer(g, conv(), x, &[4, 3, 3, 4], whole())),
        ("CONV_2D", out, &|g, x, _| integer_layer(g, conv(), x, &[5, 3, 3, 8], nibbles())),
        ("CONV_2D", out, &|g, x, _| {
            g.op(Unary::Relu6, &[integer_layer(g, conv(), x, &[5, 3, 3, 8], by(0, 5))?])
        }),
        ("DEPTHWISE_CONV_2D", out, &|g, x, _| {
            integer_layer(g, depthwise(), x, &[1, 3, 3, 16], by(3, 16))
        }),
        ("TRANSPOSE_CONV", out, &|g, x, _| {
            integer_layer(g, up.clone(), x, &[5, 3, 3, 8], by(0, 5))
        }),
        ("FULLY_CONNECTED", out, &|g, x, _| {
            integer_layer(g, Op::FullyConnected, x, &[5, 8], by(0, 5))
        }),
        ("FULLY_CONNECTED", out, &|g, x, _| {
            integer_layer(g, Op::FullyConnected, x, &[5, 8], whole())
        }),
        ("FULLY_CONNECTED", out, &|g, x, _| {
            integer_layer(g, Op::FullyConnected, x, &[5, 8], nibbles())
        }),
        ("FULLY_CONNECTED", out, &|g, x, _| {
            g.op(
                Op::FullyConnected,
                &[
                    x,
                    stored_weights(g, &[5, 8], by(0, 5))?,
                    g.filled(DType::F32, &[5.into()], 0.0)?,
                ],
            )
        }),
    ];
    check_rows(int8(0.03, 11), false, &rows);
    check_rows(int8(0.03, 11), true, &rows);
}

#[test]
fn weights_with_a_zero_point_use_the_unsigned_kernels() {
    let skewed = || Quantization::from(int8(0.001, 40));
    let out = int8(0.04, 6);
    check_rows(
        int8(0.03, 11),
        false,
        &[
            ("QUANTIZE DEPTHWISE_CONV_2D QUANTIZE", out, &|g, x, _| {
                integer_layer(g, depthwise(), x, &[1, 3, 3, 8], skewed())
            }),
            ("QUANTIZE CONV_2D FULLY_CONNECTED QUANTIZE", out, &|g, x, _| {
                let x = rounded(
                    g,
                    integer_layer(g, conv(), x, &[8, 3, 3, 8], skewed())?,
                    int8(0.04, 0),
                )?;
                integer_layer(g, Op::FullyConnected, x, &[5, 8], skewed())
            }),
        ],
    );
}

#[test]
fn arithmetic() {
    let (out, square) = (int8(0.05, -3), int8(0.07, -128));
    let product = |transpose_a, transpose_b| Op::BatchMatMul { transpose_a, transpose_b };
    let rows: [(&str, Grid, Body); 15] = [
        ("ADD", out, &|g, x, y| g.add(x, y)),
        ("ADD", out, &|g, x, y| g.op(Unary::Relu, &[g.add(x, y)?])),
        ("ADD", out, &|g, x, _| g.add(x, 0.7)),
        ("SUB", out, &|g, x, y| g.sub(x, y)),
        ("MUL", out, &|g, x, y| g.mul(x, y)),
        ("MUL", out, &unary(Unary::Neg)),
        ("MUL", square, &unary(Unary::Square)),
        ("ABS", int8(0.02, -128), &unary(Unary::Abs)),
        ("RELU", out, &unary(Unary::Relu)),
        ("RELU6", out, &unary(Unary::Relu6)),
        ("LEAKY_RELU", out, &unary(Unary::LeakyRelu(0.2.into()))),
        ("BATCH_MATMUL", int8(0.2, 4), &|g, x, y| g.op(product(false, true), &[x, y])),
        ("BATCH_MATMUL", int8(0.2, 4), &|g, x, y| g.op(product(true, false), &[x, y])),
        ("MEAN", int8(0.01, 20), &|g, x, _| g.reduce(Reduction::Mean, x, &[1, 2])),
        ("SUM RESHAPE", int8(0.2, 20), &|g, x, _| g.reduce_away(Reduction::Sum, x, &[3])),
    ];
    check_rows(int8(0.03, 11), false, &rows);
    check_rows(int8(0.03, 11), true, &rows);
}

#[test]
fn functions() {
    let (out, unit) = (int8(0.02, -100), int8(1.0 / 256.0, -128));
    check_rows(
        int8(0.03, 11),
        false,
        &[
            ("LOGISTIC", unit, &unary(Unary::Logistic)),
            ("LOGISTIC QUANTIZE", out, &unary(Unary::Logistic)),
            ("TANH", int8(1.0 / 128.0, 0), &unary(Unary::Tanh)),
            ("DEQUANTIZE TANH QUANTIZE", int8(0.002, 0), &unary(Unary::Tanh)),
            ("SOFTMAX", unit, &|g, x, _| g.op(Op::Softmax { axis: 3 }, &[x])),
            ("EXP", int8(0.1, -128), &unary(Unary::Exp)),
            ("GELU", out, &unary(Unary::Gelu)),
            ("GELU", out, &unary(Unary::GeluTanh)),
            ("ELU", int8(0.02, -60), &unary(Unary::Elu)),
            ("HARD_SWISH", out, &unary(Unary::HardSwish)),
            ("RELU_N1_TO_1", int8(0.01, 0), &unary(Unary::ReluN1To1)),
            ("PRELU", int8(0.05, 0), &|g, x, y| g.op(Binary::Prelu, &[x, y])),
            ("SQUARED_DIFFERENCE", int8(0.1, -128), &|g, x, y| {
                g.op(Binary::SquaredDifference, &[x, y])
            }),
            ("SUM", int8(0.03, 11), &|g, x, _| g.reduce(Reduction::Sum, x, &[3])),
            ("MEAN", int8(0.03, 11), &|g, x, _| g.reduce(Reduction::Mean, x, &[3])),
            ("DEQUANTIZE SIN QUANTIZE", int8(0.01, 0), &unary(Unary::Sin)),
        ],
    );
    check_rows(
        int8(0.01, -128),
        false,
        &[("LOG", int8(0.03, 90), &unary(Unary::Log)), ("RSQRT", out, &unary(Unary::Rsqrt))],
    );
}

#[test]
fn sixteen_bit_tables_are_used_only_on_request() {
    let (input, unit) = (widened(int8(0.03, 0)), widened(int8(1.0 / 128.0, 0)));
    let positive = widened(int8(0.01, 0));
    let rows: [(&str, Grid, Grid, Body); 7] = [
        ("LOGISTIC", input, unit, &unary(Unary::Logistic)),
        ("TANH", input, unit, &unary(Unary::Tanh)),
        ("SOFTMAX", input, unit, &|g, x, _| g.op(Op::Softmax { axis: 3 }, &[x])),
        ("GELU", input, input, &unary(Unary::Gelu)),
        ("EXP", positive, input, &unary(Unary::Exp)),
        ("LOG", positive, widened(int8(0.05, 0)), &unary(Unary::Log)),
        ("RSQRT", positive, widened(int8(0.1, 0)), &unary(Unary::Rsqrt)),
    ];
    for (name, input, output, body) in rows {
        let (ops, error) = try_between([input, input, output], "", body);
        assert!(ops == ["DEQUANTIZE", name, "QUANTIZE"] && error <= 1.0, "{ops:?}, off by {error}");
        let (ops, error) = try_between([input, input, output], "--integer-only", body);
        assert!(ops == [name] && error <= 256.0, "{ops:?}, off by {error}");
    }
}

#[test]
fn picking_elements() {
    let (same, other) = (int8(0.03, 11), int8(0.05, -20));
    let sides = |count: i64| [0, count, count, 0].map(|n| (Dim::from(n), Dim::from(n)));
    let rows: [(&str, Grid, Body); 15] = [
        ("TRANSPOSE RESHAPE", same, &|g, x, _| g.reshape(g.transpose(x, &[0, 3, 1, 2])?, [16, 36])),
        ("STRIDED_SLICE QUANTIZE", other, &|g, x, _| {
            g.slice_span(x, 1, Span { stride: 2, ..Span::new(1, 3) })
        }),
        ("PAD", same, &|g, x, _| g.pad(x, g.scalar(DType::F32, 0.0), &sides(1))),
        ("PADV2", same, &|g, x, _| g.pad(x, g.scalar(DType::F32, 0.77), &sides(1))),
        ("MIRROR_PAD", same, &|g, x, _| {
            g.op(
                Op::MirrorPad { amounts: vec![(0, 0), (1, 2), (2, 1), (0, 0)], repeat_edge: false },
                &[x],
            )
        }),
        ("REVERSE_V2", same, &|g, x, _| g.reverse(x, &[2])),
        ("QUANTIZE CONCATENATION", same, &|g, x, y| g.concat(&[x, y], 3)),
        ("GATHER", same, &|g, x, _| g.take(x, g.int_vector(DType::I32, &[4, 0, 4, 1, 5, 3, 0, 2, 2, 5, 1, 4]), 2)),
        ("QUANTIZE MAXIMUM", same, &|g, x, y| g.max(x, y)),
        ("MINIMUM", same, &|g, x, _| g.min(x, 0.5)),
        ("REDUCE_MAX", same, &|g, x, _| g.reduce(Reduction::Max, x, &[2])),
        ("MAX_POOL_2D", same, &|g, x, _| g.op(pool(Reduction::Max), &[x])),
        ("AVERAGE_POOL_2D", same, &|g, x, _| g.op(pool(Reduction::Mean), &[x])),
        ("DEQUANTIZE AVERAGE_POOL_2D QUANTIZE", int8(0.01, 0), &|g, x, _| {
            g.op(pool(Reduction::Mean), &[x])
        }),
        ("RESIZE_NEAREST_NEIGHBOR", same, &|g, x, _| g.op(resize(ResizeKind::Nearest), &[x])),
    ];
    check_rows(same, false, &rows);
    check_rows(same, true, &rows);
    check_rows(
        same,
        false,
        &[
            ("RESIZE_BILINEAR", same, &|g, x, _| g.op(resize(ResizeKind::Bilinear), &[x])),
            ("SPACE_TO_DEPTH", same, &|g, x, _| g.op(Op::SpaceToDepth(2), &[x])),
        ],
    );
}

#[test]
fn scales_that_a_kernel_cannot_take_leave_the_op_in_float() {
    let weights = || scaled(DType::I8, Granularity::Tensor, 1, 0.01);
    check_rows(
        int8(0.03, 11),
        false,
        &[
            ("DEQUANTIZE DEQUANTIZE ADD QUANTIZE", int8(1e-5, 0), &|g, x, y| g.add(x, y)),
            ("DEQUANTIZE DEQUANTIZE CONV_2D QUANTIZE", int8(1e-7, 0), &|g, x, _| {
                integer_layer(g, conv(), x, &[5, 3, 3, 8], weights())
            }),
            // The bias does not fit in 32 bits.
            ("DEQUANTIZE DEQUANTIZE CONV_2D QUANTIZE", int8(0.01, 0), &|g, x, _| {
                integer_layer(
                    g,
                    conv(),
                    x,
                    &[5, 3, 3, 8],
                    scaled(DType::I8, Granularity::Tensor, 1, 1e-10),
                )
            }),
        ],
    );
}

#[test]
fn a_result_that_is_also_wanted_unrounded_stays_float() {
    let grid = int8(0.03, 11);
    let case = Case::graph(&[Type::new(DType::I8, IMAGE)], |g, x| {
        let x = dequantize(g, x[0], grid)?;
        let sum = g.add(x, g.reverse(x, &[1])?)?;
        Ok(vec![sum, quantize(g, sum, grid)?, quantize(g, x, grid)?])
    });
    assert_eq!(operand_types(&case.check(), "ADD", 0), [TensorType::Float32]);
}
