// in: arange(6, dtype=int32).reshape(2, 3)
// want: 3
func.func @main(%m: memref<2x3xi32>) -> i32 {
  %cast = vector.type_cast %m : memref<2x3xi32> to memref<vector<2x3xi32>>
  %v = memref.load %cast[] : memref<vector<2x3xi32>>
  %r = vector.extract %v[1, 0] : i32 from vector<2x3xi32>
  return %r : i32
}
