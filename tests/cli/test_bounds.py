"""Each kind of access and view, just inside its array and just outside. What is inside comes from
the operation's documentation."""

import kernwright
import numpy as np
import pytest
from conftest import ROOT
from conftest import kernwright as command
from kernwright.errors import FaultError

HUGE = 2**63 - 1
FOR_HASWELL = ["--emit=optimized", "-mtriple=x86_64-linux-gnu", "-mcpu=haswell"]

# %v has 8 elements and %m is 4x6, as do the tensors %t and %u. Bit k of %j is lane k of %bits.
HEAD = """func.func @f(%v: !v, %m: !m, %t: !t, %u: !u, %i: index, %j: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %x = arith.constant 1.0 : f32
  %xs = arith.constant dense<1.0> : vector<4xf32>
  %j4 = arith.index_cast %j : index to i4
  %j1 = vector.broadcast %j4 : i4 to vector<1xi4>
  %bits = vector.bitcast %j1 : vector<1xi4> to vector<4xi1>
"""
ALIASES = {
    "!v": "memref<?xf32>",
    "!m": "memref<?x?xf32>",
    "!t": "tensor<?xf32>",
    "!u": "tensor<?x?xf32>",
    "!s": "memref<?xf32, strided<[?], offset: ?>>",
    "!S": "memref<?x?xf32, strided<[?, ?], offset: ?>>",
    "!4": "vector<4xf32>",
    "!b": "vector<4xi1>",
}
SPREAD = "%at = arith.constant dense<[0, 2, -1, 5]> : vector<4xi32>\n"
BOX = "%box = vector.create_mask %j : !b\n"
SHAPE = "%shape = tensor.from_elements %i, %j : tensor<2xindex>\n"
FLAT = (
    "%r = memref.reinterpret_cast %v to offset: [%i], sizes: [16], strides: [1] : !v to "
    "memref<16xf32, strided<[1], offset: ?>>\n"
)
PACKED = "%p = tensor.empty(%i) : tensor<?x3xf32>\n"

