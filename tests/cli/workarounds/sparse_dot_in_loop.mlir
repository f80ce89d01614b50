// in: int32([1, 0, 2, 0]); 10
// want: [15] * 4
// passes: sparsifier{enable-runtime-library=false}
#S = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
func.func @f(%d: tensor<4xi32>, %a: i32) -> tensor<4xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %z = arith.constant 0 : i32
  %sp = sparse_tensor.convert %d : tensor<4xi32> to tensor<4xi32, #S>
  %e = tensor.empty() : tensor<4xi32>
  %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%out = %e) -> tensor<4xi32> {
    %acc = tensor.from_elements %a : tensor<i32>
    %dot = linalg.dot ins(%sp, %d : tensor<4xi32, #S>, tensor<4xi32>) outs(%acc : tensor<i32>) -> tensor<i32>
    %v = tensor.extract %dot[] : tensor<i32>
    %o = tensor.insert %v into %out[%i] : tensor<4xi32>
    scf.yield %o : tensor<4xi32>
  }
  return %r : tensor<4xi32>
}
