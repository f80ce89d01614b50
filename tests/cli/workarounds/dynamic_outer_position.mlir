// in: 1
// want: 3
func.func @main(%i: index) -> i32 {
  %v = arith.constant dense<[[1, 2], [3, 4]]> : vector<2x2xi32>
  %r = vector.extract %v[%i, 0] : i32 from vector<2x2xi32>
  return %r : i32
}
