// RUN: kernwright run %s -e load --in random:3 --in 2
// RUN: not kernwright run %s -e load --in random:3 --in -1 2>&1 | FileCheck %s --check-prefix=LOAD
func.func @load(%a: tensor<?xf32>, %i: index) -> f32 {
  // LOAD: bounds.mlir:[[@LINE+1]]:8: error: index -1 is out of bounds for dimension 0 of size 3
  %x = tensor.extract %a[%i] : tensor<?xf32>
  return %x : f32
}

// RUN: not kernwright run %s -e store --in random --in 1 2>&1 | FileCheck %s --check-prefix=STORE
func.func @store(%a: memref<2x4xf32>, %x: f32) {
  affine.for %i = 0 to 4 {
    // STORE: bounds.mlir:[[@LINE+1]]:5: error: index 4 is out of bounds for dimension 1 of size 4
    affine.store %x, %a[0, %i + 1] : memref<2x4xf32>
  }
  return
}

// RUN: kernwright run %s -e lanes --in random:8 --in 4
// RUN: not kernwright run %s -e lanes --in random:8 --in 5 2>&1 | FileCheck %s --check-prefix=LANES
func.func @lanes(%a: memref<?xf32>, %i: index) {
  %pad = arith.constant 0.0 : f32
  %v = vector.transfer_read %a[%i], %pad : memref<?xf32>, vector<4xf32>
  // LANES: bounds.mlir:[[@LINE+1]]:3: error: index 8 is out of bounds for dimension 0 of size 8
  vector.store %v, %a[%i] : memref<?xf32>, vector<4xf32>
  return
}

// RUN: kernwright run %s -e slice --in random:8 --in 4
// RUN: not kernwright run %s -e slice --in random:8 --in 5 2>&1 | FileCheck %s --check-prefix=SLICE
func.func @slice(%a: tensor<?xf32>, %n: index) -> tensor<?xf32> {
  // SLICE: bounds.mlir:[[@LINE+1]]:8: error: index 9 is out of bounds for dimension 0 of size 8
  %s = tensor.extract_slice %a[1] [%n] [2] : tensor<?xf32> to tensor<?xf32>
  return %s : tensor<?xf32>
}
