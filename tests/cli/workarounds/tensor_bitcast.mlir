// in: float32([1, 2])
// want: [0x3F800000, 0x40000000]
func.func @main(%x: tensor<2xf32>) -> tensor<2xi32> {
  %r = tensor.bitcast %x : tensor<2xf32> to tensor<2xi32>
  return %r : tensor<2xi32>
}
