// in: ones(4, float32)
// want: [21] * 4
// passes: canonicalize
func.func @count(%x: tensor<4xf32>) -> tensor<4xf32> {
  %lo = arith.constant -100 : i8
  %hi = arith.constant 100 : i8
  %st = arith.constant 10 : i8
  %r = scf.for  %i = %lo to %hi step %st iter_args(%t = %x) -> tensor<4xf32> : i8 {
    %u = linalg.add ins(%t, %x : tensor<4xf32>, tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>
    scf.yield %u : tensor<4xf32>
  }
  return %r : tensor<4xf32>
}
