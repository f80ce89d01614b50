// in: float32([0.25, 0.26, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 5.1, -0.6, -2.6, 7])
// want: [0, 0.5, 1, 1, 2, 2, 4, 4, 6, -0.5, -3, 6]
// passes: convert-elementwise-to-linalg, arith-expand{include-f4e2m1}
func.func @main(%x: tensor<12xf32>) -> tensor<12xf32> {
  %tiny = arith.truncf %x : tensor<12xf32> to tensor<12xf4E2M1FN>
  %r = arith.extf %tiny : tensor<12xf4E2M1FN> to tensor<12xf32>
  return %r : tensor<12xf32>
}
