// in: zeros((2, 3, 0))
// want: zeros((2, 0))
func.func @main(%x: tensor<2x?x0xf64>) -> tensor<2x?xf64> {
  %r = tensor.collapse_shape %x [[0], [1, 2]] : tensor<2x?x0xf64> into tensor<2x?xf64>
  return %r : tensor<2x?xf64>
}
