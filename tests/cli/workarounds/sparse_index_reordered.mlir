// in: int32([[1, 2], [3, 4]])
// want: [[0, 2], [0, 4]]
// passes: sparse-reinterpret-map
// shows: \(d1, d0\)[\s\S]*linalg.index 1
#csc = #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed)}>
#id = affine_map<(i, j) -> (i, j)>
!t = tensor<2x2xi32>
func.func @main(%a: !t) -> !t {
  %zeros = arith.constant dense<0> : !t
  %s = sparse_tensor.convert %a : !t to tensor<2x2xi32, #csc>
  %r = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
      ins(%s : tensor<2x2xi32, #csc>) outs(%zeros : !t) {
  ^bb0(%x: i32, %old: i32):
    %j = linalg.index 1 : index
    %column = arith.index_cast %j : index to i32
    %product = arith.muli %x, %column : i32
    linalg.yield %product : i32
  } -> !t
  return %r : !t
}
