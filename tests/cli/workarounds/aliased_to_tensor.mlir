// in: float32([1, 2])
// want: [2, 4]
func.func @main(%x: memref<2xf32>) -> tensor<2xf32> {
  %t = bufferization.to_tensor %x : memref<2xf32> to tensor<2xf32>
  %r = arith.addf %t, %t : tensor<2xf32>
  return %r : tensor<2xf32>
}
