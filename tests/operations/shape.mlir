// in: ones((2, 1, 3), float32); ones((4, 1), float32)
// want: [2, 4, 3]; 3; 24; 4; 3; [2, 1, 3, 4, 1]; [2, 1]; [3]; 6; True; False
!e = tensor<?xindex>
func.func @main(%x: tensor<?x?x3xf32>, %y: tensor<?x?xf32>) -> (tensor<?xindex>, index, index, index, index, tensor<?xindex>, tensor<?xindex>, tensor<?xindex>, index, i1, i1) {
  %c1 = arith.constant 1 : index
  %last = arith.constant -1 : index
  %any = tensor.cast %y : tensor<?x?xf32> to tensor<*xf32>
  %a = shape.shape_of %x : tensor<?x?x3xf32> -> tensor<3xindex>
  %b = shape.shape_of %any : tensor<*xf32> -> !e
  %both = shape.broadcast %a, %b : tensor<3xindex>, !e -> !e
  %rank = shape.rank %both : !e -> index
  %count = shape.num_elements %both : !e -> index
  %extent = shape.get_extent %both, %c1 : !e, index -> index
  %c2 = shape.add %c1, %c1 : index, index -> index
  %dim = shape.dim %x, %c2 : tensor<?x?x3xf32>, index -> index
  %joined = shape.concat %a, %b : tensor<3xindex>, !e -> !e
  %head, %tail = "shape.split_at"(%a, %last) : (tensor<3xindex>, index) -> (!e, !e)
  %product = shape.reduce(%a, %c1) : tensor<3xindex> -> index {
  ^bb0(%i: index, %size: index, %so_far: index):
    %next = shape.mul %so_far, %size : index, index -> index
    shape.yield %next : index
  }
  %fits = shape.is_broadcastable %a, %b : tensor<3xindex>, !e
  %same = shape.shape_eq %a, %a, %b : tensor<3xindex>, tensor<3xindex>, !e
  return %both, %rank, %count, %extent, %dim, %joined, %head, %tail, %product, %fits, %same
      : !e, index, index, index, index, !e, !e, !e, index, i1, i1
}

// -----
// Sizes and shapes of the dialect's own types, through a call.
// in: 7; int32([5, 1])
// want: [7, 3]; [5, 1]; 3; -4; 7; [7, 3]; []
!e = tensor<?xindex>
func.func private @greater(%a: !shape.shape, %b: !shape.shape) -> !shape.shape {
  %r = shape.max %a, %b : !shape.shape, !shape.shape -> !shape.shape
  return %r : !shape.shape
}

func.func @main(%n: index, %t: tensor<2xi32>) -> (tensor<?xindex>, tensor<2xindex>, index, index, index, tensor<?xindex>, tensor<?xindex>) {
  %size = shape.index_to_size %n
  %two = shape.const_size 2
  %half = shape.div %size, %two : !shape.size, !shape.size -> !shape.size
  %a = shape.from_extents %size, %half : !shape.size, !shape.size
  %extents = shape.value_as_shape %t : tensor<2xi32> -> !e
  %b = shape.from_extent_tensor %extents : !e
  %most = call @greater(%a, %b) : (!shape.shape, !shape.shape) -> !shape.shape
  %least = shape.min %a, %b : !shape.shape, !shape.shape -> !shape.shape
  %larger = shape.max %size, %two : !shape.size, !shape.size -> !shape.size
  %met = shape.meet %a, %most : !shape.shape, !shape.shape -> !shape.shape
  %either = shape.any %met, %a : !shape.shape, !shape.shape -> !shape.shape
  %scalar = shape.const_shape [] : !shape.shape
  %minus_two = arith.constant -2 : index
  %r0 = shape.to_extent_tensor %most : !shape.shape -> !e
  %r1 = shape.to_extent_tensor %least : !shape.shape -> tensor<2xindex>
  %r2 = shape.size_to_index %half : !shape.size
  %r3 = shape.div %n, %minus_two : index, index -> index
  %r4 = shape.size_to_index %larger : !shape.size
  %r5 = shape.to_extent_tensor %either : !shape.shape -> !e
  %r6 = shape.to_extent_tensor %scalar : !shape.shape -> !e
  return %r0, %r1, %r2, %r3, %r4, %r5, %r6 : !e, tensor<2xindex>, index, index, index, !e, !e
}

// -----
// Invalid shapes are values, and equal to each other.
// want: True; False
func.func @main() -> (i1, i1) {
  %a = shape.const_shape [2, 3] : !shape.shape
  %b = shape.const_shape [4] : !shape.shape
  %bad = shape.broadcast %a, %b : !shape.shape, !shape.shape -> !shape.shape
  %worse = shape.meet %a, %b : !shape.shape, !shape.shape -> !shape.shape
  %same = shape.shape_eq %bad, %worse : !shape.shape, !shape.shape
  %fits = shape.is_broadcastable %bad, %a : !shape.shape, !shape.shape
  return %same, %fits : i1, i1
}

// -----
// fails: shape.size_to_index: the size is invalid
func.func @main() -> index {
  %s = shape.const_shape [2, 3] : !shape.shape
  %rank = shape.rank %s : !shape.shape -> !shape.size
  %past = shape.get_extent %s, %rank : !shape.shape, !shape.size -> !shape.size
  %sum = shape.add %past, %rank : !shape.size, !shape.size -> !shape.size
  %r = shape.size_to_index %sum : !shape.size
  return %r : index
}

// -----
// in: float32([1, 2]); True
// want: [2, 4]
func.func @main(%x: tensor<?xf32>, %flag: i1) -> tensor<?xf32> {
  %s = shape.shape_of %x : tensor<?xf32> -> tensor<1xindex>
  %two = shape.const_shape [2] : tensor<1xindex>
  %a = shape.cstr_broadcastable %s, %two : tensor<1xindex>, tensor<1xindex>
  %b = shape.cstr_eq %s, %two : tensor<1xindex>, tensor<1xindex>
  %c = shape.cstr_require %flag, "the flag is set"
  %d = shape.const_witness true
  %all = shape.assuming_all %a, %b, %c, %d
  %r = shape.assuming %all -> tensor<?xf32> {
    %pair = shape.with_shape %x, %two : tensor<?xf32>, tensor<1xindex>
    %y = shape.value_of %pair : tensor<?xf32>
    %sum = arith.addf %x, %y : tensor<?xf32>
    shape.assuming_yield %sum : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}

shape.function_library @library {
  func @same(%x: !shape.value_shape) -> !shape.shape {
    %s = shape_of %x : !shape.value_shape -> !shape.shape
    return %s : !shape.shape
  }
} mapping { math.exp = @same }

// -----
// in: ones(3, float32)
// fails: shape.cstr_broadcastable: the shapes cannot be broadcast together
func.func @main(%x: tensor<?xf32>) {
  %s = shape.shape_of %x : tensor<?xf32> -> tensor<1xindex>
  %two = shape.const_shape [2] : tensor<1xindex>
  %w = shape.cstr_broadcastable %s, %two : tensor<1xindex>, tensor<1xindex>
  return
}
