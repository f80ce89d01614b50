// in: 7; 0
// want: error
// refused: division by zero
func.func @main(%a: i32, %b: i32) -> i32 {
  %product = arith.muli %a, %b overflow<nsw> : i32
  %r = arith.divsi %product, %b : i32
  return %r : i32
}
