// in: -100; ones(4, float32)
// want: True
// passes: canonicalize
func.func private @f(%x: i8) -> i1 {
  %c = arith.constant 100 : i8
  %z = arith.constant 0 : i8
  %a = arith.addi %x, %c overflow<nsw> : i8
  %b = arith.addi %a, %c overflow<nsw> : i8
  %p = arith.cmpi sgt, %b, %x : i8
  return %p : i1
}
func.func @main(%a0: i8, %t: tensor<4xf32>) -> (i1, tensor<4xf32>) {
  %r = call @f(%a0) : (i8) -> (i1)
  %u = linalg.add ins(%t, %t : tensor<4xf32>, tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  return %r, %u : i1, tensor<4xf32>
}
