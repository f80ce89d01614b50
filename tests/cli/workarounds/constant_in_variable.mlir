// in: 0
// want: 1
memref.global "private" @g : memref<2xi32> = dense<[1, 2]> {alignment = 64 : i64}
func.func @main(%i: index) -> i32 {
  %seven = arith.constant 7 : i32
  %g = memref.get_global @g : memref<2xi32>
  memref.store %seven, %g[%i] : memref<2xi32>
  %k = arith.constant dense<[1, 2]> : tensor<2xi32>
  %r = tensor.extract %k[%i] : tensor<2xi32>
  return %r : i32
}
