// What shape.c puts in the place of the operations on whole shapes.
//
// An invalid size is the least index, and an invalid shape is one that has such an extent.
!shape = tensor<?xindex>

func.func @invalid() -> index {
  %least = arith.constant -9223372036854775808 : index
  return %least : index
}

func.func @length(%s: !shape) -> index {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %s, %c0 : !shape
  return %n : index
}

func.func @is_valid(%s: !shape) -> i1 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %invalid = call @invalid() : () -> index
  %n = call @length(%s) : (!shape) -> index
  %valid = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %true) -> i1 {
    %extent = tensor.extract %s[%i] : !shape
    %fine = arith.cmpi ne, %extent, %invalid : index
    %next = arith.andi %so_far, %fine : i1
    scf.yield %next : i1
  }
  return %valid : i1
}

func.func @size_if(%valid: i1, %size: index) -> index {
  %invalid = call @invalid() : () -> index
  %r = arith.select %valid, %size, %invalid : index
  return %r : index
}

// The extent at %i, or %otherwise where there is none.
func.func @extent_or(%s: !shape, %i: index, %otherwise: index) -> index {
  %n = call @length(%s) : (!shape) -> index
  %inside = arith.cmpi ult, %i, %n : index
  %r = scf.if %inside -> index {
    %extent = tensor.extract %s[%i] : !shape
    scf.yield %extent : index
  } else {
    scf.yield %otherwise : index
  }
  return %r : index
}

// %count extents from %first on, or else an invalid shape.
func.func @part_if(%valid: i1, %s: !shape, %first: index, %count: index) -> !shape {
  %c1 = arith.constant 1 : index
  %invalid = call @invalid() : () -> index
  %n = arith.select %valid, %count, %c1 : index
  %r = tensor.generate %n {
  ^bb0(%i: index):
    %at = arith.addi %first, %i : index
    %extent = func.call @extent_or(%s, %at, %invalid) : (!shape, index, index) -> index
    %kept = func.call @size_if(%valid, %extent) : (i1, index) -> index
    tensor.yield %kept : index
  } : !shape
  return %r : !shape
}

func.func @shape_if(%valid: i1, %s: !shape) -> !shape {
  %c0 = arith.constant 0 : index
  %n = call @length(%s) : (!shape) -> index
  %r = call @part_if(%valid, %s, %c0, %n) : (i1, !shape, index, index) -> !shape
  return %r : !shape
}

func.func @rank(%s: !shape) -> index {
  %valid = call @is_valid(%s) : (!shape) -> i1
  %n = call @length(%s) : (!shape) -> index
  %r = call @size_if(%valid, %n) : (i1, index) -> index
  return %r : index
}

func.func @get_extent(%s: !shape, %i: index) -> index {
  %valid = call @is_valid(%s) : (!shape) -> i1
  %invalid = call @invalid() : () -> index
  %extent = call @extent_or(%s, %i, %invalid) : (!shape, index, index) -> index
  %r = call @size_if(%valid, %extent) : (i1, index) -> index
  return %r : index
}

func.func @num_elements(%s: !shape) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = call @length(%s) : (!shape) -> index
  %product = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %c1) -> index {
    %extent = tensor.extract %s[%i] : !shape
    %next = arith.muli %so_far, %extent : index
    scf.yield %next : index
  }
  %valid = call @is_valid(%s) : (!shape) -> i1
  %r = call @size_if(%valid, %product) : (i1, index) -> index
  return %r : index
}

// Invalid shapes are equal to each other.
func.func @shape_eq(%a: !shape, %b: !shape) -> i1 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %n = call @length(%a) : (!shape) -> index
  %m = call @length(%b) : (!shape) -> index
  %same_rank = arith.cmpi eq, %n, %m : index
  %both = arith.minui %n, %m : index
  %same = scf.for %i = %c0 to %both step %c1 iter_args(%so_far = %same_rank) -> i1 {
    %x = tensor.extract %a[%i] : !shape
    %y = tensor.extract %b[%i] : !shape
    %equal = arith.cmpi eq, %x, %y : index
    %next = arith.andi %so_far, %equal : i1
    scf.yield %next : i1
  }
  %valid_a = call @is_valid(%a) : (!shape) -> i1
  %valid_b = call @is_valid(%b) : (!shape) -> i1
  %either = arith.ori %valid_a, %valid_b : i1
  %r = arith.select %either, %same, %true : i1
  return %r : i1
}

