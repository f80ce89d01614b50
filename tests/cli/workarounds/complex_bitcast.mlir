// in: 2j
// want: 0x40000000 << 32
func.func @main(%z: complex<f32>) -> i64 {
  %r = complex.bitcast %z : complex<f32> to i64
  return %r : i64
}
