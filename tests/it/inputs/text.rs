//! MLIR text as people and older tools write it.

use hlo2tflite::read::mlir::text::{parse, parse_attribute, parse_type};
use hlo2tflite::read::mlir::tree::Attribute;

use super::*;

/// The attributes of the last op of `body`, which may use `%x` and `%y`.
fn attributes(body: &str) -> Vec<(String, Result<Vec<i64>, Attribute>)> {
    let text = format!(
        "func.func @main(%x: tensor<f32>, %y: tensor<f32>) {{\n%r = {body} : () -> tensor<f32>\nreturn\n}}"
    );
    let module = parse(&text.into(), "file").unwrap();
    let attributes = module.main().unwrap().body.ops[0].attributes.iter();
    attributes.map(|(key, value)| (key.to_string(), value.as_ints().ok_or(value.clone()))).collect()
}

#[test]
fn pretty_forms_mean_their_generic_forms() {
    for (pretty, generic) in [
        ("broadcast %x, sizes = [2, 3]", "broadcast_sizes = array<i64: 2, 3>"),
        ("cholesky %x, lower = true", "lower = true"),
        ("compare LT, %x, %y, TOTALORDER", "comparison_direction = #stablehlo<comparison_direction LT>, compare_type = #stablehlo<comparison_type TOTALORDER>"),
        ("custom_call @\"a b\"(%x)", "call_target_name = \"a b\""),
        ("dynamic_iota %x, dim = 1", "iota_dimension = 1 : i64"),
        ("dynamic_slice %x, %y, sizes = [4]", "slice_sizes = dense<4> : tensor<1xi64>"),
        ("einsum %x, %y, config = \"ab,bc->ac\"", "einsum_config = \"ab,bc->ac\""),
        ("fft %x, type = IRFFT, length = [8]", "fft_type = #stablehlo<fft_type IRFFT>, fft_length = array<i64: 8>"),
        ("get_tuple_element %x[2]", "index = 2 : i32"),
        ("pad %x, %y, low = [-1], high = [2], interior = [3]", "edge_padding_low = [-1], edge_padding_high = [2], interior_padding = [3]"),
        ("reduce_precision %x, format = e5m10", "exponent_bits = 5 : i32, mantissa_bits = 10 : i32"),
        ("rng %x, %y, %x, distribution = NORMAL", "rng_distribution = #stablehlo<rng_distribution NORMAL>"),
        ("rng_bit_generator %x, algorithm = PHILOX", "rng_algorithm = #stablehlo<rng_algorithm PHILOX>"),
        ("set_dimension_size %x, %y, dim = 3", "dimension = 3 : i64"),
        ("slice %x [1:2, 3:9:4]", "start_indices = [1, 3], limit_indices = [2, 9], strides = [1, 4]"),
        (
            "convolution(%x, %y) dim_numbers = [f, 0, b]x[o, i, 0]->[0, b, f], window = {pad = [[-1, 2]], reverse = [true]}",
            "padding = dense<[[-1, 2]]> : tensor<1x2xi64>, window_reversal = array<i1: true>, dimension_numbers = #stablehlo.conv<raw
             input_batch_dimension = 2, input_feature_dimension = 0, input_spatial_dimensions = [1],
             kernel_input_feature_dimension = 1, kernel_output_feature_dimension = 0, kernel_spatial_dimensions = [2],
             output_batch_dimension = 1, output_feature_dimension = 2, output_spatial_dimensions = [0]>",
        ),
    ] {
        let generic = attributes(&format!("\"stablehlo.op\"() {{{generic}}}"));
        assert_eq!(attributes(&format!("stablehlo.{pretty}")), generic, "{pretty}");
    }
}

#[test]
fn numbers_are_read_as_their_type_says() {
    let values = |text| parse_attribute(text).unwrap().as_floats().unwrap();
    assert_eq!(
        values("dense<[0xFF800000, 1.5e+01, -2.]> : tensor<3xf32>"),
        [f64::NEG_INFINITY, 15.0, -2.0]
    );
    assert_eq!(values("dense<0x3C00> : tensor<2xf16>"), [1.0, 1.0]);
    assert_eq!(values("dense<[255, 0x7F, -128]> : tensor<3xi8>"), [-1.0, 127.0, -128.0]);
    assert_eq!(values("dense<\"0x0000803F\"> : tensor<2xf32>"), [1.0, 1.0]);
    assert_eq!(values("dense<\"0x0F08\"> : tensor<2xi4>"), [-1.0, -8.0]);
    assert_eq!(values("dense<\"0x010001\"> : tensor<3xi1>"), [1.0, 0.0, 1.0]);
    assert_eq!(values("dense<\"0x06\"> : tensor<3xi1>"), [0.0, 1.0, 1.0]);
    assert_eq!(values("dense<> : tensor<0x4xf32>"), [0.0; 0]);
    assert_eq!(values("[0.1 : f32, 0.1, 3 : index]"), [f64::from(0.1f32), 0.1, 3.0]);
}

