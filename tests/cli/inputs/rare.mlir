!t = tensor<6xi32>
!m = memref<6xi32>
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#csc = #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed)}>
#full = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : dense)}>
#blocks = #sparse_tensor.encoding<{map = (i, j) ->
    (i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense)}>
#id = affine_map<(i, j) -> (i, j)>
#each = {indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}
!q = tensor<4x4xi32>

// -----
// A restricted tensor is returned, and its buffer then changes.
func.func private @read(%m: !m) -> !t {
  %t = bufferization.to_tensor %m restrict : !m to !t
  return %t : !t
}
func.func @main(%m: !m, %k: i32) -> !t {
  %t = call @read(%m) : (!m) -> !t
  linalg.fill ins(%k : i32) outs(%m : !m)
  return %t : !t
}

// -----
// A restricted buffer is written through a choice of buffers.
func.func @main(%m: !m, %n: !m, %first: i1, %k: i32) -> (!t, !t) {
  %t = bufferization.to_tensor %m restrict : !m to !t
  %twice = arith.addi %t, %t : !t
  %chosen = arith.select %first, %m, %n : !m
  linalg.fill ins(%k : i32) outs(%chosen : !m)
  return %twice, %t : !t, !t
}

// -----
// A callee writes a restricted global, and a constant one is said to be writable.
memref.global "private" @variable : !m = dense<0>
memref.global "private" constant @fixed : !m = dense<7>
func.func private @set(%k: i32) {
  %g = memref.get_global @variable : !m
  linalg.fill ins(%k : i32) outs(%g : !m)
  return
}
func.func @main(%a: i32, %b: i32) -> (!t, !t, !t) {
  %c1 = arith.constant 1 : index
  call @set(%a) : (i32) -> ()
  %g = memref.get_global @variable : !m
  %t = bufferization.to_tensor %g restrict : !m to !t
  %twice = arith.addi %t, %t : !t
  call @set(%b) : (i32) -> ()
  %f = memref.get_global @fixed : !m
  %sevens = bufferization.to_tensor %f restrict writable : !m to !t
  %changed = tensor.insert %a into %sevens[%c1] : !t
  return %t, %twice, %changed : !t, !t, !t
}

// -----
// A clone of an argument is freed.
func.func @main(%m: !m) -> !m {
  %one = bufferization.clone %m : !m to !m
  %other = bufferization.clone %one : !m to !m
  memref.dealloc %one : !m
  return %other : !m
}

// -----
// A sparse tensor is padded with something other than zero.
func.func @main(%a: tensor<3x3xi32>, %k: i32) -> tensor<5x4xi32> {
  %s = sparse_tensor.convert %a : tensor<3x3xi32> to tensor<3x3xi32, #csr>
  %padded = tensor.pad %s low[1, 0] high[1, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %k : i32
  } : tensor<3x3xi32, #csr> to tensor<5x4xi32, #csr>
  %r = sparse_tensor.convert %padded : tensor<5x4xi32, #csr> to tensor<5x4xi32>
  return %r : tensor<5x4xi32>
}

// -----
// A buffer is reshaped to an unknown rank.
func.func @main(%m: !m) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %shape = memref.alloca(%c2) : memref<?xindex>
  memref.store %c3, %shape[%c0] : memref<?xindex>
  memref.store %c2, %shape[%c1] : memref<?xindex>
  %any = memref.reshape %m(%shape) : (!m, memref<?xindex>) -> memref<*xi32>
  %rows = memref.dim %any, %c0 : memref<*xi32>
  return %rows : index
}

// -----
// A callee reinterprets past its view, and sometimes past the allocation.
!part = memref<2xi32, strided<[1], offset: 1>>
!rest = memref<?xi32, strided<[1], offset: 1>>
func.func private @peek(%part: !part, %i: index) -> i32 {
  %c9 = arith.constant 9 : index
  %rest = memref.reinterpret_cast %part to offset: [1], sizes: [%c9], strides: [1] : !part to !rest
  %v = memref.load %rest[%i] : !rest
  return %v : i32
}
func.func private @relay(%part: !part, %i: index) -> i32 {
  %v = call @peek(%part, %i) : (!part, index) -> i32
  return %v : i32
}
func.func @main(%m: !m, %far: i1) -> i32 {
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %i = arith.select %far, %c5, %c4 : index
  %part = memref.subview %m[1] [2] [1] : !m to !part
  %v = call @relay(%part, %i) : (!part, index) -> i32
  return %v : i32
}

// -----
// A parallel loop steps past the largest index.
func.func @main(%below: i1) -> index {
  %c0 = arith.constant 0 : index
  %c7 = arith.constant 7 : index
  %largest = arith.constant 9223372036854775807 : index
  %gap = arith.index_castui %below : i1 to index
  %upper = arith.subi %largest, %gap : index
  %lower = arith.constant 9223372036854775797 : index
  %r = scf.parallel (%i) = (%lower) to (%upper) step (%c7) init(%c0) -> index {
    %inside = arith.cmpi sge, %i, %lower : index
    cf.assert %inside, "the counter has wrapped"
    scf.reduce(%i : index) {
    ^bb0(%x: index, %y: index):
      %sum = arith.addi %x, %y : index
      scf.reduce.return %sum : index
    }
  }
  return %r : index
}

