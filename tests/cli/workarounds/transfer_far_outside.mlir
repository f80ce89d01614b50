// in: float32([1, 2, 4, 8]); 2**32
// want: 400
func.func @main(%m: memref<4xf32>, %i: index) -> f32 {
  %pad = arith.constant 100.0 : f32
  %v = vector.transfer_read %m[%i], %pad : memref<4xf32>, vector<4xf32>
  %r = vector.reduction <add>, %v : vector<4xf32> into f32
  return %r : f32
}
