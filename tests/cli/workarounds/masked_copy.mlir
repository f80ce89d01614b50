// in: float32([1, 2, 3, 4]); zeros(4, float32); 2
// want: [1, 2, 0, 0]
// passes: canonicalize
func.func @main(%a: tensor<4xf32>, %b: tensor<4xf32>, %n: index) -> tensor<4xf32> {
  %zero = arith.constant 0 : index
  %pad = arith.constant 9.0 : f32
  %mask = vector.create_mask %n : vector<4xi1>
  %v = vector.transfer_read %a[%zero], %pad {in_bounds = [true]} : tensor<4xf32>, vector<4xf32>
  %r = vector.transfer_write %v, %b[%zero], %mask {in_bounds = [true]} : vector<4xf32>, tensor<4xf32>
  cf.br ^end
^end:
  return %r : tensor<4xf32>
}
