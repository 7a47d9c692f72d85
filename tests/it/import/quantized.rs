//! Values of `!quant.uniform` types.

use super::*;

#[test]
fn each_op_rounds_and_saturates_to_its_own_type() {
    let (fine, coarse) = ("3x!quant.uniform<i8:f32, 0.5:-3>", "3x!quant.uniform<i8:f32, 2.0:100>");
    one_op("hlo.multiply", "", &[fine, fine], &[coarse])
        .inputs([Tensor::new(&[3], vec![2i8, -10, 97]), Tensor::new(&[3], vec![2i8, 2, 97])])
        .expect([Tensor::new(&[3], vec![103i8, 96, 127])])
        .check();
}

#[test]
fn a_convolution_pads_with_the_zero_point_and_scales_by_channel() {
    let text = "func.func @main(%x: [1x2x1xf32]) -> [1x2x2xf32] {
          %w = hlo.constant() {value = dense<[[[1, 3]], [[2, -4]]]> : [2x1x2xi8]} : () -> [2x1x2xWEIGHT]
          %q = hlo.uniform_quantize %x : ([1x2x1xf32]) -> [1x2x1xINPUT]
          %c = hlo.convolution(%q, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 0]]}
            {batch_group_count = 1, feature_group_count = 1} : ([1x2x1xINPUT], [2x1x2xWEIGHT]) -> [1x2x2xSUM]
          %y = hlo.uniform_dequantize %c : ([1x2x2xSUM]) -> [1x2x2xf32]
          return %y : [1x2x2xf32] }"
        .replace("WEIGHT", "!quant.uniform<i8:f32:2, {1.0, 0.25}>")
        .replace("INPUT", "!quant.uniform<i8:f32, 0.5:-20>")
        .replace("SUM", "!quant.uniform<i32:f32:2, {0.5, 0.125}>");
    case(&text)
        .inputs([floats(&[1, 2, 1], &[1.1, 2.9])])
        .expect([floats(&[1, 2, 2], &[2.0, -1.0, 7.0, -2.25])])
        .check();
}

#[test]
fn a_scale_must_be_positive() {
    let message =
        one_op("hlo.uniform_quantize", "", &["f32"], &["!quant.uniform<i8:f32, 0.0>"]).refusal();
    assert!(message.contains("scale"), "{message}");
}
