"""The reference interpreter, held to NumPy and to what MLIR's documentation says."""

from pathlib import Path

import kernwright
import ml_dtypes
import numpy as np
import pytest
from conftest import ROOT
from conftest import kernwright as command
from kernwright import errors

random = np.random.default_rng(13)


def interpret(source, *arguments):
    return kernwright.compile(source + "\n", interpret=True)["f"](*arguments)


def elementwise(operation, source, result, *arrays):
    """`operation` is applied to tensors of `source`, and ends with its types."""
    parameters = ", ".join(f"%{name}: tensor<?x{source}>" for name in "abc"[: len(arrays)])
    text = f"""func.func @f({parameters}) -> tensor<?x{result}> {{
      %r = {operation.format(s=f"tensor<?x{source}>", r=f"tensor<?x{result}>")}
      return %r : tensor<?x{result}>
    }}"""
    return interpret(text, *arrays)


def same_bits(got, want):
    nan = np.isnan(want.astype(np.float32))
    assert np.array_equal(np.isnan(got.astype(np.float32)), nan)
    assert got[~nan].tobytes() == want[~nan].tobytes()


def any_floats(dtype, count=4096):
    return np.frombuffer(random.bytes(count * np.dtype(dtype).itemsize), dtype)


FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}


@pytest.mark.parametrize("name", FLOATS)
@np.errstate(all="ignore")
def test_arithmetic_rounds_as_numpy_does(name):
    a, b = any_floats(FLOATS[name]), any_floats(FLOATS[name])
    for operation, function in {"addf": np.add, "mulf": np.multiply, "divf": np.divide}.items():
        same_bits(
            elementwise(f"arith.{operation} %a, %b : {{s}}", name, name, a, b), function(a, b)
        )


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("f16", np.float16),
        ("bf16", ml_dtypes.bfloat16),
        ("f8E5M2", ml_dtypes.float8_e5m2),
        ("f8E4M3", ml_dtypes.float8_e4m3),
        ("f8E3M4", ml_dtypes.float8_e3m4),
        ("f8E4M3FN", ml_dtypes.float8_e4m3fn),
        ("f8E5M2FNUZ", ml_dtypes.float8_e5m2fnuz),
        ("f8E4M3FNUZ", ml_dtypes.float8_e4m3fnuz),
        ("f8E4M3B11FNUZ", ml_dtypes.float8_e4m3b11fnuz),
        ("f6E3M2FN", ml_dtypes.float6_e3m2fn),
        ("f6E2M3FN", ml_dtypes.float6_e2m3fn),
        ("f4E2M1FN", ml_dtypes.float4_e2m1fn),
    ],
)
@np.errstate(all="ignore")
def test_narrow_floats_have_their_values_and_encodings(name, dtype):
    x = np.float32(random.integers(-2048, 2048, 4096) * 2.0 ** random.integers(-30, 10, 4096))
    bits = ml_dtypes.finfo(dtype).bits
    values, encodings = interpret(
        f"""func.func @f(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xi32>) {{
          %n = arith.truncf %x : tensor<?xf32> to tensor<?x{name}>
          %b = arith.bitcast %n : tensor<?x{name}> to tensor<?xi{bits}>
          %m = arith.bitcast %b : tensor<?xi{bits}> to tensor<?x{name}>
          %v = arith.extf %m : tensor<?x{name}> to tensor<?xf32>
          %e = arith.extui %b : tensor<?xi{bits}> to tensor<?xi32>
          return %v, %e : tensor<?xf32>, tensor<?xi32>
        }}""",
        x,
    )
    want = x.astype(dtype)
    same_bits(values, want.astype(np.float32))
    numbers = ~np.isnan(values)
    assert np.array_equal(encodings[numbers], want.view(f"u{want.itemsize}")[numbers])


def test_an_integer_is_rounded_once():
    x = np.int64([2**53 + 2**29 + 1, -(2**62) - 2**38 - 1])
    got = elementwise("arith.sitofp %a : {s} to {r}", "i64", "f32", x)
    assert got.tolist() == [2**53 + 2**30, -(2**62) - 2**39]


