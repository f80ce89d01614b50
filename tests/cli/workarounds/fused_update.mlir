// in: float32([1, 2]); float32([10, 20]); ones((2, 3), float32)
// want: [33, 33, 33]; [1, 2]
// passes: func.func(linalg-generalize-named-ops, linalg-fuse-elementwise-ops)
// shows: outs\(%\w+, %\w+ : tensor<2xf32>, tensor<3xf32>
!v = tensor<2xf32>
!sparse = tensor<2xf32, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>
#same = affine_map<(i) -> (i)>
func.func @main(%x: !v, %y: !v, %w: tensor<2x3xf32>) -> (tensor<3xf32>, !v) {
  %sum = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%x : !v) outs(%y : !v) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    linalg.yield %c : f32
  } -> !v
  %zeros = arith.constant dense<0.0> : tensor<3xf32>
  %r = linalg.vecmat ins(%sum, %w : !v, tensor<2x3xf32>) outs(%zeros : tensor<3xf32>) -> tensor<3xf32>
  %s = sparse_tensor.convert %x : !v to !sparse
  %d = sparse_tensor.convert %s : !sparse to !v
  bufferization.dealloc_tensor %s : !sparse
  return %r, %d : tensor<3xf32>, !v
}
