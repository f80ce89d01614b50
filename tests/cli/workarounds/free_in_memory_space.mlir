// in: 4
// want: 4
func.func @main(%x: f32) -> f32 {
  %m = memref.alloc() : memref<f32, 1>
  memref.store %x, %m[] : memref<f32, 1>
  %r = memref.load %m[] : memref<f32, 1>
  memref.dealloc %m : memref<f32, 1>
  return %r : f32
}
