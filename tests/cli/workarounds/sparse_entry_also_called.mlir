// in: int64([0, 2]); int64([1, 3]); float32([5, 7])
// flags: -e total
// want: 12
// passes: sparse-assembler
#S = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
func.func @total(%s: tensor<4xf32, #S>) -> f32 {
  %z = arith.constant dense<0.0> : tensor<f32>
  %r = linalg.reduce { arith.addf } ins(%s : tensor<4xf32, #S>) outs(%z : tensor<f32>) dimensions = [0]
  %v = tensor.extract %r[] : tensor<f32>
  return %v : f32
}
func.func @main(%d: tensor<4xf32>) -> f32 {
  %s = sparse_tensor.convert %d : tensor<4xf32> to tensor<4xf32, #S>
  %v = call @total(%s) : (tensor<4xf32, #S>) -> f32
  return %v : f32
}
