"""Buffers that lowering allocates are freed as a kernel runs; those that it keeps are not.

Each loop here allocates over 600 MiB in all, with its memory capped at 256 MiB.
"""

import ctypes
import gc
import re
import resource

import kernwright as library
import numpy as np
import pytest
from conftest import call, kernwright

PRELUDE = """
!big = tensor<1048576xf32>
#sparse = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
func.func private @make() -> memref<8xindex> {
  %m = memref.alloc() : memref<8xindex>
  return %m : memref<8xindex>
}
func.func private @reverse(%x: !big) -> !big {
  %last = arith.constant 1048575 : index
  %r = tensor.generate {
  ^bb0(%i: index):
    %j = arith.subi %last, %i : index
    %v = tensor.extract %x[%j] : !big
    tensor.yield %v : f32
  } : !big
  return %r : !big
}
"""
MAIN = """
func.func @main(%x: !big) -> !big {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 301 : index
  {before}
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> !big {{
    {body}
    scf.yield %next : !big
  }}
  return %r : !big
}}
"""
CARRIED = "%next = func.call @reverse(%a) : (!big) -> !big"
BODIES = {
    "temporary": """
    %t = func.call @reverse(%x) : (!big) -> !big
    %v = tensor.extract %t[%i] : !big
    %next = tensor.insert %v into %a[%i] : !big""",
    "carried": CARRIED,
    "address": """
    %t = func.call @reverse(%x) : (!big) -> !big
    %m = bufferization.to_buffer %t read_only : !big to memref<1048576xf32>
    %at = memref.extract_aligned_pointer_as_index %m : memref<1048576xf32> -> index
    %word = arith.index_cast %at : index to i64
    %pointer = llvm.inttoptr %word : i64 to !llvm.ptr
    %place = arith.index_cast %i : index to i64
    %element = llvm.getelementptr %pointer[%place] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    %v = llvm.load %element : !llvm.ptr -> f32
    %next = tensor.insert %v into %a[%i] : !big""",
    "branch": """
    %odd = arith.index_cast %i : index to i1
    %next = scf.if %odd -> !big {
      scf.yield %a : !big
    } else {
      %t = func.call @reverse(%a) : (!big) -> !big
      scf.yield %t : !big
    }""",
}
# What else a module may hold.
COMPANY = {
    "tensors": "",
    "own buffer": """
    %own = memref.alloc() : memref<8xindex>
    memref.store %n, %own[%c0] : memref<8xindex>
    memref.dealloc %own : memref<8xindex>""",
    "returned memref": """
    %own = func.call @make() : () -> memref<8xindex>
    memref.store %n, %own[%c0] : memref<8xindex>""",
    "sparse": """
    %few = arith.constant dense<[0.0, 2.0]> : tensor<2xf32>
    %s = sparse_tensor.convert %few : tensor<2xf32> to tensor<2xf32, #sparse>
    %count = sparse_tensor.number_of_entries %s : tensor<2xf32, #sparse>
    vector.print %count : index
    bufferization.dealloc_tensor %s : tensor<2xf32, #sparse>""",
    "async": """
    %token = async.execute {
      vector.print %n : index
      async.yield
    }
    async.await %token : !async.token""",
}


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))


@pytest.mark.parametrize("company", COMPANY)
@pytest.mark.parametrize("name", BODIES)
def test_a_loop_frees_as_it_goes(name, company):
    x = np.arange(1 << 20, dtype=np.float32)
    source = PRELUDE + MAIN.format(before=COMPANY[company], body=BODIES[name])
    want = np.concatenate([x[::-1][:301], x[301:]]) if name in ("temporary", "address") else x[::-1]
    np.testing.assert_array_equal(call(source, x, preexec_fn=cap_memory), want)


def test_buffers_that_change_places_are_freed_once():
    source = """
    func.func @main(%x: !big, %y: !big, %n: index) -> (!big, !big, !big, memref<8xindex>) {
      %c1 = arith.constant 1 : index
      %r:4 = scf.while (%a = %x, %b = %y, %c = %y, %i = %c1)
          : (!big, !big, !big, index) -> (!big, !big, !big, index) {
        %more = arith.cmpi ule, %i, %n : index
        scf.condition(%more) %a, %b, %c, %i : !big, !big, !big, index
      } do {
      ^bb0(%a: !big, %b: !big, %c: !big, %i: index):
        %next = func.call @reverse(%a) : (!big) -> !big
        %j = arith.addi %i, %c1 : index
        scf.yield %c, %next, %next, %j : !big, !big, !big, index
      }
      %own = func.call @make() : () -> memref<8xindex>
      return %r#0, %r#1, %r#2, %own : !big, !big, !big, memref<8xindex>
    }"""
    x = np.arange(1 << 20, dtype=np.float32)
    a, b, c = x, -x, -x
    for _ in range(301):
        a, b, c = c, a[::-1], a[::-1]
    got = call(PRELUDE + source, x, -x, 301, outputs=3, preexec_fn=cap_memory)
    np.testing.assert_array_equal(got, [a, b, c])


