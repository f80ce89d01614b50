// in: int32([1, 2]); 2
// want: [1, 2] * 3; 6
// passes: canonicalize
// shows: iter_args.* -> \(tensor<2xi32>
func.func @main(%a: tensor<2xi32>, %n: index) -> (tensor<?xi32>, index) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %start = tensor.cast %a : tensor<2xi32> to tensor<?xi32>
  %r:2 = scf.for %i = %zero to %n step %one iter_args(%t = %start, %last = %zero) -> (tensor<?xi32>, index) {
    %longer = tensor.concat dim(0) %t, %a : (tensor<?xi32>, tensor<2xi32>) -> tensor<?xi32>
    %size = tensor.dim %longer, %zero : tensor<?xi32>
    scf.yield %longer, %size : tensor<?xi32>, index
  }
  cf.br ^end
^end:
  return %r#0, %r#1 : tensor<?xi32>, index
}