def test_integers_divide_as_python_does():
    pairs = [(a, b) for a in range(-127, 128, 5) for b in range(-128, 128, 7) if b]
    a, b = np.int8(pairs).T
    wanted = {
        "floordivsi": [x // y for x, y in pairs],
        "ceildivsi": [-(-x // y) for x, y in pairs],
        "divsi": [int(x / y) for x, y in pairs],
        "remsi": [x - int(x / y) * y for x, y in pairs],
        "ceildivui": [-(-(x % 256) // (y % 256)) for x, y in pairs],
    }
    for operation, want in wanted.items():
        got = elementwise(f"arith.{operation} %a, %b : {{s}}", "i8", "i8", a, b)
        assert np.array_equal(got, np.int64(want).astype(np.int8)), operation


def test_linalg_agrees_with_numpy():
    x, w = (
        np.float32(random.integers(-4, 5, (1, 7, 9, 3))),
        np.float32(random.integers(-4, 5, (2, 3, 3, 4))),
    )
    convolved, packed = interpret(
        """func.func @f(%x: tensor<1x7x9x3xf32>, %w: tensor<2x3x3x4xf32>)
            -> (tensor<1x6x4x4xf32>, tensor<1x3x2x3x4x4xf32>) {
          %z = arith.constant dense<0.0> : tensor<1x6x4x4xf32>
          %y = linalg.conv_2d_nhwc_hwcf {strides = dense<[1, 2]> : tensor<2xi64>}
              ins(%x, %w : tensor<1x7x9x3xf32>, tensor<2x3x3x4xf32>)
              outs(%z : tensor<1x6x4x4xf32>) -> tensor<1x6x4x4xf32>
          %e = tensor.empty() : tensor<1x3x2x3x4x4xf32>
          %pad = arith.constant 9.0 : f32
          %p = linalg.pack %x padding_value(%pad : f32) outer_dims_perm = [0, 2, 1, 3]
              inner_dims_pos = [2, 1] inner_tiles = [4, 4] into %e
              : tensor<1x7x9x3xf32> -> tensor<1x3x2x3x4x4xf32>
          return %y, %p : tensor<1x6x4x4xf32>, tensor<1x3x2x3x4x4xf32>
        }""",
        x,
        w,
    )
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 3), (1, 2))[:, :, ::2]
    assert np.array_equal(convolved, np.einsum("nhwcij,ijcf->nhwf", windows, w))
    padded = np.pad(x, ((0, 0), (0, 1), (0, 3), (0, 0)), constant_values=9)
    assert np.array_equal(packed, padded.reshape(1, 2, 4, 3, 4, 3).transpose(0, 3, 1, 5, 4, 2))


def test_a_tensor_is_a_value_and_its_last_update_is_not_a_copy():
    """With a copy in each round, this would move a terabyte."""
    before, after = interpret(
        """func.func @f(%x: tensor<200000xi32>) -> (tensor<200000xi32>, tensor<200000xi32>) {
          %r = affine.for %i = 0 to 200000 iter_args(%t = %x) -> tensor<200000xi32> {
            %v = arith.index_cast %i : index to i32
            %odd = arith.trunci %v : i32 to i1
            %u = scf.if %odd -> tensor<200000xi32> {
              %w = tensor.insert %v into %t[%i] : tensor<200000xi32>
              scf.yield %w : tensor<200000xi32>
            } else {
              scf.yield %t : tensor<200000xi32>
            }
            affine.yield %u : tensor<200000xi32>
          }
          return %x, %r : tensor<200000xi32>, tensor<200000xi32>
        }""",
        np.zeros(200000, np.int32),
    )
    assert not before.any()
    assert np.array_equal(after, np.arange(200000) * (np.arange(200000) % 2))


FIBONACCI = """func.func @f(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  %small = arith.cmpi sle, %n, %one : i32
  cf.cond_br %small, ^done(%n : i32), ^more
^more:
  %m = arith.subi %n, %one : i32
  %a = call @f(%m) : (i32) -> i32
  %k = arith.subi %m, %one : i32
  %b = call @f(%k) : (i32) -> i32
  %s = arith.addi %a, %b : i32
  cf.br ^done(%s : i32)
^done(%r: i32):
  return %r : i32
}"""


def test_recursion_has_a_limit():
    assert interpret(FIBONACCI, 20) == 6765
    with pytest.raises(errors.LimitError, match="calls nest more than"):
        interpret(FIBONACCI, 10**6)


def test_memrefs_are_written_back_through_their_strides():
    whole = np.zeros((4, 6), np.float32)
    interpret(
        """func.func @f(%m: memref<?x3xf32, strided<[?, 2], offset: ?>>) {
          %one = arith.constant 1.0 : f32
          linalg.fill ins(%one : f32) outs(%m : memref<?x3xf32, strided<[?, 2], offset: ?>>)
          return
        }""",
        whole[1:3, 1::2],
    )
    assert whole.sum() == whole[1:3, 1::2].sum() == 6


def faulty(body):
    return f"""func.func @f(%i: index) -> f32 {{
      %c0 = arith.constant 0 : index
      %x = arith.constant 1.0 : f32
      %m = memref.alloc() : memref<4xf32>
      memref.store %x, %m[%c0] : memref<4xf32>
      {body}
      return %v : f32
    }}"""


LOAD = "%v = memref.load %m[%i] : memref<4xf32>"
FREE = "memref.dealloc %m : memref<4xf32>\n"
STORE = "memref.store %x, %m[{}] : memref<4xf32>\n"
FAULTS = {
    "bounds": (LOAD, 4, 6, "index 4 is out of bounds for dimension 0 of size 4"),
    "uninitialised": (LOAD, 1, 6, "reads uninitialised memory"),
    "freed": (FREE + LOAD, 0, 7, "freed at line 6"),
    "freed twice": (FREE + FREE + LOAD, 0, 7, "frees memory that was freed at line 6"),
    "out of scope": (
        "%s = memref.alloca_scope -> memref<f32> {\n%a = memref.alloca() : memref<f32>\n"
        "memref.alloca_scope.return %a : memref<f32> }\n%v = memref.load %s[] : memref<f32>",
        0,
        9,
        "where its scope ended",
    ),
    "two writes": (
        f"scf.forall (%j) in (4) {{\n{STORE.format('%i')}}}\n{LOAD}",
        0,
        7,
        "a race: .* line 7 wrote .* loop at line 6",
    ),
    "a write after a read": (
        f"affine.parallel (%j) = (0) to (4) {{\n%r = memref.load %m[%i] : memref<4xf32>\n"
        f"{STORE.format('%j')}}}\n{LOAD}",
        3,
        8,
        "a race: this writes an element that line 7 read",
    ),
    "poison": (
        "%n = arith.shli %i, %i : index\n%v = memref.load %m[%n] : memref<4xf32>",
        64,
        6,
        "gives poison, which is used as an index",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_faults_are_reported_at_their_line(name):
    body, argument, line, message = FAULTS[name]
    with pytest.raises(errors.FaultError, match=rf":{line}:\d+: error: .*{message}"):
        interpret(faulty(body), argument)


def test_atomics_and_nested_loops_over_their_own_elements_do_not_race():
    body = f"""scf.forall (%j) in (4) {{
        %a = memref.alloca() : memref<3xf32>
        scf.forall (%k) in (3) {{ memref.store %x, %a[%k] : memref<3xf32> }}
        %y = memref.load %a[%c0] : memref<3xf32>
        %old = memref.atomic_rmw addf %y, %m[%c0] : (f32, memref<4xf32>) -> f32
      }}
      {LOAD}"""
    assert interpret(faulty(body), 0) == 5


def test_the_command_line_prints_as_compiled_code_does():
    Path("prints.mlir").write_text(
        """func.func private @printMemrefF32(memref<*xf32>)
        memref.global constant @g : memref<2x2xf32> = dense<[[1.5, 2.0], [3.0, 4.0]]>
        func.func @main() {
          %v = arith.constant dense<[[1, -2], [3, 4]]> : vector<2x2xi8>
          vector.print %v : vector<2x2xi8>
          %g = memref.get_global @g : memref<2x2xf32>
          %u = memref.cast %g : memref<2x2xf32> to memref<*xf32>
          call @printMemrefF32(%u) : (memref<*xf32>) -> ()
          return
        }"""
    )
    first, _, *rest = command("run", "prints.mlir", "--interpret").stdout.splitlines()
    assert (first, rest) == ("( ( 1, -2 ), ( 3, 4 ) )", ["[[1.5,   2], ", " [3,   4]]"])


def test_what_it_lacks_is_refused_by_name():
    with pytest.raises(
        errors.UnsupportedError, match=r":2:\d+: error: .*has no llvm.mlir.constant"
    ):
        interpret(
            "func.func @f() -> i32 {\n%c = llvm.mlir.constant(1 : i32) : i32\nreturn %c : i32 }"
        )
    done = command("run", ROOT / "tests/lit/compiler/varargs.ll", "--interpret", status=1)
    assert "this is LLVM IR" in done.stderr


def test_an_endless_run_ends_at_its_timeout():
    module = kernwright.compile(
        "func.func @f() {\ncf.br ^a\n^a:\ncf.br ^a }", interpret=True, timeout=0.1
    )
    with pytest.raises(errors.StoppedError):
        module["f"]()


def test_the_interpreter_includes_none_of_the_compilers_logic():
    allowed = (
        "compiler/interpret/",
        "compiler/ir/inspect.h",
        "compiler/ir/map.h",
        "compiler/ir/require.h",
        "compiler/unit.h",
    )
    included = {
        line.split('"')[1]
        for file in (ROOT / "src/compiler/interpret").rglob("*.[ch]")
        for line in file.read_text().splitlines()
        if line.startswith('#include "compiler/')
    }
    assert included
    assert not [header for header in included if not header.startswith(allowed)]


def test_a_sparse_tensor_goes_in_and_out_as_its_arrays():
    positions, coordinates, values = interpret(
        """#rows = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
        #columns = #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed)}>
        func.func @f(%s: tensor<2x3xf32, #rows>) -> tensor<2x3xf32, #columns> {
          %r = sparse_tensor.convert %s : tensor<2x3xf32, #rows> to tensor<2x3xf32, #columns>
          return %r : tensor<2x3xf32, #columns>
        }""",
        np.int64([0, 2, 3]),
        np.int64([0, 2, 0]),
        np.float32([1, 2, 3]),
    )
    assert (positions.tolist(), coordinates.tolist()) == ([0, 2, 2, 3], [0, 1, 0])
    assert values.tolist() == [1, 3, 2]