def test_a_loop_of_branches_frees_as_it_goes():
    source = """
    func.func @main(%x: !big, %n: index) -> !big {
      %c1 = arith.constant 1 : index
      cf.br ^again(%x, %c1 : !big, index)
    ^again(%a: !big, %i: index):
      %next = func.call @reverse(%a) : (!big) -> !big
      %j = arith.addi %i, %c1 : index
      %more = arith.cmpi ult, %i, %n : index
      cf.cond_br %more, ^again(%next, %j : !big, index), ^done
    ^done:
      return %next : !big
    }"""
    x = np.arange(1 << 20, dtype=np.float32)
    np.testing.assert_array_equal(call(PRELUDE + source, x, 301, preexec_fn=cap_memory), x[::-1])


def test_a_returned_view_still_aliases_its_buffer():
    source = """
    func.func private @tail(%m: memref<4xf32>) -> memref<2xf32, strided<[1], offset: 2>> {
      %v = memref.subview %m[2] [2] [1] : memref<4xf32> to memref<2xf32, strided<[1], offset: 2>>
      return %v : memref<2xf32, strided<[1], offset: 2>>
    }
    func.func @main(%m: memref<4xf32>, %x: f32) {
      %v = call @tail(%m) : (memref<4xf32>) -> memref<2xf32, strided<[1], offset: 2>>
      linalg.fill ins(%x : f32) outs(%v : memref<2xf32, strided<[1], offset: 2>>)
      return
    }"""
    np.testing.assert_array_equal(call(source, np.zeros(4, np.float32), 7), [0, 0, 7, 7])


def test_an_entry_that_frees_its_argument_is_not_called():
    source = """
    func.func @main(%m: memref<4xf32>) {
      memref.dealloc %m : memref<4xf32>
      return
    }"""
    report = kernwright("run", "-", "--in", "random", input=source, status=1).stderr
    assert "a memref<4xf32> that it may free" in report


def test_a_result_that_foreign_code_has_seen_is_still_the_callers():
    source = """
    func.func private @getpid(memref<?xi8>)
    func.func @main(%n: index) -> memref<?xi8> {
      %m = memref.alloc(%n) : memref<?xi8>
      call @getpid(%m) : (memref<?xi8>) -> ()
      return %m : memref<?xi8>
    }"""
    words = ["-", "--in", 64 << 20, "--samples", 20]
    kernwright("bench", *words, input=source, preexec_fn=cap_memory)


