// in: arange(8, dtype=float32); 1; 2
// want: 2
!view = memref<4xf32, strided<[?]>>
func.func private @second(%v: !view, %stride: index) -> f32 {
  %one = arith.constant 1 : index
  %w = memref.reinterpret_cast %v to offset: [0], sizes: [4], strides: [%stride] : !view to !view
  %r = memref.load %w[%one] : !view
  return %r : f32
}
func.func @main(%m: memref<8xf32>, %narrow: index, %wide: index) -> f32 {
  %v = memref.reinterpret_cast %m to offset: [0], sizes: [4], strides: [%wide] : memref<8xf32> to !view
  %r = call @second(%v, %narrow) : (!view, index) -> f32
  %twice = arith.addf %r, %r : f32
  return %twice : f32
}
