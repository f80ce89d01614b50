// in: int32([[1, 2], [3, 4]])
// want: [[2, 4], [6, 8]]
// passes: convert-vector-to-llvm
// shows: vector.load
func.func @main(%m: memref<2x2xi32>) {
  %zero = arith.constant 0 : index
  %v = vector.load %m[%zero, %zero] : memref<2x2xi32>, vector<2x2xi32>
  %twice = arith.addi %v, %v : vector<2x2xi32>
  vector.store %twice, %m[%zero, %zero] : memref<2x2xi32>, vector<2x2xi32>
  return
}
