// in: zeros((3, 3), float32); float32([1, 2, 3])
// want: [[4] * 3, [16] * 3, [36] * 3]
// passes: canonicalize
func.func @f(%o: memref<3x3xf32>, %x: memref<3xf32>) {
  %c0 = arith.constant 0 : index
  %z = arith.constant 0.0 : f32
  linalg.fill ins(%z : f32) outs(%o : memref<3x3xf32>)
  %v = vector.load %x[%c0] : memref<3xf32>, vector<3xf32>
  %col = vector.shape_cast %v : vector<3xf32> to vector<3x1xf32>
  %p = arith.addf %col, %col : vector<3x1xf32>
  %b = vector.broadcast %p : vector<3x1xf32> to vector<3x3xf32>
  %s = vector.shape_cast %b : vector<3x3xf32> to vector<3x3x1xf32>
  %q = arith.mulf %s, %s : vector<3x3x1xf32>
  %t = vector.shape_cast %q : vector<3x3x1xf32> to vector<3x3xf32>
  vector.transfer_write %t, %o[%c0, %c0] {in_bounds = [true, true]} : vector<3x3xf32>, memref<3x3xf32>
  return
}
