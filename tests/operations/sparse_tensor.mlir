#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
!dense = tensor<3x4xf32>
!csr = tensor<3x4xf32, #csr>

func.func @as_dense(%t: tensor<3x4xf32>) -> (tensor<6x4xf32>, index) {
  %c1 = arith.constant 1 : index
  %sizes = math.absf %t : !dense  // a sparse tensor keeps no zero, and so not its sign
  %s = sparse_tensor.convert %sizes : !dense to !csr
  %both = sparse_tensor.concatenate %s, %sizes {dimension = 0 : index} : !csr, !dense to tensor<6x4xf32>
  %n = sparse_tensor.lvl %s, %c1 : !csr
  return %both, %n : tensor<6x4xf32>, index
}

// -----
// The operations that tell a stored entry from an absent one.
// in: float32([1, 0, 3, 0]); float32([5, 6, 0, 0])
// want: [-1, 9, -3, 9]; [5, 0, 3, 0]; [0, 0, 3, 0]; 3
#sparse = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
#each = affine_map<(i) -> (i)>
#unary = {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
!d = tensor<4xf32>
!s = tensor<4xf32, #sparse>
func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<f32>) {
  %nine = arith.constant 9.0 : f32
  %one = arith.constant 1.0 : f32
  %a = sparse_tensor.convert %x : !d to !s
  %b = sparse_tensor.convert %y : !d to !s
  %e0 = tensor.empty() : !s
  %u = linalg.generic #unary ins(%a : !s) outs(%e0 : !s) {
  ^bb0(%p: f32, %o: f32):
    %r = sparse_tensor.unary %p : f32 to f32
      present = { ^bb0(%v: f32): %n = arith.negf %v : f32  sparse_tensor.yield %n : f32 }
      absent = { sparse_tensor.yield %nine : f32 }
    linalg.yield %r : f32
  } -> !s
  %e1 = tensor.empty() : !s
  %both = linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]} ins(%a, %b : !s, !s) outs(%e1 : !s) {
  ^bb0(%p: f32, %q: f32, %o: f32):
    %r = sparse_tensor.binary %p, %q : f32, f32 to f32
      overlap = { ^bb0(%v: f32, %w: f32): sparse_tensor.yield %w : f32 } left = identity right = {}
    linalg.yield %r : f32
  } -> !s
  %e2 = tensor.empty() : !s
  %kept = linalg.generic #unary ins(%a : !s) outs(%e2 : !s) {
  ^bb0(%p: f32, %o: f32):
    %r = sparse_tensor.select %p : f32 { ^bb0(%v: f32): %k = arith.cmpf ogt, %v, %one : f32  sparse_tensor.yield %k : i1 }
    linalg.yield %r : f32
  } -> !s
  %first = arith.constant dense<1.0> : tensor<f32>
  %product = linalg.generic {indexing_maps = [#each, affine_map<(i) -> ()>], iterator_types = ["reduction"]} ins(%a : !s) outs(%first : tensor<f32>) {
  ^bb0(%p: f32, %o: f32):
    %r = sparse_tensor.reduce %p, %o, %one : f32 { ^bb0(%v: f32, %w: f32): %m = arith.mulf %v, %w : f32  sparse_tensor.yield %m : f32 }
    linalg.yield %r : f32
  } -> tensor<f32>
  %r0 = sparse_tensor.convert %u : !s to !d
  %r1 = sparse_tensor.convert %both : !s to !d
  %r2 = sparse_tensor.convert %kept : !s to !d
  return %r0, %r1, %r2, %product : !d, !d, !d, tensor<f32>
}

