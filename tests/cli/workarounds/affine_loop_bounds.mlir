// want: 24
func.func @main() -> index {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %total = affine.for %i = 3 to 19 iter_args(%outer = %zero) -> index {
    %r = affine.for %j = 0 to affine_map<(i) -> (i mod 4)>(%i) iter_args(%inner = %outer) -> index {
      %next = arith.addi %inner, %one : index
      affine.yield %next : index
    }
    affine.yield %r : index
  }
  return %total : index
}
