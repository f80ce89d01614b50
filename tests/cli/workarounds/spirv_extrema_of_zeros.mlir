// in: float32([0, -0.0]); float32([-0.0, 0])
// want: [inf, inf]
// shows: GL.FMax
// flags: --device vulkan
// passes: convert-arith-to-spirv
func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
  %r = linalg.map ins(%a, %b : tensor<2xf32>, tensor<2xf32>) outs(%a : tensor<2xf32>)
      (%x: f32, %y: f32, %old: f32) {
    %one = arith.constant 1.0 : f32
    %zero = arith.maximumf %x, %y : f32
    %z = arith.divf %one, %zero : f32
    linalg.yield %z : f32
  }
  return %r : tensor<2xf32>
}