#[test]
fn strings_and_lone_types_parse() {
    assert_eq!(parse_attribute(r#""\22a\\\n\C3\A9""#).unwrap().as_str(), Some("\"a\\\né"));
    let ty = parse_type("tensor<?x2x!quant.uniform<u4:f32:1, {0.5:8, 2.0}>>").unwrap();
    let quantized = ty.as_tensor().unwrap().quantized().unwrap();
    assert_eq!(
        (quantized.storage, quantized.min, quantized.max, quantized.axis),
        (DType::U8, 0, 15, Some(1))
    );
    assert_eq!((&quantized.scales[..], &quantized.zero_points[..]), (&[0.5, 2.0][..], &[8, 0][..]));
}

#[test]
fn aliases_comments_and_declarations_are_understood() {
    let text = r#"// A comment, with a "quote.
        !pair = tensor<2xf32>
        #weights = dense<[2.0, // inside
                          3.0]> : tensor<2xf32>
        module { module @inner {
          func.func private @declared(tensor<f32> {a.b}) -> tensor<f32>
          func.func @run(%x: !pair) -> !pair attributes {note = #some.thing<"a > b", (i) -> (j)>} {
            %w = "stablehlo.constant"() {value = #weights} : () -> !pair
            %both:2 = stablehlo.optimization_barrier %x, %w : !pair, !pair
            %y = stablehlo.multiply %both#0, %both#1 : !pair
            func.return %y : !pair
          }
        } }"#;
    Case::new(text).inputs([floats(&[2], &[1.0, 2.0])]).expect([floats(&[2], &[2.0, 6.0])]).check();
}

#[test]
fn a_byte_order_mark_and_line_ends_change_nothing() {
    for name in ["tour/pretty.mlir", "resource/pretty.mlir"] {
        let clean = format!("// Saved.\n{}", String::from_utf8(contents(name)).unwrap());
        for line_end in ["\r\n", "\r"] {
            let saved = format!("\u{feff}{clean}").replace('\n', line_end);
            assert_eq!(Case::new(saved).convert().bytes, Case::new(&clean).convert().bytes);
        }
    }
}

#[test]
fn faults_are_placed() {
    for (body, words) in [
        (
            "%y = stablehlo.add %x, %z : tensor<2xf32>",
            "%z is used before it is defined\n  at <input>:2:",
        ),
        ("\n\n%y = stablehlo.add %x, %x ; tensor<2xf32>", "found `;`\n  at <input>:4:27"),
        (
            "%y = stablehlo.constant dense<[1.0,\n 2.0, 3.0]> : tensor<2xf32>",
            "3 items where its type says 2\n  at <input>:3:",
        ),
        ("%y = stablehlo.constant dense<300> : tensor<2xi8>", "300 does not fit in i8"),
        ("%y = stablehlo.constant dense<\"0x0000\"> : tensor<2xf32>", "16 hex digits, not 4"),
        ("%y = stablehlo.constant dense_resource<__elided__> : tensor<2xf32>", "elided"),
        ("%y = scf.for %i = %x to %x {}", "scf.for is not a StableHLO op\n  at <input>:2:6"),
        ("%y:2 = stablehlo.abs %x : tensor<2xf32>", "2 results but 1 types"),
    ] {
        assert_mentions(&Case::new(unary(body)).refusal(), words);
    }
}

#[test]
fn the_users_frame_is_preferred_to_a_librarys() {
    let module = unary("%y = \"acme.op\"(%x) : (tensor<2xf32>) -> tensor<2xf32> loc(#op)")
        + r#"#library = loc("/venv/site-packages/flax/linear.py":10:4 to :9)
             #user = loc("model.py":42:8 to 43:1)
             #op = loc("jit(f)/Dense_0"(callsite("call"(#library) at callsite(#user at "train.py":7:0))))"#;
    assert_mentions(&Case::new(module).refusal(), "model.py:42:8 (jit(f)/Dense_0)");
}
