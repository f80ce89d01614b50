// in: 1+1j; 1e10+1e10j
// want: 0j
// passes: canonicalize
func.func @f(%a: complex<f32>, %b: complex<f32>) -> complex<f32> {
  %s = complex.add %a, %b : complex<f32>
  %d = complex.sub %s, %b : complex<f32>
  return %d : complex<f32>
}
