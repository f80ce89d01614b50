// in: 3; 5; ones(4, float32)
// want: True
// passes: canonicalize
func.func private @differs(%a: index, %b: index) -> i1 {
  %zero = index.constant 0
  %d = index.sub %a, %b
  %r = index.cmp ugt(%d, %zero)
  return %r : i1
}
func.func @main(%a0: index, %a1: index, %t: tensor<4xf32>) -> (i1, tensor<4xf32>) {
  %r = call @differs(%a0, %a1) : (index, index) -> (i1)
  %u = linalg.add ins(%t, %t : tensor<4xf32>, tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  return %r, %u : i1, tensor<4xf32>
}
