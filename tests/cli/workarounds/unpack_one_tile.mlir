// in: int32([[[1, 2, 3, 4]]])
// want: [[1], [2], [3], [4]]
// passes: transform-interpreter{entry-point=stock}
module attributes {transform.with_named_sequence} {
func.func @f(%a: tensor<1x1x4xi32>) -> tensor<4x1xi32> {
  %e = tensor.empty() : tensor<4x1xi32>
  %r = linalg.unpack %a inner_dims_pos = [0] inner_tiles = [4] into %e : tensor<1x1x4xi32> -> tensor<4x1xi32>
  return %r : tensor<4x1xi32>
}
transform.named_sequence @stock(%root: !transform.any_op {transform.readonly}) {
  %op = transform.structured.match ops{["linalg.unpack"]} in %root : (!transform.any_op) -> !transform.op<"linalg.unpack">
  %parts:4 = transform.structured.lower_unpack %op : (!transform.op<"linalg.unpack">)
      -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">)
  transform.yield
}
}
