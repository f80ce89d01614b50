// in: arange(16, dtype=float32)
// want: 6
func.func @f(%m: memref<16xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %even = memref.subview %m[0] [8] [2] : memref<16xf32> to memref<8xf32, strided<[2]>>
  %k = vector.create_mask %c3 : vector<4xi1>
  %z = arith.constant dense<0.0> : vector<4xf32>
  %v = vector.maskedload %even[%c0], %k, %z : memref<8xf32, strided<[2]>>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %s = vector.reduction <add>, %v : vector<4xf32> into f32
  return %s : f32
}
