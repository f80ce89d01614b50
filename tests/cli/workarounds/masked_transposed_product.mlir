// in: int32([[1, 2], [3, 4]]); 1
// want: [[8, 2], [13, 4]]
// passes: func.func(lower-vector-mask), convert-vector-to-llvm{vector-contract-lowering=outerproduct}
!v = vector<2x2xi32>
#transposed = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (j, i)>],
  iterator_types = ["parallel", "parallel", "reduction"]}
func.func @main(%m: memref<2x2xi32>, %rows: index) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %a = vector.load %m[%c0, %c0] : memref<2x2xi32>, !v
  %mask = vector.create_mask %rows, %c2, %c2 : vector<2x2x2xi1>
  %r = vector.mask %mask { vector.contract #transposed %a, %a, %a : !v, !v into !v }
      : vector<2x2x2xi1> -> !v
  vector.store %r, %m[%c0, %c0] : memref<2x2xi32>, !v
  return
}
