// in: 1
// want: 1
// passes: convert-to-llvm
func.func @main(%x: i32) -> i32 {
  return %x : i32
^never:
  %twice = arith.addi %x, %x : i32
  return %twice : i32
}
