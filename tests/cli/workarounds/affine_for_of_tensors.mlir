// in: float32([1, 2])
// want: [8, 16]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %r = affine.for %i = 0 to 3 iter_args(%t = %x) -> tensor<2xf32> {
    %twice = arith.addf %t, %t : tensor<2xf32>
    affine.yield %twice : tensor<2xf32>
  }
  return %r : tensor<2xf32>
}
