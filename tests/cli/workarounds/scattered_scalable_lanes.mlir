// in: arange(16, dtype=float32)
// want: 2
// refused: last stride of 1
!even = memref<8xf32, strided<[2]>>
func.func @main(%m: memref<16xf32>) -> f32 {
  %zero = arith.constant 0 : index
  %two = arith.constant 2 : index
  %even = memref.subview %m[0] [8] [2] : memref<16xf32> to !even
  %mask = vector.create_mask %two : vector<[4]xi1>
  %zeros = arith.constant dense<0.0> : vector<[4]xf32>
  %v = vector.maskedload %even[%zero], %mask, %zeros : !even, vector<[4]xi1>, vector<[4]xf32> into vector<[4]xf32>
  %r = vector.reduction <add>, %v : vector<[4]xf32> into f32
  return %r : f32
}
