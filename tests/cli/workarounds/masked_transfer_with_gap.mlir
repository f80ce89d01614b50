// in: zeros((2, 1, 3), int32); 2
// want: [[[1, 2, 0]], [[4, 5, 0]]]
func.func @main(%m: memref<2x1x3xi32>, %n: index) {
  %zero = arith.constant 0 : index
  %v = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : vector<2x3xi32>
  %mask = vector.create_mask %n, %n : vector<2x3xi1>
  vector.transfer_write %v, %m[%zero, %zero, %zero], %mask
      {permutation_map = affine_map<(i, j, k) -> (i, k)>} : vector<2x3xi32>, memref<2x1x3xi32>
  return
}
