// Kernels that end only if %n is small. Most count up to it.
func.func @while_loop(%n: i64) -> i64 {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %mask = arith.constant 1023 : i64
  %end = scf.while (%i = %zero) : (i64) -> i64 {
    %more = arith.cmpi ne, %i, %n : i64
    scf.condition(%more) %i : i64
  } do {
  ^next(%i: i64):
    %up = arith.addi %i, %one : i64
    %wrapped = arith.andi %up, %mask : i64
    scf.yield %wrapped : i64
  }
  return %end : i64
}

func.func @branches(%n: i64) -> i64 {
  %limit = arith.constant 1024 : i64
  %small = arith.cmpi slt, %n, %limit : i64
  cf.cond_br %small, ^done, ^again
^again:
  cf.br ^again
^done:
  return %n : i64
}

func.func @affine_loop(%n: i64) -> i64 {
  %count = arith.index_cast %n : i64 to index
  %zero = arith.constant 0.0 : f64
  %one = arith.constant 1.0 : f64
  %sum = affine.for %i = 0 to %count iter_args(%so_far = %zero) -> f64 {
    %up = arith.addf %so_far, %one : f64
    affine.yield %up : f64
  }
  %result = arith.fptosi %sum : f64 to i64
  return %result : i64
}

func.func private @leaves(%depth: i64) -> f64 {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %is_leaf = arith.cmpi eq, %depth, %zero : i64
  %count = scf.if %is_leaf -> f64 {
    %leaf = arith.constant 1.0 : f64
    scf.yield %leaf : f64
  } else {
    %less = arith.subi %depth, %one : i64
    %half = arith.shrui %less, %one : i64
    %rest = arith.subi %less, %half : i64
    %left = func.call @leaves(%half) : (i64) -> f64
    %right = func.call @leaves(%rest) : (i64) -> f64
    %both = arith.addf %left, %right : f64
    scf.yield %both : f64
  }
  return %count : f64
}

func.func @recursion(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %less = arith.subi %n, %one : i64
  %count = func.call @leaves(%less) : (i64) -> f64
  %result = arith.fptosi %count : f64 to i64
  return %result : i64
}

// Nearly all of its time is in malloc, memcpy and free.
func.func @copies(%n: i64) -> i64 {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %first = arith.constant 0 : index
  %kept = memref.alloc() : memref<500000xi64>
  linalg.fill ins(%zero : i64) outs(%kept : memref<500000xi64>)
  scf.for %i = %zero to %n step %one : i64 {
    %copy = memref.alloc() : memref<500000xi64>
    memref.copy %kept, %copy : memref<500000xi64> to memref<500000xi64>
    %old = memref.load %copy[%first] : memref<500000xi64>
    %new = arith.addi %old, %one : i64
    memref.store %new, %copy[%first] : memref<500000xi64>
    memref.copy %copy, %kept : memref<500000xi64> to memref<500000xi64>
    memref.dealloc %copy : memref<500000xi64>
  }
  %result = memref.load %kept[%first] : memref<500000xi64>
  memref.dealloc %kept : memref<500000xi64>
  return %result : i64
}

func.func @matmuls(%n: i64) -> i64 {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %last = arith.constant 255 : index
  %none = arith.constant 0.0 : f32
  %sixteenth = arith.constant 0.0625 : f32
  %empty = tensor.empty() : tensor<256x256xf32>
  %a = linalg.fill ins(%sixteenth : f32) outs(%empty : tensor<256x256xf32>) -> tensor<256x256xf32>
  %c = linalg.fill ins(%none : f32) outs(%empty : tensor<256x256xf32>) -> tensor<256x256xf32>
  %sum = scf.for %i = %zero to %n step %one iter_args(%t = %c) -> tensor<256x256xf32> : i64 {
    %more = linalg.matmul ins(%a, %a : tensor<256x256xf32>, tensor<256x256xf32>)
                          outs(%t : tensor<256x256xf32>) -> tensor<256x256xf32>
    scf.yield %more : tensor<256x256xf32>
  }
  %corner = tensor.extract %sum[%last, %last] : tensor<256x256xf32>
  %result = arith.fptosi %corner : f32 to i64
  return %result : i64
}

// The endless task is resumed by the one that it waits for.
func.func @tasks(%n: i64) -> i64 {
  %first = async.execute {
    %once = arith.constant 1 : i64
    func.call @copies(%once) : (i64) -> i64
    async.yield
  }
  %token, %count = async.execute [%first] -> !async.value<i64> {
    %end = func.call @while_loop(%n) : (i64) -> i64
    async.yield %end : i64
  }
  %result = async.await %count : !async.value<i64>
  return %result : i64
}
