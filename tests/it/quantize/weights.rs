//! `--quantize` without calibration data.

use hlo2tflite::op::Unary;
use hlo2tflite::tensor::Dim;

use super::*;

/// An embedding whose table is also the last layer's weights.
fn language_model(length: Dim) -> Case<'static> {
    Case::graph(&[Type::new(DType::I64, [Dim::ONE, length])], |g, ids| {
        let table = g.constant(normal(1, &[500, 64], 0.5));
        let x = g.take(table, ids[0], 0)?;
        let x = g.op(Unary::Gelu, &[layer(g, Op::FullyConnected, x, &[64, 64])?])?;
        Ok(vec![g.op(Op::FullyConnected, &[x, table, g.filled(DType::F32, &[500.into()], 0.0)?])?])
    })
}

#[test]
fn each_mode_shrinks_the_file_and_stores_a_shared_table_once() {
    let float_bytes = language_model(12.into()).convert().bytes.len() as f64;
    for (mode, share, least, weights) in [
        ("fp16", 0.52, 65.0, TensorType::Float32),
        ("dynamic-int8", 0.33, 35.0, TensorType::Int8),
        ("int4", 0.18, 16.0, TensorType::Int4),
    ] {
        for length in [12.into(), Dim::at_least(1)] {
            let converted =
                check_snr(&language_model(length).flags("--quantize").flags(mode), least);
            assert!(
                (converted.bytes.len() as f64) < share * float_bytes,
                "{mode}: {}",
                converted.bytes.len()
            );
            assert_eq!(operand_types(&converted, "FULLY_CONNECTED", 1), [weights; 2]);
            assert_eq!(converted.count("EMBEDDING_LOOKUP"), usize::from(mode != "fp16"));
        }
    }
}

#[test]
fn searched_int4_scales_beat_those_of_the_largest_weight() {
    let (shape, weights) = ([64, 256], normal(1, &[64, 256], 1.0));
    let case = Case::graph(&[Type::new(DType::I32, [64])], |g, rows| {
        Ok(vec![g.take(g.constant(weights.clone()), rows[0], 0)?])
    });
    let case = case.flags("--quantize int4");
    let reached = snr(&case, &case.convert(), &[Tensor::new(&shape[..1], (0..64).collect())]);
    let reals = weights.to_f64s();
    let plain = reals.chunks(32).flat_map(|block| {
        let scale = block.iter().fold(0.0, |peak: f64, real| peak.max(real.abs())) / 7.0;
        block.iter().map(move |real| (real / scale).round() * scale)
    });
    let plain = decibels(&reals, &plain.collect::<Vec<_>>());
    assert!(reached > plain + 0.8, "{reached} against {plain}");
}

#[test]
fn int4_learns_from_random_tokens_but_not_from_random_floats() {
    let of_tokens = Case::graph(&[Type::new(DType::I32, [32])], |g, ids| {
        // Rows that share a large mean, and otherwise lie in a space of 8 dimensions.
        let codes = g.take(g.constant(normal(1, &[128, 8], 1.0)), ids[0], 0)?;
        let [basis, mean] = [&[256, 8][..], &[256]].map(|shape| g.constant(normal(2, shape, 1.0)));
        let x = g.op(Op::FullyConnected, &[codes, basis, mean])?;
        Ok(vec![layer(g, Op::FullyConnected, x, &[16, 256])?])
    });
    check_snr(&of_tokens.flags("--quantize int4"), 30.0);

    // Random inputs would have a mean here that real ones lack.
    let of_floats = Case::graph(&[f32s(&[32, 256])], |g, x| {
        Ok(vec![layer(
            g,
            Op::FullyConnected,
            g.mul(g.op(Unary::Relu, &[x[0]])?, 1e3)?,
            &[64, 256],
        )?])
    });
    let of_floats = of_floats.flags("--quantize int4");
    assert!(snr(&of_floats, &of_floats.convert(), &[normal(3, &[32, 256], 1e-3)]) > 17.0);
}

