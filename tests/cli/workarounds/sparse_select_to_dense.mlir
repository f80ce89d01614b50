// in: float32([3, 0, -1, 5])
// want: [3, 0, 0, 5]
// passes: sparsification-and-bufferization, sparse-storage-specifier-to-llvm, expand-realloc
#s = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
#id = affine_map<(i) -> (i)>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = arith.constant 0.0 : f32
  %s = sparse_tensor.convert %x : tensor<4xf32> to tensor<4xf32, #s>
  %e = tensor.empty() : tensor<4xf32>
  %r = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%s : tensor<4xf32, #s>) outs(%e : tensor<4xf32>) {
  ^bb0(%v: f32, %old: f32):
    %kept = sparse_tensor.select %v : f32 {
    ^bb0(%w: f32):
      %positive = arith.cmpf ogt, %w, %zero : f32
      sparse_tensor.yield %positive : i1
    }
    linalg.yield %kept : f32
  } -> tensor<4xf32>
  return %r : tensor<4xf32>
}
