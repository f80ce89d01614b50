// in: float32([[1, 0], [0, 2]]); float32([[1, 2], [3, 4]])
// want: [[7, 0], [0, 44]]
// passes: func.func(linalg-generalize-named-ops, linalg-fuse-elementwise-ops), pre-sparsification-rewrite
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @f(%d: tensor<2x2xf32>, %a: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %s = sparse_tensor.convert %d : tensor<2x2xf32> to tensor<2x2xf32, #CSR>
  %z = arith.constant dense<0.0> : tensor<2x2xf32>
  %p = linalg.matmul ins(%a, %a : tensor<2x2xf32>, tensor<2x2xf32>) outs(%z : tensor<2x2xf32>) -> tensor<2x2xf32>
  %r = linalg.mul ins(%p, %s : tensor<2x2xf32>, tensor<2x2xf32, #CSR>) outs(%z : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}
