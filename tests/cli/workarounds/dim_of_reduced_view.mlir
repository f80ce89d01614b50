// in: zeros((2, 5, 2, 7), float32); 3; 4
// want: 3
// passes: canonicalize
!view = memref<1x?x?xf32, strided<[?, ?, 1]>>
func.func @main(%m: memref<?x?x?x?xf32>, %rows: index, %columns: index) -> index {
  %one = arith.constant 1 : index
  %v = memref.subview %m[0, 0, 0, 0] [1, %rows, 1, %columns] [1, 1, 1, 1] : memref<?x?x?x?xf32> to !view
  %r = memref.dim %v, %one : !view
  return %r : index
}