ROUNDS = """
!m = memref<1048576xf32>
#csr = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
func.func private @fresh(%x: f32) -> !m {
  %m = memref.alloc() : !m
  linalg.fill ins(%x : f32) outs(%m : !m)
  return %m : !m
}
func.func private @new_or_given(%c: i1, %x: f32, %given: !m) -> !m {
  cf.cond_br %c, ^new, ^done(%given : !m)
^new:
  %m = call @fresh(%x) : (f32) -> !m
  cf.br ^done(%m : !m)
^done(%r: !m):
  return %r : !m
}
func.func private @in_bytes(%x: f32) -> !m {
  %shift = arith.constant 64 : index
  %bytes = memref.alloc() : memref<4194368xi8>
  %m = memref.view %bytes[%shift][] : memref<4194368xi8> to !m
  linalg.fill ins(%x : f32) outs(%m : !m)
  return %m : !m
}
func.func private @advance(%p: !llvm.ptr) -> !llvm.ptr {
  %q = llvm.getelementptr %p[1] : (!llvm.ptr) -> !llvm.ptr, f32
  return %q : !llvm.ptr
}
async.func private @later(%m: !m) -> !async.value<!m> {
  %c0 = arith.constant 0 : index
  %v = memref.load %m[%c0] : !m
  %r = func.call @fresh(%v) : (f32) -> !m
  return %r : !m
}
async.func private @much_later(%m: !m) -> !async.value<!async.value<!m>> {
  %inner = async.call @later(%m) : (!m) -> !async.value<!m>
  return %inner : !async.value<!m>
}
func.func @main(%x: !big) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 150 : index
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %outer = call @fresh(%one) : (f32) -> !m
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> f32 {
    %odd = arith.index_cast %i : index to i1
    BODY
    %next = arith.addf %sum, %v : f32
    scf.yield %next : f32
  }
  return %r : f32
}"""
# Each round allocates 4 MiB or more, and gives 1 in %v.
ROUND_BODIES = {
    "last result of an inner loop": """
    %t = scf.for %j = %c0 to %c1 step %c1 iter_args(%a = %x) -> !big {
      %b = func.call @reverse(%a) : (!big) -> !big
      scf.yield %b : !big
    }
    %v = tensor.extract %t[%i] : !big""",
    "returned memref": """
    %m = func.call @fresh(%one) : (f32) -> !m
    %v = memref.load %m[%i] : !m""",
    "returned as a view of bytes": """
    %m = func.call @in_bytes(%one) : (f32) -> !m
    %k = func.call @new_or_given(%odd, %one, %m) : (i1, f32, !m) -> !m
    %v = memref.load %k[%i] : !m""",
    "returned by an indirect call": """
    %f = func.constant @fresh : (f32) -> !m
    %g = func.constant @in_bytes : (f32) -> !m
    %h = arith.select %odd, %f, %g : (f32) -> !m
    %m = func.call_indirect %h(%one) : (f32) -> !m
    %v = memref.load %m[%i] : !m""",
    "new or borrowed": """
    %m = func.call @new_or_given(%odd, %one, %outer) : (i1, f32, !m) -> !m
    %k = func.call @new_or_given(%odd, %one, %m) : (i1, f32, !m) -> !m
    %v = memref.load %k[%i] : !m""",
    "select": """
    %a = func.call @fresh(%one) : (f32) -> !m
    %m = scf.for %j = %c0 to %c1 step %c1 iter_args(%old = %outer) -> !m {
      %b = func.call @fresh(%one) : (f32) -> !m
      %s = arith.select %odd, %a, %b : !m
      scf.yield %s : !m
    }
    %v = memref.load %m[%i] : !m""",
    "captured by a task": """
    %m = func.call @fresh(%one) : (f32) -> !m
    %token, %value = async.execute -> !async.value<f32> {
      %w = memref.load %m[%i] : !m
      async.yield %w : f32
    }
    %v = async.await %value : !async.value<f32>""",
    "made by a task for two others": """
    %token, %made = async.execute -> !async.value<!m> {
      %m = func.call @fresh(%one) : (f32) -> !m
      async.yield %m : !m
    }
    %done, %value = async.execute (%made as %m: !async.value<!m>) -> !async.value<f32> {
      %w = memref.load %m[%i] : !m
      async.yield %w : f32
    }
    %m = async.await %made : !async.value<!m>
    %u = memref.load %m[%i] : !m
    %w = async.await %value : !async.value<f32>
    %v = arith.mulf %u, %w : f32""",
    "through an async function": """
    %m = func.call @fresh(%one) : (f32) -> !m
    %value = async.call @later(%m) : (!m) -> !async.value<!m>
    %k = async.await %value : !async.value<!m>
    %v = memref.load %k[%i] : !m""",
    "awaited in inner blocks, or never": """
    %token, %made = async.execute -> !async.value<!m> {
      %m = func.call @fresh(%one) : (f32) -> !m
      async.yield %m : !m
    }
    async.await %token : !async.token
    %v = scf.if %odd -> f32 {
      %last = scf.for %j = %c0 to %i step %c1 iter_args(%old = %zero) -> f32 {
        %m = async.await %made : !async.value<!m>
        %w = memref.load %m[%j] : !m
        scf.yield %w : f32
      }
      scf.yield %last : f32
    } else {
      scf.yield %one : f32
    }""",
    "a chain of tasks": """
    %first = async.call @later(%outer) : (!m) -> !async.value<!m>
    %last = scf.for %j = %c0 to %c1 step %c1 iter_args(%old = %first) -> !async.value<!m> {
      %token, %new = async.execute (%old as %m: !async.value<!m>) -> !async.value<!m> {
        %w = memref.load %m[%i] : !m
        %r = func.call @fresh(%w) : (f32) -> !m
        async.yield %r : !m
      }
      scf.yield %new : !async.value<!m>
    }
    %chosen = arith.select %odd, %first, %last : !async.value<!m>
    %k = async.await %chosen : !async.value<!m>
    %v = memref.load %k[%i] : !m""",
    "a value in a value": """
    %both = async.call @much_later(%outer) : (!m) -> !async.value<!async.value<!m>>
    %inner = async.await %both : !async.value<!async.value<!m>>
    %k = async.await %inner : !async.value<!m>
    %v = memref.load %k[%i] : !m""",
    "captured by an OpenMP task": """
    %cell = memref.alloc() : memref<f32>
    omp.parallel {
      omp.single {
        %m = func.call @fresh(%one) : (f32) -> !m
        omp.task {
          %w = memref.load %m[%i] : !m
          memref.store %w, %cell[] : memref<f32>
          omp.terminator
        }
        omp.terminator
      }
      omp.terminator
    }
    %v = memref.load %cell[] : memref<f32>""",
    "captured by a loop of OpenMP tasks": """
    %m = func.call @fresh(%zero) : (f32) -> !m
    %from = arith.constant 0 : i32
    %step = arith.constant 1 : i32
    omp.taskloop nogroup {
      omp.loop_nest (%j) : i32 = (%from) to (%step) step (%step) {
        memref.store %one, %m[%i] : !m
        omp.yield
      }
    }
    omp.taskwait
    %v = memref.load %m[%i] : !m""",
    "an address in a loop and a callee": """
    %t = func.call @reverse(%x) : (!big) -> !big
    %m = bufferization.to_buffer %t read_only : !big to !m
    %at = memref.extract_aligned_pointer_as_index %m : !m -> index
    %word = arith.index_cast %at : index to i64
    %start = llvm.inttoptr %word : i64 to !llvm.ptr
    %end = scf.for %j = %c0 to %i step %c1 iter_args(%p = %start) -> !llvm.ptr {
      %q = func.call @advance(%p) : (!llvm.ptr) -> !llvm.ptr
      scf.yield %q : !llvm.ptr
    }
    %v = llvm.load %end : !llvm.ptr -> f32""",
    "sparse": """
    %part = tensor.extract_slice %x[%i] [200000] [1] : !big to tensor<200000xf32>
    %s = sparse_tensor.convert %part : tensor<200000xf32> to tensor<200000xf32, #csr>
    %values = sparse_tensor.values %s : tensor<200000xf32, #csr> to memref<?xf32>
    %v = memref.load %values[%i] : memref<?xf32>""",
}


