// in: 9
// want: [[1, 1], [1, 9]]
// passes: canonicalize
func.func @main(%pad: f32) -> tensor<2x2xf32> {
  %ones = arith.constant dense<1.0> : tensor<3xf32>
  %empty = tensor.empty() : tensor<2x2xf32>
  %r = linalg.pack %ones padding_value(%pad : f32) inner_dims_pos = [0] inner_tiles = [2]
      into %empty : tensor<3xf32> -> tensor<2x2xf32>
  cf.br ^end
^end:
  return %r : tensor<2x2xf32>
}
