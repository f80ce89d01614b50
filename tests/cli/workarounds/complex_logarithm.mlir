// in: -1+1e-8j
// want: log(1e-8j)
func.func @main(%z: complex<f32>) -> complex<f32> {
  %r = complex.log1p %z : complex<f32>
  return %r : complex<f32>
}
