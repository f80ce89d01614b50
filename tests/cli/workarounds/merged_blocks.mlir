// in: 1; 256
// want: 23
// Merging the two arms turns the intrinsic's immediate operand into a variable.
func.func @main(%first: i1, %x: i32) -> i32 {
  cf.cond_br %first, ^one, ^other
^one:
  %no = arith.constant false
  %a = llvm.call_intrinsic "llvm.ctlz"(%x, %no) : (i32, i1) -> i32
  %va = vector.broadcast %a : i32 to vector<2xi32>
  %ra = vector.reduction <maxsi>, %va : vector<2xi32> into i32
  return %ra : i32
^other:
  %yes = arith.constant true
  %b = llvm.call_intrinsic "llvm.ctlz"(%x, %yes) : (i32, i1) -> i32
  %vb = vector.broadcast %b : i32 to vector<2xi32>
  %rb = vector.reduction <maxsi>, %vb : vector<2xi32> into i32
  return %rb : i32
}
