// in: zeros(4, int32)
// want: [0, 2, 1, 3]
func.func @main(%m: memref<4xi32>) {
  %zero = arith.constant 0 : index
  %at = arith.constant dense<[[0, 2], [1, 3]]> : vector<2x2xi32>
  %v = arith.constant dense<[[0, 1], [2, 3]]> : vector<2x2xi32>
  %all = arith.constant dense<true> : vector<2x2xi1>
  vector.scatter %m[%zero] [%at], %all, %v : memref<4xi32>, vector<2x2xi32>, vector<2x2xi1>, vector<2x2xi32>
  return
}
