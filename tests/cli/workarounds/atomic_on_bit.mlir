// in: array(True); 1
// want: True; False
// refused: widen the buffer
func.func @main(%m: memref<i1>, %x: i1) -> i1 {
  %old = memref.atomic_rmw xori %x, %m[] : (i1, memref<i1>) -> i1
  return %old : i1
}
