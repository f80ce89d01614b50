// in: array(3, float32)
// want: 9
func.func @main(%m: memref<f32>) {
  %r = memref.generic_atomic_rmw %m[] : memref<f32> {
  ^bb0(%x: f32):
    %square = arith.mulf %x, %x : f32
    memref.atomic_yield %square : f32
  }
  return
}
