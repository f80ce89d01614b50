// What only the CPU's runtime has: globals, kept buffers, tasks, and the rarer types.
memref.global "private" @calls : memref<i64> = dense<40>
memref.global "private" @kept : memref<1xmemref<i64>> = uninitialized

func.func @count() -> i64 {
  %calls = memref.get_global @calls : memref<i64>
  %old = memref.load %calls[] : memref<i64>
  %one = arith.constant 1 : i64
  %new = arith.addi %old, %one : i64
  memref.store %new, %calls[] : memref<i64>
  return %new : i64
}

func.func @keep(%x: i64) {
  %zero = arith.constant 0 : index
  %cell = memref.alloc() : memref<i64>
  memref.store %x, %cell[] : memref<i64>
  %kept = memref.get_global @kept : memref<1xmemref<i64>>
  memref.store %cell, %kept[%zero] : memref<1xmemref<i64>>
  return
}

func.func @recall() -> i64 {
  %zero = arith.constant 0 : index
  %kept = memref.get_global @kept : memref<1xmemref<i64>>
  %cell = memref.load %kept[%zero] : memref<1xmemref<i64>>
  %x = memref.load %cell[] : memref<i64>
  return %x : i64
}

func.func @square_later(%z: complex<f32>) -> complex<f32> {
  %token, %future = async.execute -> !async.value<complex<f32>> {
    %square = complex.mul %z, %z : complex<f32>
    async.yield %square : complex<f32>
  }
  %result = async.await %future : !async.value<complex<f32>>
  return %result : complex<f32>
}

func.func @inspect(%any: tensor<*xf16>) -> (index, tensor<*xf16>) {
  %rank = tensor.rank %any : tensor<*xf16>
  return %rank, %any : index, tensor<*xf16>
}
