"""What one thread of a Vulkan kernel may do: fail a check, loop, branch, and meet its subgroup."""

import kernwright as kw
import numpy as np
import pytest
from conftest import INPUTS
from kernwright.errors import FaultError
from vulkan_checks import launching, needs, on_device, validated  # noqa: F401


@pytest.mark.parametrize("unchecked", [False, True])
def test_a_failed_assertion_stops_the_load_that_it_guards(unchecked):
    gather = on_device(INPUTS / "vk_assert_then_load.mlir", unchecked=unchecked).f
    table, indexes = np.arange(16, dtype="f4"), np.arange(256, dtype="i4") % 16
    with pytest.raises(FaultError, match=r":9:.*index must be smaller"):
        gather(table, indexes + 100_000_000)
    np.testing.assert_array_equal(gather(table, indexes), indexes)


@pytest.mark.parametrize(
    "write",
    [
        "memref.store %x, %m[%t] : memref<4xi32>",
        "%old = memref.atomic_rmw addi %x, %m[%t] : (i32, memref<4xi32>) -> i32",
    ],
)
def test_a_stopped_thread_writes_nothing_and_still_meets_barriers(write):
    body = f"""%ok = arith.cmpi ult, %t, %n : index
               cf.assert %ok, "too few"
               gpu.barrier
               {write}"""
    kept = kw.to_device(np.zeros(4, "i4"))
    with pytest.raises(FaultError, match=r":9:.*too few"):
        on_device(launching("%m: memref<4xi32>, %x: i32, %n: index", body)).f(kept, 7, 2)
    assert np.asarray(kept)[2:].tolist() == [0, 0]


@pytest.mark.parametrize("index", [2**32 + 1, -(2**40), 2**31])
@needs("i64")
def test_an_index_is_checked_in_all_its_bits(index):
    body = """%i = memref.load %where[%c0] : memref<1xindex>
              memref.store %x, %m[%i] : memref<4xf32>"""
    store = on_device(
        launching("%m: memref<4xf32>, %where: memref<1xindex>, %x: f32", body), check=True
    ).f
    with pytest.raises(FaultError, match=f":9:.*index {index} is out of bounds"):
        store(np.zeros(4, "f4"), np.array([index]), 1.0)


@needs("index")
def test_an_index_argument_of_64_bits():
    source = launching(
        "%m: memref<4xindex>, %x: index", "memref.store %x, %m[%t] : memref<4xindex>"
    )
    out = np.zeros(4, "i8")
    on_device(source).f(out, -(3 << 40))
    assert out.tolist() == [-(3 << 40)] * 4


def test_the_usual_numbering_of_threads_needs_no_64_bits():
    body = """%first = arith.muli %b, %s : index
              %i = arith.addi %first, %t : index
              %inside = arith.cmpi slt, %i, %n : index
              scf.if %inside { memref.store %x, %m[%i] : memref<?xf32> }"""
    for threads in ("%c4", "%n"):
        source = launching("%m: memref<?xf32>, %x: f32, %n: index", body, "%n", threads)
        assert b"i64" not in kw.emit(source, "spirv", device="vulkan")


@needs("i64")
def test_a_loop_whose_last_step_would_wrap():
    body = """%end = scf.for %i = %low to %high step %step iter_args(%last = %low) -> i32 : i32 {
                scf.yield %i : i32
              }
              memref.store %end, %m[%t] : memref<4xi32>"""
    source, out = (
        launching("%m: memref<4xi32>, %low: i32, %high: i32, %step: i32", body),
        np.zeros(4, "i4"),
    )
    on_device(source).f(out, -(2**31) + 5, 2**31 - 1, 2**30)
    assert out.tolist() == [2**30 + 5] * 4


