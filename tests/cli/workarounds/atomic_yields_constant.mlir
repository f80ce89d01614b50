// in: int32([7]); 3
// want: 7; [3]
func.func @main(%m: memref<1xi32>, %new: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %old = memref.load %m[%c0] : memref<1xi32>
  %r = memref.generic_atomic_rmw %m[%c0] : memref<1xi32> {
  ^bb0(%current: i32):
    memref.atomic_yield %new : i32
  }
  return %old : i32
}
