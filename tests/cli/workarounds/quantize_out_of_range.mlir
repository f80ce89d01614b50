// in: float32([0, 1, -2, 100, -100, 63.5])
// want: [0, 2, -4, 127, -128, 127]
// passes: func.func(lower-quant-ops), canonicalize
!q = !quant.uniform<i8:f32, 0.5>
func.func @f(%x: tensor<6xf32>) -> tensor<6xi8> {
  %q = quant.qcast %x : tensor<6xf32> to tensor<6x!q>
  %r = quant.scast %q : tensor<6x!q> to tensor<6xi8>
  return %r : tensor<6xi8>
}
