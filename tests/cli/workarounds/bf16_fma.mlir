// in: 0.6328125; 5; 2.0**-100
// want: 3.171875
func.func @main(%x: bf16, %y: bf16, %z: bf16) -> f32 {
  %r = math.fma %x, %y, %z : bf16
  %wide = arith.extf %r : bf16 to f32
  return %wide : f32
}
