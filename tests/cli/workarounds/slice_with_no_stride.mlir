// in: int32([1, 2, 3]); 0
// want: [4, 9, 4]
func.func @main(%a: tensor<3xi32>, %stride: index) -> tensor<3xi32> {
  %c1 = arith.constant 1 : index
  %nine = arith.constant 9 : i32
  %squares = arith.muli %a, %a : tensor<3xi32>
  %same = tensor.extract_slice %squares[1] [3] [%stride] : tensor<3xi32> to tensor<3xi32>
  %r = tensor.insert %nine into %same[%c1] : tensor<3xi32>
  return %r : tensor<3xi32>
}