# The last line of each is what fails. Then come values of (%i, %j) that are fine, and that are not.
CASES = {
    "load": ("memref.load %m[%i, %j] : !m", [(3, 5), (0, 0)], [(4, 0), (0, 6), (-1, 6), (1, -1)]),
    "store": ("memref.store %x, %v[%i] : !v", [7], [8, -1, HUGE, 2**62]),
    "atomic": ("memref.atomic_rmw addf %x, %v[%i] : (f32, !v) -> f32", [7], [8]),
    "affine": ("affine.store %x, %v[symbol(%i) floordiv 2 - 1] : !v", [2, 17], [1, 18]),
    "affine vector": ("affine.vector_store %xs, %v[symbol(%i) + 1] : !v, !4", [-1, 3], [-2, 4]),
    "extract": ("tensor.extract %u[%i, %j] : !u", [(3, 5)], [(3, 6)]),
    "insert": ("tensor.insert %x into %t[%i] : !t", [7], [8]),
    "dim": ("memref.dim %m, %i : !m", [1], [2, -1]),
    "vector": ("vector.load %m[%i, %j] : !m, vector<2x4xf32>", [(2, 2)], [(3, 0), (0, 3)]),
    "masked": (
        "vector.maskedstore %v[%i], %bits, %xs : !v, !b, !4",
        [(4, 15), (6, 3), (-2, 12), (100, 0)],
        [(5, 15), (6, 4), (-2, 2), (HUGE, 2)],
    ),
    "box mask": (
        BOX + "vector.maskedload %v[%i], %box, %xs : !v, !b, !4 into !4",
        [(6, 2), (4, 100), (100, 0), (100, -3)],
        [(6, 3), (-1, 1), (5, 100)],
    ),
    "compress": (
        "vector.compressstore %v[%i], %bits, %xs : !v, !b, !4",
        [(6, 9), (9, 0)],
        [(6, 11), (-1, 8)],
    ),
    "expand": ("vector.expandload %v[%i], %bits, %xs : !v, !b, !4 into !4", [(7, 8)], [(7, 12)]),
    "gather": (
        SPREAD + "vector.gather %v[%i][%at], %bits, %xs : !v, vector<4xi32>, !b, !4 into !4",
        [(1, 15), (2, 15), (0, 11), (5, 7), (50, 0)],
        [(0, 15), (3, 8)],
    ),
    "scatter": (
        SPREAD + "vector.scatter %m[%i, %c0][%at], %bits, %xs : !m, vector<4xi32>, !b, !4",
        [(3, 11), (4, 0)],
        [(4, 1), (0, 4)],
    ),
    "padded transfer": (
        "vector.transfer_write %xs, %m[%i, %j] : !4, !m",
        [(3, 5), (3, 100)],
        [(4, 0), (-1, 0)],
    ),
    "claimed transfer": (
        "vector.transfer_read %u[%i, %j], %x {in_bounds = [true], "
        "permutation_map = affine_map<(a, b) -> (a)>} : !u, !4",
        [(0, 5)],
        [(1, 0), (0, 6)],
    ),
    "masked transfer": (
        "vector.transfer_write %xs, %v[%i], %bits {in_bounds = [true]} : !4, !v",
        [(6, 3)],
        [(6, 5)],
    ),
    "transfer under a mask": (
        BOX + "vector.mask %box { vector.transfer_write %xs, %v[%i] {in_bounds = [true]} "
        ": !4, !v } : !b",
        [(6, 2)],
        [(6, 3)],
    ),
    "transfer with a mask of rows": (
        "%rows = vector.broadcast %bits : !b to vector<2x4xi1>\n"
        "%all = arith.constant dense<1.0> : vector<2x4xf32>\n"
        "vector.transfer_write %all, %m[%i, %i], %rows {in_bounds = [true, true]} "
        ": vector<2x4xf32>, !m",
        [(2, 15), (3, 0)],
        [(3, 1)],
    ),
    "subview": (
        "memref.subview %v[%i][%j][%c1] : !v to !s",
        [(0, 8), (8, 0), (5, 3)],
        [(5, 4), (-1, 2), (0, -1), (2, HUGE)],
    ),
    "strided slice": (
        "tensor.extract_slice %t[%i][5][%j] : !t to tensor<5xf32>",
        [(3, 1), (4, -1), (7, 0)],
        [(0, 2), (3, -1), (0, 2**62)],
    ),
    "inserted slice": (
        "%e = tensor.empty(%j) : !t\ntensor.insert_slice %e into %t[%i][%j][1] : !t into !t",
        [(5, 3)],
        [(6, 3)],
    ),
    "reinterpreted element": (
        FLAT + "memref.store %x, %r[%j] : memref<16xf32, strided<[1], offset: ?>>",
        [(0, 7), (5, 2), (-3, 3)],
        [(0, 8), (5, 3), (-3, 2)],
    ),
    "reinterpreted slice": (
        FLAT
        + "%s = memref.subview %r[0][%j][%c1] : memref<16xf32, strided<[1], offset: ?>> to !s\n"
        "linalg.fill ins(%x : f32) outs(%s : !s)",
        [(0, 8), (6, 2), (20, 0)],
        [(0, 9), (-1, 2)],
    ),
    "view": (
        "%raw = memref.alloca() : memref<32xi8>\nmemref.view %raw[%i][%j] : memref<32xi8> to !v",
        [(0, 8), (28, 1)],
        [(4, 8), (-4, 1), (0, 2**62), (0, -1)],
    ),
    "reshape": (
        SHAPE + "tensor.reshape %t(%shape) : (!t, tensor<2xindex>) -> !u",
        [(2, 4)],
        [(3, 3), (-2, -4), (2**61 + 1, 8)],
    ),
    "expand_shape": (
        "memref.expand_shape %v [[0, 1]] output_shape [%i, %j] : !v into !m",
        [(2, 4)],
        [(3, 3), (-2, -4), (2**61 + 1, 8)],
    ),
    "collapse_shape": (
        "%s = memref.subview %m[%c0, 0][%i, %j][%c1, %c1] : !m to !S\n"
        "memref.collapse_shape %s [[0, 1]] : !S into !s",
        [(4, 6), (1, 3), (3, 1), (0, 2)],
        [(2, 3)],
    ),
    "cast": (
        "%s = memref.subview %v[%i][%c1][%j] : !v to !s\nmemref.cast %s : !s to !v",
        [(0, 1), (0, 5)],
        [(1, 1)],
    ),
    "pad": (
        "tensor.pad %t low[%i] high[%j] { ^bb0(%k: index): tensor.yield %x : f32 } "
        ": !t to tensor<10xf32>",
        [(2, 0)],
        [(2, 1), (3, -1), (HUGE, HUGE)],
    ),
    "concat": (
        "%e = tensor.empty(%i) : !t\ntensor.concat dim(0) %t, %e : (!t, !t) -> tensor<9xf32>",
        [1],
        [0, 2],
    ),
    "pack": (
        PACKED + "linalg.pack %t padding_value(%x : f32) inner_dims_pos = [0] inner_tiles = [3] "
        "into %p : !t -> tensor<?x3xf32>",
        [3],
        [2, 4],
    ),
    "unpack": (
        PACKED + "linalg.unpack %p inner_dims_pos = [0] inner_tiles = [3] into %t "
        ": tensor<?x3xf32> -> !t",
        [3],
        [2],
    ),
    "tensor.gather": (
        "%at = tensor.from_elements %i, %j : tensor<2x1xindex>\n"
        "tensor.gather %t[%at] gather_dims([0]) : (!t, tensor<2x1xindex>) -> tensor<2xf32>",
        [(0, 7)],
        [(0, 8), (-1, 0)],
    ),
    "tensor.scatter": (
        "%at = tensor.from_elements %i, %j : tensor<2x1xindex>\n"
        "%e = tensor.splat %x : tensor<2xf32>\n"
        "tensor.scatter %e into %t[%at] scatter_dims([0]) unique "
        ": (tensor<2xf32>, !t, tensor<2x1xindex>) -> !t",
        [(0, 7)],
        [(0, 8)],
    ),
    "dma": (
        "%tag = memref.alloca() : memref<1xi32>\n"
        "memref.dma_start %m[%c0, %c0], %v[%i], %j, %tag[%c0] : !m, !v, memref<1xi32>",
        [(2, 6)],
        [(2, 7)],
    ),
    "map that falls": (
        "%o = memref.alloc(%i, %j) : !m\n"
        "linalg.generic {indexing_maps = [affine_map<(a, b) -> (a - b + 2)>, "
        'affine_map<(a, b) -> (a, b)>], iterator_types = ["parallel", "parallel"]} '
        "ins(%v : !v) outs(%o : !m) { ^bb0(%a: f32, %b: f32): linalg.yield %a : f32 }",
        [(6, 3), (0, 9)],
        [(7, 3), (4, 4)],
    ),
    "map that wraps": (
        "%o = memref.alloc(%i) : !v\n"
        "linalg.generic {indexing_maps = [affine_map<(a) -> (a mod 9)>, affine_map<(a) -> (a)>], "
        'iterator_types = ["parallel"]} '
        "ins(%v : !v) outs(%o : !v) { ^bb0(%a: f32, %b: f32): linalg.yield %a : f32 }",
        [8],
        [9, 10],
    ),
    "alignment": (
        "%s = memref.subview %v[%i][%c1][%c1] : !v to !s\nmemref.assume_alignment %s, 16 : !s",
        [0, 4],
        [1, 2],
    ),
}


