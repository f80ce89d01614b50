// in: ones(2, bool_)
// want: [1, 1]; [1, 1]
// passes: canonicalize, func.func(tosa-to-linalg-named, tosa-to-linalg, tosa-to-arith), tosa-to-tensor
func.func @f(%x: tensor<2xi1>) -> (tensor<2xf32>, tensor<2xf32>) {
  %k = "tosa.const"() <{values = dense<true> : tensor<2xi1>}> : () -> tensor<2xi1>
  %a = tosa.cast %k : (tensor<2xi1>) -> tensor<2xf32>
  %b = tosa.cast %x : (tensor<2xi1>) -> tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}
