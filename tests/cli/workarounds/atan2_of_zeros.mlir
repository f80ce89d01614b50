// want: pi
func.func @main() -> f64 {
  %y = arith.constant 0.0 : f64
  %x = arith.constant -0.0 : f64
  %r = math.atan2 %y, %x : f64
  return %r : f64
}
