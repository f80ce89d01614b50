// in: 0; ones(2, float32); zeros(3, float32)
// want: [0, 0, 0]
func.func @main(%first: i1, %a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %r = arith.select %first, %a, %b : tensor<?xf32>
  return %r : tensor<?xf32>
}
