// in: 5; zeros(1, int32)
// want: 20; [5]
async.func private @twice(%x: i32) -> !async.value<i32> {
  %r = arith.addi %x, %x : i32
  async.return %r : i32
}

func.func @main(%x: i32, %m: memref<1xi32>) -> i32 {
  %c1 = arith.constant 1 : index
  %doubled = async.call @twice(%x) : (i32) -> !async.value<i32>
  %done, %value = async.execute (%doubled as %y: !async.value<i32>) -> !async.value<i32> {
    affine.store %x, %m[0] : memref<1xi32>
    %z = arith.addi %y, %y : i32
    async.yield %z : i32
  }
  %group = async.create_group %c1 : !async.group
  %place = async.add_to_group %done, %group : !async.token
  async.await_all %group
  %r = async.await %value : !async.value<i32>
  return %r : i32
}

// -----
// in: 5
// want: 5; False; True; True
func.func @main(%x: i32) -> (i32, i1, i1, i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %value = async.runtime.create : !async.value<i32>
  async.runtime.add_ref %value {count = 1 : i64} : !async.value<i32>
  async.runtime.store %x, %value : !async.value<i32>
  async.runtime.set_available %value : !async.value<i32>
  async.runtime.await %value : !async.value<i32>
  %r = async.runtime.load %value : !async.value<i32>
  async.runtime.drop_ref %value {count = 1 : i64} : !async.value<i32>
  %fine = async.runtime.is_error %value : !async.value<i32>
  %token = async.runtime.create : !async.token
  %group = async.runtime.create_group %c1 : !async.group
  %place = async.runtime.add_to_group %token, %group : !async.token
  async.runtime.set_error %token : !async.token
  %failed = async.runtime.is_error %group : !async.group
  %workers = async.runtime.num_worker_threads : index
  %some = arith.cmpi ugt, %workers, %c0 : index
  return %r, %fine, %failed, %some : i32, i1, i1, i1
}

// -----
// A coroutine that moves to another thread, and there waits for a token.
// in: 5; zeros(1, int32)
// want: [5]
func.func private @task(%x: i32, %m: memref<1xi32>, %start: !async.token) -> !async.token attributes {passthrough = ["presplitcoroutine"]} {
  %done = async.runtime.create : !async.token
  %id = async.coro.id
  %handle = async.coro.begin %id
  %first = async.coro.save %handle
  async.runtime.resume %handle
  async.coro.suspend %first, ^suspend, ^moved, ^free
^moved:
  %second = async.coro.save %handle
  async.runtime.await_and_resume %start, %handle : !async.token
  async.coro.suspend %second, ^suspend, ^started, ^free
^started:
  affine.store %x, %m[0] : memref<1xi32>
  async.runtime.set_available %done : !async.token
  cf.br ^free
^free:
  async.coro.free %id, %handle
  cf.br ^suspend
^suspend:
  async.coro.end %handle
  return %done : !async.token
}

func.func @main(%x: i32, %m: memref<1xi32>) {
  %start = async.execute { async.yield }
  %done = call @task(%x, %m, %start) : (i32, memref<1xi32>, !async.token) -> !async.token
  async.await %done : !async.token
  return
}

// -----
// A value is carried by a loop.
// in: 10
// want: 12
func.func @main(%n: index) -> i64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i64
  %t0, %v0 = async.execute -> !async.value<i64> { async.yield %one : i64 }
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%v = %v0) -> !async.value<i64> {
    %t, %w = async.execute (%v as %x: !async.value<i64>) -> !async.value<i64> {
      %y = arith.addi %x, %one : i64
      async.yield %y : i64
    }
    scf.yield %w : !async.value<i64>
  }
  %a = async.await %r : !async.value<i64>
  %b = async.await %v0 : !async.value<i64>
  %s = arith.addi %a, %b : i64
  return %s : i64
}

// -----
// The same by branches.
// in: 10
// want: 11
func.func @main(%n: index) -> i64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i64
  %t0, %v0 = async.execute -> !async.value<i64> { async.yield %one : i64 }
  cf.br ^a(%c0, %v0 : index, !async.value<i64>)
^a(%i: index, %v: !async.value<i64>):
  %t, %w = async.execute (%v as %x: !async.value<i64>) -> !async.value<i64> {
      %y = arith.addi %x, %one : i64
      async.yield %y : i64
  }
  %j = arith.addi %i, %c1 : index
  %c = arith.cmpi ult, %j, %n : index
  cf.cond_br %c, ^a(%j, %w : index, !async.value<i64>), ^b
^b:
  %a = async.await %w : !async.value<i64>
  return %a : i64
}

// -----
// A task waits inside a loop.
// in: 10
// want: 11
func.func @main(%n: index) -> i64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i64
  %t0, %v0 = async.execute -> !async.value<i64> { async.yield %one : i64 }
  %t, %w = async.execute -> !async.value<i64> {
    %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %one) -> i64 {
      %x = async.await %v0 : !async.value<i64>
      %y = arith.addi %x, %s : i64
      scf.yield %y : i64
    }
    async.yield %r : i64
  }
  %a = async.await %w : !async.value<i64>
  return %a : i64
}

// -----
// An async function fills a group in a loop, and waits in a branch.
// in: 4; zeros(4, int64)
// want: 3; [0, 1, 2, 3]
async.func private @count(%n: index, %m: memref<4xi64>) -> !async.value<i64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %group = async.create_group %n : !async.group
  scf.for %i = %c0 to %n step %c1 {
    %token = async.execute {
      %x = arith.index_cast %i : index to i64
      memref.store %x, %m[%i] : memref<4xi64>
      async.yield
    }
    %place = async.add_to_group %token, %group : !async.token
  }
  %any = arith.cmpi ugt, %n, %c0 : index
  scf.if %any {
    async.await_all %group
  }
  %r = affine.load %m[3] : memref<4xi64>
  async.return %r : i64
}

func.func @main(%n: index, %m: memref<4xi64>) -> i64 {
  %value = async.call @count(%n, %m) : (index, memref<4xi64>) -> !async.value<i64>
  %r = async.await %value : !async.value<i64>
  return %r : i64
}

// -----
// Vectors are stored with their own alignment.
// in: 3; zeros(1, int64)
// want: [48]
func.func @main(%x: i64, %sum: memref<1xi64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c15 = arith.constant 15 : index
  %all = vector.broadcast %x : i64 to vector<8xi64>
  %token, %first = async.execute -> !async.value<vector<8xi64>> { async.yield %all : vector<8xi64> }
  %last = scf.for %i = %c0 to %c15 step %c1 iter_args(%old = %first) -> !async.value<vector<8xi64>> {
    %done, %new = async.execute (%old as %v: !async.value<vector<8xi64>>) -> !async.value<vector<8xi64>> {
      %w = arith.addi %v, %all : vector<8xi64>
      async.yield %w : vector<8xi64>
    }
    scf.yield %new : !async.value<vector<8xi64>>
  }
  %v = async.await %last : !async.value<vector<8xi64>>
  %r = vector.extract %v[7] : i64 from vector<8xi64>
  affine.store %r, %sum[0] : memref<1xi64>
  return
}
