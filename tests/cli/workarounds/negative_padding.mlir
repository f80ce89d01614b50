// in: zeros(14, int8); 1
// want: error
// refused: pad
// passes: one-shot-bufferize{bufferize-function-boundaries}, canonicalize
// shows: Stack dump|error
func.func @main(%t: tensor<14xi8>, %x: i8) -> tensor<?xi8> {
  %less = arith.constant -1 : index
  %r = tensor.pad %t low[%less] high[%less] {
  ^bb0(%i: index):
    tensor.yield %x : i8
  } : tensor<14xi8> to tensor<?xi8>
  return %r : tensor<?xi8>
}
