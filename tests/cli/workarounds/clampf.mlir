// in: float32([-1, 0.25, 0.5, 2])
// want: [0, 0.25, 0.5, 1]
// passes: math-expand-ops{ops=clampf}
func.func @f(%a: tensor<4xf32>) -> tensor<4xf32> {
  %l = arith.constant dense<0.0> : tensor<4xf32>
  %h = arith.constant dense<1.0> : tensor<4xf32>
  %r = math.clampf %a to [%l, %h] : tensor<4xf32>
  return %r : tensor<4xf32>
}
