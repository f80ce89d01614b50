// in: arange(8, dtype=int32).reshape(2, 4); 2
// want: 4
func.func private @second_row(%t: tensor<2x?xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %flat = tensor.collapse_shape %t [[0, 1]] : tensor<2x?xi32> into tensor<?xi32>
  %n = tensor.dim %t, %c1 : tensor<2x?xi32>
  %v = tensor.extract %flat[%n] : tensor<?xi32>
  return %v : i32
}
func.func @main(%t: tensor<2x4xi32>, %n: index) -> i32 {
  %s = tensor.extract_slice %t[0, 0] [2, %n] [1, 1] : tensor<2x4xi32> to tensor<2x?xi32>
  %v = call @second_row(%s) : (tensor<2x?xi32>) -> i32
  return %v : i32
}
