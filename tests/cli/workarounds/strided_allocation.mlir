// in: 4; 5
// want: 5
// passes: expand-strided-metadata, finalize-memref-to-llvm
// shows: memref.alloc
!sparse = memref<?x4xf32, strided<[100, 2], offset: 7>>
func.func @main(%rows: index, %x: f32) -> f32 {
  %m = memref.alloc(%rows) : !sparse
  linalg.fill ins(%x : f32) outs(%m : !sparse)
  %r = affine.load %m[3, 3] : !sparse
  return %r : f32
}
