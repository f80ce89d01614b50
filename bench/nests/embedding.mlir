func.func @embedding(%out: memref<2048x256xf32>, %table: memref<1000x256xf32>, %ids: memref<2048xi32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
                  iterator_types = ["parallel", "parallel"]}
      ins(%ids : memref<2048xi32>) outs(%out : memref<2048x256xf32>) {
  ^bb0(%id: i32, %old: f32):
    %row = arith.index_cast %id : i32 to index
    %j = linalg.index 1 : index
    %x = memref.load %table[%row, %j] : memref<1000x256xf32>
    linalg.yield %x : f32
  }
  return
}
