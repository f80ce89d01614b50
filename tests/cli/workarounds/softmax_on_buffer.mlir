// in: float32([3, 3])
// want: [0.5, 0.5]
func.func @main(%x: memref<2xf32>) {
  linalg.softmax dimension(0) ins(%x : memref<2xf32>) outs(%x : memref<2xf32>)
  return
}
