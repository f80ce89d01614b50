// in: 65536
// want: 1
func.func @main(%x: i32) -> i32 {
  %v = vector.broadcast %x : i32 to vector<2x3xi32>
  %low, %high = arith.mului_extended %v, %v : vector<2x3xi32>
  %r = vector.extract %high[1, 2] : i32 from vector<2x3xi32>
  return %r : i32
}
