// in: 4
// want: 4
func.func @main(%n: index) -> index {
  %r = memref.alloca_scope -> index {
    %m = memref.alloca(%n) : memref<?xindex>
    affine.for %i = 0 to %n {
      affine.store %n, %m[%i] : memref<?xindex>
    }
    %first = affine.load %m[0] : memref<?xindex>
    memref.alloca_scope.return %first : index
  }
  return %r : index
}
