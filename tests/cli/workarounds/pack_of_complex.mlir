// in: complex64([1, 2j, 3, 4j])
// want: [[1, 2j], [3, 4j]]
// passes: transform-interpreter{entry-point=stock}
!packed = tensor<2x2xcomplex<f32>>
module attributes {transform.with_named_sequence} {
  func.func @main(%t: tensor<4xcomplex<f32>>) -> !packed {
    %empty = tensor.empty() : !packed
    %r = linalg.pack %t inner_dims_pos = [0] inner_tiles = [2] into %empty : tensor<4xcomplex<f32>> -> !packed
    return %r : !packed
  }
  transform.named_sequence @stock(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.pack"]} in %root : (!transform.any_op) -> !transform.op<"linalg.pack">
    %parts:3 = transform.structured.lower_pack %op : (!transform.op<"linalg.pack">)
        -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">, !transform.op<"linalg.transpose">)
    transform.yield
  }
}
