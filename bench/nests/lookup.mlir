func.func @lookup(%out: memref<100000xf32>, %table: memref<1000xf32>, %ids: memref<100000xi32>) {
  linalg.map ins(%ids : memref<100000xi32>) outs(%out : memref<100000xf32>) (%id: i32, %old: f32) {
    %at = arith.index_cast %id : i32 to index
    %x = memref.load %table[%at] : memref<1000xf32>
    linalg.yield %x : f32
  }
  return
}
