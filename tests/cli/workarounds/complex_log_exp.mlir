// in: 1+7j
// want: log(exp(1+7j))
// passes: canonicalize
func.func @principal(%a: complex<f64>) -> complex<f64> {
  %e = complex.exp %a : complex<f64>
  %l = complex.log %e : complex<f64>
  return %l : complex<f64>
}
