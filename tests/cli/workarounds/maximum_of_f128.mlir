// in: -2.0; 3.0
// want: 3
func.func @main(%x: f64, %y: f64) -> f64 {
  %a = arith.extf %x : f64 to f128
  %b = arith.extf %y : f64 to f128
  %square = arith.mulf %a, %a : f128
  %smaller = arith.minimumf %square, %b : f128
  %r = arith.truncf %smaller : f128 to f64
  return %r : f64
}
