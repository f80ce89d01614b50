// in: float32([[1, 2], [3, 4]]); float32([0, 2])
// want: [0, 14]
// passes: func.func(linalg-generalize-named-ops, linalg-fuse-elementwise-ops), pre-sparsification-rewrite
#s = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
!v = tensor<2xf32>
func.func @main(%x: tensor<2x2xf32>, %z: !v) -> !v {
  %s = sparse_tensor.convert %z : !v to tensor<2xf32, #s>
  %zeros = arith.constant dense<0.0> : !v
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<2x2xf32>) outs(%zeros : !v) dimensions = [1]
  %r = linalg.mul ins(%sum, %s : !v, tensor<2xf32, #s>) outs(%zeros : !v) -> !v
  return %r : !v
}
