// in: 2**24 + 2**16 + 1; -(2**60 + 2**52 + 1)
// want: 2**24 + 2**17; -(2**60 + 2**53)
func.func @main(%x: i32, %y: i64) -> (f32, f32) {
  %a = arith.uitofp %x : i32 to bf16
  %b = arith.sitofp %y : i64 to bf16
  %wide_a = arith.extf %a : bf16 to f32
  %wide_b = arith.extf %b : bf16 to f32
  return %wide_a, %wide_b : f32, f32
}
