// in: arange(8, dtype=float32).reshape(2, 2, 2)
// want: [[0, 2]]
// passes: canonicalize
func.func @main(%t: tensor<2x2x2xf32>) -> tensor<1x2xf32> {
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %s = tensor.extract_slice %t[0, 0, 0] [%one, %two, 1] [1, 1, 1] : tensor<2x2x2xf32> to tensor<?x?xf32>
  %r = tensor.cast %s : tensor<?x?xf32> to tensor<1x2xf32>
  cf.br ^end
^end:
  return %r : tensor<1x2xf32>
}
