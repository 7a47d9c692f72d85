module @jit__lambda attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<300xf32> {jax.const = true}, %arg1: tensor<f32>) -> (tensor<300xf32> {jax.result_info = "result"}) {
    %0 = stablehlo.broadcast_in_dim %arg1, dims = [] : (tensor<f32>) -> tensor<300xf32>
    %1 = stablehlo.add %0, %arg0 : tensor<300xf32>
    return %1 : tensor<300xf32>
  }
}
