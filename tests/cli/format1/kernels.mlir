// For the CPU and for Vulkan.
!M = tensor<?x?xf32>

func.func @matmul(%a: !M, %b: !M, %c: !M) -> !M {
  %d = linalg.matmul ins(%a, %b : !M, !M) outs(%c : !M) -> !M
  return %d : !M
}

func.func @softmax(%x: tensor<8x300xf32>) -> tensor<8x300xf32> {
  %empty = tensor.empty() : tensor<8x300xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<8x300xf32>) outs(%empty : tensor<8x300xf32>)
      -> tensor<8x300xf32>
  return %y : tensor<8x300xf32>
}

func.func @divide(%x: tensor<4xi32>) -> tensor<4xi32> {
  %numbers = arith.constant dense<[10, 20, 30, 40]> : tensor<4xi32>
  %y = arith.divsi %numbers, %x : tensor<4xi32>
  return %y : tensor<4xi32>
}

func.func @scale(%x: memref<?xf32, strided<[?], offset: ?>>, %factor: f32) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = memref.dim %x, %zero : memref<?xf32, strided<[?], offset: ?>>
  scf.parallel (%i) = (%zero) to (%n) step (%one) {
    %old = memref.load %x[%i] : memref<?xf32, strided<[?], offset: ?>>
    %new = arith.mulf %old, %factor : f32
    memref.store %new, %x[%i] : memref<?xf32, strided<[?], offset: ?>>
  }
  return
}