@pytest.mark.parametrize("name", ROUND_BODIES)
def test_no_round_leaves_a_buffer_behind(name):
    source = PRELUDE + ROUNDS.replace("BODY", ROUND_BODIES[name])
    x = np.ones(1 << 20, np.float32)
    assert call(source, x, flags=["--threads", 2], preexec_fn=cap_memory) == 150


def test_a_result_outlasts_a_task_that_still_reads_it():
    module = library.compile("""
    func.func private @usleep(i32) -> i32
    func.func @main(%x: i32) -> memref<100000xi32> {
      %m = memref.alloc() : memref<100000xi32>
      linalg.fill ins(%x : i32) outs(%m : memref<100000xi32>)
      %token = async.execute {
        %time = affine.load %m[0] : memref<100000xi32>
        %status = func.call @usleep(%time) : (i32) -> i32
        %again = affine.load %m[1] : memref<100000xi32>
        %also = func.call @usleep(%again) : (i32) -> i32
        async.yield
      }
      return %m : memref<100000xi32>
    }""")
    first, second = module.main(2000), module.main(1)
    assert (set(first), set(second)) == ({2000}, {1})


def test_an_entry_that_is_also_called_returns_buffers_that_it_shares():
    source = """
    func.func @main(%x: tensor<300xf32>, %n: index) -> (tensor<300xf32>, tensor<300xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %y = arith.addf %x, %x : tensor<300xf32>
      %m = memref.alloc() : memref<300xf32>
      bufferization.materialize_in_destination %y in writable %m
          : (tensor<300xf32>, memref<300xf32>) -> ()
      %p, %q = call @pair(%m, %n) : (memref<300xf32>, index) -> (memref<300xf32>, memref<300xf32>)
      %s = bufferization.to_tensor %p restrict : memref<300xf32> to tensor<300xf32>
      return %s, %y : tensor<300xf32>, tensor<300xf32>
    }
    func.func @pair(%m: memref<300xf32>, %n: index) -> (memref<300xf32>, memref<300xf32>) {
      return %m, %m : memref<300xf32>, memref<300xf32>
    }"""
    x = np.arange(300, dtype=np.float32)
    module = library.compile(source)
    np.testing.assert_array_equal(module.main(x, 1), [2 * x, 2 * x])
    np.testing.assert_array_equal(module.pair(x, 1), [x, x])


