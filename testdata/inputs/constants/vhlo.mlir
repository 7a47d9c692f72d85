module {
  vhlo.func_v1 @main(%arg0: !vhlo.tensor_v1<3x!vhlo.quant_v1<!vhlo.i8_v1:!vhlo.f32_v1, 5.000000e-01:100, 0:255, 0>>, %arg1: !vhlo.tensor_v1<2x2x!vhlo.f32_v1>) -> (!vhlo.tensor_v1<3x!vhlo.f32_v1>, !vhlo.tensor_v1<2x2x!vhlo.f32_v1>, !vhlo.tensor_v1<11x!vhlo.bool_v1>, !vhlo.tensor_v1<3x!vhlo.bool_v1>, !vhlo.tensor_v1<20x!vhlo.bool_v1>, !vhlo.tensor_v1<3x!vhlo.i8_v1>, !vhlo.tensor_v1<2x!vhlo.f32_v1>, !vhlo.tensor_v1<2x!vhlo.f32_v1>, !vhlo.tensor_v1<2x!vhlo.i64_v1>, !vhlo.tensor_v1<2x2x!vhlo.ui32_v1>) {
    %0 = "vhlo.uniform_dequantize_v1"(%arg0) : (!vhlo.tensor_v1<3x!vhlo.quant_v1<!vhlo.i8_v1:!vhlo.f32_v1, 5.000000e-01:100, 0:255, 0>>) -> !vhlo.tensor_v1<3x!vhlo.f32_v1>
    %1 = "vhlo.constant_v1"() <{value = #vhlo.tensor_v1<dense<[[1, 2], [3, -4]]> : tensor<2x2xi8>>}> : () -> !vhlo.tensor_v1<2x2x!vhlo.quant_per_axis_v1<!vhlo.i8_v1:!vhlo.f32_v1, 1, [5.000000e-01, 2.500000e-01], [1, 0], -127:127, 1>>
    %2 = "vhlo.uniform_dequantize_v1"(%1) : (!vhlo.tensor_v1<2x2x!vhlo.quant_per_axis_v1<!vhlo.i8_v1:!vhlo.f32_v1, 1, [5.000000e-01, 2.500000e-01], [1, 0], -127:127, 1>>) -> !vhlo.tensor_v1<2x2x!vhlo.f32_v1>
    %3 = "vhlo.multiply_v1"(%2, %arg1) : (!vhlo.tensor_v1<2x2x!vhlo.f32_v1>, !vhlo.tensor_v1<2x2x!vhlo.f32_v1>) -> !vhlo.tensor_v1<2x2x!vhlo.f32_v1>
    %4 = "vhlo.constant_v1"() <{value = #vhlo.tensor_v1<dense<[true, false, false, true, true, false, false, false, true, false, true]> : tensor<11xi1>>}> : () -> !vhlo.tensor_v1<11x!vhlo.bool_v1>
    %5 = "vhlo.constant_v1"() <{value = #vhlo.tensor_v1<dense<[true, false, false]> : tensor<3xi1>>}> : () -> !vhlo.tensor_v1<3x!vhlo.bool_v1>
    %6 = "vhlo.constant_v1"() <{value = #vhlo.tensor_v1<dense<true> : tensor<20xi1>>}> : () -> !vhlo.tensor_v1<20x!vhlo.bool_v1>
    %7 = "vhlo.constant_v1"() <{value = #vhlo.tensor_v1<dense<[-8, -1, 7]> : tensor<3xi4>>}> : () -> !vhlo.tensor_v1<3x!vhlo.i4_v1>
    %8 = "vhlo.convert_v1"(%7) : (!vhlo.tensor_v1<3x!vhlo.i4_v1>) -> !vhlo.tensor_v1<3x!vhlo.i8_v1>
    %9 = "vhlo.constant_v1"() <{value = #vhlo.tensor_v1<dense<[1.500000e+00, -2.000000e+00]> : tensor<2xbf16>>}> : () -> !vhlo.tensor_v1<2x!vhlo.bf16_v1>
    %10 = "vhlo.convert_v1"(%9) : (!vhlo.tensor_v1<2x!vhlo.bf16_v1>) -> !vhlo.tensor_v1<2x!vhlo.f32_v1>
    %11 = "vhlo.constant_v1"() <{value = #vhlo.tensor_v1<dense<[(1.000000e+00,2.000000e+00), (3.000000e+00,-4.000000e+00)]> : tensor<2xcomplex<f32>>>}> : () -> !vhlo.tensor_v1<2x!vhlo.complex_v1<!vhlo.f32_v1>>
    %12 = "vhlo.imag_v1"(%11) : (!vhlo.tensor_v1<2x!vhlo.complex_v1<!vhlo.f32_v1>>) -> !vhlo.tensor_v1<2x!vhlo.f32_v1>
    %13 = "vhlo.constant_v1"() <{value = #vhlo.tensor_v1<dense<[-9223372036854775808, 9007199254740993]> : tensor<2xi64>>}> : () -> !vhlo.tensor_v1<2x!vhlo.i64_v1>
    %14 = "vhlo.constant_v1"() <{value = #vhlo.tensor_v1<dense<4294967295> : tensor<2x2xui32>>}> : () -> !vhlo.tensor_v1<2x2x!vhlo.ui32_v1>
    "vhlo.return_v1"(%0, %3, %4, %5, %6, %8, %10, %12, %13, %14) : (!vhlo.tensor_v1<3x!vhlo.f32_v1>, !vhlo.tensor_v1<2x2x!vhlo.f32_v1>, !vhlo.tensor_v1<11x!vhlo.bool_v1>, !vhlo.tensor_v1<3x!vhlo.bool_v1>, !vhlo.tensor_v1<20x!vhlo.bool_v1>, !vhlo.tensor_v1<3x!vhlo.i8_v1>, !vhlo.tensor_v1<2x!vhlo.f32_v1>, !vhlo.tensor_v1<2x!vhlo.f32_v1>, !vhlo.tensor_v1<2x!vhlo.i64_v1>, !vhlo.tensor_v1<2x2x!vhlo.ui32_v1>) -> ()
  } {arg_attrs = #vhlo.array_v1<[]>, res_attrs = #vhlo.array_v1<[]>, sym_visibility = #vhlo.string_v1<"">}
}
