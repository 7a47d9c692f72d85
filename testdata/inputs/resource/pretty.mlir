
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = arith.constant dense_resource<weights> : tensor<2xf32>
  %y = mhlo.multiply %x, %w : tensor<2xf32>
  %z = "mhlo.compare"(%y, %x) {comparison_direction = #mhlo<comparison_direction GT>}
      : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
  %r = stablehlo.select %z, %y, %x : tensor<2xi1>, tensor<2xf32>
  return %r : tensor<2xf32>
}
{-#
  dialect_resources: { builtin: { weights: "0x40000000000000400000003F" } }
#-}
