// in: 1 + 2**-12; -1 - 2**-11
// want: 2**-24
// shows: llvm.intr.fmuladd
// passes: convert-vector-to-llvm
func.func @main(%x: f32, %y: f32) -> f32 {
  %a = vector.broadcast %x : f32 to vector<4xf32>
  %c = vector.broadcast %y : f32 to vector<4xf32>
  %v = vector.fma %a, %a, %c : vector<4xf32>
  %r = vector.extract %v[1] : f32 from vector<4xf32>
  return %r : f32
}
