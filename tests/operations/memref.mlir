// memref, bufferization and ml_program.
memref.global "private" constant @sizes : memref<2xindex> = dense<[6, 2]>

func.func @views(%m: memref<3x4xi32>) -> (i32, i32, i32, i32, i32, index, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %s = memref.subview %m[1, 0] [2, 2] [1, 3] : memref<3x4xi32> to memref<2x2xi32, strided<[4, 3], offset: 4>>
  %t = memref.transpose %s (i, j) -> (j, i) : memref<2x2xi32, strided<[4, 3], offset: 4>> to memref<2x2xi32, strided<[3, 4], offset: 4>>
  %a = memref.load %t[%c1, %c0] : memref<2x2xi32, strided<[3, 4], offset: 4>>
  %flat = memref.collapse_shape %m [[0, 1]] : memref<3x4xi32> into memref<12xi32>
  %wide = memref.expand_shape %flat [[0, 1]] output_shape [2, 6] : memref<12xi32> into memref<2x6xi32>
  %b = memref.load %wide[%c1, %c1] : memref<2x6xi32>
  %sizes = memref.get_global @sizes : memref<2xindex>
  %tall = memref.reshape %m(%sizes) : (memref<3x4xi32>, memref<2xindex>) -> memref<?x?xi32>
  %c = memref.load %tall[%c1, %c1] : memref<?x?xi32>
  %odd = memref.reinterpret_cast %m to offset: [1], sizes: [5], strides: [2] : memref<3x4xi32> to memref<5xi32, strided<[2], offset: 1>>
  %d = memref.load %odd[%c1] : memref<5xi32, strided<[2], offset: 1>>
  %far = memref.memory_space_cast %flat : memref<12xi32> to memref<12xi32, 1>
  %e = memref.load %far[%c1] : memref<12xi32, 1>
  %base, %offset, %size, %stride = memref.extract_strided_metadata %odd : memref<5xi32, strided<[2], offset: 1>> -> memref<i32>, index, index, index
  %any = memref.cast %tall : memref<?x?xi32> to memref<*xi32>
  %rank = memref.rank %any : memref<*xi32>
  %rows = memref.dim %tall, %c0 : memref<?x?xi32>
  return %a, %b, %c, %d, %e, %stride, %rank, %rows : i32, i32, i32, i32, i32, index, index, index
}

func.func @storage(%m: memref<4xi32>, %n: memref<4xi32>) -> (i32, i32, i1) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %p, %q = memref.distinct_objects %m, %n : memref<4xi32>, memref<4xi32>
  %aligned = memref.assume_alignment %p, 4 : memref<4xi32>
  memref.prefetch %aligned[%c0], read, locality<3>, data : memref<4xi32>
  %small = memref.alloc() : memref<4xi32>
  memref.copy %aligned, %small : memref<4xi32> to memref<4xi32>
  %large = memref.realloc %small : memref<4xi32> to memref<400xi32>
  %a = memref.load %large[%c0] : memref<400xi32>
  memref.dealloc %large : memref<400xi32>
  %b = memref.alloca_scope -> i32 {
    %bytes = memref.alloca() {alignment = 4} : memref<20xi8>
    %words = memref.view %bytes[%c4][] : memref<20xi8> to memref<4xi32>
    memref.copy %q, %words : memref<4xi32> to memref<4xi32>
    %x = memref.load %words[%c0] : memref<4xi32>
    memref.alloca_scope.return %x : i32
  }
  memref.store %a, %q[%c0] : memref<4xi32>
  %at_m = memref.extract_aligned_pointer_as_index %m : memref<4xi32> -> index
  %at_n = memref.extract_aligned_pointer_as_index %n : memref<4xi32> -> index
  %same = arith.cmpi eq, %at_m, %at_n : index
  return %a, %b, %same : i32, i32, i1
}

func.func @atomics(%m: memref<i32>, %x: i32) -> (i32, i32) {
  %a = memref.atomic_rmw addi %x, %m[] : (i32, memref<i32>) -> i32
  %b = memref.generic_atomic_rmw %m[] : memref<i32> {
  ^bb0(%old: i32):
    %new = arith.muli %old, %x : i32
    memref.atomic_yield %new : i32
  }
  return %a, %b : i32, i32
}

func.func @dma(%m: memref<8xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %tag = memref.alloca() : memref<1xi32>
  %fast = memref.alloc() : memref<4xi32, 1>
  memref.dma_start %m[%c3], %fast[%c0], %c3, %tag[%c0] : memref<8xi32>, memref<4xi32, 1>, memref<1xi32>
  memref.dma_wait %tag[%c0], %c3 : memref<1xi32>
  %x = memref.load %fast[%c0] : memref<4xi32, 1>
  memref.dealloc %fast : memref<4xi32, 1>
  return %x : i32
}

func.func @between_tensors_and_buffers(%t: tensor<4xi32>, %m: memref<4xi32>) -> (tensor<4xi32>, i32) {
  %c0 = arith.constant 0 : index
  %true = arith.constant true
  %old = bufferization.to_tensor %m : memref<4xi32> to tensor<4xi32>
  %copy = bufferization.alloc_tensor() copy(%t) : tensor<4xi32>
  bufferization.materialize_in_destination %copy in writable %m : (tensor<4xi32>, memref<4xi32>) -> ()
  bufferization.dealloc_tensor %copy : tensor<4xi32>
  %buffer = bufferization.to_buffer %t read_only : tensor<4xi32> to memref<4xi32>
  %clone = bufferization.clone %buffer : memref<4xi32> to memref<4xi32>
  %x = memref.load %clone[%c0] : memref<4xi32>
  bufferization.dealloc (%clone : memref<4xi32>) if (%true)
  return %old, %x : tensor<4xi32>, i32
}

ml_program.global private mutable @state(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
ml_program.global private @weights(dense<[3, 4]> : tensor<2xi32>) : tensor<2xi32>

func.func @globals(%t: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>) {
  %weights = ml_program.global_load_const @weights : tensor<2xi32>
  ml_program.global_store @state = %t : tensor<2xi32>
  %stored = ml_program.global_load @state : tensor<2xi32>
  ml_program.global_store @state = %weights : tensor<2xi32>
  return %weights, %stored : tensor<2xi32>, tensor<2xi32>
}

// -----
// in: int32([5, 6])
// want: [5, 6]
ml_program.global private mutable @state(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>

ml_program.func @main(%t: tensor<2xi32>) -> tensor<2xi32> {
  %start = ml_program.token
  %stored = ml_program.global_store_graph @state = %t ordering(%start -> !ml_program.token) : tensor<2xi32>
  %r, %loaded = ml_program.global_load_graph @state ordering(%stored -> !ml_program.token) : tensor<2xi32>
  ml_program.return %r : tensor<2xi32>
}

// -----
// in: int32([5, 6])
// want: [10, 12]
ml_program.subgraph @main(%t: tensor<2xi32>) -> tensor<2xi32> {
  %r = arith.addi %t, %t : tensor<2xi32>
  ml_program.output %r : tensor<2xi32>
}
