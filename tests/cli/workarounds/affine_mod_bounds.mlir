// in: zeros(11, int64)
// want: [0, 0, 0] + [i % 4 // 2 for i in range(3, 11)]
// passes: canonicalize
func.func @main(%out: memref<11xindex>) {
  affine.for %i = 3 to 11 {
    %half = affine.apply affine_map<(i) -> ((i mod 4) floordiv 2)>(%i)
    affine.store %half, %out[%i] : memref<11xindex>
  }
  linalg.copy ins(%out : memref<11xindex>) outs(%out : memref<11xindex>)
  return
}
