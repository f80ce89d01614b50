// in: 1e30+0j; 1e30+0j
// want: complex64(pi / 4)
func.func @main(%y: complex<f32>, %x: complex<f32>) -> complex<f32> {
  %r = complex.atan2 %y, %x : complex<f32>
  return %r : complex<f32>
}
