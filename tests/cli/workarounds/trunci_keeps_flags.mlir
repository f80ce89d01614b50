// in: 65537
// want: True
// passes: canonicalize
func.func @main(%x: i32) -> i1 {
  %half = arith.trunci %x : i32 to i16
  %byte = arith.trunci %half overflow<nuw> : i16 to i8
  %one = arith.constant 1 : i8
  %r = arith.cmpi eq, %byte, %one : i8
  return %r : i1
}
