"""Kernels that the source writes itself, on a Vulkan device."""

import re

import kernwright as kw
import numpy as np
import pytest
from conftest import INPUTS, kernwright, run
from kernwright.errors import FaultError, LimitError, UnsupportedError
from vulkan_checks import (  # noqa: F401
    launching,
    needs,
    on_device,
    random_array,
    spirv_of,
    validated,
)


def test_a_scalar_argument():
    done = kernwright("run", INPUTS / "vk_scalar_arg.mlir", "--device", "vulkan")
    assert (done.stdout, done.stderr) == ("6.000000e+00\n", "")


@pytest.mark.parametrize(
    ("element", "dtype", "value"),
    [
        ("i1", "?", True),
        ("i8", "i1", -5),
        ("i16", "i2", -300),
        ("i64", "i8", -(3 << 40) - 1),
        ("index", "i8", -7),
        ("f16", "f2", 1.5),
        ("f64", "f8", 0.1),
    ],
)
@needs("element")
def test_scalars_and_elements_of_each_type(element, dtype, value):
    array = f"memref<5x{element}>"
    source = launching(f"%x: {element}, %m: {array}", f"memref.store %x, %m[%t] : {array}")
    out = np.zeros(5, dtype)
    on_device(source).f(value, out)
    assert out.tolist() == [value] * 4 + [0]


@needs("f64")
def test_more_scalars_than_push_constants_hold():
    parameters = ", ".join(f"%x{i}: f64" for i in range(40))
    stores = "\n".join(f"affine.store %x{i}, %m[{i}] : memref<40xf64>" for i in range(40))
    out = np.zeros(40)
    on_device(launching(f"%m: memref<40xf64>, {parameters}", stores, threads="%c1")).f(
        out, *map(float, range(40))
    )
    assert out.tolist() == list(range(40))


SIZED = """module attributes {gpu.container_module} {
  gpu.module @k {
    func.func @flat(%b: index, %size: index, %t: index) -> index {
      %0 = arith.muli %b, %size : index
      %1 = arith.addi %0, %t : index
      return %1 : index
    }
    gpu.func @mark(%m: memref<?xindex>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>} {
      %b = gpu.block_id x
      %size = gpu.block_dim x
      %t = gpu.thread_id x
      %i = func.call @flat(%b, %size, %t) : (index, index, index) -> index
      memref.store %size, %m[%i] : memref<?xindex>
      gpu.return
    }
  }
  func.func @f(%m: memref<?xindex>, %groups: index, %threads: index) {
    %c1 = arith.constant 1 : index
    gpu.launch_func @k::@mark blocks in (%groups, %c1, %c1) threads in (%threads, %c1, %c1)
        args(%m : memref<?xindex>)
    return
  }
}"""


@needs("index")
def test_the_launch_decides_the_workgroup_size():
    mark = on_device(SIZED).f
    for groups, threads in ((2, 3), (1, 7), (0, 4), (2, 3)):
        out = np.zeros(8, "i8")
        mark(out, groups, threads)
        assert out.tolist() == [threads] * (groups * threads) + [0] * (8 - groups * threads)


@needs("index")
def test_a_launch_past_the_limits_is_refused_and_the_next_one_runs():
    mark, out = on_device(SIZED).f, np.zeros(8, "i8")
    with pytest.raises(LimitError, match=r":8:5: .* needs 100000 threads along x, but .* allows"):
        mark(out, 1, 100_000)
    with pytest.raises(LimitError, match="needs 8589934592 workgroups along x"):
        mark(out, 1 << 33, 1)
    mark(out, 4, 2)
    assert out.tolist() == [2] * 8


@pytest.mark.parametrize("declared", ["attribution", "allocation"])
def test_workgroup_memory(declared):
    shared = "memref<2x2xf32, #gpu.address_space<workgroup>>"
    body = f"""{f"%w = memref.alloc() : {shared}" if declared == "allocation" else ""}
        %flat = memref.collapse_shape %w [[0, 1]] : {shared} into {shared.replace("2x2", "4")}
        %v = memref.load %m[%t] : memref<4xf32>
        memref.store %v, %flat[%t] : {shared.replace("2x2", "4")}
        gpu.barrier
        %i = arith.andi %t, %c1 : index
        %j = arith.shrui %t, %c1 : index
        %r = memref.load %w[%i, %j] : {shared}
        memref.store %r, %m[%t] : memref<4xf32>"""
    memory = f"workgroup(%w : {shared})" if declared == "attribution" else ""
    x = np.arange(4, dtype="f4")
    on_device(launching("%m: memref<4xf32>", body, memory=memory)).f(x)
    assert x.tolist() == [0, 2, 1, 3]


