// in: arange(6, dtype=float32); 2; 3
// want: 4
func.func @main(%m: memref<?xf32>, %rows: index, %columns: index) -> f32 {
  %one = arith.constant 1 : index
  %v = memref.expand_shape %m [[0, 1]] output_shape [%rows, %columns] : memref<?xf32> into memref<?x?xf32>
  %r = memref.load %v[%one, %one] : memref<?x?xf32>
  return %r : f32
}
