// in: int32([2, 3]); int32([0, 0])
// want: [0, 1]
// shows: INotEqual
// flags: --device vulkan
// passes: convert-arith-to-spirv
func.func @f(%a: tensor<2xi32>, %b: tensor<2xi32>) -> tensor<2xi32> {
  %r = linalg.map ins(%a, %b : tensor<2xi32>, tensor<2xi32>) outs(%a : tensor<2xi32>)
      (%x: i32, %y: i32, %old: i32) {
    %i = arith.index_cast %x : i32 to index
    %j = arith.muli %i, %i : index
    %bit = arith.index_cast %j : index to i1
    %z = arith.extui %bit : i1 to i32
    linalg.yield %z : i32
  }
  return %r : tensor<2xi32>
}
