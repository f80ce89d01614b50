// in: 1e-9j
// want: 1e-9j
func.func @main(%z: complex<f32>) -> complex<f32> {
  %r = complex.sin %z : complex<f32>
  return %r : complex<f32>
}