def expand(text):
    for alias, meaning in ALIASES.items():
        text = text.replace(alias, meaning)
    return text


def run_case(kernel, values):
    v, m = np.zeros(8, "f4"), np.zeros((4, 6), "f4")
    kernel(v, m, v.copy(), m.copy(), *(values if isinstance(values, tuple) else (values, 0)))


@pytest.mark.parametrize("name", CASES)
def test_an_access_fails_at_its_line_only_outside_its_array(name):
    body, inside, outside = CASES[name]
    source = expand(HEAD + body)
    kernel = kernwright.compile(source + "\nreturn }").f
    for values in inside:
        run_case(kernel, values)
    for values in outside:
        with pytest.raises(FaultError) as failure:
            run_case(kernel, values)
        assert failure.value.line == len(source.splitlines()), values


def test_unchecked_code_makes_the_access():
    source = expand(
        "func.func @f(%v: !v, %i: index) -> f32 { %x = memref.load %v[%i] : !v\nreturn %x : f32 }"
    )
    first = np.arange(8, dtype="f4")[:4]
    assert kernwright.compile(source, unchecked=True).f(first, 6) == 6
    with pytest.raises(FaultError, match="index 6 is out of bounds for dimension 0 of size 4"):
        kernwright.compile(source).f(first, 6)


