// in: 2; -140
// want: 2.0**-140
func.func @main(%x: f32, %n: i32) -> f32 {
  %r = math.fpowi %x, %n : f32, i32
  return %r : f32
}
