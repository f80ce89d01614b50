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
