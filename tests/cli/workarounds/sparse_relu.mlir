// in: float32([[4, 0, 9, -1], [0, -3, 0, 0]])
// want: [[4, 0, 9, 0], [0] * 4]
// passes: sparsifier{enable-runtime-library=false}
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#id = affine_map<(i, j) -> (i, j)>
func.func @f(%d: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %s = sparse_tensor.convert %d : tensor<2x4xf32> to tensor<2x4xf32, #CSR>
  %z = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<2x4xf32>
  %o = linalg.fill ins(%z : f32) outs(%e : tensor<2x4xf32>) -> tensor<2x4xf32>
  %r = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]} ins(%s : tensor<2x4xf32, #CSR>) outs(%o : tensor<2x4xf32>) {
  ^bb0(%v: f32, %old: f32):
    %y = arith.maximumf %v, %z : f32
    linalg.yield %y : f32
  } -> tensor<2x4xf32>
  return %r : tensor<2x4xf32>
}
