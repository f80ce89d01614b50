// in: int32([-2**31, -7]); int32([3, 3])
// want: [-2, -1]
// shows: (?s)SAbs.*UMod.*IEqual
// flags: --device vulkan
// passes: convert-arith-to-spirv
func.func @f(%a: tensor<2xi32>, %b: tensor<2xi32>) -> tensor<2xi32> {
  %r = linalg.map ins(%a, %b : tensor<2xi32>, tensor<2xi32>) outs(%a : tensor<2xi32>)
      (%x: i32, %y: i32, %old: i32) {
    %z = arith.remsi %x, %y : i32
    linalg.yield %z : i32
  }
  return %r : tensor<2xi32>
}
