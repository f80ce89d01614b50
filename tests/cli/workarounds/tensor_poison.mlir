// in: float32([1, 2]); 1
// want: [1, 2]
func.func @main(%x: tensor<?xf32>, %known: i1) -> tensor<?xf32> {
  %r = scf.if %known -> tensor<?xf32> {
    scf.yield %x : tensor<?xf32>
  } else {
    %none = ub.poison : tensor<?xf32>
    scf.yield %none : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}