// -----
// A function takes a mask of one lane.
func.func private @only(%mask: vector<i1>) -> i1 {
  %r = vector.extract %mask[] : i1 from vector<i1>
  return %r : i1
}
func.func @main(%bit: i1) -> i1 {
  %mask = vector.broadcast %bit : i1 to vector<i1>
  %r = call @only(%mask) : (vector<i1>) -> i1
  return %r : i1
}

// -----
// A dimension that does not exist is asked for in one arm of a branch.
func.func @main(%a: tensor<?xi32>, %asks: i1) -> index {
  %c9 = arith.constant 9 : index
  %r = scf.if %asks -> index {
    %twice = linalg.add ins(%a, %a : tensor<?xi32>, tensor<?xi32>) outs(%a : tensor<?xi32>) -> tensor<?xi32>
    %n = tensor.dim %twice, %c9 : tensor<?xi32>
    scf.yield %n : index
  } else {
    scf.yield %c9 : index
  }
  return %r : index
}

// -----
// A new shape sometimes contradicts the result's type.
func.func @main(%a: !t, %right: i1) -> tensor<2x?xi32> {
  %good = arith.constant dense<[2, 3]> : tensor<2xi32>
  %bad = arith.constant dense<[3, 3]> : tensor<2xi32>
  %shape = arith.select %right, %good, %bad : tensor<2xi32>
  %r = tensor.reshape %a(%shape) : (!t, tensor<2xi32>) -> tensor<2x?xi32>
  return %r : tensor<2x?xi32>
}

// -----
// Sparse tensors are sliced, joined and reshaped.
func.func @main(%a: !q) -> tensor<2x8xi32> {
  %shape = arith.constant dense<[2, 8]> : tensor<2xindex>
  %s = sparse_tensor.convert %a : !q to tensor<4x4xi32, #csr>
  %half = tensor.extract_slice %s[1, 0] [2, 4] [1, 1] : tensor<4x4xi32, #csr> to tensor<2x4xi32, #csr>
  %both = tensor.concat dim(0) %half, %half
      : (tensor<2x4xi32, #csr>, tensor<2x4xi32, #csr>) -> tensor<4x4xi32, #csr>
  %wide = tensor.reshape %both(%shape) : (tensor<4x4xi32, #csr>, tensor<2xindex>) -> tensor<2x8xi32, #csc>
  %r = sparse_tensor.convert %wide : tensor<2x8xi32, #csc> to tensor<2x8xi32>
  return %r : tensor<2x8xi32>
}

// -----
// A sparse vector is added to each row of a sparse matrix.
#vector = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
func.func @main(%a: !q, %b: tensor<4xi32>) -> !q {
  %matrix = sparse_tensor.convert %a : !q to tensor<4x4xi32, #csr>
  %row = sparse_tensor.convert %b : tensor<4xi32> to tensor<4xi32, #vector>
  %r = linalg.generic {indexing_maps = [#id, affine_map<(i, j) -> (j)>, #id],
                       iterator_types = ["parallel", "parallel"]}
      ins(%matrix, %row : tensor<4x4xi32, #csr>, tensor<4xi32, #vector>) outs(%a : !q) {
  ^bb0(%x: i32, %y: i32, %old: i32):
    %sum = arith.addi %x, %y : i32
    linalg.yield %sum : i32
  } -> !q
  return %r : !q
}

// -----
// Blocks meet a maximum, a sparse input is unused, and a full output is scaled.
func.func @main(%a: !q, %b: !q) -> (!q, !q, !q) {
  %zeros = arith.constant dense<0> : !q
  %holes = arith.maxsi %a, %zeros : !q
  %blocks = sparse_tensor.convert %holes : !q to tensor<4x4xi32, #blocks>
  %rows = sparse_tensor.convert %holes : !q to tensor<4x4xi32, #csr>
  %columns = sparse_tensor.convert %b : !q to tensor<4x4xi32, #csc>
  %full = sparse_tensor.convert %b : !q to tensor<4x4xi32, #full>
  %most = linalg.max ins(%blocks, %b : tensor<4x4xi32, #blocks>, !q) outs(%b : !q) -> !q
  %second = linalg.generic #each ins(%rows, %columns : tensor<4x4xi32, #csr>, tensor<4x4xi32, #csc>)
      outs(%b : !q) {
  ^bb0(%x: i32, %y: i32, %old: i32):
    linalg.yield %y : i32
  } -> !q
  %scaled = linalg.generic #each ins(%rows, %b : tensor<4x4xi32, #csr>, !q)
      outs(%full : tensor<4x4xi32, #full>) {
  ^bb0(%x: i32, %y: i32, %old: i32):
    %product = arith.muli %old, %x : i32
    linalg.yield %product : i32
  } -> tensor<4x4xi32, #full>
  %r = sparse_tensor.convert %scaled : tensor<4x4xi32, #full> to !q
  return %most, %second, %r : !q, !q, !q
}

// -----
// A loop moves a view of one element along its buffer.
!cell = memref<1xi32, strided<[1], offset: ?>>
func.func @main(%m: !m) -> i32 {
  %c0 = arith.constant 0 : index
  %first = memref.subview %m[%c0] [1] [1] : !m to !cell
  %last = affine.for %i = 1 to 6 iter_args(%cell = %first) -> !cell {
    %next = memref.reinterpret_cast %cell to offset: [%i], sizes: [1], strides: [1] : !cell to !cell
    affine.yield %next : !cell
  }
  %v = memref.load %last[%c0] : !cell
  return %v : i32
}
