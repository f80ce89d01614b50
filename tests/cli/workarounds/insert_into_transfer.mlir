// in: int32([[1, 2], [3, 4]]); 9; 0
// want: [[2, 4], [18, 8]]
func.func @main(%m: memref<2x2xi32>, %x: i32, %i: index) {
  %v = vector.transfer_read %m[%i, %i], %x : memref<2x2xi32>, vector<2x2xi32>
  %w = vector.insert %x, %v[1, %i] : i32 into vector<2x2xi32>
  %twice = arith.addi %w, %w : vector<2x2xi32>
  vector.transfer_write %twice, %m[%i, %i] : vector<2x2xi32>, memref<2x2xi32>
  return
}
