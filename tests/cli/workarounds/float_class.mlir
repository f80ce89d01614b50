// in: float32([1e-38, 2e-38, inf, nan])
// want: [False, True, False, False]; [False, False, True, False]
func.func @main(%x: tensor<4xf32>) -> (tensor<4xi1>, tensor<4xi1>) {
  %normal = math.isnormal %x : tensor<4xf32>
  %infinite = math.isinf %x : tensor<4xf32>
  return %normal, %infinite : tensor<4xi1>, tensor<4xi1>
}