@needs("index")
def test_switches_and_nested_control_flow():
    body = """%sum, %count = scf.while (%total = %c0, %i = %c0) : (index, index) -> (index, index) {
                %term = scf.index_switch %i -> index
                case 0 { scf.yield %c4 : index }
                case 2 { memref.store %i, %m[%t] : memref<4xindex>
                         scf.yield %c3 : index }
                default { scf.yield %c1 : index }
                %next = arith.addi %total, %term : index
                %more = arith.cmpi ult, %i, %t : index
                scf.condition(%more) %next, %i : index, index
              } do {
              ^bb0(%total: index, %i: index):
                %more = scf.for %j = %c0 to %i step %c1 iter_args(%v = %total) -> index {
                  %w = arith.addi %v, %c1 : index
                  scf.yield %w : index
                }
                %next = arith.addi %i, %c1 : index
                scf.yield %more, %next : index, index
              }
              memref.store %sum, %m[%t] : memref<4xindex>"""
    out = np.zeros(4, "i8")
    on_device(launching("%m: memref<4xindex>", body)).f(out)
    assert out.tolist() == [4, 5, 9, 12]


def test_the_lane_alone_declares_its_capability():
    lanes = on_device(INPUTS / "vk_lane_id.mlir").f(np.zeros(64, "f4"))
    assert lanes[:4].tolist() == [0, 1, 2, 3]


def test_no_lane_past_the_width_is_valid():
    assert not on_device(INPUTS / "vk_shuffle_valid.mlir").f(np.zeros(64, "f4")).any()


@pytest.mark.parametrize(
    ("exchange", "want"),
    [
        ("gpu.shuffle down %v, %one, %three", [11, 12, 1, 1]),
        ("gpu.shuffle up %v, %one, %three", [1, 10, 11, 1]),
        ("gpu.shuffle xor %v, %one, %three", [11, 10, 1, 1]),
        ("gpu.shuffle idx %v, %one, %three", [11, 11, 11, 1]),
        ("gpu.rotate %v, 1, 4", [11, 12, 13, 10]),
    ],
)
def test_shuffles_narrower_than_the_subgroup(exchange, want):
    body = f"""%v = memref.load %m[%t] : memref<4xi32>
               %one = arith.constant 1 : i32
               %three = arith.constant 3 : i32
               %other, %valid = {exchange} : i32
               %r = arith.select %valid, %other, %one : i32
               memref.store %r, %m[%t] : memref<4xi32>"""
    x = np.arange(10, 14, dtype="i4")
    on_device(launching("%m: memref<4xi32>", body)).f(x)
    assert x.tolist() == want


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
@pytest.mark.parametrize("across", ["subgroup", "vector"])
@needs("element")
def test_extrema_keep_nans_and_order_zeros(element, across):
    rows, results = f"memref<3x4x{element}>", f"memref<3x4x{element}>"
    body = f"""%v = memref.load %m[%b, %t] : {rows}
               %all = vector.load %m[%b, %c0] : {rows}, vector<4x{element}>"""
    for i, kind in enumerate(["maximumf", "minimumf", "maxnumf", "minnumf"]):
        reduction = {
            "subgroup": f"gpu.subgroup_reduce {kind} %v : ({element}) -> {element}",
            "vector": f"vector.reduction <{kind}>, %all : vector<4x{element}> into {element}",
        }[across]
        body += f"""%r{i} = {reduction}
                    %at{i} = arith.constant {i} : index
                    memref.store %r{i}, %r[%b, %at{i}] : {results} """
    x = np.array(
        [[1, np.nan, -2, 3], [-0.0, 0, -0.0, 0], [-np.inf, -5, -1, -7]], f"f{int(element[1:]) // 8}"
    )
    out = np.zeros_like(x)
    on_device(launching(f"%m: {rows}, %r: {results}", body, groups="%c3")).f(x, out)
    assert str(out.tolist()) == str(
        [[np.nan, np.nan, 3.0, -2.0], [0.0, -0.0] * 2, [-1.0, -np.inf] * 2]
    )


def test_a_loop_too_long_for_the_software_device_still_runs():
    source = """func.func @f(%x: tensor<?x?xi32>, %sums: tensor<?xi32>) -> tensor<?xi32> {
      %r = linalg.reduce { arith.addi } ins(%x : tensor<?x?xi32>) outs(%sums : tensor<?xi32>)
           dimensions = [1]
      return %r : tensor<?xi32>
    }"""
    add_up = on_device(source, plain_loops=True).f
    for length in (10, 70_000):
        assert add_up(np.ones((2, length), "i4"), np.zeros(2, "i4")).tolist() == [length] * 2


