// in: float32([1, 2]); float32([9, 8, 7, 6])
// want: [1, 8, 2, 6]; [9, 8, 7, 6]
func.func @main(%a: tensor<2xf32>, %b: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (2 * i)>], iterator_types = ["parallel"]}
      ins(%a : tensor<2xf32>) outs(%b : tensor<4xf32>) {
  ^bb0(%x: f32, %y: f32):
    linalg.yield %x : f32
  } -> tensor<4xf32>
  return %r, %b : tensor<4xf32>, tensor<4xf32>
}