#[test]
fn int4_spares_a_small_last_layer() {
    let case = Case::graph(&[f32s(&[2, 128])], |g, x| {
        let x = g.tanh(layer(g, Op::FullyConnected, x[0], &[256, 128])?)?;
        Ok(vec![layer(g, Op::FullyConnected, x, &[5, 256])?])
    });
    let converted = check_snr(&case.flags("--quantize int4"), 17.0);
    assert_eq!(
        operand_types(&converted, "FULLY_CONNECTED", 1),
        [TensorType::Int4, TensorType::Int8]
    );
}

#[test]
fn every_kind_of_layer_is_stored_narrow_and_delegated() {
    let up =
        Op::TransposeConv2d { stride: [2, 2], padding: Padding::Same, size: [8.into(), 8.into()] };
    let case = || {
        Case::graph(&[f32s(&[1, 4, 4, 16])], |g, x| {
            let x = layer(g, conv(), x[0], &[128, 3, 3, 16])?;
            let x = layer(g, depthwise(), x, &[1, 3, 3, 128])?;
            let x = layer(g, up.clone(), x, &[24, 2, 2, 128])?;
            let x = layer(g, Op::FullyConnected, x, &[64, 24])?;
            let others = g.constant(normal(9, &[1, 8, 64, 16], 0.1));
            Ok(vec![
                g.op(Op::BatchMatMul { transpose_a: false, transpose_b: false }, &[x, others])?,
            ])
        })
    };
    let float_bytes = case().convert().bytes.len() as f64;
    for (mode, share) in [("fp16", 0.53), ("dynamic-int8", 0.33), ("int4", 0.33)] {
        let converted = check_snr(&case().flags("--quantize").flags(mode), 32.0);
        assert!(
            (converted.bytes.len() as f64) < share * float_bytes,
            "{mode}: {}",
            converted.bytes.len()
        );
        assert_eq!(converted.delegation().partitions, 1, "{}", converted.model);
    }
}

#[test]
fn half_precision_programs_are_quantized_too() {
    let case = Case::graph(&[f32s(&[4, 64])], |g, x| {
        let half = |x| g.convert(x, DType::BF16);
        let [weights, bias] =
            [&[64, 64][..], &[64]].map(|shape| half(g.constant(normal(1, shape, 0.1))));
        Ok(vec![g.convert(g.op(Op::FullyConnected, &[half(x[0])?, weights?, bias?])?, DType::F32)?])
    });
    let converted = check_snr(&case.flags("--quantize dynamic-int8"), 35.0);
    assert_eq!(operand_types(&converted, "FULLY_CONNECTED", 1), [TensorType::Int8]);
}

#[test]
fn constants_that_a_format_cannot_hold_stay_float() {
    let with = |first: f64| {
        let numbers = [first].into_iter().chain(normal(1, &[4095], 1.0).to_f64s());
        let table = Tensor::from_f64s(DType::F32, &[64, 64], numbers);
        Case::graph(&[Type::new(DType::I32, [2])], move |g, rows| {
            Ok(vec![g.take(g.constant(table.clone()), rows[0], 0)?])
        })
        .inputs([Tensor::new(&[2], vec![0, 5])])
    };
    with(1e6).flags("--quantize fp16").check();
    with(1e7).flags("--quantize int4").check();
    with(f64::NEG_INFINITY).flags("--quantize dynamic-int8").check();
}

#[test]
fn a_product_of_integers_stays_exact() {
    let case = Case::graph(&[Type::new(DType::I32, [4, 64])], |g, x| {
        let weights = Tensor::new(&[64, 64], (0..4096).map(|n| n * 37 % 1001 - 500).collect());
        let axes = hlo2tflite::op::DotAxes { batch: vec![], contracted: vec![(1, 0)] };
        Ok(vec![g.op(Op::Dot(axes), &[x[0], g.constant(weights)])?])
    });
    case.flags("--quantize dynamic-int8").check();
}

#[test]
fn flags_that_do_not_go_together_are_refused() {
    for (flags, message) in [
        ("--quantize int8", "need --calibration"),
        ("--quantize int4 --integer-only", "--integer-only goes with"),
        ("--quantize fp16 --io-type int8", "--io-type goes with"),
        ("--io-type int8", "y0 is not quantized"),
        ("--integer-only", "GELU would compute in float"),
    ] {
        let refusal = language_model(12.into()).flags(flags).refusal();
        assert!(refusal.contains(message), "{flags}: {refusal}");
    }
}
