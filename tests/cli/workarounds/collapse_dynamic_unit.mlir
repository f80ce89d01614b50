// in: arange(12, dtype=float32).reshape(3, 4); 1
// want: 8
!column = memref<3x?xf32, strided<[4, 1]>>
func.func @main(%m: memref<3x4xf32>, %width: index) -> f32 {
  %two = arith.constant 2 : index
  %column = memref.subview %m[0, 0] [3, %width] [1, 1] : memref<3x4xf32> to !column
  %flat = memref.collapse_shape %column [[0, 1]] : !column into memref<?xf32, strided<[?]>>
  %r = memref.load %flat[%two] : memref<?xf32, strided<[?]>>
  return %r : f32
}
