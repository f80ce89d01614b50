// in: 3; ones(2, float32)
// want: [2, 2]
// passes: lift-cf-to-scf, canonicalize
func.func @main(%low: i64, %t: tensor<2xf32>) -> tensor<2xf32> {
  %wide = arith.extui %low : i64 to i128
  %high = arith.constant 0x10000000000000000 : i128
  %i = arith.addi %wide, %high : i128
  cf.switch %i : i128, [default: ^other, 3: ^three]
^three:
  return %t : tensor<2xf32>
^other:
  %twice = arith.addf %t, %t : tensor<2xf32>
  return %twice : tensor<2xf32>
}
