//! Programs that arrive quantized.

use hlo2tflite::op::{DotAxes, Unary, WindowAxis};

use super::*;

#[test]
fn a_padded_channels_first_convolution_with_a_bias_is_one_kernel() {
    let image = "tensor<1x2x5x5x!quant.uniform<i8:f32, 0.02:-5>>";
    let filter = "tensor<2x2x2x2x!quant.uniform<i8<-127:127>:f32:0, {0.002,0.004}>>";
    let sums = "tensor<1x2x7x4x!quant.uniform<i32:f32:1, {4.0e-5,8.0e-5}>>";
    let bias = "tensor<2x!quant.uniform<i32:f32:0, {4.0e-5,8.0e-5}>>";
    let result = "tensor<1x2x7x4x!quant.uniform<i8:f32, 0.02:7>>";
    let program = format!(
        "func.func @main(%x: tensor<1x2x5x5xf32>) -> tensor<1x2x7x4xf32> {{
          %w = stablehlo.constant() {{value = dense<[[[[127, -3], [40, 9]], [[-90, 5], [1, 77]]],
            [[[-127, 60], [2, -8]], [[33, 100], [-51, 4]]]]> : tensor<2x2x2x2xi8>}} : () -> {filter}
          %b = stablehlo.constant() {{value = dense<[9000, -4000]> : tensor<2xi32>}} : () -> {bias}
          %q = stablehlo.uniform_quantize %x : (tensor<1x2x5x5xf32>) -> {image}
          %c = stablehlo.convolution(%q, %w) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1],
            window = {{pad = [[2, 1], [0, 0]]}} {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}}
            : ({image}, {filter}) -> {sums}
          %d = stablehlo.broadcast_in_dim %b, dims = [1] : ({bias}) -> {sums}
          %s = stablehlo.add %c, %d : {sums}
          %r = stablehlo.uniform_quantize %s : ({sums}) -> {result}
          %y = stablehlo.uniform_dequantize %r : ({result}) -> tensor<1x2x7x4xf32>
          return %y : tensor<1x2x7x4xf32>
        }}"
    );
    let converted = check_within(&Case::new(program).flags("--integer-only"), 0.02);
    let ops = itertools::sorted(converted.ops()).collect::<Vec<_>>();
    assert_eq!(ops, ["CONV_2D", "DEQUANTIZE", "PAD", "QUANTIZE", "TRANSPOSE", "TRANSPOSE"]);
    assert_eq!(converted.delegation().left, [""; 0]);
}

/// `layer` on int8 numbers, all in float arithmetic. The offset is computed for `zero_point`.
fn spelled_in_float(
    g: &Graph,
    x: Value,
    op: &Op,
    shape: &[usize],
    zero_point: f64,
) -> Result<Vec<Value>> {
    let quantizer = |x, inverse: f64, zero: f64| {
        let steps = g.add(g.op(Unary::Round, &[g.mul(x, inverse)?])?, zero)?;
        g.convert(g.convert(g.clamp(steps, -128.0, 127.0)?, DType::I8)?, DType::F32)
    };
    let weights = g.constant(random_tensor(&mut Rng::with_seed(1), DType::I8, shape));
    let product = |x| g.op(op.clone(), &[x, g.convert(weights, DType::F32)?]);
    let offset = product(g.filled(DType::F32, g.shape(x), zero_point)?)?;
    let scales = g.constant(Tensor::new(&[4], vec![1e-5f32, 2e-5, 3e-5, 1.5e-5]));
    let y = g.mul(g.sub(product(quantizer(x, 40.0, -3.0)?)?, offset)?, scales)?;
    Ok(vec![g.div(g.sub(quantizer(y, 20.0, 5.0)?, 5.0)?, 20.0)?])
}

#[test]
fn layers_spelled_in_float_become_integer_ones() {
    let axis = WindowAxis { low: 1.into(), high: 1.into(), ..WindowAxis::new(3, 1) };
    let conv = Op::Conv { window: vec![axis; 2], batch_groups: 1 };
    let dot = Op::Dot(DotAxes { batch: vec![], contracted: vec![(3, 0)] });
    for (op, shape, name) in
        [(conv, &[4, 3, 3, 32][..], "CONV_2D"), (dot, &[32, 4], "FULLY_CONNECTED")]
    {
        let case = |zero_point| {
            let op = &op;
            Case::graph(&[f32s(&[1, 6, 6, 32])], move |g, x| {
                spelled_in_float(g, x[0], op, shape, zero_point)
            })
        };
        assert_eq!(check_within(&case(-3.0), 0.05).ops(), ["QUANTIZE", name, "DEQUANTIZE"]);
        assert_eq!(check_within(&case(4.0), 0.05).count("QUANTIZE"), 0);
    }
}

#[test]
fn rounding_that_belongs_to_no_layer_keeps_its_halves() {
    let case = Case::graph(&[f32s(&[4])], |g, x| {
        Ok(vec![g.convert(g.clamp(g.op(Unary::Round, x)?, -128.0, 127.0)?, DType::I8)?])
    });
    let halves = Tensor::new(&[4], vec![0.5f32, 1.5, 2.5, -0.5]);
    case.inputs([halves]).expect([Tensor::new(&[4], vec![0i8, 2, 2, 0])]).check();
}

fn dense(g: &Graph, x: Value, weights: Value) -> Result<Vec<Value>> {
    Ok(vec![g.op(Op::FullyConnected, &[x, weights, g.constant(normal(1, &[96], 1.0))])?])
}

