// in: 40; ones(4, float32)
// want: 38
// passes: canonicalize
func.func private @sum_of_halves(%n: i32) -> i32 {
  %z = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %r:3 = scf.while (%x = %n, %sum = %z) : (i32, i32) -> (i32, i32, i32) {
    %go = arith.cmpi sgt, %x, %one : i32
    %half = scf.if %go -> i32 {
      %h = arith.shrsi %x, %one : i32
      scf.yield %h : i32
    } else {
      scf.yield %z : i32
    }
    scf.condition(%go) %half, %half, %sum : i32, i32, i32
  } do {
  ^bb0(%next: i32, %term: i32, %s: i32):
    %t = arith.addi %s, %term : i32
    scf.yield %next, %t : i32, i32
  }
  return %r#2 : i32
}
func.func @main(%a0: i32, %t: tensor<4xf32>) -> (i32, tensor<4xf32>) {
  %r = call @sum_of_halves(%a0) : (i32) -> (i32)
  %u = linalg.add ins(%t, %t : tensor<4xf32>, tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  return %r, %u : i32, tensor<4xf32>
}