// -----
// in: int64([0, 2]); int64([1, 3]); float32([5, 7])
// want: 2; 2; 3; 7; 12; [5, 7]; False
// prints: values : ( 5, 7 )
#sparse = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
!s = tensor<4xf32, #sparse>
func.func @main(%p: tensor<2xindex>, %c: tensor<2xindex>, %v: tensor<2xf32>) -> (index, index, index, f32, f32, tensor<2xf32>, i1) {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %s = sparse_tensor.assemble (%p, %c), %v : (tensor<2xindex>, tensor<2xindex>), tensor<2xf32> to !s
  sparse_tensor.print %s : !s
  %count = sparse_tensor.number_of_entries %s : !s
  %positions = sparse_tensor.positions %s {level = 0 : index} : !s to memref<?xindex>
  %coordinates = sparse_tensor.coordinates %s {level = 0 : index} : !s to memref<?xindex>
  %values = sparse_tensor.values %s : !s to memref<?xf32>
  %end = memref.load %positions[%c1] : memref<?xindex>
  %place = memref.load %coordinates[%c1] : memref<?xindex>
  %value = memref.load %values[%c1] : memref<?xf32>
  %sum = sparse_tensor.foreach in %s init(%zero) : !s, f32 -> f32 do {
  ^bb0(%i: index, %x: f32, %so_far: f32):
    %next = arith.addf %so_far, %x : f32
    sparse_tensor.yield %next : f32
  }
  %op = tensor.empty() : tensor<2xindex>
  %oc = tensor.empty() : tensor<2xindex>
  %ov = tensor.empty() : tensor<2xf32>
  %rp, %rc, %rv, %np, %nc, %nv = sparse_tensor.disassemble %s : !s out_lvls(%op, %oc : tensor<2xindex>, tensor<2xindex>) out_vals(%ov : tensor<2xf32>)
      -> (tensor<2xindex>, tensor<2xindex>), tensor<2xf32>, (index, index), index
  %library = sparse_tensor.has_runtime_library
  return %count, %end, %place, %value, %sum, %rv, %library : index, index, index, f32, f32, tensor<2xf32>, i1
}

// -----
// in: float32([[0, 1], [2, 0]])
// want: 1; [[0, 1], [2, 0]]; 2; 1
#loose = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique, nonordered), j : singleton(nonordered))}>
#coo = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton)}>
#csc = #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed)}>
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @main(%t: tensor<2x2xf32>) -> (index, tensor<2x2xf32>, f32, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %loose = sparse_tensor.convert %t : tensor<2x2xf32> to tensor<2x2xf32, #loose>
  %coo = sparse_tensor.reorder_coo quick_sort %loose : tensor<2x2xf32, #loose> to tensor<2x2xf32, #coo>
  %pairs = sparse_tensor.coordinates_buffer %coo : tensor<2x2xf32, #coo> to memref<?xindex>
  %column = memref.load %pairs[%c1] : memref<?xindex>
  %back = sparse_tensor.convert %coo : tensor<2x2xf32, #coo> to tensor<2x2xf32>
  %csc = sparse_tensor.convert %t : tensor<2x2xf32> to tensor<2x2xf32, #csc>
  %turned = sparse_tensor.reinterpret_map %csc : tensor<2x2xf32, #csc> to tensor<2x2xf32, #csr>
  %dense = sparse_tensor.convert %turned : tensor<2x2xf32, #csr> to tensor<2x2xf32>
  %corner = tensor.extract %dense[%c0, %c1] : tensor<2x2xf32>
  %l0, %l1 = sparse_tensor.crd_translate dim_to_lvl [%c0, %c1] as #csc : index, index
  return %column, %back, %corner, %l0 : index, tensor<2x2xf32>, f32, index
}

// -----
// want: [0, 5, 0, 0]
#sparse = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
!s = tensor<4xf32, #sparse>
func.func @main() -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %five = arith.constant 5.0 : f32
  %true = arith.constant true
  %empty = tensor.empty() : !s
  %values, %filled, %added, %count = sparse_tensor.expand %empty : !s to memref<?xf32>, memref<?xi1>, memref<?xindex>
  memref.store %five, %values[%c1] : memref<?xf32>
  memref.store %true, %filled[%c1] : memref<?xi1>
  memref.store %c1, %added[%c0] : memref<?xindex>
  %open = sparse_tensor.compress %values, %filled, %added, %c1 into %empty[] : memref<?xf32>, memref<?xi1>, memref<?xindex>, !s
  %s = sparse_tensor.load %open hasInserts : !s
  %r = sparse_tensor.convert %s : !s to tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----
