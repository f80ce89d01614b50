// in: float32([0, 4])
// want: [1, 16]; 2
// passes: sparsification-and-bufferization, sparse-storage-specifier-to-llvm, expand-realloc
#s = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
#id = affine_map<(i) -> (i)>
func.func @main(%x: tensor<2xf32>) -> (tensor<2xf32>, index) {
  %e = tensor.empty() : tensor<2xf32>
  %p = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%x : tensor<2xf32>) outs(%e : tensor<2xf32>) {
  ^bb0(%v: f32, %old: f32):
    %w = math.exp2 %v : f32
    linalg.yield %w : f32
  } -> tensor<2xf32>
  %s = sparse_tensor.convert %p : tensor<2xf32> to tensor<2xf32, #s>
  %r = sparse_tensor.convert %s : tensor<2xf32, #s> to tensor<2xf32>
  %n = sparse_tensor.number_of_entries %s : tensor<2xf32, #s>
  return %r, %n : tensor<2xf32>, index
}
