// in: 0; ones(2, float32); zeros(3, float32)
// want: [0, 0, 0]
// passes: canonicalize
func.func @main(%first: i1, %a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %r = scf.if %first -> tensor<?xf32> {
    scf.yield %a : tensor<?xf32>
  } else {
    scf.yield %b : tensor<?xf32>
  }
  cf.br ^end
^end:
  return %r : tensor<?xf32>
}