LOOKUP = """func.func @f(%table: tensor<?x?xf32>, %ids: tensor<?xTYPE>, %n: index)
    -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %count = tensor.dim %ids, %c0 : tensor<?xTYPE>
  %e = tensor.empty(SIZES) : tensor<?x?xf32>
  %r = linalg.generic {indexing_maps = [affine_map<(LOOPS) -> (i)>, affine_map<(a, b) -> (a, b)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<?xTYPE>) outs(%e : tensor<?x?xf32>) {
  ^bb0(%id: TYPE, %old: f32):
    %row = arith.index_cast %id : TYPE to index
    %j = linalg.index AXIS : index
    %x = tensor.extract %table[%row, %j] : tensor<?x?xf32>
    linalg.yield %x : f32
  } -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}"""


@pytest.mark.parametrize(("bits", "across"), [(64, False), (64, True), (32, True), (8, True)])
def test_a_lookup_in_linalg_is_checked_and_still_scheduled(bits, across):
    """Its vectors lie along a row of the table, or else across the rows."""
    words = ("%n, %count", "j, i", "0") if across else ("%count, %n", "i, j", "1")
    source = LOOKUP.replace("TYPE", f"i{bits}")
    for blank, word in zip(("SIZES", "LOOPS", "AXIS"), words, strict=True):
        source = source.replace(blank, word)
    assert "vector<" in command("run", "--emit=buffers", input=source).stdout
    kernel, rng = kernwright.compile(source).f, np.random.default_rng(bits)
    table, ids = rng.random((100, 37), "f4"), rng.integers(0, 100, 301).astype(f"i{bits // 8}")
    np.testing.assert_array_equal(kernel(table, ids, 37), table[ids].T if across else table[ids])
    with pytest.raises(FaultError, match="index 37 is out of bounds for dimension 1 of size 37"):
        kernel(table, ids, 38)
    for position, value in (0, 100), (150, -1), (300, 127):
        bad = ids.copy()
        bad[position] = value
        with pytest.raises(FaultError, match=f"index {value} is out of bounds for dimension 0"):
            kernel(table, bad, 37)
        assert kernel(table, bad, 0).size == 0
    assert kernel(table[:0], ids[:0], 50).size == 0


def test_a_sparse_argument_with_bad_arrays_is_an_error():
    kernel = kernwright.compile("""
    #csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
    func.func @f(%a: tensor<2x3xf64, #csr>, %x: tensor<3xf64>) -> tensor<2xf64> {
      %zero = arith.constant dense<0.0> : tensor<2xf64>
      %y = linalg.matvec ins(%a, %x : tensor<2x3xf64, #csr>, tensor<3xf64>)
          outs(%zero : tensor<2xf64>) -> tensor<2xf64>
      return %y : tensor<2xf64>
    }""").f

    def times(starts, columns, values):
        return kernel(np.array(starts), np.array(columns), np.ones(values), np.arange(3.0))

    assert times([0, 2, 3], [0, 2, 1], 3).tolist() == [2, 1]
    for arrays in (
        ([0, 2, 3], [0, 3, 1], 3),
        ([0, 2, 3], [0, -1, 1], 3),
        ([0, 2, 4], [0, 2, 1], 3),
        ([0, 9, 3], [0, 2, 1], 3),
        ([0, 2], [0, 2, 1], 3),
        ([0, 2, 3], [0, 2, 1], 2),
    ):
        with pytest.raises(FaultError, match="out of bounds"):
            times(*arrays)


@pytest.mark.parametrize("name", ["blur", "cholesky", "gemm", "histogram", "jacobi2d", "nbody"])
def test_static_loops_need_no_checks(name):
    assert (
        "kw_require" not in command("run", ROOT / f"bench/nests/{name}.mlir", "--emit=loops").stdout
    )


def test_a_dynamic_loop_is_still_vectorized():
    source = (ROOT / "bench/nests/blur.mlir").read_text()
    source = source.replace("1078x1918x", "?x?x").replace("1080x1920x", "?x?x")
    assert "store <" in command("run", *FOR_HASWELL, input=source).stdout


COPY = """%x = memref.load %a[AT] : !v
  %y = arith.addf %x, %x : f32
  memref.store %y, %b[AT] : !v"""
