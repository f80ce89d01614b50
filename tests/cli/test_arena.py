"""Temporaries lie in one arena, and small tensors that loops carry are not on the heap."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import kernwright
import numpy as np
import pytest
from layered import chain, chain_by_numpy, weights_for

WIDTH = 64


def allocations(source):
    code = kernwright.emit(source, "llvm").decode()
    return len(re.findall(r"call [^\n]*@(?:kw_rt_alloc|_mlir_memref_to_llvm_alloc)\(", code))


@pytest.mark.parametrize("rows", [200, "?"])
def test_a_call_allocates_its_result_and_one_arena(rows):
    assert allocations(chain(rows, [WIDTH, 512, 512, 96, 512, WIDTH])) == 2


def test_the_plan_shows_places_that_are_reused_and_never_shared():
    plan = kernwright.emit(chain(100, [WIDTH] * 9), "plan").decode()
    total = int(re.search(r"arena of (\d+) bytes", plan)[1])
    places = [int(at) for at in re.findall(r"at (\d+), lines.*memref<100x64xf32>", plan)]
    size = 100 * WIDTH * 4
    assert len(places) == 7 and total == 2 * size
    assert all(abs(one - other) == size for one, other in itertools.pairwise(places))


def test_calls_of_different_sizes_from_several_threads():
    widths = [WIDTH, 200, 48, 200, WIDTH]
    function, weights = kernwright.compile(chain("?", widths)).main, weights_for(widths)

    def check(rows):
        x = np.random.default_rng(rows).standard_normal((rows, WIDTH), np.float32)
        want = chain_by_numpy(x, weights)
        for _ in range(5):
            np.testing.assert_allclose(function(x, *weights), want, atol=1e-4)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, [0, 1, 7, 300, 64, 1000, 2, 129]))


SIZED = """
func.func @main(%x: tensor<?xf32>, %n: index, %ok: i1) -> f32 {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : tensor<?xf32>
  %e = tensor.empty(%m) : tensor<?xf32>
  %a = linalg.exp ins(%x : tensor<?xf32>) outs(%e : tensor<?xf32>) -> tensor<?xf32>
  %first = tensor.extract %a[%c0] : tensor<?xf32>
  cf.assert %ok, "it is not ok"
  %big = tensor.empty(%n) : tensor<?xf32>
  %b = linalg.fill ins(%first : f32) outs(%big : tensor<?xf32>) -> tensor<?xf32>
  %c = tensor.insert %first into %b[%m] : tensor<?xf32>
  %r = tensor.extract %c[%c0] : tensor<?xf32>
  return %r : f32
}"""


@pytest.mark.parametrize(
    ("size", "ok", "line", "message"),
    [(-1, False, 8, "not ok"), (2**55, False, 8, "not ok"), (2**55, True, 9, "allocate")],
)
def test_an_impossible_size_fails_where_the_program_has_it(size, ok, line, message):
    function, x = kernwright.compile(SIZED).main, np.zeros(100, np.float32)
    assert "arena of" in kernwright.emit(SIZED, "plan").decode()
    assert function(x, 200, True) == 1
    with pytest.raises(kernwright.Error, match=f":{line}:.*{message}"):
        function(x, size, ok)


def resident_megabytes():
    with open("/proc/self/statm") as pages:
        return int(pages.read().split()[1]) * 4096 / 1e6


def test_a_failed_call_frees_its_arena():
    function, x = kernwright.compile(SIZED).main, np.zeros(1 << 20, np.float32)
    before = resident_megabytes()
    for _ in range(100):
        with pytest.raises(kernwright.Error, match="not ok"):
            function(x, 1 << 21, False)
    assert resident_megabytes() - before < 100


def test_a_size_from_the_data_is_not_read_early():
    source = SIZED.replace(
        "%big = tensor.empty(%n)",
        """%count = arith.fptosi %first : f32 to i64
           %k = arith.index_cast %count : i64 to index
           %big = tensor.empty(%k)""",
    )
    x = np.full(3, np.log(5000.5), np.float32)
    assert kernwright.compile(source).main(x, 0, True) == pytest.approx(5000.5)


SCAN = """
!S = tensor<{0}f32>
func.func @main(%x: !S, %n: index) -> (!S, !S) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:3 = scf.while (%i = %c0, %a = %x, %b = %x) : (index, !S, !S) -> (index, !S, !S) {{
    %more = arith.cmpi slt, %i, %n : index
    scf.condition(%more) %i, %a, %b : index, !S, !S
  }} do {{
  ^bb0(%i: index, %a: !S, %b: !S):
    %e = tensor.empty() : !S
    %sum = linalg.add ins(%a, %b : !S, !S) outs(%e : !S) -> !S
    %next = arith.addi %i, %c1 : index
    scf.yield %next, %sum, %a : index, !S, !S
  }}
  return %r#1, %r#2 : !S, !S
}}"""


@pytest.mark.parametrize("shape", [(), (1, 1), (5,), (20, 30)])
def test_a_loop_over_small_tensors_allocates_nothing_in_its_rounds(shape):
    source = SCAN.format("".join(f"{size}x" for size in shape))
    code = kernwright.emit(source, "llvm-dialect").decode()
    newer, older = kernwright.compile(source).main(np.ones(shape, np.float32), 10)
    assert (newer == 144).all() and (older == 89).all()
    body = re.search(r"llvm.func @main.*?\n  }", code, re.DOTALL)[0]
    rounds = body[body.index("llvm.br") : body.rindex("llvm.br")]
    assert "_alloc(" not in rounds


ROWS = """
!A = tensor<100x{0}xf32>
!R = tensor<1x{0}xf32>
func.func @main(%x: !A, %once: index) -> !A {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 99 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> !A {{
    %j = arith.addi %i, %c1 : index
    %row = tensor.extract_slice %a[%i, 0] [1, {0}] [1, 1] : !A to !R
    %b = scf.for %k = %c0 to %once step %c1 iter_args(%c = %a) -> !A {{
      %d = tensor.insert_slice %row into %c[%j, 0] [1, {0}] [1, 1] : !R into !A
      scf.yield %d : !A
    }}
    scf.yield %b : !A
  }}
  return %r : !A
}}"""


@pytest.mark.parametrize("width", [1, 40])
def test_a_slice_in_use_does_not_make_a_loop_copy_the_whole_tensor(width):
    source = ROWS.format(width)
    code = kernwright.emit(source, "buffers").decode()
    assert len(re.findall(rf"memref\.alloca?\(.*memref<100x{width}xf32>", code)) == 1
    x = np.arange(100 * width, dtype=np.float32).reshape(100, width)
    np.testing.assert_array_equal(kernwright.compile(source).main(x, 1), np.tile(x[0], (100, 1)))


def test_a_stopped_call_frees_its_arena():
    widths = [512] * 9
    function = kernwright.compile(chain("?", widths), timeout=0.002).main
    x, weights = np.ones((4000, 512), np.float32), weights_for(widths)
    before = resident_megabytes()
    for _ in range(100):
        with pytest.raises(kernwright.Error, match="time"):
            function(x, *weights)
    assert resident_megabytes() - before < 64
