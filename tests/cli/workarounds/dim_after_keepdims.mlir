// in: ones((2, 4), float32); ones((2, 1), float32)
// want: 1
// passes: resolve-shaped-type-result-dims
func.func @f(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> index {
  %r = linalg.generic {indexing_maps = [affine_map<(i,j)->(i,j)>, affine_map<(i,j)->(i,0)>], iterator_types = ["parallel","reduction"]} ins(%a : tensor<?x?xf32>) outs(%b : tensor<?x?xf32>) {
  ^bb0(%x: f32, %y: f32):
    %s = arith.addf %x, %y : f32
    linalg.yield %s : f32
  } -> tensor<?x?xf32>
  %c1 = arith.constant 1 : index
  %q = tensor.dim %r, %c1 : tensor<?x?xf32>
  return %q : index
}
