// in: 0j; 2+1j
// want: 0j
func.func @main(%z: complex<f64>, %w: complex<f64>) -> complex<f64> {
  %r = complex.pow %z, %w : complex<f64>
  return %r : complex<f64>
}
