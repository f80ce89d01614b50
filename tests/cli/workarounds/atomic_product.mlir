// in: array(3, int32); 5
// want: 3; 15
func.func @main(%m: memref<i32>, %x: i32) -> i32 {
  %old = memref.atomic_rmw muli %x, %m[] : (i32, memref<i32>) -> i32
  return %old : i32
}
