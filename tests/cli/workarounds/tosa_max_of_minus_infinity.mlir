// in: float32([[-inf] * 3, [0, 2, 1]])
// want: [[-inf], [2]]
// passes: func.func(tosa-to-linalg-named, tosa-to-linalg, tosa-to-arith), tosa-to-tensor
func.func @f(%x: tensor<2x3xf32>) -> tensor<2x1xf32> {
  %r = tosa.reduce_max %x {axis = 1 : i32} : (tensor<2x3xf32>) -> tensor<2x1xf32>
  return %r : tensor<2x1xf32>
}
