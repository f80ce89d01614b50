// in: int32([3, 4])
// want: [0, 0]; [True, True]
// passes: canonicalize
func.func @main(%x: tensor<?xi32>) -> (tensor<?xi32>, tensor<?xi1>) {
  %zero = arith.xori %x, %x : tensor<?xi32>
  %same = arith.cmpi eq, %x, %x : tensor<?xi32>
  return %zero, %same : tensor<?xi32>, tensor<?xi1>
}