class MallocInfo(ctypes.Structure):
    _fields_ = (
        ("before", ctypes.c_size_t * 7),
        ("in_use", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


def test_a_failed_async_call_leaks_nothing():
    module = library.compile("""
    func.func @main(%n: i32) -> i32 {
      %c0 = arith.constant 0 : index
      %m = memref.alloc() : memref<1000xi32>
      memref.store %n, %m[%c0] : memref<1000xi32>
      %token, %value = async.execute -> !async.value<i32> {
        %own = memref.alloc() : memref<1000xi32>
        memref.copy %m, %own : memref<1000xi32> to memref<1000xi32>
        %v = memref.load %own[%c0] : memref<1000xi32>
        %q = arith.divsi %v, %n : i32
        memref.dealloc %own : memref<1000xi32>
        async.yield %q : i32
      }
      %after = async.execute [%token] {
        memref.dealloc %m : memref<1000xi32>
        async.yield
      }
      async.await %after : !async.token
      %r = async.await %value : !async.value<i32>
      return %r : i32
    }""")

    def bytes_in_use_after_failures():
        for _ in range(500):
            with pytest.raises(library.Error, match="division by zero"):
                module.main(0)
        gc.collect()
        return mallinfo().in_use

    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    before = bytes_in_use_after_failures()
    assert bytes_in_use_after_failures() - before < 500 * 16
    assert module.main(3) == 1


FREED = """
func.func private @drop(%m: memref<?xi32>) {
  memref.dealloc %m : memref<?xi32>
  return
}
func.func @main(%n: index, %c: i1) -> i32 {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %m = memref.alloc(%n) : memref<?xi32>
  %view = memref.subview %m[0] [1] [1] : memref<?xi32> to memref<1xi32, strided<[1]>>
  memref.store %one, %m[%c0] : memref<?xi32>
  scf.if %c {
    func.call @drop(%m) : (memref<?xi32>) -> ()
  }
  %other = memref.alloc(%n) : memref<?xi32>
  memref.store %one, %other[%c0] : memref<?xi32>
  USE
  return %v : i32
}"""


@pytest.mark.parametrize(
    ("use", "words"),
    [
        ("%v = memref.load %view[%c0] : memref<1xi32, strided<[1]>>", "memref.load uses"),
        (
            "memref.dealloc %m : memref<?xi32>\n%v = memref.load %other[%c0] : memref<?xi32>",
            "memref.dealloc frees",
        ),
    ],
)
def test_check_finds_freed_memory(use, words):
    source = FREED.replace("USE", use)
    assert call(source, 4, "false", flags=["--check"]) == 1
    report = kernwright("run", "-", "--check", "--in=4", "--in=true", input=source, status=1).stderr
    assert re.search(rf":17:\d+: error: {words} memory that was already freed", report)


def test_a_copy_between_overlapping_views_reads_first():
    source = """
    !v = memref<4xi32, strided<[2], offset: ?>>
    func.func private @copy(%from: !v, %to: !v) {
      memref.copy %from, %to : !v to !v
      return
    }
    func.func @main(%m: memref<12xi32>, %i: index, %j: index) {
      %from = memref.subview %m[%i] [4] [2] : memref<12xi32> to !v
      %to = memref.subview %m[%j] [4] [2] : memref<12xi32> to !v
      memref.copy %from, %to : !v to !v
      call @copy(%from, %to) : (!v, !v) -> ()
      return
    }"""
    got = call(source, np.arange(12, dtype=np.int32), 0, 2)
    assert got[::2].tolist() == [0, 0, 0, 2, 4, 10]


def test_buffers_with_one_owner_at_a_time_are_not_counted():
    source = """
    func.func private @set(%x: !big, %i: index, %v: f32) -> !big {
      %r = tensor.insert %v into %x[%i] : !big
      return %r : !big
    }"""
    body = """
    %t = func.call @reverse(%a) : (!big) -> !big
    %v = tensor.extract %a[%i] : !big
    %next = func.call @set(%t, %i, %v) : (!big, index, f32) -> !big"""
    source = PRELUDE + source + MAIN.format(before="", body=body)
    shown = kernwright("run", "-", "--emit", "buffers", input=source).stdout
    assert "memref.dealloc" in shown
    assert "kw_rt_retain" not in shown