// in: int64([3, 1, 2])
// want: 2; 3; 7; [1, 2, 3]
#sparse = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
!specifier = !sparse_tensor.storage_specifier<#sparse>
func.func @main(%keys: memref<?xindex>) -> (index, index, index) {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c7 = arith.constant 7 : index
  sparse_tensor.sort quick_sort %c3, %keys {perm_map = affine_map<(i) -> (i)>} : memref<?xindex>
  %small = memref.alloc(%c1) : memref<?xindex>
  %grown, %size = sparse_tensor.push_back %c1, %small, %c3 : index, memref<?xindex>, index
  %last = memref.load %grown[%c1] : memref<?xindex>
  %blank = sparse_tensor.storage_specifier.init : !specifier
  %set = sparse_tensor.storage_specifier.set %blank lvl_sz at 0 with %c7 : !specifier
  %got = sparse_tensor.storage_specifier.get %set lvl_sz at 0 : !specifier
  return %size, %last, %got : index, index, index
}

// -----
// in: float32([1, 0, 3, 4, 0, 6])
// want: 1; 2
#sparse = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
#slice = #sparse_tensor.encoding<{map = (i : #sparse_tensor<slice(?, ?, ?)>) -> (i : compressed)}>
func.func @main(%t: tensor<6xf32>) -> (index, index) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %s = sparse_tensor.convert %t : tensor<6xf32> to tensor<6xf32, #sparse>
  %part = tensor.extract_slice %s[%c1] [%c2] [%c2] : tensor<6xf32, #sparse> to tensor<?xf32, #slice>
  %offset = sparse_tensor.slice.offset %part at 0 : tensor<?xf32, #slice>
  %stride = sparse_tensor.slice.stride %part at 0 : tensor<?xf32, #slice>
  return %offset, %stride : index, index
}

// -----
// in: float32([1, 0, 3, 0]); float32([5, 6, 0, 0])
// want: 4; 5
#sparse = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
!s = tensor<4xf32, #sparse>
!space = !sparse_tensor.iter_space<#sparse, lvls = 0>
!iterator = !sparse_tensor.iterator<#sparse, lvls = 0>
func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>) -> (f32, f32) {
  %zero = arith.constant 0.0 : f32
  %a = sparse_tensor.convert %x : tensor<4xf32> to !s
  %b = sparse_tensor.convert %y : tensor<4xf32> to !s
  %in_a = sparse_tensor.extract_iteration_space %a lvls = 0 : !s -> !space
  %in_b = sparse_tensor.extract_iteration_space %b lvls = 0 : !s -> !space
  %sum = sparse_tensor.iterate %i in %in_a iter_args(%so_far = %zero) : !space -> f32 {
    %v = sparse_tensor.extract_value %a at %i : !s, !iterator
    %next = arith.addf %so_far, %v : f32
    sparse_tensor.yield %next : f32
  }
  %cell = memref.alloca() : memref<f32>
  sparse_tensor.coiterate (%in_a, %in_b) at(%place) : (!space, !space)
  case %i, %j {
    %v = sparse_tensor.extract_value %b at %j : !s, !iterator
    memref.store %v, %cell[] : memref<f32>
  }
  %shared = memref.load %cell[] : memref<f32>
  return %sum, %shared : f32, f32
}

// -----
// It writes a file, and reads it again.
// in: float64([[0, 1], [2, 0]])
// want: [[0, 1], [2, 0]]
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
llvm.mlir.global private constant @name("matrix.tns\00")
func.func @main(%t: tensor<2x2xf64>) -> tensor<2x2xf64> {
  %name = llvm.mlir.addressof @name : !llvm.ptr
  %s = sparse_tensor.convert %t : tensor<2x2xf64> to tensor<2x2xf64, #csr>
  sparse_tensor.out %s, %name : tensor<2x2xf64, #csr>, !llvm.ptr
  %read = sparse_tensor.new %name : !llvm.ptr to tensor<2x2xf64, #csr>
  %r = sparse_tensor.convert %read : tensor<2x2xf64, #csr> to tensor<2x2xf64>
  return %r : tensor<2x2xf64>
}
