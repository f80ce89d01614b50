// in: 9
// want: 3
// passes: convert-arith-to-apfloat
func.func @main(%x: f32) -> f32 {
  %tiny = arith.truncf %x : f32 to f8E4M3FN
  %root = math.sqrt %tiny : f8E4M3FN
  %r = arith.extf %root : f8E4M3FN to f32
  return %r : f32
}
