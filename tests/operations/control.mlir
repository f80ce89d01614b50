// func, cf, scf, affine and ub.
func.func private @twice(%x: i32) -> i32 {
  %r = arith.addi %x, %x : i32
  return %r : i32
}

func.func @calls(%x: i32) -> i32 {
  %f = func.constant @twice : (i32) -> i32
  %y = func.call_indirect %f(%x) : (i32) -> i32
  %z = call @twice(%y) : (i32) -> i32
  return %z : i32
}

func.func @branches(%x: i32, %y: i32) -> i32 {
  %same = arith.cmpi eq, %x, %x : i32
  %unused = ub.poison : i32
  cf.assert %same, "a number is itself"
  cf.cond_br %same, ^choose(%unused : i32), ^never
^never:
  ub.unreachable
^choose(%ignored: i32):
  cf.switch %x : i32, [default: ^other, 1: ^end(%x : i32), 2: ^end(%y : i32)]
^other:
  %sum = arith.addi %x, %y : i32
  cf.br ^end(%sum : i32)
^end(%r: i32):
  return %r : i32
}

func.func @structured(%t: tensor<8xi32>, %n: index) -> (i32, index, i32, i32) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %zero = arith.constant 0 : i32
  %greatest = scf.for %i = %c0 to %c8 step %c2 iter_args(%best = %zero) -> i32 {
    %x = tensor.extract %t[%i] : tensor<8xi32>
    %wins = arith.cmpi sgt, %x, %best : i32
    %next = scf.if %wins -> i32 { scf.yield %x : i32 } else { scf.yield %best : i32 }
    scf.yield %next : i32
  }
  %halved = scf.while (%m = %n) : (index) -> index {
    %more = arith.cmpi ugt, %m, %c2 : index
    scf.condition(%more) %m : index
  } do {
  ^bb0(%m: index):
    %half = arith.divui %m, %c2 : index
    scf.yield %half : index
  }
  %chosen = scf.index_switch %halved -> i32
  case 1 { scf.yield %zero : i32 }
  default {
    %inner = scf.execute_region -> i32 { scf.yield %greatest : i32 }
    scf.yield %inner : i32
  }
  %sum = scf.parallel (%i) = (%c0) to (%c8) step (%c2) init (%greatest) -> i32 {
    %x = tensor.extract %t[%i] : tensor<8xi32>
    scf.reduce(%x : i32) {
    ^bb0(%a: i32, %b: i32):
      %s = arith.addi %a, %b : i32
      scf.reduce.return %s : i32
    }
  }
  return %greatest, %halved, %chosen, %sum : i32, index, i32, i32
}

func.func @forall(%t: tensor<4x3xf32>, %u: tensor<3xf32>) -> tensor<4x3xf32> {
  %r = scf.forall (%i) = (0) to (4) step (2) shared_outs(%o = %t) -> tensor<4x3xf32> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %u into %o[%i, 0] [1, 3] [1, 1] : tensor<3xf32> into tensor<4x3xf32>
    }
  }
  return %r : tensor<4x3xf32>
}

func.func @affine_indices(%x: i8) -> (index, index, index, index, index, index) {
  %n = arith.index_castui %x : i8 to index
  %a = affine.apply affine_map<(i) -> ((i - 9) floordiv 4 + (i - 9) ceildiv 3 + (i - 9) mod 5)>(%n)
  %least = affine.min affine_map<(i) -> (i, 7 - i)>(%n)
  %most = affine.max affine_map<(i) -> (i, 7 - i)>(%n)
  %d:2 = affine.delinearize_index %n into (100, 3) : index, index
  %l = affine.linearize_index [%d#1, %d#0] by (3, 100) : index
  return %a, %least, %most, %d#0, %d#1, %l : index, index, index, index, index, index
}

func.func @affine_loops(%m: memref<16xi32>, %out: memref<16xi32>) -> i32 {
  affine.for %i = 1 to 16 step 2 {
    affine.prefetch %m[%i], read, locality<3>, data : memref<16xi32>
    affine.if affine_set<(i) : (i - 5 >= 0)>(%i) {
      %x = affine.load %m[16 - %i] : memref<16xi32>
      affine.store %x, %out[%i] : memref<16xi32>
    }
  }
  %v = affine.vector_load %m[3] : memref<16xi32>, vector<4xi32>
  affine.vector_store %v, %out[0] : memref<16xi32>, vector<4xi32>
  %sum = affine.parallel (%i) = (0) to (16) reduce ("addi") -> i32 {
    %x = affine.load %out[%i] : memref<16xi32>
    affine.yield %x : i32
  }
  return %sum : i32
}

func.func @affine_dma(%m: memref<16xi32>) -> i32 {
  %count = arith.constant 4 : index
  %tag = memref.alloca() : memref<1xi32>
  %fast = memref.alloc() : memref<4xi32, 1>
  affine.dma_start %m[5], %fast[0], %tag[0], %count : memref<16xi32>, memref<4xi32, 1>, memref<1xi32>
  affine.dma_wait %tag[0], %count : memref<1xi32>
  %x = affine.load %fast[3] : memref<4xi32, 1>
  memref.dealloc %fast : memref<4xi32, 1>
  return %x : i32
}