LOOPS = {
    "while": f"""scf.while (%k = %c0) : (index) -> index {{
        %more = arith.cmpi slt, %k, %n : index
        scf.condition(%more) %k : index
      }} do {{ ^body(%i: index):
        {COPY.replace("AT", "%i")}
        %next = arith.addi %i, %c1 : index
        scf.yield %next : index }}""",
    "counter": f"""scf.for %k = %c0 to %n step %c1 iter_args(%i = %c0) -> index {{
        {COPY.replace("AT", "%i")}
        %next = arith.addi %i, %c1 : index
        scf.yield %next : index }}""",
    "rows": f"""scf.for %row = %c0 to %m step %c1 {{ scf.for %k = %c0 to %n step %c1 {{
        %start = arith.muli %row, %n : index
        %i = arith.addi %start, %k : index
        {COPY.replace("AT", "%i")} }} }}""",
    "linearized": f"""scf.for %row = %c0 to %m step %c1 {{ scf.for %k = %c0 to %n step %c1 {{
        %i = affine.linearize_index [%row, %k] by (%m, %n) : index
        {COPY.replace("AT", "%i")} }} }}""",
    "tiles": """affine.for %t = 0 to %n step 256 {
        %size = affine.min affine_map<(t)[n] -> (256, n - t)>(%t)[%n]
        %tile = memref.subview %b[%t][%size][1] : !v to memref<?xf32, strided<[1], offset: ?>>
        scf.for %k = %c0 to %size step %c1 {
          memref.store %one, %tile[%k] : memref<?xf32, strided<[1], offset: ?>> } }""",
    "tensor": """%t = bufferization.to_tensor %b restrict writable : !v to !t
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %t) -> !t {
        %next = tensor.insert %one into %so_far[%i] : !t
        scf.yield %next : !t }
      bufferization.materialize_in_destination %r in writable %b : (!t, !v) -> ()""",
}


def function_of(loop):
    return expand(f"""func.func @f(%a: !v, %b: !v, %m: index, %n: index) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant 1.0 : f32
      {loop}
      return }}""")


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_has_a_version_without_checks(name):
    source = function_of(LOOPS[name])
    loops = command("run", "--emit=loops", "--plain-loops", input=source).stdout
    fast, _, slow = loops.rpartition("} else {")
    assert "call @kw_require" not in fast.partition("scf.if")[2]
    assert "call @kw_require" in slow
    kernel, a = kernwright.compile(source).f, np.ones(1000, "f4")
    kernel(a, b := np.zeros_like(a), 1, 1000)
    assert b.all()
    with pytest.raises(FaultError, match="index 1000 is out of bounds"):
        kernel(a, b, 1, 1001)


INDIRECT = """scf.parallel (%row) = (%c0) to (%m) step (%c1) {
  %end = memref.load %a[%row] : !v
  %whole = arith.fptosi %end : f32 to i32
  %count = arith.index_cast %whole : i32 to index
  scf.for %i = %c0 to %count step %c1 {
    %x = memref.load %a[%i] : !v
    memref.store %x, %b[%row] : !v } }"""


def test_a_parallel_loop_keeps_its_threads():
    done = command("run", "--emit=llvm", "--remarks", input=function_of(INDIRECT))
    assert "one thread" not in done.stderr
    assert "@f.tiles" in done.stdout


def test_a_loop_that_calls_a_checked_function_is_still_vectorized():
    source = expand("""func.func private @get(%a: !v, %i: index) -> f32 {
      %x = affine.load %a[symbol(%i) + 1] : !v
      return %x : f32
    }""") + function_of("""scf.for %i = %c0 to %n step %c1 {
        %x = func.call @get(%a, %i) : (!v, index) -> f32
        memref.store %x, %b[%i] : !v }""")
    assert "store <" in command("run", *FOR_HASWELL, input=source).stdout
    kernel, a, b = kernwright.compile(source).f, np.arange(100, dtype="f4"), np.zeros(100, "f4")
    kernel(a, b, 0, 99)
    assert b[:99].tolist() == a[1:].tolist()
    with pytest.raises(FaultError, match="index 100 is out of bounds") as failure:
        kernel(a, b, 0, 100)
    assert failure.value.line == 2


def test_an_export_keeps_its_checks():
    command("export", "-o", "libcopy.so", input=function_of(LOOPS["while"]))
    arguments = ["run", "libcopy.so", "--in=random:4", "--in=random:4", "--in=0"]
    command(*arguments, "--in=4")
    assert (
        ":9:14: error: index 4 is out of bounds" in command(*arguments, "--in=5", status=1).stderr
    )
