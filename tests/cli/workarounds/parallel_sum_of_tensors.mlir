// in: int32([[1, 2], [3, 4], [5, 6]])
// want: [10, 13]
func.func @main(%a: tensor<3x2xi32>) -> tensor<2xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %ones = arith.constant dense<1> : tensor<2xi32>
  %r = scf.parallel (%i) = (%c0) to (%c3) step (%c1) init(%ones) -> tensor<2xi32> {
    %row = tensor.extract_slice %a[%i, 0] [1, 2] [1, 1] : tensor<3x2xi32> to tensor<2xi32>
    scf.reduce(%row : tensor<2xi32>) {
    ^bb0(%x: tensor<2xi32>, %y: tensor<2xi32>):
      %sum = arith.addi %x, %y : tensor<2xi32>
      scf.reduce.return %sum : tensor<2xi32>
    }
  }
  return %r : tensor<2xi32>
}
