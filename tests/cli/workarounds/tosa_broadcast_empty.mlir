// in: ones(0, float32); ones(1, float32)
// want: []
// passes: func.func(tosa-to-linalg-named, tosa-to-linalg, tosa-to-arith), tosa-to-tensor
func.func @f(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %r = tosa.add %a, %b : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}
