// in: arange(256, dtype=int32)
// want: arange(600) % 256
// passes: canonicalize
func.func @ring(%t: tensor<256xi32>) -> tensor<600xi32> {
  %e = tensor.empty() : tensor<600xi32>
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%e : tensor<600xi32>) {
  ^bb0(%o: i32):
    %i = linalg.index 0 : index
    %b = arith.index_castui %i : index to i8
    %j = arith.index_castui %b : i8 to index
    %v = tensor.extract %t[%j] : tensor<256xi32>
    linalg.yield %v : i32
  } -> tensor<600xi32>
  return %r : tensor<600xi32>
}
