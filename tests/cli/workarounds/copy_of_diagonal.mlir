// in: float32([[1, 2], [3, 4]]); zeros((2, 2), float32)
// want: [[1, 0], [0, 4]]
// passes: canonicalize
#diagonal = affine_map<(i) -> (i, i)>
func.func @main(%a: tensor<2x2xf32>, %b: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %r = linalg.generic {indexing_maps = [#diagonal, #diagonal], iterator_types = ["parallel"]}
      ins(%a : tensor<2x2xf32>) outs(%b : tensor<2x2xf32>) {
  ^bb0(%x: f32, %y: f32):
    linalg.yield %x : f32
  } -> tensor<2x2xf32>
  cf.br ^end
^end:
  return %r : tensor<2x2xf32>
}
