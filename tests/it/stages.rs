//! The printed graph after each stage.

use hlo2tflite::progress::Stage;

use crate::common::Case;

/// An NCHW convolution, a scale, a ReLU and a mean, with a dynamic batch; and 8-bit arithmetic.
const NETWORK: &str = "
func.func @main(%image: tensor<?x2x4x4xf32>, %count: tensor<3xi8>) -> (tensor<?x2xf32>, tensor<3xi8>) {
  %filter = stablehlo.constant dense<[[[[0.5]], [[-1.5]]], [[[2.5]], [[0.25]]]]> : tensor<2x2x1x1xf32>
  %0 = stablehlo.convolution(%image, %filter) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<?x2x4x4xf32>, tensor<2x2x1x1xf32>) -> tensor<?x2x4x4xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %scale = stablehlo.constant dense<3.0> : tensor<f32>
  %cells = stablehlo.constant dense<16.0> : tensor<f32>
  %1 = chlo.broadcast_multiply %0, %scale : (tensor<?x2x4x4xf32>, tensor<f32>) -> tensor<?x2x4x4xf32>
  %2 = chlo.broadcast_maximum %1, %zero : (tensor<?x2x4x4xf32>, tensor<f32>) -> tensor<?x2x4x4xf32>
  %3 = stablehlo.reduce(%2 init: %zero) applies stablehlo.add across dimensions = [2, 3]
    : (tensor<?x2x4x4xf32>, tensor<f32>) -> tensor<?x2xf32>
  %4 = chlo.broadcast_divide %3, %cells : (tensor<?x2xf32>, tensor<f32>) -> tensor<?x2xf32>
  %5 = stablehlo.add %count, %count : tensor<3xi8>
  return %4, %5 : tensor<?x2xf32>, tensor<3xi8>
}";

#[test]
fn each_stage_leaves_the_graph_in_its_snapshot() {
    use Stage::*;
    let case = Case::new(NETWORK).sizes(&[1, 3]);
    case.check();
    for stage in [Read, Simplify, Lower, Optimize, Legalize, Emit] {
        insta::assert_snapshot!(format!("{stage:?}").to_lowercase(), case.printed_after(stage));
    }
}

#[test]
fn quantization_leaves_the_graph_in_its_snapshot() {
    let case = Case::file("testdata/classifier.mlirbc").flags("--quantize dynamic-int8");
    insta::assert_snapshot!("quantize", case.printed_after(Stage::Quantize));
}
