// in: float32([nan, inf, 1, 2])
// want: [nan, nan, 0, 0]
// passes: canonicalize, func.func(tosa-to-linalg-named, tosa-to-linalg, tosa-to-arith), tosa-to-tensor
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %k = "tosa.const"() <{values = dense<0.0> : tensor<4xf32>}> : () -> tensor<4xf32>
  %s = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %r = tosa.mul %x, %k, %s : (tensor<4xf32>, tensor<4xf32>, tensor<1xi8>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
