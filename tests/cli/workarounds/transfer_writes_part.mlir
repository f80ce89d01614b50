// in: float32([[9, 8], [7, 6]]); 1
// want: [[1, 1], [7, 6]]; [[9, 8], [7, 6]]
func.func @main(%t: tensor<2x2xf32>, %x: f32) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %zero = arith.constant 0 : index
  %row = vector.broadcast %x : f32 to vector<2xf32>
  %r = vector.transfer_write %row, %t[%zero, %zero] : vector<2xf32>, tensor<2x2xf32>
  return %r, %t : tensor<2x2xf32>, tensor<2x2xf32>
}
