// in: 5
// want: 5; 4
// passes: normalize-memrefs
!tiled = memref<2x4xf32, affine_map<(i, j) -> (j floordiv 2, i, j mod 2)>>
func.func @main(%x: f32) -> (f32, index) {
  %one = arith.constant 1 : index
  %m = memref.alloc() : !tiled
  affine.store %x, %m[1, 3] : !tiled
  %r = affine.load %m[1, 3] : !tiled
  %columns = memref.dim %m, %one : !tiled
  return %r, %columns : f32, index
}