def test_complex_numbers_and_vectors_as_arguments_and_in_loops():
    source = """func.func @f(%m: memref<4xcomplex<f32>>, %re: f32, %im: f32) {
      %z = complex.create %re, %im : complex<f32>
      %turned = complex.mul %z, %z : complex<f32>
      %both = vector.from_elements %re, %im : vector<2xf32>
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      scf.forall (%t) in (4) {
        %one = complex.constant [1.0 : f32, 0.0 : f32] : complex<f32>
        %power = scf.for %i = %c0 to %t step %c1 iter_args(%p = %one) -> complex<f32> {
          %next = complex.mul %p, %turned : complex<f32>
          scf.yield %next : complex<f32>
        }
        %which = arith.andi %t, %c1 : index
        %lane = vector.extract %both[%which] : f32 from vector<2xf32>
        %shift = complex.create %lane, %re : complex<f32>
        %sum = complex.add %power, %shift : complex<f32>
        memref.store %sum, %m[%t] : memref<4xcomplex<f32>>
      }
      return
    }"""
    out = np.zeros(4, "c8")
    on_device(source).f(out, 1.0, 2.0)
    assert out.tolist() == [(-3 + 4j) ** t + 1 + t % 2 + 1j for t in range(4)]


def test_threads_past_the_last_row_divide_by_nothing():
    source = """func.func @f(%x: tensor<3x5xi32>, %k: tensor<3xi32>) -> tensor<3xi32> {
      %zeros = arith.constant dense<0> : tensor<3xi32>
      %sums = linalg.reduce { arith.addi } ins(%x : tensor<3x5xi32>) outs(%zeros : tensor<3xi32>)
              dimensions = [1]
      %r = arith.divsi %k, %sums : tensor<3xi32>
      return %r : tensor<3xi32>
    }"""
    assert on_device(source).f(np.ones((3, 5), "i4"), np.full(3, 20, "i4")).tolist() == [4] * 3


@pytest.mark.parametrize(
    ("lines", "want"),
    [
        ("%r = gpu.subgroup_reduce xor %v : (i32) -> i32", [3 ^ -5 ^ 6 ^ 100] * 4),
        (
            """%square = arith.muli %v, %v overflow<nsw> : i32
               %seven = arith.constant 7 : i32
               %r = arith.divui %square, %seven : i32""",
            [1, 3, 5, 1428],
        ),
        ("%r = gpu.subgroup_reduce or %v : (i32) -> i32", [-1] * 4),
        (
            """%old = memref.atomic_rmw muli %v, %m[%t] : (i32, memref<4xi32>) -> i32
               %r = memref.atomic_rmw assign %old, %m[%t] : (i32, memref<4xi32>) -> i32""",
            [9, 25, 36, 10000],
        ),
        (
            """%w = vector.broadcast %v : i32 to vector<1xi32>
               %k = arith.constant dense<4> : vector<1xi32>
               %rest = arith.remsi %w, %k : vector<1xi32>
               %r = vector.extract %rest[0] : i32 from vector<1xi32>""",
            [3, -1, 2, 0],
        ),
    ],
)
def test_what_mlir_cannot_convert(lines, want):
    body = f"""%v = memref.load %m[%t] : memref<4xi32>
               {lines}
               memref.store %r, %m[%t] : memref<4xi32>"""
    x = np.array([3, -5, 6, 100], "i4")
    on_device(launching("%m: memref<4xi32>", body)).f(x)
    assert x.tolist() == want


def test_an_atomic_exchange_with_zero_is_not_folded_away():
    source = """func.func @main(%m: memref<64xi32>, %old: memref<64xi32>) {
      %zero = arith.constant 0 : i32
      scf.forall (%i) in (64) {
        %x = memref.atomic_rmw assign %zero, %m[%i] : (i32, memref<64xi32>) -> i32
        memref.store %x, %old[%i] : memref<64xi32>
      }
      return
    }"""
    assert b"spirv.AtomicCompareExchange" in kw.emit(source, "spirv", device="vulkan")
    assert kw.verify(source, device="vulkan", calls=2).agrees
