// in: int32([0, 1, 2, 3])
// want: 1
// refused: cast each element
func.func @main(%m: memref<4xi32>) -> index {
  %wide = arith.index_cast %m : memref<4xi32> to memref<4xindex>
  %r = affine.load %wide[1] : memref<4xindex>
  return %r : index
}
