// in: zeros(2, int64)
// want: [2, 3]
// passes: cse
#each = {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
func.func @main(%out: memref<2xindex>) {
  linalg.generic #each outs(%out : memref<2xindex>) {
  ^bb0(%old: index):
    %i = linalg.index 0 : index
    %row = memref.alloca() : memref<3xindex>
    linalg.generic #each outs(%row : memref<3xindex>) {
    ^bb0(%unset: index):
      %j = linalg.index 0 : index
      %sum = arith.addi %i, %j : index
      linalg.yield %sum : index
    }
    %two = arith.constant 2 : index
    %last = memref.load %row[%two] : memref<3xindex>
    linalg.yield %last : index
  }
  return
}