#[test]
fn weights_alone_are_exact_unless_they_are_marked_hybrid() {
    let grids = [
        (scaled(DType::I8, Granularity::Axis(0), 96, 0.001), TensorType::Int8),
        (scaled(DType::I8, Granularity::Tensor, 1, 0.001), TensorType::Int8),
        (scaled(DType::I4, Granularity::Axis(0), 96, 0.02), TensorType::Int4),
        (scaled(DType::I4, Granularity::Blocks(32), 192, 0.02), TensorType::Int4),
        (scaled(DType::I4, Granularity::Blocks(16), 384, 0.02), TensorType::Float32),
        (scaled(DType::I8, Granularity::Axis(1), 64, 0.001), TensorType::Float32),
        (Grid { storage: DType::U8, scale: 0.001, zero_point: 100 }.into(), TensorType::Float32),
    ];
    for (grid, hybrid_type) in grids {
        let case = |hybrid| {
            let grid = Quantization { hybrid, ..grid.clone() };
            Case::graph(&[f32s(&[8, 64])], move |g, x| {
                dense(g, x[0], stored_weights(g, &[96, 64], grid.clone())?)
            })
        };
        assert_eq!(
            operand_types(&case(false).check(), "FULLY_CONNECTED", 1),
            [TensorType::Float32]
        );
        assert_eq!(
            operand_types(&check_snr(&case(true), 38.0), "FULLY_CONNECTED", 1),
            [hybrid_type]
        );
    }
}

#[test]
fn hybrid_convolutions() {
    for (op, shape, axis, name) in [
        (conv(), [8, 3, 3, 8], 0, "CONV_2D"),
        (conv(), [8, 3, 3, 4], 0, "CONV_2D"),
        (depthwise(), [1, 3, 3, 8], 3, "DEPTHWISE_CONV_2D"),
    ] {
        for (granularity, count) in [(Granularity::Tensor, 1), (Granularity::Axis(axis), 8)] {
            let grid =
                Quantization { hybrid: true, ..scaled(DType::I8, granularity, count, 0.001) };
            let case = Case::graph(&[f32s(&[2, 6, 6, 8])], |g, x| {
                let inputs = [
                    x[0],
                    stored_weights(g, &shape, grid.clone())?,
                    g.constant(normal(1, &[8], 0.1)),
                ];
                Ok(vec![g.op(op.clone(), &inputs)?])
            });
            assert_eq!(check_snr(&case, 36.0).ops(), [name]);
        }
    }
}

#[test]
fn integer_weights_times_scales_are_a_constant_to_the_delegate() {
    let case = Case::graph(&[f32s(&[8, 64])], |g, x| {
        let stored = g.constant(random_tensor(&mut Rng::with_seed(1), DType::I8, &[96, 64]));
        let scales = g.constant(Tensor::from_f64s(
            DType::F32,
            &[96, 1],
            (1..=96).map(|n| f64::from(n) * 1e-4),
        ));
        dense(g, x[0], g.mul(g.convert(stored, DType::F32)?, scales)?)
    });
    assert_eq!(case.check().ops(), ["DEQUANTIZE", "FULLY_CONNECTED"]);
}

#[test]
fn every_storage_type_and_range_rounds_as_the_source_does() {
    let of = |storage, scale, zero_point| Quantization::from(Grid { storage, scale, zero_point });
    let grids = [
        of(DType::U8, 0.013, 100),
        of(DType::I4, 0.31, -2),
        of(DType::I16, 0.013, 900),
        of(DType::U16, 0.013, 60),
        of(DType::I32, 0.31, 5),
        Quantization { range: (-20, 90), ..of(DType::I8, 0.013, 3) },
        Quantization { range: (1, 15), ..of(DType::U8, 0.31, 4) },
        scaled(DType::I8, Granularity::Axis(1), 6, 0.013),
        Quantization { range: (-50, 50), ..scaled(DType::I8, Granularity::Axis(0), 4, 0.013) },
        scaled(DType::I8, Granularity::Blocks(3), 8, 0.013),
    ];
    for grid in grids {
        Case::graph(&[f32s(&[4, 6])], |g, x| Ok(vec![rounded(g, x[0], grid.clone())?])).check();
    }
}

#[test]
fn moved_integers_keep_their_grid_and_may_be_the_interface() {
    let (input, output) = (int8(0.03, 11), int8(0.05, -3));
    let case = || {
        Case::graph(&[f32s(&[4, 6])], move |g, x| {
            let moved = g.transpose(quantize(g, x[0], input)?, &[1, 0])?;
            Ok(vec![rounded(g, g.abs(dequantize(g, moved, input)?)?, output)?])
        })
    };
    assert_eq!(operand_types(&check_within(&case(), 0.05), "TRANSPOSE", 0), [TensorType::Int8]);
    let ops = case().flags("--io-type int8").convert();
    assert_eq!(itertools::sorted(ops.ops()).collect::<Vec<_>>(), ["ABS", "TRANSPOSE"]);
}

#[test]
fn a_scale_after_a_quantized_layer_goes_into_its_grid() {
    let case = Case::graph(&[f32s(&[8, 64])], |g, x| {
        let grid = Quantization {
            range: (-127, 127),
            ..scaled(DType::I8, Granularity::Axis(0), 96, 0.001)
        };
        let y = dense(g, rounded(g, x[0], int8(0.03, 2))?, stored_weights(g, &[96, 64], grid)?)?[0];
        let y =
            g.add(g.mul(y, g.constant(normal(2, &[96], 1.0)))?, g.constant(normal(3, &[96], 1.0)))?;
        Ok(vec![rounded(g, y, int8(0.05, 0))?])
    });
    assert_eq!(check_within(&case, 0.05).ops(), ["QUANTIZE", "FULLY_CONNECTED", "DEQUANTIZE"]);
}