def test_too_much_workgroup_memory_is_refused():
    shared = "memref<1000000xf32, #gpu.address_space<workgroup>>"
    body = f"""%x = memref.load %w[%t] : {shared}
               memref.store %x, %m[%t] : memref<4xf32>"""
    with pytest.raises(LimitError, match="needs 4000000 bytes of workgroup memory"):
        on_device(launching("%m: memref<4xf32>", body, memory=f"workgroup(%w : {shared})")).f(
            random_array(4)
        )


def test_views_inside_and_outside_a_kernel():
    array, row = (
        "memref<?x?xf32, strided<[?, ?], offset: ?>>",
        "memref<4xf32, strided<[?], offset: ?>>",
    )
    body = f"""%row = memref.subview %m[%b, 1] [1, 4] [1, 1] : {array} to {row}
               %v = memref.load %row[%t] : {row}
               %n = arith.negf %v : f32
               memref.store %n, %row[%t] : {row}"""
    x = random_array((9, 20))
    want = x.copy()
    want[7:2:-2, 3::3][:, 1:5] *= -1
    on_device(launching(f"%m: {array}", body, groups="%c3")).f(x[7:2:-2, 3::3])
    np.testing.assert_array_equal(x, want)


@pytest.mark.parametrize("element", ["i32", "f32"])
def test_atomics(element):
    body = f"""%old = memref.atomic_rmw add{element[0]} %x, %m[%c0]
                   : ({element}, memref<1x{element}>) -> {element}"""
    total = np.ones(1, element[0] + "4")
    source = launching(f"%x: {element}, %m: memref<1x{element}>", body, groups="%c3")
    on_device(source).f(total[0] * 2, total)
    assert total[0] == 25
    # Newer validators reject an order that names no memory, as MLIR gives its atomics.
    assert b"AcquireRelease" not in kw.emit(source, "spirv", device="vulkan")


def test_reductions_across_a_workgroup():
    body = """%v = memref.load %m[%t] : memref<4xf32>
              %sum = gpu.all_reduce add %v uniform {} : (f32) -> f32
              %least = gpu.all_reduce %v uniform {
              ^bb(%p: f32, %q: f32):
                %0 = arith.minimumf %p, %q : f32
                gpu.yield %0 : f32
              } : (f32) -> f32
              %r = arith.mulf %sum, %least : f32
              memref.store %r, %m[%t] : memref<4xf32>"""
    x = np.array([5, 2, 3, 4], "f4")
    on_device(launching("%m: memref<4xf32>", body)).f(x)
    assert x.tolist() == [28] * 4


def test_a_loop_of_no_rounds_gives_what_it_started_with():
    body = """%start = vector.load %m[%c0] : memref<2xf32>, vector<2xf32>
              %end = scf.for %i = %c0 to %n step %c1 iter_args(%v = %start) -> vector<2xf32> {
                %next = arith.addf %v, %v : vector<2xf32>
                scf.yield %next : vector<2xf32>
              }
              vector.store %end, %m[%c0] : memref<2xf32>, vector<2xf32>"""
    double, x = (
        on_device(launching("%m: memref<2xf32>, %n: index", body, threads="%c1")).f,
        np.array([1, 3], "f4"),
    )
    for rounds in (0, 2, -1):
        double(x, rounds)
    assert x.tolist() == [4, 12]


@needs("i64")
def test_an_unsigned_loop():
    body = """%end = scf.for unsigned %i = %low to %high step %step
                  iter_args(%v = %low) -> i32 : i32 {
                %next = arith.subi %v, %low : i32
                scf.yield %next : i32
              }
              memref.store %end, %m[%c0] : memref<1xi32>"""
    source = launching("%m: memref<1xi32>, %low: i32, %high: i32, %step: i32", body, threads="%c1")
    out = np.zeros(1, "i4")
    on_device(source).f(out, 5, -(1 << 30), 1 << 30)
    assert out.tolist() == [-10]


@needs("index")
def test_a_barrier_shows_what_others_wrote_to_an_array():
    body = """%i = arith.subi %c3, %t : index
              memref.store %t, %m[%t] : memref<4xindex>
              gpu.barrier
              %v = memref.load %m[%i] : memref<4xindex>
              memref.store %v, %r[%t] : memref<4xindex>"""
    source, out = launching("%m: memref<4xindex>, %r: memref<4xindex>", body), np.zeros(4, "i8")
    on_device(source).f(out.copy(), out)
    assert out.tolist() == [3, 2, 1, 0]
    listing = run("spirv-dis", "-", input=spirv_of(source)[0], text=False).stdout
    assert re.search(rb"Decorate \S+ Coherent", listing)