func.func @meet(%a: !shape, %b: !shape) -> !shape {
  %same = call @shape_eq(%a, %b) : (!shape, !shape) -> i1
  %r = call @shape_if(%same, %a) : (i1, !shape) -> !shape
  return %r : !shape
}

func.func @extremum(%a: !shape, %b: !shape, %greater: i1) -> !shape {
  %n = call @rank(%a) : (!shape) -> index
  %m = call @rank(%b) : (!shape) -> index
  %valid_a = call @is_valid(%a) : (!shape) -> i1
  %same_rank = arith.cmpi eq, %n, %m : index
  %valid = arith.andi %valid_a, %same_rank : i1
  %length = call @length(%a) : (!shape) -> index
  %chosen = tensor.generate %length {
  ^bb0(%i: index):
    %x = tensor.extract %a[%i] : !shape
    %y = func.call @extent_or(%b, %i, %x) : (!shape, index, index) -> index
    %most = arith.maxsi %x, %y : index
    %least = arith.minsi %x, %y : index
    %extent = arith.select %greater, %most, %least : index
    tensor.yield %extent : index
  } : !shape
  %r = call @shape_if(%valid, %chosen) : (i1, !shape) -> !shape
  return %r : !shape
}

func.func @max(%a: !shape, %b: !shape) -> !shape {
  %true = arith.constant true
  %r = call @extremum(%a, %b, %true) : (!shape, !shape, i1) -> !shape
  return %r : !shape
}

func.func @min(%a: !shape, %b: !shape) -> !shape {
  %false = arith.constant false
  %r = call @extremum(%a, %b, %false) : (!shape, !shape, i1) -> !shape
  return %r : !shape
}

func.func @broadcast(%a: !shape, %b: !shape) -> !shape {
  %c1 = arith.constant 1 : index
  %n = call @length(%a) : (!shape) -> index
  %m = call @length(%b) : (!shape) -> index
  %rank = arith.maxui %n, %m : index
  %r = tensor.generate %rank {
  ^bb0(%i: index):
    %from_end = arith.subi %rank, %i : index
    %in_a = arith.subi %n, %from_end : index
    %in_b = arith.subi %m, %from_end : index
    %x = func.call @extent_or(%a, %in_a, %c1) : (!shape, index, index) -> index
    %y = func.call @extent_or(%b, %in_b, %c1) : (!shape, index, index) -> index
    %x_is_one = arith.cmpi eq, %x, %c1 : index
    %y_is_one = arith.cmpi eq, %y, %c1 : index
    %wanted = arith.select %x_is_one, %y, %x : index
    %y_fits = arith.cmpi eq, %y, %wanted : index
    %valid = arith.ori %y_is_one, %y_fits : i1
    %extent = func.call @size_if(%valid, %wanted) : (i1, index) -> index
    tensor.yield %extent : index
  } : !shape
  return %r : !shape
}

func.func @concat(%a: !shape, %b: !shape) -> !shape {
  %r = tensor.concat dim(0) %a, %b : (!shape, !shape) -> !shape
  return %r : !shape
}

func.func @split_at(%s: !shape, %index: index) -> (!shape, !shape) {
  %c0 = arith.constant 0 : index
  %n = call @length(%s) : (!shape) -> index
  %counts_back = arith.cmpi slt, %index, %c0 : index
  %from_end = arith.addi %n, %index : index
  %at = arith.select %counts_back, %from_end, %index : index
  %rest = arith.subi %n, %at : index
  %inside = arith.cmpi ule, %at, %n : index
  %was_valid = call @is_valid(%s) : (!shape) -> i1
  %valid = arith.andi %inside, %was_valid : i1
  %head = call @part_if(%valid, %s, %c0, %at) : (i1, !shape, index, index) -> !shape
  %tail = call @part_if(%valid, %s, %at, %rest) : (i1, !shape, index, index) -> !shape
  return %head, %tail : !shape, !shape
}
