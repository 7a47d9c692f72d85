
func.func @main(%x: tensor<3x!quant.uniform<u8:f32, 0.5:100>>, %gain: tensor<2x2xf32>) -> (
    tensor<3xf32>, tensor<2x2xf32>, tensor<11xi1>, tensor<3xi1>, tensor<20xi1>, tensor<3xi8>,
    tensor<2xf32>, tensor<2xf32>, tensor<2xi64>, tensor<2x2xui32>) {
  %real = stablehlo.uniform_dequantize %x : (tensor<3x!quant.uniform<u8:f32, 0.5:100>>) -> tensor<3xf32>
  %q = stablehlo.constant() {value = dense<[[1, 2], [3, -4]]> : tensor<2x2xi8>}
      : () -> tensor<2x2x!quant.uniform<i8<-127:127>:f32:1, {0.5:1, 0.25}>>
  %w = stablehlo.uniform_dequantize %q
      : (tensor<2x2x!quant.uniform<i8<-127:127>:f32:1, {0.5:1, 0.25}>>) -> tensor<2x2xf32>
  %scaled = stablehlo.multiply %w, %gain : tensor<2x2xf32>
  %bits = stablehlo.constant dense<[1, 0, 0, 1, 1, 0, 0, 0, 1, 0, 1]> : tensor<11xi1>
  %few = stablehlo.constant dense<[true, false, false]> : tensor<3xi1>
  %all = stablehlo.constant dense<true> : tensor<20xi1>
  %i4 = stablehlo.constant dense<[-8, -1, 7]> : tensor<3xi4>
  %nibbles = stablehlo.convert %i4 : (tensor<3xi4>) -> tensor<3xi8>
  %bf16 = stablehlo.constant dense<[1.5, -2.0]> : tensor<2xbf16>
  %halves = stablehlo.convert %bf16 : (tensor<2xbf16>) -> tensor<2xf32>
  %complex = stablehlo.constant dense<[(1.0, 2.0), (3.0, -4.0)]> : tensor<2xcomplex<f32>>
  %imaginary = stablehlo.imag %complex : (tensor<2xcomplex<f32>>) -> tensor<2xf32>
  %wide = stablehlo.constant dense<[-9223372036854775808, 9007199254740993]> : tensor<2xi64>
  %splat = stablehlo.constant dense<4294967295> : tensor<2x2xui32>
  return %real, %scaled, %bits, %few, %all, %nibbles, %halves, %imaginary, %wide, %splat
      : tensor<3xf32>, tensor<2x2xf32>, tensor<11xi1>, tensor<3xi1>, tensor<20xi1>, tensor<3xi8>,
        tensor<2xf32>, tensor<2xf32>, tensor<2xi64>, tensor<2x2xui32>
}