def test_subgroup_operations():
    body = """%v = memref.load %m[%t] : memref<4xi32>
              %one = arith.constant 1 : i32
              %width = arith.constant 4 : i32
              %partner, %valid = gpu.shuffle xor %v, %one, %width : i32
              %sum = gpu.subgroup_reduce add %v : (i32) -> i32
              %r = arith.addi %partner, %sum : i32
              memref.store %r, %m[%t] : memref<4xi32>"""
    x = np.arange(4, dtype="i4")
    on_device(launching("%m: memref<4xi32>", body)).f(x)
    assert x.tolist() == [7, 6, 9, 8]
    with pytest.raises(FaultError, match=r"subgroups is \d+, but must be 256"):
        on_device(launching("%m: memref<4xi32>", body.replace("4 : i32", "256 : i32"))).f(x)


def test_a_cluster_must_fit_in_a_subgroup():
    body = """%v = memref.load %m[%t] : memref<4xi32>
              %sum = gpu.subgroup_reduce add %v cluster(size = 256) : (i32) -> i32
              memref.store %sum, %m[%t] : memref<4xi32>"""
    with pytest.raises((FaultError, UnsupportedError), match=r"must be 256|Clustered, which"):
        on_device(launching("%m: memref<4xi32>", body)).f(np.zeros(4, "i4"))


def test_arrays_that_may_be_one_are_aliased():
    body = """%v = memref.load %m[%t] : memref<4xi32>
              memref.store %v, %r[%t] : memref<4xi32>"""
    (kernel,) = spirv_of(launching("%m: memref<4xi32>, %r: memref<4xi32>", body))
    assert run("spirv-dis", "-", input=kernel, text=False).stdout.count(b" Aliased") >= 2


def test_vectors_and_private_memory():
    body = """%v = vector.load %m[%c1] : memref<6xi32>, vector<4xi32>
              %w = vector.shuffle %v, %v [3, 0, 5] : vector<4xi32>, vector<4xi32>
              %own = memref.alloca() : memref<3xi32>
              vector.store %w, %own[%c0] : memref<3xi32>, vector<3xi32>
              scf.for %i = %c0 to %c3 step %c1 {
                %e = memref.load %own[%i] : memref<3xi32>
                memref.store %e, %m[%i] : memref<6xi32>
              }"""
    x = np.arange(6, dtype="i4")
    on_device(launching("%m: memref<6xi32>", body, threads="%c1")).f(x)
    assert x.tolist() == [4, 1, 2, 3, 4, 5]


def test_device_memory_and_tokens():
    source = """func.func @f(%m: memref<4xf32>, %x: f32) {
      %c1 = arith.constant 1 : index
      %t0 = gpu.wait async
      %d, %t1 = gpu.alloc async [%t0] () : memref<4xf32>
      %t2 = gpu.memset async [%t1] %d, %x : memref<4xf32>, f32
      %t3 = gpu.launch async [%t2] blocks(%b, %b1, %b2) in (%g = %c1, %g1 = %c1, %g2 = %c1)
                                   threads(%t, %u, %v) in (%s = %c1, %s1 = %c1, %s2 = %c1) {
        %y = arith.negf %x : f32
        memref.store %y, %d[%c1] : memref<4xf32>
        gpu.terminator
      }
      %t4 = gpu.memcpy async [%t3] %m, %d : memref<4xf32>, memref<4xf32>
      %t5 = gpu.dealloc async [%t4] %d : memref<4xf32>
      gpu.wait [%t5]
      return
    }"""
    out = np.zeros(4, "f4")
    on_device(source).f(out, 2.0)
    assert out.tolist() == [2, -2, 2, 2]


@needs("index")
def test_checks_inside_a_kernel():
    body = """%ok = arith.cmpi ne, %i, %c3 : index
              cf.assert %ok, "three is unlucky"
              memref.store %i, %m[%i] : memref<5xindex>"""
    store, out = (
        on_device(launching("%i: index, %m: memref<5xindex>", body), check=True).f,
        np.zeros(5, "i8"),
    )
    with pytest.raises(FaultError, match=r":9:.*three is unlucky"):
        store(3, out)
    with pytest.raises(FaultError, match=r":10:.*index 1000000 is out of bounds .* of size 5"):
        store(1_000_000, out)
    store(4, out)
    assert out.tolist() == [0, 0, 0, 0, 4]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('gpu.printf "%d", %x : i32', "gpu.printf is not supported"),
        (
            """%y = arith.trunci %x : i32 to i5
               %z = arith.muli %y, %y : i5
               %w = arith.extsi %z : i5 to i32""",
            "cannot compute on i5",
        ),
        (
            """%n = arith.index_cast %x : i32 to index
               %a = memref.alloca(%n) : memref<?xi32>
               %w = memref.load %a[%t] : memref<?xi32>""",
            "cannot allocate a memref<\\?xi32>",
        ),
    ],
)
def test_what_no_kernel_can_hold_is_named(body, message):
    body += "\nmemref.store %w, %m[%t] : memref<4xi32>" * ("%w" in body)
    with pytest.raises(UnsupportedError, match=f":[89]:.*{message}"):
        kw.compile(launching("%x: i32, %m: memref<4xi32>", body), device="vulkan")
